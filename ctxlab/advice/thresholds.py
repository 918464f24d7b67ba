"""The plan's rule for one moment: go on, compact now, or start again. The status line needs it to be light."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ctxlab.locations import cache_folder
from ctxlab.store.files import write_private

GO_ON, COMPACT, RESTART = "go_on", "compact", "restart"
BRIEF_TOKENS = 2000  # at most, by default
PAUSE_SECONDS = 3600
WORTH_LEAVING = 80_000  # a smaller window costs less to carry on with than to build again


class Thresholds(NamedTuple):
    """None turns a part of the rule off. docs/status.md has the source of the defaults."""

    compact_tokens: int | None = 200_000
    restart_tokens: int | None = None  # after a pause

    def verdict(self, window_tokens: int, idle_seconds: float) -> str:
        if self.restart_tokens and idle_seconds > PAUSE_SECONDS and window_tokens > self.restart_tokens:
            return RESTART
        return COMPACT if self.compact_tokens and window_tokens > self.compact_tokens else GO_ON


DEFAULTS = {"codex": Thresholds(125_000)}


def default_for(agent: str) -> Thresholds:
    return DEFAULTS.get(agent, Thresholds())


def _file(agent: str) -> Path:
    return cache_folder() / f"status/thresholds-{agent}.json"


def thresholds_for(agent: str) -> Thresholds:
    """Those of the last plan that was made on this machine, or else the defaults."""
    with suppress(OSError, ValueError, TypeError):
        return Thresholds(*(size and int(size) for size in json.loads(_file(agent).read_bytes())))
    return default_for(agent)


def keep(agent: str, thresholds: Thresholds) -> None:
    with suppress(OSError):
        write_private(_file(agent), json.dumps(thresholds).encode())
