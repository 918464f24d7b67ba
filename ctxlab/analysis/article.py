"""The article's published figures, put through the functions that every other analysis uses."""

import json
from typing import Any

import polars as pl

from ctxlab import wording
from ctxlab.analysis.growth import turn_growth
from ctxlab.analysis.savings import tokens_needed
from ctxlab.analysis.signal import strict_ratio
from ctxlab.analysis.usage import input_share
from ctxlab.locations import ARTICLE

HOURS_A_DAY = 8
ROUNDING = 0.005  # the article gives three significant digits


def published() -> dict[str, Any]:
    figures: dict[str, Any] = json.loads(ARTICLE.read_text(encoding="utf-8"))
    return figures


def recomputed(article: dict[str, Any]) -> pl.DataFrame:
    session, episode, savings = article["session"], article["episode"], article["savings"]
    windows, history, output = pl.Series(episode["windows"]), article["history"]["tokens"], session["output_tokens"]
    needed, summed = tokens_needed(history, savings["ratio"], savings["target"]), int(windows.sum())
    wider = strict_ratio(episode["signal_tokens_with_earlier_evidence"], summed)
    share, count = "{:.2%}".format, wording.tokens
    figures: list[tuple[str, float, float, Any]] = [
        ("input share", session["input_share"], input_share(session["tokens"] - output, output), share),
        ("tokens a turn", session["tokens_a_turn"], session["tokens"] / session["turns"], count),
        ("three windows together", episode["window_tokens"], summed, count),
        ("growth in turn 66", episode["growth"], turn_growth(windows)[1], count),
        ("strict ratio", episode["strict_ratio"], strict_ratio(episode["signal_tokens"], summed), share),
        ("with earlier evidence", episode["strict_ratio_with_earlier_evidence"], wider, share),
        ("tokens needed at the target", savings["needed_tokens"], needed, count),
        ("tokens saved", savings["saved_tokens"], history - needed, count),
        ("working days saved", savings["working_days"], savings["hours"] / HOURS_A_DAY, "{:.1f}".format),
    ]
    rows = [
        (name, show(theirs), show(ours), abs(ours / theirs - 1) <= ROUNDING) for name, theirs, ours, show in figures
    ]
    return pl.DataFrame(rows, schema=["figure", "published", "recomputed", "agrees"], orient="row")


def perfect_scores(most_turns: int = 10) -> pl.DataFrame:
    """The strict ratio of an episode whose every window is the same, and nothing but signal."""
    turns = range(1, most_turns + 1)
    return pl.DataFrame({"turns": turns, "strict_ratio": [strict_ratio(1, n) for n in turns]})


def input_share_of_money(article: dict[str, Any]) -> float:
    history = article["history"]
    return input_share(history["cost_usd"] - history["output_usd"], history["output_usd"])
