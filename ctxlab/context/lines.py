"""Line identity: what is known of one file, kept in step with its reads and edits.

A Line stays the same object for as long as its text stands, wherever edits move it. Lines are compared without
their indentation, which some tools alter.
"""

from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from operator import itemgetter
from sys import intern
from typing import Any

from msgspec import Struct

from ctxlab.actions.steps import Hunk

MAX_PLACED_LINE = 2_000_000
MAX_DIFFED_LINES = 400
MAX_CANDIDATES = 200
MAX_LOOSE_LINES = 3000
COMMON_LENGTH = 20  # shorter lines recur so often that sharing their text saves memory
DISTINCTIVE = 8  # a shorter line is too common to place anything by


class Holders(Struct, eq=False):
    """The parts that hold a line, newest first. Lines with the same history share one chain."""

    part: Any  # a Part of the model, which builds on this module
    earlier: "Holders | None"
    reads: int


class Line(Struct, eq=False):
    indent: str
    key: str  # the text without the space around it
    written: bool = False
    died: int | None = None  # the index of the request whose edit replaced it
    holders: Holders | None = None

    @property
    def text(self) -> str:
        return self.indent + self.key


def _line(text: str, key: str, written: bool = False) -> Line:
    return Line(intern(text[: text.find(key)]), intern(key) if len(key) < COMMON_LENGTH else key, written)


def text_of(lines: Sequence[Line]) -> str:
    return "\n".join([line.indent + line.key for line in lines])


Slots = list[Line | None]


class Change(Struct):
    """`shown` is every line that the edit's own text holds."""

    shown: list[Line] = []
    added: list[Line] = []
    removed: list[Line] = []


def _keys(slots: Slots) -> list[str | None]:
    return [line.key if line else None for line in slots]


def align(old: list[str | None], new: list[str]) -> dict[int, int]:
    """Positions in `new` to those in `old`, spreading out from the lines that occur once in each."""
    counts, places = Counter(new), dict[str | None, int]()
    for n, key in enumerate(old):
        if counts.get(key) == 1:  # type: ignore[arg-type]
            places[key] = -1 if key in places else n
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for n, key in enumerate(new):
        if n in pairs or len(key) < DISTINCTIVE or (at := places.get(key, -1)) < 0 or at in taken:
            continue
        run = {n: at}
        for step in (1, -1):
            i, j = n + step, at + step
            while 0 <= i < len(new) and 0 <= j < len(old) and new[i] == old[j] and i not in pairs and j not in taken:
                run[i], i, j = j, i + step, j + step
        # One short line that matches between two that do not is more likely a coincidence.
        enclosed = 0 < n < len(new) - 1 and 0 < at < len(old) - 1 and None not in (old[at - 1], old[at + 1])
        if len(run) > 1 or len(key) > 4 * DISTINCTIVE or not enclosed:
            pairs.update(run)
            taken.update(run.values())
    return pairs


def _locate(keys: list[str | None], old: list[str], after: int) -> int | None:
    """Where these lines stand among a file's keys, allowing for those that are unknown."""
    present = set(old).intersection(keys)
    anchor = max((n for n, key in enumerate(old) if key in present), key=lambda n: len(old[n]), default=None)
    if anchor is None:
        return None
    places = [n - anchor for n, key in enumerate(keys) if key == old[anchor] and n >= anchor]
    partial = None
    for at in sorted(places, key=lambda at: at < after)[:MAX_CANDIDATES]:
        there = keys[at : at + len(old)]
        if there == old:
            return at
        fits = all(key in (None, wanted) for key, wanted in zip(there, old, strict=False))
        if partial is None and fits and sum(len(key or "") for key in there) >= 3 * DISTINCTIVE:
            partial = at
    return partial


def diff_hunk(old: list[str], new: list[str]) -> Hunk:
    if not old:
        return Hunk("+" * len(new), new)
    if max(len(old), len(new)) <= MAX_DIFFED_LINES:
        blocks = [tuple(block) for block in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()]
    else:
        blocks = [*((j, i, 1) for i, j in sorted(align([*old], new).items())), (len(old), len(new), 0)]
    marks, lines, i, j = [], list[str](), 0, 0
    for at_old, at_new, size in blocks:
        if at_old >= i:
            marks.append("-" * (at_old - i) + "+" * (at_new - j) + " " * size)
            lines += old[i:at_old] + new[j : at_new + size]
            i, j = at_old + size, at_new + size
    return Hunk("".join(marks), lines)


def split_lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


