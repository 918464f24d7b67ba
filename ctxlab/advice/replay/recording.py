"""One thread as a script to replay: what arrived and left before each call, and what the call paid."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from statistics import median
from typing import Any, NamedTuple

import polars as pl

from ctxlab.readers.events import OVERHEAD_KINDS
from ctxlab.tables.frames import FIRST_KIND, Frames
from ctxlab.tables.labels import NEEDED, SIGNAL
from ctxlab.tables.models import HOUR_CACHE, cache_seconds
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
    voided: bool  # the log names a cause of its miss, which a longer life would not have removed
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


def _steps(calls: list[dict[str, Any]], prices: list[tuple[Any, ...]]) -> dict[int, Step]:
    tiers: dict[int | None, tuple[Rates, ...]] = defaultdict(tuple)
    for _, price, *rates in prices:
        tiers[price] += (Rates(*rates),)
    uncached = sum(call["input_tokens"] - call["cached_tokens"] for call in calls)
    written, hour = (sum(call[column] for call in calls) for column in ("cache_write_tokens", "cache_write_1h_tokens"))
    return {
        call["call"]: Step(
            **{column: call[column] for column in ("call", "turn", "episode", "model")},
            input=call["input_tokens"],
            cached=call["cached_tokens"],
            output=call["output_tokens_estimated"],
            cache_known=call["usage"] != "estimated",
            idle=int((call["time"] - before["time"]).total_seconds()) if call["time"] and before["time"] else 0,
            cache_life=HOUR_CACHE if 2 * hour > written else cache_seconds(call["model"]),
            voided=call["miss_reason"] is not None,
            # A provider that charges for cache writes writes whatever it was not able to read.
            write_share=written / max(uncached, 1),
            hour_share=hour / max(written, 1),
            tiers=tiers[call["price"]],
        )
        for before, call in zip(calls[:1] + calls, calls, strict=False)
    }


class Recording:
    def __init__(self, s: Frames, limit: int | None = None, thread: str = "main") -> None:
        def rows(table: pl.DataFrame, *columns: str) -> Iterator[tuple[Any, ...]]:
            """The thread's, which stand together. A query for each would take longer than the replay."""
            own = (table["thread"] == thread).arg_true()
            return table[columns].slice(own[0] if len(own) else 0, len(own)).iter_rows()

        calls = s.calls.filter(thread=thread).to_dicts()
        steps, (own_limit, scale) = _steps(calls, s.prices.rows()), next(rows(s.threads, "limit_tokens", "token_scale"))
        self.thread, self.steps = thread, list(steps.values())
        self.limit: int = limit or own_limit or max(ASSUMED_LIMIT, *(step.input for step in self.steps))
        self.token_scale: float = scale
        self.uses_cache = any(step.cached for step in self.steps)
        self.usual_output = median(step.output for step in self.steps)
        self.roles: dict[int, dict[str, str]] = defaultdict(dict)
        for episode, path, role in rows(s.files, "episode", "path", "role"):
            if role in SIGNAL:
                self.roles[episode][path] = role
        judged = {episode for episode, density in rows(s.episodes, "episode", "density") if density is not None}
        for step in self.steps:
            step.signal = 0 if step.episode in judged else None
        for call, label, tokens in rows(s.composition, "call", "label", "tokens"):
            if label in NEEDED:
                steps[call].needed += tokens
            elif label in SIGNAL and (signal := steps[call].signal) is not None:
                steps[call].signal = signal + tokens
        for call, path, outcome in rows(s.edits, "call", "path", "outcome"):
            steps[call].edits.update([path] if outcome == "kept" else [])
        for (call,) in rows(s.commits, "call"):
            if call + 1 in steps:
                steps[call + 1].after_commit = True
        summarising, follows = {call["call"] for call in calls if call["kind"] == "compaction"}, {}
        for number, kind, call, automatic in rows(s.compactions, "compaction", "kind", "call", "automatic"):
            if kind == "summary" and call is not None:
                follows[number], steps[call].after_summary = call, True
                steps[call].automatic = bool(automatic) and call - 1 in steps
                if automatic and call - 1 in summarising:
                    steps[call - 1].summarises = True
        holdings: dict[int, list[Holding]] = defaultdict(list)
        for item, *fields in rows(s.holdings, "item", *Holding._fields):
            holdings[item].append(Holding(*fields))
        columns = *Arrival._fields[:7], "replaces", "first_call", "last_call", "compaction", "call"
        arrivals, prompts = dict[int, Arrival](), set(s.turns["item"])
        for *fields, replaces, first, last, loss, writer in sorted(
            rows(s.items.with_columns(FIRST_KIND), *columns), key=itemgetter(6)
        ):
            item, kind = fields[:2]
            opening = first is not None and (first == self.steps[0].call or steps[first].after_summary)
            fixed = kind in OVERHEAD_KINDS and (opening or kind not in ("injected", "hook", "skills"))
            arrivals[item] = Arrival._make((*fields, fixed, replaces, holdings[item], item in prompts))
            if first is not None:
                self._schedule(arrivals[item], steps, first, last)
            elif loss in follows and writer not in summarising and not fixed:
                steps[follows[loss]].unsent.append(arrivals[item])
        self._count(arrivals)

    @staticmethod
    def _schedule(arrival: Arrival, steps: dict[int, Step], first: int, last: int) -> None:
        steps[first].arriving.append(arrival)
        if last + 1 in steps:
            steps[last + 1].leaving.append(arrival.item)
        for holding in arrival.holdings:
            if holding.overwritten_call and holding.overwritten_call + 1 in steps:
                steps[holding.overwritten_call + 1].expiring.append(holding)

    def _count(self, arrivals: dict[int, Arrival]) -> None:
        """What the recorded window held at each call, and when it let go of each passage."""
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

    def coarsen(self, least_output: int) -> None:
        """Join the items that arrive and leave together, for policies that take a window whole. It halves their time.

        Prompts, overhead, stubs and outputs of `least_output` tokens or more stay apart.
        """
        leaves = {item: step.call for step in self.steps for item in step.leaving}
        apart = {arrival.replaces for step in self.steps for arrival in step.arriving}
        joined: set[int] = set()
        for step in self.steps:
            groups: dict[object, list[Arrival]] = defaultdict(list)
            for a in step.arriving:
                large = a.kind == "tool_output" and a.tokens >= least_output
                alone = large or a.kind == "prompt" or a.kind in OVERHEAD_KINDS or a.replaces or a.item in apart
                groups[a.item if alone else (leaves.get(a.item),)].append(a)
            step.arriving = [
                first._replace(
                    kind="message" if rest else first.kind,
                    tool_call_id=None,
                    tokens=sum(a.tokens for a in (first, *rest)),
                    holdings=[holding for a in (first, *rest) for holding in a.holdings],
                )
                for first, *rest in groups.values()
            ]
            step.leaving = [item for item in step.leaving if item not in joined]
            joined.update(a.item for _, *rest in groups.values() for a in rest)
