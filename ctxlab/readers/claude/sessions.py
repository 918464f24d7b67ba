"""Claude Code session files: a tree of records, read in file order."""

import re
from functools import partial
from pathlib import Path

from msgspec import Struct

from ctxlab.readers.agents import Format, Source
from ctxlab.readers.claude import family
from ctxlab.readers.claude.billing import service_of, stated_totals, stated_window, usage_of, window_of
from ctxlab.readers.claude.blocks import attachment_blocks, result_block, tool_definitions, user_blocks
from ctxlab.readers.content import content_block
from ctxlab.readers.events import Block, Request, Service
from ctxlab.readers.io.records import first_record
from ctxlab.readers.io.values import Record, mapping, mappings, required, seconds, sequence, string
from ctxlab.readers.log import MAIN, Log, Thread
from ctxlab.readers.tools import call_block

BOOKKEEPING = re.compile(
    r"progress|summary|file-history-.*|queue-operation|last-prompt|.*-title|.*mode|pr-link|api-request.*"
    r"|tools-used|call-started|atis-latch|agent-.*|tag"
)
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
CLEARED = "[Old tool result content cleared]"
COMPACTION_SECONDS = 600  # how long before its boundary a summarising call may be logged


class Place(Struct):
    """The window as it stood after a record, and the prompt that it was answering."""

    window: list[Block]
    length: int
    prompt: int


