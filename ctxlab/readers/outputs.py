"""Take the agents' common wrappings off a tool's output: cut markers, previews, line numbers and footers."""

import re

from ctxlab.readers.events import CUT, Output
from ctxlab.readers.io.values import unescape

# These markers fall inside a line, so the line that holds one is lost.
_CUT_LINE = re.compile(
    r"…\d+ (?:tokens|chars) truncated…|\[\.\.\. \d+ more characters truncated[^\]\n]*\]"
    r"|\[\.\.\. omitted \d+ of \d+ lines \.\.\.\]"
    r"|\.\.\. \[(?:\d+ (?:lines|characters) truncated|OUTPUT TRUNCATED[^\]\n]*)\] \.\.\."
)
_TOTAL = re.compile(r"(?:Warning: truncated output[^\n]*\n)?(?:Total output lines: (\d{1,9})\n\n?)?")
_PREVIEW = re.compile(r"\nPreview \(first [^\n]*\n")
_JSON_FIELD = re.compile(r'\{[^\n]{0,300}?"(?:output|content)": ?"')
_NUMBERED = re.compile(r"^ *(\d{1,9})(?:[\t→|]|$)(.*)", re.MULTILINE)
_FOOTER = re.compile(r"\n\n?\[[^\n]*(?:offset=\d+|Full output: )[^\n]*\]\s*$")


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


def _mark_cuts(text: str) -> str:
    pieces, at = [], 0
    for marker in _CUT_LINE.finditer(text):
        if marker.start() < at:
            continue
        start, end = text.rfind("\n", 0, marker.start()) + 1, text.find("\n", marker.end())
        end = len(text) if end < 0 else end
        alone = (start, end) == marker.span()  # then the blank lines around it are the marker's too
        before = text[at:start]
        pieces += [before[:-1] if alone and before.endswith("\n\n") else before, CUT]
        at = end + 1 if alone and text.startswith("\n\n", end) else end
    return "".join([*pieces, text[at:]])


def command_output(text: str) -> Output:
    if text.startswith("<persisted-output>"):
        return Output(_preview(text))
    if "truncated" not in text and "omitted" not in text and "TRUNCATED" not in text:
        return Output(text)
    header = _TOTAL.match(text)
    assert header  # the pattern can match nothing
    return Output(_mark_cuts(text[header.end() :]), total_lines=int(header[1]) if header[1] else None)


def numbered_output(text: str) -> Output:
    """A file read whose lines are numbered. Anything else in it is the tool's own remark."""
    rows = _NUMBERED.findall(command_output(text).text)
    if not rows:
        return Output()
    first = int(rows[0][0])
    run = next((n for n, (number, _) in enumerate(rows) if int(number) != first + n), len(rows))
    return Output("".join(f"{line}\n" for _, line in rows[:run]), start=max(first, 1))


def without_footer(text: str) -> tuple[str, bool]:
    """The text before a closing note on how to get the rest, and whether there was one."""
    footer = _FOOTER.search(text, max(len(text) - 400, 0))
    return (text[: footer.start()] + "\n", True) if footer else (text, False)
