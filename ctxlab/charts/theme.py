"""One theme, one colour for each label, and a renderer that needs no network."""

from typing import Any

import altair as alt
import polars as pl

from ctxlab.analysis.growth import UNJUDGED
from ctxlab.charts import VEGA_LITE

WIDTH, HEIGHT = 700, 260
BLUE, GREEN, ORANGE, RED, GREY, INK = "#3f74b5", "#1b7f4b", "#e8892b", "#c23b33", "#9a9a9a", "#222222"
# Signal is green, needed is blue, noise is warm, and the rest is grey or purple.
COLOURS = {
    "overhead": BLUE,
    "task": "#8fc1ee",
    "direct": GREEN,
    "supporting": "#7fcb8f",
    "search": "#f3c84b",
    "diagnostic": ORANGE,
    "duplicate": RED,
    "unrelated": "#ee9db5",
    UNJUDGED: "#59b7b7",
    "abandoned": "#7a3f2a",
    "previous_episode": "#d9c3a3",
    "narration": GREY,
    "summary": "#8b6bb8",
    "unattributed": "#444444",
}
Chart = alt.Chart | alt.LayerChart | alt.FacetChart | alt.HConcatChart | None
TOKENS, PERCENT, DOLLARS = alt.Axis(format="~s"), alt.Axis(format=".0%"), alt.Axis(format="$,.2~f")


def _config() -> alt.theme.ThemeConfig:
    return {
        "background": "white",
        "usermeta": {"embedOptions": {"actions": False}},  # one action would send the chart's data to a website
        "config": {
            "font": "system-ui, sans-serif",
            "view": {"continuousWidth": WIDTH, "continuousHeight": HEIGHT, "stroke": None},
            "axis": {"labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": "normal", "gridColor": "#ececec"},
            "axisY": {"labelLimit": 260},
            "legend": {"labelFontSize": 11, "titleFontWeight": "normal"},
            "mark": {"color": BLUE},
        },
    }


def _render(spec: dict[str, Any], **_: Any) -> dict[str, Any]:
    return {VEGA_LITE: spec, "text/plain": "<chart>"}


def enable() -> None:
    alt.theme.register("ctxlab", enable=True)(_config)
    alt.renderers.register("ctxlab", _render)
    alt.renderers.enable("ctxlab")
    alt.utils.schemapi.disable_debug_mode()  # a chart is still validated, but once, not at each step of building it


def chart(frame: pl.DataFrame) -> alt.Chart:
    """Rounded, so that the order in which a sum was taken cannot change a notebook's output."""
    return alt.Chart(frame.with_columns(pl.col(pl.Float64).round(6)))


def palette(field: str, colours: dict[str, str], frame: pl.DataFrame, **options: Any) -> alt.Color:
    """The given colours in their order, for the values that the frame has."""
    present = [value for value in colours if value in frame[field]]
    scale = alt.Scale(domain=present, range=[colours[value] for value in present])
    return alt.Color(f"{field}:N", scale=scale, title=None, **options)


def tooltips(*fields: str | alt.Tooltip) -> list[alt.Tooltip]:
    """Give `encode` channel objects only: for each bare string, Altair indexes its whole schema anew."""
    return [alt.Tooltip(field) if isinstance(field, str) else field for field in fields]


def count_axis(span: int) -> alt.Axis:
    return alt.Axis(format="d", tickMinStep=1, tickCount=min(max(span, 1), 12), grid=False)


def thinned(frame: pl.DataFrame, x: str, size: str, most: int) -> pl.DataFrame:
    """At most about `most` values of x, the largest in each stretch. `until` is where each stretch ends."""
    low, high = frame.select(pl.col(x).min().alias("low"), pl.col(x).max()).row(0)
    stride = max(-(-(high - low + 1) // most), 1)
    sizes = frame.group_by(x).agg(pl.col(size).sum()).with_columns(since=(pl.col(x) - low) // stride * stride + low)
    picked = sizes.sort(size, x).unique("since", keep="last").select(x, "since")
    rows = frame.join(picked, on=x, maintain_order="left")
    return rows.with_columns(until=(pl.col("since") + stride).clip(upper_bound=high + 1))
