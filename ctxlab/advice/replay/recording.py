"""One thread as a script to replay: what arrived and left before each call, and what the call paid."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

import polars as pl

from ctxlab.analysis.cache_misses import cache_life, idle_seconds
from ctxlab.readers.events import OVERHEAD_KINDS
from ctxlab.tables.frames import Frames
from ctxlab.tables.labels import NEEDED, SIGNAL
from ctxlab.tables.prices import Rates

ASSUMED_LIMIT = 200_000


class Holding(NamedTuple):
    passage: int
    path: str
    tokens: int
    overwritten_call: int | None


class Arrival(NamedTuple):
    item: int
    kind: str
    tokens: int
    tool_call_id: str | None
    action: str | None
    tool: str | None
    position: float
    fixed: bool
    replaces: int | None
    holdings: list[Holding]
    typed: bool  # it is a prompt that begins a turn, and no copy of one


@dataclass(slots=True)
class Step:
    call: int
    turn: int
    episode: int
    model: str | None
    input: int
    cached: int
    output: int
    cache_known: bool
    idle: float
    cache_life: int
    write_share: float  # of what is not read from the cache, the part that is written to it
    hour_share: float  # and of that, the part kept for an hour
    tiers: tuple[Rates, ...]
    signal: int | None = None  # None if the episode's signal is unknown
    needed: int = 0
    arriving: list[Arrival] = field(default_factory=list)
    leaving: list[int] = field(default_factory=list)
    expiring: list[Holding] = field(default_factory=list)  # passages that the recorded window no longer holds alive
    edits: set[str] = field(default_factory=set)
    after_commit: bool = False
    after_summary: bool = False
    automatic: bool = False  # the agent made that summary by itself, so a policy with a trigger replaces it
    summarises: bool = False  # this call wrote such a summary
    unsent: list[Arrival] = field(default_factory=list)  # what that summary swallowed before any call had sent it
    items: int = 0  # the recorded items' tokens
    movable: int = 0  # those that are not fixed overhead


def _steps(s: Frames, thread: str) -> dict[int, Step]:
    tiers: dict[int | None, tuple[Rates, ...]] = defaultdict(tuple)
    for price, *rates in s.prices.drop("session_id").iter_rows():
        tiers[price] += (Rates(*rates),)
    written, hour = pl.col("cache_write_tokens"), pl.col("cache_write_1h_tokens")
    uncached = pl.col("input_tokens") - pl.col("cached_tokens")
    rows = s.calls.filter(thread=thread).select(
        *("call", "turn", "episode", "model"),
        *("input_tokens", "cached_tokens", "output_tokens_estimated", pl.col("usage") != "estimated"),
        idle=idle_seconds().fill_null(0),
        life=cache_life(s.calls["model"]),
        # A provider that charges for cache writes writes whatever it was not able to read.
        write=(written.sum() / uncached.sum()).fill_nan(0),
        hour=(hour.sum() / written.sum()).fill_nan(0),
        price="price",
    )
    return {row[0]: Step(*row[:-1], tiers[row[-1]]) for row in rows.iter_rows()}  # type: ignore[call-arg]


class Recording:
    def __init__(self, s: Frames, limit: int | None = None, thread: str = "main") -> None:
        steps, own = _steps(s, thread), s.threads.filter(thread=thread).row(0, named=True)
        self.thread, self.steps = thread, list(steps.values())
        self.limit: int = limit or own["limit_tokens"] or max(ASSUMED_LIMIT, *(step.input for step in self.steps))
        self.token_scale: float = own["token_scale"]
        self.uses_cache = any(step.cached for step in self.steps)
        self.usual_output = median(step.output for step in self.steps)
        self.roles: dict[int, dict[str, str]] = defaultdict(dict)
        for episode, path, role in s.files.filter(thread=thread)["episode", "path", "role"].iter_rows():
            if role in SIGNAL:
                self.roles[episode][path] = role
        judged = set(s.episodes.drop_nulls("density")["episode"])
        for step in self.steps:
            step.signal = 0 if step.episode in judged else None
        useful = s.composition.filter(pl.col("label").is_in(SIGNAL + NEEDED), thread=thread)
        for call, label, tokens in useful["call", "label", "tokens"].iter_rows():
            if label in NEEDED:
                steps[call].needed += tokens
            elif (signal := steps[call].signal) is not None:
                steps[call].signal = signal + tokens
        for call, path in s.edits.filter(thread=thread, outcome="kept")["call", "path"].iter_rows():
            steps[call].edits.add(path)
        for call in s.commits.filter(thread=thread)["call"]:
            if call + 1 in steps:
                steps[call + 1].after_commit = True
        summarising = set(s.calls.filter(thread=thread, kind="compaction")["call"])
        summaries = s.compactions.filter(thread=thread, kind="summary").drop_nulls("call")
        for call, automatic in summaries["call", "automatic"].iter_rows():
            steps[call].after_summary, steps[call].automatic = True, bool(automatic) and call - 1 in steps
            if automatic and call - 1 in summarising:
                steps[call - 1].summarises = True
        self._add_items(s, steps, dict(summaries["compaction", "call"].iter_rows()), summarising)

    def _add_items(self, s: Frames, steps: dict[int, Step], follows: dict[int, int], summarising: set[int]) -> None:
        """`follows` gives the first call after each summary."""
        holdings: dict[int, list[Holding]] = defaultdict(list)
        for item, *fields in s.holdings.filter(thread=self.thread)["item", *Holding._fields].iter_rows():
            holdings[item].append(Holding(*fields))
        columns = *Arrival._fields[:7], "replaces", "first_call", "last_call", "compaction", "call"
        arrivals, prompts = dict[int, Arrival](), set(s.turns["item"])
        items = s.items.lazy().filter(thread=self.thread).select(columns).sort("position").collect()
        for (
            item,
            kind,
            tokens,
            call_id,
            action,
            tool,
            position,
            replaces,
            first,
            last,
            loss,
            writer,
        ) in items.iter_rows():
            opening = first is not None and (first == self.steps[0].call or steps[first].after_summary)
            fixed = kind in OVERHEAD_KINDS and (opening or kind not in ("injected", "hook", "skills"))
            arrivals[item] = Arrival(
                item, kind, tokens, call_id, action, tool, position, fixed, replaces, holdings[item], item in prompts
            )
            if first is None:
                if loss in follows and writer not in summarising and not fixed:
                    steps[follows[loss]].unsent.append(arrivals[item])
                continue
            steps[first].arriving.append(arrivals[item])
            if last + 1 in steps:
                steps[last + 1].leaving.append(item)
            for holding in holdings[item]:
                if holding.overwritten_call and holding.overwritten_call + 1 in steps:
                    steps[holding.overwritten_call + 1].expiring.append(holding)
        copies: dict[int, int] = defaultdict(int)
        total = movable = 0
        for step in self.steps:
            for sign, moved in ((1, step.arriving), (-1, [arrivals[item] for item in step.leaving])):
                for arrival in moved:
                    total, movable = (
                        total + sign * arrival.tokens,
                        movable + sign * arrival.tokens * (not arrival.fixed),
                    )
                    for holding in arrival.holdings:
                        copies[holding.passage] += sign
                        if not copies[holding.passage]:
                            step.expiring.append(holding)
            step.items, step.movable = total, movable
