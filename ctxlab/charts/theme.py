"""One theme, one colour for each label, and a renderer that needs no network."""

import json
from typing import Any

import altair as alt
import polars as pl

from ctxlab.tables.labels import COLOURS, NAMES

VEGA_LITE = "application/vnd.vegalite.v5+json"  # the newest type that JupyterLab draws
BLUE, ORANGE, GREEN = "#3f74b5", "#e8892b", "#1b7f4b"
PLAIN_NAME = f"{json.dumps(NAMES)}[datum.label] || datum.label"
INK = "currentColor"  # the page's own, in light and dark alike


def _config() -> Any:
    text = {"labelColor": INK, "titleColor": INK, "labelFontSize": 12, "titleFontSize": 12, "titleFontWeight": "normal"}
    lines = {"gridColor": INK, "gridOpacity": 0.1, "domainColor": "#888", "tickColor": "#888"}
    legend: dict[str, Any] = {"orient": "bottom", "title": None, "columns": {"expr": "max(1, floor(width / 125))"}}
    legend |= {"layout": {"bottom": {"direction": "vertical", "margin": 2, "offset": 6}}}
    return {
        "background": "transparent",
        "usermeta": {"embedOptions": {"actions": False, "renderer": "svg"}},  # an action sends the data to a website
        "config": {
            "font": "system-ui, sans-serif",
            "view": {"continuousWidth": 700, "discreteWidth": 700, "continuousHeight": 220, "stroke": None},
            "axis": text | lines | {"labelOverlap": True},
            "axisYDiscrete": {"labelLimit": 150, "labelOverlap": False},
            "header": text,
            "legend": text | legend,
            "mark": {"color": BLUE, "tooltip": True},
            "rule": {"color": INK},
            "text": {"color": INK, "fontSize": 12},
            "range": {"category": [BLUE, ORANGE, "#56b4e9", "#999999", "#cc79a7", "#f0e442", GREEN]},
        },
    }


def _render(spec: dict[str, Any], **_: Any) -> dict[str, Any]:
    """A chart of no rows shows nothing."""
    if "datasets" in spec and not any(spec["datasets"].values()):
        return {"text/html": "", "text/plain": "<empty chart>"}
    return {VEGA_LITE: spec, "text/plain": "<chart>"}


def _rounded(data: Any) -> Any:
    """So that the order in which a sum was taken cannot change a notebook's output."""
    rows = data.with_columns(pl.col(pl.Float64).round(6)) if isinstance(data, pl.DataFrame) else data
    return alt.to_values(alt.limit_rows(rows, max_rows=None))


def enable() -> None:
    alt.theme.register("ctxlab", enable=True)(_config)
    alt.renderers.register("ctxlab", _render)
    alt.renderers.enable("ctxlab")
    alt.data_transformers.register("ctxlab", _rounded)
    alt.data_transformers.enable("ctxlab")
    alt.utils.schemapi.disable_debug_mode()  # a chart is still validated, but once, not at each step of building it


def palette(field: str, colours: dict[str, str], frame: pl.DataFrame) -> alt.Color:
    """The given colours in their order, for the values that the frame has."""
    present = [value for value in colours if value in frame[field]]
    return alt.Color(f"{field}:N", scale=alt.Scale(domain=present, range=[colours[value] for value in present]))


def label_colour(frame: pl.DataFrame) -> alt.Color:
    """The colour channel for a frame's `label` column."""
    return palette("label", COLOURS, frame).legend(labelExpr=PLAIN_NAME)
