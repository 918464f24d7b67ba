"""One thread's rows for each table, in the order of the columns in ctxlab.schema."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from ctxlab.context.billing import Ledger, cache_writes
from ctxlab.context.labelling import LABELS, label_items
from ctxlab.context.model import Call, Episode, Item, Trace
from ctxlab.readers.io.values import well_formed
from ctxlab.tables.labels import SIGNAL, SIGNAL_LABELS, SIGNAL_ROLES
from ctxlab.tables.prices import Overrides, Rates

Row = tuple[Any, ...]


def turn_windows(calls: list[Call]) -> list[int]:
    return list({call.turn: call.input for call in calls if call.request.kind == "turn"}.values())


class ThreadRows:
    def __init__(
        self, trace: Trace, first_call: int, overrides: Overrides, prices: dict[tuple[Rates, ...], int]
    ) -> None:
        self.trace, self.name, self.base, self.price_numbers = trace, trace.thread.name, first_call, prices
        self.labelled = label_items(trace)
        self.ledger = Ledger(trace, self.labelled, overrides)
        # For each episode whose signal is known: tokens each once, and tokens summed over windows, by reading.
        self.signal = {episode: self._signal(episode) for episode in trace.episodes if episode.judged}

    def _signal(self, episode: Episode) -> tuple[list[int], list[int]]:
        by_role: Counter[str] = Counter()
        by_label: Counter[str] = Counter()
        for file, (_, tokens) in episode.standing.items():
            if episode.roles[file].reason != "instructions":
                by_role[episode.roles[file].role] += tokens
        for call in episode.calls:
            for label in SIGNAL_LABELS["_high"]:
                by_label[label] += self.ledger.windows[call.index].tokens[LABELS.index(label)]
        once = [sum(by_role[role] for role in roles) for roles in SIGNAL_ROLES.values()]
        summed = [sum(by_label[label] for label in labels) for labels in SIGNAL_LABELS.values()]
        return once, summed

    def calls(self) -> Iterator[Row]:
        for call, window in zip(self.trace.calls, self.ledger.windows, strict=True):
            request, bill = call.request, window.bill
            price = self.price_numbers.setdefault(window.tiers, len(self.price_numbers) + 1) if bill else None
            yield (
                *(self.base + call.index, self.name, call.turn, call.episode and call.episode.number),
                *(request.kind, request.model, request.time, request.line),
                *(call.input, call.cached, *cache_writes(call), request.usage and request.usage.output, call.output),
                *(window.overshoot, call.usage, bill and sum(bill), *(bill or [None] * 4), price),
            )

    def turns(self) -> Iterator[Row]:
        by_turn = defaultdict(list)
        for call in self.trace.calls:
            by_turn[call.turn].append(call)
        for turn, prompt in enumerate(self.trace.prompts, 1):
            calls = by_turn[turn]
            last = next((call for call in reversed(calls) if call.request.kind == "turn"), None)
            yield (
                *(turn, self.name, prompt and prompt.number, prompt and prompt.preview, len(calls)),
                *(last and self.base + last.index, last and last.input),
                *(sum(call.input for call in calls), sum(call.output for call in calls), self.ledger.cost(calls)),
            )

    def _carried(self, item: Item, first: int, last: int, tokens: int) -> tuple[int, float | None]:
        rate = self.ledger.rate(first, last, first == item.first)
        return tokens * self.ledger.turn_calls(first, last), rate and tokens * rate

    def items(self) -> Iterator[Row]:
        items, file = self.trace.items, well_formed(self.trace.thread.file.name)
        positions = {item: n for n, item in enumerate(sorted(items, key=lambda item: item.position), 1)}
        for item in items:
            block, sent = item.block, item.first <= item.last
            yield (
                *(item.number, self.name, block.kind, block.call_id, item.tokens),
                *((self.base + item.first, self.base + item.last) if sent else (None, None)),
                *(block.line, file, block.serial if block.serial >= 0 else None, positions[item]),
                *(item.turn, item.episode and item.episode.number, block.tool, block.server, block.agent, item.action),
                *(item.title or None, item.preview, item.guessed or block.opaque, item.trace_lines),
                *((other and other.number) or None for other in (item.same_as, item.replaces, item.loss)),
                item.remains,
                *(self._carried(item, item.first, item.last, item.tokens) if sent else (0, 0.0)),
            )

    def labels(self) -> Iterator[Row]:
        for number, label, first, last, tokens in self.labelled.runs:
            item, run = self.trace.items[number], (self.base + first, self.base + last)
            yield item.number, self.name, LABELS[label], *run, tokens, *self._carried(item, first, last, tokens)

    def composition(self) -> Iterator[Row]:
        for call, window in enumerate(self.ledger.windows, self.base):
            for n, tokens in enumerate(window.tokens):
                if tokens:
                    yield call, self.name, LABELS[n], tokens, window.costs[n] if window.bill else None

    def spans(self) -> Iterator[Row]:
        for read in self.labelled.deliveries:
            item, part, lines = read.item, read.part, sum(passage.lines for passage in read.part.passages)
            yield (
                *(item.number, self.name, item.episode and item.episode.number, part.file and part.file.name),
                *(part.start, part.start and part.start + lines - 1, lines, read.duplicate_lines, read.held_lines),
                *(read.rediscovered_lines, read.rediscovered_after or None, read.tokens, part.guessed),
            )

    def holdings(self) -> Iterator[Row]:
        copies = (
            (item, part, passage) for item in self.trace.items for part in item.parts for passage in part.passages
        )
        for (item, part, passage), (tokens,) in zip(copies, self.labelled.shares, strict=True):
            died = None if passage.died is None else self.base + passage.died if passage.died >= 0 else 0
            size = passage.lines, passage.bare_tokens, tokens
            yield item.number, self.name, part.file and part.file.name, passage.number, *size, part.by_read, died

    def lines(self) -> Iterator[Row]:
        return ((self.name, file.name, *run) for file in self.trace.workspace.files.values() for run in file.runs)

    def edits(self) -> Iterator[Row]:
        for call in self.trace.calls:
            for edit in call.edits:
                if not edit.file.scratch:
                    place = self.base + call.index, call.episode and call.episode.number
                    yield edit.item.number, self.name, *place, edit.file.name, *edit.size, edit.outcome

    def commits(self) -> Iterator[Row]:
        for call in self.trace.calls:
            for commit in call.commits:
                place = self.name, call.turn, call.episode and call.episode.number
                yield *place, commit.sha, self.base + call.index, commit.subject, commit.changes is not None

    def episodes(self) -> Iterator[Row]:
        for episode in self.trace.episodes:
            calls, windows = episode.calls, turn_windows(episode.calls)
            total, summed = sum(call.input for call in calls), sum(windows)
            figures: Row = (None,) * 8
            if episode in self.signal:
                once, carried = self.signal[episode]
                lines = sum(n for file, (n, _) in episode.standing.items() if episode.roles[file].role in SIGNAL)
                figures = lines, once[0], *(n / summed if summed else None for n in once), *(n / total for n in carried)
            yield (
                *(episode.number, self.name, bool(episode.commits), calls[0].turn, calls[-1].turn),
                *(self.base + calls[0].index, self.base + calls[-1].index, total, self.ledger.cost(calls)),
                *(summed, max(windows) / summed if summed else None, *figures),
            )

    def files(self) -> Iterator[Row]:
        for episode in self.trace.episodes:
            for file, role in episode.roles.items():
                size = episode.standing.get(file, (0, 0))
                yield episode.number, self.name, file.name, role.role, role.reason, role.evidence, *size

    def compactions(self) -> Iterator[Row]:
        calls, lost = self.trace.calls, Counter[object]()
        for item in self.trace.items:
            lost[item.loss] += item.tokens
        for loss in self.trace.losses:
            after = calls[loss.before] if loss.before < len(calls) else None
            before = next((calls[n] for n in reversed(range(loss.before)) if calls[n].request.kind == "turn"), None)
            sizes = before and before.input, after and after.input, lost[loss]
            yield self.name, after and self.base + after.index, loss.kind, loss.number, loss.line, *sizes
