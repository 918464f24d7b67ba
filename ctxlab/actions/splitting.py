"""Share one output's lines among the steps that printed them.

A boundary is certain where an echo, a line number, a known length or known text marks it. Otherwise it is a
guess, and the pieces on both sides say so.
"""

import re
from typing import Protocol

from msgspec import Struct

from ctxlab.actions.steps import UNKNOWN, Echo, Read, Run
from ctxlab.readers.events import CUT

Printing = Read | Echo | Run
_NUMBERED = re.compile(r" *(\d{1,9})(?:\t|: ?| +|$)")
_FILE_OPENING = re.compile(r"""package \w+$|#!/|<\?php|<!DOCTYPE|//go:build|['"]use (client|strict)|//! """)
_SEARCH_OPENING = re.compile(r"(\S+\.\w+[:-])?\d+[:-]|total \d+$|\.?/?[\w.-]+/[\w./-]+$| *\d+ \S+\.\w+$")
_OPENINGS = {
    "git status": re.compile(r"On branch |HEAD detached|## \S+(\.\.\.\S+.*)?$|( [MADR]|[MADR][ M]|\?\?) \S+$"),
    "git diff": re.compile(r"diff --git | \S+ +\| +\d+"),
    "git log": re.compile(r"(commit )?[0-9a-f]{7,40}\b"),
    "git show": re.compile(r"(commit )?[0-9a-f]{7,40}\b"),
}
_NO_FILE = re.compile(r"(?:cat|sed|nl|head|tail|awk): (.*)(?:No such file|Is a directory|Permission denied)")
_ERROR_HINTS = ("No such file", "Get-Content", "Is a directory", "denied", "not found", "no matches")
_ERROR = re.compile(r"Get-Content ?: |((ba|z)?sh|\(eval\)):(\d+:| line \d+:)? ")


class Knowledge(Protocol):
    """What earlier reads and edits tell of the files."""

    def length(self, path: str) -> int | None: ...

    def opening(self, path: str, start: int) -> list[str]:
        """The first few lines from `start`, stripped, as far as they are known."""


class Piece(Struct):
    step: Printing
    lines: list[str]  # without line numbers
    start: int | None = None
    guessed: bool = False
    whole: bool = True  # nothing was cut from its end


def number_of(line: str) -> int | None:
    found = _NUMBERED.match(line)
    return int(found[1]) if found else None


def _opening(step: Printing) -> re.Pattern[str] | None:
    """What the step's first line tends to look like."""
    if isinstance(step, Run):
        return _SEARCH_OPENING if step.purpose == "search" else _OPENINGS.get(step.program)
    return _FILE_OPENING if isinstance(step, Read) and step.start == 1 else None


