"""Calls that were made and paid for, but whose usage the log lacks. They make its totals lower bounds."""

from typing import NamedTuple

from ctxlab.context.billing import Ledger
from ctxlab.context.model import Loss, Trace
from ctxlab.tables.prices import rates_at


class Unlogged(NamedTuple):
    """An estimate of a summarising call."""

    tokens: int
    usd: float | None


def _estimate(trace: Trace, ledger: Ledger, loss: Loss) -> Unlogged:
    """It is taken to send the last window from the cache, with what had arrived since, and to write the summary."""
    last = trace.calls[loss.before - 1]
    arrived = [item for item in trace.items if item.first == loss.before]
    fresh = sum(item.tokens for item in arrived if item.loss is loss)
    written = sum(item.tokens for item in arrived if item.block.kind == "summary")
    usd = None
    if tiers := ledger.windows[last.index].tiers:
        rates = rates_at(tiers, last.input + fresh)
        carried = rates.cache_read if last.cached else rates.input
        usd = (last.input * carried + fresh * rates.input + written * rates.output) / 1e6
    return Unlogged(last.input + fresh + written, usd)


def unlogged_summaries(threads: list[tuple[Trace, Ledger]]) -> list[Unlogged]:
    summaries = [
        (trace, ledger, loss)
        for trace, ledger in threads
        for loss in trace.losses
        if loss.kind == "summary" and loss.before
    ]
    logged = sum(call.request.kind == "compaction" for trace, _ in threads for call in trace.calls)
    # A logged one stands just before its summary, or else in a thread of its own.
    summaries.sort(key=lambda row: row[0].calls[row[2].before - 1].request.kind == "turn")
    return [_estimate(*row) for row in summaries[logged:]]
