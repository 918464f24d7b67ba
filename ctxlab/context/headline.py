"""The rows that describe a whole thread or a whole session."""

import re
from collections import Counter
from itertools import pairwise

from ctxlab.context.billing import UNATTRIBUTED
from ctxlab.context.model import Trace
from ctxlab.context.omissions import Unlogged
from ctxlab.context.rows import ROW, ThreadRows, ratios, turn_windows
from ctxlab.context.sizes import Scale
from ctxlab.readers.agents import Agent
from ctxlab.readers.io.values import well_formed
from ctxlab.readers.log import Log
from ctxlab.tables.columns import Row
from ctxlab.tables.prices import listing
from ctxlab.tables.projects import repository_name

IDLE_SECONDS = 300
STANDARD_WINDOW = 200_000


def main_model(trace: Trace) -> str | None:
    inputs: Counter[str | None] = Counter()
    for call in trace.calls:
        inputs[call.request.model] += call.input
    return inputs.most_common(1)[0][0]


def _limit(trace: Trace, agent: Agent) -> tuple[int | None, str | None]:
    peak, last = max(call.input for call in trace.calls), trace.calls[-1].request
    if trace.thread.limit:
        return trace.thread.limit, "logged"
    listed = listing(last.model, last.time, {}, last.service).window
    if listed is None or peak > listed:
        return None, None
    # A model listed with a long window is often run with the standard one, and then compacts near that.
    compacted = (trace.calls[loss.before - 1].input for loss in trace.losses if loss.kind == "summary" and loss.before)
    by_default = bool(agent.standard_window and re.search(agent.standard_window, last.model or ""))
    usual, latest = agent.triggers(last.model or "", listed)
    telling = usual == latest  # where the agent compacts early by default, an earlier compaction shows only a setting
    if peak <= STANDARD_WINDOW < listed and (
        by_default or (telling and any(n > 0.75 * STANDARD_WINDOW for n in compacted))
    ):
        return STANDARD_WINDOW, "inferred"
    return listed, "listed"


def thread_row(trace: Trace, main: Trace, log: Log, scale: Scale, agent: Agent) -> Row:
    line, began = log.spawned.get(trace.thread.name), trace.calls[0].request.time
    if trace is main:
        earlier = []
    elif line is not None:
        earlier = [call.turn for call in main.calls if (call.request.line or 0) <= line]
    else:
        earlier = [call.turn for call in main.calls if began and (call.request.time or began) <= began]
    limit, source = _limit(trace, agent)
    return ROW["threads"](
        thread=trace.thread.name,
        description=trace.thread.description,
        parent_turn=max(earlier, default=None),
        limit_tokens=limit,
        limit_source=source,
        token_scale=scale.slope,
        scale_steps=scale.steps,
    )


def _pooled_ratios(threads: list[ThreadRows]) -> dict[str, float | None]:
    """Over the episodes whose signal is known, with the share of input that they cover."""
    known = {episode: signal for rows in threads for episode, signal in rows.signal.items()}
    windows = sum(sum(turn_windows(episode.calls)) for episode in known)
    covered = sum(call.input for episode in known for call in episode.calls)
    total = sum(call.input for rows in threads for call in rows.trace.calls)
    return ratios(list(known.values()), windows, covered) | {"signal_coverage": covered / total}


def session_row(agent: str, log: Log, threads: list[ThreadRows], unlogged: list[Unlogged], problems: int) -> Row:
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
    reported = [(call, window) for call, window in reported if call.request.kind == "turn"]
    unexplained = sum(window.overshoot + window.tokens[UNATTRIBUTED] for _, window in reported)
    return ROW["sessions"](
        agent=agent,
        version=log.version,
        task=log.task,
        source=well_formed(str(log.file)),
        project=main.workspace.root or None,
        repository=repository_name(log.remote),
        model=main_model(main),
        first_prompt=next((prompt.preview for prompt in main.prompts if prompt), None),
        started=min(times, default=None),
        ended=max(times, default=None),
        active_hours=active / 3600 if active else None,
        turns=len(main.prompts),
        calls=len(calls),
        commits=sum(len(call.commits) for call in calls),
        compactions=sum(loss.kind == "summary" for loss in main.losses),
        subagents=sum(any(call.request.kind == "turn" for call in rows.trace.calls) for rows in threads[1:]),
        input_tokens=total,
        cached_tokens=sum(call.cached for call in calls),
        output_tokens=output,
        input_share=None if lower_bound else total / (total + output),
        peak_tokens=max(call.input for call in main.calls),
        cost_usd=priced if all(bills) else None,
        priced_cost_usd=priced,
        unpriced_calls=bills.count(None),
        estimated_calls=usage["estimated"],
        partial_calls=usage["partial"],
        lower_bound=lower_bound,
        unexplained_share=unexplained / sum(call.input for call, _ in reported) if reported else None,
        problems=problems,
        missing_subagents=len(log.spawned.keys() - log.threads.keys()),
        unread=log.unread,
        unlogged_summaries=len(unlogged),
        unlogged_summary_tokens=sum(call.tokens for call in unlogged),
        unlogged_summary_usd=None if any(call.usd is None for call in unlogged) else sum(c.usd or 0 for c in unlogged),
        **_pooled_ratios(threads),
    )
