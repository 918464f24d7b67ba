"""The simulation's books on a replayed window. They hold hindsight, such as when a line will be overwritten, so a
policy gets a Window and never these."""

import math
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ctxlab.advice.replay.recording import Arrival, Holding


@dataclass(slots=True, eq=False)
class Entry:
    """An item in a replayed window. Change it only through the Window."""

    item: int | None  # as in the `items` table; None for a summary, a handoff or lines read again
    kind: str
    tokens: int
    call: int  # the call before which it arrived
    turn: int
    tool_call_id: str | None = None
    action: str | None = None
    fixed: bool = False  # overhead, which no policy can remove
    repeated_tokens: int = 0  # its file lines that the window already held when it arrived
    tool: str | None = None


class Summary(NamedTuple):
    """A summarising call that is yet to be billed."""

    input: int
    output: int
    reuses_cache: bool


class Setback(NamedTuple):
    """Something that the agent must recover from."""

    kind: Literal["restart", "compaction", "cut"]
    tokens: int  # that it lost
    share: float = 1.0  # of the conversation
    left: int = 0  # the summary or the brief


class Books:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.call = 0
        # Of the entries that are present: their order, their passages, and those passages that were already held.
        self.positions: dict[Entry, float] = {}
        self.holdings: dict[Entry, list[Holding]] = {}
        self.repeats: dict[Entry, list[Holding]] = {}
        self.total = self.fixed = 0  # the tokens of all entries, and of the fixed ones
        self.shrink = 1.0  # how the recorded items stand to the recorded input
        # The recorded tokens that no item explains, and how many of them summaries and restarts have taken away.
        self.unattributed = self.shed = 0.0
        self.pairs: dict[str, list[Entry]] = defaultdict(list)
        self.dropped_calls: set[str] = set()
        self.copies: dict[int, int] = defaultdict(int)
        self.missing: dict[str, dict[int, Holding]] = defaultdict(dict)  # by path: passages of which no copy is left
        self.missing_tokens: dict[str, int] = defaultdict(int)
        self.expired: set[int] = set()  # passages that the recorded window no longer holds, so no policy can lose
        self.hour_cache = False
        self.begin_call(0)

    def begin_call(self, call: int) -> None:
        self.call, self.restarted = call, False
        self.changed_at = math.inf  # the first position at which the cached prefix no longer holds
        self.summaries: list[Summary] = []
        self.setbacks: list[Setback] = []

    @property
    def tokens(self) -> int:
        spare = self.unattributed - self.shed
        return round(self.total * self.shrink + (spare if spare > 0 else 0)) or 1

    def unchanged_tokens(self) -> int:
        """The start of the window that nothing has touched since the last call."""
        if self.changed_at == math.inf:
            return self.tokens
        after = self.entries[bisect_left(self.entries, self.changed_at, key=self.positions.__getitem__) :]
        return round((self.total - sum(entry.tokens for entry in after)) * self.shrink)

    def arrive(self, arrival: Arrival, turn: int) -> Entry:
        """The entry stays out if it answers a tool call that was dropped."""
        call_id, holdings = arrival.tool_call_id, arrival.holdings
        item, kind, tokens, _, action, tool, _, fixed, *_ = arrival
        entry = Entry(item, kind, tokens, self.call, turn, call_id, action, fixed, 0, tool)
        if holdings:
            self.expired.difference_update([holding.passage for holding in holdings])
            if repeats := [holding for holding in holdings if self.copies[holding.passage]]:
                self.repeats[entry], entry.repeated_tokens = repeats, sum(holding.tokens for holding in repeats)
        if call_id and arrival.kind == "tool_call":
            self.dropped_calls.discard(call_id)  # some agents use an id again
            self.pairs[call_id] = []
        if call_id in self.dropped_calls:
            self.hold(holdings)
            self._release(holdings)
        else:
            self.insert(entry, arrival.position, holdings)
        return entry

    def insert(self, entry: Entry, position: float, holdings: list[Holding]) -> None:
        self.positions[entry], self.holdings[entry] = position, holdings
        if self.entries and position < self.positions[self.entries[-1]]:
            insort(self.entries, entry, key=self.positions.__getitem__)
            if self.entries[-1].call < self.call or entry.item is None:
                self.changed_at = min(self.changed_at, position)
        else:
            self.entries.append(entry)
        self._count(entry, entry.tokens)
        if entry.tool_call_id:
            self.pairs[entry.tool_call_id].append(entry)
        if holdings:
            self.hold(holdings)

    def append(self, entry: Entry, holdings: list[Holding]) -> None:
        self.insert(entry, self.positions[self.entries[-1]] if self.entries else 0, holdings)

    def remove(self, entries: list[Entry]) -> None:
        """Those that are present."""
        first = math.inf
        for entry in entries:
            if (position := self.positions.get(entry)) is not None:
                first = min(first, position)
                self._touch(entry)
                self._count(entry, -entry.tokens)
                if holdings := self.holdings.pop(entry):
                    self._release(holdings)
        if first < math.inf:
            start = bisect_left(self.entries, first, key=self.positions.__getitem__)
            for entry in entries:
                self.positions.pop(entry, None)
            self.entries[start:] = filter(self.positions.__contains__, self.entries[start:])

    def resize(self, entry: Entry, tokens: int, holdings: list[Holding]) -> None:
        self._count(entry, tokens - entry.tokens)
        self._touch(entry)
        self.hold(holdings)
        self._release(self.holdings[entry])
        entry.tokens, entry.repeated_tokens, self.holdings[entry] = tokens, 0, holdings

    def with_partners(self, entries: Iterable[Entry]) -> list[Entry]:
        """Those that can be removed, each tool call with its result."""
        found = (e for entry in entries for e in (self.pairs[entry.tool_call_id] if entry.tool_call_id else [entry]))
        return [entry for entry in dict.fromkeys(found) if entry in self.positions and not entry.fixed]

    def lose(self, entries: list[Entry], kind: Literal["restart", "compaction"], left: int) -> None:
        """Before a summary or a brief of `left` tokens replaces them."""
        size = sum(entry.tokens for entry in entries)
        share = size / max(self.total - self.fixed, 1)
        self.shed += share * max(self.unattributed - self.shed, 0)
        self.setbacks.append(Setback(kind, max(size - left, 0), share, left))

    def hold(self, holdings: list[Holding]) -> None:
        for holding in holdings:
            self.copies[holding.passage] += 1
            if self.missing_tokens[holding.path]:
                self.forgive(holding)

    def expire(self, holding: Holding) -> None:
        self.expired.add(holding.passage)
        self.forgive(holding)

    def forgive(self, holding: Holding) -> None:
        if missing := self.missing[holding.path].pop(holding.passage, None):
            self.missing_tokens[holding.path] -= missing.tokens

    def _release(self, holdings: list[Holding]) -> None:
        for holding in holdings:
            self.copies[holding.passage] -= 1
            alive = holding.overwritten_call is None or holding.overwritten_call >= self.call
            if alive and holding.tokens and not self.copies[holding.passage] and holding.passage not in self.expired:
                self.missing[holding.path][holding.passage] = holding
                self.missing_tokens[holding.path] += holding.tokens

    def _count(self, entry: Entry, tokens: int) -> None:
        self.total += tokens
        if entry.fixed:
            self.fixed += tokens

    def _touch(self, entry: Entry) -> None:
        if entry.call < self.call:
            self.changed_at = min(self.changed_at, self.positions[entry])
