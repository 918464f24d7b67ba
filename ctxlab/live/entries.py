"""What a brief says of a session's edits, commits and files, in Markdown in which a transcript's text stays text."""

import re

import polars as pl

from ctxlab import wording as w
from ctxlab.context.tokens import count_tokens
from ctxlab.tables.frames import Frames, known_sum
from ctxlab.tables.labels import SIGNAL

NEARBY_LINES = 5
RANGES_SHOWN = 4
GAP = " […] "
CHARACTERS_A_TOKEN = 6  # a generous first guess
FENCED = r"(?P<ticks>`{3,})text\n(?P<text>(?s:.*?))\n(?P=ticks)\n"


def _ticks(text: str, least: int) -> str:
    return "`" * max(least, *(len(run) + 1 for run in re.findall("`*", text)))


def code(text: str | None, length: int = 200) -> str:
    line = w.excerpt(text, length)
    ticks = _ticks(line, 1)
    return f"{ticks}{line}{ticks}" if len(ticks) == 1 else f"{ticks} {line} {ticks}"


def fenced(text: str) -> str:
    return f"{_ticks(text, 3)}text\n{text}\n{_ticks(text, 3)}\n"


def shortened(text: str, tokens: float) -> str:
    """Without its middle, since a message often ends in its question."""
    length = int(tokens * CHARACTERS_A_TOKEN)
    while True:
        ending = length // 3
        short = text if len(text) <= length else f"{text[: length - ending]}{GAP}{text[len(text) - ending :]}"
        if not length or count_tokens(short) <= tokens:
            return short
        length = length * 9 // 10


def _ranges(lines: pl.DataFrame) -> str:
    ranges = w.line_ranges(lines.select("start", "end").rows(), NEARBY_LINES)
    more = ", …" if len(ranges) > RANGES_SHOWN else ""
    return f": lines {', '.join(ranges[:RANGES_SHOWN])}{more}" if ranges else ""


def _in_order(s: Frames, table: pl.DataFrame) -> pl.DataFrame:
    """With `order`, each row's place among the calls of all threads."""
    calls = s.calls.sort(pl.col("time").forward_fill(), "call").select("call").with_row_index("order", 1)
    return table.join(calls, on="call", maintain_order="left").sort("order", maintain_order=True)


def _edits(s: Frames) -> pl.DataFrame:
    last_commit = _in_order(s, s.commits)["order"].max() or 0
    return _in_order(s, s.edits.filter(outcome="kept")).with_columns(open=pl.col("order") > last_commit)


def uncommitted(s: Frames) -> list[str]:
    """The files edited since the last commit, subagents' included, newest first."""
    edits, entries = _edits(s), []
    # `lines` marks all that the main thread ever wrote, which is the open change only if there was no other.
    mixed = set(edits.filter(~pl.col("open") | (pl.col("thread") != "main"))["path"])
    files = edits.filter("open").reverse().group_by("path", maintain_order=True)
    for path, added, removed, count in files.agg(known_sum("added"), known_sum("removed"), pl.len()).iter_rows():
        where = "" if path in mixed else _ranges(s.lines.filter("changed", thread="main", path=path))
        known = [f"{sign}{lines}" for sign, lines in (("+", added), ("−", removed)) if lines is not None]
        size = " ".join(known) or "size unknown"
        entries.append(f"- {code(path)}{where} ({size}{f', summed over {count} edits' if count > 1 else ''})")
    return entries


def commits(s: Frames) -> list[str]:
    """Newest first."""
    return [
        f"- {(sha or '')[:7] or 'hash unknown'} {code(subject or 'subject unknown')}"
        for sha, subject in _in_order(s, s.commits).reverse().select("sha", "subject").iter_rows()
    ]


def needed_files(s: Frames) -> list[str]:
    """The other files of the last episode that has any, likeliest first."""
    files = s.files.filter(pl.col("role").is_in(SIGNAL) | (pl.col("reason") == "not judged"), thread="main")
    edited = _edits(s).filter("open")["path"].to_list()
    files = files.filter(pl.col("episode") == pl.col("episode").max(), ~pl.col("path").is_in(edited))
    ranked = files.sort("role", "probability", "path", descending=[False, True, False], nulls_last=True)
    return [f"- {code(path)}{_ranges(s.lines.filter(thread='main', path=path))}" for path in ranked["path"]]


def calls_after(s: Frames, item: int) -> list[str]:
    """The main thread's tool calls after an item, newest first."""
    calls = s.items.filter(pl.col("item") > item, thread="main", kind="tool_call").sort("item", descending=True)
    return [f"- {code(f'{tool}: {title}' if title else tool)}" for tool, title in calls["tool", "title"].iter_rows()]
