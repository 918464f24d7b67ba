"""Sentences and tables for notebooks. Everything goes through `escape`, so a transcript's text stays text."""

import html
from dataclasses import dataclass
from typing import Any

import polars as pl

from ctxlab import wording as w

SHARES = ("share", "density", "ratio", "ceiling", "coverage", "target", "rough_signal")


@dataclass
class Html:
    html: str

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return "<HTML>"

    def __add__(self, other: "Html | None") -> "Html":
        return Html(self.html + (other.html if other else ""))


def escape(text: object) -> str:
    """JupyterLab would typeset anything between two dollar signs, or after a backslash, as mathematics."""
    return html.escape(w.printable(str(text))).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def say(*sentences: str | None) -> Html:
    return Html(f"<p>{escape(' '.join(filter(None, sentences)))}</p>")


def caution(*sentences: str | None) -> Html:
    style = "border-left:4px solid #e8892b;padding:.3em .8em"
    return Html(f'<p style="{style}">{escape(" ".join(filter(None, sentences)))}</p>')


def bullets(*sentences: str | None) -> Html:
    return Html(f"<ul>{''.join(f'<li>{escape(sentence)}</li>' for sentence in sentences if sentence)}</ul>")


def folded(title: str, text: str) -> Html:
    return Html(
        f'<details><summary>{escape(title)}</summary><pre style="white-space:pre-wrap">{escape(text)}</pre></details>'
    )


def _cell(column: str, value: Any, length: int) -> str:
    if column.endswith("usd"):
        return "unpriced" if value is None else w.dollars(value)
    if any(word in column for word in SHARES) and not isinstance(value, str):
        return w.percent(value)
    if value is None:
        return "–"
    if column.endswith("seconds"):
        return w.duration(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        if column in ("item", "line", "call", "turn"):
            return str(value)
        if column.endswith("tokens") or column.startswith("tokens"):
            return w.tokens(value)
        return f"{value:,.2f}" if isinstance(value, float) else f"{value:,}"
    text = str(value)
    if column == "path" and len(text) > 60:
        return f"…{text[-59:]}"
    return text[:13] if column == "session_id" else w.excerpt(text, length)


def _heading(column: str) -> str:
    words = column.replace("_usd", " cost").replace("cost cost", "cost").replace("_", " ").removesuffix(" seconds")
    return "cost" if words == "usd" else words


def table(frame: pl.DataFrame, *columns: str, most: int = 15, length: int = 70, empty: str = "None.") -> Html:
    """The named columns, or all, each formatted according to its name."""
    if frame.is_empty():
        return say(empty) if empty else Html("")
    frame = frame.select(columns) if columns else frame
    sides = [f'style="text-align:{"right" if kind.is_numeric() else "left"}"' for kind in frame.dtypes]
    head = "".join(f"<th {side}>{escape(_heading(name))}</th>" for name, side in zip(frame.columns, sides, strict=True))
    rows = (
        "".join(
            f"<td {side}>{escape(_cell(*cell, length))}</td>" for cell, side in zip(row.items(), sides, strict=True)
        )
        for row in frame.head(most).iter_rows(named=True)
    )
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    shown = Html(
        f'<table style="margin-left:0;table-layout:auto"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
    )
    return shown + (say(f"The first {most} of {frame.height:,} rows.") if frame.height > most else None)
