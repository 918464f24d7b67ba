"""An agent's own settings, as they stand. `advice/editing.py` changes them."""

import json
import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ctxlab.readers.agents import Agent, Key


def parsed(path: Path, data: bytes) -> dict[str, Any]:
    """Raises ValueError, which names the file."""
    try:
        text = data.decode("utf-8-sig")
        values = tomllib.loads(text) if path.suffix == ".toml" else json.loads(text) if text.strip() else {}
    except ValueError as error:
        raise ValueError(f"{path}: does not parse ({error}), so it is left alone") from error
    if not isinstance(values, dict):
        raise ValueError(f"{path}: holds no settings, so it is left alone")
    return values


def value_at(values: Any, key: Key) -> Any:
    for name in key:
        values = values.get(name) if isinstance(values, dict) else None
    return values


@dataclass(frozen=True)
class InForce:
    """With no values, the agent as it is installed."""

    agent: Agent
    values: dict[str, Any] = field(default_factory=dict)
    modified: float = 0

    def tokens(self, lever: str, key: Key | None = None) -> int | None:
        """The size at which the user has set a lever to act."""
        if (setting := self.agent.settings.get(lever)) is None:
            return None
        value = str(value_at(self.values, key or setting.key))
        return setting.tokens(int(value)) if value.isdecimal() else None

    def set_trigger(self, model: str | None) -> int | None:
        """None if the user leaves it to the agent."""
        if variable := self.agent.trigger_variable:
            given = os.environ.get(variable, "") if self.modified else ""
            if given.isdecimal():
                return self.agent.settings["compact_at"].tokens(int(given))
        keys = self.agent.trigger_keys(self.values, model or "")
        return next((self.tokens("compact_at", key) for key in keys if value_at(self.values, key) is not None), None)

    def trigger(self, model: str | None, limit: int | None) -> int | None:
        """The window at which the agent compacts that model."""
        usual, highest = self.agent.triggers(model or "", limit)
        chosen = self.set_trigger(model)
        return usual if chosen is None else min(chosen, highest or chosen)


def in_force(agent: Agent) -> InForce:
    """A file that does not parse sets nothing."""
    if agent.settings_file is None:
        return InForce(agent)
    try:
        return InForce(agent, parsed(path := agent.settings_file(), path.read_bytes()), path.stat().st_mtime)
    except (OSError, ValueError):
        return InForce(agent, modified=1)


def is_own(agent: Agent, transcript: Path) -> bool:
    """Whether it is in the agent's own folder. One from anywhere else may have been made with other settings."""
    if agent.settings_file is None or not (home := agent.settings_file().parent).is_dir():
        return False
    return any(transcript.is_relative_to(folder.resolve()) for folder in (home, home / "projects", home / "sessions"))
