"""What one window held, and what its items cost to carry."""

from typing import TYPE_CHECKING

import polars as pl

from ctxlab.tables.labels import SIGNAL

if TYPE_CHECKING:
    from ctxlab.session import Frames

DESCRIPTION = ("item", "kind", "tool_call_id", "tool", "title", "turn", "line", "preview", "position")


def held_at(call: int) -> pl.Expr:
    return (pl.col("first_call") <= call) & (pl.col("last_call") >= call)


def window(s: "Frames", call: int) -> pl.DataFrame:
    """Each label's rows are shrunk in proportion, where need be, to that label's tokens in `composition`."""
    totals = s.composition.filter(call=call).select("label", total="tokens")
    if totals.is_empty():
        raise ValueError(f"no call {call}; they run from 1 to {s.calls.height}")
    reached = (pl.col("tokens").cum_sum() * pl.col("total") // pl.col("tokens").sum()).over("label")
    rows = (
        s.labels.filter(held_at(call))
        .group_by("item", "label")
        .agg(pl.col("tokens").sum())
        .join(s.items.select(DESCRIPTION), on="item")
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


def placement(s: "Frames", call: int) -> pl.DataFrame:
    """Where the signal and the user's words sit in a window: by thirds, and how much has piled on top of them."""
    rows = window(s, call)
    size = rows["tokens"].sum()
    middle = (pl.col("offset") + pl.col("tokens") / 2) / size
    what = (
        pl.when(pl.col("label").is_in(SIGNAL))
        .then(pl.lit("signal"))
        .when(pl.col("kind") == "prompt")
        .then(pl.lit("prompts"))
        .when(pl.col("kind") == "instructions")
        .then(pl.lit("instruction files"))
    )
    place = (
        pl.when(middle < 1 / 3)
        .then(pl.lit("head"))
        .when(middle < 2 / 3)
        .then(pl.lit("middle"))
        .otherwise(pl.lit("tail"))
    )
    on_top = size - pl.col("offset") - pl.col("tokens")
    return rows.with_columns(what=what, place=place, tokens_on_top=on_top).drop_nulls("what")


def placement_totals(placed: pl.DataFrame) -> pl.DataFrame:
    thirds = [
        pl.col("tokens").filter(pl.col("place") == place).sum().alias(place) for place in ("head", "middle", "tail")
    ]
    on_top = (pl.col("tokens_on_top") * pl.col("tokens")).sum() // pl.col("tokens").sum().clip(1)
    return placed.group_by("what").agg(*thirds, on_top.alias("mean_tokens_on_top")).sort("what")


def pick_call(s: "Frames", call: int | None = None, turn: int | None = None, thread: str = "main") -> int:
    """That call, or else that turn's last, or else the thread's fullest."""
    if call is not None:
        return call
    if turn is None:
        return int(s.calls.filter(thread=thread).sort(pl.col("kind") == "turn", "input_tokens", "call")["call"][-1])
    found = s.turns.filter(thread=thread, turn=turn)["last_call"].drop_nulls()
    if found.is_empty():
        raise ValueError(f"thread {thread!r} has no turn {turn} with a call")
    return int(found[0])
