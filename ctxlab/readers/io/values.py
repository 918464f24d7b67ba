"""Fields of a log record as the type that a reader expects, whatever they really hold."""

import json
import re
from datetime import UTC, datetime
from typing import Any

import msgspec

LARGEST_COUNT = 10**11
LATEST_TIME = 10**10
_EPOCH = re.compile(r"[0-9]{9,20}(\.[0-9]*)?")
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"}
decode_strictly = msgspec.json.Decoder().decode
Record = dict[str, Any]


class BadRecord(Exception):
    """A record that lacks what its type must hold. It is reported and skipped; any other error is our own bug."""


def required(record: Record, key: str) -> Record:
    if not isinstance(value := record.get(key), dict):
        raise BadRecord(f"its {key} is missing or is no object")
    return value


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def sequence(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def mappings(value: Any) -> list[dict[str, Any]]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def integer(value: Any) -> int | None:
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,11}", value):
        return int(value)
    return int(value) if type(value) in (int, float) and abs(value) < LARGEST_COUNT else None


def count(value: Any) -> int:
    if type(value) is int and 0 <= value < LARGEST_COUNT:
        return value
    return 0 if value is None else max(integer(value) or 0, 0)


def seconds(value: Any) -> float | None:
    """Epoch seconds from ISO text, epoch seconds or epoch milliseconds."""
    if isinstance(value, str) and _EPOCH.fullmatch(value):
        value = float(value)
    if isinstance(value, str):
        try:
            moment = datetime.fromisoformat(value)
            value = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        except (ValueError, OverflowError):
            return None
    elif type(value) not in (int, float):
        return None
    elif LATEST_TIME < value < LATEST_TIME * 1000:
        value /= 1000
    return float(value) if 0 < value < LATEST_TIME else None


def well_formed(text: str) -> str:
    """Text with any half of a surrogate pair replaced, since neither UTF-8 nor Arrow can hold one."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def decode(data: bytes | str) -> Any:
    """Parse JSON, also with lone surrogates or raw control characters. Raises ValueError."""
    try:
        return decode_strictly(data)
    except ValueError:
        text = data if isinstance(data, str) else data.decode(errors="replace")
        return json.loads(well_formed(json.dumps(json.loads(text, strict=False), ensure_ascii=False)))


def embedded(value: Any) -> Any:
    """The value of a field that may hold JSON as text; None if that text is not JSON."""
    if not isinstance(value, str | bytes):
        return value
    try:
        return decode(value)
    except (ValueError, RecursionError):
        return None


def unescape(fragment: str) -> str:
    """The text of a JSON string that was cut, and so no longer parses."""
    return well_formed(
        _ESCAPE.sub(lambda m: chr(int(m[1][1:], 16)) if len(m[1]) == 5 else _ESCAPED.get(m[1], m[1]), fragment)
    )


def compact(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
