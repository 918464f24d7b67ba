"""The session in a few sentences, what to change, and how far to trust it."""

from typing import Any

import polars as pl

from ctxlab import wording as w
from ctxlab.analysis.totals import omissions, totals
from ctxlab.display.html import Html, bullets, caution, escape, link, say
from ctxlab.readers.registry import AGENTS
from ctxlab.tables.frames import Frames
from ctxlab.tables.schema import TABLES

LEVERS = {
    "compact_at": "compact earlier",
    "hour_cache": "keep the cache for an hour",
    "limit_outputs": "limit outputs",
    "new_session_after_pause": "start a new session after a pause",
    "new_session_at_commit": "start each task in a new session",
    "trim_overhead": "stop sending what is never used",
}
NO_SIGNAL = "Signal is unknown: the log has no edits to judge it by, or lacks the text of what was read."


def cost_words(row: dict[str, Any]) -> str:
    """The priced cost, as exactly as it is known."""
    amount, estimated = w.dollars(row["priced_cost_usd"]), row["estimated_calls"] or row["partial_calls"]
    if omissions(row):
        return f"at least {amount} (in part an estimate)" if estimated else f"at least {amount}"
    return f"an estimated {amount}" if estimated else amount


def omission_sentence(row: dict[str, Any]) -> str:
    if not (reason := omissions(row)):
        return ""
    usd = row["unlogged_summary_usd"]
    extra = w.dollars(usd) if usd else f"{w.tokens(row['unlogged_summary_tokens'])} tokens"
    estimate = f" Summarising would add an estimated {extra}." if row["unlogged_summaries"] else ""
    return f"The totals are lower bounds, because {reason}.{estimate}"


def cost_sentence(row: dict[str, Any]) -> str:
    if row["priced_cost_usd"] is None:
        cost = "The cost is unknown, because the model is unnamed or has no listed price; --prices can supply one."
    elif row["unpriced_calls"]:
        others = w.counted(row["unpriced_calls"], "more call")
        cost = f"The priced calls cost {cost_words(row)}; the cost of {others} is unknown."
    else:
        cost = f"At API list prices, which are not a subscription's bill, that is {cost_words(row)}."
    return f"{cost} {omission_sentence(row)}".strip()


def token_sentence(row: dict[str, Any]) -> str:
    if row["input_share"] is None:
        sent, got = w.tokens(row["input_tokens"]), w.tokens(row["output_tokens"])
        return (
            "With no usage in the log, the real totals are unknown;"
            f" its text alone makes {sent} tokens sent and {got} written."
        )
    sent, got = w.tokens(row["input_tokens"]), w.tokens(row["output_tokens"])
    sent = f"an estimated {sent}" if row["estimated_calls"] else f"at least {sent}" if omissions(row) else sent
    got = f"an estimated {got}" if row["estimated_calls"] or row["partial_calls"] else got
    share = w.percent(row["input_tokens"] / (row["input_tokens"] + row["output_tokens"]))
    return f"The calls sent {sent} tokens and got {got} back, so {share} of the tokens were input."


def headline_sentences(row: dict[str, Any]) -> list[str]:
    counts = (
        f"{w.counted(row['turns'], 'turn')},"
        f" {w.counted(row['calls'], 'call')} and {w.counted(row['commits'], 'commit')}"
    )
    model, others = f" ({row['model']})" if row["model"] else "", w.counted(row["subagents"], "thread")
    signal = NO_SIGNAL
    if row["density"] is not None:
        signal = (
            f"An estimated {w.percent(row['density'])} of the input was lines of the files that the work needed"
            f" ({w.signal_range(row['density_low'], row['density_high'])})."
        )
        if row["strict_ratio"]:
            signal += (
                f" Counting each line only once, against one window a turn, it is {w.percent(row['strict_ratio'])}."
            )
        if row["signal_coverage"] < 1:
            signal += (
                f" These cover {w.percent(row['signal_coverage'])} of the input; the signal of the rest is unknown."
            )
    return [
        f"This {AGENTS[row['agent']].title} session{model} has {counts}"
        + (f", with {others} beside the main one." if row["subagents"] else "."),
        f"{token_sentence(row)} {cost_sentence(row)}",
        signal,
    ]


def total_sentences(row: dict[str, Any]) -> list[str]:
    """Of a history's `summary()`."""
    if not row["sessions"]:
        return ["No session was found."]
    counts = [w.counted(row[f"{noun}s"], noun) for noun in ("session", "call", "commit")]
    signal = (
        f"An estimated {w.percent(row['density'])} of the input was signal"
        f" ({w.signal_range(row['density_low'], row['density_high'])}),"
        f" in the {w.percent(row['signal_coverage'])} of input where that is known."
    )
    return [
        "The history has {}, {} and {}.".format(*counts),
        token_sentence(row),
        cost_sentence(row),
        NO_SIGNAL if row["density"] is None else signal,
    ]


def card(s: Frames) -> Html:
    sizes = ", ".join(f"{name} ({getattr(s, name).height:,})" for name in TABLES)
    title = Html(f"<p><b>Session {escape(s.sessions['session_id'][0])}</b></p>")
    return (
        title
        + bullets(*headline_sentences(s.sessions.row(0, named=True)))
        + (caution(said) if (said := lacks(s)) else None)
        + say(f"Tables: {sizes}.", "Methods: summary, window, signal, texts, find, findings, to_pandas.")
    )


def lacks(s: Frames) -> str | None:
    """What limits the figures, in a line."""
    row = totals(s)
    calls, summaries = w.counted(row["calls"], "call"), row["unlogged_summary_usd"]
    clauses = {
        f"the log has no usage for {row['estimated_calls']:,} of {calls}, so those are estimates": row[
            "estimated_calls"
        ],
        "a log with no usage at all leaves out the system prompt, so its shares may be far off": row["lower_bound"],
        f"the output or the cache use of {row['partial_calls']:,} of {calls} is estimated": row["partial_calls"],
        f"{w.counted(row['unpriced_calls'], 'call')} had no known price": row["unpriced_calls"]
        and row["priced_cost_usd"],
        f"{row['at_least']}{f' (about {w.dollars(summaries)} for the summaries)' if summaries else ''}": row[
            "at_least"
        ],
    }
    said = "; ".join(clause for clause, holds in clauses.items() if holds)
    return f"{said[0].upper()}{said[1:]}." if said else None


def worth(finding: dict[str, Any]) -> str:
    """What it cost, and which lever would cut it."""
    tokens = f"{w.tokens(finding['tokens'])} tokens"
    amount = tokens if finding["usd"] is None else f"{w.dollars(finding['usd'])} ({tokens})"
    lever = f" Lever: {LEVERS[finding['lever']]}." if finding["lever"] else ""
    return f"{'at least' if finding['at_least'] and finding['usd'] else 'about'} {amount}.{lever}"


def show_findings(findings: pl.DataFrame) -> Html:
    """One session's findings, each with its evidence."""
    if findings.is_empty():
        return say("Nothing in this session's log stands out as waste.")
    entries = "".join(
        f"<li><b>{escape(row['title'])}</b>: {escape(worth(row))}<br>"
        f"{link(row['evidence'], item=row['item'], call=row['call'])}</li>"
        for row in findings.iter_rows(named=True)
    )
    return Html(f"<ol>{entries}</ol>")
