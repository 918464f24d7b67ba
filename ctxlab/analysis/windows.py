"""What one window held, and what its items cost to carry."""

import polars as pl

from ctxlab.tables.frames import FIRST_KIND, Frames

DESCRIPTION = ("item", "kind", "tool_call_id", "tool", "title", "turn", "line", "preview", "position")
UNSEEN = {
    "unlogged": "not logged: the system prompt and tools",
    "unlogged_history": "not logged: earlier history",
    "restored": "not logged: put back after a compaction",
}
# An item in a few words: its command or files, else the opening of its text, else what sort of thing it is.
WHAT = pl.coalesce("title", pl.col("preview").replace("", None), "tool", pl.col("kind").replace(UNSEEN)).alias("what")


def held_at(call: int) -> pl.Expr:
    return (pl.col("first_call") <= call) & (pl.col("last_call") >= call)


def window(s: Frames, call: int) -> pl.DataFrame:
    """Each label's rows are shrunk in proportion, where need be, to that label's tokens in `composition`."""
    totals = s.composition.filter(call=call).select("label", total="tokens")
    if totals.is_empty():
        raise ValueError(f"no call {call}; they run from 1 to {s.calls.height}")
    reached = (pl.col("tokens").cum_sum() * pl.col("total") // pl.col("tokens").sum()).over("label")
    rows = (
        s.labels.filter(held_at(call))
        .group_by("item", "label")
        .agg(pl.col("tokens").sum())
        .join(s.items.with_columns(FIRST_KIND).select(DESCRIPTION), on="item")
        .join(totals, on="label")
        .sort("position", "label")
        .with_columns(reached=reached)
        .with_columns(tokens=pl.col("reached") - pl.col("reached").shift(1, fill_value=0).over("label"))
    )
    rest = totals.filter(label="unattributed").select("label", kind="label", tokens="total")
    return pl.concat([rows, rest], how="diagonal").select(
        pl.lit(s.calls["session_id"][0]).alias("session_id"),
        pl.lit(call, pl.Int64).alias("call"),
        *("item", "kind", "label", "tokens"),
        (pl.col("tokens").cum_sum() - pl.col("tokens")).alias("offset"),
        *("tool_call_id", "tool", "title", "turn", "line", "preview"),
    )


def pick_call(s: Frames, call: int | None = None, turn: int | None = None, thread: str = "main") -> int:
    """That call, or else that turn's last, or else the thread's fullest."""
    if call is not None:
        return call
    if turn is None:
        return int(s.calls.filter(thread=thread).sort(pl.col("kind") == "turn", "input_tokens", "call")["call"][-1])
    found = s.turns.filter(thread=thread, turn=turn)["last_call"].drop_nulls()
    if found.is_empty():
        raise ValueError(f"thread {thread!r} has no turn {turn} with a call")
    return int(found[0])
