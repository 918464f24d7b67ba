"""Sentences on tokens, money, growth and the cache."""

import polars as pl

from ctxlab import wording as w
from ctxlab.display.html import Html, say, table
from ctxlab.display.sentences import LIST_PRICES, limit_sentence
from ctxlab.session import Session


def shares(counted: pl.DataFrame) -> Html:
    by_turn, billed = counted.iter_rows(named=True)
    if not by_turn["input_tokens"]:
        return say(f"Input was {w.percent(billed['input_share'])} of the tokens.")
    return say(
        "Counting one window for each turn, as the article does,"
        f" input was {w.percent(by_turn['input_share'])} of the tokens.",
        f"Over all {w.counted(billed['calls'], 'call')} it was {w.percent(billed['input_share'])},",
        f"and the input billed was {billed['input_tokens'] / by_turn['input_tokens']:.1f}"
        " times the sum of the turn windows.",
        "The two differ because a turn makes many calls, and each sends the whole window again."
        * (billed["calls"] > by_turn["calls"]),
    )


def money(parts: pl.DataFrame) -> Html:
    rows = {row["part"]: row for row in parts.iter_rows(named=True)}
    cached = f"Cache reads were {w.percent(rows['cache read']['token_share'])} of the tokens"
    if rows["output"]["cost_share"] is None:
        return say(f"{cached}.", "With no price for the model, the split of the money is unknown.")
    return say(
        f"By money, input was {w.percent(1 - rows['output']['cost_share'])} of the"
        f" {w.dollars(float(parts['cost_usd'].sum()))} that can be priced.",
        f"{cached} and {w.percent(rows['cache read']['cost_share'])} of the money.",
        LIST_PRICES,
    )


def threads(by_thread: pl.DataFrame) -> Html:
    others = by_thread.filter(pl.col("thread") != "main")
    if others.is_empty():
        return say("No subagent's transcript was found.")
    taken, handed = int(others["input_tokens"].sum()), others["handed_back_tokens"].drop_nulls()
    return say(
        f"{w.counted(others.height, 'other thread')} took {w.tokens(taken)} tokens,"
        f" {w.percent(taken / int(by_thread['input_tokens'].sum()))} of the input.",
        f"The answers found for {len(handed)} of them added about {w.tokens(int(handed.sum()))}"
        " tokens to their callers' windows." * bool(len(handed)),
    ) + table(by_thread.with_columns(pl.col("thread").str.slice(0, 18)).drop("handed_back_usd"))


def misses(missed: pl.DataFrame, s: Session) -> Html:
    if missed.is_empty():
        known = s.calls.filter(pl.col("usage") != "estimated")["cached_tokens"].sum()
        return say(
            "No call missed the cache." if known else "The log shows no use of a cache, so misses cannot be found."
        )
    cost = (
        ""
        if missed["extra_usd"].has_nulls()
        else f", which cost an estimated {w.dollars(float(missed['extra_usd'].sum()))} extra"
    )
    total = w.tokens(int(missed["missed_tokens"].sum()))
    largest = missed.sort("missed_tokens", "call", descending=True).with_columns(pl.col("thread").str.slice(0, 18))
    return say(f"{w.counted(missed.height, 'call')} paid again for {total} tokens in all{cost}.") + table(
        largest, most=10
    )


def growth(s: Session) -> Html:
    windows = s.turns.filter(thread="main")["window_tokens"].drop_nulls()
    if len(windows) < 2:
        return say("With a single turn, there is no growth from turn to turn.", limit_sentence(s))
    typical = windows.diff().drop_nulls().sort()[(len(windows) - 1) // 2]
    return say(
        f"The window stood at {w.tokens(windows[0])} tokens after the first turn"
        f" and {w.tokens(windows[-1])} after the last.",
        f"The median turn changed it by {typical:+,} tokens.",
        limit_sentence(s),
    )


def largest_label(labels: pl.DataFrame) -> Html:
    totals = labels.group_by("label").agg(pl.col("tokens").sum()).sort("tokens", "label", descending=True)
    largest = [
        f"{label} ({w.percent(tokens / totals['tokens'].sum())})" for label, tokens in totals.head(3).iter_rows()
    ]
    return say(f"Summed over the main thread's calls, the largest labels were an estimated {', '.join(largest)}.")


def anatomy(parts: pl.DataFrame, turn: int) -> Html:
    if parts.is_empty():
        return say(f"The main thread has no turn {turn}.")
    listed = ", ".join(f"{part} {count:,}" for part, count in parts.select("part", "items").iter_rows())
    return say(
        f"Turn {turn} brought in about {w.tokens(int(parts['tokens'].sum()))} tokens. Its items, by number: {listed}."
    )
