"""Which sessions a filter needs built. Reading a log for its outline takes a fifth of the time of building it."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec

from ctxlab.readers import registry
from ctxlab.readers.agents import Source
from ctxlab.readers.events import Block, Event, Request
from ctxlab.readers.log import Log, Thread


class Outline(msgspec.Struct):
    session_id: str
    first_day: str
    last_day: str
    places: str  # its folders and its remote; empty if the log does not state them
    requests: list[str]


def read_outline(source: Source) -> bytes:
    requests: list[Request] = []
    folders: set[str] = set()

    def listen(_: Thread, event: Event) -> None:
        if isinstance(event, Request):
            requests.append(event)
        elif isinstance(event, Block):
            folders.add(event.cwd)
            event.release()

    registry.read(source, log := Log(source.path, listen))
    days = [datetime.fromtimestamp(request.time, UTC).date().isoformat() for request in requests if request.time]
    places = "\n".join([*folders, log.remote]) if any(folders) else ""
    ids = [request.id for request in requests if request.id]
    outline = Outline(registry.session_id(source, log), min(days, default=""), max(days, default=""), places, ids)
    return msgspec.msgpack.encode(outline)


def outline_of(row: dict[str, Any], requests: list[str]) -> Outline:
    """Of a session that is already built."""
    return Outline(row["session_id"], (row["started"] or "")[:10], (row["ended"] or "")[:10], _places(row), requests)


def _places(row: dict[str, Any]) -> str:
    return f"{row['project'] or ''}\n{row['repository'] or ''}"


@dataclass(frozen=True)
class Filter:
    since: str | None = None
    until: str | None = None
    project: str | None = None

    def __bool__(self) -> bool:
        return bool(self.since or self.until or self.project)

    def _spans(self, first: str, last: str) -> bool:
        return not (self.since or self.until) or bool(
            first and last >= (self.since or last) and first <= (self.until or first)
        )

    def keeps(self, row: dict[str, Any]) -> bool:
        day = (row["started"] or "")[:10]
        return self._spans(day, day) and (self.project or "").lower() in _places(row).lower()

    def _may_keep(self, outline: Outline) -> bool:
        """A session that opens with a copy begins at its first own call, which may be any of them."""
        places = outline.places.replace("\\", "/").lower()
        return self._spans(outline.first_day, outline.last_day) and (
            not places or (self.project or "").lower() in places
        )

    def needs(self, outlines: dict[Source, Outline]) -> set[Source]:
        """Those that it may keep; and those that share a call or an id with them, to settle which counts it."""
        kept = [outline for outline in outlines.values() if self._may_keep(outline)]
        calls, ids = {call for outline in kept for call in outline.requests}, {outline.session_id for outline in kept}
        return {source for source, o in outlines.items() if o.session_id in ids or not calls.isdisjoint(o.requests)}
