"""Where the tokens and the money went."""

import polars as pl

from ctxlab.tables.frames import Frames

PARTS = {
    "fresh input": "fresh_usd",
    "cache read": "cache_read_usd",
    "cache write": "cache_write_usd",
    "output": "output_usd",
}


def bill(s: Frames) -> pl.DataFrame:
    """The four parts of the bill: tokens over all calls, and dollars over the priced ones. A history is pooled."""
    cached, written = pl.col("cached_tokens"), pl.col("cache_write_tokens")
    counts = s.calls.select(pl.col("input_tokens") - cached - written, cached, written, "output_tokens_estimated").sum()
    priced = s.calls.drop_nulls("cost_usd")
    costs = [priced[column].sum() if priced.height else None for column in PARTS.values()]
    parts = pl.DataFrame({"part": list(PARTS), "tokens": counts.row(0), "cost_usd": pl.Series(costs, dtype=pl.Float64)})
    return parts.with_columns(
        token_share=pl.col("tokens") / pl.col("tokens").sum(),
        cost_share=(pl.col("cost_usd") / pl.col("cost_usd").sum()).fill_nan(None),
    )
