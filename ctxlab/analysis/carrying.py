"""What items cost to carry: by file, and by kind of overhead."""

import polars as pl

from ctxlab.tables.frames import Frames, known_sum, per_session

OVERHEAD = {
    "system_prompt": "system prompt",
    "tool_definitions": "tool definitions",
    "instructions": "instruction files",
    "skills": "skills",
    "hook": "hooks",
    "injected": "other injected text",
    "unlogged": "not logged (system prompt, tools)",
    "unlogged_history": "not logged (with earlier history)",
}


def _totals(items: pl.DataFrame, key: str) -> pl.DataFrame:
    totals = items.group_by(key).agg(
        pl.len().alias("items"), pl.col("tokens", "carried_tokens").sum(), known_sum("cost_usd")
    )
    return totals.sort("carried_tokens", key, descending=True)


@per_session
def by_file(s: Frames) -> pl.DataFrame:
    """What each file's lines cost to carry, over all their copies. `item` is the costliest copy."""
    shares = s.holdings.group_by("item", "path").agg(pl.col("tokens").sum())
    items = shares.join(s.items.select("item", "carried_tokens", "cost_usd", whole=pl.col("tokens").clip(1)), on="item")
    part = pl.col("tokens") / pl.col("whole")
    carried = (pl.col("carried_tokens") * part).round().cast(pl.Int64)
    items = items.with_columns(carried, pl.col("cost_usd") * part)
    costliest = items.sort("carried_tokens", "item").unique("path", keep="last").select("path", "item")
    return _totals(items, "path").join(costliest, on="path", maintain_order="left")


@per_session
def overhead(s: Frames, thread: str = "main") -> pl.DataFrame:
    """The parts of the overhead. `tokens` is each part's size in the thread's first window."""
    rows = s.labels.filter(thread=thread, label="overhead").join(s.items.select("item", "kind"), on="item")
    part = pl.col("kind").replace_strict(OVERHEAD, default="skills and instructions fetched by tools")
    first = pl.col("first_call") == (s.calls.filter(thread=thread)["call"].min() or 0)
    rows = rows.with_columns(part=part, tokens=pl.col("tokens") * first)
    return _totals(rows, "part").drop("items")
