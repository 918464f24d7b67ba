"""Comparisons across the sessions of a history."""

import polars as pl

from ctxlab.tables.frames import Frames
from ctxlab.tables.labels import SIGNAL
from ctxlab.tables.projects import project_names

KEY = ["session_id", "call"]


def _call_facts(h: Frames) -> pl.DataFrame:
    """Each call with its agent, project, week, commits, and signal tokens (null where unknown)."""
    signal = h.composition.filter(pl.col("label").is_in(SIGNAL)).group_by(KEY).agg(signal=pl.col("tokens").sum())
    judged = h.episodes.select("session_id", "episode", judged=pl.col("density").is_not_null())
    return (
        h.calls.select(*KEY, "episode", "model", "time", "input_tokens", "cost_usd")
        .join(h.sessions.select("session_id", "agent", project_names(h.sessions)), on="session_id")
        .join(judged, on=["session_id", "episode"])
        .join(signal, on=KEY, how="left")
        .join(h.commits.group_by(KEY).agg(commits=pl.len()), on=KEY, how="left")
        .with_columns(
            signal=pl.when("judged").then(pl.col("signal").fill_null(0)),
            week=pl.col("time").dt.truncate("1w").dt.date(),
        )
        .sort(KEY)
    )


def compare(h: Frames, by: str | pl.Expr) -> pl.DataFrame:
    """Totals by `agent`, `project`, `model`, `week` or `session_id`, or by an expression over those and `time`.

    `priced_usd` leaves out unpriced calls, and `priced_share` says how much of the input it covers.
    """
    tokens, priced = pl.col("input_tokens"), pl.col("cost_usd").is_not_null()
    groups = (
        _call_facts(h)
        .group_by(by)
        .agg(
            pl.col("session_id").n_unique().alias("sessions"),
            pl.col("commits").sum(),
            tokens.sum(),
            priced_usd=pl.when(priced.any()).then(pl.col("cost_usd").sum()),
            priced_share=tokens.filter(priced).sum() / tokens.sum(),
            density=(pl.col("signal").sum() / tokens.filter("judged").sum()).fill_nan(None),
            mean_window_tokens=tokens.sum() // pl.len(),
            commit_tokens=pl.when(pl.col("commits").sum() > 0).then(tokens.sum() // pl.col("commits").sum()),
        )
    )
    return groups.sort("input_tokens", groups.columns[0], descending=True)
