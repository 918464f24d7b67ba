"""What a reader tells the registry about a format."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ctxlab.readers.log import Log, Record


@dataclass(frozen=True)
class Source:
    """One session: a file, and which of its sessions if it can hold several."""

    path: Path
    format: str
    session: str | None = None


@dataclass(frozen=True)
class Format:
    """A format is recognised by one of `record` (JSON), `tables` (SQLite) and `text` (the file's opening)."""

    name: str
    agent: str
    read: Callable[[Source, Log], None]
    record: Callable[[Record], bool] | None = None
    tables: frozenset[str] | None = None
    text: Callable[[str], bool] | None = None
    sessions: Callable[[Path], list[str]] | None = None
    companions: Callable[[Source], list[Path]] | None = None  # the other files that `read` opens
    usual_files: Callable[[], Iterable[Path]] | None = None
    # For an agent that keeps one session in several formats: the id that they share, from the source alone.
    shared_id: Callable[[Source], str | None] = field(default=lambda _: None)


def folder_from(variable: str, default: Path) -> Path:
    return Path(value).expanduser() if (value := os.environ.get(variable)) else default
