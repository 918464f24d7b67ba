"""Codex."""

from ctxlab.readers.agents import Agent
from ctxlab.readers.codex.files import usual_files
from ctxlab.readers.codex.sessions import FORMAT, exec_output

AGENT = Agent(
    "codex",
    "Codex",
    (FORMAT,),
    usual_files,
    refusal=exec_output,
    tools="shell shell_command exec exec_command write_stdin apply_patch wait update_plan",
    instructions=r"(^|/)(AGENTS\.md$|\.(codex|agents)/(skills|plugins)/)",
    new_session="/new",
    compact="/compact",
)
