"""What a notebook needs beside Polars and Altair: its session, and ways to show text, figures and tables safely.

Importing it sets Altair's theme and renderer. Only the names in `__all__` are public.
"""

import os
from collections.abc import Sequence

import ctxlab.charts  # noqa: F401
from ctxlab.advice.plan import replayed_findings
from ctxlab.display.bills import show_bill
from ctxlab.display.commits import commit_view
from ctxlab.display.explorer import explorer
from ctxlab.display.html import say
from ctxlab.display.openings import caveats, headline, session_links
from ctxlab.display.plans import show_choices, show_levers, show_outcome, show_plan
from ctxlab.display.sentences import show_findings
from ctxlab.display.tables import table
from ctxlab.history import History, Session
from ctxlab.loading import load, load_history
from ctxlab.locations import DEFAULT_SAMPLE, FIVE_CALLS, IN_REPORT, PUBLIC_DATA, SAMPLE_RUNS, SAMPLE_STORY, SAMPLES
from ctxlab.readers.discovery import PathLike
from ctxlab.store.redaction import shared_numbering
from ctxlab.tables.prices import Prices
from ctxlab.wording import counted, dollars, duration, percent, tokens

__all__ = [
    "FIVE_CALLS",
    "PUBLIC_DATA",
    "SAMPLE_RUNS",
    "SAMPLE_STORY",
    "caveats",
    "commit_view",
    "counted",
    "dollars",
    "duration",
    "explorer",
    "headline",
    "open_history",
    "open_session",
    "percent",
    "replayed_findings",
    "say",
    "session_links",
    "show_bill",
    "show_choices",
    "show_findings",
    "show_levers",
    "show_outcome",
    "show_plan",
    "table",
    "tokens",
]

_held: dict[str, Session] = {}


def open_session(
    session: PathLike | None = None,
    session_id: str | None = None,
    repo: PathLike | None = None,
    supporting: Sequence[str] = (),
    unrelated: Sequence[str] = (),
    prices: Prices = None,
    redact: bool = False,
) -> Session:
    """As `ctxlab.load`; with no session, the sample. `redact` keeps every figure and none of the words.

    A report's notebooks all get one Session, so that they agree even if its transcript is growing.
    """
    asked = repr((session, session_id, repo, supporting, unrelated, prices, redact))
    if asked not in _held or IN_REPORT not in os.environ:
        s = load(session or DEFAULT_SAMPLE, session_id, repo, supporting, unrelated, prices=prices)
        _held.clear()
        _held[asked] = s.without_words(shared_numbering(s.sources)) if redact else s
    return _held[asked]


def open_history(
    paths: Sequence[PathLike] | PathLike | None,
    since: str | None = None,
    until: str | None = None,
    project: str | None = None,
    agent: str | Sequence[str] | None = None,
    prices: Prices = None,
    redact: bool = False,
    repo: PathLike | None = None,
    supporting: Sequence[str] = (),
    unrelated: Sequence[str] = (),
) -> History:
    """As `ctxlab.load_history`. With None, the samples; with no paths, every session in the agents' usual places."""
    places = [SAMPLES, DEFAULT_SAMPLE] if paths is None else [paths] if isinstance(paths, str | os.PathLike) else paths
    h = load_history(
        *places,
        since=since,
        until=until,
        project=project,
        agent=agent,
        prices=prices,
        repo=repo,
        supporting=supporting,
        unrelated=unrelated,
    )
    return h.without_words(shared_numbering()) if redact else h
