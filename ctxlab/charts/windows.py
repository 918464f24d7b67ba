"""Charts of a window over time, and of the files in it."""

import altair as alt
import polars as pl

from ctxlab import wording
from ctxlab.charts.theme import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    INK,
    ORANGE,
    RED,
    TOKENS,
    Chart,
    chart,
    count_axis,
    palette,
    thinned,
    tooltips,
)

MOST_BARS = 200
MOST_MARKS = 400
SHAPES = {"commit": "triangle-down", "compaction": "diamond", "other loss": "cross"}
FAR_LIMIT = 1.6  # a limit more than this many times the peak would flatten the chart


def _level(tokens: float | None, name: str, peak: float) -> list[alt.Chart]:
    """A dashed line, or only a note if the line would lie far above the data."""
    if tokens is None:
        return []
    if tokens > FAR_LIMIT * peak:
        note = chart(pl.DataFrame({"name": [f"↑ {name}: {wording.tokens(tokens)}"]}))
        return [
            note.mark_text(align="left", color=INK).encode(x=alt.XValue(4), y=alt.YValue(7), text=alt.Text("name:N"))
        ]
    level = chart(pl.DataFrame({"top": [tokens], "name": [name]})).encode(y=alt.Y("top:Q"))
    text = level.mark_text(align="left", dx=4, dy=7, color=INK).encode(x=alt.XValue(0), text=alt.Text("name:N"))
    return [level.mark_rule(strokeDash=[6, 4], color=INK), text]


def _landmarks(marks: pl.DataFrame, x: str) -> list[alt.Chart]:
    if marks.is_empty():
        return []
    events = [event for event in SHAPES if event in marks["event"]]
    shape = alt.Shape("event:N", title=None, scale=alt.Scale(domain=events, range=[SHAPES[event] for event in events]))
    base = chart(marks.tail(MOST_MARKS).with_columns(left=pl.col(x))).encode(x=alt.X("left:Q"))
    points = base.mark_point(filled=True, size=70, color=INK, opacity=1)
    tooltip = tooltips("event:N", "detail:N", "turn:Q", "call:Q")
    return [base.mark_rule(color=INK, opacity=0.18), points.encode(y=alt.YValue(-8), shape=shape, tooltip=tooltip)]


def stacked(labels: pl.DataFrame, x: str, marks: pl.DataFrame, limit: int | None) -> Chart:
    """Each window as a column of its labels. `x` is "call" or "turn"."""
    if labels.is_empty():
        return None
    order = pl.col("label").replace_strict({label: n for n, label in enumerate(COLOURS)})
    rows = thinned(labels, x, "tokens", MOST_BARS).sort(x, order).with_columns(top=pl.col("tokens").cum_sum().over(x))
    gap = 0.42 if rows[x].n_unique() < 80 else 0.5
    left, right = pl.col("since") - gap, pl.col("until") - 1 + gap
    rows = rows.select("call", "turn", "label", "tokens", "top", left=left, right=right)
    low, high, peak = rows.select(pl.col("left").min(), pl.col("right").max(), pl.col("top").max()).row(0)
    scale = alt.Scale(domain=[low - 0.2, high + 0.2], nice=False)
    bars = (
        chart(rows)
        .transform_calculate(bottom="datum.top - datum.tokens")
        .mark_rect()
        .encode(
            x=alt.X("left:Q", title=x, scale=scale, axis=count_axis(round(high - low))),
            x2=alt.X2("right:Q"),
            y=alt.Y("top:Q", title="tokens in the window", axis=TOKENS),
            y2=alt.Y2("bottom:Q"),
            color=palette("label", COLOURS, rows),
            tooltip=tooltips("turn:Q", "call:Q", "label:N", alt.Tooltip("tokens:Q", format=",")),
        )
    )
    levels = _level(limit, "window limit", peak)
    shown = marks.filter(pl.col(x).is_between(low, high))
    return alt.layer(bars, *_landmarks(shown, x), *levels).properties(height=320)


def timeline(steps: pl.DataFrame, marks: pl.DataFrame, limit: int | None, share: float = 1.0) -> Chart:
    """The window's size at each call, with a line at that share of the limit."""
    if steps.is_empty():
        return None
    rows = thinned(steps, "call", "input_tokens", 2 * MOST_BARS).select("turn", left="call", top="input_tokens")
    low, high, peak = rows.select(pl.col("left").min(), pl.col("left").max().alias("high"), pl.col("top").max()).row(0)
    scale = alt.Scale(domain=[low - 0.5, high + 0.5], nice=False)
    area = (
        chart(rows)
        .mark_area(color=BLUE, opacity=0.25, line={"color": BLUE}, point=rows.height < 60)
        .encode(
            x=alt.X("left:Q", title="call", scale=scale, axis=count_axis(high - low)),
            y=alt.Y("top:Q", title="tokens in the window", axis=TOKENS),
            tooltip=tooltips(
                alt.Tooltip("left:Q", title="call"), "turn:Q", alt.Tooltip("top:Q", title="tokens", format=",")
            ),
        )
    )
    name = "window limit" if share == 1 else f"{share:.0%} of the limit"
    levels = _level(limit and limit * share, name, peak)
    return alt.layer(area, *_landmarks(marks, "call"), *levels).properties(height=200)


def line_map(lines: pl.DataFrame) -> Chart:
    if lines.is_empty():
        return None
    rows = lines.head(3000)
    return (
        chart(rows)
        .transform_calculate(after="datum.end + 1")
        .mark_bar()
        .encode(
            x=alt.X("start:Q", title="line", axis=alt.Axis(format="d")),
            x2=alt.X2("after:Q"),
            y=alt.Y("path:N", sort=None, title=None, axis=alt.Axis(labelExpr="truncate(datum.label, 40, 'left')")),
            color=palette("state", {"read once": GREY, "read again": RED, "changed": GREEN}, rows),
            tooltip=tooltips("path:N", "start:Q", "end:Q", "reads:Q", "state:N"),
        )
        .properties(width=560)
    )


def policy_windows(series: pl.DataFrame) -> Chart:
    """One panel for each policy that changes anything, over the recorded window in grey."""
    recorded = series.filter(policy="as_recorded").select("call", recorded="window_tokens")
    rows = series.select("policy", "call", "window_tokens").join(
        thinned(recorded, "call", "recorded", 100), on="call", maintain_order="left"
    )
    rows = rows.filter((pl.col("window_tokens") != pl.col("recorded")).any().over("policy")).drop("since", "until")
    if rows.is_empty():
        return None
    x = alt.X("call:Q", scale=alt.Scale(nice=False, zero=False), axis=alt.Axis(format="d", tickCount=4, grid=False))
    base = chart(rows).encode(x=x, tooltip=tooltips("policy:N", "call:Q", "window_tokens:Q", "recorded:Q"))
    before = base.mark_area(color=GREY, opacity=0.3).encode(y=alt.Y("recorded:Q", title="tokens", axis=TOKENS))
    after = base.mark_line(color=ORANGE, strokeWidth=1.6).encode(y=alt.Y("window_tokens:Q"))
    panels = alt.Facet("policy:N", sort=rows["policy"].unique(maintain_order=True).to_list(), title=None)
    return (before + after).properties(width=220, height=100).facet(panels, columns=3)
