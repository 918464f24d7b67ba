"""Claude Code."""

import os
from collections.abc import Iterator
from pathlib import Path

from ctxlab.readers.agents import Agent, folder_from
from ctxlab.readers.claude import settings
from ctxlab.readers.claude.sessions import AUDIT, FORMAT
from ctxlab.readers.claude.tools import TOOLS
from ctxlab.readers.io.records import first_record
from ctxlab.readers.io.values import string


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
    (FORMAT, AUDIT),
    usual_files,
    toolset=TOOLS,
    tools="Read Edit MultiEdit Write Bash PowerShell Grep Glob Task Agent TodoWrite WebFetch WebSearch Skill"
    + " ToolSearch "
    + " ".join(settings.OPTIONAL_TOOLS),
    notes=r"/\.claude/(plans|projects)/",
    saved_outputs=r"/tool-results/[^/]+$|/tasks/[^/]+\.output$",
    instructions=r"(^|/)(CLAUDE\.md$|\.claude/(skills|plugins)/)",
    standard_window=r"claude-(opus|sonnet)-4(-[0-6])?(?!-?\d\b)\b",
    session_variable="CLAUDE_CODE_SESSION_ID",
    current_session=current_session,
    new_session="/clear",
    compact="/compact",
    shows_overhead="/context",
    brief="After `ctxlab setup`, the brief arrives by itself.",
    settings=settings.SETTINGS,
    settings_file=lambda: _homes()[0] / "settings.json",
    settings_name="~/.claude/settings.json",
    triggers=settings.triggers,
    trigger_keys=settings.trigger_keys,
    new_weight=2,  # between 1.96 and 2.24, from where it compacted in scripted runs
    trigger_variable=settings.VARIABLE,
    omission=settings.omission,
    project_settings=(".claude/settings.json", ".claude/settings.local.json"),
    status_line=("statusLine",),
    has_hooks=True,
    names_cleared=True,
    process_variable="CLAUDE_PID",
    cheaper_model="claude-sonnet-5-5",
)
