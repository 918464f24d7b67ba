"""The Cursor CLI's store.db: messages as blobs, and protobuf roots that list them in order."""

import sqlite3

from ctxlab.readers.agents import Format, Source
from ctxlab.readers.cursor.messages import Messages, root_of
from ctxlab.readers.io.databases import open_database
from ctxlab.readers.io.values import Record, embedded, mapping, seconds, string
from ctxlab.readers.log import Log


def _metadata(database: sqlite3.Connection) -> Record:
    row = database.execute("SELECT value FROM meta WHERE key = '0'").fetchone()
    value = row[0] if row else ""
    try:
        return mapping(embedded(bytes.fromhex(value)))
    except (ValueError, TypeError):
        return mapping(embedded(value))


def read(source: Source, log: Log) -> None:
    with open_database(source.path) as database:

        def message(key: str) -> Record:
            row = database.execute("SELECT data FROM blobs WHERE id = ?", (key,)).fetchone()
            return mapping(embedded(row[0])) if row else {}

        meta = _metadata(database)
        log.id, log.time = string(meta.get("agentId")), seconds(meta.get("createdAt"))
        blobs = database.execute("SELECT id, data FROM blobs WHERE substr(data, 1, 2) = x'0a20' ORDER BY rowid")
        roots = {key: root for key, data in blobs if (root := root_of(data))}
        newest = roots.get(meta.get("latestRootBlobId")) or max(
            roots.values(), key=lambda r: len(r.messages), default=None
        )
        if newest is not None:
            Messages(message, log, string(meta.get("lastUsedModel")) or None).read(list(roots.values()), newest)


FORMAT = Format(
    "cursor-cli",
    read,
    tables=frozenset({"meta", "blobs"}),
    shared_id=lambda source: source.path.parent.name,
)
