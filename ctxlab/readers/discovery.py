"""Find sessions: in the agents' usual places, under given paths, or by id."""

import glob
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl

from ctxlab.errors import TranscriptError
from ctxlab.locations import names_many
from ctxlab.readers import registry
from ctxlab.readers.agents import Source
from ctxlab.readers.events import Block, Event
from ctxlab.readers.io.values import well_formed
from ctxlab.readers.log import Log, Thread
from ctxlab.tables.columns import INT, TEXT, TIME, Column, Row, table
from ctxlab.tables.masking import mask

PathLike = str | os.PathLike[str]
Skip = Callable[[TranscriptError], None]
CANDIDATES_SHOWN = 8
OPENING_EVENTS = 60
# In a folder, a file with one of these endings should be a transcript, so failing to read it is worth reporting.
TRANSCRIPT_SUFFIXES = {".jsonl", ".gz", ".zst", ".db", ".sqlite", ".vscdb"}
PASSED_OVER = (".meta.json", "-wal", "-shm", "-journal")
PASSED_OVER_FOLDERS = {".git", "node_modules", "tool-results", "agent-tools"}
LISTING = table(
    "a session on disk",
    Column("agent", TEXT, "The agent."),
    Column("project", TEXT, "The working directory, where the opening of the log states it."),
    Column("started", TIME, "The first record's time."),
    Column("modified", TIME, "When its file last changed."),
    Column("bytes", INT, "The size of its file, which a database shares among its sessions."),
    Column("first_prompt", TEXT, "The opening of the first prompt."),
    Column("path", TEXT, "Its file."),
    Column("session", TEXT, "Which session, in a file that can hold several."),
)


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - PASSED_OVER_FOLDERS)
        yield from (Path(parent, name) for name in sorted(names) if not name.endswith(PASSED_OVER))


def _files(paths: Iterable[PathLike], skip: Skip) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether it is expected to be a transcript."""
    for given in paths:
        path = Path(given).expanduser()
        matches = [path] if os.path.exists(path) else sorted(map(Path, glob.glob(str(path), recursive=True)))
        if not matches:
            skip(TranscriptError(f"{given}: no such file or folder"))
        for match in matches:
            for file in _walk(match) if match.is_dir() else [match]:
                if file.is_file():
                    yield file, file == path or file.suffix in TRANSCRIPT_SUFFIXES


def _usual_files() -> Iterator[tuple[Path, bool]]:
    return ((path, True) for agent in registry.AGENTS.values() for path in agent.usual_files())


def _one_store_each(sources: list[Source]) -> list[Source]:
    """Where an agent keeps one session in several formats, take the one that tells most."""
    rank = {name: n for n, name in enumerate(registry.FORMATS)}
    keys = {source: registry.FORMATS[source.format].shared_id(source) or source for source in sources}
    best = {keys[source]: source.format for source in sorted(sources, key=lambda source: -rank[source.format])}
    return [source for source in sources if best[keys[source]] == source.format]


def find_sources(paths: Iterable[PathLike], skip: Skip) -> dict[Source, list[Path]]:
    """The sessions under the paths, or in the usual places if there are none, each with the files that it reads.

    A subagent's file belongs to its parent's session, and is one of its own only if the parent is not among them.
    """
    paths, seen = list(paths), set()
    found: dict[Source, list[Path]] = {}
    failures: dict[Path, TranscriptError] = {}
    for file, expected in _files(paths, skip) if paths else _usual_files():
        if (path := file.resolve()) not in seen:
            seen.add(path)
            try:
                found |= {source: registry.files_of(source) for source in registry.sources_in(path)}
            except TranscriptError as error:
                failures |= {path: error} if expected else {}
    companions = {path for files in found.values() for path in files[1:]}
    for path, failure in failures.items():
        if path not in companions:
            skip(failure)
    return {source: found[source] for source in _one_store_each([s for s in found if s.path not in companions])}


class _OpeningRead(Exception):
    """Stops a reader that has shown enough."""


def describe(source: Source) -> tuple[str, Row]:
    """The session's id and its row of LISTING, from its opening records alone."""
    events: list[Event] = []
    prompt = None

    def listen(_: Thread, event: Event) -> None:
        nonlocal prompt
        events.append(event)
        blocks = (block for block in events if isinstance(block, Block))
        prompt = next((block.as_typed or block.text for block in blocks if block.kind == "prompt"), None)
        if (prompt and not isinstance(event, Block)) or len(events) > OPENING_EVENTS:
            raise _OpeningRead

    log = Log(source.path, listen, shallow=True)
    with suppress(_OpeningRead):
        registry.read(source, log)
    status, started = source.path.stat(), next(filter(None, (getattr(event, "time", None) for event in events)), None)
    row = LISTING.row(
        agent=registry.agent_of(source).name,
        project=log.thread().cwd or None,
        started=started,
        modified=registry.modified(source),
        bytes=status.st_size,
        first_prompt=prompt and " ".join(mask(prompt[:1000])[:300].split()),
        path=well_formed(str(source.path)),
        session=source.session,
    )
    return registry.session_id(source, log), row


