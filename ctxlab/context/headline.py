"""The rows that describe a whole thread or a whole session."""

from collections import Counter
from itertools import pairwise

from ctxlab.context.billing import UNATTRIBUTED
from ctxlab.context.model import Trace
from ctxlab.context.rows import Row, ThreadRows, turn_windows
from ctxlab.context.sizes import Scale
from ctxlab.readers.io.values import well_formed
from ctxlab.readers.log import Log
from ctxlab.tables.prices import listing

IDLE_SECONDS = 300
STANDARD_WINDOW = 200_000


def main_model(trace: Trace) -> str | None:
    inputs: Counter[str | None] = Counter()
    for call in trace.calls:
        inputs[call.request.model] += call.input
    return inputs.most_common(1)[0][0]


def _limit(trace: Trace) -> tuple[int | None, str | None]:
    if trace.thread.limit:
        return trace.thread.limit, "logged"
    peak, last = max(call.input for call in trace.calls), trace.calls[-1].request
    listed = listing(last.model, last.time, {}).window
    if listed is None or peak > listed:
        return None, None
    # A model listed with a long window is often run with the standard one, and then compacts near that.
    compacted = (trace.calls[loss.before - 1].input for loss in trace.losses if loss.kind == "summary" and loss.before)
    if peak <= STANDARD_WINDOW < listed and any(size > 0.75 * STANDARD_WINDOW for size in compacted):
        return STANDARD_WINDOW, "inferred"
    return listed, "listed"


def thread_row(trace: Trace, main: Trace, log: Log, scale: Scale) -> Row:
    line, began = log.spawned.get(trace.thread.name), trace.calls[0].request.time
    if trace is main:
        earlier = []
    elif line is not None:
        earlier = [call.turn for call in main.calls if (call.request.line or 0) <= line]
    else:
        earlier = [call.turn for call in main.calls if began and (call.request.time or began) <= began]
    return (
        trace.thread.name,
        trace.thread.description,
        max(earlier, default=None),
        *_limit(trace),
        scale.slope,
        scale.steps,
    )


def _pooled_ratios(threads: list[ThreadRows]) -> Row:
    """Over the episodes whose signal is known, and last the share of input that they cover."""
    known = [(episode, signal) for rows in threads for episode, signal in rows.signal.items()]
    windows = sum(sum(turn_windows(episode.calls)) for episode, _ in known)
    covered = sum(call.input for episode, _ in known for call in episode.calls)
    total = sum(call.input for rows in threads for call in rows.trace.calls)
    ratios = (
        sum(signal[side][reading] for _, signal in known) / whole if whole else None
        for side, whole in enumerate((windows, covered))
        for reading in range(3)
    )
    return *ratios, covered / total


def session_row(agent: str, log: Log, threads: list[ThreadRows], problems: int) -> Row:
    main = threads[0].trace
    pairs = [pair for rows in threads for pair in zip(rows.trace.calls, rows.ledger.windows, strict=True)]
    calls, bills = [call for call, _ in pairs], [window.bill for _, window in pairs]
    times = [call.request.time for call in calls if call.request.time]
    own_times = [call.request.time for call in main.calls if call.request.time]
    active = sum(min(max(later - earlier, 0), IDLE_SECONDS) for earlier, later in pairwise(own_times))
    total, output = sum(call.input for call in calls), sum(call.output for call in calls)
    priced = sum(sum(bill) for bill in bills if bill) if any(bills) else None
    usage = Counter(call.usage for call in calls)
    reported = [(call, window) for call, window in pairs if call.usage != "estimated"]
    lower_bound = not reported and main.thread.totals is None
    unexplained = sum(window.overshoot + window.tokens[UNATTRIBUTED] for _, window in reported)
    return (
        *(agent, log.version, well_formed(str(log.file)), main.workspace.root or None, main_model(main)),
        next((prompt.preview for prompt in main.prompts if prompt), None),
        *(min(times, default=None), max(times, default=None), active / 3600 if active else None),
        *(len(main.prompts), len(calls), sum(len(call.commits) for call in calls)),
        *(sum(loss.kind == "summary" for loss in main.losses), len(threads) - 1),
        *(total, sum(call.cached for call in calls), output, None if lower_bound else total / (total + output)),
        max(call.input for call in main.calls),
        *(priced if all(bills) else None, priced, bills.count(None), usage["estimated"], usage["partial"]),
        lower_bound,
        *_pooled_ratios(threads),
        unexplained / sum(call.input for call, _ in reported) if reported else None,
        problems,
    )
