"""Claude Code."""

import os
from collections.abc import Iterator
from pathlib import Path

from ctxlab.readers.agents import Agent, folder_from
from ctxlab.readers.claude.sessions import FORMAT


def usual_files() -> Iterator[Path]:
    if configured := os.environ.get("CLAUDE_CONFIG_DIR"):
        homes = [Path(folder.strip()).expanduser() for folder in configured.split(",")]
    else:
        homes = [Path.home() / ".claude", folder_from("XDG_CONFIG_HOME", Path.home() / ".config") / "claude"]
    for home in homes:
        yield from sorted((home / "projects").glob("*/*.jsonl"))


AGENT = Agent(
    "claude",
    "Claude Code",
    (FORMAT,),
    usual_files,
    tools="Read Edit MultiEdit Write Bash Grep Glob Task Agent TodoWrite WebFetch WebSearch",
    notes=r"/\.claude/(plans|projects)/",
    saved_outputs=r"/tool-results/[^/]+$|/tasks/[^/]+\.output$",
    instructions=r"(^|/)(CLAUDE\.md$|\.claude/(skills|plugins)/)",
    standard_window=r"claude-(opus|sonnet)-4(-[0-6])?(?!-?\d\b)\b",
    new_session="/clear",
    compact="/compact",
)
