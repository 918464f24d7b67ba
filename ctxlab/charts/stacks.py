"""A session's window over time, stacked by label."""

from typing import Literal

import altair as alt
import polars as pl

from ctxlab import wording
from ctxlab.analysis.growth import labelled_calls
from ctxlab.charts.theme import INK, PLAIN_NAME, label_colour
from ctxlab.tables.frames import Frames, one_session
from ctxlab.tables.labels import COLOURS

MOST_COLUMNS = 200
MOST_MARKS = 400
SHAPES = {"commit": "triangle-down", "compaction": "diamond", "other loss": "cross"}
FAR_LIMIT = 1.6  # a limit more than this many times the peak would flatten the chart


def _limit(tokens: int | None, peak: float) -> list[alt.Chart]:
    """A dashed line, or only a note if the line would lie far above the data."""
    if tokens is None:
        return []
    far = tokens > FAR_LIMIT * peak
    level = alt.Chart(
        pl.DataFrame({"top": [tokens], "name": [f"{'↑ ' if far else ''}limit: {wording.tokens(tokens)}"]})
    )
    y = alt.YValue(0) if far else alt.Y("top:Q")
    note = level.mark_text(align="left", dx=4, dy=9, tooltip=None).encode(x=alt.XValue(0), y=y, text=alt.Text("name:N"))
    return [note] if far else [level.mark_rule(strokeDash=[6, 4], tooltip=None).encode(y=y), note]


def _landmarks(s: Frames, by: str) -> list[alt.Chart]:
    commits = s.commits.filter(thread="main").select("call", "episode", event=pl.lit("commit"), detail="subject")
    name = pl.when(pl.col("kind") == "summary").then(pl.lit("compaction")).otherwise(pl.lit("other loss"))
    losses = s.compactions.filter(thread="main").select("call", event=name, detail="kind")
    marks = (
        pl.concat([commits, losses], how="diagonal")
        .join(s.calls.select("call", "turn"), on="call")
        .sort("call", "event", "detail")
    )
    if marks.is_empty():
        return []
    events = [event for event in SHAPES if event in marks["event"]]
    shape = alt.Shape("event:N", scale=alt.Scale(domain=events, range=[SHAPES[event] for event in events]))
    base = alt.Chart(marks.tail(MOST_MARKS).with_columns(left=by)).encode(x=alt.X("left:Q"))
    tooltip = [alt.Tooltip(field) for field in ("event:N", "detail:N", "turn:Q", "call:Q")]
    points = base.mark_point(filled=True, size=70, color=INK, opacity=1)
    return [base.mark_rule(opacity=0.18, tooltip=None), points.encode(y=alt.YValue(-8), shape=shape, tooltip=tooltip)]


def _thinned(labels: pl.DataFrame, by: str) -> pl.DataFrame:
    """The largest window in each stretch, which runs from `since` up to `until`."""
    low, high = labels.select(low=pl.col(by).min(), high=pl.col(by).max()).row(0)
    stride = max(-(-(high - low + 1) // MOST_COLUMNS), 1)
    sizes = labels.group_by(by).agg(pl.col("tokens").sum())
    stretches = sizes.with_columns(since=(pl.col(by) - low) // stride * stride + low)
    picked = stretches.sort("tokens", by).unique("since", keep="last").select(by, "since")
    return labels.join(picked, on=by).with_columns(until=(pl.col("since") + stride).clip(upper_bound=high + 1))


def stacked_window(s: Frames, by: Literal["call", "turn"] = "call") -> alt.LayerChart | alt.FacetChart | None:
    """One session's main window at each call, or at each turn's last, with its commits, losses and limit."""
    one_session(s, "stacked_window")
    labels = labelled_calls(s)
    if by == "turn":
        labels = labels.join(s.turns, left_on="call", right_on="last_call", how="semi")
    if labels.is_empty():
        return None
    order = pl.col("label").replace_strict({label: n for n, label in enumerate(COLOURS)})
    rows = _thinned(labels, by).sort(by, order).with_columns(top=pl.col("tokens").cum_sum().over(by))
    gap = 0.42 if rows[by].n_unique() < 80 else 0.5
    rows = rows.select(
        "call", "turn", "label", "tokens", "top", left=pl.col("since") - gap, right=pl.col("until") - 1 + gap
    )
    # A click opens the explorer at what has arrived since the column before.
    before = rows.select(pl.col("call").unique().sort()).with_columns(since=pl.col("call").shift(fill_value=0))
    rows = rows.join(before, on="call", maintain_order="left")
    low, high, peak = rows.select(pl.col("left").min(), pl.col("right").max(), pl.col("top").max()).row(0)
    axis = alt.Axis(format="d", tickMinStep=1, tickCount=min(max(round(high - low), 1), 10), grid=False)
    columns = (
        alt.Chart(rows)
        .transform_calculate(bottom="datum.top - datum.tokens", holds=PLAIN_NAME)
        .mark_rect()
        .encode(
            x=alt.X("left:Q", title=by, scale=alt.Scale(domain=[low - 0.2, high + 0.2], nice=False), axis=axis),
            x2=alt.X2("right:Q"),
            y=alt.Y("top:Q", title="tokens in the window", axis=alt.Axis(format="~s")),
            y2=alt.Y2("bottom:Q"),
            color=label_colour(rows),
            tooltip=[*map(alt.Tooltip, ("turn:Q", "call:Q", "holds:N")), alt.Tooltip("tokens:Q", format=",")],
        )
    )
    return alt.layer(columns, *_landmarks(s, by), *_limit(s.threads["limit_tokens"][0], peak)).properties(height=220)
