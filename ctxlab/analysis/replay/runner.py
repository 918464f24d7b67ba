"""Replays as frames. The agent's actions stay fixed, so quality is not predicted."""

import copy
from collections.abc import Iterable
from functools import cached_property, lru_cache

import polars as pl

from ctxlab.analysis.replay.recording import Recording
from ctxlab.analysis.replay.simulation import Outcome, Simulation, hindsight, logged_misses
from ctxlab.analysis.signal import known_sum
from ctxlab.policies import Hindsight, Policy, built_in
from ctxlab.session import Session

SERIES = {"policy": pl.String} | {name: pl.Float64 if name == "cost_usd" else pl.Int64 for name in Outcome._fields}


class Replayer:
    """Prepares a session once for any number of policies."""

    def __init__(self, session: Session, limit: int | None = None) -> None:
        self.recording = Recording(session, limit)
        self.misses = logged_misses(self.recording)

    @cached_property
    def built_in(self) -> pl.DataFrame:
        return self.calls(built_in())

    def outcomes(self, policy: Policy) -> list[Outcome]:
        if isinstance(policy, Hindsight):
            return list(hindsight(self.recording, self.misses))
        return list(Simulation(self.recording, self.misses).run(copy.deepcopy(policy)))

    def calls(self, chosen: Iterable[Policy] | None) -> pl.DataFrame:
        rows, names = [], list[str]()
        for policy in built_in() if chosen is None else chosen:
            name = getattr(policy, "name", None) or getattr(policy, "__name__", type(policy).__name__)
            names.append(name)
            name = f"{name} ({names.count(name)})" if names.count(name) > 1 else name
            rows += [(name, *outcome) for outcome in self.outcomes(policy)]
        return pl.DataFrame(rows, schema=SERIES, orient="row")


@lru_cache(maxsize=1)
def shared_replayer(session: Session, limit: int | None) -> Replayer:
    """For the notebooks, which a report runs on one Session."""
    return Replayer(session, limit)


def totals(series: pl.DataFrame) -> pl.DataFrame:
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


def replay_calls(
    session: Session, policies: Iterable[Policy] | None = None, *, limit: int | None = None
) -> pl.DataFrame:
    """One row for each policy and recorded call. `limit` overrules the size of the window."""
    return Replayer(session, limit).calls(policies)


def replay(session: Session, policies: Iterable[Policy] | None = None, *, limit: int | None = None) -> pl.DataFrame:
    """One row for each policy, by default the built-in ones. All but `as_recorded` are estimates."""
    return totals(replay_calls(session, policies, limit=limit))
