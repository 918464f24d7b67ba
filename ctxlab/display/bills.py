"""The bill by cause. Each heading opens on its sources, and each source leads to the text of its costliest item."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import polars as pl

from ctxlab import wording as w
from ctxlab.analysis.spending import priced_sum, spending
from ctxlab.display.html import Html, escape, folded, link, say
from ctxlab.display.tables import table
from ctxlab.readers.references import command, digest, naming
from ctxlab.tables.frames import ITEM, Frames

MOST_SOURCES = 40
BAR = "#3f74b5"
_KINDS = {"reasoning": "thinking", "message": "messages", "prompt": "prompts", "summary": "summaries"}
# A source, or for rows that have none, what sort of thing they are.
_NAME = pl.coalesce(
    "cause",
    pl.when(kind="reasoning", charge="output").then(pl.lit("written")),
    pl.when(kind="reasoning", category="thinking").then(pl.lit("carried in later calls")),
    pl.when(source_kind="listed skill").then(pl.lit("skill list")),
    "source",
    pl.col("kind").replace(_KINDS).str.replace_all("_", " "),
    pl.lit("not shown by the log"),
)


def _lead(s: Frames, pages: Mapping[str, str], row: dict[str, Any]) -> Html:
    key, item = row["session_id"], row["item"]
    if item is None or key not in s.sources:
        return Html("")
    if page := pages.get(digest(s.sources[key])):
        return Html(f'<a href="./{quote(page)}#item-{item}">item {item}</a>')
    if s.is_session:
        return Html(link(f"item {item}", item=item))
    return Html("") if s.redacted else folded(f"item {item}", command("text", *naming(s.sources[key]), str(item)))


def _sources(s: Frames, rows: pl.DataFrame, measure: str, pages: Mapping[str, str]) -> Html:
    weight = pl.col(measure).fill_null(0)
    largest = pl.struct(*ITEM).sort_by(weight.round(9), *ITEM).last()
    totals = rows.group_by(source=_NAME).agg(
        *priced_sum(), pl.sum("tokens"), sessions=pl.col("session_id").n_unique(), largest=largest
    )
    totals = totals.sort(weight.round(9), "source", descending=True)
    columns = "source", *(() if s.is_session else ("sessions",)), "tokens", "cost_usd", "largest"
    shown = table(
        totals.head(MOST_SOURCES), *columns, most=8, length=45, formats={"largest": lambda r: _lead(s, pages, r)}
    )
    rest = totals.slice(MOST_SOURCES)
    return shown + (say(f"{rest.height:,} smaller ones are in analysis.spending.") if rest.height else None)


def show_bill(s: Frames, pages: Mapping[str, str] | None = None) -> Html:
    """`analysis.spending` by category and source. It goes by tokens if nothing is priced."""
    rows = spending(s, by_item=True)
    measure, words = ("cost_usd", w.dollars) if rows["cost_usd"].sum() else ("tokens", w.tokens)
    totals = rows.group_by("category").agg(pl.sum(measure)).sort(pl.col(measure).round(9), "category", descending=True)
    parts, whole, most = [], totals[measure].sum(), totals[measure].max()
    for category, amount in totals.filter(pl.col(measure) > 0).iter_rows():
        bar = f'<span style="display:block;height:12px;width:{100 * amount / most:.1f}%;background:{BAR}"></span>'
        figure = "flex:0 0 4.6em;text-align:right;font-variant-numeric:tabular-nums"
        parts.append(
            '<details><summary style="white-space:nowrap">'
            '<span style="display:inline-flex;align-items:center;gap:6px;width:calc(100% - 1.5em)">'
            f'<span style="flex:0 0 11.8em">{escape(category)}</span>'
            f'<span style="{figure}">{escape(words(amount))}</span>'
            f'<span style="{figure}">{w.percent(amount / whole)}</span>'
            f'<span style="flex:1">{bar}</span></span></summary>'
            f"{_sources(s, rows.filter(category=category), measure, pages or {}).html}</details>"
        )
    return Html(f'<div class="bill" style="font-size:14px">{"".join(parts)}</div>')
