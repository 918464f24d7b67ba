"""Charts of shares and totals."""

import altair as alt
import polars as pl

from ctxlab.charts.theme import BLUE, ORANGE, PLAIN_NAME, label_colour, palette

PARTS = {"cache read": "#8fc1ee", "cache write": BLUE, "fresh input": "#8b6bb8", "output": ORANGE}
ROOM_FOR_A_NUMBER = alt.Scale(rangeMax=alt.ExprRef("width - 40"))


def bars(frame: pl.DataFrame, name: str, value: str, title: str, format: str = ".3~s") -> alt.LayerChart:
    """One bar for each row, in the frame's order. `format` is d3's, such as ".1%". Labels keep their colours."""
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
