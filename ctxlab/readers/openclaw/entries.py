"""The JSON Lines sessions of OpenClaw and pi: a tree of entries."""

from dataclasses import dataclass, field

from ctxlab.readers.agents import Format, Source
from ctxlab.readers.content import content_block
from ctxlab.readers.events import Block, Output, ReadFile, Request, Service, Shell, Usage
from ctxlab.readers.io.values import Record, count, integer, mapping, mappings, required, seconds, sequence, string
from ctxlab.readers.log import MAIN, Log, Thread, dollars, stub
from ctxlab.readers.outputs import command_output, without_footer
from ctxlab.readers.tools import call_block

BOOKKEEPING = ("model_change", "thinking_level_change", "label", "session_info")
OWN_MESSAGES = ("delivery-mirror", "gateway-injected")


def _usage(fields: Record) -> Usage | None:
    fresh, cached, written, output = (count(fields.get(key)) for key in ("input", "cacheRead", "cacheWrite", "output"))
    if cached and fresh >= cached and fields.get("totalTokens") == fresh + written + output:
        fresh -= cached  # the Google provider leaves cached tokens inside `input`
    total = fresh + cached + written
    hour, reasoning = count(fields.get("cacheWrite1h")), count(fields.get("reasoningTokens")) or None
    return Usage(total, cached, output, written, hour, reasoning) if total else None


def _stated_usd(fields: Record) -> float | None:
    """pi logs a cost of zero for any model that it has no price for, so zero says nothing."""
    return dollars(mapping(fields.get("cost")).get("total")) or None


@dataclass(eq=False)
class Entry:
    parent: "Entry | None"
    blocks: list[Block] = field(default_factory=list)
    restarts: bool = False  # a compaction or a reset
    first_kept: "Entry | None" = None


class Tree:
    def __init__(self, log: Log, thread: Thread) -> None:
        self.log, self.thread = log, thread
        self.entries: dict[str, Entry] = {}
        self.in_order: list[Entry] = []  # version 1 has no ids, and counts entries instead
        self.leaf: Entry | None = None
        self.model: str | None = None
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
        entry = Entry(parent)
        self.in_order.append(entry)
        if kind == "session":
            self._header(record)
            return
        if key:
            self.entries[key] = entry
        if kind in BOOKKEEPING and parent is not self.leaf:
            return  # another branch, which matters only once something is said on it
        if self.leaf is not None and parent is not self.leaf and (window := self._window(parent)) != self.thread.window:
            self.thread.rewrite(window, "rewind")
        self.leaf = entry
        if kind in ("compaction", "reset"):
            self._restart(entry, record)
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
        blocks = (restart.blocks if restart else []) + [block for step in reversed(path) for block in step.blocks]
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
            return [content_block("injected", record.get("content"), self.model)]
        if kind == "branch_summary":
            return [Block("summary", string(record.get("summary")))]
        if kind != "message":
            if kind not in BOOKKEEPING:
                self.log.unknown[string(kind)] += 1
            return []
        message = required(record, "message")
        role = message.get("role")
        if message.get("excludeFromContext"):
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
        return [content_block("prompt" if role == "user" else "injected", message.get("content"), self.model)]

    def _answer(self, message: Record) -> list[Block]:
        usage, stopped = _usage(mapping(message.get("usage"))), message.get("stopReason") in ("error", "aborted")
        if message.get("model") in OWN_MESSAGES:
            return [content_block("injected", message.get("content"), self.model)]
        if stopped and usage is None:
            return []
        self.model = string(message.get("model")) or None
        stamp = message.get("timestamp")
        call_id = string(message.get("responseId")) or (f"{stamp}:{usage.input}" if stamp and usage else None)
        service, usd = Service(string(message.get("provider")) or None), _stated_usd(mapping(message.get("usage")))
        self.thread.request(Request(self.model, usage, call_id, service=service, stated_usd=usd))
        blocks = []
        for part in [] if stopped else mappings(message.get("content")):  # a stopped answer is never sent again
            if part.get("type") == "toolCall":
                blocks.append(call_block(string(part.get("name")), string(part.get("id")), part.get("arguments")))
                self.calls[blocks[-1].call_id] = isinstance(blocks[-1].intents[0], ReadFile)
            elif part.get("type") == "thinking":
                blocks.append(Block("reasoning", string(part.get("thinking"))))
            else:
                blocks.append(Block("message", string(part.get("text"))))
        return blocks

    def _result(self, message: Record) -> Block:
        block = content_block("tool_output", message.get("content"), self.model)
        block.call_id, details = string(message.get("toolCallId")), mapping(message.get("details"))
        text, more = without_footer(block.text)
        output, failed = command_output(text), message.get("isError") is True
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


def read_lines(source: Source, log: Log) -> None:
    log.feed(log.records(source.path), Tree(log, log.thread()).handle)


def recognises(record: Record) -> bool:
    if record.get("type") == "session":
        return "id" in record and "cwd" in record
    return record.get("type") == "message" and "parentId" in record and "role" in mapping(record.get("message"))


LINES = Format("openclaw-jsonl", read_lines, record=recognises)
