"""`ctxlab handoff --hook`: Claude Code's `SessionEnd` names the session that `/clear` ends, and `SessionStart` gets its
brief. Between the two, a note in the cache holds the transcript's path."""

import hashlib
import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ctxlab.store.files import private_folder, write_private

NOTE_SECONDS = 60  # the two events are a moment apart, so an older note is from a start that never came


def _notes(event: dict[str, Any]) -> tuple[Path, str]:
    """The notes' folder, and how this agent's begin. Where it gives no process id, the project must do."""
    agent = os.environ.get("CLAUDE_PID") or str(Path(event["transcript_path"]).parent)
    return private_folder("cleared"), hashlib.sha256(agent.encode()).hexdigest()[:16]


def _note_the_end(event: dict[str, Any]) -> None:
    folder, agent = _notes(event)
    name = hashlib.sha256(event["transcript_path"].encode()).hexdigest()[:16]
    write_private(folder / f"{agent}-{name}.json", json.dumps([event["transcript_path"], event["cwd"]]).encode())


def _cleared(event: dict[str, Any]) -> str | None:
    """The transcript that this agent has just ended. None if there is any doubt."""
    (folder, agent), found = _notes(event), []
    for note in folder.glob("*.json"):
        fresh = time.time() - note.stat().st_mtime < NOTE_SECONDS
        if fresh and note.name.startswith(agent):
            found.append(json.loads(note.read_bytes()))
        if not fresh or note.name.startswith(agent):
            note.unlink(missing_ok=True)
    if len(found) != 1:
        return None
    here, there = Path(event["cwd"]), Path(found[0][1])
    return found[0][0] if here.is_relative_to(there) or there.is_relative_to(here) else None


def _answer(budget: int, load: Callable[[Path], Any]) -> str | None:
    event = json.load(sys.stdin.buffer)
    if event.get("reason") == "clear":
        _note_the_end(event)
    if event.get("source") != "clear" or (transcript := _cleared(event)) is None:
        return None

    from ctxlab.live.handoff import handoff

    output = {"hookEventName": "SessionStart", "additionalContext": handoff(load(Path(transcript)), budget)}
    return json.dumps({"hookSpecificOutput": output})


def run_hook(budget: int, load: Callable[[Path], Any]) -> None:
    """Whatever goes wrong, the agent's new session must start as if there were no hook."""
    with suppress(Exception):
        if not sys.stdin.isatty() and (answer := _answer(budget, load)):
            print(answer, flush=True)