class File(Struct, eq=False):
    path: str  # absolute where known
    name: str = ""  # as the tables spell it; set when the thread ends
    scratch: bool = False
    slots: Slots = []  # by line number; None where unknown
    loose: Slots = []  # runs of lines whose numbers are unknown, None between them
    lines: list[Line] = []  # every line that it has ever had
    runs: list[tuple[int, int, int, bool]] = []  # at the end: start, end, reads, written
    length: int | None = None
    shifted: bool = False  # it may have changed in ways that the slots do not show

    def _make(self, text: str, written: bool = False) -> Line:
        self.lines.append(line := _line(text, text.strip(), written))
        return line

    def numbers(self, lines: Sequence[Line]) -> str | None:
        """Where these lines now stand, as `3-9,12-12`. None if the log places none of them."""
        wanted = set(lines)
        places = [n for n, line in enumerate(self.slots, 1) if line in wanted] if wanted else []
        runs = ([n for _, n in run] for _, run in groupby(enumerate(places), lambda pair: pair[1] - pair[0]))
        return ",".join(f"{run[0]}-{run[-1]}" for run in runs) or None

    def opening(self, start: int) -> list[str]:
        keys = _keys(self.slots[start - 1 : start + 4])
        return keys[: keys.index(None)] if None in keys else keys  # type: ignore[return-value]

    def read(self, start: int | None, texts: list[str], at_end: bool, now: int) -> tuple[list[Line], int | None]:
        """The lines that a read delivered, and the number of the first if that can be told."""
        keys = list(map(str.strip, texts))
        start = start if start is None or start <= MAX_PLACED_LINE else None
        there = self.slots[start - 1 : start - 1 + len(keys)] if start else []
        agrees = all(line.key == key for line, key in zip(there, keys, strict=False) if line)
        there += [None] * (len(keys) - len(there))
        if start is None or not agrees or ((self.shifted or self.loose) and not all(there)):
            there, start = self._realign(start, keys, there if agrees else None, now)
        if any(there):
            fresh = [old or _line(text, key) for old, text, key in zip(there, texts, keys, strict=True)]
            self.lines += [line for line, old in zip(fresh, there, strict=True) if old is None]
        else:  # as for most reads
            self.lines += (fresh := list(map(_line, texts, keys)))
        if start is None:
            self._loosen([line if old is None else None for line, old in zip(fresh, there, strict=True)])
        else:
            end = start - 1 + len(fresh)
            self.slots += [None] * (start - 1 - len(self.slots))
            self.slots[start - 1 : end] = fresh
            if at_end:
                self._loosen(self.slots[end:])
                del self.slots[end:]
            self.length = end if at_end else self.length if (self.length or 0) >= end else None
        return fresh, start

    def _loosen(self, lines: Slots) -> None:
        if any(lines):
            runs = (line for line, following in pairwise([*lines, None]) if line or following)
            self.loose = [*self.loose[-MAX_LOOSE_LINES:], *runs, None]

    def _realign(self, start: int | None, keys: list[str], there: Slots | None, now: int) -> tuple[Slots, int | None]:
        """Find delivered lines by their text, and move the slots to agree. `there` is what their numbers suggest."""
        known, size = [*self.slots, None, *self.loose], len(self.slots)
        pairs = align(_keys(known), keys)
        shifts = {at - n for n, at in pairs.items() if at < size}
        if start is None:  # the numbers follow if the text fits the slots in one place
            best = Counter(at - n for n, at in pairs.items() if at < size).most_common(1)
            shift = best[0][0] if best else -1
            fit = self.slots[shift : shift + len(keys)] if shift >= 0 else []
            if fit and all(line is None or line.key == key for line, key in zip(fit, keys, strict=False)):
                start, there = shift + 1, fit + [None] * (len(keys) - len(fit))
            else:
                return [known[pairs[n]] if n in pairs else None for n in range(len(keys))], None
        if there is not None and (shifts <= {start - 1} or (any(there) and not self.shifted)):
            pairs = {n: at for n, at in pairs.items() if at > size and there[n] is None}
            found = [known[pairs[n]] if n in pairs else line for n, line in enumerate(there)]
        else:
            found = [known[pairs[n]] if n in pairs else None for n in range(len(keys))]
            self._shift(start - 1, found, sorted((at, n) for n, at in pairs.items() if at < size), now)
        placed = set(found)
        loose = [line for line in self.loose if line is None or line not in placed]
        self.loose = loose if any(loose) else []
        return found, start

    def _shift(self, begin: int, found: Slots, matches: list[tuple[int, int]], now: int) -> None:
        """Clear the slots that the read covers. The run before its first match, and all after its last, move too."""
        size, placed = len(found), set(found)
        old = [None if line in placed else line for line in self.slots]
        if matches:  # a line that was moved in from far away says nothing of where the read begins or ends
            low, high = sorted((min(matches, key=itemgetter(1))[0], max(matches, key=itemgetter(1))[0]))
            matches = [match for match in matches if low <= match[0] <= high]
        (first, lead), (last, n) = (matches[0], matches[-1]) if matches else ((begin, 0), (begin + size - 1, size - 1))
        if matches and last - first < 2 * size:
            for line in old[first:last]:
                if line is not None:
                    line.died = now
        stop = opening = min(max(first - lead, 0), len(old))
        while matches and opening and stop - opening < begin and old[opening - 1] is not None:
            opening -= 1
        room = begin - (stop - opening)
        head, resume = old[: min(opening, room)], last + size - n
        displaced = old[len(head) : opening] + old[stop:resume]
        self._loosen([line if line and line.died is None else None for line in displaced])
        self.slots = head + [None] * (room - len(head)) + old[opening:stop] + [None] * size + old[resume:]
        self.length, self.shifted = None, True

    def _apply(self, slots: Slots, at: int, hunk: Hunk, change: Change, now: int) -> int:
        result, end = list[Line | None](), at
        for mark, text in zip(hunk.marks, hunk.lines, strict=True):
            if mark == "+":
                change.added.append(line := self._make(text, written=True))
            else:
                line = (slots[end] if end < len(slots) else None) or self._make(text)
                end += 1
            change.shown.append(line)
            if mark == "-":
                line.died = now
                change.removed.append(line)
            else:
                result.append(line)
        slots[at:end] = result
        if self.length is not None:
            self.length += len(result) - (end - at)
        return at + len(result)

    def patch(self, hunks: tuple[Hunk, ...], now: int) -> Change:
        change, after, keys = Change(), 0, _keys(self.slots)
        for hunk in hunks:
            old = [text.strip() for mark, text in zip(hunk.marks, hunk.lines, strict=True) if mark != "+"]
            if (at := _locate(keys, old, after)) is not None:
                after = self._apply(self.slots, at, hunk, change, now)
                keys[at : at + len(old)] = _keys(self.slots[at:after])
            elif (at := _locate(_keys(self.loose), old, 0)) is not None:
                self._apply(self.loose, at, hunk, change, now)
                self.loose.append(None)
                self.shifted = True
            elif hunk.marks.strip():  # somewhere unseen, though some of its lines may be known
                known = [*self.slots, None, *self.loose]
                pairs = align(_keys(known), old)
                lines = [known[pairs[n]] if n in pairs else None for n in range(len(old))]
                placed = set(lines)
                self._apply(lines, 0, hunk, change, now)
                self._loosen([None if line in placed else line for line in lines])
                self.forget([], now)
                keys = _keys(self.slots)
        del self.loose[:-MAX_LOOSE_LINES]
        return change

    def replace(self, old: str, new: str, everywhere: bool, now: int) -> Change:
        """`old` may begin and end inside a line."""
        old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
        text = "\n".join([line.indent + line.key if line else "\0" for line in self.slots]) + "\n"
        change, found = Change(), text.rfind(old) if everywhere else text.find(old)
        if found < 0:
            return self.patch((diff_hunk(split_lines(old), split_lines(new)),), now)
        while found >= 0:
            begin, end = text.rfind("\n", 0, found) + 1, text.find("\n", found + len(old) - 1) + 1
            before = text[begin:end]
            hunk = diff_hunk(split_lines(before), split_lines(before.replace(old, new, -1 if everywhere else 1)))
            self._apply(self.slots, text.count("\n", 0, begin), hunk, change, now)
            found = text.rfind(old, 0, begin) if everywhere and len(change.shown) < MAX_LOOSE_LINES else -1
        self.shifted = self.shifted or everywhere
        return change

    def write(self, text: str, now: int) -> Change:
        old = [line for line in (*self.slots, *self.loose) if line is not None]
        slots: Slots = [*old]
        change = Change()
        self._apply(
            slots, 0, diff_hunk([line.text for line in old], [line.rstrip() for line in split_lines(text)]), change, now
        )
        self.slots, self.loose, self.length, self.shifted = slots, [], len(slots), False
        change.shown = [line for line in slots if line is not None]
        return change

    def append(self, text: str, now: int) -> Change:
        lines, change = split_lines(text), Change()
        slots = self.slots if self.length == len(self.slots) else self.loose
        self._apply(slots, len(slots), Hunk("+" * len(lines), lines), change, now)
        return change

    def forget(self, lines: list[Line], now: int) -> None:
        """These lines are gone, and what stands in their place is unknown."""
        for line in lines:
            line.died = now if line.died is None else line.died
        self.slots = [None if line is None or line.died is not None else line for line in self.slots]
        self.loose = [line for line in self.loose if line is None or line.died is None]
        self.length, self.shifted = None, True
