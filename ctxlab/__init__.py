"""What filled a coding agent's context window, and how much of it the commits needed.

The public interface is `__all__`, here and in `ctxlab.analysis`, `.charts`, `.notebook` and `.policies`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ctxlab.errors import TranscriptError

if TYPE_CHECKING:
    from ctxlab.advice.choices import choices
    from ctxlab.advice.plan import plan, trials
    from ctxlab.advice.replay.runner import replay, replay_calls
    from ctxlab.history import History, Session
    from ctxlab.loading import load, load_history
    from ctxlab.readers.discovery import discover
    from ctxlab.tables.export import read_export

__all__ = [
    "History",
    "Session",
    "TranscriptError",
    "choices",
    "discover",
    "load",
    "load_history",
    "plan",
    "read_export",
    "replay",
    "replay_calls",
    "trials",
]

# Imported on first use, so that a command can start its kernel or its workers before Polars has loaded.
_MODULES = {
    "History": "history",
    "Session": "history",
    "choices": "advice.choices",
    "trials": "advice.plan",
    "discover": "readers.discovery",
    "load": "loading",
    "load_history": "loading",
    "plan": "advice.plan",
    "read_export": "tables.export",
    "replay": "advice.replay.runner",
    "replay_calls": "advice.replay.runner",
}
_PUBLIC_MODULES = ("analysis", "charts", "notebook", "policies")


def __getattr__(name: str) -> Any:
    if name in _PUBLIC_MODULES:
        return import_module(f"ctxlab.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'ctxlab' has no attribute {name!r}")
    return getattr(import_module(f"ctxlab.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_PUBLIC_MODULES]
