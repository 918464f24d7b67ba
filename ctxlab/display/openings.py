"""How a page opens: which session or sessions it is about, and their main figures with what limits each."""

import os
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

import polars as pl

from ctxlab import wording as w
from ctxlab.analysis.totals import totals
from ctxlab.display import sentences
from ctxlab.display.html import CAVEATS, Html, caution, escape, folded, say
from ctxlab.locations import IN_REPORT
from ctxlab.readers.references import as_typed, command, digest, naming
from ctxlab.readers.registry import AGENTS
from ctxlab.tables.frames import Frames
from ctxlab.tables.projects import project_names

REDACTED = "This page is redacted: it keeps the figures, and leaves out all prompts, commands, paths, ids and subjects."


def _tile(name: str, figure: str, *notes: str | None) -> str:
    return (
        '<div style="flex:1 1 230px;padding:8px 12px;border:1px solid #8886;border-radius:6px;line-height:1.35">'
        f'{name} <b style="font-size:22px;white-space:nowrap">{escape(figure)}</b><br>'
        f'<span style="font-size:13px">{escape(" ".join(filter(None, notes)))}</span></div>'
    )


def _cost(row: dict[str, Any]) -> str:
    least = row["unpriced_calls"] or row["at_least"] or row["lower_bound"]
    about = "at least " if least else "about " if row["estimated_calls"] or row["partial_calls"] else ""
    priced = row["priced_cost_usd"] is not None
    return _tile(
        "Cost",
        f"{about}{w.dollars(row['priced_cost_usd'])}" if priced else w.UNKNOWN,
        f"{w.tokens(row['input_tokens'])} tokens sent in {w.counted(row['calls'], 'call')}",
        "at API list prices, which are not a subscription's bill." if priced else "to a model with no known price.",
    )


def _signal(row: dict[str, Any]) -> str:
    if row["density"] is None:
        return _tile("Signal", w.UNKNOWN, "It is the lines that the work needed.", sentences.NO_SIGNAL)
    span = w.signal_range(row["density_low"], row["density_high"])
    part = (
        f"It is known for {w.percent(row['signal_coverage'])} of the input." if row["signal_coverage"] < 0.995 else None
    )
    meaning = f"The share of input that was lines of the files that the work needed: {span}."
    return _tile("Signal", f"about {w.percent(row['density'])}", meaning, part)


def _identity(sessions: pl.DataFrame) -> str:
    days = sorted({f"{day:%Y-%m-%d}" for day in pl.concat([sessions["started"], sessions["ended"]]).drop_nulls()})
    dates = " to ".join(dict.fromkeys(days[:1] + days[-1:])) or "undated"
    agents = ", ".join(AGENTS[name].title for name in sessions["agent"].unique().sort())
    projects = project_names(sessions).drop_nulls().unique()
    project = (
        w.ending(projects[0], 50)
        if len(projects) == 1
        else w.counted(len(projects), "project")
        if len(projects)
        else None
    )
    one = sessions.row(0, named=True) if sessions.height == 1 else {}
    which = [one["model"], one["session_id"]] if one else [w.counted(sessions.height, "session")]
    return " · ".join(filter(None, [project, dates, agents, *which]))


def caveats(s: Frames) -> Html | None:
    """For the top of a notebook: whose it is, and what the log lacks. A page says each once."""
    lacking = caution(said) if (said := sentences.lacks(s)) else None
    return lacking if IN_REPORT in os.environ else say(_identity(s.sessions)) + lacking


def headline(s: Frames) -> Html:
    """Which session or sessions these are, and their cost and signal, each with what limits it."""
    row = totals(s)
    if s.sessions.is_empty():
        return say("No session was found.")
    tiles = f'<div {CAVEATS} style="display:flex;flex-wrap:wrap;gap:8px">{_cost(row)}{_signal(row)}</div>'
    lacks = Html(f'<p style="font-size:13px">{escape(said)}</p>') if (said := sentences.lacks(s)) else None
    return say(_identity(s.sessions), _narrowing(s)) + (say(REDACTED) if s.redacted else None) + Html(tiles) + lacks


def _narrowing(s: Frames) -> str | None:
    words = {"since": "since", "until": "until", "project": "of the project", "agent": "of the agent"}
    given = {name: ", ".join(value) if name == "agent" else value for name, value in s.narrowed.items()}
    given |= {"project": "that was asked for"} if s.redacted and "project" in given else {}
    return f"· Only sessions {', '.join(f'{words[name]} {value}' for name, value in given.items())}." if given else None


def history_command(s: Frames | None, name: str, *options: str, everything: bool = False) -> str:
    """A command about the same sessions. One on a redacted page names nothing of this machine."""
    if s is None or s.redacted:
        return " ".join(["ctxlab", name, *options])
    if everything:
        return command(name, *options)
    paths = [naming(source)[0] for source in s.sources.values()] if s.is_session else map(as_typed, s.paths)
    filters = (f"--{key}={one}" for key, value in s.narrowed.items() for one in (value if key == "agent" else [value]))
    return command(name, *paths, *filters, *options)


def session_links(h: Frames, pages: Mapping[str, str] | None = None) -> Callable[[str], Html]:
    """A format for `table`: a session's id leads to its page among `pages`, or opens the command that writes one."""

    def lead(key: str) -> Html:
        if key in h.sources and (page := (pages or {}).get(digest(h.sources[key]))):
            return Html(f'<a href="./{quote(page)}">{escape(key[:13])}</a>')
        if h.redacted or key not in h.sources:
            return Html(escape(key))
        return folded(key[:13], command("report", *naming(h.sources[key])))

    return lead
