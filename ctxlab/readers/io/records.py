"""JSON records with their line numbers, from JSON Lines, `jq .` output or one array."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ctxlab.errors import TranscriptError
from ctxlab.readers.io.files import DAMAGE, check_expansion, open_bytes, reason
from ctxlab.readers.io.values import decode
from ctxlab.readers.log import Log, Record

MAX_LINE_BYTES = 128 * 2**20
MAX_BAD_LINES_IN_A_ROW = 10_000
MAX_SALVAGE_TRIES = 20
Report = Callable[[str, int | None], None]
_OPENS_RECORD = re.compile(rb"(\s*)\[?\s*\{\s*$")
_FIRST_KEY = re.compile(rb'\{\s*"\w+"')
_PADDING = b" \t\r\n\x00\x1a\x1e"


def numbered_lines(stream: io.BufferedReader, report: Report) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank."""
    number = 0
    try:
        while line := stream.readline(MAX_LINE_BYTES + 1):
            number += 1
            if len(line) > MAX_LINE_BYTES:
                while line and not line.endswith(b"\n"):
                    line = stream.readline(2**20)
                report(f"skipped a line longer than the limit of {MAX_LINE_BYTES // 2**20} MiB", number)
            elif not line.isspace():
                yield number, line
            elif (ahead := stream.peek()).isspace():  # pass a flood of blank lines a buffer at a time
                number += stream.read(ahead.rfind(b"\n") + 1).count(b"\n")
    except DAMAGE as error:
        report(f"stopped reading: {reason(error)}", number + 1)


def _gathered(lines: Iterator[tuple[int, bytes]], report: Report) -> Iterator[tuple[int, bytes]]:
    """Join the lines of each indented record, which ends at a closing brace as far in as its opening one."""
    start, indent, held = 0, b"", bytearray()
    for number, line in lines:
        opening = _OPENS_RECORD.match(line) if len(line) < 80 else None
        if held and (line.startswith(indent + b"{") or len(held) > MAX_LINE_BYTES):
            report("skipped an indented record that never closes or is too long", start)
            held.clear()
        if held:
            held += line
            if line.startswith(indent + b"}"):
                yield start, bytes(held)
                held.clear()
        elif opening:
            start, indent = number, opening[1]
            held += line
        else:
            yield number, line
    if held:
        yield start, bytes(held)


def _salvage(line: bytes, opening: bytes) -> tuple[list[Any], bool]:
    """The whole records in a line that does not parse as it stands, and whether they are all of it."""
    line = line.removeprefix(codecs.BOM_UTF8).strip(_PADDING)
    text, found, at = line.decode(errors="replace"), [], 0
    scan, between = json.JSONDecoder(strict=False).raw_decode, re.compile(r"[\s,\[\]]*")
    try:  # records run together, or the pieces of an array
        while (at := between.match(text, at).end()) < len(text) and text[at] == "{":  # type: ignore[union-attr]
            start, at = at, scan(text, at)[1]
            found.append(decode(text[start:at]))
    except ValueError:
        pass
    if at >= len(text):
        return found, True
    own = _FIRST_KEY.match(line)
    for key in {opening, own[0] if own else opening}:  # a half-written record with the next one fused to it
        position = len(line)
        for _ in range(MAX_SALVAGE_TRIES):
            if (position := line.rfind(key, 1, position)) < 0:
                break
            try:
                return [*found, decode(line[position:])], False
            except ValueError:
                continue
    return found, False


def parse_records(stream: io.BufferedReader, report: Report) -> Iterator[tuple[int, Record]]:
    opening, bad_in_a_row = b'{"', 0
    for number, line in _gathered(numbered_lines(stream, report), report):
        try:
            try:
                value = decode(line)
                if isinstance(value, dict):
                    if opening == b'{"' and (key := _FIRST_KEY.match(line)):
                        opening = key[0]
                    bad_in_a_row = 0
                    yield number, value
                    continue
                values, whole = (value, True) if isinstance(value, list) else ([], False)
            except ValueError:
                values, whole = _salvage(line, opening)
            found = [value for value in values if isinstance(value, dict)]
            if not whole or len(found) < len(values):
                unfinished = not line.endswith(b"\n")
                report("skipped an unfinished last line" if unfinished else "skipped text that is not JSON", number)
        except RecursionError:
            found = []
            report("skipped a record nested past the limit of the JSON parser", number)
        yield from ((number, record) for record in found)
        bad_in_a_row = 0 if found else bad_in_a_row + 1
        if bad_in_a_row >= MAX_BAD_LINES_IN_A_ROW:
            report(f"stopped reading after {MAX_BAD_LINES_IN_A_ROW:,} lines in a row with no record", number)
            return


def read_records(path: Path, log: Log) -> Iterator[tuple[int, Record]]:
    if not log.shallow:
        check_expansion(path)
    with open_bytes(path) as stream:
        yield from parse_records(stream, log.problem)


def first_record(path: Path) -> Record:
    """The file's opening record, or an empty one if it has none."""
    try:
        with open_bytes(path) as stream:
            return next(parse_records(stream, lambda *_: None), (0, {}))[1]
    except TranscriptError:
        return {}
