"""What the window lost, and what was fetched again."""

import polars as pl

from ctxlab.analysis.windows import WHAT
from ctxlab.tables.frames import FIRST_KIND, ITEM, Frames, per_session


@per_session
def lost_items(s: Frames) -> pl.DataFrame:
    """The items that each loss removed. One that a stub replaced was `shortened`, and the rest were `dropped`."""
    stubs = s.items.select(item="replaces", fate=pl.lit("shortened")).unique()
    lost = (
        s.items.with_columns(FIRST_KIND)
        .drop_nulls("compaction")
        .join(stubs, on="item", how="left", maintain_order="left")
    )
    return lost.select(
        "compaction",
        "item",
        "kind",
        "tool_call_id",
        pl.col("fate").fill_null("dropped"),
        "turn",
        "line",
        "tokens",
        WHAT,
        "last_call",
    )


def rediscovered(s: Frames) -> pl.DataFrame:
    """Lines that were read again after a loss, and commands that were run again only to print the same."""
    items = s.items.select(*ITEM, "turn", "carried_tokens", "cost_usd", whole=pl.col("tokens").clip(1))
    lines = s.spans.filter(pl.col("rediscovered_lines") > 0).select(
        *ITEM,
        compaction="rediscovered_after",
        what="path",
        lines="rediscovered_lines",
        tokens=pl.col("tokens") * pl.col("rediscovered_lines") // pl.col("lines"),
    )
    earlier = s.items.select("session_id", "compaction", same_as="item", left_after="last_call").drop_nulls(
        "compaction"
    )
    commands = (
        s.items.filter(pl.col("same_as").is_not_null(), trace_lines=0)
        .drop("compaction")
        .join(earlier, on=["session_id", "same_as"])
        .filter(pl.col("first_call") > pl.col("left_after") + 1)
        .select(*ITEM, "compaction", what=pl.coalesce("title", "tool"), lines=pl.lit(None, pl.Int64), tokens="tokens")
    )
    part = pl.col("tokens") / pl.col("whole")
    again = pl.concat([lines, commands]).join(items, on=ITEM)
    carried = (pl.col("carried_tokens") * part).round().cast(pl.Int64)
    columns = "session_id", "compaction", "item", "turn", "what", "lines", "tokens"
    return again.select(*columns, carried, pl.col("cost_usd") * part).sort(
        "carried_tokens", "item", "what", descending=True
    )
