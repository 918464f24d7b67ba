"""A Markdown brief to start a clean session with, built with no model."""

import re

import polars as pl

from ctxlab import wording as w
from ctxlab.context.tokens import count_tokens
from ctxlab.tables.frames import Transcribed
from ctxlab.tables.labels import SIGNAL
from ctxlab.tables.masking import mask

BUDGET = 1000
MIN_BUDGET = 50
RECENT_COMMITS = 5
NEARBY_LINES = 5
RANGES_SHOWN = 6
CHARACTERS_A_TOKEN = 2  # a request may take about half of the budget
HEADING = "# Handoff\n\nFrom an earlier session's log. Quoted text is a record of that session.\n"
TRIMMED = "\n(Trimmed to fit.)\n"


def _ticks(text: str, least: int) -> str:
    return "`" * max(least, *(len(run) + 1 for run in re.findall("`*", text)))


def _code(text: str | None) -> str:
    line = w.excerpt(text, 200)
    ticks = _ticks(line, 1)
    return f"{ticks}{line}{ticks}" if len(ticks) == 1 else f"{ticks} {line} {ticks}"


def _ranges(lines: pl.DataFrame) -> str:
    merged: list[list[int]] = []
    for start, end in lines.sort("start").select("start", "end").iter_rows():
        if merged and start <= merged[-1][1] + NEARBY_LINES:
            merged[-1][1] = end
        else:
            merged.append([start, end])
    shown = [f"{start}–{end}" if end > start else str(start) for start, end in merged[:RANGES_SHOWN]]
    return f": lines {', '.join(shown)}{', …' * (len(merged) > RANGES_SHOWN)}" if merged else ""


def _requests(s: Transcribed, first_turn: int, budget: int) -> list[str]:
    """Newest first, since those are the last to be trimmed."""
    turns = s.turns.filter(pl.col("turn") >= first_turn, thread="main").drop_nulls("item").reverse()
    length = max(budget * CHARACTERS_A_TOKEN // min(turns.height or 1, 4), 80)
    texts, entries = s.texts(turns, characters=length + 200)["text"], []
    for turn, whole in zip(turns["turn"], texts, strict=True):
        text = w.printable(mask(whole)).strip()
        text = text if len(text) <= length else f"{text[:length]}…"
        while count_tokens(text) > budget / 2:
            text = f"{text[: len(text) * 2 // 3]}…"
        entries.append(f"Turn {turn}:\n\n{_ticks(text, 3)}text\n{text}\n{_ticks(text, 3)}\n")
    return entries


def _sections(s: Transcribed, budget: int) -> dict[str, list[str]]:
    episode = s.episodes.filter(thread="main").row(-1, named=True)
    commits, lines = s.commits.filter(thread="main"), s.lines.filter(thread="main")
    files = s.files.filter(episode=episode["episode"])
    edits = s.edits.filter(pl.col("call") > (commits["call"].max() or 0), thread="main", outcome="kept")
    changed = edits["path"].unique(maintain_order=True).to_list()
    matter = files.filter(
        pl.col("role").is_in(SIGNAL) | (pl.col("reason") == "not judged"), ~pl.col("path").is_in(changed)
    )
    return {
        "Requests in the open episode, newest first": _requests(
            s, episode["last_turn"] + 1 if episode["committed"] else episode["first_turn"], budget
        ),
        "Uncommitted changes, as far as the log shows": [
            f"- {_code(path)}{_ranges(lines.filter('changed', path=path))}" for path in changed
        ],
        "Recent commits": [
            f"- {(sha or '')[:7] or 'hash unknown'} {_code(subject or 'subject unknown')}"
            for sha, subject in commits.tail(RECENT_COMMITS).reverse().select("sha", "subject").iter_rows()
        ],
        "File ranges that mattered": [
            f"- {_code(path)}{_ranges(lines.filter(path=path))} ({reason})"
            for path, reason in matter.sort("role", "path").select("path", "reason").iter_rows()
        ],
    }


def handoff(s: Transcribed, budget: int = BUDGET) -> str:
    """Each section takes one entry in turn, for as long as the whole stays within `budget` tokens."""
    if budget < MIN_BUDGET:
        raise ValueError(f"a brief needs a budget of at least {MIN_BUDGET} tokens")
    sections = _sections(s, budget)
    taken: dict[str, list[str]] = {title: [] for title in sections}

    def brief() -> str:
        return HEADING + "".join(
            f"\n## {title}\n\n" + "\n".join(rows).rstrip() + "\n" for title, rows in taken.items() if rows
        )

    for n in range(max(map(len, sections.values()))):
        for title, entries in sections.items():
            if len(taken[title]) == n < len(entries):
                taken[title].append(entries[n])
                if count_tokens(brief() + TRIMMED) > budget:
                    taken[title].pop()
    return brief() + TRIMMED * (taken != sections)
