"""The files that a unified diff changes."""

import codecs
import re

from ctxlab.actions.repository import Change

_GIT_FILE = re.compile(r"^(?=diff --git )", re.MULTILINE)
_PLAIN_FILE = re.compile(r"^(?=--- .*\n\+\+\+ .*\n@@ )", re.MULTILINE)
_MOVED = re.compile(r"^(?:rename from|rename to|copy to) (.+)", re.MULTILINE)
_SIDE = re.compile(r"^(?:---|\+\+\+) (?!/dev/null)([^\t\n]+)", re.MULTILINE)


def unquoted(name: str) -> str:
    """Git quotes a name with unusual characters, and writes their bytes in octal."""
    if not name.startswith('"'):
        return name
    return (
        codecs.decode(name[1:-1].encode(), "unicode_escape", "replace")
        .encode("latin-1", "replace")
        .decode(errors="replace")
    )


def _paths(header: str) -> list[str]:
    """Both names of a renamed file. A binary or empty file is named only in the first line, twice."""
    if moved := _MOVED.findall(header):
        return [unquoted(name) for name in moved]
    both = header.partition("\n")[0].removeprefix("diff --git ")
    name = (_SIDE.findall(header) or [both[len(both) // 2 + 1 :]])[-1]
    return [re.sub(r"^[ab]/", "", unquoted(name))]


def diff_changes(text: str) -> list[Change]:
    """Empty if the text is no diff."""
    text, changes = text.replace("\r\n", "\n"), []
    for section in _GIT_FILE.split(text)[1:] or _PLAIN_FILE.split(text)[1:]:
        header, _, hunks = section.partition("\n@@ ")
        changes += [Change(path, hunks.count("\n+"), hunks.count("\n-")) for path in _paths(header) if path]
    return changes
