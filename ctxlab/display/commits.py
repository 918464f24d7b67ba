"""A view of any one commit: what was asked, what it needed, what else filled its windows, and what it cost."""

import html

import polars as pl

from ctxlab import wording as w
from ctxlab.analysis import anatomy
from ctxlab.analysis.signal import episodes_with_commits
from ctxlab.display.html import Html, link, say, script
from ctxlab.display.tables import table
from ctxlab.tables.frames import Frames, one_session

MOST_EPISODES = 150


def _figures(row: anatomy.Episode, estimated: bool) -> Html:
    turns = w.turns(row["first_turn"], row["last_turn"]).capitalize()
    about = "about " if estimated else ""
    cost = "The cost is unknown." if row["cost_usd"] is None else f"That cost {about}{w.dollars(row['cost_usd'])}."
    if row["density"] is None:
        signal = "Its signal is unknown: it has no edits to judge by, or the log lacks what was read."
    elif not row["signal_lines"]:
        signal = "The log shows no line of the files that it changed, so its signal cannot be counted."
    else:
        signal = (
            f"It needed {w.counted(row['signal_lines'], 'line')}, about {w.percent(row['density'])} of that input"
            f" ({w.signal_range(row['density_low'], row['density_high'])})."
            f" The strict ratio is {w.percent(row['strict_ratio'])}."
        )
    return say(
        f"{turns} sent {w.tokens(row['input_tokens'])} tokens for it, in {w.counted(row['calls'], 'call')}.",
        cost,
        signal,
    )


def _by_git(s: Frames, row: anatomy.Episode) -> Html:
    said = []
    for commit in s.commits.filter(episode=row["episode"]).drop_nulls("files_changed").iter_rows(named=True):
        named = s.commit_files.filter(pl.col("sha").eq_missing(commit["sha"]), call=commit["call"]).height
        unnamed = (
            f"; the log never names {commit['files_changed'] - named:,} of them"
            if named < commit["files_changed"]
            else ""
        )
        said.append(
            f"Git counts {w.counted(commit['files_changed'], 'file')} in {(commit['sha'] or '')[:7] or 'the commit'},"
            f" +{commit['insertions']:,} −{commit['deletions']:,}{unnamed}."
        )
    return say(*said)


def _noise(s: Frames, row: anatomy.Episode) -> Html:
    kinds, items = anatomy.noise(s, row)

    def largest(label: str) -> Html:
        named = items.filter(label=label).select("what", "carried_tokens", "item", "call").rows()
        return Html(
            "<br>".join(
                f"{w.tokens(size)} {link(w.excerpt(what, 54), item=item, call=call)}"
                for what, size, item, call in named
            )
        )

    kinds = kinds.with_columns(largest_items="label")
    shown = table(kinds, "label", "tokens", "share", "cost_usd", "largest_items", formats={"largest_items": largest})
    scope = (
        "Duplicate lines are all further copies in its windows: also of earlier commits' reads, and in its own edits."
    )
    return shown + say("Costs include cache misses.", scope if "duplicate" in kinds["label"] else None)


def _part(s: Frames, row: anatomy.Episode, names: list[str]) -> str:
    sections = {
        "Prompts and windows": table(
            anatomy.turns(s, row), "turn", "prompt", "calls", "call", "window_tokens", most=6, length=90
        ),
        "Files": table(
            anatomy.files(s, row),
            "path",
            "role",
            "lines_changed",
            "lines_read",
            "why",
            "tokens",
            most=8,
            length=44,
            empty="No file was read or changed.",
        ),
        "Lines that it read twice": table(
            anatomy.read_again(s, row),
            "path",
            "reads",
            "lines",
            most=5,
            empty="No read for this commit repeats an earlier read for it.",
        ),
    } | ({} if row["density"] is None else {"Noise, over all its calls (estimated)": _noise(s, row)})
    shared = say(f"These share their work: {'; '.join(names)}.").html if len(names) > 1 else ""
    parts = "".join(f"<h3>{title}</h3>{shown.html}" for title, shown in sections.items())
    opening = _figures(row, (s.calls.filter(episode=row["episode"])["usage"] != "reported").any()) + _by_git(s, row)
    return f'<template data-episode="{row["episode"]}">{shared}{opening.html}{parts}</template>'


def commit_view(s: Frames) -> Html:
    """A picker of the session's commits, and of its uncommitted work. It opens at the one that took most input."""
    one_session(s, "commit_view")
    episodes = episodes_with_commits(s)
    chosen = episodes.sort(pl.col("thread") == "main", pl.col("density").is_not_null(), "input_tokens", "episode").tail(
        MOST_EPISODES
    )
    options, parts = [], []
    for row in chosen.sort("episode").iter_rows(named=True):
        commits = s.commits.filter(episode=row["episode"]).select("sha", "subject").rows()
        names = [f"{sha[:7] if sha else 'a commit'} {w.excerpt(subject, 70)}".strip() for sha, subject in commits] or [
            "not committed" if row["thread"] == "main" else "a subagent's work"
        ]
        for n, name in enumerate(names):
            selected = " selected" if row["episode"] == chosen["episode"][-1] and not n else ""
            options.append(f'<option value="{row["episode"]}"{selected}>{row["episode"]}. {html.escape(name)}</option>')
        parts.append(_part(s, row, names))
    body = "".join(parts)
    picker = f'<select aria-label="commit">{"".join(options)}</select><div class="picked"></div>'
    shown = Html(f"<ctxlab-commits>{picker}{body}</ctxlab-commits>{script('tables.js')}{script('commits.js')}")
    note = f"Only the {MOST_EPISODES} largest of {episodes.height:,} pieces of work are here."
    return shown + (say(note) if episodes.height > MOST_EPISODES else None)
