"""A baseline for searches of what was held: the same reads and searches, in a random order."""

import random
import re
from collections import defaultdict

import polars as pl

from ctxlab.context.friction import HELD_SHARE
from ctxlab.context.searches import TELLING
from ctxlab.tables.frames import Frames, per_session
from ctxlab.tables.projects import with_projects

SHUFFLES = 10
SCHEMA = dict.fromkeys(("call", "chances", "signs"), pl.Int64) | {"kind": pl.String}
_PLACE = re.compile(r"^(?:[^\s:]+\.\w{1,10}[:-])?\s*(?:(?:Line )?\d+[-:|\t→])?", re.MULTILINE)
Content = tuple[bool, set[str]]  # whether it is a search's result, and its lines


def _lines(text: str) -> set[str]:
    return {bare for line in _PLACE.sub("", text).split("\n") if len(bare := line.strip()) >= TELLING}


def _held(slots: list[tuple[int, int, int]], contents: list[Content]) -> list[tuple[int, bool]]:
    """For each search, its call, and whether the window held its lines. A slot is a call and an item's interval."""
    holders = defaultdict(list)
    for (_, first, last), (_, lines) in zip(slots, contents, strict=True):
        for line in lines:
            holders[line].append((first, last))
    found = []
    for (call, _, _), (is_search, lines) in zip(slots, contents, strict=True):
        if is_search and lines:
            held = sum(any(first <= call <= last for first, last in holders[line]) for line in lines)
            found.append((call, held >= HELD_SHARE * len(lines)))
    return found


@per_session
def _shuffled(s: Frames) -> pl.DataFrame:
    looks = (pl.col("action") == "read") | (pl.col("result_lines") > 0)
    items = s.items.filter(looks, kind="tool_output", thread="main").drop_nulls(["call", "first_call"])
    texts = s.texts(items)["text"].to_list() if items.height else []
    slots = items["call", "first_call", "last_call"].rows()
    contents = [(action != "read", _lines(text)) for action, text in zip(items["action"], texts, strict=True)]
    rows = [(call, 1, int(held), "as logged") for call, held in _held(slots, contents)]
    for seed in range(SHUFFLES):
        order = random.Random(seed).sample(contents, len(contents))
        rows += [(call, 1, int(held), "shuffled") for call, held in _held(slots, order)]
    windows = s.calls.select("call", "thread", window_tokens="input_tokens")
    return pl.DataFrame(rows, SCHEMA, orient="row").join(windows, on="call", maintain_order="left")


def shuffled_searches(s: Frames) -> pl.DataFrame:
    """Rows for `within_sessions`: each search of the main thread `as logged`, and in ten `shuffled` orders.

    A shuffle swaps the results of a session's reads and searches among their places. Both kinds match lines by their
    text alone, so `as logged` is near `held_search`, but not the same. It needs the transcripts.
    """
    return with_projects(_shuffled(s), s.sessions)
