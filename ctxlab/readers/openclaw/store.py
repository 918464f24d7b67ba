"""OpenClaw's store, in which an event equals a line of the JSON form."""

import io
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from ctxlab.readers.agents import Format, Source
from ctxlab.readers.io.databases import open_database, select, table_names
from ctxlab.readers.io.files import expanded
from ctxlab.readers.io.records import MAX_LINE_BYTES, parse_records
from ctxlab.readers.io.values import Record, embedded
from ctxlab.readers.log import Log
from ctxlab.readers.openclaw.entries import Tree

ARCHIVES = ("session_transcript_archives", "session_transcript_cold_archives")


def _events(database: sqlite3.Connection, session: str, log: Log) -> Iterator[tuple[int, Record]]:
    """`line` counts events from 1. A retired session has none, and is one archive of lines."""
    rows = select(database, "transcript_events", "event_json event_zstd", "WHERE session_id = ? ORDER BY seq", session)
    line = 0
    for line, row in enumerate(rows, 1):
        packed = row.get("event_zstd")
        event = embedded(row.get("event_json") or (expanded(packed, MAX_LINE_BYTES) if type(packed) is bytes else None))
        if isinstance(event, dict):
            yield line, event
        else:
            log.problem("skipped an event that is damaged or too long", line)
    for table in () if line else ARCHIVES:
        for row in select(database, table, "archive_blob", "WHERE session_id = ? ORDER BY generation DESC", session):
            if isinstance(blob := row["archive_blob"], bytes):
                yield from parse_records(io.StringIO(expanded(blob, 8 * MAX_LINE_BYTES)), log.problem)
                return


def stored_sessions(path: Path) -> list[str]:
    with open_database(path) as database:
        present = table_names(database)
        queries = ["SELECT DISTINCT session_id FROM transcript_events"]
        queries += [
            f"SELECT session_id FROM {table} WHERE archive_blob NOTNULL" for table in ARCHIVES if table in present
        ]
        return [str(row[0]) for row in database.execute(" UNION ".join(queries))]


def read_store(source: Source, log: Log) -> None:
    with open_database(source.path) as database:
        log.feed(_events(database, source.session or "", log), Tree(log, log.thread()).handle)


STORE = Format("openclaw-store", read_store, tables=frozenset({"transcript_events"}), sessions=stored_sessions)
