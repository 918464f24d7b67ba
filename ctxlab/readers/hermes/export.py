"""Hermes Agent's export, which has one session on each line, and its older JSON snapshots."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from ctxlab.readers.agents import Format, Source
from ctxlab.readers.hermes.store import set_totals, start_conversation
from ctxlab.readers.io.files import file_state, open_bytes
from ctxlab.readers.io.records import numbered_lines, read_records
from ctxlab.readers.io.values import embedded, mapping, mappings, string
from ctxlab.readers.log import MAIN, Log, Record


def _session_id(record: Record) -> str:
    return string(record.get("id") or record.get("session_id"))


def is_export(record: Record) -> bool:
    return isinstance(record.get("messages"), list) and "system_prompt" in record and bool(_session_id(record))


@lru_cache(maxsize=4)
def _places(path: Path, _state: object) -> dict[str, tuple[int, int]]:
    """Each session's line and offset, so that a history need not read an export again for each. Plain files only."""
    places: dict[str, tuple[int, int]] = {}
    with open_bytes(path) as stream:
        skipped: list[str] = []
        for number, line in numbered_lines(stream, lambda why, _: skipped.append(why)) if stream.seekable() else ():
            if skipped or not is_export(record := mapping(embedded(line))):
                return {}  # then it is read from the start, which reports what is wrong
            places.setdefault(_session_id(record), (number, stream.tell() - len(line)))
    return places


def exported_sessions(path: Path) -> list[str]:
    if places := _places(path, file_state(path)):
        return list(places)
    records = read_records(path, Log(path, lambda *_: None))
    return list(dict.fromkeys(_session_id(record) for _, record in records if is_export(record)))


def _exported(source: Source, log: Log) -> Iterable[tuple[int, Record]]:
    if (place := _places(source.path, file_state(source.path)).get(source.session or "")) is None:
        return read_records(source.path, log)
    with open_bytes(source.path) as stream:
        stream.seek(place[1])
        return [(place[0], mapping(embedded(stream.readline())))]


def read_export(source: Source, log: Log) -> None:
    log.id = source.session
    for line, session in _exported(source, log):
        if is_export(session) and _session_id(session) == source.session:
            conversation = start_conversation(session, log, MAIN)
            log.feed([(line, row) for row in mappings(session["messages"])], conversation.handle)
            conversation.finish()
            set_totals(conversation, [session])
            return


FORMAT = Format(
    "hermes-export",
    "hermes",
    read_export,
    record=is_export,
    sessions=exported_sessions,
    shared_id=lambda source: source.session,
)
