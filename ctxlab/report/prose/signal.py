"""Sentences on signal, savings and the article's figures."""

from typing import Any

import polars as pl

from ctxlab import wording as w
from ctxlab.analysis import article
from ctxlab.display.html import Html, say
from ctxlab.display.sentences import LIST_PRICES, NO_SIGNAL
from ctxlab.session import Frames, Session


def ratios(s: Frames) -> Html:
    known = s.episodes.drop_nulls("density")
    if known.is_empty():
        return say(NO_SIGNAL)

    def pooled(column: str, weight: str) -> str:
        low, rule, high = (
            (known[column + end] * known[weight]).sum() / max(int(known[weight].sum()), 1)
            for end in ("_low", "", "_high")
        )
        return f"{w.percent(float(rule))} (from {w.percent(float(low))} to {w.percent(float(high))})"

    covered = int(known["input_tokens"].sum()) / int(s.episodes["input_tokens"].sum())
    return say(
        f"Signal is known for {known.height:,} of {w.counted(s.episodes.height, 'episode')},"
        f" with {w.percent(covered)} of the input.",
        f"Over those, the strict ratio is an estimated {pooled('strict_ratio', 'window_tokens')}",
        f"and density {pooled('density', 'input_tokens')}.",
        "They differ because the strict ratio counts a needed line once but the window once a turn,",
        "while density counts both at every call.",
    )


def noise(kinds: pl.DataFrame) -> Html:
    if kinds.is_empty():
        return say("No noise was found in any episode whose signal is known.")
    top = kinds.row(0, named=True)
    return say(
        f"Noise was an estimated {w.percent(float(kinds['share'].sum()))} of the input in those episodes.",
        f"The largest kind was {top['label']}, at {w.percent(top['share'])}.",
    )


def read_again(s: Session) -> Html:
    lines, again = int(s.spans["lines"].sum()), int(s.spans["duplicate_lines"].sum())
    if not lines:
        return say("The log shows no lines of any file being read.")
    return say(
        f"Reads delivered {lines:,} lines;"
        f" {again:,} ({w.percent(again / lines)}) had been delivered earlier in the episode."
    )


def saved(at_target: pl.DataFrame) -> Html:
    if at_target.is_empty():
        return say(NO_SIGNAL, "So nothing can be said about savings.")

    def amounts(row: dict[str, Any]) -> str:
        money = "an unknown cost" if row["saved_usd"] is None else w.dollars(row["saved_usd"])
        money += " on the priced calls alone" * (0 < row["priced_share"] < 1)
        time = "an unknown time" if row["saved_hours"] is None else w.duration(row["saved_hours"] * 3600)
        return (
            f"{w.tokens(row['saved_tokens'])} tokens ({w.percent(row['saved_share'])} of the"
            f" input whose signal is known), {money} and {time}"
        )

    theirs, ours = at_target.iter_rows(named=True)
    return say(
        f"At {theirs['target']:.0%} signal, the article's way saves an estimated {amounts(theirs)}.",
        f"The sounder way saves {amounts(ours)}.",
        "The times rest on an assumption: that active time falls in proportion to input.",
        LIST_PRICES * (ours["saved_usd"] is not None),
    )


def nearest(row: dict[str, Any] | None, target: float) -> Html:
    if row is None:
        return say("With the main thread's signal unknown, no policy can be measured against the target.")
    if row["policy"] == "as_recorded":
        return say(f"No policy comes nearer to {target:.0%} than the recorded density of {w.percent(row['density'])}.")
    cost = "" if row["cost_usd"] is None else f", at a cost of {w.dollars(row['cost_usd'])}"
    return say(
        f"Nearest to {target:.0%} comes {row['policy']},"
        f" with an estimated density of {w.percent(row['density'])}{cost}."
    )


def one_window_a_turn(published: dict[str, Any], counted: pl.DataFrame) -> Html:
    turn, (windows, billed) = published["turn_66"], counted["input_tokens"]
    return say(
        f"The article's turn 66 made {turn['tool_calls']} tool calls, and counts as one window of",
        f"{w.tokens(published['episode']['windows'][1])} tokens. Each further call to the model in it sent at least",
        f"{w.tokens(turn['first_call'])} more.",
        f"In this session the input billed was {billed / windows:.1f} times the sum of the turn windows."
        if windows
        else None,
    )


def length_penalty(published: dict[str, Any]) -> Html:
    windows = published["episode"]["windows"]
    return say(
        f"{len(windows)} equal windows of pure signal would score {w.percent(1 / len(windows))}.",
        f"The article's own could score at most {w.percent(max(windows) / sum(windows))},",
        f"short of its target of {published['savings']['target']:.0%}.",
    )


def tokens_are_not_money(published: dict[str, Any]) -> Html:
    history = published["history"]
    return say(
        f"Input was {w.percent(published['session']['input_share'])} of the article's tokens.",
        f"By its own dollars, {w.dollars(history['output_usd'])} of output in {w.dollars(history['cost_usd'])},",
        f"input was {w.percent(article.input_share_of_money(published))} of the money.",
    )
