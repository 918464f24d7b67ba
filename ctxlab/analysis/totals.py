"""The headline figures of any number of sessions."""

from typing import Any

import polars as pl

from ctxlab import wording as w
from ctxlab.tables.frames import Frames, known_sum
from ctxlab.tables.schema import RATIOS

# What a log can lack, by its column in `sessions`. Each makes the totals lower bounds.
LACKS = {
    "missing_subagents": ("the log lacks the transcript of {}", "subagent"),
    "unlogged_summaries": ("the log lacks the usage of {}", "summarising call"),
    "unread": ("{} could not be read", "damaged part"),
}


def omissions(row: dict[str, Any]) -> str | None:
    """Why the totals of a row of `sessions`, or of `totals`, are only lower bounds."""
    reasons = [words.format(w.counted(row[column], noun)) for column, (words, noun) in LACKS.items() if row[column]]
    return " and ".join(reasons).replace(" and the log lacks", " and") or None


def weighted(share: str, weight: str) -> pl.Expr:
    """A share over all the rows in which it is known."""
    known = pl.col(weight).filter(pl.col(share).is_not_null()).sum()
    return pl.when(known > 0).then((pl.col(share) * pl.col(weight)).sum() / known).alias(share)


def _pooled(s: Frames) -> dict[str, Any]:
    sent, priced = pl.col("input_tokens").sum(), pl.col("priced_cost_usd")
    figures = s.sessions.select(
        pl.when(pl.col(pl.String).n_unique() == 1).then(pl.col(pl.String).first()).name.keep(),
        pl.col(pl.Int64).exclude("peak_tokens").sum(),
        pl.col("peak_tokens", "ended", "lower_bound").max(),
        pl.col("started").min(),
        pl.when(priced.count() > 0).then(known_sum("cost_usd")).alias("cost_usd"),
        pl.when(priced.count() > 0).then(priced.sum()).alias("priced_cost_usd"),
        known_sum("unlogged_summary_usd"),
        pl.col("active_hours").sum().replace(0, None),
        weighted("signal_coverage", "input_tokens"),
        weighted("unexplained_share", "input_tokens"),
        input_share=pl.when(~pl.col("lower_bound").all()).then(sent / (sent + pl.col("output_tokens").sum())),
    )
    ratios = (weighted(c.name, "window_tokens" if c.name.startswith("strict") else "input_tokens") for c in RATIOS)
    row = figures.row(0, named=True) | s.episodes.select(ratios).row(0, named=True)
    return {name: row[name] for name in s.sessions.columns}


def totals(s: Frames) -> dict[str, Any]:
    """The columns of `sessions`, pooled. A name or a text is null unless all the sessions share it."""
    row = s.sessions.row(0, named=True) if s.sessions.height == 1 else _pooled(s)
    row["unread"] = (row["unread"] or 0) + s.unread_files
    return row | {"sessions": s.sessions.height, "at_least": omissions(row)}
