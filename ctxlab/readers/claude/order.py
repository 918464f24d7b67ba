"""Claude Code can write a record ahead of its parent, and a tool's result ahead of its call. Put them back."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from ctxlab.readers.io.values import Record, mapping, mappings, string

LOOKAHEAD = 64  # records; real files misplace one by up to 5
MAX_MOVES = 8  # of one record, so that records that name each other come out all the same


class _Waiting(Struct):
    line: int
    record: Record
    gives: set[str]
    needs: set[str]
    moves: int = 0


def _waiting(line: int, record: Record) -> _Waiting:
    parts = mappings(mapping(record.get("message")).get("content"))
    gives = {string(record.get("uuid")), *(string(part.get("id")) for part in parts)}
    needs = {string(record.get("parentUuid")), *(string(part.get("tool_use_id")) for part in parts)}
    return _Waiting(line, record, gives, needs - gives - {""})


def causes_first(records: Iterator[tuple[int, Record]]) -> Iterator[tuple[int, Record]]:
    """A record whose parent or call is nowhere near stays where it is."""
    unread = (_waiting(line, record) for line, record in records)
    ahead: deque[_Waiting] = deque()
    seen: set[str] = set()
    while (first := ahead.popleft() if ahead else next(unread, None)) is not None:
        if (missing := first.needs - seen) and first.moves < MAX_MOVES:
            ahead.extend(islice(unread, LOOKAHEAD - len(ahead)))
            if place := next((n for n, later in enumerate(ahead, 1) if missing & later.gives), 0):
                first.moves += 1
                ahead.insert(place, first)
                continue
        seen |= first.gives
        yield first.line, first.record
