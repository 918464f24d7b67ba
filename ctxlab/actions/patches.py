"""The edits in an `apply_patch` text."""

import re

from ctxlab.actions.paths import resolve
from ctxlab.actions.steps import Edit, Hunk

_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n?", re.MULTILINE)


def _hunks(lines: list[str]) -> tuple[Hunk, ...]:
    groups: list[list[str]] = [[]]
    for line in lines:
        if line.startswith("@@"):
            groups.append([])
        elif line[:1] in " +-":
            groups[-1].append(line or " ")
    return tuple(Hunk("".join(line[0] for line in group), [line[1:] for line in group]) for group in groups if group)


def parse_patch(text: str, cwd: str) -> list[Edit]:
    edits = []
    pieces = _FILE.split(text.replace("\r\n", "\n").partition("\n*** End Patch")[0])
    for verb, name, body in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        path, lines = resolve(name.strip(), cwd), body.removesuffix("\n").split("\n")
        if verb == "Add":
            edits.append(Edit(path, "write", new="".join(f"{line[1:]}\n" for line in lines), creates=True))
        elif verb == "Delete":
            edits.append(Edit(path, "delete"))
        else:
            if lines[0].startswith("*** Move to: "):
                edits.append(Edit(path, "delete"))
                path = resolve(lines[0].removeprefix("*** Move to: ").strip(), cwd)
                edits.append(Edit(path, "unknown"))
            edits.append(Edit(path, "patch", _hunks(lines)))
    return edits
