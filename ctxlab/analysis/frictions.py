"""How often the work went wrong, and whether that goes with the state of the window."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from ctxlab.analysis.bootstrap import FEWEST_CLUSTERS, clusters, interval, ratios
from ctxlab.analysis.signal import DENSITY, judged_composition
from ctxlab.tables.frames import Frames, per_session
from ctxlab.tables.projects import with_projects
from ctxlab.tables.schema import TABLES

Corrects = Callable[[str], object]
EVIDENCE_LENGTH = 200
FEWEST_SESSIONS = 10  # that show a kind of friction; resampling fewer gives intervals that are too narrow
WINDOW = ["session_id", "thread"]


def _replies(s: Frames) -> pl.DataFrame:
    """The user's prompts that follow a call, each with that call."""
    calls = s.calls.filter(thread="main", kind="turn").select("turn", "call")
    prompts = s.turns.filter(thread="main").drop_nulls("item").select("session_id", "thread", "turn", "item")
    return prompts.join_asof(calls, on="turn", allow_exact_matches=False).drop_nulls("call")


@per_session
def friction(s: Frames, corrects: Corrects | None = None) -> pl.DataFrame:
    """The table `friction`. `corrects` replaces our guess: given a prompt's whole text, it says if it corrects."""
    if corrects is None or s.turns.is_empty():
        return s.friction
    replies = _replies(s)
    theirs = replies.filter(pl.Series([bool(corrects(text)) for text in s.texts(replies)["text"]], dtype=pl.Boolean))
    theirs = theirs.with_columns(
        evidence=s.texts(theirs, characters=EVIDENCE_LENGTH, masked=True)["text"],
        kind=pl.lit("correction"),
        guessed=True,
    )
    ours = s.friction.filter(pl.col("kind") != "correction")
    return pl.concat([ours, theirs.select(TABLES["friction"].schema.names())]).sort("call", maintain_order=True)


def _chances(s: Frames) -> dict[str, pl.DataFrame]:
    """A row, with its `call`, for each time that a kind could have happened."""
    # A tool call enters the window after the call that wrote it, and is never sent if the thread ends there.
    calls = s.calls.filter(kind="turn").select("thread", "call")
    after = pl.col("first_call").backward_fill().over("thread").fill_null(s.calls.height + 1)
    made = s.items.with_columns(after=after).filter(kind="tool_call").drop_nulls("episode")
    made = made.unique(["thread", "tool_call_id", "serial"], keep="first").sort("after")
    tools = made.join_asof(
        calls, left_on="after", right_on="call", by="thread", allow_exact_matches=False, check_sortedness=False
    )
    results = s.items.filter(pl.col("result_lines") > 0)
    edits = s.edits.unique("item")
    return {
        "interruption": calls.filter(thread="main"),
        "rejection": tools,
        "rewind": calls.filter(thread="main"),
        "failed_edit": edits,
        "reverted_edit": edits,
        "repeated_failure": tools.filter(pl.col("action").is_in(["run", "commit"])),
        "held_search": tools.join(results, on=["thread", "tool_call_id"], how="semi"),
        "correction": _replies(s),
    }


def friction_by_call(s: Frames, corrects: Corrects | None = None) -> pl.DataFrame:
    """For each call and kind: its `chances` to show that friction, its `signs`, and the window's size and density."""
    return with_projects(_by_call(s, corrects), s.sessions)


@per_session
def _by_call(s: Frames, corrects: Corrects | None) -> pl.DataFrame:
    chances = pl.concat(rows.select("call", kind=pl.lit(kind)) for kind, rows in _chances(s).items())
    counts = chances.group_by("call", "kind").agg(chances=pl.len().cast(pl.Int64))
    signs = friction(s, corrects).group_by("call", "kind").agg(signs=pl.len().cast(pl.Int64))
    densities = judged_composition(s).group_by("call").agg(DENSITY)
    return (
        counts.join(signs, on=["call", "kind"], how="left")
        .with_columns(signs=pl.min_horizontal(pl.col("signs").fill_null(0), "chances"))
        .join(s.calls.select("call", "thread", window_tokens="input_tokens"), on="call")
        .join(densities, on="call", how="left")
        .sort("call", "kind")
    )


def _ratio(sums: pl.DataFrame, name: str, enough: bool, level: float) -> dict[str, Any]:
    """Σ top ÷ Σ bottom over a row for each cluster, with the percentile interval from resampling them."""
    rows = sums.sort("cluster").select("top", "bottom")
    top, bottom = rows.sum().row(0)
    found = {name: top / bottom if bottom > 0 else None}
    if not enough or (rows["bottom"] > 0).sum() < FEWEST_CLUSTERS:
        return found
    return found | dict(zip(("low", "high"), interval(ratios(rows.to_numpy()), level).tolist(), strict=True))


def _totals(rows: pl.DataFrame) -> dict[str, Any]:
    showing = rows.filter(pl.col("signs") > 0)["session_id"].n_unique()
    return {"sessions": showing, "chances": rows["chances"].sum(), "signs": rows["signs"].sum()}


def within_sessions(
    by_call: pl.DataFrame, against: str, edges: Sequence[float], level: float = 0.95
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each kind's rate against a column of `friction_by_call`, comparing calls only with others of their own thread.

    The first frame has the `slope` of the rate, by least squares with an intercept for each thread. The second has a
    row for each band that begins at one of `edges`: its `rate` is the overall rate × its signs ÷ those that its
    threads' own rates would give. `sessions` counts those with a sign. `low` and `high` come from resampling whole
    projects, or sessions if there are few projects, and are null if fewer than ten sessions show that kind.
    """
    x, chances, signs = pl.col(against), pl.col("chances"), pl.col("signs")
    band = pl.max_horizontal(pl.when(x >= edge).then(float(edge)) for edge in edges)
    slopes, bands = [], []
    for (kind,), rows in by_call.drop_nulls(against).sort("kind").group_by("kind", maintain_order=True):
        totals = _totals(rows)
        overall, enough = totals["signs"] / totals["chances"], totals["sessions"] >= FEWEST_SESSIONS
        centred = x - (x * chances).sum().over(WINDOW) / chances.sum().over(WINDOW)
        rows = rows.with_columns(
            centred=pl.when(x.n_unique().over(WINDOW) > 1).then(centred).otherwise(0.0),
            expected=chances * signs.sum().over(WINDOW) / chances.sum().over(WINDOW),
            band=band,
        )
        gap = pl.col("centred")
        sums = clusters(rows).agg(top=(gap * signs).sum(), bottom=(gap**2 * chances).sum())
        slopes.append({"kind": kind, **totals, "rate": overall, **_ratio(sums, "slope", enough, level)})
        for (edge,), some in rows.drop_nulls("band").sort("band").group_by("band", maintain_order=True):
            sums = clusters(some).agg(top=signs.sum() * overall, bottom=pl.col("expected").sum())
            bands.append({"kind": kind, "band": edge, **_totals(some), **_ratio(sums, "rate", enough, level)})
    counts = {"sessions": pl.Int64, "chances": pl.Int64, "signs": pl.Int64, "rate": pl.Float64}
    bounds = {"low": pl.Float64, "high": pl.Float64}
    return (
        pl.DataFrame(slopes, {"kind": pl.String, **counts, "slope": pl.Float64, **bounds}),
        pl.DataFrame(bands, {"kind": pl.String, "band": pl.Float64, **counts, **bounds}),
    )
