"""Everything beside the transcript that decides what the tables hold."""

from dataclasses import dataclass, field
from pathlib import Path

from ctxlab.tables.prices import Overrides


@dataclass(frozen=True)
class Options:
    repo: Path | None = None
    supporting: tuple[str, ...] = ()
    unrelated: tuple[str, ...] = ()
    prices: Overrides = field(default_factory=dict)
    # Set by a history: the calls that another of its sessions already counts, and an id that is unique within it.
    counted_elsewhere: frozenset[str] = frozenset()
    session_id: str | None = None
