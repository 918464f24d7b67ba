"""mini-swe-agent."""

from collections.abc import Iterator
from pathlib import Path

from ctxlab.readers.agents import Agent, folder_from
from ctxlab.readers.mini.trajectories import FORMAT


def usual_files() -> Iterator[Path]:
    from platformdirs import user_config_path

    yield from folder_from("MSWEA_GLOBAL_CONFIG_DIR", user_config_path("mini-swe-agent")).glob("*.traj.json")


AGENT = Agent("mini-swe-agent", "mini-swe-agent", (FORMAT,), usual_files, tools="bash", attended=False)
