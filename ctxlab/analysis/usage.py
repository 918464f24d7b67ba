"""Where the tokens and the money went."""

import polars as pl

from ctxlab.analysis.signal import known_sum
from ctxlab.session import Frames

PARTS = {
    "fresh input": "fresh_usd",
    "cache read": "cache_read_usd",
    "cache write": "cache_write_usd",
    "output": "output_usd",
}


def input_share(inputs: float, outputs: float) -> float:
    return inputs / (inputs + outputs)


def input_shares(s: Frames) -> pl.DataFrame:
    """The article counts one call for each turn of the main thread; the bill counts every call."""
    last = s.turns.filter(thread="main").select("session_id", call="last_call")
    rows = []
    for counting, calls in (("turn windows", s.calls.join(last, on=["session_id", "call"])), ("billed calls", s.calls)):
        inputs, outputs = int(calls["input_tokens"].sum()), int(calls["output_tokens_estimated"].sum())
        rows.append((counting, calls.height, inputs, outputs, input_share(inputs, outputs) if inputs else None))
    return pl.DataFrame(
        rows, schema=["counting", "calls", "input_tokens", "output_tokens", "input_share"], orient="row"
    )


def bill(s: Frames) -> pl.DataFrame:
    """Tokens over all calls, and dollars over those that are priced."""
    cached, written = pl.col("cached_tokens"), pl.col("cache_write_tokens")
    counts = s.calls.select(pl.col("input_tokens") - cached - written, cached, written, "output_tokens_estimated").sum()
    priced = s.calls.drop_nulls("cost_usd")
    costs = [priced[column].sum() if priced.height else None for column in PARTS.values()]
    parts = pl.DataFrame({"part": list(PARTS), "tokens": counts.row(0), "cost_usd": pl.Series(costs, dtype=pl.Float64)})
    return parts.with_columns(
        token_share=pl.col("tokens") / pl.col("tokens").sum(),
        cost_share=(pl.col("cost_usd") / pl.col("cost_usd").sum()).fill_nan(None),
    )


def by_model(s: Frames) -> pl.DataFrame:
    totals = s.calls.group_by("model").agg(
        pl.len().alias("calls"),
        pl.col("input_tokens", "cached_tokens").sum(),
        pl.col("output_tokens_estimated").sum().alias("output_tokens"),
        known_sum("cost_usd"),
    )
    return totals.sort("input_tokens", "model", descending=True)


def by_thread(s: Frames) -> pl.DataFrame:
    """Each thread's cost and window, and what it handed back to the thread that started it."""
    calls = s.calls.group_by("thread").agg(
        pl.len().alias("calls"),
        pl.col("input_tokens").sum(),
        known_sum("cost_usd"),
        peak_tokens=pl.col("input_tokens").max(),
    )
    handed = s.items.group_by(thread="subagent").agg(
        handed_back_tokens=pl.col("tokens").sum(), handed_back_usd=known_sum("cost_usd")
    )
    threads = s.threads.select("thread", "description", "parent_turn").join(calls, on="thread", maintain_order="left")
    return threads.join(handed, on="thread", how="left", maintain_order="left")
