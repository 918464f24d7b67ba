"""Cursor's agent transcripts, as JSON Lines or text. They hold no tool results and no usage."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ctxlab.readers.agents import Format, Source
from ctxlab.readers.cursor.tools import TOOLS
from ctxlab.readers.events import Block, Output, Request
from ctxlab.readers.io.files import check_expansion, open_text
from ctxlab.readers.io.records import numbered_lines
from ctxlab.readers.io.values import Record, mapping, mappings, seconds, string, well_formed
from ctxlab.readers.log import MAIN, Log, Thread

SUMMARIES = ("[Previous conversation summary]:", "Your conversation was summarized")
NO_RESULTS = (
    "a Cursor transcript holds no tool results, usage or model, so every size is a lower bound; repo= can supply"
    " the lines read, and this session's store.db (under ~/.cursor/chats) or state.vscdb tells more"
)
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_TIMESTAMP = re.compile(
    rf"<timestamp>\w+, ({'|'.join(MONTHS)})\w* (\d\d?), (\d{{4}}),? (\d\d?):(\d\d)\s?([AP]M)?"
    r" \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)"
)
_ROLE = re.compile(r"(user|assistant|A):\s*$")
_MARKER = re.compile(r"\[(Thinking|Tool call|Tool result)\] ?(.*)")
_ARGUMENT = re.compile(r"^ {0,2}([a-z_]+): ?", re.MULTILINE)
_ARGUMENT_NAMES = {"path", "offset", "limit", "command", "description", "working_directory", "pattern", "glob"}
_ARGUMENT_NAMES |= {"old_string", "new_string", "contents", "replace_all", "target_file", "file_path", "block_until_ms"}


def user_block(text: str) -> Block:
    """Cursor adds user messages of its own; a typed one is wrapped in <user_query>."""
    if text.lstrip().startswith(SUMMARIES):
        return Block("summary", text)
    typed = text.partition("<user_query>")[2].partition("</user_query>")[0].strip()
    return Block("prompt" if "<user_query>" in text else "injected", text, as_typed=typed)


def prompt_time(text: str) -> float | None:
    """From a tag such as `Monday, Sep 14, 2026, 9:05 AM (UTC+2)`."""
    if (found := _TIMESTAMP.search(text.partition("<user_query>")[0])) is None:
        return None
    month, day, year, hour, minute, half, sign, hours, minutes = found.groups("0")
    clock = int(hour) if half == "0" else int(hour) % 12 + (12 if half == "PM" else 0)
    zone = f"{sign.replace('0', '+')}{hours:0>2}:{minutes:0>2}"
    return seconds(f"{year}-{MONTHS.index(month) + 1:02}-{day:0>2}T{clock:02}:{minute}{zone}")


def tool_call(name: str, call_id: str, arguments: Any) -> Block:
    if name == "CallDynamicTool":
        fields = mapping(arguments)
        name, arguments = string(fields.get("toolName")) or name, fields.get("arguments")
    return TOOLS.call(name, call_id, arguments)


def missing_output(call_id: str | None) -> Block:
    return Block("tool_output", call_id=call_id, outputs=(Output(missing=True),), opaque=True)


def _message(thread: Thread, record: Record) -> None:
    content = mapping(record.get("message")).get("content")
    parts = [{"text": content}] if isinstance(content, str) else mappings(content)
    text = "\n".join(string(part.get("text")) for part in parts if "text" in part)
    if record.get("role") == "user":
        thread.log.time = prompt_time(text) or thread.log.time
        thread.add(user_block(text))
    elif record.get("role") == "assistant":
        thread.request(Request())
        if text := text.replace("[REDACTED]", "").strip():
            thread.add(Block("message", text))
        calls = [
            thread.add(tool_call(string(part.get("name")), f"call_{thread.requests}_{n}", part.get("input")))
            for n, part in enumerate(parts)
            if part.get("type") == "tool_use"
        ]
        for call in calls:
            thread.add(missing_output(call.call_id))
    elif record.get("type") != "turn_ended":
        thread.log.unknown[string(record.get("type") or record.get("role"))] += 1


def subagent_files(source: Source) -> list[Path]:
    folder = source.path.parent
    return sorted(folder.glob("subagents/*.jsonl")) if folder.name == source.path.stem else []


def _read_lines(path: Path, log: Log, name: str) -> None:
    log.feed(log.records(path), partial(_message, log.thread(name)))


def read_lines(source: Source, log: Log) -> None:
    log.problem(NO_RESULTS)
    _read_lines(source.path, log, MAIN)
    for path in subagent_files(source):
        log.include(path, partial(_read_lines, path, log, path.stem))


def _arguments(text: str) -> Record:
    """`name: value` lines, where a value may run on over several."""
    keys = [key for key in _ARGUMENT.finditer(text) if key.start() == 0 or key[1] in _ARGUMENT_NAMES]
    ends = [key.start() for key in keys[1:]] + [len(text)]
    return {key[1]: text[key.end() : end].rstrip() for key, end in zip(keys, ends, strict=False)}


def _sections(path: Path, log: Log) -> Iterator[tuple[int, str, str, str]]:
    """Each role or marker with its line, the rest of that line, and the text below."""
    start, kind, name, body, previous = 0, "", "", list[str](), 0
    with open_text(path) as stream:
        for number, text in numbered_lines(stream, log.problem):
            line = well_formed(text).rstrip("\n")
            if opening := _ROLE.match(line) or (_MARKER.match(line) if kind != "user" else None):
                yield start, kind, name, "\n".join(body)
                start, kind, name, body = number, opening[1], opening.groups()[-1].strip(), []
            else:
                body += [*[""] * min(number - previous - 1, 2), line] if body else [line]
            previous = number
    yield start, kind, name, "\n".join(body)


def _text_records(path: Path, log: Log) -> Iterator[tuple[int, Record]]:
    """The text form as the records of the JSON form. What follows a tool result is a new call."""
    parts: list[Record] = []
    start, answered = 0, False
    for line, kind, name, body in _sections(path, log):
        if parts and kind != "Tool result" and (answered or kind in ("user", "assistant", "A")):
            yield start, {"role": "assistant", "message": {"content": parts}}
            parts = []
        start, answered = start if parts else line, kind == "Tool result"
        if kind == "user":
            yield line, {"role": "user", "message": {"content": body}}
        elif kind == "Tool call":
            parts.append({"type": "tool_use", "name": name, "input": _arguments(body)})
        elif kind == "Thinking":
            parts.append({"text": f"{name}\n{body}"})
        elif kind and body and not answered:
            parts.append({"text": body})
    if parts:
        yield start, {"role": "assistant", "message": {"content": parts}}


def read_text(source: Source, log: Log) -> None:
    check_expansion(source.path)
    log.problem(NO_RESULTS)
    log.feed(_text_records(source.path, log), partial(_message, log.thread()))


def is_message(record: Record) -> bool:
    """A copy that pi makes of a subagent's messages has the same shape, but also a `recordType`."""
    spoken = record.get("role") in ("user", "assistant") and "content" in mapping(record.get("message"))
    return spoken and "recordType" not in record


def is_text(opening: str) -> bool:
    """A plain chat also has these roles, but neither the wrapping of prompts nor tool calls."""
    roles = re.search(r"\nuser:\s*$", f"\n{opening}", re.MULTILINE)
    return bool(roles) and ("<user_query>" in opening or "\n[Tool call] " in opening)


LINES = Format(
    "cursor-jsonl",
    read_lines,
    record=is_message,
    companions=subagent_files,
    shared_id=lambda source: source.path.stem,
)
TEXT = Format("cursor-text", read_text, text=is_text, shared_id=lambda source: source.path.stem)
