"""The formats, told apart by content. To add an agent, write a reader and add its Format here."""

import re
from itertools import islice
from pathlib import Path

from ctxlab.errors import TranscriptError
from ctxlab.readers.agents import Format, Source
from ctxlab.readers.claude import sessions as claude
from ctxlab.readers.codex import rollouts as codex
from ctxlab.readers.cursor import cli as cursor_cli
from ctxlab.readers.cursor import editor as cursor_editor
from ctxlab.readers.cursor import transcripts as cursor_transcripts
from ctxlab.readers.hermes import export as hermes_export
from ctxlab.readers.hermes import store as hermes
from ctxlab.readers.io.databases import MAGIC, beside, open_database, table_names
from ctxlab.readers.io.files import DAMAGE, open_bytes, reason
from ctxlab.readers.io.records import parse_records
from ctxlab.readers.io.values import well_formed
from ctxlab.readers.log import Log, Record
from ctxlab.readers.openclaw import entries as openclaw

# Where one session is in several stores, the earlier format tells more.
FORMATS = {
    format.name: format
    for format in (
        codex.FORMAT,
        claude.FORMAT,
        openclaw.STORE,
        openclaw.LINES,
        hermes.STORE,
        hermes_export.FORMAT,
        cursor_cli.FORMAT,
        cursor_editor.FORMAT,
        cursor_transcripts.LINES,
        cursor_transcripts.TEXT,
    )
}
AGENTS = {"codex": "Codex", "claude": "Claude Code", "cursor": "Cursor", "openclaw": "OpenClaw", "hermes": "Hermes"}
RECORDS_TO_TRY = 2000
_NOT_OURS = f"not a transcript of {', '.join(list(AGENTS.values())[:-1])} or {list(AGENTS.values())[-1]}"
_CHAT = "a chat export, which has no tool calls or usage; use the agent's own session file (see `ctxlab list`)"
_CHAT_TEXT = re.compile(r"^(\*\*User\*\*|#+ User|(user|human|you):)", re.MULTILINE | re.IGNORECASE)


def _is_chat(record: Record) -> bool:
    return bool(record.keys() & {"messages", "mapping", "chat_messages"}) or record.keys() >= {"role", "content"}


def _database_format(path: Path) -> Format:
    with open_database(path) as database:
        tables = table_names(database)
    for format in FORMATS.values():
        if format.tables and format.tables <= tables:
            return format
    raise TranscriptError(f"{path}: a SQLite database, but {_NOT_OURS}")


def detect(path: Path) -> Format:
    skipped: list[str] = []
    with open_bytes(path) as stream:
        try:
            head = stream.peek()
        except DAMAGE as error:
            raise TranscriptError(f"{path}: {reason(error)}") from error
        if head.startswith(MAGIC):
            with path.open("rb") as raw:
                if raw.read(len(MAGIC)) != MAGIC:
                    raise TranscriptError(f"{path}: a compressed database; unpack it first")
            return _database_format(path)
        opening = head[:20_000].decode(errors="replace").replace("\r", "")
        for format in FORMATS.values():
            if format.text and format.text(opening):
                return format
        if b"\x00" in head[:512] and b'{"' not in head[:512]:
            raise TranscriptError(f"{path}: a binary file, {_NOT_OURS}")
        chat, found = bool(_CHAT_TEXT.search(opening)), False
        for _, record in islice(parse_records(stream, lambda message, _: skipped.append(message)), RECORDS_TO_TRY):
            for format in FORMATS.values():
                if format.record and format.record(record):
                    return format
            chat, found = chat or _is_chat(record), True
    if not (found or skipped):
        raise TranscriptError(f"{path}: the file is empty")
    if not found and (cause := next((m for m in skipped if "limit of" in m or "damaged" in m), None)):
        raise TranscriptError(f"{path}: no readable record ({cause})")
    raise TranscriptError(f"{path}: {_CHAT if chat else _NOT_OURS}")


def sources_in(path: Path) -> list[Source]:
    format = detect(path)
    if format.sessions is None:
        return [Source(path, format.name)]
    return [Source(path, format.name, session) for session in format.sessions(path)]


def files_of(source: Source) -> list[Path]:
    """Every file that reading the source opens, its own first."""
    format = FORMATS[source.format]
    journal = [beside(source.path, "-wal")] if format.tables else []
    return [source.path, *journal, *(format.companions(source) if format.companions else ())]


def read(source: Source, log: Log) -> None:
    FORMATS[source.format].read(source, log)


def session_id(source: Source, log: Log) -> str:
    return source.session or log.id or well_formed(source.path.name.partition(".")[0])
