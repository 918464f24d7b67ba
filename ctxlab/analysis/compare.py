"""Comparisons across the sessions of a history."""

import polars as pl

from ctxlab.analysis.bootstrap import FEWEST_CLUSTERS, clusters, interval, ratios
from ctxlab.analysis.totals import weighted
from ctxlab.tables.frames import CALL, Frames
from ctxlab.tables.labels import SIGNAL
from ctxlab.tables.projects import project_names


def _call_facts(h: Frames) -> pl.DataFrame:
    """Each call with its agent, project, week, commits, and signal tokens (null where unknown)."""
    signal = h.composition.filter(pl.col("label").is_in(SIGNAL)).group_by(CALL).agg(signal=pl.col("tokens").sum())
    judged = h.episodes.select("session_id", "episode", judged=pl.col("density").is_not_null())
    return (
        h.calls.select(*CALL, "episode", "model", "time", "input_tokens", "cost_usd")
        .join(h.sessions.select("session_id", "agent", project_names(h.sessions)), on="session_id")
        .join(judged, on=["session_id", "episode"])
        .join(signal, on=CALL, how="left")
        .join(h.commits.group_by(CALL).agg(commits=pl.len()), on=CALL, how="left")
        .with_columns(
            signal=pl.when("judged").then(pl.col("signal").fill_null(0)),
            week=pl.col("time").dt.truncate("1w").dt.date(),
        )
        .with_columns(density=pl.col("signal") / pl.col("input_tokens"))
        .sort(CALL)
    )


def _intervals(calls: pl.DataFrame, by: str) -> pl.DataFrame:
    """Of each group's density and cost a call."""
    judged, priced = pl.col("input_tokens").filter("judged").sum(), pl.col("cost_usd").count()
    rows = []
    for (group,), own in calls.group_by(by):
        sums = clusters(own).agg(pl.sum("signal"), judged, pl.sum("cost_usd"), priced.alias("priced")).sort("cluster")
        pairs = (sums[:, first : first + 2].to_numpy() for first in (1, 3))
        ends = (interval(ratios(p)).tolist() if (p[:, 1] > 0).sum() >= FEWEST_CLUSTERS else [None] * 2 for p in pairs)
        rows.append((group, *(end for pair in ends for end in pair)))
    names = "density_low", "density_high", "call_usd_low", "call_usd_high"
    return pl.DataFrame(rows, {by: calls.schema[by]} | dict.fromkeys(names, pl.Float64()), orient="row")


def compare(h: Frames, by: str | pl.Expr) -> pl.DataFrame:
    """Totals by `agent`, `project`, `model`, `week` or `session_id`, or by an expression over those and `time`.

    `priced_usd` leaves out unpriced calls, and `priced_share` says how much of the input it covers. `density` and
    `call_usd` have 95% intervals, `_low` to `_high`, from resampling a group's projects, or its sessions if it has few
    projects. With fewer than five of either there is none.
    """
    calls = h.at_hand("call facts", lambda: _call_facts(h))
    key = calls.select(by).to_series()
    calls = calls.with_columns(group=key)
    tokens, priced = pl.col("input_tokens"), pl.col("cost_usd").is_not_null()
    groups = calls.group_by("group").agg(
        pl.col("session_id").n_unique().alias("sessions"),
        pl.col("commits").sum(),
        tokens.sum(),
        priced_usd=pl.when(priced.any()).then(pl.col("cost_usd").sum()),
        priced_share=tokens.filter(priced).sum() / tokens.sum(),
        density=weighted("density", "input_tokens"),
        mean_window_tokens=tokens.sum() // pl.len(),
        commit_tokens=pl.when(pl.col("commits").sum() > 0).then(tokens.sum() // pl.col("commits").sum()),
        call_usd=pl.mean("cost_usd"),
        at_least=~priced.all(),
    )
    groups = groups.join(_intervals(calls, "group"), on="group", how="left", nulls_equal=True)
    return groups.sort("input_tokens", "group", descending=True).rename({"group": key.name})


def by_project(h: Frames) -> dict[str, Frames]:
    """Each project's sessions, as a history of their own."""
    named = h.sessions.select("session_id", project_names(h.sessions)).drop_nulls().sort("project", maintain_order=True)
    return {str(name): h.only(rows["session_id"]) for (name,), rows in named.group_by("project", maintain_order=True)}
