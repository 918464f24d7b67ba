"""Stack traces in command output."""

import re
import zlib

_HINTS = ("Traceback (most", "  at ", "\tat ", "goroutine ", "stack backtrace", "\nE   ")
_FRAME = re.compile(r'\n(?: +File "[^\n]+", line \d+|[ \t]+at \S[^\n]*:\d+|\t\S+\.go:\d+(?= \+0x)|\S+\.py:\d+: in \w+)')


def stack_trace(text: str) -> tuple[int, int]:
    """How many frames the text shows, and a checksum that is equal for the same frames."""
    frames = _FRAME.findall(text) if any(hint in text for hint in _HINTS) else []
    return len(frames), zlib.crc32("".join(frames).encode())
