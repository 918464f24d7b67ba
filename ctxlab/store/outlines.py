"""Which sessions a filter needs built. Reading a log for its outline takes a fifth of the time of building it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from ctxlab.actions.paths import resolve
from ctxlab.readers import registry
from ctxlab.readers.agents import Source
from ctxlab.readers.events import Block, Event, Request
from ctxlab.readers.log import Log, Thread
from ctxlab.tables.projects import project_names, repository_name


class Outline(msgspec.Struct):
    session_id: str
    started: str  # in ISO format, or empty
    ended: str
    project: str | None  # None if the log does not state it
    repository: str | None
    requests: list[str]


def read_outline(source: Source) -> bytes:
    requests: list[Request] = []
    folders: list[str] = []

    def listen(thread: Thread, event: Event) -> None:
        if isinstance(event, Request):
            requests.append(event)
        elif isinstance(event, Block):
            folders.extend([resolve(event.cwd)] if event.cwd and not folders else [])
            event.release()

    registry.read(source, log := Log(source.path, listen))
    times = sorted(datetime.fromtimestamp(request.time, UTC).isoformat() for request in requests if request.time) or [
        ""
    ]
    ids, place = [request.id for request in requests if request.id], next(iter(folders), None)
    outline = Outline(registry.session_id(source, log), times[0], times[-1], place, repository_name(log.remote), ids)
    return msgspec.msgpack.encode(outline)


def outline_of(row: dict[str, Any], requests: list[str]) -> Outline:
    """Of a session that is already built."""
    times = row["started"] or "", row["ended"] or ""
    return Outline(row["session_id"], *times, row["project"], row["repository"], requests)


def _as_spelt_in_tables(project: str) -> str:
    """From a shell's or Windows' spelling of a folder, or a name that a page has shortened."""
    if project in (".", "..") or project.startswith(("./", "../", "~")):
        project = str(Path(project).expanduser().resolve())
    return resolve(project.strip().removeprefix("…")).lower()


@dataclass(frozen=True)
class Filter:
    since: str | None = None
    until: str | None = None
    project: str = ""

    def __bool__(self) -> bool:
        return bool(self.since or self.until or self.project)

    def _spans(self, first: str, last: str) -> bool:
        first, last = first[:10], last[:10]
        return not (self.since or self.until) or bool(
            first and last >= (self.since or last) and first <= (self.until or first)
        )

    def _in_project(self, outlines: Sequence[Outline]) -> list[bool]:
        """A project's name depends on the other sessions, since only some logs give the remote of a folder."""
        if not self.project:
            return [True] * len(outlines)
        rows = [(outline.started, outline.project, outline.repository) for outline in outlines]
        names = project_names(
            pl.DataFrame(rows, dict.fromkeys(("started", "project", "repository"), str), orient="row")
        )
        wanted = _as_spelt_in_tables(self.project)
        spellings = [[(text or "").lower() for text in (name, *row[1:])] for name, row in zip(names, rows, strict=True)]
        exact = [name == wanted or f"{folder}/".startswith(f"{wanted}/") for name, folder, _ in spellings]
        return exact if any(exact) else [any(wanted in text for text in texts) for texts in spellings]

    def needs(self, outlines: dict[Source, Outline]) -> set[Source]:
        """Those that it may keep; and those that share a call or an id with them, to settle which counts it.

        A session that opens with a copy begins at its first own call, which may be any of them.
        """
        places = zip(outlines.values(), self._in_project(list(outlines.values())), strict=True)
        kept = [o for o, inside in places if (inside or not o.project) and self._spans(o.started, o.ended)]
        calls, ids = {call for outline in kept for call in outline.requests}, {outline.session_id for outline in kept}
        return {source for source, o in outlines.items() if o.session_id in ids or not calls.isdisjoint(o.requests)}

    def keeps(self, built: list[Outline], others: list[Outline]) -> list[bool]:
        places = zip(built, self._in_project([*built, *others]), strict=False)
        return [inside and self._spans(outline.started, outline.started) for outline, inside in places]
