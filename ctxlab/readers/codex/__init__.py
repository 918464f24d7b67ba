"""Codex."""

import os
from collections.abc import Iterator
from pathlib import Path

from ctxlab.readers.agents import Agent, folder_from
from ctxlab.readers.codex.family import rollouts_in
from ctxlab.readers.codex.rollouts import FORMAT


def usual_files() -> Iterator[Path]:
    home = folder_from("CODEX_HOME", Path.home() / ".codex")
    for root in (home / "sessions", home / "archived_sessions"):
        for folder, _, _ in os.walk(root):
            yield from rollouts_in(Path(folder))


AGENT = Agent(
    "codex",
    "Codex",
    (FORMAT,),
    usual_files,
    tools="shell shell_command exec exec_command write_stdin apply_patch wait update_plan",
    instructions=r"(^|/)(AGENTS\.md$|\.(codex|agents)/(skills|plugins)/)",
    new_session="/new",
    compact="/compact",
)
