"""The messages that Cursor sends the model, and the protobuf roots that list them, in the CLI and the editor."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlparse

from ctxlab.readers.content import content_block
from ctxlab.readers.cursor.tools import TOOLS
from ctxlab.readers.cursor.transcripts import prompt_time, tool_call, user_block
from ctxlab.readers.events import Block, Output, ReadFile, Request, Usage
from ctxlab.readers.io.values import BadRecord, Record, compact, count, mapping, mappings, string
from ctxlab.readers.log import Log

MESSAGES, TOKENS, WORKSPACE = 1, 5, 9  # a root's field numbers
_SHELL = re.compile(r"Exit code: (-?\d{1,10})\b(?:.*?```\w*\n(.*?)\n?```(?!.*```))?", re.DOTALL)
_LINE_NUMBER = re.compile(r"^(?=[ \d]{6}\|) *\d+\|", re.MULTILINE)
_NOT_SHOWN = re.compile(r"^\.\.\. \d+ lines not shown \.\.\.\n?", re.MULTILINE)


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for n, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * n
        if byte < 0x80:
            return value, at + n + 1
    raise ValueError("not a protobuf message")


def protobuf_fields(data: bytes) -> dict[int, list[Any]]:
    """There is no published schema, so fields go by number. Empty if the data is no protobuf message."""
    fields: dict[int, list[Any]] = {}
    at = 0
    try:
        while at < len(data):
            tag, at = _varint(data, at)
            size, at = _varint(data, at) if tag & 7 in (0, 2) else ({1: 8, 5: 4}[tag & 7], at)
            fields.setdefault(tag >> 3, []).append(data[at : at + size] if tag & 7 else size)
            at += size if tag & 7 else 0
    except (ValueError, KeyError):
        return {}
    return fields


@dataclass
class Root:
    messages: list[str]
    used: int
    limit: int
    workspace: str


def root_of(data: bytes) -> Root | None:
    fields = protobuf_fields(data)
    ids = fields.get(MESSAGES, [])
    if not ids or any(not isinstance(key, bytes) or len(key) != 32 for key in ids):
        return None
    counts, uri = (fields.get(number, [b""])[0] for number in (TOKENS, WORKSPACE))
    tokens = protobuf_fields(counts) if isinstance(counts, bytes) else {}
    workspace = unquote(urlparse(uri.decode(errors="replace")).path) if isinstance(uri, bytes) else ""
    return Root([key.hex() for key in ids], count(tokens.get(1, [0])[0]), count(tokens.get(2, [0])[0]), workspace)


def _output(text: str, read: bool, failed: bool) -> Output:
    if read:
        lines = _NOT_SHOWN.sub("", _LINE_NUMBER.sub("", text))
        return Output(lines, failed=failed or text.startswith("Error:"))
    if shell := _SHELL.match(text):
        output = TOOLS.output(shell[2] or "")
        output.exit_code = int(shell[1])
        return output
    return Output(text, failed=failed)


class Messages:
    def __init__(self, message: Callable[[str], Record], log: Log, model: str | None) -> None:
        self.time_of: Callable[[Record], float | None] = lambda _: None
        self.message, self.log, self.thread, self.model = message, log, log.thread(), model
        self.reads: set[str] = set()
        self.made: list[Block] = []

    def histories(self, roots: list[Root], newest: Root) -> list[Root]:
        """The longest root before each summary, oldest first, and then the newest root."""
        summaries: dict[str, bool] = {}
        longest: dict[tuple[str, ...], Root] = {}
        for root in [*roots, newest]:
            for key in set(root.messages) - summaries.keys():
                message = self.message(key)
                text = content_block("", message.get("content"), None).text if message.get("role") == "user" else ""
                summaries[key] = user_block(text).kind == "summary"
            era = tuple(key for key in root.messages if summaries[key])
            if root is newest:
                longest.pop(era, None)
            if len(root.messages) >= len(longest.get(era, root).messages):
                longest[era] = root
        return list(longest.values())

    def read(self, roots: list[Root], newest: Root) -> None:
        self.thread.cwd, self.thread.limit = newest.workspace or self.thread.cwd, newest.limit or self.thread.limit
        known: dict[str, list[Block]] = {}
        line = 0
        for history in self.histories(roots, newest):
            earlier = set(known)
            kept_until = max((n for n, key in enumerate(history.messages) if key in earlier), default=-1)
            counts = {len(r.messages): r.used for r in roots if r.messages == history.messages[: len(r.messages)]}
            window: list[Block] | None = [] if earlier else None
            messages = [self.message(key) for key in history.messages]
            answers = [n for n, message in enumerate(messages) if message.get("role") == "assistant"]
            following = dict(zip(answers, [*answers[1:], len(messages)], strict=False))
            for n, (key, message) in enumerate(zip(history.messages, messages, strict=True)):
                line += 1
                self.log.time = self.time_of(message) or self.log.time
                if window is not None and n in following and n > kept_until:
                    self.thread.rewrite(window, "summary")
                    window = None
                if window is not None and key in earlier:
                    window += known[key]
                    continue
                if n in following and window is None:  # a root counts the last call that had finished
                    used = next((counts[k] for k in range(following[n], n, -1) if counts.get(k)), 0)
                    self.log.line = line
                    self._request(key, message, used)
                self.made = []
                self.log.feed([(line, message)], self._blocks)
                known[key] = self.made
                for block in self.made:
                    self.thread.add(block) if window is None else window.append(block)
            if window is not None:
                self.thread.rewrite(window, "summary")

    def _request(self, key: str, message: Record, used: int) -> None:
        for part in mappings(message.get("content")):
            self.model = (
                string(mapping(mapping(part.get("providerOptions")).get("cursor")).get("modelName")) or self.model
            )
        usage = Usage(used, cached=None, confirmed=False) if used else None
        self.thread.request(Request(self.model, usage, f"{self.log.id}:{self.thread.requests}:{key}"))

    def _blocks(self, message: Record) -> None:
        role, content = message.get("role"), message.get("content")
        if not role:
            raise BadRecord("it has no role")
        if role in ("system", "user"):
            block = content_block("system_prompt", content, self.model)
            if role == "user":
                typed = user_block(block.text)
                block.kind, block.as_typed = typed.kind, typed.as_typed
                self.log.time = prompt_time(block.text) or self.log.time
            self.made.append(block)
            return
        details = mapping(mapping(mapping(message.get("providerOptions")).get("cursor")).get("highLevelToolCallResult"))
        for part in [{"text": content}] if isinstance(content, str) else mappings(content):
            kind, call_id = string(part.get("type")), string(part.get("toolCallId"))
            if kind == "tool-call":
                self.made.append(tool_call(string(part.get("toolName")), call_id, part.get("args")))
                if isinstance(self.made[-1].intents[0], ReadFile):
                    self.reads.add(call_id)
            elif kind == "tool-result":
                text = compact(part.get("result") or "")
                output = _output(text, call_id in self.reads, details.get("isError") is True)
                self.made.append(Block("tool_output", text, call_id=call_id, outputs=(output,)))
            elif kind.endswith("reasoning"):
                self.made.append(Block("reasoning", string(part.get("text")), opaque=not part.get("text")))
            else:
                self.made.append(Block("message", string(part.get("text"))))
