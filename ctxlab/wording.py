"""Figures as words. An unknown figure reads as unknown, never as zero."""

import math
import re
from collections.abc import Iterable
from datetime import date

UNKNOWN = "unknown"
_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def tokens(count: float | None) -> str:
    """As 25.7K or 1.3M."""
    if count is None or not math.isfinite(count):
        return UNKNOWN
    for size, unit, digits in ((1e9, "B", 2), (1e6, "M", 1), (1e3, "K", 1)):
        if abs(count) >= size * 0.99995:
            return f"{count / size:,.{digits}f}{unit}"
    return f"{count:,.0f}"


def dollars(amount: float | None) -> str:
    """As $1.25."""
    if amount is None or not math.isfinite(amount):
        return UNKNOWN
    digits = 3 if 0 < abs(amount) < 0.1 else 2 if abs(amount) < 1000 else 0
    return f"{'−' if amount < 0 else ''}${abs(amount):,.{digits}f}"


def percent(share: float | None) -> str:
    """One decimal, or two where one would round to all or nothing."""
    if share is None or not math.isfinite(share):
        return UNKNOWN
    return f"{share:.2%}" if 0 < share < 0.001 or 0.9995 <= share < 1 else f"{share:.1%}"


def signal_range(low: float | None, high: float | None) -> str:
    """How far the guess at supporting files could move a share of signal."""
    if percent(low) == percent(high):
        return "the same counting only changed files, or every file read"
    return f"{percent(low)} counting only changed files, {percent(high)} counting every file read"


def turns(first: int, last: int) -> str:
    return f"turn {first}" if first == last else f"turns {first} to {last}"


def line_ranges(spans: Iterable[tuple[int, int]], nearby: int = 1) -> list[str]:
    """As 3–9 and 14. Spans that overlap, or are at most `nearby` lines apart, are one."""
    merged: list[list[int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1] + nearby:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return [f"{start}–{end}" if end > start else str(start) for start, end in merged]


def duration(seconds: float | None) -> str:
    """In seconds, minutes or hours."""
    if seconds is None or not math.isfinite(seconds):
        return UNKNOWN
    if seconds >= 5400:
        return f"{seconds / 3600:,.1f} hours"
    return f"{seconds / 60:.0f} minutes" if seconds >= 90 else counted(round(seconds), "second")


def counted(count: int, noun: str, plural: str = "") -> str:
    """As 1 call or 1,200 calls."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(words: list[str]) -> str:
    """As a, b and c."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def day(given: object) -> date:
    """From a date, a time, or the text of either."""
    try:
        return date.fromisoformat(str(given)[:10])
    except ValueError as error:
        raise ValueError(f"{str(given)!r} is not a day; write it as YYYY-MM-DD") from error


def printable(text: str) -> str:
    """Without the control characters by which text could steer a terminal."""
    return _CONTROL.sub("", text)


def excerpt(text: str | None, length: int = 80) -> str:
    line = " ".join(printable(text or "").split())
    return line if len(line) <= length else f"{line[: length - 1]}…"


def ending(path: str, length: int) -> str:
    """A path shortened from the front, where it says least."""
    return path if len(path) <= length else f"…{path[1 - length :]}"


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")
