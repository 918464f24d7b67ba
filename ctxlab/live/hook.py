"""`ctxlab handoff --hook`: after `/clear`, give the new session the brief of the old one.

No agent tells `SessionStart` which session was cleared, so an earlier event leaves a note with its transcript's path.
"""

import hashlib
import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ctxlab.readers.registry import AGENTS
from ctxlab.store.files import private_folder, write_private

# A note of a session's end is used a moment later, and one of its start whenever the session is cleared.
END_SECONDS, START_SECONDS = 60, 30 * 24 * 3600
MOST_CHARACTERS = 9900  # past 10,000, Claude Code sends only a preview
Event = dict[str, Any]


def _short(text: object) -> str:
    return hashlib.sha256(repr(text).encode()).hexdigest()[:16]


def _note(agent: str, event: Event) -> Path:
    """Its name begins alike for all the sessions of one process in one project."""
    if AGENTS[agent].names_cleared:
        process = os.environ.get(AGENTS[agent].process_variable), Path(event["transcript_path"]).parent
    else:
        process = str(os.getppid()), event["cwd"]
    return private_folder("cleared") / f"{agent}-{_short(process)}-{_short(event['transcript_path'])}.json"


def _cleared(agent: str, event: Event) -> str | None:
    """The transcript that this process has just ended. None if there is any doubt."""
    own, life = _note(agent, event), END_SECONDS if AGENTS[agent].names_cleared else START_SECONDS
    for note in own.parent.glob(f"{agent}-*.json"):
        if time.time() - note.stat().st_mtime > life:
            note.unlink(missing_ok=True)
    notes = [note for note in own.parent.glob(f"{own.name.rpartition('-')[0]}-*") if note != own]
    if len(notes) != 1:
        return None
    transcript, cwd = json.loads(notes[0].read_bytes())
    notes[0].unlink()
    here, there = Path(event["cwd"]), Path(cwd)
    return str(transcript) if here.is_relative_to(there) or there.is_relative_to(here) else None


def _answer(agent: str, budget: int, load: Callable[[Path], Any]) -> str | None:
    event = json.load(sys.stdin.buffer)
    transcript = _cleared(agent, event) if event.get("source") == "clear" else None
    if event.get("reason") == "clear" if AGENTS[agent].names_cleared else "source" in event:
        write_private(_note(agent, event), json.dumps([event["transcript_path"], event["cwd"]]).encode())
    elif "source" not in event:
        _note(agent, event).unlink(missing_ok=True)
    if transcript is None:
        return None

    from ctxlab.live.handoff import handoff

    brief = handoff(load(Path(transcript)), budget, MOST_CHARACTERS)
    return json.dumps({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": brief}})


def run_hook(agent: str, budget: int, load: Callable[[Path], Any]) -> None:
    """Whatever goes wrong, the agent's new session must start as if there were no hook."""
    with suppress(Exception):
        if not sys.stdin.isatty() and (answer := _answer(agent, budget, load)):
            print(answer, flush=True)
