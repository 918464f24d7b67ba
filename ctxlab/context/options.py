"""Everything beside the transcript that decides what the tables hold."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ctxlab.readers.discovery import PathLike
from ctxlab.tables.prices import Overrides, Prices, read_overrides


@dataclass(frozen=True)
class Options:
    repo: Path | None = None
    supporting: tuple[str, ...] = ()
    unrelated: tuple[str, ...] = ()
    prices: Overrides = field(default_factory=dict)
    # Set by a history: the calls that another of its sessions already counts, and an id that is unique within it.
    counted_elsewhere: frozenset[str] = frozenset()
    session_id: str | None = None


def _globs(globs: str | Iterable[str] | None) -> tuple[str, ...]:
    return (globs,) if isinstance(globs, str) else tuple(globs or ())


def options_from(
    repo: PathLike | None = None, supporting: Iterable[str] = (), unrelated: Iterable[str] = (), prices: Prices = None
) -> Options:
    repository = Path(repo).expanduser().resolve() if repo else None
    return Options(repository, _globs(supporting), _globs(unrelated), read_overrides(prices))
