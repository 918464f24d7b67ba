"""Sessions as a plan sees them: what they would cost with today's agent, and with any levers on top of that."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctxlab.advice.levers import OUTPUT_LIMIT, Lever, Thread, hour_cache, output_limit
from ctxlab.advice.replay.costs import Costs
from ctxlab.advice.replay.policies import CompactAt, Policy
from ctxlab.advice.replay.runner import Replayer, amounts, spent
from ctxlab.advice.replay.window import Window
from ctxlab.readers.settings import InForce, value_at
from ctxlab.tables.frames import Frames

SET_BY_HAND = 0.8  # an automatic compaction this far below the default shows a setting


class Saving(NamedTuple):
    tokens: float = 0
    usd: float = 0
    lost_tokens: float = 0  # of lines that an edit needed


@dataclass
class Together:
    policies: list[Policy]

    def __post_init__(self) -> None:
        self.has_trigger = any(getattr(policy, "has_trigger", False) for policy in self.policies)

    def __call__(self, window: Window) -> None:
        for policy in self.policies:
            policy(window)


def levers_in_force(settings: InForce) -> list[Lever]:
    agent, found = settings.agent, []
    if (setting := agent.settings.get("hour_cache")) and value_at(settings.values, setting.key) == setting.value(0):
        found.append(hour_cache(agent))
    if tokens := settings.tokens("limit_outputs"):
        found.append(output_limit(agent, tokens))
    return found


class Subject:
    """One session. Only the threads that a lever could change are replayed, and a history keeps the results."""

    def __init__(self, s: Frames, threads: list[Thread], settings: InForce, is_own: bool) -> None:
        self.s, self.row, self.in_force = s, s.sessions.row(0, named=True), levers_in_force(settings)
        self.threads = [thread | self._triggers(thread, settings, is_own) for thread in threads if thread["peak"]]
        self.agent = settings.agent
        self.least_output = min(settings.tokens("limit_outputs") or OUTPUT_LIMIT, OUTPUT_LIMIT) // 2
        self._known: dict[tuple[str, str], np.ndarray] = {}

    @staticmethod
    def _triggers(thread: Thread, settings: InForce, is_own: bool) -> Thread:
        """Where today's agent compacts it: with the user's settings, and with none."""
        model, limit, logged = thread["model"], thread["limit_tokens"], thread["compacted_at"]
        usual = InForce(settings.agent).trigger(model, limit)
        if not is_own and usual and logged and logged < SET_BY_HAND * usual:  # someone's setting, which we cannot read
            return {"trigger": logged, "usual": usual}
        return {"trigger": settings.trigger(model, limit), "usual": usual}

    @cached_property
    def _replayers(self) -> dict[str, Replayer]:
        replayers = {thread["thread"]: Replayer(self.s, thread=thread["thread"]) for thread in self.threads}
        for replayer in replayers.values():
            replayer.recording.coarsen(self.least_output)
        self.s.settle()
        return replayers

    def _policies(self, thread: Thread, levers: list[Lever], costs: Costs) -> list[Policy]:
        # Nobody compacts a window that they are about to leave, or before an output has been cut.
        ordered = sorted([*self.in_force, *levers], key=lambda lever: bool(lever.trigger))
        policies = [policy for lever in ordered if (policy := lever.policy(costs, thread))]
        trigger = thread["trigger"]
        if trigger and (thread["peak"] > trigger or thread["compacted_at"]) and not Together(policies).has_trigger:
            policies.append(CompactAt(trigger, round(costs.summary_tokens), new_weight=self.agent.new_weight))
        return policies

    def _calls(self, thread: str, policies: list[Policy], costs: Costs) -> np.ndarray:
        if (key := (thread, repr((policies, costs) if policies else ()))) not in self._known:
            self._known[key] = amounts(self._replayers[thread].outcomes(Together(policies), costs))
        return self._known[key]

    def _difference(self, thread: str, before: list[Policy], after: list[Policy], costs: Costs, turns: float) -> Saving:
        def work_out() -> list[float]:
            old, new = self._calls(thread, before, costs), self._calls(thread, after, costs)
            (tokens, usd), (fewer, less) = spent(old, old, 0), spent(new, old, turns)
            return [tokens - fewer, usd - less, float(new[:, 3].sum() - old[:, 3].sum())]

        if before == after:
            return Saving()
        return Saving(*self.s.remember(repr((thread, before, after, costs, turns)), work_out))

    def saving(
        self, chosen: list[Lever], lever: Lever, costs: Costs, turns: float, as_installed: bool = False
    ) -> Saving:
        """What the lever saves after those chosen. `as_installed` ignores a trigger that the user has lowered."""
        parts = []
        for thread in self.threads:
            thread = thread | {"trigger": thread["usual"]} if as_installed else thread
            before, after = (self._policies(thread, levers, costs) for levers in (chosen, [*chosen, lever]))
            parts.append(self._difference(thread["thread"], before, after, costs, turns))
        return total(parts)

    def saved_today(self, costs: Costs) -> Saving:
        """What today's agent saves by itself, against the log."""
        return total([self._difference(t["thread"], [], self._policies(t, [], costs), costs, 0) for t in self.threads])


def total(savings: list[Saving]) -> Saving:
    return Saving(*map(sum, zip(*savings, strict=True)))
