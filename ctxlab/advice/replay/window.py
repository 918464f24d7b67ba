"""The window as a policy sees it: everything that has happened, and nothing that is yet to."""

from collections.abc import Iterable

from ctxlab.advice.replay.books import Books, Entry, Setback, Summary


class Window:
    """Passed to a policy before each call."""

    def __init__(self, limit: int, books: Books | None = None) -> None:
        self._books = books or Books()
        self.limit = limit
        self.entries = self._books.entries  # in order
        self.new: list[Entry] = []  # those that have arrived since the last call
        self.thread = "main"
        self.call = self.turn = 0
        self.new_turn = False  # this call is its turn's first
        self.committed = False  # the last call's result showed a commit
        self.idle_seconds = 0.0
        self.token_scale = 1.0  # the model's tokens for each o200k_base token

    @property
    def tokens(self) -> int:
        """The input of the call, if it were sent now."""
        return self._books.tokens

    def drop(self, entries: Iterable[Entry]) -> None:
        """Remove entries. A tool call and its result always go together, and overhead stays."""
        self._books.remove(entries := self._books.with_partners(entries))
        self._books.dropped_calls.update(entry.tool_call_id for entry in entries if entry.tool_call_id)

    def shorten(self, entry: Entry, tokens: int) -> None:
        """Cut an entry to that size, keeping the file lines that fit at its two ends."""
        if self._exceeds(entry, tokens):
            holdings, ends, room = self._books.holdings[entry], [], tokens
            for n in range(len(holdings)):
                holding = holdings[-(n + 1) // 2 if n % 2 else n // 2]
                if (room := room - holding.tokens) < 0:
                    break
                ends.append(holding)
            self._books.resize(entry, max(tokens, 0), ends)

    def spill(self, entry: Entry, tokens: int) -> None:
        """Shorten an entry as an agent's output limit does: the model is told, and may go back for the rest."""
        if self._exceeds(entry, tokens):
            self._books.setbacks.append(Setback("cut", entry.tokens - tokens))
            self.shorten(entry, tokens)

    def mask(self, entry: Entry, tokens: int) -> None:
        """Replace an entry with a placeholder of that size, if it is smaller."""
        if self._exceeds(entry, tokens):
            self._books.resize(entry, max(tokens, 0), [])

    def deduplicate(self, entry: Entry, note_tokens: int = 0) -> None:
        """Replace the lines that the window already held when the entry arrived with a note."""
        books = self._books
        if entry in books.positions and entry.repeated_tokens > note_tokens:
            rest = [holding for holding in books.holdings[entry] if holding not in books.repeats[entry]]
            books.resize(entry, entry.tokens - entry.repeated_tokens + note_tokens, rest)

    def summarise(self, entries: Iterable[Entry], tokens: int, reuses_cache: bool = True) -> None:
        """Replace entries with a summary of that size, if it is smaller, and pay for the call that writes it.

        That call sends the whole window again, or with `reuses_cache=False` only these entries, uncached.
        """
        entries = self._books.with_partners(entries)
        if (size := sum(entry.tokens for entry in entries)) > tokens:
            self._books.summaries.append(Summary(self.tokens if reuses_cache else size, tokens, reuses_cache))
            self._replace(entries, "summary", tokens)

    def restart(self, handoff_tokens: int) -> None:
        """Begin a new session with a brief and any new prompt. Nothing is cached, not even the overhead."""
        old = [entry for entry in self.entries if not (entry.kind == "prompt" and entry.call == self.call)]
        self._replace(self._books.with_partners(old), "handoff", handoff_tokens)
        self._books.restarted = True

    def omit(self, entry: Entry, tokens: int) -> None:
        """Send an entry without so many of its tokens. This alone can touch the overhead."""
        if entry in self._books.positions:
            self._books.resize(entry, max(entry.tokens - tokens, 0), [])

    def cache_for_an_hour(self) -> None:
        """From here on, pay the dearer price of cache writes that last an hour."""
        self._books.hour_cache = True

    def _exceeds(self, entry: Entry, tokens: int) -> bool:
        return tokens < entry.tokens and entry in self._books.positions and not entry.fixed

    def _replace(self, entries: list[Entry], kind: str, tokens: int) -> None:
        if entries:
            position = min(self._books.positions[entry] for entry in entries)
            self._books.lose(entries, "compaction" if kind == "summary" else "restart", tokens)
            self.drop(entries)
            self._books.insert(Entry(None, kind, tokens, self.call, self.turn), position, [])
