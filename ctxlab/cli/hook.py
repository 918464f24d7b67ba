"""`ctxlab handoff --hook`: the brief of the session just cleared, as Claude Code's `SessionStart` hook."""

import json
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any


def _answer(budget: int, options: dict[str, Any]) -> str | None:
    began, event = time.time(), json.load(sys.stdin.buffer)
    from ctxlab.readers.claude.clearing import cleared_transcript

    if (transcript := cleared_transcript(event, began)) is None:
        return None
    from ctxlab.analysis.handoff import handoff
    from ctxlab.session import load

    s = load(transcript, **options)
    here, there = Path(event["cwd"]), Path(s.sessions["project"][0])
    if not (here.is_relative_to(there) or there.is_relative_to(here)):  # /a/b and /a-b share a folder of transcripts
        return None
    output = {"hookEventName": "SessionStart", "additionalContext": handoff(s, budget)}
    return json.dumps({"hookSpecificOutput": output})


def run_hook(budget: int, options: dict[str, Any]) -> None:
    """Whatever goes wrong, the agent's new session must start as if there were no hook."""
    with suppress(Exception):
        if not sys.stdin.isatty() and (answer := _answer(budget, options)):
            print(answer, flush=True)