def list_sessions(sources: Iterable[Source], skip: Skip) -> pl.DataFrame:
    described = []
    for source in sources:
        try:
            described.append(describe(source))
        except TranscriptError as error:
            skip(error)
    listing = LISTING.frame("", (row for _, row in described))
    ids = pl.Series("session_id", [session_id for session_id, _ in described], TEXT)
    return listing.with_columns(ids).sort("modified", "started", descending=True, nulls_last=True)


def discover(*paths: PathLike) -> pl.DataFrame:
    """The sessions in the agents' usual places, or under `paths`, newest first. Only their openings are read."""
    return list_sessions(find_sources(paths, warn), warn)


def warn(error: TranscriptError) -> None:
    warnings.warn(f"skipped {error}", stacklevel=2)


def _candidates(names: list[str]) -> str:
    more = len(names) - CANDIDATES_SHOWN
    return ", ".join(names[:CANDIDATES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _pick(path: Path, session: str | None) -> Source:
    sources = registry.sources_in(path)
    if not sources:
        raise TranscriptError(f"{path}: holds no session")
    if session is None and len(sources) == 1:
        return sources[0]
    if session == "latest":
        newest = list_sessions(sources, warn)["session"][0]
        return next(source for source in sources if source.session == newest)
    ids = {source.session or describe(source)[0]: source for source in sources}
    matches = [session] if session in ids else [name for name in ids if name.startswith(session or "")]
    if len(matches) == 1:
        return ids[matches[0]]
    if not matches:
        raise TranscriptError(f"{path}: holds no session {session}, only {_candidates(list(ids))}")
    raise TranscriptError(
        f"{path}: holds {len(matches)} sessions; pick one with session= or --session: {_candidates(matches)}"
    )


def resolve(name: PathLike, session: str | None = None) -> Source:
    """The session that a path, an id, an id's prefix or `latest` names."""
    path, text = Path(name).expanduser(), os.fspath(name)
    if os.path.isdir(path):
        raise TranscriptError(
            f"{text}: a folder, not a transcript; `ctxlab list` shows its sessions,"
            " and `open_history` or `ctxlab.load_history` opens them all"
        )
    if os.path.isfile(path):
        return _pick(path.resolve(), session)
    if os.path.exists(path):
        raise TranscriptError(f"{text}: not a regular file; save the transcript to one first")
    if not isinstance(name, str) or path.name != text or path.suffix:
        raise TranscriptError(f"{text}: no such file")
    sources = list(find_sources((), lambda _: None))
    if text == "latest" and sources:
        times = {source: registry.modified(source) for source in sources}
        newest = max(times.values())
        sources = [source for source in sources if times[source] == newest]
    listing = list_sessions(sources, lambda _: None)
    matches = listing.head(1) if text == "latest" else listing.filter(pl.col("session_id").str.starts_with(text))
    matches = exact if (exact := matches.filter(session_id=text)).height else matches
    if matches.is_empty():
        raise TranscriptError(f"{text}: no such file, and no such session in the agents' usual places")
    if matches.height > 1:
        names = [f"{row['session_id']} ({row['path']})" for row in matches.iter_rows(named=True)]
        raise TranscriptError(f"{text}: matches {len(names)} sessions: {_candidates(names)}")
    return _pick(Path(matches["path"][0]), matches["session"][0])


def _repository_of(folder: Path) -> Path | None:
    """Not the home folder, which some keep in git, and which is above every project."""
    found = next((parent for parent in (folder, *folder.parents) if os.path.exists(parent / ".git")), None)
    return None if found is None or Path.home().resolve().is_relative_to(found) else found


def _nearness(project: str | None, here: Path) -> int:
    """0 if a session that began in that folder is another project's; otherwise, the higher the nearer."""
    if not project or not os.path.isabs(project) or project.startswith(("//", "\\\\")) or "\0" in project:
        return 0
    there = Path(os.path.realpath(project))
    if repository := _repository_of(here):
        return int(_repository_of(there) == repository)
    above = here.is_relative_to(there) and not Path.home().resolve().is_relative_to(there)
    return len(there.parts) if there == here or above else 0


def own_session() -> Source:
    """The session whose agent started this program, or else the latest of the project that it runs in."""
    ids = [
        agent.current_session() or given
        for agent in registry.AGENTS.values()
        if (given := os.environ.get(agent.session_variable))
    ]
    if len(ids) == 1:
        return resolve(ids[0])
    here, listing = Path.cwd().resolve(), list_sessions(find_sources((), lambda _: None), lambda _: None)
    if ids:  # one agent runs the other, and waits while that one writes
        return resolve(next((name for name in listing["session_id"] if name in ids), ids[0]))
    nearness = {project: _nearness(project, here) for project in listing["project"].unique()}
    if not (best := max(nearness.values(), default=0)):
        raise TranscriptError(f"{here}: no session of this project was found; name one, or `latest` for any project's")
    row = next(row for row in listing.iter_rows(named=True) if nearness[row["project"]] == best)
    return _pick(Path(row["path"]), row["session"])


def find_named(names: Iterable[str], skip: Skip) -> list[Source]:
    """The sessions that any mix of paths, folders, globs and ids names."""
    paths, sources = [], []
    for name in names:
        if names_many(name) or os.path.exists(os.path.expanduser(name)):
            paths.append(name)
            continue
        try:
            sources.append(resolve(name))
        except TranscriptError as error:
            skip(error)
    return list(dict.fromkeys([*(find_sources(paths, skip) if paths else ()), *sources]))
