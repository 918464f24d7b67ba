"""JSON records with their line numbers, from JSON Lines, `jq .` output or one array."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TextIO

from ctxlab.errors import TranscriptError
from ctxlab.readers.io.files import Damage, open_text, reason
from ctxlab.readers.io.values import Record, decode, decode_strictly, well_formed

MAX_LINE_BYTES = 128 * 2**20
MAX_BAD_LINES_IN_A_ROW = 10_000
MAX_BLANK_LINES_IN_A_ROW = 5_000_000
MAX_SALVAGE_TRIES = 20
Report = Callable[[str, int | None], None]
_OPENS_RECORD = re.compile(r"(\s*)\[?\s*\{\s*$")
_FIRST_KEY = re.compile(r'\{\s*"\w+"')
_PADDING = " \t\n\x00\x1a\x1e\ufeff"


def numbered_lines(stream: TextIO, report: Report) -> Iterator[tuple[int, str]]:
    """The lines that are not blank."""
    number = filled = 0
    try:
        while line := stream.readline(MAX_LINE_BYTES + 1):
            number += 1
            if len(line) > MAX_LINE_BYTES:
                while line and not line.endswith("\n"):
                    line = stream.readline(2**20)
                report(f"skipped a line longer than the limit of {MAX_LINE_BYTES // 2**20} MiB", number)
            elif not line.isspace():
                yield (filled := number), line
            elif number - filled > MAX_BLANK_LINES_IN_A_ROW:
                report(f"stopped reading at the limit of {MAX_BLANK_LINES_IN_A_ROW:,} blank lines in a row", number)
                return
    except Damage as error:
        report(f"stopped reading: {reason(error)}", number + 1)


def _gathered(lines: Iterator[tuple[int, str]], report: Report) -> Iterator[tuple[int, str]]:
    """Join the lines of each indented record, which ends at a closing brace as far in as its opening one."""
    start, indent, held, size = 0, "", list[str](), 0
    for number, line in lines:
        opening = _OPENS_RECORD.match(line) if len(line) < 80 else None
        if held and (line.startswith(indent + "{") or size > MAX_LINE_BYTES):
            report("skipped an indented record that never closes or is too long", start)
            held = []
        if held:
            held.append(line)
            size += len(line)
            if line.startswith(indent + "}"):
                yield start, "".join(held)
                held = []
        elif opening:
            start, indent, held, size = number, opening[1], [line], 0
        else:
            yield number, line
    if held:
        yield start, "".join(held)


def _salvage(line: str, opening: str) -> tuple[list[Any], bool]:
    """The whole records in a line that does not parse as it stands, and whether they are all of it."""
    line, found, at = line.strip(_PADDING), [], 0
    scan, between = json.JSONDecoder(strict=False).raw_decode, re.compile(r"[\s,\[\]]*")
    try:  # records run together, or the pieces of an array
        while (at := between.match(line, at).end()) < len(line) and line[at] == "{":  # type: ignore[union-attr]
            start, at = at, scan(line, at)[1]
            found.append(decode(line[start:at]))
    except ValueError:
        pass
    if at >= len(line):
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


def parse_records(stream: TextIO, report: Report) -> Iterator[tuple[int, Record]]:
    opening, bad_in_a_row = '{"', 0
    for number, line in _gathered(numbered_lines(stream, report), report):
        try:
            try:
                value = decode_strictly(line)
                if isinstance(value, dict):
                    if opening == '{"' and (key := _FIRST_KEY.match(line)):
                        opening = key[0]
                    bad_in_a_row = 0
                    yield number, value
                    continue
                values, whole = (value, True) if isinstance(value, list) else ([], False)
            except ValueError:
                values, whole = _salvage(line, opening)
                if whole and well_formed(line) != line:
                    report("replaced characters that are not UTF-8; save the file as UTF-8", number)
            found = [value for value in values if isinstance(value, dict)]
            if not whole or len(found) < len(values):
                unfinished = not line.endswith("\n")
                report("skipped an unfinished last line" if unfinished else "skipped text that is not JSON", number)
        except RecursionError:
            found = []
            report("skipped a record nested past the limit of the JSON parser", number)
        yield from ((number, record) for record in found)
        bad_in_a_row = 0 if found else bad_in_a_row + 1
        if bad_in_a_row >= MAX_BAD_LINES_IN_A_ROW:
            report(f"stopped reading after {MAX_BAD_LINES_IN_A_ROW:,} lines in a row with no record", number)
            return


def first_record(path: Path) -> Record:
    """The file's opening record, or an empty one if it has none."""
    try:
        with open_text(path) as stream:
            return next(parse_records(stream, lambda *_: None), (0, {}))[1]
    except TranscriptError:
        return {}
