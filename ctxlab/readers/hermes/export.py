"""Hermes Agent's export, which has one session on each line, and its older JSON snapshots."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from ctxlab.readers.agents import Format, Source
from ctxlab.readers.hermes.store import set_totals, start_conversation
from ctxlab.readers.io.files import file_state, open_text
from ctxlab.readers.io.records import numbered_lines
from ctxlab.readers.io.values import Record, embedded, mapping, mappings, string
from ctxlab.readers.log import MAIN, Log


def _session_id(record: Record) -> str:
    return string(record.get("id") or record.get("session_id"))


def is_export(record: Record) -> bool:
    return isinstance(record.get("messages"), list) and "system_prompt" in record and bool(_session_id(record))


@lru_cache(maxsize=4)
def _places(path: Path, _state: object) -> dict[str, tuple[int, int]]:
    """Each session's line and offset, so that a history need not parse an export again for each."""
    places: dict[str, tuple[int, int]] = {}
    with open_text(path) as stream:
        skipped, offset = list[str](), 0
        for number, line in numbered_lines(stream, lambda why, _: skipped.append(why)):
            if not is_export(record := mapping(embedded(line))):
                return {}  # then it is read from the start, which reports what is wrong
            places.setdefault(_session_id(record), (number, offset))
            offset = stream.tell()
    return {} if skipped else places


def exported_sessions(path: Path) -> list[str]:
    if places := _places(path, file_state(path)):
        return list(places)
    records = Log(path, lambda *_: None).records(path)
    return list(dict.fromkeys(_session_id(record) for _, record in records if is_export(record)))


def _exported(source: Source, log: Log) -> Iterable[tuple[int, Record]]:
    if (place := _places(source.path, file_state(source.path)).get(source.session or "")) is None:
        return log.records(source.path)
    with open_text(source.path) as stream:
        stream.seek(place[1])
        return [(place[0], mapping(embedded(next(numbered_lines(stream, log.problem), (0, ""))[1])))]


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
    read_export,
    record=is_export,
    sessions=exported_sessions,
    shared_id=lambda source: source.session,
)
