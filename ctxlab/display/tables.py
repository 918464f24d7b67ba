"""A frame as a table to read."""

import base64
import html
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from ctxlab import wording as w
from ctxlab.display.html import Html, escape, link, say, script
from ctxlab.tables.labels import NAMES
from ctxlab.tables.schema import RATIOS

Formatter = Callable[[Any], str | Html]
PLAIN_ROWS, MOST_ROWS = 500, 10_000
LONGEST_CELL, UNBROKEN = 400, 24
PATHS = {"path", "project"}
LEADS_TO = dict.fromkeys(("item", "what", "title", "path", "prompt"), ("item", "call")) | {
    "call": ("call",),
    "episode": ("episode",),
    "hashes": ("episode",),
}
SHARES = {column.name for column in RATIOS} | {"strict_ceiling", "signal_coverage", "rough_signal", "target"}
NUMBERED = {"item", "line", "call", "turn", "episode", "compaction", "step"}
# Our columns' names end in their unit.
UNITS: dict[str, Formatter] = {
    "usd": lambda amount: "unpriced" if amount is None else w.dollars(amount),
    "share": w.percent,
    "tokens": lambda count: "–" if count is None else w.tokens(count),
    "seconds": lambda seconds: "–" if seconds is None else w.duration(seconds),
}


def _plain(value: Any) -> str:
    if value is None or value != value:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,.2f}" if isinstance(value, float) else f"{value:,}"
    return w.excerpt(str(value), LONGEST_CELL)


def _formatter(column: str, kind: pl.DataType) -> Formatter:
    unit = "share" if column in SHARES else column.removesuffix("_low").removesuffix("_high").rpartition("_")[2]
    if unit in UNITS and (kind.is_float() if unit == "share" else kind.is_numeric()):
        return UNITS[unit]
    if column in NUMBERED:
        return lambda value: "–" if value is None else str(value)
    return (lambda label: _plain(NAMES.get(label, label))) if column == "label" else _plain


def _at_least(column: str, row: dict[str, Any], shown: str | Html) -> str | Html:
    """A sum of dollars that leaves something out."""
    partial = column.endswith("usd") and row.get("at_least") is True and row[column] is not None
    return f"at least {shown}" if partial and isinstance(shown, str) else shown


def _place(column: str, row: dict[str, Any]) -> dict[str, int]:
    """Where a cell leads."""
    names = LEADS_TO.get(column, ())
    return {name: row[name] for name in names if isinstance(row.get(name), int)}


def _cell(column: str, row: dict[str, Any], shown: str | Html, length: int, linked: bool) -> str:
    if isinstance(shown, Html):
        return f"<td>{shown.html}</td>"
    value, place = row[column], _place(column, row) if linked else {}
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f'<td data-number="{value:.9g}">{link(shown, **place)}</td>'
    short = w.ending(shown, length) if column in PATHS else w.excerpt(shown, length)
    whole = "" if short == shown else f' title="{html.escape(w.printable(shown))}"'
    return f"<td{whole or (' nowrap' if len(short) <= UNBROKEN else '')}>{link(short, **place)}</td>"


def _heading(column: str) -> str:
    return (
        column.removesuffix("_seconds")
        .removesuffix("_id")
        .replace("signal_lost_tokens", "needed_tokens_lost")
        .replace("cost_usd", "cost")
        .replace("saved_usd", "saved")
        .replace("usd", "cost")
        .replace("_", " ")
    )


def _packed(rows: list[str]) -> str:
    """An attribute that holds the rows in about a fifth of their size, for tables.js to unpack."""
    packed = base64.b64encode(zlib.compress("".join(rows).encode())).decode()
    return f' data-rest="{packed}"' if rows else ""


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
    of your own. At first, `most` rows are shown and text is cut to `length`; the reader can expand, sort and filter.
    `empty` is said if there is no row. Dollars read "at least" where a column `at_least` is true. If the frame
    has `item`, `call` or `episode`, its cells lead there.
    """
    if not isinstance(frame, pl.DataFrame):
        frame = pl.from_pandas(frame.reset_index() if any(frame.index.names) else frame)
    if frame.is_empty():
        return say(empty) if empty else Html("")
    names = columns or [name for name in frame.columns if name != "at_least"]
    shows = {name: (formats or {}).get(name) or _formatter(name, frame.schema[name]) for name in names}
    linked = "session_id" not in frame.columns or frame["session_id"].n_unique() == 1
    head = "".join(
        f"<th{' data-number' if frame.schema[n].is_numeric() else ''}>{escape(_heading(n))}</th>" for n in names
    )
    rows = [
        f"<tr{' hidden' if n >= most else ''}>"
        + "".join(_cell(name, row, _at_least(name, row, shows[name](row[name])), length, linked) for name in names)
        + "</tr>"
        for n, row in enumerate(frame.head(max(most, MOST_ROWS)).iter_rows(named=True))
    ]
    plain = max(most, PLAIN_ROWS)
    shown = f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(rows[:plain])}</tbody></table>"
    note = say(f"Only the first {len(rows):,} of {frame.height:,} rows are here.") if frame.height > len(rows) else None
    return Html(f"<ctxlab-table{_packed(rows[plain:])}>{shown}</ctxlab-table>") + note + Html(script("tables.js"))
