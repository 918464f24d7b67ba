"""A notebook's parameters, turned into the session or the history that it is about."""

from collections.abc import Sequence

from ctxlab.discovery import PathLike
from ctxlab.history import History, load_history
from ctxlab.loading import load
from ctxlab.locations import SAMPLE, SAMPLES
from ctxlab.prices import Prices
from ctxlab.redaction import redacted
from ctxlab.session import Session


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
    s = load(session or SAMPLE, session_id, repo, supporting, unrelated, prices=prices)
    return redacted(s) if redact else s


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
