"""Load one session, through the cache."""

from collections.abc import Iterable
from pathlib import Path

from ctxlab.context.options import Options
from ctxlab.readers.agents import Source
from ctxlab.readers.discovery import PathLike, resolve
from ctxlab.session import Session
from ctxlab.store import cache
from ctxlab.tables.prices import Prices, read_overrides


def _globs(globs: str | Iterable[str] | None) -> tuple[str, ...]:
    return (globs,) if isinstance(globs, str) else tuple(globs or ())


def options_from(
    repo: PathLike | None = None, supporting: Iterable[str] = (), unrelated: Iterable[str] = (), prices: Prices = None
) -> Options:
    repository = Path(repo).expanduser().resolve() if repo else None
    return Options(repository, _globs(supporting), _globs(unrelated), read_overrides(prices))


def load_source(source: Source, options: Options) -> Session:
    slot = cache.slot_for(source, options)
    if found := slot.find():
        return Session(cache.unpack(found[1]), source)
    from ctxlab.context.build import build

    built = build(source, options)
    slot.store(cache.pack(built.tables, built.request_ids))
    return Session(built.tables, source)


def load(
    path: PathLike,
    session: str | None = None,
    repo: PathLike | None = None,
    supporting: Iterable[str] = (),
    unrelated: Iterable[str] = (),
    *,
    prices: Prices = None,
) -> Session:
    """Read a transcript into tables. Raises TranscriptError if it cannot be used.

    path: a file, a session's id or a prefix of it, or "latest".
    session: which session, in a file that holds several.
    repo: a git checkout or bundle with the session's commits; by default its working directory, if that holds them.
    supporting, unrelated: globs that overrule the automatic roles of files that were read and not changed.
    prices: dollars for a million tokens by model, as a mapping or a JSON file, in place of the list prices.
    """
    return load_source(resolve(path, session), options_from(repo, supporting, unrelated, prices))
