"""Claude Code."""

import os
from collections.abc import Iterator
from pathlib import Path

from ctxlab.readers.agents import Agent, Setting, folder_from
from ctxlab.readers.claude.sessions import FORMAT
from ctxlab.readers.io.records import first_record
from ctxlab.readers.io.values import string

SETTINGS = "the top-level object of ~/.claude/settings.json"
RESERVE = 33_000


def _homes() -> list[Path]:
    if configured := os.environ.get("CLAUDE_CONFIG_DIR"):
        return [Path(folder.strip()).expanduser() for folder in configured.split(",")]
    return [Path.home() / ".claude", folder_from("XDG_CONFIG_HOME", Path.home() / ".config") / "claude"]


def usual_files() -> Iterator[Path]:
    for home in _homes():
        yield from sorted((home / "projects").glob("*/*.jsonl"))


def current_session() -> str | None:
    """An MCP server keeps its variables through `/clear`, but Claude Code, its parent, keeps a file up to date."""
    files = (home / f"sessions/{os.getppid()}.json" for home in _homes())
    return next((string(first_record(file).get("sessionId")) for file in files if file.is_file()), None)


AGENT = Agent(
    "claude",
    "Claude Code",
    (FORMAT,),
    usual_files,
    tools="Read Edit MultiEdit Write Bash PowerShell Grep Glob Task Agent TodoWrite WebFetch WebSearch",
    notes=r"/\.claude/(plans|projects)/",
    saved_outputs=r"/tool-results/[^/]+$|/tasks/[^/]+\.output$",
    instructions=r"(^|/)(CLAUDE\.md$|\.claude/(skills|plugins)/)",
    standard_window=r"claude-(opus|sonnet)-4(-[0-6])?(?!-?\d\b)\b",
    session_variable="CLAUDE_CODE_SESSION_ID",
    current_session=current_session,
    new_session="/clear",
    compact="/compact",
    shows_overhead="/context",
    brief="With `ctxlab handoff --hook` as a SessionStart hook (see docs/handoff.md), the brief arrives by itself.",
    settings={
        "compact_at": Setting(
            SETTINGS,
            '"autoCompactWindow": {}',
            lambda trigger: trigger + RESERVE,
            f"Claude Code compacts about {RESERVE:,} tokens below that value.",
        ),
        "hour_cache": Setting(SETTINGS, '"promptCacheTtl": "1h"'),
        "limit_outputs": Setting(
            SETTINGS,
            '"bashOutputMaxChars": {}',
            lambda tokens: 4 * tokens,
            "A longer shell output becomes a short preview and a path. Read is not touched.",
            tools=("Bash", "PowerShell"),
            left_tokens=600,
        ),
    },
)
