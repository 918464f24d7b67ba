"""Hermes Agent."""

import os
from collections.abc import Iterator
from pathlib import Path

from ctxlab.readers.agents import Agent, folder_from
from ctxlab.readers.hermes import export, store
from ctxlab.readers.hermes.tools import TOOLS


def usual_files() -> Iterator[Path]:
    homes = [folder_from("HERMES_HOME", Path.home() / ".hermes")]
    if "HERMES_HOME" not in os.environ and (local := os.environ.get("LOCALAPPDATA")):
        homes.append(Path(local) / "hermes")
    for home in homes:
        yield from [*home.glob("state.db"), *sorted(home.glob("profiles/*/state.db"))]


def _triggers(_: str, limit: int | None) -> tuple[int | None, int | None]:
    """From its source and its issues; not run."""
    trigger = limit and min(max(round(limit * (0.75 if limit < 512_000 else 0.5)), 64_000), 256_000)
    return trigger, trigger


AGENT = Agent(
    "hermes",
    "Hermes",
    (store.STORE, export.FORMAT),
    usual_files,
    toolset=TOOLS,
    tools="terminal patch read_file write_file",
    saved_outputs=r"/hermes-results/[^/]+$",
    instructions=r"(^|/)\.hermes/(skills|plugins)/",
    new_session="/new",
    compact="/compress",
    triggers=_triggers,
)
