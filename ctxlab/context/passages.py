"""Once roles are assigned, single lines give way to passages and to a map of each file."""

from collections import defaultdict
from itertools import groupby
from operator import attrgetter

from ctxlab.context.lines import File, Holders, Line, text_of
from ctxlab.context.model import Part, Passage, Trace
from ctxlab.context.tokens import count_tokens

MAX_PASSAGE_LINES = 40  # so that a replay can cut an output part of the way through


def _map(file: File) -> list[tuple[int, int, int, bool]]:
    runs, start = [], 1
    histories = [
        (line.holders.reads if line.holders else 0, line.written) if line else (0, False) for line in file.slots
    ]
    for (reads, written), run in groupby(histories):
        size = len(list(run))
        if reads or written:
            runs.append((start, start + size - 1, reads, written))
        start += size
    return runs


def find_passages(trace: Trace, slope: float, number: int) -> int:
    """Number the passages on from `number`, and let the lines go. Returns the last number used."""
    for file in trace.workspace.files.values():
        groups: dict[tuple[Holders | None, int | None], list[Line]] = defaultdict(list)
        held: dict[Part, list[Passage]] = defaultdict(list)
        for history, run in groupby(file.lines, attrgetter("holders", "died")):
            groups[history] += run
        for (holders, died), lines in groups.items():
            passages = []
            for start in range(0, len(lines) if holders else 0, MAX_PASSAGE_LINES):
                some, number = lines[start : start + MAX_PASSAGE_LINES], number + 1
                passages.append(Passage(number, len(some), round(slope * count_tokens(text_of(some) + "\n")), died))
            while holders is not None:
                held[holders.part] += passages
                holders = holders.earlier
        for part, passages in held.items():
            part.passages, part.lines = tuple(passages), ()
        file.runs, file.slots, file.loose, file.lines = _map(file), [], [], []
    for call in trace.calls:
        for edit in call.edits:
            edit.change = None
    return number
