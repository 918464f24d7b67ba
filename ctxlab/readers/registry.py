"""The agents, and their formats, told apart by content. docs/development.md shows how to add one."""

import re
from itertools import islice
from pathlib import Path

from ctxlab.errors import ForeignFileError, TranscriptError
from ctxlab.readers import atif, claude, codex, cursor, hermes, mini, openclaw, opencode
from ctxlab.readers.agents import Agent, Format, Source
from ctxlab.readers.io.databases import MAGIC, beside, open_database, table_names
from ctxlab.readers.io.files import Damage, file_state, open_text, reason
from ctxlab.readers.io.records import parse_records
from ctxlab.readers.io.values import Record, well_formed
from ctxlab.readers.log import Log
from ctxlab.readers.others import other_agent

AGENTS = {
    agent.name: agent
    for agent in (
        codex.AGENT,
        claude.AGENT,
        openclaw.AGENT,
        hermes.AGENT,
        cursor.AGENT,
        opencode.AGENT,
        mini.AGENT,
        atif.AGENT,
    )
}
FORMATS = {format.name: format for agent in AGENTS.values() for format in agent.formats}
OPENING = 8000  # characters
RECORDS_TO_TRY = 2000
_NOT_OURS = f"not a transcript of an agent that ctxlab reads ({', '.join(agent.title for agent in AGENTS.values())})"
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
    raise ForeignFileError(f"{path}: a SQLite database, but {_NOT_OURS}")


def detect(path: Path) -> Format:
    skipped: list[str] = []
    with open_text(path) as stream:
        try:
            opening = stream.read(OPENING)
            stream.seek(0)
        except Damage as error:
            raise TranscriptError(f"{path}: {reason(error)}") from error
        if opening.startswith(MAGIC.decode()):
            with path.open("rb") as raw:
                if raw.read(len(MAGIC)) != MAGIC:
                    raise TranscriptError(f"{path}: a compressed database; unpack it first")
            return _database_format(path)
        for format in FORMATS.values():
            if format.text and format.text(opening):
                return format
        if "\x00" in opening[:512] and '{"' not in opening[:512]:
            raise ForeignFileError(f"{path}: a binary file, {_NOT_OURS}")
        chat, found = bool(_CHAT_TEXT.search(opening)), False
        for _, record in islice(parse_records(stream, lambda message, _: skipped.append(message)), RECORDS_TO_TRY):
            if other := other_agent(record):
                raise ForeignFileError(f"{path}: a log of {other}, which ctxlab does not read")
            for format in FORMATS.values():
                if format.record and format.record(record):
                    return format
            for agent in AGENTS.values():
                if refusal := agent.refusal(record):
                    raise ForeignFileError(f"{path}: {refusal}")
            chat, found = chat or _is_chat(record), True
    if not (found or skipped):
        raise ForeignFileError(f"{path}: the file is empty")
    if not found and (cause := next((m for m in skipped if "limit of" in m or "damaged" in m), None)):
        raise TranscriptError(f"{path}: no readable record ({cause})")
    raise ForeignFileError(f"{path}: {_CHAT if chat else _NOT_OURS}")


def agent_of(source: Source) -> Agent:
    return next(agent for agent in AGENTS.values() if FORMATS[source.format] in agent.formats)


def sources_in(path: Path) -> list[Source]:
    format = detect(path)
    if format.sessions is None:
        return [Source(path, format.name)]
    return [Source(path, format.name, session) for session in format.sessions(path)]


def files_of(source: Source) -> list[Path]:
    """The files that the session is made of, its own first."""
    format = FORMATS[source.format]
    journal = [beside(source.path, "-wal")] if format.tables else []
    return [source.path, *journal, *(format.companions(source) if format.companions else ())]


def borrowed_by(source: Source) -> list[Path]:
    """The files of other sessions that reading this one opens."""
    format = FORMATS[source.format]
    return format.borrowed(source) if format.borrowed else []


def modified(source: Source) -> float:
    """A store in use changes only its -wal file. An empty one shows no more than that the store was opened."""
    journal = file_state(beside(source.path, "-wal")) if FORMATS[source.format].tables else None
    return max(source.path.stat().st_mtime, journal[1] / 1e9 if journal and journal[0] else 0)


def read(source: Source, log: Log) -> None:
    FORMATS[source.format].read(source, log)


def session_id(source: Source, log: Log) -> str:
    return source.session or log.id or well_formed(source.path.name.partition(".")[0])
