"""Codex."""

from ctxlab.readers.agents import Agent, Setting
from ctxlab.readers.codex.files import usual_files
from ctxlab.readers.codex.sessions import FORMAT, exec_output

CONFIG = "~/.codex/config.toml, above its first [section]"

AGENT = Agent(
    "codex",
    "Codex",
    (FORMAT,),
    usual_files,
    refusal=exec_output,
    tools="shell shell_command exec exec_command write_stdin apply_patch wait update_plan",
    instructions=r"(^|/)(AGENTS\.md$|\.(codex|agents)/(skills|plugins)/)",
    session_variable="CODEX_THREAD_ID",
    new_session="/new",
    compact="/compact",
    settings={
        "compact_at": Setting(CONFIG, "model_auto_compact_token_limit = {}"),
        "limit_outputs": Setting(
            CONFIG,
            "tool_output_token_limit = {}",
            lambda tokens: int(round(tokens / 1.2, -2)),  # it lets a fifth more through than it is told to
            note="It cuts the middle out of any longer output, a file's included.",
        ),
    },
)
