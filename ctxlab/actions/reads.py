"""The file ranges that a pipeline of cat, sed, nl, head, tail or awk prints."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from msgspec.structs import replace

from ctxlab.actions.paths import resolve
from ctxlab.actions.steps import UNKNOWN, Command, Echo, Read, Step

Range = tuple[int | None, int | None]  # the first line, if known, and how many at most
_SED_RANGE = re.compile(r"(\d{1,9})(?:,(\+?)(\d{1,9}|\$))?\s*p")
_SED_PATTERN = re.compile(r"(/.*/|\d+),(/.*/|\+?\d+|\$)\s*p")
_AWK_RANGE = re.compile(r"NR\s*(>=|>|==)\s*(\d{1,9})\s*(?:&&|,)\s*NR\s*(<=|<|==)\s*(\d{1,9})\s*(\{.*\})?\s*$")
_UNCERTAIN = re.compile(rf"[*?{UNKNOWN}]|\{{.*,.*\}}")


@dataclass
class Printer:
    """What one command does to the lines that it is given."""

    files: list[str]
    ranges: list[Range] = field(default_factory=lambda: [(1, None)])
    numbers: bool = False
    titles: bool = False  # it names each of several files


def is_literal(path: str) -> bool:
    return bool(path) and not _UNCERTAIN.search(path)


def operands(words: list[str], valued: tuple[str, ...] = ()) -> list[str]:
    """The arguments that are neither options nor the values of the `valued` ones."""
    return [word for before, word in zip(["", *words], words, strict=False) if word[:1] != "-" and before not in valued]


def _sed(words: list[str]) -> Printer | None:
    if not any(re.fullmatch(r"-[Er]*n[Ere]*|--quiet", word) for word in words):
        return None
    scripts = [word for before, word in pairwise(words) if before in ("-e", "-ne")]
    files = operands(words, ("-e", "-ne"))
    ranges: list[Range] = []
    for part in filter(None, map(str.strip, ";".join(scripts or files[:1]).split(";"))):
        if found := _SED_RANGE.fullmatch(part):
            first, last = max(int(found[1]), 1), found[3] or found[1]
            ranges.append((first, None if last == "$" else max(int(last) + 1 - (0 if found[2] else first), 1)))
        elif _SED_PATTERN.fullmatch(part) or UNKNOWN in part or part == "/?/p":
            ranges.append((None, None))
        elif not re.fullmatch(r"\d+q", part):
            return None
    ranges.sort(key=lambda span: span[0] or 0)
    return Printer(files if scripts else files[1:], ranges) if ranges else None


def _head_or_tail(program: str, words: list[str]) -> Printer | None:
    amount = "10"
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word.startswith(("-c", "--bytes", "-f", "-F")):
            return None
        if found := re.fullmatch(r"(?:-n|--lines=?|-)([+-]?\d*)", word):
            amount = found[1] or following
    number = int(amount) if re.fullmatch(r"\+?\d{1,9}", amount) else None
    if program == "head":
        span: Range = (1, number)
    else:
        span = (max(number, 1), None) if number is not None and amount.startswith("+") else (None, number)
    return Printer(operands(words, ("-n", "--lines")), [span], titles="-q" not in words)


def _awk(words: list[str]) -> Printer | None:
    found = _AWK_RANGE.match(words[0].strip()) if words else None
    if not found:
        return None
    first, last = int(found[2]) + (found[1] == ">"), int(found[4]) - (found[3] == "<")
    return Printer(words[1:], [(max(first, 1), max(last - first + 1, 1))], numbers="NR" in (found[5] or ""))


def _printer(command: Command) -> Printer | None:
    program, words = command.words[0], command.words[1:]
    if program in ("cat", "bat", "batcat", "less", "more"):
        return Printer(operands(words), numbers="-n" in words or "--number" in words)
    if program == "nl":
        return Printer(operands(words, ("-b", "-w", "-s", "-n", "-v")), numbers=True)
    if program in ("head", "tail"):
        return _head_or_tail(program, words)
    return _sed(words) if program == "sed" else _awk(words) if program == "awk" else None


def _narrow(read: Read, span: Range) -> Read:
    start, most = span
    left = None if read.most is None else max(read.most - (start or 1) + 1, 0)
    first = read.start + start - 1 if read.start and start else None
    limits = [limit for limit in (left, most) if limit is not None]
    return replace(read, start=first, most=min(limits, default=None), to_end=first is not None)


def parse_reads(commands: list[Command], cwd: str) -> list[Step] | None:
    """None unless the pipeline only prints lines of files that it names."""
    printers = [printer for command in commands if (printer := _printer(command))]
    if len(printers) < len(commands) or not printers[0].files or any(printer.files for printer in printers[1:]):
        return None
    files, steps = printers[0].files, list[Step]()
    if not all(is_literal(name.replace(UNKNOWN, "_")) for name in files):
        return None
    for name in files:
        reads = [Read(resolve(name, cwd))]
        for printer in printers:
            reads = [_narrow(read, span) for read in reads for span in printer.ranges][:100]
            for read in reads:
                read.numbered = read.numbered or printer.numbers
        if len(files) > 1 and printers[0].titles:
            steps.append(Echo([""] * bool(steps) + [f"==> {name} <=="]))
        steps += reads
    return steps
