"""The end of a running session's log, for a reader that has no time for the rest."""

import os
from contextlib import suppress
from pathlib import Path

from ctxlab.readers.claude.billing import service_of, usage_of
from ctxlab.readers.events import Request
from ctxlab.readers.io.values import compact, decode_strictly, mapping, seconds, string
from ctxlab.tables.prices import STANDARD

TAIL_BYTES = 2**19
CHARACTERS_A_TOKEN = 4


def tail(path: Path) -> tuple[list[Request], int]:
    """The main thread's last calls since its last compaction, and roughly the tokens that have arrived since."""
    lines: list[bytes] = []
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
        lines = file.readlines()
    calls, waiting = dict[str, Request](), 0
    for line in lines:
        with suppress(ValueError):
            record = mapping(decode_strictly(line))
            message = {} if record.get("isSidechain") else mapping(record.get("message"))
            if record.get("subtype") == "compact_boundary":
                calls = {}
            elif usage := usage_of(fields := mapping(message.get("usage")), True):
                call = Request(string(message.get("model")), usage, service=service_of(fields, STANDARD))
                call.time, waiting = seconds(record.get("timestamp")), 0
                calls[string(message.get("id"))] = call
            elif message.get("role") == "user" and b'"base64"' not in line:
                waiting += len(compact(message.get("content"))) // CHARACTERS_A_TOKEN
    return list(calls.values()), waiting
