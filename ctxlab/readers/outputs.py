"""Take the agents' common wrappings off a tool's output: cut markers, previews and line numbers."""

import re

from ctxlab.readers.events import CUT, Output
from ctxlab.readers.io.values import unescape

_PREVIEW = re.compile(r"\nPreview \(first [^\n]*\n")
_JSON_FIELD = re.compile(r'\{[^\n]{0,300}?"(?:output|content)": ?"')
_NUMBERED = re.compile(r"^ *(\d{1,9})(?:[\t→|]|$)(.*)", re.MULTILINE)


def json_fragment(text: str) -> str | None:
    """The output inside a JSON result that was cut, and so no longer parses."""
    field = _JSON_FIELD.match(text)
    return unescape(text[field.end() :].removesuffix('"}')) if field else None


def _preview(text: str) -> str:
    opening = _PREVIEW.search(text)
    body = text[opening.end() :].rpartition("\n...\n")[0] if opening else ""
    if (decoded := json_fragment(body)) is not None:
        body = decoded.rpartition("\n")[0]
    return f"{body}\n{CUT}" if body else CUT


def _mark_cuts(text: str, cut: str) -> str:
    pieces, at = [], 0
    for marker in re.finditer(cut, text):
        if marker.start() < at:
            continue
        start, end = text.rfind("\n", 0, marker.start()) + 1, text.find("\n", marker.end())
        end = len(text) if end < 0 else end
        alone = (start, end) == marker.span()  # then the blank lines around it are the marker's too
        before = text[at:start]
        pieces += [before[:-1] if alone and before.endswith("\n\n") else before, CUT]
        at = end + 1 if alone and text.startswith("\n\n", end) else end
    return "".join([*pieces, text[at:]])


def command_output(text: str, cut: str = "") -> Output:
    """`cut` is the agent's mark. It falls inside a line, so the line that holds one is lost."""
    if text.startswith("<persisted-output>"):
        return Output(_preview(text))
    marked = cut and ("truncated" in text or "omitted" in text or "TRUNCATED" in text)
    return Output(_mark_cuts(text, cut) if marked else text)


def numbered_output(text: str, cut: str = "") -> Output:
    """A file read whose lines are numbered. Anything else in it is the tool's own remark."""
    rows = _NUMBERED.findall(command_output(text, cut).text)
    if not rows:
        return Output()
    first = int(rows[0][0])
    run = next((n for n, (number, _) in enumerate(rows) if int(number) != first + n), len(rows))
    return Output("".join(f"{line}\n" for _, line in rows[:run]), start=max(first, 1))