class Conversation:
    """The records of one thread."""

    def __init__(self, log: Log, thread: Thread, summarisers: list[Request]) -> None:
        self.log, self.thread, self.summarisers = log, thread, summarisers
        self.model: str | None = None
        self.places: dict[str, Place] = {}
        self.blocks: dict[str, list[Block]] = {}
        self.passes: dict[str, list[Request]] = {}  # by message id; an advisor splits a response into several
        self.stopped: set[str] = set()
        self.tools: dict[str | None, str | None] = {}
        self.prompt = self.prompts = 0
        self.command: Block | None = None  # a slash command, which is a prompt only if it reaches the model
        self.preserved: list[Block] = []
        self.snapshots: dict[str, int] = {}

    def handle(self, record: Record) -> None:
        kind, uuid = record.get("type"), string(record.get("uuid"))
        if uuid in self.places:
            return  # a resumed session can write its records again
        parent = self.places.get(string(record.get("parentUuid")))
        if not self.places and uuid:
            self.thread.starts_midway = bool(record.get("parentUuid"))
        self.thread.cwd = string(record.get("cwd")) or self.thread.cwd
        window, length = self.thread.window, len(self.thread.window)
        if kind == "assistant":
            self._assistant(record)
        elif kind == "user":
            self._user(record, parent)
        elif kind == "attachment":
            self._attachment(record)
        elif kind == "system":
            self._system(record)
        elif kind == "content-replacement":
            swaps = mappings(record.get("replacements"))
            self.thread.shorten({string(swap.get("toolUseId")): string(swap.get("replacement")) for swap in swaps})
        elif kind in ("cost-state", "result"):
            self.thread.limit = stated_window(record, self.model) or self.thread.limit
            if self.thread.name == MAIN:
                self.log.stated |= stated_totals(record)
        elif not BOOKKEEPING.fullmatch(string(kind)):
            self.log.unknown[string(kind)] += 1
        if not uuid:
            return
        if window is self.thread.window:
            self.blocks[uuid] = window[length:]
        if parent and parent.prompt != self.prompt and kind not in ("user", "assistant"):
            self.places[uuid] = parent  # a rewind may begin with bookkeeping
        else:
            self.places[uuid] = Place(self.thread.window, len(self.thread.window), self.prompt)

    def _assistant(self, record: Record) -> None:
        message = required(record, "message")
        model = string(message.get("model")) or None
        if model == "<synthetic>":
            return
        self._restore_preserved()
        self.model, self.command = model, None
        key = string(message.get("id") or record.get("requestId") or record.get("uuid")) or f"line {self.log.line}"
        if message.get("stop_reason"):
            self.stopped.add(key)
        self._bill(key, mapping(message.get("usage")))
        content = message.get("content")
        for part in [{"type": "text", "text": content}] if isinstance(content, str) else mappings(content):
            kind = string(part.get("type"))
            if kind.endswith("tool_use"):
                block = call_block(string(part.get("name")), string(part.get("id")) or None, part.get("input"))
                self.tools[block.call_id] = block.tool
            elif kind.endswith("thinking"):
                block = Block("reasoning", string(part.get("thinking")))
            elif kind.endswith("tool_result"):
                block = Block("tool_output", call_id=string(part.get("tool_use_id")) or None, opaque=True)
            else:
                block = Block("message", string(part.get("text")))
            self.thread.add(block)

    def _bill(self, key: str, usage: Record) -> None:
        """Every line of a response repeats its usage, and the last is the most complete."""
        iterations, requests = mappings(usage.get("iterations")), self.passes.setdefault(key, [])
        for n, fields in enumerate(iterations if len(iterations) > 1 else [usage]):
            advice = fields.get("type") == "advisor_message"
            if n == len(requests):
                thread = self.log.thread(f"{self.thread.name}/advisor" if advice else self.thread.name)
                requests.append(thread.request(Request(id=f"{key}/{n}" if n else key)))
            requests[n].model = string(fields.get("model")) or self.model
            requests[n].kind = "compaction" if fields.get("type") == "compaction" else "turn"
            requests[n].service = service_of(fields if advice else usage | fields, requests[n].service)
            requests[n].usage = usage_of(fields, key in self.stopped) or requests[n].usage

    def _user(self, record: Record, parent: Place | None) -> None:
        content = required(record, "message").get("content")
        results = [part for part in mappings(content) if part.get("type") == "tool_result"]
        if results:
            for result in results:
                self._result(result, mapping(record.get("toolUseResult")))
            content = [part for part in mappings(content) if part.get("type") != "tool_result"]
        elif record.get("isCompactSummary"):
            self.thread.add(content_block("summary", content, self.model))
            self._restore_preserved()
            return
        elif parent and parent.prompt != self.prompt:
            self.prompt = parent.prompt
            self.thread.rewrite(parent.window[: parent.length], "rewind")
        elif record.get("parentUuid", "") is None and self.thread.requests:
            self.thread.rewrite([], "rewind")
        origin = mapping(record.get("origin")).get("kind")
        typed = not (results or record.get("isMeta") or origin not in (None, "human", "channel"))
        for block in user_blocks(content, "prompt" if typed else "skills" if self.command else "injected", self.model):
            if block.kind == "prompt":
                self.prompts += 1
                self.prompt = self.prompts
                self.command = block if block.text.startswith("<command-") else None
            elif block.text.startswith("<local-command-std"):
                self._was_local()
            self.thread.add(block)

    def _was_local(self) -> None:
        if self.command is not None:
            self.command.kind, self.command = "injected", None

    def _result(self, result: Record, details: Record) -> None:
        block = result_block(result, self.tools.get(string(result.get("tool_use_id"))), details, self.model)
        if agent := string(details.get("agentId")):
            self.log.spawned.setdefault(agent, self.log.line if self.thread.name == MAIN else None)
            block.agent = None if details.get("isAsync") else agent
        self.thread.add(block)

    def _attachment(self, record: Record) -> None:
        attachment = required(record, "attachment")
        if attachment.get("type") == "prompt_snapshot":
            system = "\n".join(map(string, sequence(attachment.get("systemPrompt"))))
            self._snapshot("system_prompt", [Block("system_prompt", system)] if system else [])
            self._snapshot("tool_definitions", tool_definitions(attachment.get("tools")))
            return
        if attachment.get("type") == "model":
            self.thread.limit = window_of(string(mapping(attachment.get("identity")).get("modelId")))
        blocks = attachment_blocks(record, self.model)
        if blocks is None:
            self.log.unknown[f"attachment/{string(attachment.get('type'))}"] += 1
        for block in blocks or ():
            self.thread.add(block)

    def _snapshot(self, kind: str, blocks: list[Block]) -> None:
        version = hash(tuple(block.text for block in blocks))
        if not blocks or self.snapshots.get(kind) == version:
            return
        if kind in self.snapshots:
            self.thread.repin([block for block in self.thread.pinned if block.kind != kind] + blocks)
        else:
            for block in blocks:
                self.thread.pin(block)
        self.snapshots[kind] = version

    def _system(self, record: Record) -> None:
        subtype = record.get("subtype")
        if subtype == "compact_boundary":
            self._compact(mapping(record.get("compactMetadata")))
        elif subtype == "microcompact_boundary":
            cleared = sequence(mapping(record.get("microcompactMetadata")).get("compactedToolIds"))
            self.thread.shorten(dict.fromkeys(map(string, cleared), CLEARED))
        elif subtype == "local_command":
            self._was_local()

    def _compact(self, metadata: Record) -> None:
        now = self.log.time or 0
        if found := [call for call in self.summarisers if 0 <= now - (call.time or 0) + 5 < COMPACTION_SECONDS]:
            self.summarisers.remove(found[-1])
            self.thread.request(found[-1])
        uuids = [string(uuid) for uuid in sequence(mapping(metadata.get("preservedMessages")).get("uuids"))]
        self.preserved = [block for uuid in uuids for block in self.blocks.get(uuid, ())]
        segment = mapping(metadata.get("preservedSegment"))
        head, tail = (self.blocks.get(string(segment.get(end))) for end in ("headUuid", "tailUuid"))
        if not uuids and head:
            last = tail[-1].serial if tail else self.thread.blocks
            self.preserved = [block for block in self.thread.window if head[0].serial <= block.serial <= last]
        self.thread.rewrite(self.preserved, "summary")

    def _restore_preserved(self) -> None:
        """Messages that survive a compaction follow its summary."""
        if self.preserved:
            kept, self.preserved = self.preserved, []
            self.thread.rewrite(self.thread.window[len(kept) :] + kept, None)


