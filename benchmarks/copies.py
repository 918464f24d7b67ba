"""Copies of real transcripts that no cache, memo or de-duplication can profit from."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from ctxlab.readers.discovery import find_sources

# Numbers are left alone, and so is the time-ordered start of a UUID, by which a Codex fork finds its own turns.
_UUID = re.compile(rb"(?<=[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-)[0-9a-f]{12}")
_ID = re.compile(rb"(?<=\b(?:msg|req)_)\w+|(?<=\bcall_)\w{20,}|(?<=\b(?:resp)_)\w+|(?<=\btoolu_)\w+")
# Inside a string, a line's break is followed by its first word. Shifting a letter of it gives every copy its own text.
_LINE_START = re.compile(rb"(\\n(?:[-+ ]|\\t|\d|\xe2\x86\x92)*\w+ [a-z]{2})([a-z])")
# Codex calls have no id, so other tools tell repeats by their time.
_MILLISECONDS = re.compile(rb'(?<=T\d\d:\d\d:\d\d\.)\d{3}(?=Z")')
_KEPT = re.compile(rb"Process |Exit |Wall |Original |Total |Preview |git |sed |cat |files? ")


def renamed(data: bytes, copy: int) -> bytes:
    def fresh(match: re.Match[bytes]) -> bytes:
        return hashlib.sha256(b"%d %s" % (copy, match[0])).hexdigest().encode()[: len(match[0])]

    return _ID.sub(fresh, _UUID.sub(fresh, data))


def copy_of(data: bytes, copy: int) -> bytes:
    def shifted(match: re.Match[bytes]) -> bytes:
        return match[0] if _KEPT.search(match[1]) else match[1] + bytes([97 + (match[2][0] - 97 + copy) % 26])

    later = _MILLISECONDS.sub(lambda match: b"%03d" % ((int(match[0]) + copy) % 1000), data)
    return _LINE_START.sub(shifted, renamed(later, copy))


def sessions_in(folder: Path) -> dict[str, list[list[Path]]]:
    """The plain files of each Codex and Claude Code session: the two agents that every peer reads."""
    sessions: dict[str, list[list[Path]]] = {"codex": [], "claude": []}
    for source, files in find_sources([folder], lambda _: None).items():
        if source.format in sessions and all(file.suffix == ".jsonl" for file in files):
            sessions[source.format].append(files)
    return sessions


def multiply(folder: Path, home: Path, copies: int) -> int:
    """Lay the copies out as the agents would. Returns their size in bytes."""
    size = 0
    for agent, sessions in sessions_in(folder).items():
        for copy in range(copies):
            for number, files in enumerate(sessions):
                place = (
                    f".claude/projects/p{copy}-{number}"
                    if agent == "claude"
                    else f".codex/sessions/{2000 + copy}/01/01"
                )
                for file in files:
                    name = (
                        str(file.relative_to(files[0].parent)) if agent == "claude" else f"rollout-{number}-{file.name}"
                    )
                    target = home / place / renamed(name.encode(), copy).decode()
                    target.parent.mkdir(parents=True, exist_ok=True)
                    size += target.write_bytes(copy_of(file.read_bytes(), copy))
    return size


def lengthened(path: Path, times: int) -> Iterator[bytes]:
    """One session that goes on for that many times as long."""
    data = path.read_bytes().rstrip(b"\n") + b"\n"
    for copy in range(times):
        yield re.sub(rb"(\[\S+ )[0-9a-f]{3}([0-9a-f]{4,}\])", rb"\g<1>%03x\2" % copy, copy_of(data, copy))
