"""Sentences on what the window lost."""

from collections import Counter

import polars as pl

from ctxlab import wording as w
from ctxlab.analysis.losses import CROWDED
from ctxlab.display.html import Html, folded, say
from ctxlab.session import Session
from ctxlab.tables.masking import mask

TEXTS_SHOWN, TEXT_LENGTH = 12, 3000


def steps(s: Session, each: pl.DataFrame, crowded: pl.DataFrame) -> Html:
    kinds = Counter(each["step"][1:])
    places = ", ".join(
        f"call {call} (turn {turn})" for call, turn in crowded.head(8).select("call", "turn").iter_rows()
    )
    passed = (
        f"It passed {CROWDED:.0%} of its limit at {places}."
        if places
        else f"It never passed {CROWDED:.0%} of its limit."
    )
    return say(
        f"Of {w.counted(kinds.total(), 'step')} from one call to the next, the window was copied forward in",
        f"{kinds['copied forward']:,}, truncated in {kinds['truncated']:,} and compacted in {kinds['compacted']:,}.",
        passed if s.threads["limit_tokens"][0] else "Its limit is unknown.",
    )


def lost_words(s: Session, lost: pl.DataFrame) -> Html:
    """The prompts and instruction files that went, each unfolding to its text."""
    rows = lost.filter(pl.col("kind").is_in(["prompt", "instructions"]))
    if rows.is_empty():
        return say("No prompt or instruction file was lost.")
    shown = rows.tail(TEXTS_SHOWN)
    texts, page = s._texts(dict.fromkeys(shown["item"], TEXT_LENGTH)), Html("")
    for row in shown.iter_rows(named=True):
        text, length = texts.get(row["item"], ("(not shown)", 0))
        title = f"Item {row['item']}, {row['kind']}, turn {row['turn'] or '–'}: {w.excerpt(row['what'])}"
        page += folded(title, mask(text) + "…" * (length > TEXT_LENGTH))
    return say(f"{rows.height:,} went.", f"The last {TEXTS_SHOWN} follow." * (rows.height > TEXTS_SHOWN)) + page


def rediscovery(again: pl.DataFrame) -> Html:
    if again.is_empty():
        return say("Nothing that the window lost was fetched again.")
    cost = (
        ""
        if again["cost_usd"].has_nulls()
        else f", and carrying them cost about {w.dollars(float(again['cost_usd'].sum()))}"
    )
    return say(
        f"{w.counted(int(again['lines'].sum()), 'line')} and"
        f" {w.counted(again['lines'].null_count(), 'command output')}",
        f"were fetched again: about {w.tokens(int(again['tokens'].sum()))} tokens{cost}.",
    )
