"""Results as plain text, for the command line and for MCP."""

from typing import Any

import polars as pl

from ctxlab import wording as w
from ctxlab.analysis.totals import omissions
from ctxlab.display.sentences import headline_sentences, worth
from ctxlab.live.status import which_session


def summary_text(summary: dict[str, Any]) -> str:
    from ctxlab.display.plans import plan_text

    lines = [which_session(summary), *headline_sentences(summary), "", plan_text(summary["plan"], [summary])]
    if summary["findings"]:
        lines.append("\nThe evidence (estimates of what was paid, which overlap and must not be added):")
    for number, finding in enumerate(summary["findings"], 1):
        lines += [
            f"{number}. {finding['title']}: {worth(finding)}.",
            f"   {finding['evidence']}",
            f"   {finding['action']}",
        ]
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


def follow_up_text(steps: list[dict[str, Any]], costs: list[dict[str, Any]]) -> str:
    def signed(share: float | None) -> str:
        return w.UNKNOWN if share is None else f"{share:+.0%}"

    taken: list[tuple[str | None, ...]] = [
        (row["agent"], row["title"], w.percent(row["due_before"]), w.percent(row["due_after"]), row["taken"])
        for row in steps
    ]
    changes: list[tuple[str | None, ...]] = [
        (
            *(row["agent"], row["measure"], f"{row['sessions_before']} and {row['sessions_after']}"),
            *map(w.dollars if row["measure"].startswith("dollars") else w.tokens, (row["before"], row["after"])),
            signed(row["change"]),
            "too few sessions"
            if row["change_low"] is None
            else f"{signed(row['change_low'])} to {signed(row['change_high'])}",
            None if row["predicted_change"] is None else signed(row["predicted_change"]),
        )
        for row in costs
    ]
    return "\n\n".join(
        [
            _columns(("agent", "the earlier sessions' plan", "calls due before", "after", "taken"), taken)
            if steps
            else "The earlier sessions give no plan.",
            _columns(
                ("agent", "measure", "sessions", "before", "after", "change", "95% interval", "predicted"), changes
            ),
            "The prediction is for the steps that were taken. The work changes too, so this is no experiment.",
        ]
    )
