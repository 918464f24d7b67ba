"""The JSON Lines sessions of OpenClaw and pi: a tree of entries."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ctxlab.readers.agents import Format, Source
from ctxlab.readers.content import content_block
from ctxlab.readers.events import MODEL_KINDS, Block, Output, ReadFile, Shell
from ctxlab.readers.io.records import first_record
from ctxlab.readers.io.values import Record, count, integer, mapping, mappings, required, seconds, sequence, string
from ctxlab.readers.log import MAIN, Log, Thread, stub
from ctxlab.readers.openclaw import family
from ctxlab.readers.openclaw.billing import Biller, mark_subagent_totals, usage_of
from ctxlab.readers.openclaw.system import System, patched
from ctxlab.readers.openclaw.tools import TOOLS, without_footer

BOOKKEEPING = ("model_change", "thinking_level_change", "label", "session_info", "usage")
OWN_MESSAGES = ("delivery-mirror", "gateway-injected")


@dataclass(eq=False)
class Entry:
    parent: "Entry | None"
    blocks: list[Block] = field(default_factory=list)
    restarts: bool = False  # a compaction or a reset
    first_kept: "Entry | None" = None
    edits: "Entry | None" = None  # the entry whose blocks it replaces with `replacement`
    replacement: list[Block] = field(default_factory=list)
    system: System = field(default_factory=dict)


class Tree:
    def __init__(self, log: Log, thread: Thread) -> None:
        self.log, self.thread = log, thread
        self.entries: dict[str, Entry] = {}
        self.in_order: list[Entry] = []  # version 1 has no ids, and counts entries instead
        self.leaf: Entry | None = None
        self.biller = Biller(thread)
        self.system: System = {}
        self.calls: dict[str | None, bool] = {}  # whether each tool call is a read
        self.stubs: dict[Block, Block] = {}
        self.frozen: dict[str, int] = {}

    def handle(self, record: Record) -> None:
        kind, key = record.get("type"), string(record.get("id"))
        if kind != "session" and key in self.entries:
            return
        self.log.time = seconds(record.get("timestamp")) or self.log.time
        parent = self.entries.get(string(record.get("parentId")), self.leaf)
        if record.get("parentId", "") is None and kind == "message":
            parent = None
        entry = Entry(parent, system=parent.system if parent else {})
        self.in_order.append(entry)
        if kind == "session":
            self._header(record)
            return
        if key:
            self.entries[key] = entry
        self.biller.note(record)
        if kind in BOOKKEEPING and parent is not self.leaf:
            return  # another branch, which matters only once something is said on it
        if self.leaf is not None and parent is not self.leaf and (window := self._window(parent)) != self.thread.window:
            self.thread.rewrite(window, "rewind")
        self.leaf = entry
        self._instruct(entry, record)
        if kind in ("compaction", "reset"):
            self._restart(entry, record)
        elif kind == "context_edit":
            self._edit(entry, record)
        elif kind == "custom":
            self._freeze(mapping(record.get("data")))
        else:
            entry.blocks = self._blocks(record)
            for block in entry.blocks:
                self.thread.add(block)

    def _header(self, record: Record) -> None:
        self.thread.cwd = string(record.get("cwd"))
        if self.thread.name == MAIN:
            self.log.id, self.log.version = string(record.get("id")), f"format {count(record.get('version')) or 1}"

    def _instruct(self, entry: Entry, record: Record) -> None:
        """Pin the system prompt and tools that hold from this entry on."""
        if (message := mapping(record.get("message"))).get("role") == "system":
            entry.system = patched(entry.system, message)
        elif checkpoint := mapping(record.get("systemMessage")):
            entry.system = patched(entry.system, checkpoint, whole=True)
        if entry.system is self.system:
            return
        self.system, blocks = entry.system, [block for block, _ in entry.system.values()]
        if not self.thread.pinned and all(block.serial < 0 for block in blocks):
            for block in blocks:
                self.thread.pin(block)
        elif set(blocks) != set(self.thread.pinned):
            self.thread.repin(blocks)

    def _edit(self, entry: Entry, record: Record) -> None:
        entry.edits = self.entries.get(string(record.get("targetId")))
        if entry.edits and entry.edits.blocks:
            entry.replacement = self._replacement(entry.edits.blocks[0], record.get("replacement"))
        if (window := self._window(entry)) != self.thread.window:
            self.thread.rewrite(window, "cleared")

    def _replacement(self, original: Block, content: Any) -> list[Block]:
        if content is None:
            return []
        text = content_block("message", mapping(content).get("content", content), self.biller.model).text
        return [Block("message", text, shortens=original) if original.kind in MODEL_KINDS else stub(original, text)]

    def _window(self, entry: Entry | None) -> list[Block]:
        """What a call after this entry sees: the newest summary, the entries that it kept, and those since."""
        path: list[Entry] = []
        restart: Entry | None = None
        while entry is not None:
            if not entry.restarts:
                path.append(entry)
            elif restart is None:
                restart = entry
            if restart is not None and restart.first_kept in (None, entry):
                break
            entry = entry.parent
        path.reverse()
        edited = {step.edits: step.replacement for step in path if step.edits}
        blocks = [block for step in ([restart] if restart else []) + path for block in edited.get(step, step.blocks)]
        return [self.stubs.get(block, block) for block in blocks]

    def _restart(self, entry: Entry, record: Record) -> None:
        entry.restarts = True
        if record["type"] == "compaction":
            entry.blocks = [Block("summary", string(record.get("summary")))]
            index = integer(record.get("firstKeptEntryIndex"))
            by_index = self.in_order[index] if index is not None and 0 <= index < len(self.in_order) else None
            entry.first_kept = self.entries.get(string(record.get("firstKeptEntryId")), by_index)
        self.thread.rewrite(self._window(entry), "summary" if entry.blocks else "cleared")

    def _freeze(self, data: Record) -> None:
        """OpenClaw notes the results that it sends shorter than it stored them. Ids may lack their underscore."""
        texts = {
            string(result.get("key")).removeprefix("tool:").rpartition(":")[0].replace("_", ""): text
            for result in mappings(data.get("frozenToolResults"))
            if (text := "\n".join(map(string, sequence(result.get("texts")))))
        }
        changed = {key: text for key, text in texts.items() if self.frozen.get(key) != hash(text)}
        if not changed:
            return
        window = list(self.thread.window)
        for n, block in enumerate(window):
            if block.kind == "tool_output" and (key := (block.call_id or "").replace("_", "")) in changed:
                original = block.shortens or block
                window[n] = self.stubs[original] = stub(original, changed[key])
                self.frozen[key] = hash(changed[key])
        if window != self.thread.window:
            self.thread.rewrite(window, "cleared")

    def _blocks(self, record: Record) -> list[Block]:
        kind = record.get("type")
        if kind == "custom_message":
            return [content_block("injected", record.get("content"), self.biller.model)]
        if kind == "branch_summary":
            return [Block("summary", string(record.get("summary")))]
        if kind != "message":
            if kind not in BOOKKEEPING:
                self.log.unknown[string(kind)] += 1
            return []
        message = required(record, "message")
        role = message.get("role")
        if message.get("excludeFromContext") or role == "system":
            return []
        if role == "assistant":
            return self._answer(message)
        if role == "toolResult":
            return [self._result(message)]
        if role == "bashExecution":
            command, text = string(message.get("command")), string(message.get("output"))
            output = Output(text, integer(message.get("exitCode")))
            return [Block("attachment", f"{command}\n{text}", intents=(Shell(command),), outputs=(output,))]
        if role not in ("user", "custom", "hookMessage"):
            self.log.unknown[f"role/{string(role)}"] += 1
            return []
        return [content_block("prompt" if role == "user" else "injected", message.get("content"), self.biller.model)]

    def _answer(self, message: Record) -> list[Block]:
        usage, stopped = usage_of(mapping(message.get("usage"))), message.get("stopReason") in ("error", "aborted")
        if message.get("model") in OWN_MESSAGES:
            return [content_block("injected", message.get("content"), self.biller.model)]
        if stopped and usage is None:
            return []
        self.biller.answer(message)
        blocks = []
        for part in [] if stopped else mappings(message.get("content")):  # a stopped answer is never sent again
            if part.get("type") == "toolCall":
                blocks.append(TOOLS.call(string(part.get("name")), string(part.get("id")), part.get("arguments")))
                self.calls[blocks[-1].call_id] = isinstance(blocks[-1].intents[0], ReadFile)
            elif part.get("type") == "thinking":
                blocks.append(Block("reasoning", string(part.get("thinking"))))
            else:
                blocks.append(Block("message", string(part.get("text"))))
        return blocks

    def _result(self, message: Record) -> Block:
        block = content_block("tool_output", message.get("content"), self.biller.model)
        block.call_id, details = string(message.get("toolCallId")), mapping(message.get("details"))
        text, more = without_footer(block.text)
        output, failed = TOOLS.output(text), message.get("isError") is True
        if self.calls.get(block.call_id):
            output.at_end, output.failed = not more, failed
            output.text = "" if block.extra_tokens else output.text
        elif details.get("status") == "running":
            output.running = string(details.get("sessionId")) or "running"
        else:
            code = integer(details.get("exitCode"))
            output.exit_code = int(failed) if code is None else code
        block.outputs = (output,)
        return block


def _read_subagent(path: Path, log: Log) -> None:
    header = first_record(path)
    if header.get("type") == "session":
        name = string(header.get("id"))
        name = name if name and name not in log.threads else f"subagent-{len(log.threads)}"
        log.feed(log.records(path), Tree(log, log.thread(name)).handle)


def read_lines(source: Source, log: Log) -> None:
    log.feed(log.records(source.path), Tree(log, log.thread()).handle)
    own = len(log.calls)
    for path in [] if log.shallow else family.companions(source):
        log.include(path, partial(_read_subagent, path, log))
    log.mark_copies()
    mark_subagent_totals(log.calls[:own], log.calls[own:])


def recognises(record: Record) -> bool:
    if record.get("type") == "session":
        return "id" in record and "cwd" in record
    return record.get("type") == "message" and "parentId" in record and "role" in mapping(record.get("message"))


LINES = Format("openclaw-jsonl", read_lines, record=recognises, companions=family.companions)
