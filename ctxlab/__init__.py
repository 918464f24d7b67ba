"""What filled a coding agent's context window, and how much of it the commits needed.

The names in `__all__`, and `ctxlab.policies`, are the public interface. Everything else is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ctxlab.errors import TranscriptError

if TYPE_CHECKING:
    from ctxlab.analysis.replay.runner import replay, replay_calls
    from ctxlab.history import History, load_history
    from ctxlab.loading import load
    from ctxlab.readers.discovery import discover
    from ctxlab.session import Session
    from ctxlab.tables.export import read_export

__all__ = [
    "History",
    "Session",
    "TranscriptError",
    "discover",
    "load",
    "load_history",
    "read_export",
    "replay",
    "replay_calls",
]

# Imported on first use, so that a command can start its kernel or its workers before Polars has loaded.
_MODULES = {
    "History": "history",
    "Session": "session",
    "discover": "readers.discovery",
    "load": "loading",
    "load_history": "history",
    "read_export": "tables.export",
    "replay": "analysis.replay.runner",
    "replay_calls": "analysis.replay.runner",
}


def __getattr__(name: str) -> Any:
    if name == "policies":
        return import_module("ctxlab.policies")
    if name not in _MODULES:
        raise AttributeError(f"module 'ctxlab' has no attribute {name!r}")
    return getattr(import_module(f"ctxlab.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "policies"]
