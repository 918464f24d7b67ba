"""The files that git names when it prints a status, a diff or a commit."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ctxlab.actions.diffs import diff_changes, unquoted

STAGED, CHANGED, UNTRACKED = "staged", "changed", "untracked"
_HEADINGS = {"Changes to be committed": STAGED, "Changes not staged": CHANGED, "Unmerged paths": CHANGED}
_HEADINGS |= {"Untracked files": UNTRACKED}
_LONG = re.compile(rf"^({'|'.join(_HEADINGS)}).*:\n(?: +\(.*\n)*\n?((?:(?:\t| {{4,}})\S.*\n?)+)", re.MULTILINE)
# A tool that trims its output takes the first line's space.
_SHORT = re.compile(r"^([MADRCTU][MDTUA ]| [MADRT]|\?\?|[MD](?= \S)) (\S.*)$", re.MULTILINE)
_STAT = re.compile(r"^ ?(\S[^|\n]*?) +\| +(?:(\d+) ?(\+*)(-*)|Bin\b.*)$", re.MULTILINE)
_NUMSTAT = re.compile(r"^(\d+|-)\t(\d+|-)\t(.+)$", re.MULTILINE)
_NAME_STATUS = re.compile(r"^(?:[AMDT]|[RC]\d+\t([^\t\n]+))\t(.+)$", re.MULTILINE)
_NAME = re.compile(r"^[\w.@][^\s:]*[./][^\s:]*\w$", re.MULTILINE)
_SUMMARY = re.compile(
    r"^ (?:(?:create|delete) mode \d+|mode change \d+ => \d+) (.+)$|^ (?:rename|copy|rewrite) (.+) \(\d+%\)$",
    re.MULTILINE,
)
_MOVE = re.compile(r"(?:(.*)\{)?(.*) => (.*?)(?:\}(.*))?")
_TOTALS = re.compile(r"^ ?(\d+) files? changed(?:, (\d+) insertions?\(\+\))?(?:, (\d+) deletions?\(-\))?", re.MULTILINE)
_COMMIT = re.compile(r"^(?:commit )?([0-9a-f]{7,40})(?: .*)?$", re.MULTILINE)


class Named(NamedTuple):
    name: str  # as git spelt it, which may open with `...`
    old_name: str | None = None
    added: int | None = None
    removed: int | None = None
    state: str = CHANGED


class Totals(NamedTuple):
    files_changed: int
    insertions: int
    deletions: int


def _named(text: str, added: int | None = None, removed: int | None = None) -> Named:
    """`a/{b => c}/d` is a rename."""
    if (found := _MOVE.fullmatch(text)) is None:
        return Named(unquoted(text), None, added, removed)
    head, *names, tail = found.groups("")
    old, new = (unquoted(f"{head}{name}{tail}".replace("//", "/").lstrip("/")) for name in names)
    return Named(new, old, added, removed)


def _entry(text: str, state: str) -> Named:
    old, _, new = re.sub(r" \((new commits|\w+ content).*\)$", "", text.strip()).rpartition(" -> ")
    return Named(unquoted(new), unquoted(old) or None, state=state)


def status(text: str, short: bool) -> list[Named]:
    if short:
        states = {"??": UNTRACKED}
        return [
            _entry(name, states.get(code, STAGED if len(code) == 2 and code[0] != " " else CHANGED))
            for code, name in _SHORT.findall(text)
        ]
    return [
        _entry(re.sub(r"^\s+[a-z ]+: +", "", line), _HEADINGS[heading])
        for heading, lines in _LONG.findall(text)
        for line in lines.splitlines()
    ]


def summary(text: str) -> list[Named]:
    """What a commit's own report shows as created, deleted or renamed."""
    return [_named(whole or moved) for whole, moved in _SUMMARY.findall(text)]


def diff(text: str, names_only: bool) -> Iterator[Named]:
    for name, lines, plus, minus in _STAT.findall(text):
        exact = lines and int(lines) == len(plus) + len(minus)  # a longer bar is drawn to scale
        yield _named(name, len(plus), len(minus)) if exact else _named(name)
    for added, removed, name in _NUMSTAT.findall(text):
        yield _named(name) if added == "-" or removed == "-" else _named(name, int(added), int(removed))
    yield from (Named(unquoted(new), unquoted(old) or None) for old, new in _NAME_STATUS.findall(text))
    moved = dict(re.findall(r"^rename from (.+)\nrename to (.+)", text, re.MULTILINE))
    old_names = {new: old for old, new in moved.items()}
    for change in diff_changes(text) if "diff --git " in text else ():
        if change.path not in moved:  # the output may be cut, so its lines are not counted
            yield Named(change.path, old_names.get(change.path))
    yield from map(Named, _NAME.findall(text) if names_only else ())


def totals(text: str) -> Totals | None:
    found = _TOTALS.search(text)
    return found and Totals(*(int(number or 0) for number in found.groups()))


def by_commit(text: str) -> list[tuple[str | None, str]]:
    """The output of `git show` or `git log`, cut at each hash."""
    first, *rest = _COMMIT.split(text)
    return list(zip(rest[::2], rest[1::2], strict=True)) or [(None, first)]
