"""What to do at this moment of a session, and what the next call will cost. It needs no dataframe library."""

import math
from typing import Any, NamedTuple

from ctxlab import wording as w
from ctxlab.advice.thresholds import COMPACT, GO_ON, RESTART, Thresholds
from ctxlab.tables.prices import Rates, rates_at

CROWDED = 0.7
# What a compaction takes, as in the usual case of advice/replay/costs.py. A test holds the two equal.
SUMMARY_TOKENS, LEFT_TOKENS, READ_AGAIN_TOKENS, MORE_CALLS = 2200, 3300, 8600, 1.8
WORDS = {GO_ON: "go on", COMPACT: "compact now", RESTART: "start again"}


class Moment(NamedTuple):
    window_tokens: int  # of the next call
    cached_tokens: int  # the part that a warm cache would hold
    overhead_tokens: int
    output_tokens: float  # of a usual call
    idle_seconds: float
    cache_warm: bool | None  # None if the log has no times
    writes: str  # the field of Rates at which the rest is paid for
    tiers: tuple[Rates, ...]
    compacts_at_tokens: int | None

    def cost(self, tokens: float, cached: float, output: float) -> float:
        rates = rates_at(self.tiers, tokens)
        return (
            float(cached * rates.cache_read + (tokens - cached) * getattr(rates, self.writes) + output * rates.output)
            / 1e6
        )


def _calls_to_pay(now: Moment, cached: int) -> int | None:
    """After how many calls a compaction made now has saved what it cost."""
    left, output = now.overhead_tokens + LEFT_TOKENS + READ_AGAIN_TOKENS, now.output_tokens
    small, large = now.cost(left, left, output), now.cost(now.window_tokens, now.window_tokens, output)
    if large <= small:
        return None
    compacting = now.cost(now.window_tokens, cached, SUMMARY_TOKENS) + MORE_CALLS * small
    compacting += now.cost(left, min(now.overhead_tokens, cached), output)
    return 1 + math.ceil(max(compacting - now.cost(now.window_tokens, cached, output), 0) / (large - small))


def _reason(verdict: str, now: Moment, thresholds: Thresholds) -> str:
    size = w.tokens(thresholds.compact_tokens)
    if verdict == RESTART:
        return f"after {w.duration(now.idle_seconds)} away, a new session with a brief costs less than this window"
    if thresholds.compact_tokens is None:
        return "the plan found no gain in compacting before the agent does"
    return f"the window is {'past' if verdict == COMPACT else 'below'} the {size} tokens at which the plan compacts"


def judged(now: Moment, thresholds: Thresholds, alarm: float = CROWDED) -> dict[str, Any]:
    """The costs are estimates, and null if the model is unpriced."""
    verdict = thresholds.verdict(now.window_tokens, now.idle_seconds)
    cached = 0 if now.cache_warm is False else min(now.cached_tokens, now.window_tokens)
    share = now.window_tokens / now.compacts_at_tokens if now.compacts_at_tokens else None
    return {
        "verdict": verdict,
        "reason": _reason(verdict, now, thresholds),
        "window_tokens": now.window_tokens,
        "compacts_at_tokens": now.compacts_at_tokens,
        "share": share,
        "warning": (share or 0) > alarm,
        "cache_warm": now.cache_warm,
        "call_usd": now.cost(now.window_tokens, cached, now.output_tokens) if now.tiers else None,
        "compacting_pays_after_calls": _calls_to_pay(now, cached) if now.tiers else None,
    }
