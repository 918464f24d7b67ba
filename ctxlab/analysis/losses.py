"""What the window lost, and what was fetched again."""

import polars as pl

from ctxlab.analysis.signal import known_sum
from ctxlab.session import Frames

CROWDED = 0.7
STEPS = {"summary": "compacted", "cleared": "truncated", "unmarked": "truncated", "rewind": "truncated"}


def steps(s: Frames, thread: str = "main") -> pl.DataFrame:
    """For each `turn` call: whether the window before it was copied forward, truncated or compacted."""
    calls = s.calls.filter(thread=thread, kind="turn").select("call", "turn", "input_tokens")
    losses = s.compactions.filter(thread=thread).select("call", step=pl.col("kind").replace(STEPS))
    worst = losses.drop_nulls("call").group_by("call").agg(pl.col("step").min())
    return calls.join(worst, on="call", how="left", maintain_order="left").with_columns(
        pl.col("step").fill_null("copied forward")
    )


def crowded_at(s: Frames, share: float = CROWDED, thread: str = "main") -> pl.DataFrame:
    """The calls at which the window rose past that share of its limit. Empty if the limit is unknown."""
    limit = s.threads.filter(thread=thread)["limit_tokens"][0]
    above = pl.col("input_tokens") > (limit * share if limit else float("inf"))
    return steps(s, thread).filter(above & ~above.shift(fill_value=False)).drop("step")


def lost_items(s: Frames) -> pl.DataFrame:
    """The items that each loss removed. One that a stub replaced was `shortened`, and the rest were `dropped`."""
    stubs = s.items.select(item="replaces", fate=pl.lit("shortened")).unique()
    lost = s.items.drop_nulls("compaction").join(stubs, on="item", how="left", maintain_order="left")
    what = pl.coalesce("title", "preview").alias("what")
    return lost.select(
        "compaction",
        "item",
        "kind",
        "tool_call_id",
        pl.col("fate").fill_null("dropped"),
        "turn",
        "line",
        "tokens",
        what,
    )


def lost_ranges(s: Frames) -> pl.DataFrame:
    spans = s.spans.join(lost_items(s).select("item", "compaction"), on="item", maintain_order="left")
    ranges = pl.format("{}–{}", "start", "end").drop_nulls().unique(maintain_order=True).str.join(", ")
    files = spans.group_by("compaction", "path").agg(ranges.alias("ranges"), pl.col("tokens").sum())
    return files.sort("compaction", "tokens", "path", descending=[False, True, False])


def rediscovered(s: Frames) -> pl.DataFrame:
    """Lines that were read again after a loss, and commands that were run again only to print the same."""
    items = s.items.select("item", "turn", "carried_tokens", "cost_usd", whole=pl.col("tokens").clip(1))
    lines = s.spans.filter(pl.col("rediscovered_lines") > 0).select(
        "item",
        compaction="rediscovered_after",
        what="path",
        lines="rediscovered_lines",
        tokens=pl.col("tokens") * pl.col("rediscovered_lines") // pl.col("lines"),
    )
    earlier = s.items.select("compaction", same_as="item", left_after="last_call").drop_nulls("compaction")
    commands = (
        s.items.filter(pl.col("same_as").is_not_null(), trace_lines=0)
        .drop("compaction")
        .join(earlier, on="same_as")
        .filter(pl.col("first_call") > pl.col("left_after") + 1)
        .select("item", "compaction", what=pl.coalesce("title", "tool"), lines=pl.lit(None, pl.Int64), tokens="tokens")
    )
    part = pl.col("tokens") / pl.col("whole")
    again = pl.concat([lines, commands]).join(items, on="item")
    carried = (pl.col("carried_tokens") * part).round().cast(pl.Int64)
    again = again.select("compaction", "item", "turn", "what", "lines", "tokens", carried, pl.col("cost_usd") * part)
    return again.sort("carried_tokens", "item", "what", descending=True)


def loss_summary(s: Frames) -> pl.DataFrame:
    kind, dropped = pl.col("kind"), pl.col("fate") == "dropped"
    went = (
        lost_items(s)
        .group_by("compaction")
        .agg(
            prompts=(kind == "prompt").sum(),
            instructions=kind.is_in(["instructions", "skills"]).sum(),
            outputs_dropped=((kind == "tool_output") & dropped).sum(),
            outputs_shortened=((kind == "tool_output") & ~dropped).sum(),
        )
    )
    again = (
        rediscovered(s)
        .group_by("compaction")
        .agg(
            lines_again=pl.col("lines").sum(),
            commands_again=pl.col("lines").null_count(),
            again_usd=known_sum("cost_usd"),
        )
    )
    losses = s.compactions.select("compaction", "thread", "call", "kind", "tokens_before", "tokens_after")
    joined = losses.join(went, on="compaction", how="left").join(again, on="compaction", how="left")
    none = pl.when(pl.col("lines_again").is_null()).then(0.0).otherwise("again_usd").alias("again_usd")
    return joined.with_columns(pl.col(*went.columns[1:], *again.columns[1:3]).fill_null(0), none).sort("compaction")
