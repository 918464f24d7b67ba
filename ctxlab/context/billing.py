"""What each call cost, each label's share of it, and what any run of calls charged for a token."""

from array import array
from collections.abc import Sequence
from itertools import accumulate
from operator import add
from typing import NamedTuple

from msgspec import Struct

from ctxlab.context.labelling import LABELS, Labelled
from ctxlab.context.model import Call, Trace, apportion
from ctxlab.context.pricing import Pricing
from ctxlab.tables.prices import Rates, rates_at

UNATTRIBUTED = LABELS.index("unattributed")


class Bill(NamedTuple):
    fresh: float
    cache_read: float
    cache_write: float
    output: float


class Window(Struct):
    """One call's labels, summing to its input."""

    tiers: tuple[Rates, ...]
    bill: Bill | None
    tokens: Sequence[int]  # in the order of LABELS
    costs: Sequence[float]
    overshoot: int
    new_rate: float  # dollars for a token sent for the first time
    old_rate: float  # and for one carried over


def cache_writes(call: Call) -> tuple[int, int]:
    usage = call.request.usage
    return call.written, min(usage.written_1h, call.written) if usage else 0


def _bill(call: Call, rates: Rates) -> Bill:
    written, hour = cache_writes(call)
    return Bill(
        (call.input - call.cached - written) * rates.input / 1e6,
        call.cached * rates.cache_read / 1e6,
        ((written - hour) * rates.cache_write + hour * rates.cache_write_1h) / 1e6,
        call.output * rates.output / 1e6,
    )


def _window(call: Call, tiers: tuple[Rates, ...], tokens: list[int], new: list[int], before: int) -> Window:
    """`before` is the previous call's unattributed tokens."""
    total = sum(tokens)
    shrink, overshoot = min(call.input / total, 1.0) if total else 1.0, max(total - call.input, 0)
    if overshoot:
        tokens = apportion(call.input, [*tokens])
    else:
        tokens[UNATTRIBUTED], new[UNATTRIBUTED] = call.input - total, max(call.input - total - before, 0)
    if not tiers:
        return Window(tiers, None, array("q", tokens), (), overshoot, 0, 0)
    # The cache holds a prefix, so it covers the tokens carried over before any new ones.
    bill = _bill(call, rates_at(tiers, call.input))
    fresh = [min(count * shrink, held) for count, held in zip(new, tokens, strict=True)] if overshoot else new
    added = sum(fresh)
    carried, uncached = call.input - added, call.input - call.cached
    hit = bill.cache_read / call.cached if call.cached else 0.0
    miss = (bill.fresh + bill.cache_write) / uncached if uncached else 0.0
    old_hits = min(call.cached, carried)
    old_rate = (old_hits * hit + (carried - old_hits) * miss) / carried if carried >= 1 else miss
    new_rate = ((call.cached - old_hits) * hit + (added - call.cached + old_hits) * miss) / added if added else miss
    costs = [count * old_rate + entering * (new_rate - old_rate) for count, entering in zip(tokens, fresh, strict=True)]
    return Window(tiers, bill, array("q", tokens), array("d", costs), overshoot, new_rate * shrink, old_rate * shrink)


class Ledger:
    def __init__(self, trace: Trace, labelled: Labelled, pricing: Pricing) -> None:
        width = len(LABELS)  # these two hold a row of labels for each call
        changes, new = ([0] * width * (len(trace.calls) + 1) for _ in range(2))
        for number, label, _, first, last, tokens in labelled.runs:
            changes[first * width + label] += tokens
            changes[(last + 1) * width + label] -= tokens
            if first == trace.items[number].first:
                new[first * width + label] += tokens
        held, unattributed = [0] * width, 0
        self.windows: list[Window] = []
        for call in trace.calls:
            row = slice(call.index * width, (call.index + 1) * width)
            held = list(map(add, held, changes[row]))
            tiers = pricing.tiers(call.request)
            self.windows.append(_window(call, tiers, held.copy(), new[row], unattributed))
            unattributed = self.windows[-1].tokens[UNATTRIBUTED]
        self._rates = [0.0, *accumulate(window.old_rate for window in self.windows)]
        self._unpriced = [0, *accumulate(window.bill is None for window in self.windows)]
        self._turn_calls = [0, *accumulate(call.request.kind == "turn" for call in trace.calls)]

    def turn_calls(self, first: int, last: int) -> int:
        return self._turn_calls[last + 1] - self._turn_calls[first]

    def rate(self, first: int, last: int, is_new: bool) -> float | None:
        """Dollars to carry one token through these calls."""
        if self._unpriced[last + 1] > self._unpriced[first]:
            return None
        entry = self.windows[first].new_rate - self.windows[first].old_rate if is_new else 0.0
        return self._rates[last + 1] - self._rates[first] + entry

    def cost(self, calls: list[Call]) -> float | None:
        bills = [self.windows[call.index].bill for call in calls]
        return None if None in bills else sum(sum(bill) for bill in bills if bill)
