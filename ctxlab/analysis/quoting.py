"""A transcript's text in Markdown, where it must stay text."""

import re

from ctxlab import wording as w
from ctxlab.context.tokens import count_tokens

GAP = " […] "
CHARACTERS_A_TOKEN = 6  # a generous first guess
FENCED = r"(?P<ticks>`{3,})text\n(?P<text>(?s:.*?))\n(?P=ticks)\n"


def _ticks(text: str, least: int) -> str:
    return "`" * max(least, *(len(run) + 1 for run in re.findall("`*", text)))


def code(text: str | None, length: int = 200) -> str:
    line = w.excerpt(text, length)
    ticks = _ticks(line, 1)
    return f"{ticks}{line}{ticks}" if len(ticks) == 1 else f"{ticks} {line} {ticks}"


def fenced(text: str) -> str:
    return f"{_ticks(text, 3)}text\n{text}\n{_ticks(text, 3)}\n"


def shortened(text: str, tokens: float) -> str:
    """Without its middle, since a message often ends in its question."""
    length = int(tokens * CHARACTERS_A_TOKEN)
    while True:
        ending = length // 3
        short = text if len(text) <= length else f"{text[: length - ending]}{GAP}{text[len(text) - ending :]}"
        if not length or count_tokens(short) <= tokens:
            return short
        length = length * 9 // 10
