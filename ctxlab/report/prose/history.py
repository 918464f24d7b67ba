"""Sentences on a whole history."""

import polars as pl

from ctxlab import wording as w
from ctxlab.analysis import trends
from ctxlab.display.html import Html, bullets, say, table
from ctxlab.display.sentences import NO_SIGNAL, cost_sentence, token_sentence
from ctxlab.history import History


def total_sentences(h: History) -> list[str]:
    row = h.summary()
    if not row["sessions"]:
        return ["No session was found."]
    counts = (
        f"{w.counted(row['sessions'], 'session')},"
        f" {w.counted(row['calls'], 'call')} and {w.counted(row['commits'], 'commit')}"
    )
    signal = (
        f"An estimated {w.percent(row['density'])} of the input was signal,"
        f" in the {w.percent(row['signal_coverage'])} of input where that is known."
    )
    return [
        f"The history has {counts}.",
        token_sentence(row),
        cost_sentence(row),
        NO_SIGNAL if row["density"] is None else signal,
    ]


def totals(h: History) -> Html:
    skipped = say(f"{w.counted(h.skipped.height, 'file')} had to be skipped.") + table(h.skipped, length=400)
    return bullets(*total_sentences(h)) + (skipped if h.skipped.height else None)


def growth(h: History) -> Html:
    windows = h.turns.filter(thread="main").drop_nulls("window_tokens")
    changes = windows.select(pl.col("window_tokens").diff().over("session_id")).to_series().drop_nulls().sort()
    if changes.is_empty():
        return say("No session has more than one turn.")
    peak = h.sessions["peak_tokens"].sort()[h.sessions.height // 2]
    return say(
        f"The median turn changed its window by {changes[len(changes) // 2]:+,} tokens,"
        f" and the median session peaked at {w.tokens(peak)}."
    )


def before_and_after(facts: pl.DataFrame, day: str | None) -> Html:
    """With no day given, the one on which the median call fell."""
    times = facts["time"].drop_nulls().sort()
    if times.is_empty():
        return say("No call has a time.")
    day = day or str(times[len(times) // 2].date())
    periods = trends.before_and_after(facts, day)
    if periods.height < 2:
        return say(f"Every call falls on one side of {day}, so there is nothing to compare.")
    before, after = periods.iter_rows(named=True)
    return say(
        f"From {day}, density went from {w.percent(before['density'])} to {w.percent(after['density'])},",
        f"and the input for each commit from {w.tokens(before['commit_tokens'])}"
        f" to {w.tokens(after['commit_tokens'])} tokens.",
    ) + table(periods)
