"""Charts of shares and totals."""

import altair as alt
import polars as pl

from ctxlab.charts.theme import BLUE, ORANGE, PLAIN_NAME, label_colour, palette

PARTS = {"cache read": "#8fc1ee", "cache write": BLUE, "fresh input": "#8b6bb8", "output": ORANGE}
ROOM_FOR_A_NUMBER = alt.Scale(rangeMax=alt.ExprRef("width - 40"))
ROOM_FOR_A_NAME = alt.Scale(rangeMax=alt.ExprRef("width - 90"))
SHORT_NAMES = {
    "hour_cache": "hour's cache",
    "limit_outputs": "limit outputs",
    "new_session_after_pause": "new after a pause",
    "new_session_at_commit": "new for each task",
    "trim_overhead": "less overhead",
}


def bars(frame: pl.DataFrame, name: str, value: str, title: str, format: str | None = None) -> alt.LayerChart:
    """One bar for each row, in the frame's order. `format` is d3's, such as ".1%". Labels keep their colours."""
    largest = frame.select(pl.col(value).abs().max()).item() or 0
    format = format or ("$,.2f" if value.endswith("usd") else ".3~s" if largest >= 1000 else ",.3~r")
    base = alt.Chart(frame.select(name, value)).encode(
        x=alt.X(f"{value}:Q", title=title, axis=alt.Axis(format=format, tickCount=4), scale=ROOM_FOR_A_NUMBER),
        y=alt.Y(
            f"{name}:N",
            sort=None,
            title=None,
            axis=alt.Axis(labelExpr=PLAIN_NAME if name == "label" else "datum.label"),
        ),
    )
    colour = label_colour(frame).legend(None) if name == "label" else alt.ColorValue(BLUE)
    numbers = base.mark_text(align="left", dx=4).encode(text=alt.Text(f"{value}:Q", format=format))
    return base.mark_bar().encode(color=colour) + numbers


def bill(parts: pl.DataFrame) -> alt.Chart:
    """The rows of `analysis.bill` as two bars: shares of the tokens, and of the money."""
    shares = parts.select("part", tokens="token_share", money="cost_share")
    rows = shares.unpivot(index="part", variable_name="by", value_name="share").drop_nulls()
    order = pl.col("part").replace_strict({part: n for n, part in enumerate(PARTS)})
    return (
        alt.Chart(rows.with_columns(order=order))
        .mark_bar()
        .encode(
            x=alt.X("share:Q", title=None, axis=alt.Axis(format=".0%"), scale=alt.Scale(domain=[0, 1])),
            y=alt.Y("by:N", sort=None, title=None),
            color=palette("part", PARTS, rows),
            order=alt.Order("order:Q"),
            tooltip=[alt.Tooltip("part:N"), alt.Tooltip("share:Q", format=".2%")],
        )
        .properties(height=alt.Step(42))
    )


def trade_offs(trials: pl.DataFrame) -> alt.LayerChart:
    """One agent's rows of `ctxlab.trials`: what each lever saves, against the needed lines that it loses."""
    priced = not trials["saved_usd"].has_nulls()
    short = pl.col("title").str.replace(r"^Compact (at|by hand past) (\w+) tokens", "compact at ${2}")
    name = pl.col("lever").replace_strict(SHORT_NAMES, default=short)
    rows = trials.select(
        *("title", "lever", "signal_lost_tokens"),
        saved="saved_usd" if priced else "saved_tokens",
        # The names of those that change next to nothing would cover each other.
        name=pl.when(pl.col("saved_share").abs() >= 0.01).then(name).otherwise(pl.lit("")),
        chosen=pl.when(pl.col("step").is_null()).then(pl.lit("tried")).otherwise(pl.lit("in the plan")),
    )
    lost = "needed lines lost, in tokens (estimated)"
    base = alt.Chart(rows, height=230).encode(
        alt.X("signal_lost_tokens:Q", title=lost, axis=alt.Axis(format="~s"), scale=ROOM_FOR_A_NAME),
        alt.Y("saved:Q", title="saved (estimated)", axis=alt.Axis(format="$,.2~f" if priced else "~s")),
    )
    curve = base.transform_filter("indexof(datum.lever, 'compact') == 0").mark_line(opacity=0.3, tooltip=None)
    colour = palette("chosen", {"in the plan": ORANGE, "tried": BLUE}, rows)
    points = base.mark_circle(size=90, opacity=1).encode(color=colour, tooltip="title:N")
    return curve + points + base.mark_text(align="left", dx=8, dy=5, fontSize=11, tooltip=None).encode(text="name:N")
