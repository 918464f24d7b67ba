"""Replays as frames. The agent's actions stay fixed, so quality is not predicted."""

import copy
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from ctxlab.advice.replay.costs import Costs, Range, fit_costs
from ctxlab.advice.replay.policies import Hindsight, Policy, built_in
from ctxlab.advice.replay.recording import Recording
from ctxlab.advice.replay.simulation import Outcome, Simulation, hindsight, logged_misses
from ctxlab.tables.frames import Frames, known_sum, per_session

SERIES = {"policy": pl.String} | {name: pl.Float64 if name == "cost_usd" else pl.Int64 for name in Outcome._fields}
BOUNDS = {
    "cost_usd_low": pl.Float64,
    "cost_usd_high": pl.Float64,
    "input_tokens_low": pl.Int64,
    "input_tokens_high": pl.Int64,
}
# In The Complexity Trap's runs, cutting the window by a fifth or more changed the number of turns by this much.
FEWER_TURNS, MORE_TURNS, FULL_EFFECT = -0.12, 0.15, 0.2


class Spent(NamedTuple):
    tokens: float = 0
    usd: float = 0  # of the priced calls


class Replayer:
    """Prepares one thread of a session once, for any number of policies."""

    def __init__(self, session: Frames, limit: int | None = None, thread: str = "main") -> None:
        self.recording = Recording(session, limit, thread)

    @cached_property
    def misses(self) -> set[int]:
        return logged_misses(self.recording)

    def outcomes(self, policy: Policy, costs: Costs) -> list[Outcome]:
        if isinstance(policy, Hindsight):
            return list(hindsight(self.recording, self.misses))
        return list(Simulation(self.recording, self.misses, costs).run(copy.deepcopy(policy)))


def amounts(outcomes: list[Outcome]) -> np.ndarray:
    """For each call: the window, the input billed, its cost, and the needed lines that it had to read again."""
    return np.array([(c.window_tokens, c.input_tokens, c.cost_usd or 0, c.signal_lost_tokens) for c in outcomes])


def spent(calls: np.ndarray, without: np.ndarray, more_turns: float) -> Spent:
    """Of `amounts`. The work is taken to get longer by `more_turns` where the window differs from `without`."""
    changed = np.minimum(abs(1 - calls[:, 0] / np.maximum(without[:, 0], 1)) / FULL_EFFECT, 1)
    return Spent(*((1 + more_turns * changed) @ calls[:, 1:3]).tolist())


def _named(policies: Iterable[Policy] | None) -> dict[str, Policy]:
    chosen, names = {}, list[str]()
    for policy in built_in() if policies is None else (p() if isinstance(p, type) else p for p in policies):
        names.append(name := getattr(policy, "name", None) or getattr(policy, "__name__", type(policy).__name__))
        chosen[f"{name} ({names.count(name)})" if names.count(name) > 1 else name] = policy
    return chosen


def _range(session: Frames, costs: Costs | None) -> Range:
    return fit_costs(session) if costs is None else Range(costs, costs, costs)


def _totals(series: pl.DataFrame) -> pl.DataFrame:
    judged = pl.col("signal_tokens").is_not_null()
    return series.group_by("policy", maintain_order=True).agg(
        pl.col("input_tokens").sum(),
        known_sum("cost_usd"),
        peak_tokens=pl.col("window_tokens").max(),
        density=(pl.col("signal_tokens").sum() / pl.col("window_tokens").filter(judged).sum()).fill_nan(None),
        signal_lost_tokens=pl.when(judged.any()).then(pl.col("signal_lost_tokens").sum()),
        summaries=pl.col("summaries").sum(),
        reachable=pl.col("policy").first() != Hindsight.name,
    )


def _outcomes(threads: list[Replayer], policy: Policy, costs: Costs) -> list[Outcome]:
    return [outcome for thread in threads for outcome in thread.outcomes(policy, costs)]


def _bounds(
    threads: list[Replayer], policy: Policy, usual: list[Outcome], costs: Range
) -> tuple[float, float, int, int]:
    # Most policies ignore the costs. The windows cannot show which: a summary or an hour's cache changes only the bill.
    cheap = _outcomes(threads, policy, costs.cheap)
    dear = cheap if cheap == usual else _outcomes(threads, policy, costs.dear)
    recorded = np.array([[step.input] for thread in threads for step in thread.recording.steps])
    cases = (cheap, FEWER_TURNS), (usual, 0), (dear, MORE_TURNS)
    tokens, usd = zip(*(spent(amounts(outcomes), recorded, turns) for outcomes, turns in cases), strict=True)
    return min(usd), max(usd), round(min(tokens)), round(max(tokens))


@per_session
def _replay(s: Frames, policies: dict[str, Policy], limit: int | None, costs: Range, total: bool) -> pl.DataFrame:
    rows, bounds = [], []
    threads = [Replayer(s, limit, thread) for thread in s.calls["thread"].unique(maintain_order=True)]
    for name, policy in policies.items() if threads else ():
        outcomes = _outcomes(threads, policy, costs.usual)
        rows += [(name, *outcome) for outcome in outcomes]
        bounds += [_bounds(threads, policy, outcomes, costs)] if total else []
    series = pl.DataFrame(rows, schema=SERIES, orient="row")
    if not total:
        return series.join(s.calls.select("call", "thread"), on="call", maintain_order="left")
    totals = _totals(series).hstack(pl.DataFrame(bounds, schema=BOUNDS, orient="row"))
    return totals.with_columns(pl.when(pl.col("cost_usd").is_not_null()).then(pl.col("cost_usd_low", "cost_usd_high")))


def replay_calls(
    session: Frames, policies: Iterable[Policy] | None = None, *, limit: int | None = None, costs: Costs | None = None
) -> pl.DataFrame:
    """One row for each policy and recorded call, of a session or a history.

    limit: overrules the window's size.
    costs: what to charge for a restart or a compaction; by default, what the sessions show, or else public ones.
    """
    return _replay(session, _named(policies), limit, _range(session, costs), False)


def replay(
    session: Frames, policies: Iterable[Policy] | None = None, *, limit: int | None = None, costs: Costs | None = None
) -> pl.DataFrame:
    """One row for each session and policy, by default the built-in ones. All but `as_recorded` are estimates."""
    return _replay(session, _named(policies), limit, _range(session, costs), True)
