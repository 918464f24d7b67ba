"""OpenClaw, and pi, on which it is built."""

from collections.abc import Iterator
from pathlib import Path

from ctxlab.readers.agents import Agent, folder_from
from ctxlab.readers.openclaw import entries, store
from ctxlab.readers.openclaw.tools import TOOLS


def usual_files() -> Iterator[Path]:
    home = Path.home()
    for state in (folder_from("OPENCLAW_STATE_DIR", home / ".openclaw"), home / ".clawdbot", home / ".moltbot"):
        for pattern in (
            "agent/openclaw-agent.sqlite",
            "sessions/*.jsonl",
            "sessions/*.jsonl.[dgrz]*",
            "sessions/cold/*.jsonl.zst",
        ):
            yield from (path for path in sorted(state.glob(f"agents/*/{pattern}")) if ".trajectory." not in path.name)
    yield from sorted(folder_from("PI_CODING_AGENT_DIR", home / ".pi/agent").glob("sessions/*/*.jsonl"))


AGENT = Agent(
    "openclaw",
    "OpenClaw",
    (store.STORE, entries.LINES),
    usual_files,
    toolset=TOOLS,
    tools="read edit write bash exec",
    new_session="/new",
    compact="/compact",
    triggers=lambda _, limit: (trigger := limit and limit - min(20_000, limit // 4), trigger),
)
