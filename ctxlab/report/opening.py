"""A notebook's parameters, turned into the session or the history that it is about."""

from collections.abc import Sequence

from ctxlab.analysis.redaction import redacted
from ctxlab.history import History, load_history
from ctxlab.loading import load
from ctxlab.locations import SAMPLE, SAMPLES
from ctxlab.readers.discovery import PathLike
from ctxlab.session import Session
from ctxlab.tables.prices import Prices

_held: dict[str, Session] | None = None


def hold_sessions() -> None:
    """From now on, open a session only once, so that a report's parts agree even if its transcript is growing."""
    global _held
    _held = {}


def open_session(
    session: PathLike | None = None,
    session_id: str | None = None,
    repo: PathLike | None = None,
    supporting: Sequence[str] = (),
    unrelated: Sequence[str] = (),
    prices: Prices = None,
    redact: bool = False,
) -> Session:
    """With no session, the sample."""
    asked = repr((session, session_id, repo, supporting, unrelated, prices, redact))
    if _held is not None and asked in _held:
        return _held[asked]
    s = load(session or SAMPLE, session_id, repo, supporting, unrelated, prices=prices)
    s = redacted(s) if redact else s
    if _held is not None:
        _held.clear()
        _held[asked] = s
    return s


def open_history(
    paths: Sequence[str] | str | None,
    since: str | None = None,
    until: str | None = None,
    project: str | None = None,
    agent: str | Sequence[str] | None = None,
    prices: Prices = None,
) -> History:
    """With None, the samples; with no paths, every session in the agents' usual places."""
    places = [SAMPLES] if paths is None else [paths] if isinstance(paths, str) else paths
    return load_history(*places, since=since, until=until, project=project, agent=agent, prices=prices)
