"""A frame as a table to read."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from ctxlab import wording as w
from ctxlab.display.html import Html, escape, say
from ctxlab.tables.schema import RATIOS

Formatter = Callable[[Any], str]
SHARES = {column.name for column in RATIOS} | {"strict_ceiling", "signal_coverage", "rough_signal", "target"}
NUMBERED = {"item", "line", "call", "turn", "episode", "compaction", "step"}
# Our columns' names end in their unit.
UNITS: dict[str, Formatter] = {
    "usd": lambda amount: "unpriced" if amount is None else w.dollars(amount),
    "share": w.percent,
    "tokens": lambda count: "–" if count is None else w.tokens(count),
    "seconds": lambda seconds: "–" if seconds is None else w.duration(seconds),
}


def _plain(value: Any, length: int) -> str:
    if value is None or value != value:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,.2f}" if isinstance(value, float) else f"{value:,}"
    return w.excerpt(str(value), length)


def _formatter(column: str, kind: pl.DataType, length: int) -> Formatter:
    unit = "share" if column in SHARES else column.rpartition("_")[2]
    if unit in UNITS and (kind.is_float() if unit == "share" else kind.is_numeric()):
        return UNITS[unit]
    if column in NUMBERED:
        return lambda value: "–" if value is None else str(value)
    if column == "path":
        return lambda path: w.ending(path or "–", min(length, 60))
    return lambda value: _plain(value, length)


def _heading(column: str) -> str:
    return column.removesuffix("_seconds").replace("cost_usd", "cost").replace("usd", "cost").replace("_", " ")


def table(
    frame: Any,
    *columns: str,
    most: int = 15,
    length: int = 70,
    empty: str = "None.",
    formats: Mapping[str, Formatter] | None = None,
) -> Html:
    """The named columns of a Polars or pandas frame, or all of them.

    A name's last word may state its unit: `usd`, `tokens`, `seconds` or `share`. `formats` gives any column a function
    of your own. `most` rows are shown, text is cut to `length`, and `empty` is said if there is no row.
    """
    if not isinstance(frame, pl.DataFrame):
        frame = pl.from_pandas(frame.reset_index() if any(frame.index.names) else frame)
    if frame.is_empty():
        return say(empty) if empty else Html("")
    frame = frame.select(columns) if columns else frame
    shows = [(formats or {}).get(name) or _formatter(name, kind, length) for name, kind in frame.schema.items()]
    sides = [f'style="text-align:{"right" if kind.is_numeric() else "left"}"' for kind in frame.dtypes]
    head = "".join(f"<th {side}>{escape(_heading(name))}</th>" for name, side in zip(frame.columns, sides, strict=True))
    rows = (
        "".join(f"<td {side}>{escape(show(value))}</td>" for value, show, side in zip(row, shows, sides, strict=True))
        for row in frame.head(most).iter_rows()
    )
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    shown = Html(
        f'<table style="margin-left:0;table-layout:auto"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
    )
    return shown + (say(f"The first {most} of {frame.height:,} rows.") if frame.height > most else None)
