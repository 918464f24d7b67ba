"""What items cost to carry: one by one, and by tool, MCP server, file and kind of overhead."""

import polars as pl

from ctxlab.analysis.signal import known_sum
from ctxlab.session import Frames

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


def costliest_items(s: Frames, top: int = 10) -> pl.DataFrame:
    items = s.items.sort("carried_tokens", "item", descending=True).head(top)
    calls = pl.col("carried_tokens") // pl.col("tokens").clip(1)
    what = pl.coalesce("title", "preview").alias("what")
    return items.select(
        "item", "kind", what, "turn", "line", "tokens", calls.alias("calls"), "carried_tokens", "cost_usd"
    )


def by_tool(s: Frames) -> pl.DataFrame:
    return _totals(s.items.drop_nulls("tool"), "tool")


def by_server(s: Frames) -> pl.DataFrame:
    """Each MCP server's calls and outputs, and as much of its definitions as the log holds."""
    items = s.items.drop_nulls("server")
    uses = items.group_by("server").agg(uses=(pl.col("kind") == "tool_call").sum())
    return _totals(items, "server").join(uses, on="server", maintain_order="left").drop("items")


def by_file(s: Frames) -> pl.DataFrame:
    shares = s.holdings.group_by("item", "path").agg(pl.col("tokens").sum())
    items = shares.join(s.items.select("item", "carried_tokens", "cost_usd", whole=pl.col("tokens").clip(1)), on="item")
    part = pl.col("tokens") / pl.col("whole")
    carried = (pl.col("carried_tokens") * part).round().cast(pl.Int64)
    return _totals(items.with_columns(carried, pl.col("cost_usd") * part), "path")


def overhead(s: Frames, thread: str = "main") -> pl.DataFrame:
    """`tokens` is each part's size in the thread's first window."""
    rows = s.labels.filter(thread=thread, label="overhead").join(s.items.select("item", "kind"), on="item")
    part = pl.col("kind").replace_strict(OVERHEAD, default="skills and instructions fetched by tools")
    first = pl.col("first_call") == s.calls.filter(thread=thread)["call"].min()
    rows = rows.with_columns(part=part, tokens=pl.col("tokens") * first)
    return _totals(rows, "part").drop("items")


def line_map(s: Frames, top: int = 20, thread: str = "main") -> pl.DataFrame:
    """The lines of the most-read files: read once, read again, or changed."""
    lines = s.lines.filter(thread=thread)
    weight = ((pl.col("end") - pl.col("start") + 1) * pl.col("reads").clip(1)).sum().alias("weight")
    files = lines.group_by("path").agg(weight).sort("weight", "path", descending=True).head(top)
    again = pl.when(pl.col("reads") > 1).then(pl.lit("read again")).otherwise(pl.lit("read once"))
    state = pl.when("changed").then(pl.lit("changed")).otherwise(again).alias("state")
    return files.join(lines, on="path", maintain_order="left_right").select("path", "start", "end", "reads", state)