class _Splitter:
    def __init__(self, lines: list[str], known: Knowledge) -> None:
        self.lines, self.known = lines, known

    def most(self, step: Printing) -> int | None:
        return len(step.lines) if isinstance(step, Echo) else step.most if isinstance(step, Read) else None

    def expected(self, step: Printing) -> int | None:
        """How many lines the step prints if its file is as long as we last saw it."""
        most = self.most(step)
        if isinstance(step, Read) and (length := self.known.length(step.path)) is not None:
            left = max(length - (step.start or 1) + 1, 0)
            return left if most is None else min(left, most)
        return most

    def find(self, step: Printing, low: int, high: int) -> int | None:
        """Where the step's output begins, if its first lines are known."""
        lines = self.lines
        if isinstance(step, Echo):
            offset, text = next(((n, line) for n, line in enumerate(step.lines) if line.strip()), (0, UNKNOWN))
            head, unknown, _ = text.partition(UNKNOWN)
            hits = (n for n in range(low, high) if (lines[n].startswith(head) if unknown else lines[n] == text))
            found = next(hits, None) if head else None
            return None if found is None else max(found - offset, low)
        if not isinstance(step, Read) or step.start is None:
            return None
        if step.numbered:
            label = f"{step.start:6}\t"
            return next((n for n in range(low, high) if lines[n].startswith(label)), None)
        opening = self.known.opening(step.path, step.start)[: step.most]
        if sum(map(len, opening)) < 16:
            return None
        starts = (n for n in range(low, high) if lines[n].strip() == opening[0])
        return next((n for n in starts if [line.strip() for line in lines[n : n + len(opening)]] == opening), None)

    def boundary(self, steps: list[Printing], low: int, high: int, cut: bool) -> tuple[int, int, bool]:
        """A step and the line at which it begins, and whether that is a guess."""
        first, second, lines = steps[0], steps[1], self.lines
        most, expected = self.most(first), self.expected(first)
        reach = high if most is None else min(low + most, high)
        if isinstance(first, Echo):
            printed = self.find(first, low, reach) is not None or not "".join(first.lines).strip().partition(UNKNOWN)[0]
            return 1, reach if printed else low, False
        if isinstance(first, Read) and first.numbered and (start := number_of(lines[low])) is not None:
            end = next((n for n in range(low, reach) if number_of(lines[n]) != start + n - low), reach)
            return 1, end if first.start in (None, start) else low, False
        for sizes in ([self.most(step) for step in steps], [self.expected(step) for step in steps]):
            if None not in sizes and sum(filter(None, sizes)) == high - low:
                return 1, low + (sizes[0] or 0), False
        if expected is not None and self.find(second, low + expected, min(low + expected + 2, high)):
            return 1, low + expected, False
        for n, step in enumerate(steps[1:], 1):
            skip = isinstance(first, Read) and isinstance(step, Read)  # two reads may open alike
            found = self.find(step, low + skip, min(reach + 2, high) if n == 1 else high)
            if found is not None:
                return n, found, False
        if isinstance(first, Read) and expected is not None and expected != most:
            return 1, min(low + expected, high), False
        return self.guess(steps, low, high, reach, cut)

    def guess(self, steps: list[Printing], low: int, high: int, reach: int, cut: bool) -> tuple[int, int, bool]:
        first, second, last = steps[0], steps[1], steps[-1]
        pattern = _opening(second)
        if pattern is not None and pattern is not (_opening(first) if isinstance(first, Run) else None):
            skip = 3 if isinstance(first, Read) and pattern is _FILE_OPENING else 0
            found = next(
                (n for n in range(low + skip, min(reach + 1, high)) if pattern.match(self.lines[n][:300])), None
            )
            if found is not None:
                return 1, found, True
        if isinstance(first, Read):
            if first.most is not None or cut:
                return 1, reach, True
            sizes = [self.expected(step) for step in steps[1:]]
            spare = max(high - low - sum(filter(None, sizes)), 0) or high - low
            readers = sum(size is None and isinstance(step, Read) for size, step in zip(sizes, steps[1:], strict=True))
            return 1, low + spare // (1 + readers), True
        assert isinstance(first, Run)
        if not cut and (size := self.expected(last)) is not None and size < high - low:
            return len(steps) - 1, high - size, True
        if isinstance(second, Run):
            return 1, high if all(isinstance(step, Run) for step in steps) else low, False
        opening = _opening(first)
        if opening is None:
            return 1, high if cut else low, True
        return 1, next((n for n in range(low, high) if not opening.match(self.lines[n][:300])), high), True

    def piece(self, step: Printing, low: int, high: int, guessed: bool, whole: bool) -> list[Piece]:
        lines = self.lines[low:high]
        if not isinstance(step, Read):
            return [Piece(step, lines)]
        lines, surplus = lines[: step.most], lines[step.most :] if step.most is not None else []
        start = step.start
        if step.numbered and lines:
            matches = [_NUMBERED.match(line) for line in lines]
            surplus += [line for line, found in zip(lines, matches, strict=True) if not found and line.strip()]
            rows = zip(lines, matches, strict=True)
            lines = [line[found.end() :] if found else "" for line, found in rows if found or not line.strip()]
            first = next((int(found[1]) for found in matches if found), None)
            start = first if start is None or first != 1 else start
        return [Piece(step, lines, start, guessed, whole), Piece(Run(), surplus)]

    def split(self, steps: list[Printing], low: int, high: int, guessed: bool, cut: bool) -> list[Piece]:
        """`cut` says that the lines stop before the steps did."""
        pieces = []
        while len(steps) > 1 and low < high:
            n, at, guess = self.boundary(steps, low, high, cut)
            ends_in_cut = cut and at >= high
            pieces += self.split(steps[:n], low, at, guessed or guess, ends_in_cut)
            steps, low, guessed = steps[n:], at, guess
        return pieces + self.piece(steps[0], low, high, guessed, not cut) if low < high else pieces

    def tail(self, steps: list[Printing], low: int, high: int) -> list[Piece]:
        """After a cut, only a step whose beginning shows has a known place; the lines before it end an earlier one."""
        for n, step in enumerate(steps[1:], 1):
            if (found := self.find(step, low, high)) is not None:
                return self.tail(steps[:n], low, found) + self.split(steps[n:], found, high, False, False)
        size = self.expected(steps[-1])
        if len(steps) > 1 and size is not None and size < high - low:
            return self.tail(steps[:-1], low, high - size) + self.piece(steps[-1], high - size, high, True, True)
        step = steps[-1]
        if isinstance(step, Read):
            step = Read(step.path, None, step.most, step.numbered, to_end=False)
        return self.piece(step, low, high, len(steps) > 1, True)


def _without_failed(steps: list[Printing], lines: list[str]) -> tuple[list[Printing], list[str], list[str]]:
    errors = [line for line in lines if _NO_FILE.match(line) or _ERROR.match(line)]
    if not errors:
        return steps, lines, []
    if errors[0].startswith("Get-Content") and len(steps) == 1:
        return [], [], lines
    names = " ".join(errors)
    kept = [step for step in steps if not (isinstance(step, Read) and f"{step.path.rpartition('/')[2]}:" in names)]
    return kept, [line for line in lines if line not in errors], errors


def split_output(steps: list[Printing], text: str, total_lines: int | None, known: Knowledge) -> list[Piece]:
    plain = (text.replace("\r\n", "\n") if "\r" in text else text).removesuffix("\n")
    if text and len(steps) == 1 and isinstance(steps[0], Run) and CUT not in text:
        return [Piece(steps[0], [plain])]  # no file's lines, so they need not be parted
    lines = plain.split("\n") if text else []
    errors: list[str] = []
    if any(isinstance(step, Read) for step in steps) and any(hint in text for hint in _ERROR_HINTS):
        steps, lines, errors = _without_failed(steps, lines)
    steps, splitter = steps or [Run()], _Splitter(lines, known)
    cuts = [n for n, line in enumerate(lines) if line == CUT] if CUT in text else []
    pieces = splitter.split(steps, 0, cuts[0] if cuts else len(lines), False, bool(cuts))
    if cuts and cuts[-1] + 1 < len(lines):
        reached = max((n for n, step in enumerate(steps) if any(piece.step is step for piece in pieces)), default=0)
        tail = splitter.tail(steps[reached:], cuts[-1] + 1, len(lines))
        if len(steps) == 1 and isinstance(steps[0], Read) and steps[0].start and total_lines and not tail[0].start:
            tail[0].start = max(steps[0].start + total_lines - len(tail[0].lines), 1)
        pieces += [Piece(Run(), lines[cuts[0] + 1 : cuts[-1]]), *tail]
    return [piece for piece in [*pieces, Piece(Run(), errors)] if piece.lines]
