"""The tools of OpenClaw and pi."""

import re

from ctxlab.readers.tools import Tools

TOOLS = Tools(
    shells="exec",
    polls="process",
    arguments={"sessionId": "handle", "oldText": "old_string", "newText": "new_string", "filePath": "path"},
    cut=r"\[\.\.\. \d+ more characters truncated[^\]\n]*\]",
)
_FOOTER = re.compile(r"\n\n?\[[^\n]*(?:offset=\d+|Full output: )[^\n]*\]\s*$")


def without_footer(text: str) -> tuple[str, bool]:
    """The text before a closing note on how to get the rest, and whether there was one."""
    footer = _FOOTER.search(text, max(len(text) - 400, 0))
    return (text[: footer.start()] + "\n", True) if footer else (text, False)
