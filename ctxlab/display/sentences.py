"""The session in a few sentences, what to change, and how far to trust it."""

from typing import Any

import polars as pl

from ctxlab import wording as w
from ctxlab.display.html import Html, bullets, caution, escape, say
from ctxlab.readers.registry import AGENTS
from ctxlab.tables.frames import Frames
from ctxlab.tables.schema import TABLES

LIST_PRICES = "Dollars are API list prices, not a subscription's bill."
NO_SIGNAL = "Signal is unknown: no episode has both edits to judge it by and the text of its reads."


def cost_sentence(row: dict[str, Any]) -> str:
    if row["priced_cost_usd"] is None:
        return "The cost is unknown, because the model is unnamed or has no listed price; --prices can supply one."
    amount = (
        f"{'an estimated ' * bool(row['estimated_calls'] or row['partial_calls'])}{w.dollars(row['priced_cost_usd'])}"
    )
    if row["unpriced_calls"]:
        return (
            f"The priced calls cost {amount}; the cost of {w.counted(row['unpriced_calls'], 'more call')} is unknown."
        )
    return f"At API list prices, which are not a subscription's bill, that is {amount}."


def token_sentence(row: dict[str, Any]) -> str:
    if row.get("lower_bound"):
        sent, got = w.tokens(row["input_tokens"]), w.tokens(row["output_tokens"])
        return (
            "With no usage in the log, the real totals are unknown;"
            f" its text alone makes {sent} tokens sent and {got} written."
        )
    sent = f"{'an estimated ' * bool(row['estimated_calls'])}{w.tokens(row['input_tokens'])}"
    got = f"{'an estimated ' * bool(row['estimated_calls'] or row['partial_calls'])}{w.tokens(row['output_tokens'])}"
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
            f" ({w.percent(row['density_low'])} counting only changed files, {w.percent(row['density_high'])} counting"
            f" every file read). Counted the article's way, it is {w.percent(row['strict_ratio'])}."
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
        f"An estimated {w.percent(row['density'])} of the input was signal,"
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
        + caveats(s)
        + say(f"Tables: {sizes}.", "Methods: summary, window, signal, texts, find, findings, to_pandas.")
    )


def caveats(s: Frames) -> Html | None:
    """Shown at the top of every notebook whose figures rest on estimated usage."""
    calls, estimated, partial = s.sessions.select("calls", "estimated_calls", "partial_calls").sum().row(0)
    if not (estimated or partial):
        return None
    return caution(
        f"The log has no usage for {estimated:,} of {w.counted(calls, 'call')}, so their tokens and cost are estimates,"
        " and their use of the cache is assumed." * bool(estimated),
        "Figures from a log with no usage at all leave out whatever it does not hold,"
        " such as the system prompt, so its totals are lower bounds and its shares may be far off."
        * s.sessions["lower_bound"].any(),
        f"For {partial:,} of {w.counted(calls, 'call')}, the input is reported but the output or the cache use is an"
        " estimate, and so is the cost." * bool(partial),
    )


def worth(finding: dict[str, Any]) -> str:
    amount = f"{w.tokens(finding['tokens'])} tokens"
    amount = amount if finding["usd"] is None else f"{w.dollars(finding['usd'])} ({amount})"
    return f"{'a replay saves about' if finding['basis'] == 'replayed' else 'cost about'} {amount}"


def show_findings(findings: pl.DataFrame) -> Html:
    """One session's findings, each with its evidence."""
    if findings.is_empty():
        return say("Nothing in this session's log stands out as worth changing.")
    entries = "".join(
        f'<li style="margin-bottom:.7em"><b>{escape(row["title"])}</b>: {escape(worth(row))}.<br>'
        f"{escape(row['evidence'])}<br><i>{escape(row['action'])}</i></li>"
        for row in findings.iter_rows(named=True)
    )
    overlap = "They overlap, so do not add them up." * (findings.height > 1)
    return Html(f"<ol>{entries}</ol>") + say("These figures are estimates, for the main thread.", overlap)
