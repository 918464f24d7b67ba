"""Replays as frames. The agent's actions stay fixed, so quality is not predicted."""

import copy
from collections.abc import Iterable

import polars as pl

from ctxlab.analysis.replay.policies import Hindsight, Policy, built_in
from ctxlab.analysis.replay.recording import Recording
from ctxlab.analysis.replay.simulation import Outcome, Simulation, hindsight, logged_misses
from ctxlab.tables.frames import Frames, known_sum, per_session

SERIES = {"policy": pl.String} | {name: pl.Float64 if name == "cost_usd" else pl.Int64 for name in Outcome._fields}


class Replayer:
    """Prepares a session once for any number of policies."""

    def __init__(self, session: Frames, limit: int | None = None) -> None:
        self.recording = Recording(session, limit)
        self.misses = logged_misses(self.recording)

    def outcomes(self, policy: Policy) -> list[Outcome]:
        if isinstance(policy, Hindsight):
            return list(hindsight(self.recording, self.misses))
        return list(Simulation(self.recording, self.misses).run(copy.deepcopy(policy)))

    def calls(self, chosen: Iterable[Policy]) -> pl.DataFrame:
        rows, names = [], list[str]()
        for policy in chosen:
            name = getattr(policy, "name", None) or getattr(policy, "__name__", type(policy).__name__)
            names.append(name)
            name = f"{name} ({names.count(name)})" if names.count(name) > 1 else name
            rows += [(name, *outcome) for outcome in self.outcomes(policy)]
        return pl.DataFrame(rows, schema=SERIES, orient="row")


def totals(series: pl.DataFrame) -> pl.DataFrame:
    judged = pl.col("signal_tokens").is_not_null()
    return series.group_by("session_id", "policy", maintain_order=True).agg(
        pl.col("input_tokens").sum(),
        known_sum("cost_usd"),
        peak_tokens=pl.col("window_tokens").max(),
        density=(pl.col("signal_tokens").sum() / pl.col("window_tokens").filter(judged).sum()).fill_nan(None),
        signal_lost_tokens=pl.when(judged.any()).then(pl.col("signal_lost_tokens").sum()),
        summaries=pl.col("summaries").sum(),
        reachable=pl.col("policy").first() != Hindsight.name,
    )


@per_session
def _series(s: Frames, policies: list[Policy], limit: int | None) -> pl.DataFrame:
    if s.calls.filter(thread="main").is_empty():
        return pl.DataFrame(schema=SERIES)
    return Replayer(s, limit).calls(policies)


def replay_calls(
    session: Frames, policies: Iterable[Policy] | None = None, *, limit: int | None = None
) -> pl.DataFrame:
    """One row for each policy and recorded call, of a session or a history. `limit` overrules the window's size."""
    chosen = built_in() if policies is None else [p() if isinstance(p, type) else p for p in policies]
    return _id_last(_series(session, chosen, limit))


def replay(session: Frames, policies: Iterable[Policy] | None = None, *, limit: int | None = None) -> pl.DataFrame:
    """One row for each session and policy, by default the built-in ones. All but `as_recorded` are estimates."""
    return _id_last(totals(replay_calls(session, policies, limit=limit)))


def _id_last(rows: pl.DataFrame) -> pl.DataFrame:
    """So that the released columns keep their places."""
    return rows.select(pl.exclude("session_id"), "session_id")
