"""Hermes keeps usage for single calls only in logs/agent.log, which rotates."""

import re
from bisect import bisect_left
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ctxlab.readers.events import Usage
from ctxlab.readers.io.files import file_state
from ctxlab.readers.io.values import seconds

CALL = re.compile(
    r"(?P<time>[\d-]+ [\d:]+)[,.](?P<ms>\d{3}) .*API call #\d+: model=(?P<model>\S+).*? in=(?P<input>\d{1,10})"
    r" out=(?P<output>\d{1,10})(?:.* cache=(?P<cached>\d{1,10}))?(?:.* write=(?P<written>\d{1,10}))?"
)
TAG = re.compile(r"\[([^][]+)\]")
QUARTER_HOUR = 900
TOLERANCE_SECONDS = 1.0


class LoggedCall(NamedTuple):
    time: float  # local time, read as if it were UTC
    model: str
    usage: Usage


def log_files(database: Path) -> list[Path]:
    """Oldest first."""
    return sorted((database.parent / "logs").glob("agent.log*"), reverse=True)


@lru_cache(maxsize=16)
def _call_lines(path: Path, _state: object) -> dict[str, dict[int, str]]:
    """By session and line number. All sessions share the log, so a history reads it once."""
    found: dict[str, dict[int, str]] = {}
    with suppress(OSError), path.open(encoding="utf-8", errors="replace") as lines:
        for number, line in enumerate(lines):
            for session in TAG.findall(line) if "API call #" in line else ():
                found.setdefault(session, {})[number] = line
    return found


def logged_calls(database: Path, sessions: list[str]) -> list[LoggedCall]:
    calls = []
    for path in log_files(database):
        logged = _call_lines(path, file_state(path))
        for _, line in sorted({pair for session in sessions for pair in logged.get(session, {}).items()}):
            if call := CALL.match(line):
                usage = Usage(
                    int(call["input"]), int(call["cached"] or 0), int(call["output"]), int(call["written"] or 0)
                )
                if usage.input and (time := seconds(f"{call['time']}.{call['ms']}")):
                    calls.append(LoggedCall(time, call["model"], usage))
    return calls


def _pairs(times: list[float], logged: list[LoggedCall], offset: int) -> dict[int, LoggedCall]:
    pairs = {}
    for call in logged:
        at = bisect_left(times, call.time - offset)
        near = [n for n in (at - 1, at, at + 1) if 0 <= n < len(times) and n not in pairs]
        best = min(near, key=lambda n: abs(times[n] - call.time + offset), default=None)
        if best is not None and abs(times[best] - call.time + offset) <= TOLERANCE_SECONDS:
            pairs[best] = call
    return pairs


def match_calls(times: list[float], logged: list[LoggedCall]) -> dict[int, LoggedCall]:
    """The logged call for each answer's position. If lines are missing, match by time, in the zone that fits best."""
    if len(times) == len(logged):
        return dict(enumerate(logged))
    return max((_pairs(times, logged, n * QUARTER_HOUR) for n in range(-48, 57)), key=len)
