"""From what a user names to a Session or a History."""

from collections.abc import Iterable
from concurrent.futures import Executor
from datetime import date
from pathlib import Path

from ctxlab.context.options import Options, options_from
from ctxlab.errors import TranscriptError
from ctxlab.history import History, Session
from ctxlab.readers.agents import Source
from ctxlab.readers.discovery import PathLike, find_sources, resolve
from ctxlab.readers.registry import AGENTS, agent_of
from ctxlab.store.members import Member, member_of, members_of
from ctxlab.store.outlines import Filter
from ctxlab.tables.prices import Prices
from ctxlab.wording import day

EVERYTHING = Filter()


def _unmatched(options: Options, members: list[Member]) -> list[str]:
    """A glob or a price that has no effect is most likely misspelt."""
    matched = {name for member in members for name in member.matched}
    asked = (
        ("a glob of supporting files matches no file that was read", options.supporting),
        ("a glob of unrelated files matches no file that was read", options.unrelated),
        ("a key of the prices matches no model", options.prices),
    )
    return [f"{what}: {name}" for what, names in asked for name in names if members and name not in matched]


def load_source(source: Source, options: Options) -> Session:
    members = [member_of(source, options)]
    return Session(members, unmatched=_unmatched(options, members))


def load(
    path: PathLike,
    session: str | None = None,
    repo: PathLike | None = None,
    supporting: Iterable[str] = (),
    unrelated: Iterable[str] = (),
    *,
    prices: Prices = None,
) -> Session:
    """Read a transcript into tables. Raises TranscriptError if it cannot be used.

    path: a file, a session's id or a prefix of it, or "latest".
    session: which session, in a file that holds several.
    repo: a git checkout or bundle with the session's commits; by default its working directory, if that holds them.
    supporting, unrelated: globs that overrule the automatic roles of files that were read and not changed.
        One that opens with a commit's hash and a colon holds for that commit alone.
    prices: dollars for a million tokens by model, as a mapping or a JSON file, in place of the list prices.
    """
    return load_source(resolve(path, session), options_from(repo, supporting, unrelated, prices))


def history_of(
    files: dict[Source, list[Path]],
    options: Options,
    failures: list[TranscriptError],
    executor: Executor | None = None,
    progress: bool | None = None,
    wanted: Filter = EVERYTHING,
) -> History:
    members, failed = members_of(files, options, executor, progress, wanted)
    return History(members, [*failures, *failed], _unmatched(options, members))


def load_history(
    *paths: PathLike,
    executor: Executor | None = None,
    since: date | str | None = None,
    until: date | str | None = None,
    project: str | None = None,
    agent: str | Iterable[str] | None = None,
    prices: Prices = None,
    progress: bool | None = None,
    repo: PathLike | None = None,
    supporting: Iterable[str] = (),
    unrelated: Iterable[str] = (),
) -> History:
    """Every session under `paths` (files, folders or globs), or by default in the agents' usual places.

    executor: any concurrent.futures executor; by default, one process for each core.
    since, until: keep the sessions that began on these days (UTC) or between them.
    project: keep those of the project with this name or folder; failing that, those whose name or folder contains it.
    agent: keep those of this agent, or these.
    prices, repo, supporting, unrelated: as for `load`.
    progress: show a bar on standard error; by default, only on a terminal.
    """
    agents = {agent} if isinstance(agent, str) else set(agent or AGENTS)
    if unknown := agents - AGENTS.keys():
        raise ValueError(f"no agent {unknown.pop()!r}; there are {', '.join(AGENTS)}")
    first, last = (day(given).isoformat() if given else None for given in (since, until))
    failures: list[TranscriptError] = []
    files, options = find_sources(paths, failures.append), options_from(repo, supporting, unrelated, prices)
    if paths and failures and not files:
        raise failures[0]
    files = {source: paths for source, paths in files.items() if agent_of(source).name in agents}
    h = history_of(files, options, failures, executor, progress, Filter(first, last, str(project or "")))
    filters = {"since": first, "until": last, "project": project and str(project), "agent": agent and sorted(agents)}
    h.paths, h.narrowed = [str(path) for path in paths], {name: value for name, value in filters.items() if value}
    return h
