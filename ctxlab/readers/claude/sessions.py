"""Claude Code session files, with those of their subagents."""

import re
from functools import partial
from pathlib import Path

from ctxlab.readers.agents import Format, Source
from ctxlab.readers.claude import family
from ctxlab.readers.claude.billing import service_of, usage_of
from ctxlab.readers.claude.conversation import Conversation
from ctxlab.readers.claude.order import causes_first
from ctxlab.readers.claude.responses import Response
from ctxlab.readers.claude.stream import Stream, is_row
from ctxlab.readers.content import content_block
from ctxlab.readers.events import Request
from ctxlab.readers.io.values import Record, mapping, mappings, seconds, string
from ctxlab.readers.log import MAIN, Log
from ctxlab.tables.prices import Service

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class SessionFile:
    """Hands each record to its thread. Version 1.0 logs subagents among the main thread's records."""

    def __init__(self, log: Log, name: str, summarisers: list[Request]) -> None:
        self.log = log
        self.own = Conversation(log, log.thread(name), summarisers)
        self.stream = Stream(log, self.own)
        self.named = stem if UUID.fullmatch(stem := family.stem(log.file)) else None
        self.sidechain: bool | None = None  # whether the file's own records are marked as a sidechain
        self.inline: dict[str, Conversation] = {}
        self.latest: Conversation | None = None
        self.tasks: dict[int, tuple[str, str, int | None]] = {}  # by the hash of the prompt
        self.agents: dict[str, str] = {}  # by tool call id

    def handle(self, record: Record) -> None:
        self.log.time = seconds(record.get("timestamp")) or self.log.time
        if is_row(record):
            self.stream.handle(record)
            return
        if self.sidechain is None and record.get("type") in ("user", "assistant"):
            self.sidechain = record.get("isSidechain") is True
        if record.get("isSidechain") is True and self.sidechain is False:
            self._inline(record).handle(record)
            return
        if self.own.thread.name == MAIN and (session := string(record.get("sessionId"))):
            agent = string(record.get("agentId")) if self.sidechain else ""
            # A resumed session opens with records that carry its predecessor's id; its file has its own.
            self.log.id = f"{session}/{agent}" if agent else self.named or session
            self.log.version = string(record.get("version")) or self.log.version
        for part in mappings(mapping(record.get("message")).get("content")):
            if part.get("name") == "Task":
                task = mapping(part.get("input"))
                details = string(part.get("id")), string(task.get("description")), self.log.line
                self.tasks[hash(string(task.get("prompt")))] = details
            elif agent := self.agents.get(string(part.get("tool_use_id")), ""):
                record["toolUseResult"] = {"agentId": agent}
        self.own.handle(record)

    def _inline(self, record: Record) -> Conversation:
        parent = string(record.get("parentUuid"))
        conversation = self.inline.get(parent) or (self.latest if parent else None)
        if conversation is None:
            name = string(record.get("agentId")) or f"sidechain-{len(self.log.threads)}"
            conversation = Conversation(self.log, self.log.thread(name), [])
            prompt = content_block("prompt", mapping(record.get("message")).get("content"), None).text
            if task := self.tasks.get(hash(prompt)):
                call_id, conversation.thread.description, self.log.spawned[name] = task
                self.agents[call_id] = name
        self.latest = self.inline[string(record.get("uuid"))] = conversation
        return conversation


def _read_summariser(path: Path, log: Log, found: list[Request]) -> None:
    """An `agent-acompact` file ends with the summarising call. What precedes it repeats the main thread."""
    calls = [record for _, record in log.records(path) if record.get("type") == "assistant"]
    message = mapping(calls[-1].get("message")) if calls else {}
    if usage := usage_of(mapping(message.get("usage")), bool(message.get("stop_reason"))):
        model, call_id = string(message.get("model")) or None, Response(calls[-1]).call_id(calls[-1])
        service = service_of(mapping(message.get("usage")), Service())
        found.append(Request(model, usage, call_id, "compaction", service, time=seconds(calls[-1].get("timestamp"))))


def _read_subagent(path: Path, log: Log) -> None:
    name = family.stem(path).removeprefix("agent-")
    meta = family.meta(path)
    log.thread(name).description = string(meta.get("description") or meta.get("agentType")) or None
    log.feed(causes_first(log.records(path)), SessionFile(log, name, []).handle)


def read(source: Source, log: Log) -> None:
    companions = [] if log.shallow else family.companions(source)
    summarisers: list[Request] = []
    for path in companions:
        if path.name.startswith("agent-acompact"):
            log.include(path, partial(_read_summariser, path, log, summarisers))
    log.feed(causes_first(log.records(source.path)), SessionFile(log, MAIN, summarisers).handle)
    for request in summarisers:  # summaries that no boundary in the main thread used were paid for all the same
        log.line, log.time = None, request.time
        log.thread(f"summariser-{len(log.threads)}").request(request)
    for path in sorted(companions, key=family.is_fork):  # an original comes before its copies
        if not path.name.startswith("agent-acompact"):
            log.include(path, partial(_read_subagent, path, log))
    log.mark_copies()


def recognises(record: Record) -> bool:
    spoken = record.get("type") in ("user", "assistant") and isinstance(record.get("message"), dict)
    return spoken and not _is_audited(record)


def _is_audited(record: Record) -> bool:
    return "_audit_timestamp" in record or "_audit_hmac" in record


def _desktop_folder(source: Source) -> str | None:
    above = source.path.parents
    return str(above[3]) if len(above) > 3 and above[2].name == ".claude" else None


FORMAT = Format(
    "claude",
    read,
    record=recognises,
    companions=family.companions,
    borrowed=lambda source: list(map(family.meta_file, family.companions(source))),
    shared_id=_desktop_folder,
)
# The desktop app's copy of a session, with early output counts. It is read only where the transcript is gone.
AUDIT = Format("claude-audit", read, record=_is_audited, shared_id=lambda source: str(source.path.parent))