class SessionFile:
    """Hands each record to its thread. Version 1.0 logs subagents among the main thread's records."""

    def __init__(self, log: Log, name: str, summarisers: list[Request]) -> None:
        self.log = log
        self.own = Conversation(log, log.thread(name), summarisers)
        self.named = stem if UUID.fullmatch(stem := family.stem(log.file)) else None
        self.sidechain: bool | None = None  # whether the file's own records are marked as a sidechain
        self.inline: dict[str, Conversation] = {}
        self.latest: Conversation | None = None
        self.tasks: dict[int, tuple[str, str, int | None]] = {}  # by the hash of the prompt
        self.agents: dict[str, str] = {}  # by tool call id

    def handle(self, record: Record) -> None:
        self.log.time = seconds(record.get("timestamp")) or self.log.time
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
        model, call_id = string(message.get("model")) or None, string(message.get("id")) or None
        service = service_of(mapping(message.get("usage")), Service())
        found.append(Request(model, usage, call_id, "compaction", service, time=seconds(calls[-1].get("timestamp"))))


def _read_subagent(path: Path, log: Log) -> None:
    name = family.stem(path).removeprefix("agent-")
    meta = first_record(path.with_name(f"agent-{name}.meta.json"))
    log.thread(name).description = string(meta.get("description") or meta.get("agentType")) or None
    log.feed(log.records(path), SessionFile(log, name, []).handle)


def read(source: Source, log: Log) -> None:
    companions = [] if log.shallow else family.companions(source)
    summarisers: list[Request] = []
    for path in companions:
        if path.name.startswith("agent-acompact"):
            log.include(path, partial(_read_summariser, path, log, summarisers))
    log.feed(log.records(source.path), SessionFile(log, MAIN, summarisers).handle)
    for request in summarisers:  # summaries that no boundary in the main thread used were paid for all the same
        log.line, log.time = None, request.time
        log.thread(f"summariser-{len(log.threads)}").request(request)
    for path in companions:
        if not path.name.startswith("agent-acompact"):
            log.include(path, partial(_read_subagent, path, log))


def recognises(record: Record) -> bool:
    return record.get("type") in ("user", "assistant") and isinstance(record.get("message"), dict)


FORMAT = Format(
    "claude",
    read,
    record=recognises,
    companions=family.companions,
)
