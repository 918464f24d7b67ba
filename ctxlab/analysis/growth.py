"""How a window grew, and with what."""

import polars as pl

from ctxlab.session import Frames
from ctxlab.tables.labels import MEANINGS, NEEDED, NOISE, SIGNAL

UNJUDGED = "read, not judged"
ANATOMY = {"reasoning": "reasoning", "message": "messages", "tool_call": "tool calls", "tool_output": "tool outputs"}


def turn_growth(windows: pl.Series) -> pl.Series:
    return windows.diff()


def labelled_calls(s: Frames, thread: str = "main") -> pl.DataFrame:
    """Each `turn` call's labels. Reads in an episode with no edits were never judged, so are not shown as unrelated."""
    calls = s.calls.filter(thread=thread, kind="turn").select("call", "turn", "episode")
    rows = s.composition.join(calls, on="call").join(s.episodes.select("episode", "density"), on="episode")
    unjudged = (pl.col("label") == "unrelated") & pl.col("density").is_null()
    label = pl.when(unjudged).then(pl.lit(UNJUDGED)).otherwise("label")
    return rows.select("call", "turn", label.alias("label"), "tokens").sort("call", "label")


def labelled_turns(s: Frames, thread: str = "main") -> pl.DataFrame:
    last = s.turns.filter(thread=thread).select(call="last_call")
    return labelled_calls(s, thread).join(last, on="call", how="semi", maintain_order="left")


def landmarks(s: Frames, thread: str = "main") -> pl.DataFrame:
    """Commits and losses, with the call and turn at which they fall."""
    commits = s.commits.filter(thread=thread).select("call", event=pl.lit("commit"), detail="subject")
    name = pl.when(pl.col("kind") == "summary").then(pl.lit("compaction")).otherwise(pl.lit("other loss"))
    losses = s.compactions.filter(thread=thread).select("call", event=name, detail="kind")
    return pl.concat([commits, losses]).join(s.calls.select("call", "turn"), on="call").sort("call", "event", "detail")


def largest_jumps(s: Frames, top: int = 5, thread: str = "main") -> pl.DataFrame:
    """The calls at which the window grew most, each with the largest item that had just entered."""
    calls = s.calls.filter(thread=thread, kind="turn").select(
        "call", "turn", growth_tokens=pl.col("input_tokens").diff()
    )
    largest = s.items.sort("tokens", "item", descending=True).unique("first_call", keep="first")
    cause = largest.select(
        call="first_call", largest_item="kind", item_tokens="tokens", what=pl.coalesce("title", "preview")
    )
    jumps = calls.filter(pl.col("growth_tokens") > 0).sort("growth_tokens", "call", descending=True).head(top)
    return jumps.join(cause, on="call", how="left", maintain_order="left")


def fastest_turn(s: Frames) -> int:
    """The main turn that added most to the window."""
    turns = s.turns.filter(thread="main").drop_nulls("window_tokens")
    return int(turns["turn"][turn_growth(turns["window_tokens"]).fill_null(0).arg_max() or 0]) if turns.height else 1


def anatomy(s: Frames, turn: int) -> pl.DataFrame:
    """What one main turn brought in."""
    patch = (pl.col("kind") == "tool_call") & (pl.col("action") == "edit")
    part = (
        pl.when(patch)
        .then(pl.lit("patches"))
        .otherwise(pl.col("kind").replace_strict(ANATOMY | {"prompt": "prompt"}, default="other"))
    )
    parts = (
        s.items.filter(thread="main", turn=turn)
        .group_by(part=part)
        .agg(pl.len().alias("items"), pl.col("tokens").sum())
    )
    return parts.sort("tokens", "part", descending=True)


def label_key() -> pl.DataFrame:
    groups = {"signal": SIGNAL, "needed": NEEDED, "noise": NOISE}
    rows = [
        (label, next((g for g, ls in groups.items() if label in ls), "other"), holds)
        for label, holds in MEANINGS.items()
    ]
    return pl.DataFrame(rows, schema=["label", "group", "holds"], orient="row")
