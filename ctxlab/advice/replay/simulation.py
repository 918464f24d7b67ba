"""Run one policy over a recording, and bill every call by one model of the cache."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from ctxlab.advice.replay.books import Books, Entry, Setback
from ctxlab.advice.replay.costs import Costs
from ctxlab.advice.replay.recording import Recording, Step
from ctxlab.advice.replay.window import Window
from ctxlab.analysis.cache_misses import MIN_MISSED_SHARE
from ctxlab.tables.models import HOUR_CACHE
from ctxlab.tables.prices import rates_at

READ_CALL_TOKENS = 50  # what the model writes to ask for lines again
CACHE_BLOCK_TOKENS = 256
FREE = Costs()


class Outcome(NamedTuple):
    """One recorded call under a policy. Input and cost take in any summary or second read that it caused."""

    call: int
    window_tokens: int
    input_tokens: int
    cached_tokens: int
    cost_usd: float | None
    signal_tokens: int | None
    signal_lost_tokens: int
    summaries: int


def price(step: Step, tokens: float, cached: float, output: float, for_an_hour: bool = False) -> float:
    if not step.tiers:
        return 0.0
    rates = rates_at(step.tiers, tokens)
    write = rates.cache_write + (1 if for_an_hour else step.hour_share) * (rates.cache_write_1h - rates.cache_write)
    uncached = rates.input + step.write_share * (write - rates.input)
    return (cached * rates.cache_read + (tokens - cached) * uncached + output * rates.output) / 1e6


def recovery(setback: Setback, costs: Costs) -> tuple[float, float, float]:
    """The extra calls, the tokens that they read, and those that the agent itself puts back: never more than went."""
    if setback.kind == "cut":
        return costs.fetched_back, costs.fetched_back * setback.tokens, 0
    if setback.kind == "restart":
        calls, read, restored = costs.restart_calls, costs.restart_tokens, 0.0
    else:
        calls, read, restored = (
            costs.compaction_calls,
            costs.compaction_tokens,
            max(costs.left_tokens - setback.left, 0),
        )
    share = min(setback.share, setback.tokens / max(read + restored, 1))
    return share * calls, share * read, share * restored


class Simulation:
    """`misses` are the calls at which the log shows one; None ignores the log and trusts the cache's stated life."""

    def __init__(self, recording: Recording, misses: set[int] | None, costs: Costs = FREE) -> None:
        self.recording, self.misses, self.costs = recording, misses, costs
        self.books = Books()
        self.caches = recording.uses_cache or not recording.steps[0].cache_known or misses is None
        self.window = Window(recording.limit, self.books)
        self.window.token_scale, self.window.thread = recording.token_scale, recording.thread
        self.spared: list[Entry] = []  # those that a summary took in the log, and not in this replay
        self.skipped = False  # the last call only wrote such a summary
        self.allowance = 0.0  # tokens already charged for reading again, which cover the lines that edits need
        self.entries: dict[int, Entry] = {}
        self.previous = 0  # the input of the last call
        self.model: str | None = None
        self.read_again: set[tuple[int, int]] = set()  # episode and passage

    def _advance(self, step: Step, replaced: bool) -> None:
        """`replaced` says that the policy's trigger takes the place of the summary that the log shows here."""
        window, books = self.window, self.books
        if not self.skipped:
            window.new_turn, window.committed, window.idle_seconds, window.new = False, False, 0, []
        window.new_turn, window.committed = (
            window.new_turn or step.turn != window.turn,
            window.committed or step.after_commit,
        )
        window.call, window.turn, window.idle_seconds = step.call, step.turn, window.idle_seconds + step.idle
        books.begin_call(step.call)
        for arrival in [*step.unsent, *(a for a in step.arriving if a.typed)] if replaced else step.arriving:
            original = self.entries.get(arrival.replaces) if arrival.replaces else None
            entry = self.entries[arrival.item] = books.arrive(arrival, step.turn)
            if entry in books.positions:
                window.new.append(entry)
            if original is not None:
                window.shorten(entry, original.tokens)
        gone = [self.entries.pop(item) for item in step.leaving if item in self.entries] if step.leaving else []
        spare = max(step.input - step.items, 0)
        if replaced:
            self.spared += [*gone, *(self.entries.pop(arrival.item) for arrival in step.unsent)]
            books.shed = spare - max(books.unattributed - books.shed, 0)
            gone = []
        elif step.after_summary:
            gone += [*self.spared, *(entry for entry in books.entries if entry.item is None)]
            books.shed, self.allowance, self.spared = 0, 0, []
        if gone:
            books.remove(list(dict.fromkeys(gone)))
        for holding in step.expiring:
            books.expire(holding)
        books.shrink = step.input / step.items if step.items and (not spare or not step.movable) else 1.0
        books.unattributed = spare if step.movable else 0

    def _prefix(self) -> int:
        """The tokens that are as the last call sent them."""
        return min(self.previous, self.books.unchanged_tokens())

    def _cached(self, step: Step, prefix: int, tokens: int) -> int:
        if step.model != self.model:
            prefix = 0
        outlasted = self.books.hour_cache and step.cache_life < step.idle <= HOUR_CACHE
        if outlasted and step.call in (self.misses or ()) and not step.voided:
            return max(round(self.costs.hour_hits * prefix), min(step.cached, prefix))
        if self.misses is None or not step.cache_known:
            return 0 if step.idle > step.cache_life or not self.caches else prefix
        overhead = min(self.books.fixed, step.cached, tokens)  # often shared with other sessions
        if step.call in self.misses:
            prefix = min(prefix, round(step.cached * tokens / step.input))
        return max(prefix, overhead)

    def _summaries(self, step: Step, prefix: int) -> list[tuple[float, float, float, float]]:
        """The count, input, cached input and output of the calls that wrote the policy's summaries."""
        return [
            (1, size, self._cached(step, min(prefix, size), size) if reuses_cache else 0, output)
            for size, output, reuses_cache in self.books.summaries
        ]

    def _recover(self, step: Step) -> tuple[float, float]:
        """Put in what the agent would read after the policy's setbacks. Returns the calls and tokens that it takes."""
        if not self.books.setbacks:
            return 0, 0
        calls, read, restored = map(sum, zip(*(recovery(s, self.costs) for s in self.books.setbacks), strict=True))
        kept = self.allowance if all(setback.kind == "cut" for setback in self.books.setbacks) else 0
        self.allowance = kept + read + restored
        if tokens := round(read + restored):
            self.books.append(Entry(None, "tool_output", tokens, step.call, step.turn, action="read"), [])
        return calls, read

    def _lost(self, step: Step) -> tuple[int, int]:
        """An edit needs its file's lines, and the supporting files'. Those that the policy let go are read again.

        Returns their tokens, and the part of them that no recovery has paid for yet.
        """
        roles = self.recording.roles[step.episode]
        paths = [path for path, role in roles.items() if role == "supporting" or path in step.edits]
        wanted = (holding for path in paths for holding in self.books.missing[path].values())
        holdings = [holding for holding in wanted if (step.episode, holding.passage) not in self.read_again]
        self.read_again.update((step.episode, holding.passage) for holding in holdings)
        tokens = sum(holding.tokens for holding in holdings)
        unpaid, self.allowance = max(round(tokens - self.allowance), 0), max(self.allowance - tokens, 0)
        if tokens:
            self.books.append(Entry(None, "tool_output", unpaid, step.call, step.turn, action="read"), holdings)
        return tokens, unpaid

    def _signal(self, step: Step) -> int | None:
        if step.signal is None:
            return None
        missing = sum(map(self.books.missing_tokens.__getitem__, self.recording.roles[step.episode]))
        return max(step.signal - round(missing * self.books.shrink), 0)

    def run(self, policy: Callable[[Window], None]) -> Iterator[Outcome]:
        books, replaces = self.books, getattr(policy, "has_trigger", False)
        for step in self.recording.steps:
            self._advance(step, replaced := replaces and step.automatic)
            self.skipped = replaces and step.summarises
            if self.skipped:
                yield Outcome(step.call, books.tokens, 0, 0, 0 if step.tiers else None, None, 0, 0)
                continue
            if replaced:  # the log's miss came of its summary
                step = replace(step, cache_known=False, idle=self.window.idle_seconds)
            before = self._prefix()
            policy(self.window)
            prefix, (extra_calls, read) = self._prefix(), self._recover(step)
            size = books.tokens if step.items else step.input
            cached = 0 if books.restarted else self._cached(step, prefix, size)
            bills = self._summaries(step, before) if books.summaries else []
            if extra_calls:  # the window grows as they read; the recorded call pays for sending it the first time
                midway = size - read / 2
                bills.append(
                    (extra_calls, midway, midway if self.recording.uses_cache else 0, self.recording.usual_output)
                )
            lost, unpaid = self._lost(step) if step.edits and step.signal is not None else (0, 0)
            if unpaid:  # asking for the lines takes a call of its own
                bills.append((1, size, cached, READ_CALL_TOKENS))
                cached, size = size, books.tokens
            bills.append((1, size, cached, step.output))
            sent = hit = cost = 0.0
            for times, tokens, held, output in bills:
                sent, hit = sent + times * tokens, hit + times * held
                cost += times * price(step, tokens, held, output, books.hour_cache)
            usd = cost if step.tiers else None
            yield Outcome(step.call, size, round(sent), round(hit), usd, self._signal(step), lost, len(books.summaries))
            self.previous, self.model = size, step.model


def logged_misses(recording: Recording) -> set[int]:
    """The calls that read less from the cache than an unchanged prefix would have given them."""
    outcomes = Simulation(recording, set()).run(lambda _: None)
    return {
        step.call
        for step, outcome in zip(recording.steps, outcomes, strict=True)
        if outcome.cached_tokens - step.cached > max(CACHE_BLOCK_TOKENS, MIN_MISSED_SHARE * step.input)
    }


def hindsight(recording: Recording, misses: set[int]) -> Iterator[Outcome]:
    """Only signal and needed tokens, or everything where signal is unknown. Nobody could have known what to keep."""
    previous, episode = 0, None
    for step in recording.steps:
        size = step.input if step.signal is None else max(step.signal + step.needed, 1)
        cached = min(previous if step.episode == episode else min(step.needed, step.cached), size)
        if step.call in misses:
            cached = min(cached, step.cached)
        cost = price(step, size, cached, step.output) if step.tiers else None
        yield Outcome(step.call, size, size, cached, cost, step.signal, 0, 0)
        previous, episode = size, step.episode
