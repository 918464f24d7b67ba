"""OpenCode's database and its exports. The database also holds logins, so only three tables are ever queried."""

import sqlite3
from pathlib import Path

from ctxlab.errors import ForeignFileError
from ctxlab.readers.agents import Format, Source
from ctxlab.readers.io.databases import open_database, select, table_names
from ctxlab.readers.io.documents import read_document
from ctxlab.readers.io.values import Record, embedded, mapping, mappings, string
from ctxlab.readers.log import MAIN, Log
from ctxlab.readers.opencode.messages import Conversation

SESSION_COLUMNS = "id parent_id directory title version"
VERSION_2 = "holds sessions of OpenCode 2, which ctxlab does not read yet"


def _rows(database: sqlite3.Connection, log: Log, table: str, key: str, value: object) -> list[Record]:
    found = []
    for row in select(database, table, "id data", f"WHERE {key} = ? ORDER BY time_created, id", value):
        if isinstance(data := embedded(row.get("data")), dict):
            found.append(data | {"id": row.get("id")})
        else:
            log.problem(f"skipped a {table} that is not JSON", log.line)
    return found


def _read_session(database: sqlite3.Connection, session: Record, log: Log, name: str) -> None:
    thread = log.thread(name)
    thread.cwd = string(session.get("directory"))
    thread.description = None if name == MAIN else string(session.get("title")) or None
    conversation = Conversation(log, thread, lambda message: _rows(database, log, "part", "message_id", message["id"]))
    conversation.read(_rows(database, log, "message", "session_id", session["id"]))
    children = select(database, "session", SESSION_COLUMNS, "WHERE parent_id = ? ORDER BY time_created", session["id"])
    for child in list(children):
        if str(child["id"]) not in (log.id, *log.threads):
            _read_session(database, child, log, str(child["id"]))


def read_store(source: Source, log: Log) -> None:
    log.id = source.session
    with open_database(source.path) as database:
        if "session_v2" in table_names(database):
            log.problem(f"the database also {VERSION_2}")
        for session in list(select(database, "session", SESSION_COLUMNS, "WHERE id = ?", source.session)):
            log.version = string(session.get("version")) or None
            _read_session(database, session, log, MAIN)


def stored_sessions(path: Path) -> list[str]:
    with open_database(path) as database:
        rows = list(select(database, "session", "id parent_id"))
        if not rows and "session_v2" in table_names(database):
            _refuse(path)
    ids = {row["id"] for row in rows}
    return [str(row["id"]) for row in rows if row.get("parent_id") not in ids]


def _refuse(path: Path) -> list[str]:
    raise ForeignFileError(f"{path}: {VERSION_2}")


def is_export(record: Record) -> bool:
    return isinstance(record.get("messages"), list) and string(mapping(record.get("info")).get("id")).startswith("ses")


def read_export(source: Source, log: Log) -> None:
    document = read_document(source.path, log, is_export)
    session = mapping(document.get("info"))
    log.id, log.version = string(session.get("id")), string(session.get("version")) or None
    log.thread().cwd = string(session.get("directory"))
    messages = [mapping(pair.get("info")) | {"parts": pair.get("parts")} for pair in mappings(document["messages"])]
    Conversation(log, log.thread(), lambda message: mappings(message["parts"])).read(messages)


STORE = Format("opencode-store", read_store, tables=frozenset({"session", "message", "part"}), sessions=stored_sessions)
STORE_2 = Format("opencode-2", read_store, tables=frozenset({"session_v2"}), sessions=_refuse)
EXPORT = Format("opencode-export", read_export, record=is_export)
