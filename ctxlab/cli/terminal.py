"""Results as plain text, for the command line and for MCP."""

from typing import Any

import polars as pl

from ctxlab import wording as w
from ctxlab.analysis.spending import spending
from ctxlab.analysis.totals import omissions, totals
from ctxlab.display.sentences import headline_sentences, worth
from ctxlab.live.status import which_session
from ctxlab.tables.frames import Frames


def bill_text(s: Frames, most: int = 6) -> str:
    sums = spending(s).group_by("category").agg(pl.sum("cost_usd", "tokens"))
    measure, words = ("cost_usd", w.dollars) if sums["cost_usd"].sum() else ("tokens", w.tokens)
    sums = sums.select("category", measure, share=pl.col(measure) / pl.sum(measure)).sort(measure, descending=True)
    rows = sums.head(most).rows() + ([("the rest", *sums[most:, 1:].sum().row(0))] if sums.height > most else [])
    lines = [f"  {name:<24}{words(amount):>10}{w.percent(share):>8}" for name, amount, share in rows]
    return "\n".join([f"Where {'it' if measure == 'cost_usd' else 'the tokens'} went (estimates):", *lines])


def summary_text(s: Frames) -> str:
    from ctxlab.advice.plan import replayed_findings
    from ctxlab.display.plans import levers_text

    row = totals(s)
    lines = [which_session(row), *headline_sentences(row), "", bill_text(s), "", levers_text(s)]
    for number, finding in enumerate(replayed_findings(s).iter_rows(named=True), 1):
        lines += ["\nWhat stands out in that bill:"] if number == 1 else []
        lines += [f"{number}. {finding['title']}: {worth(finding)}", f"   {finding['evidence']}"]
    return w.printable("\n".join(lines))


def _columns(headings: tuple[str, ...], rows: list[tuple[str | None, ...]]) -> str:
    cells = [headings, *([w.excerpt(cell, 60) or "-" for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _project(row: dict[str, Any]) -> str:
    return str((row["project"] or "").replace("\\", "/").rstrip("/").rpartition("/")[2])


def listing_text(listing: pl.DataFrame) -> str:
    rows: list[tuple[str | None, ...]] = [
        (
            *(row["session_id"], row["agent"], _project(row), f"{row['started'] or row['modified']:%Y-%m-%d %H:%M}"),
            *(f"{row['bytes'] / 1e6:,.1f} MB", row["first_prompt"]),
        )
        for row in listing.iter_rows(named=True)
    ]
    return _columns(("session", "agent", "project", "date (UTC)", "size", "first prompt"), rows)


def _marked(figure: str, estimated: object, least: object = False) -> str:
    return figure if figure == w.UNKNOWN else f"{'≥' if least else ''}{'~' if estimated else ''}{figure}"


def largest_sessions_text(sessions: pl.DataFrame, most: int = 10) -> str:
    largest = sessions.sort("input_tokens", descending=True).head(most).to_dicts()
    rows: list[tuple[str | None, ...]] = [
        (
            *(row["session_id"], row["agent"], _project(row), str(row["started"] or "")[:10]),
            _marked(w.tokens(row["input_tokens"]), row["estimated_calls"], omissions(row)),
            _marked(w.dollars(row["cost_usd"]), row["estimated_calls"] or row["partial_calls"], omissions(row)),
            _marked(w.percent(row["density"]), estimated=True),
        )
        for row in largest
    ]
    table = _columns(("largest sessions", "agent", "project", "began", "input", "cost", "density"), rows)
    return f"{table}\n~ is an estimate; ≥ leaves out calls that the log lacks, or that could not be read."
