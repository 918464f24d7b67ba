"""Codex."""

from pathlib import Path
from typing import Any

from ctxlab.readers.agents import Agent, Key, Setting, folder_from
from ctxlab.readers.codex.files import usual_files
from ctxlab.readers.codex.sessions import FORMAT, exec_output
from ctxlab.readers.codex.tools import TOOLS

LIMIT = "model_auto_compact_token_limit"
LOGGED_SHARE, COMPACTED_SHARE = 0.95, 0.9  # of the model's window


def _triggers(_: str, limit: int | None) -> tuple[int | None, int | None]:
    """A setting can only lower it."""
    trigger = limit and round(limit / LOGGED_SHARE * COMPACTED_SHARE)
    return trigger, trigger


def _trigger_keys(values: dict[str, Any], _: str | None) -> list[Key]:
    return [("profiles", profile, LIMIT), (LIMIT,)] if isinstance(profile := values.get("profile"), str) else [(LIMIT,)]


AGENT = Agent(
    "codex",
    "Codex",
    (FORMAT,),
    usual_files,
    refusal=exec_output,
    toolset=TOOLS,
    tools="shell shell_command exec exec_command write_stdin apply_patch wait update_plan",
    instructions=r"(^|/)(AGENTS\.md$|\.(codex|agents)/(skills|plugins)/)",
    session_variable="CODEX_THREAD_ID",
    new_session="/clear",
    compact="/compact",
    settings={
        "compact_at": Setting((LIMIT,)),
        "limit_outputs": Setting(
            ("tool_output_token_limit",),
            lambda tokens: int(round(tokens / 1.2, -2)),  # it lets a fifth more through than it is told to
            lambda value: round(value * 1.2),
            "It cuts the middle out of any longer output, a file's included.",
        ),
    },
    settings_file=lambda: folder_from("CODEX_HOME", Path.home() / ".codex") / "config.toml",
    settings_name="~/.codex/config.toml",
    triggers=_triggers,
    trigger_keys=_trigger_keys,
    project_settings=(".codex/config.toml",),
    has_hooks=True,
    brief="After `ctxlab setup`, the brief arrives by itself.",
    cheaper_model="gpt-5.6-terra",
)
