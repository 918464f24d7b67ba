"""From a source to its tables: read, size, reconcile, divide, label."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import accumulate, chain, count
from pathlib import Path

from ctxlab.actions.repository import Repository, git_folder, named_repository
from ctxlab.context import roles
from ctxlab.context.collector import collector_paused
from ctxlab.context.delegation import delegated_edits
from ctxlab.context.episodes import find_episodes, own_calls
from ctxlab.context.headline import main_model, session_row, thread_row
from ctxlab.context.model import Role, Trace
from ctxlab.context.omissions import Unlogged, unlogged_summaries
from ctxlab.context.options import Options
from ctxlab.context.passages import find_passages
from ctxlab.context.pricing import Pricing
from ctxlab.context.real_commits import commit_submission, match_commits, take_real_files
from ctxlab.context.recorder import Recorder
from ctxlab.context.rows import ROW, ThreadRows
from ctxlab.context.sizes import Scale, fit_scales, size_items
from ctxlab.context.staging import find_commit_files
from ctxlab.context.windows import fill_windows
from ctxlab.errors import EmptySessionError
from ctxlab.readers import registry
from ctxlab.readers.agents import Source
from ctxlab.readers.io.values import well_formed
from ctxlab.readers.log import MAIN, Log, Problem
from ctxlab.tables.columns import Mask, Row
from ctxlab.tables.prices import Rates, keys_for
from ctxlab.tables.schema import TABLES, Tables


@dataclass
class Built:
    tables: Tables
    request_ids: list[str] = field(default_factory=list)  # by which a history finds the calls that files repeat
    matched: list[str] = field(default_factory=list)  # the user's globs and keys of prices that had a match


def _doubts(log: Log, traces: list[Trace], unlogged: list[Unlogged], pricing: Pricing) -> list[Row]:
    """What was skipped, and what the log is known to lack."""
    messages = [f"passed over {n:,} of an unknown type of record: {kind[:60]}" for kind, n in log.unknown.items()]
    messages += [
        f"found no lines in {n:,} of the reads or edits, so signal may be too low: {tool[:60]}"
        for tool, n in log.barren.items()
    ]
    if log.unlisted_problems:
        messages.append(f"{log.unlisted_problems:,} more problems are not listed")
    if absent := log.spawned.keys() - log.threads.keys():
        messages.append(f"found no transcript for {len(absent)} of the subagents, so their cost is unknown")
    if traces[0].thread.starts_midway:
        messages.append("the log begins mid-conversation, so its overhead includes earlier history")
    if unlogged:
        messages.append(f"{len(unlogged)} of the summarising calls had no usage logged, so their cost is unknown")
    messages += [
        f"a model has no listed price, so its prices are estimated from the agent's own record of its cost: {model}"
        for model in sorted(map(str, pricing.implied_for))
    ]
    problems = log.problems + [Problem(log.file.name, None, message) for message in messages]
    return [ROW["problems"](line=p.line, message=p.message, file=well_formed(p.file)) for p in problems]


def _number(traces: list[Trace], scales: dict[str | None, Scale]) -> None:
    items, episodes, losses, passages = count(1), count(1), count(1), 0
    for trace in traces:
        # An item that no own call saw matters only if this session made it, and then not if it was superseded overhead.
        trace.items = [i for i in trace.items if i.first <= i.last or (i.turn and (i.remains or not i.block.pinned))]
        for item in trace.items:
            item.number = next(items)
        for episode in trace.episodes:
            episode.number = next(episodes)
        for loss in trace.losses:
            loss.number = next(losses)
        passages = find_passages(trace, scales[main_model(trace)].slope, passages)


def _price_rows(prices: dict[tuple[Rates, ...], int]) -> Iterator[Row]:
    for tiers, number in prices.items():
        yield from (ROW["prices"](price=number, **rates._asdict()) for rates in tiers)


def _tables(
    source: Source, log: Log, traces: list[Trace], scales: dict[str | None, Scale], options: Options, mask: Mask
) -> Tables:
    prices: dict[tuple[Rates, ...], int] = {}
    first_calls = accumulate((len(trace.calls) for trace in traces), initial=1)
    pricing, agent = Pricing(log, traces, options.prices), registry.agent_of(source)
    threads = [ThreadRows(trace, first, pricing, prices) for trace, first in zip(traces, first_calls, strict=False)]
    unlogged = unlogged_summaries([(rows.trace, rows.ledger) for rows in threads])
    problems = _doubts(log, traces, unlogged, pricing)
    rows: dict[str, Iterable[Row]] = {
        "sessions": [session_row(agent.name, log, threads, unlogged, len(problems))],
        "threads": [thread_row(trace, traces[0], log, scales[main_model(trace)], agent) for trace in traces],
        "prices": _price_rows(prices),  # filled in by the calls, which come first
        "problems": problems,
    }
    of_threads = [thread.tables() for thread in threads]
    rows |= {name: chain(*(tables[name] for tables in of_threads)) for name in of_threads[0]}
    session_id = options.session_id or registry.session_id(source, log)
    return {name: table.frame(session_id, rows[name], mask) for name, table in TABLES.items()}


def _judge(trace: Trace, subagents: list[Trace], options: Options, repository: Repository | None) -> None:
    """Divide a thread into episodes, and give its files their roles."""
    delegated = delegated_edits(trace, subagents)
    for call, file in delegated:
        call.touched.append(file)
    find_episodes(trace)
    for call, file in delegated:
        assert call.episode is not None
        call.episode.roles[file] = Role("direct", "edited", "changed by a subagent")
    roles.mark_reverted(trace)
    find_commit_files(trace, delegated)
    take_real_files(trace, repository)
    roles.assign_roles(trace, roles.Overrides(options.supporting, options.unrelated))


def _matched(traces: list[Trace], options: Options) -> list[str]:
    files = [file for trace in traces for file in trace.workspace.files.values()]
    commits = [commit for trace in traces for call in trace.calls for commit in call.commits]
    globs = [
        glob for glob in options.supporting + options.unrelated if any(roles.matches(f, glob, commits) for f in files)
    ]
    models = {call.request.model for trace in traces for call in trace.calls}
    return globs + sorted({key for model in models for key in keys_for(model, options.prices)})


def _build(source: Source, options: Options, repository: Repository | None) -> Built:
    log = Log(source.path, recorder := Recorder(repository))
    registry.read(source, log)
    traces = sorted((trace for trace in recorder.finish() if trace.calls), key=lambda trace: trace.thread.name != MAIN)
    scales = fit_scales(traces)
    for trace in traces:
        for call in trace.calls:
            call.request.inherited |= call.request.id in options.counted_elsewhere
        size_items(trace, scales)
        fill_windows(trace)
        own_calls(trace)
    traces = [trace for trace in traces if trace.calls]
    if not traces or (traces[0].thread.name != MAIN and not options.counted_elsewhere):
        cause = next((f" (line {p.line}: {p.message})" for p in log.problems if p.line), "")
        raise EmptySessionError(f"{source.path}: holds no call to a model{cause}")
    if repository is None and git_folder(root := traces[0].workspace.root):
        repository = Repository(Path(root), named=False)
    match_commits(traces, repository)
    commit_submission(traces[0])
    for trace in (*traces[1:], traces[0]):
        _judge(trace, traces[1:] if trace.thread.name == MAIN else [], options, repository)
    _number(traces, scales)
    ids = [call.request.id for trace in traces for call in trace.calls if call.request.id]
    return Built(_tables(source, log, traces, scales, options, recorder.secrets.mask), ids, _matched(traces, options))


def build(source: Source, options: Options) -> Built:
    with collector_paused(), named_repository(options.repo) if options.repo else nullcontext() as repository:
        return _build(source, options, repository)
