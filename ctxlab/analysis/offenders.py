"""The bill's noise by name, so that it can be totalled over a history: a command, a file, a tool or an MCP server."""

import polars as pl

from ctxlab.analysis.spending import priced_sum, spending
from ctxlab.tables.frames import Frames
from ctxlab.tables.labels import NAMES, NOISE


def offenders(s: Frames) -> pl.DataFrame:
    """The sources of the most noise in `spending`. `waste` is the largest kind of each, and `times` counts items."""
    noise = spending(s, by_item=True).filter(pl.col("label").is_in(NOISE), charge="input").drop_nulls("source")
    largest = pl.col("label").sort_by(pl.col("label_tokens"), "label").last()
    totals = (
        noise.with_columns(label_tokens=pl.sum("tokens").over("source_kind", "source", "label"))
        .group_by(kind="source_kind", name="source")
        .agg(
            largest.replace(NAMES).alias("waste"),
            pl.col("session_id").n_unique().alias("sessions"),
            pl.struct("session_id", "item").n_unique().alias("times"),
            pl.sum("tokens").alias("carried_tokens"),
            *priced_sum(),
        )
    )
    return totals.sort("carried_tokens", "kind", "name", descending=True)
