"""Which session `/clear` has just ended. Claude Code tells its `SessionStart` hook only of the new one."""

import io
import os
import re
import time
from pathlib import Path

from ctxlab.readers.io.files import file_state
from ctxlab.readers.io.records import parse_records
from ctxlab.readers.io.values import Record, seconds, string

JUST_SECONDS = 5  # time for the hook to start on a busy machine
WAITS, WAIT_SECONDS = 10, 0.1  # the records are written after the hook is started
TAIL_BYTES = 2**16
_CLOSING = re.compile(rb'"type": ?"cost-state"')
_CONVERSATION = re.compile(rb'"type": ?"(?:user|assistant)"')


def _tail(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
        return file.read()


def _typed_in(history: Path, began: float) -> set[str]:
    """The sessions in which `/clear` was just typed. Only the terminal keeps this history of prompts."""
    lines = _tail(history).decode(errors="replace") if history.is_file() else ""
    return {
        string(record.get("sessionId"))
        for _, record in parse_records(io.StringIO(lines), lambda *_: None)
        if string(record.get("display")).split()[:1] == ["/clear"]
        and abs((seconds(record.get("timestamp")) or 0) - began) < JUST_SECONDS
    }


def _closed_in(folder: Path, began: float) -> set[str]:
    """The sessions that just ended. Each gets a `cost-state` record, however long it was idle."""
    closed = set()
    for path in folder.glob("*.jsonl"):
        if (state := file_state(path)) and abs(state[1] / 1e9 - began) < JUST_SECONDS:
            *before, after = _CLOSING.split(_tail(path))
            if before and not _CONVERSATION.search(after):
                closed.add(path.stem)
    return closed


def cleared_transcript(event: Record, began: float) -> Path | None:
    """The one transcript beside the new session's that ended as the hook began. None if there is any doubt."""
    new = Path(string(event.get("transcript_path"))).expanduser()
    if event.get("source") != "clear" or not new.is_absolute():
        return None
    history = new.parent.parent.parent / "history.jsonl"
    for _ in range(WAITS):
        time.sleep(WAIT_SECONDS)
        if ended := _typed_in(history, began) or _closed_in(new.parent, began):
            found = [path for path in new.parent.glob("*.jsonl") if path.stem in ended and path != new]
            return found[0] if len(found) == len(ended) == 1 else None
    return None
