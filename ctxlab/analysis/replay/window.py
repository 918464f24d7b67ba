"""The window as a policy sees it: everything that has happened, and nothing that is yet to."""

import math
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter

from ctxlab.analysis.replay.recording import Arrival, Holding

_position = attrgetter("_position")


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
    _position: float = field(default=0, repr=False)
    _holdings: list[Holding] = field(default_factory=list, repr=False)
    _repeats: list[Holding] = field(default_factory=list, repr=False)
    _present: bool = field(default=False, repr=False)


class Window:
    """Passed to a policy before each call."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.entries: list[Entry] = []  # in order
        self.new: list[Entry] = []  # those that have arrived since the last call
        self.call = self.turn = 0
        self.new_turn = False  # this call is its turn's first
        self.committed = False  # the last call's result showed a commit
        self.idle_seconds = 0.0
        # The tokens of all entries, of the fixed ones, and of the recorded movable ones.
        self._items = self._fixed = self._recorded = 0
        self._shrink, self._unattributed = 1.0, 0.0  # how the recorded items stand to the recorded input
        self._changed_at = math.inf  # the first position at which the cached prefix no longer holds
        self._restarted = False
        self._summaries: list[tuple[int, int, bool]] = []  # paid calls yet to be billed: input, output, cached
        self._pairs: dict[str, list[Entry]] = defaultdict(list)
        self._dropped_calls: set[str] = set()
        self._copies: dict[int, int] = defaultdict(int)
        self._missing: dict[str, dict[int, Holding]] = defaultdict(dict)  # by path: passages of which no copy is left
        self._missing_tokens: dict[str, int] = defaultdict(int)

    @property
    def tokens(self) -> int:
        """The input of the call, if it were sent now."""
        return max(round(self._items * self._shrink + self._recorded * self._unattributed), 1)

    def drop(self, entries: Iterable[Entry]) -> None:
        """Remove entries. A tool call and its result always go together, and overhead stays."""
        for entry in self._with_partners(entries):
            self._remove(entry)
            if entry.tool_call_id:
                self._dropped_calls.add(entry.tool_call_id)

    def shorten(self, entry: Entry, tokens: int) -> None:
        """Cut an entry to that size, keeping the file lines that fit at its two ends."""
        if entry._present and not entry.fixed and tokens < entry.tokens:
            ends, room = [], tokens
            for n in range(len(entry._holdings)):
                holding = entry._holdings[-(n + 1) // 2 if n % 2 else n // 2]
                if (room := room - holding.tokens) < 0:
                    break
                ends.append(holding)
            self._resize(entry, max(tokens, 0), ends)

    def mask(self, entry: Entry, tokens: int) -> None:
        """Replace an entry with a placeholder of that size, if it is smaller."""
        if entry._present and not entry.fixed and tokens < entry.tokens:
            self._resize(entry, max(tokens, 0), [])

    def deduplicate(self, entry: Entry, note_tokens: int = 0) -> None:
        """Replace the lines that the window already held when the entry arrived with a note."""
        if entry._present and entry.repeated_tokens > note_tokens:
            rest = [holding for holding in entry._holdings if holding not in entry._repeats]
            self._resize(entry, entry.tokens - entry.repeated_tokens + note_tokens, rest)

    def summarise(self, entries: Iterable[Entry], tokens: int, reuses_cache: bool = True) -> None:
        """Replace entries with a summary of that size, if it is smaller, and pay for the call that writes it.

        That call sends the whole window again, or with `reuses_cache=False` only these entries, uncached.
        """
        entries = self._with_partners(entries)
        if (size := sum(entry.tokens for entry in entries)) > tokens:
            self._summaries.append((self.tokens if reuses_cache else size, tokens, reuses_cache))
            self._replace(entries, "summary", tokens)

    def restart(self, handoff_tokens: int) -> None:
        """Begin a new session with a brief and any new prompt. Nothing is cached, not even the overhead."""
        old = [entry for entry in self.entries if not (entry.kind == "prompt" and entry.call == self.call)]
        self._replace(self._with_partners(old), "handoff", handoff_tokens)
        self._restarted = True

    def _with_partners(self, entries: Iterable[Entry]) -> list[Entry]:
        found = (e for entry in entries for e in (self._pairs[entry.tool_call_id] if entry.tool_call_id else [entry]))
        return [entry for entry in dict.fromkeys(found) if entry._present and not entry.fixed]

    def _replace(self, entries: list[Entry], kind: str, tokens: int) -> None:
        if entries:
            position = min(map(_position, entries))
            self.drop(entries)
            self._insert(Entry(None, kind, tokens, self.call, self.turn, _position=position))

    def _count(self, entry: Entry, tokens: int) -> None:
        self._items += tokens
        if entry.fixed:
            self._fixed += tokens
        elif entry.item is not None:
            self._recorded += tokens

    def _touch(self, entry: Entry) -> None:
        if entry.call < self.call and entry._position < self._changed_at:
            self._changed_at = entry._position

    def _arrive(self, arrival: Arrival) -> Entry:
        item, kind, tokens, call_id, action, position, fixed, _, holdings = arrival
        entry = Entry(item, kind, tokens, self.call, self.turn, call_id, action, fixed, 0, position, holdings)
        if holdings:
            entry._repeats = [holding for holding in holdings if self._copies[holding.passage]]
            entry.repeated_tokens = sum([holding.tokens for holding in entry._repeats])
        if call_id and kind == "tool_call":
            self._dropped_calls.discard(call_id)  # some agents use an id again
            self._pairs[call_id] = []
        if call_id in self._dropped_calls:
            self._hold(holdings)
            self._release(holdings)
        else:
            self._insert(entry)
            self.new.append(entry)
        return entry

    def _insert(self, entry: Entry) -> None:
        if self.entries and entry._position < self.entries[-1]._position:
            insort(self.entries, entry, key=_position)
            if self.entries[-1].call < self.call or entry.item is None:
                self._changed_at = min(self._changed_at, entry._position)
        else:
            self.entries.append(entry)
        entry._present = True
        self._count(entry, entry.tokens)
        if entry.tool_call_id:
            self._pairs[entry.tool_call_id].append(entry)
        if entry._holdings:
            self._hold(entry._holdings)

    def _remove(self, entry: Entry) -> None:
        del self.entries[self.entries.index(entry, bisect_left(self.entries, entry._position, key=_position))]
        entry._present = False
        self._count(entry, -entry.tokens)
        self._touch(entry)
        self._release(entry._holdings)

    def _resize(self, entry: Entry, tokens: int, holdings: list[Holding]) -> None:
        self._count(entry, tokens - entry.tokens)
        self._touch(entry)
        self._hold(holdings)
        self._release(entry._holdings)
        entry.tokens, entry._holdings, entry._repeats, entry.repeated_tokens = tokens, holdings, [], 0

    def _hold(self, holdings: list[Holding]) -> None:
        for holding in holdings:
            self._copies[holding.passage] += 1
            if self._missing_tokens[holding.path]:
                self._forgive(holding)

    def _release(self, holdings: list[Holding]) -> None:
        for holding in holdings:
            self._copies[holding.passage] -= 1
            alive = holding.overwritten_call is None or holding.overwritten_call >= self.call
            if alive and holding.tokens and not self._copies[holding.passage]:
                self._missing[holding.path][holding.passage] = holding
                self._missing_tokens[holding.path] += holding.tokens

    def _forgive(self, holding: Holding) -> None:
        if missing := self._missing[holding.path].pop(holding.passage, None):
            self._missing_tokens[holding.path] -= missing.tokens
