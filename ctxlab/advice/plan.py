"""Choose at most three steps for each agent, each priced after those before it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from ctxlab.advice.levers import Lever, levers
from ctxlab.advice.replay.costs import Costs, Range, fit_costs
from ctxlab.advice.replay.policies import Policy
from ctxlab.advice.replay.runner import FEWER_TURNS, MORE_TURNS, Replayer, Spent, amounts, spent
from ctxlab.advice.replay.window import Window
from ctxlab.readers.registry import AGENTS
from ctxlab.tables.frames import Frames, sessions_in

MOST_STEPS = 3
MIN_SHARE, MIN_USD, MIN_TOKENS = 0.02, 0.25, 200_000  # a step that saves less is not worth taking
MOST_OF_THE_SAVING = 0.7
EXAMPLES = 3
CHEAP, USUAL, DEAR = range(3)
TURNS = (FEWER_TURNS, 0, MORE_TURNS)
SCHEMA = pl.Schema(
    {"agent": pl.String(), "step": pl.Int64(), "lever": pl.String(), "how": pl.String(), "trigger_tokens": pl.Int64()}
    | dict.fromkeys(("saved_usd", "saved_usd_low", "saved_usd_high"), pl.Float64())
    | dict.fromkeys(("saved_tokens", "saved_tokens_low", "saved_tokens_high", "sessions"), pl.Int64())
    | {"saved_share": pl.Float64()}
    | dict.fromkeys(("title", "paste", "risk"), pl.String())
    | {"examples": pl.List(pl.String())}
)


@dataclass
class Together:
    policies: list[Policy]

    def __call__(self, window: Window) -> None:
        for policy in self.policies:
            policy(window)


class Subject:
    """One session, with what each combination of levers would have spent on it. It is replayed only if need be."""

    def __init__(self, s: Frames) -> None:
        self.s, self.row = s, s.sessions.row(0, named=True)
        self.known: dict[tuple[object, ...], np.ndarray] = {}
        self.overhead: int | None = s.remember("overhead", self._overhead)

    @cached_property
    def replayer(self) -> Replayer:
        replayer = Replayer(self.s)
        self.s.settle()
        return replayer

    def _overhead(self) -> int | None:
        """None if it has no main thread of its own."""
        if self.s.calls.filter(thread="main").is_empty():
            return None
        opening = self.replayer.recording.steps[0].arriving
        return sum(item.tokens for item in opening if item.fixed and item.kind != "unlogged_history")

    def _calls(self, chosen: list[Lever], costs: Costs) -> np.ndarray:
        chosen = [lever for lever in chosen if lever.applies(self.replayer.recording)]
        key = (costs, *(lever.title for lever in chosen)) if chosen else ()
        if key not in self.known:
            # Nobody compacts a window that they are about to leave, or before an output has been cut.
            policies = [lever.policy(costs) for lever in sorted(chosen, key=lambda lever: bool(lever.trigger))]
            self.known[key] = amounts(self.replayer.outcomes(Together(policies), costs))
        return self.known[key]

    def saving(self, chosen: list[Lever], lever: Lever, costs: Costs, more_turns: float) -> Spent:
        def work_out() -> list[float]:
            without, with_it = self._calls(chosen, costs), self._calls([*chosen, lever], costs)
            before, after = spent(without, without, 0), spent(with_it, without, more_turns)
            return [before.tokens - after.tokens, before.usd - after.usd]

        if not self.s.remember(lever.title, lambda: lever.applies(self.replayer.recording)):
            return Spent()
        name = repr(([step.title for step in (*chosen, lever)], *vars(costs).values(), more_turns))
        return Spent(*self.s.remember(name, work_out))


class Planner:
    """For the sessions of one agent. It plans in dollars if most of their input is priced, and otherwise in tokens."""

    def __init__(self, agent: str, subjects: list[Subject], costs: Range) -> None:
        self.agent, self.subjects, self.costs = AGENTS[agent], subjects, costs
        rows = [subject.row for subject in subjects]
        tokens = sum(row["input_tokens"] for row in rows)
        self.priced = 2 * sum(row["input_tokens"] for row in rows if row["priced_cost_usd"]) > tokens
        self.whole: float = sum(row["priced_cost_usd"] or 0 for row in rows) if self.priced else tokens
        self.chosen: list[Lever] = []

    def savings(self, lever: Lever, case: int) -> list[Spent]:
        """For each session, after the steps chosen so far."""
        return [subject.saving(self.chosen, lever, self.costs[case], TURNS[case]) for subject in self.subjects]

    def worth(self, saved: Spent) -> float:
        return saved.usd if self.priced else saved.tokens

    def saving(self, lever: Lever, case: int = USUAL) -> float:
        return sum(map(self.worth, self.savings(lever, case)))

    def _sound(self, lever: Lever) -> bool:
        least = max(MIN_SHARE * self.whole, MIN_USD if self.priced else MIN_TOKENS)
        return self.saving(lever) >= least and min(self.saving(lever, case) for case in (DEAR, CHEAP)) > 0

    def _gentlest(self, group: list[Lever]) -> Lever | None:
        """The last alternative that keeps most of the best one's saving."""
        best = max(map(self.saving, group))
        enough = (lever for lever in reversed(group) if self.saving(lever) >= MOST_OF_THE_SAVING * best)
        return next(filter(self._sound, enough), None)

    def _row(self, lever: Lever) -> dict[str, Any]:
        cases = [self.savings(lever, case) for case in (CHEAP, USUAL, DEAR)]
        tokens, usd = ([sum(saved[n] for saved in case) for case in cases] for n in (0, 1))
        ranked = sorted(zip(map(self.worth, cases[USUAL]), (s.row["session_id"] for s in self.subjects), strict=True))
        dollars = {"saved_usd": usd[USUAL], "saved_usd_low": min(usd), "saved_usd_high": max(usd)}
        return (dollars if self.priced else {}) | {
            "agent": self.agent.name,
            "step": len(self.chosen) + 1,
            "lever": lever.name,
            "how": lever.how,
            "trigger_tokens": lever.trigger,
            "saved_tokens": round(tokens[USUAL]),
            "saved_tokens_low": round(min(tokens)),
            "saved_tokens_high": round(max(tokens)),
            "sessions": sum(saved != Spent() for saved in cases[USUAL]),
            "saved_share": self.saving(lever) / self.whole,
            "title": lever.title,
            "paste": lever.paste,
            "risk": lever.risk,
            "examples": [key for worth, key in reversed(ranked) if worth > 0][:EXAMPLES],
        }

    def steps(self) -> Iterator[tuple[Lever, dict[str, Any]]]:
        # One setting serves every session, so it must leave room in the one with the most overhead.
        left = max(subject.overhead or 0 for subject in self.subjects) + self.costs.dear.left_tokens
        groups = levers(self.agent, 2 * left)
        while len(self.chosen) < MOST_STEPS:
            offers = [(lever, group) for group in groups if (lever := self._gentlest(group))]
            if not offers:
                return
            lever, taken = max(offers, key=lambda offer: self.saving(offer[0]))
            yield lever, self._row(lever)
            self.chosen.append(lever)
            groups = [group for group in groups if group is not taken]


def plan_steps(sessions: Iterable[Frames]) -> list[tuple[Lever, dict[str, Any]]]:
    """The agent with the most input comes first. A log with no usage at all is too far off to plan from."""
    subjects: dict[str, list[Subject]] = defaultdict(list)

    for s in sessions:
        if not s.sessions["lower_bound"][0] and (subject := Subject(s)).overhead is not None:
            subjects[subject.row["agent"]].append(subject)
    costs = fit_costs(subject.s for group in subjects.values() for subject in group)
    order = sorted(subjects, key=lambda agent: -sum(subject.row["input_tokens"] for subject in subjects[agent]))
    steps = [step for agent in order for step in Planner(agent, subjects[agent], costs).steps()]
    for subject in chain(*subjects.values()):
        subject.s.settle()
    return steps


def plan(s: Frames) -> pl.DataFrame:
    """What to change, for a session or a history: for each agent, at most three steps, whose savings add up.

    Every figure is an estimate. No rows means that nothing is worth changing.
    """
    return pl.DataFrame([row for _, row in plan_steps(sessions_in(s))], schema=SCHEMA)
