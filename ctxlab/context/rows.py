"""One thread's rows for each table, as ctxlab.tables.schema declares it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ctxlab.actions.listings import Totals
from ctxlab.context.billing import Ledger, cache_writes
from ctxlab.context.friction import signs
from ctxlab.context.labelling import LABELS, label_items
from ctxlab.context.model import Call, Episode, Item, Loss, Trace
from ctxlab.context.pricing import Pricing
from ctxlab.context.searches import searched_lines
from ctxlab.context.sources import origin_of
from ctxlab.context.verdicts import Verdict
from ctxlab.readers.events import MODEL_KINDS
from ctxlab.readers.io.values import well_formed
from ctxlab.tables.columns import Row
from ctxlab.tables.labels import SIGNAL, SIGNAL_LABELS, SIGNAL_ROLES
from ctxlab.tables.prices import Rates
from ctxlab.tables.schema import TABLES

SPOKEN = {*MODEL_KINDS, "prompt", "tool_output"}
NEARLY_FULL = 0.85
ROW = {name: table.row for name, table in TABLES.items()}


def turn_windows(calls: list[Call]) -> list[int]:
    return list({call.turn: call.input for call in calls if call.request.kind == "turn"}.values())


class Signal(NamedTuple):
    """An episode's signal tokens under each reading, by the suffix of its columns."""

    once: dict[str, int]
    carried: dict[str, int]  # summed over its windows


def ratios(signals: list[Signal], window_tokens: int, input_tokens: int) -> dict[str, float | None]:
    """The strict ratios and densities of these episodes together; null if there are none."""
    figures: dict[str, float | None] = {}
    for suffix in SIGNAL_LABELS:
        once, carried = sum(s.once[suffix] for s in signals), sum(s.carried[suffix] for s in signals)
        figures[f"strict_ratio{suffix}"] = once / window_tokens if signals and window_tokens else None
        figures[f"density{suffix}"] = carried / input_tokens if signals else None
    return figures


def _number(thing: Episode | Item | Loss | None) -> int | None:
    return (thing.number or None) if thing else None


def _is_automatic(loss: Loss, before: Call | None, after: Call | None, limit: int | None) -> bool:
    """Where the log does not say: no user compacts in the middle of a turn, and a full window needs no user."""
    if loss.kind != "summary" or before is None or loss.automatic is not None:
        return bool(loss.automatic)
    return (after is not None and after.turn == before.turn) or before.input > NEARLY_FULL * (limit or math.inf)


class ThreadRows:
    def __init__(self, trace: Trace, first_call: int, pricing: Pricing, prices: dict[tuple[Rates, ...], int]) -> None:
        self.trace, self.name, self.base, self.price_numbers = trace, trace.thread.name, first_call, prices
        self.labelled = label_items(trace)
        self.ledger = Ledger(trace, self.labelled, pricing)
        self.signal = {episode: self._signal(episode) for episode in trace.episodes if episode.judged}

    def _signal(self, episode: Episode) -> Signal:
        by_role: Counter[str] = Counter()
        by_label: Counter[str] = Counter()
        for file, (_, tokens) in episode.standing.items():
            if episode.roles[file].reason != "instructions":
                by_role[episode.roles[file].role] += tokens
        for call in episode.calls:
            for label in SIGNAL_LABELS["_high"]:
                by_label[label] += self.ledger.windows[call.index].tokens[LABELS.index(label)]
        return Signal(
            once={suffix: sum(by_role[role] for role in roles) for suffix, roles in SIGNAL_ROLES.items()},
            carried={suffix: sum(by_label[label] for label in labels) for suffix, labels in SIGNAL_LABELS.items()},
        )

    def tables(self) -> dict[str, Iterator[Row]]:
        return {
            "calls": self.calls(),
            "turns": self.turns(),
            "items": self.items(),
            "labels": self.labels(),
            "composition": self.composition(),
            "spans": self.spans(),
            "holdings": self.holdings(),
            "lines": self.lines(),
            "edits": self.edits(),
            "commits": self.commits(),
            "commit_files": self.commit_files(),
            "episodes": self.episodes(),
            "files": self.files(),
            "compactions": self.compactions(),
            "friction": self.friction(),
        }

    def calls(self) -> Iterator[Row]:
        for call, window in zip(self.trace.calls, self.ledger.windows, strict=True):
            request, bill, (written, hour) = call.request, window.bill, cache_writes(call)
            yield ROW["calls"](
                call=self.base + call.index,
                thread=self.name,
                turn=call.turn,
                episode=_number(call.episode),
                kind=request.kind,
                model=request.model,
                time=request.time,
                line=request.line,
                input_tokens=call.input,
                cached_tokens=call.cached,
                cache_write_tokens=written,
                cache_write_1h_tokens=hour,
                output_tokens=request.usage and request.usage.output,
                output_tokens_estimated=call.output,
                overshoot_tokens=window.overshoot,
                usage=call.usage,
                cost_usd=bill and sum(bill),
                fresh_usd=bill and bill.fresh,
                cache_read_usd=bill and bill.cache_read,
                cache_write_usd=bill and bill.cache_write,
                output_usd=bill and bill.output,
                price=bill and self.price_numbers.setdefault(window.tiers, len(self.price_numbers) + 1),
                miss_reason=request.miss_reason,
            )

    def turns(self) -> Iterator[Row]:
        by_turn = defaultdict(list)
        for call in self.trace.calls:
            by_turn[call.turn].append(call)
        for turn, prompt in enumerate(self.trace.prompts, 1):
            calls = by_turn[turn]
            last = next((call for call in reversed(calls) if call.request.kind == "turn"), None)
            yield ROW["turns"](
                turn=turn,
                thread=self.name,
                item=_number(prompt),
                prompt=prompt and prompt.preview,
                calls=len(calls),
                last_call=last and self.base + last.index,
                window_tokens=last and last.input,
                input_tokens=sum(call.input for call in calls),
                output_tokens=sum(call.output for call in calls),
                cost_usd=self.ledger.cost(calls),
            )

    def _carried(self, item: Item, first: int, last: int, tokens: int) -> tuple[int, float | None]:
        rate = self.ledger.rate(first, last, first == item.first)
        return tokens * self.ledger.turn_calls(first, last), rate and tokens * rate

    def items(self) -> Iterator[Row]:
        items, file = self.trace.items, well_formed(self.trace.thread.file.name)
        positions = {item: n for n, item in enumerate(sorted(items, key=lambda item: item.position), 1)}
        for item in items:
            block, sent = item.block, item.first <= item.last
            carried, cost = self._carried(item, item.first, item.last, item.tokens) if sent else (0, 0.0)
            inherited = item.turn is None and block.kind in SPOKEN and self.trace.inherits
            result_lines, held_lines = searched_lines(item)
            yield ROW["items"](
                item=item.number,
                thread=self.name,
                kind="inherited" if inherited else block.kind,
                inherited_kind=block.kind if inherited else None,
                tool_call_id=block.call_id,
                tokens=item.tokens,
                first_call=self.base + item.first if sent else None,
                last_call=self.base + item.last if sent else None,
                line=block.line,
                file=well_formed(block.file) or file,
                serial=block.serial if block.serial >= 0 else None,
                position=positions[item],
                turn=item.turn,
                episode=_number(item.episode),
                tool=block.tool,
                server=block.server,
                subagent=block.agent,
                action=item.action,
                title=item.title or None,
                preview=item.preview,
                guessed=item.guessed or block.opaque,
                trace_lines=item.trace_lines,
                same_as=_number(item.same_as),
                replaces=_number(item.replaces),
                compaction=_number(item.loss),
                remains=item.remains,
                carried_tokens=carried,
                cost_usd=cost,
                result_lines=result_lines,
                held_lines=held_lines,
                origin=origin_of(item),
                cut=item.cut,
                call=self.base + item.issuer.index
                if item.issuer and item.issuer.index >= 0 and not item.copy
                else None,
            )

    def labels(self) -> Iterator[Row]:
        sources = list(self.labelled.sources)
        for number, label, source, first, last, tokens in self.labelled.runs:
            item = self.trace.items[number]
            carried, cost = self._carried(item, first, last, tokens)
            yield ROW["labels"](
                item=item.number,
                thread=self.name,
                label=LABELS[label],
                first_call=self.base + first,
                last_call=self.base + last,
                tokens=tokens,
                carried_tokens=carried,
                cost_usd=cost,
                source_kind=sources[source][0],
                source=sources[source][1],
            )

    def composition(self) -> Iterator[Row]:
        for call, window in enumerate(self.ledger.windows, self.base):
            for n, tokens in enumerate(window.tokens):
                if tokens:
                    cost = window.costs[n] if window.bill else None
                    yield ROW["composition"](call=call, thread=self.name, label=LABELS[n], tokens=tokens, cost_usd=cost)

    def spans(self) -> Iterator[Row]:
        for read in self.labelled.deliveries:
            item, part, lines = read.item, read.part, sum(passage.lines for passage in read.part.passages)
            yield ROW["spans"](
                item=item.number,
                thread=self.name,
                episode=_number(item.episode),
                path=part.file and part.file.name,
                start=part.start,
                end=part.start and part.start + lines - 1,
                lines=lines,
                duplicate_lines=read.duplicate_lines,
                held_lines=read.held_lines,
                rediscovered_lines=read.rediscovered_lines,
                rediscovered_after=read.rediscovered_after or None,
                tokens=read.tokens,
                estimated=part.guessed,
            )

    def holdings(self) -> Iterator[Row]:
        copies = (
            (item, part, passage) for item in self.trace.items for part in item.parts for passage in part.passages
        )
        for (item, part, passage), (tokens,) in zip(copies, self.labelled.shares, strict=True):
            yield ROW["holdings"](
                item=item.number,
                thread=self.name,
                path=part.file and part.file.name,
                passage=passage.number,
                lines=passage.lines,
                bare_tokens=passage.bare_tokens,
                tokens=tokens,
                by_read=part.by_read,
                overwritten_call=None if passage.died is None else self.base + passage.died if passage.died >= 0 else 0,
            )

    def lines(self) -> Iterator[Row]:
        for file in self.trace.workspace.files.values():
            for start, end, reads, written in file.runs:
                yield ROW["lines"](thread=self.name, path=file.name, start=start, end=end, reads=reads, changed=written)

    def edits(self) -> Iterator[Row]:
        for call in self.trace.calls:
            for edit in call.edits:
                if not edit.file.scratch:
                    yield ROW["edits"](
                        item=edit.item.number,
                        thread=self.name,
                        call=self.base + call.index,
                        episode=_number(call.episode),
                        path=edit.file.name,
                        added=edit.size[0],
                        removed=edit.size[1],
                        outcome=edit.outcome,
                        written=edit.written,
                    )

    def commits(self) -> Iterator[Row]:
        for call in self.trace.calls:
            for commit in call.commits:
                yield ROW["commits"](
                    thread=self.name,
                    turn=call.turn,
                    episode=_number(call.episode),
                    sha=commit.sha,
                    call=self.base + call.index,
                    subject=commit.subject,
                    in_repository=commit.changes is not None and commit.sha is not None,
                    **(commit.totals._asdict() if commit.totals else dict.fromkeys(Totals._fields)),
                )

    def commit_files(self) -> Iterator[Row]:
        for call in self.trace.calls:
            for commit, one in ((made, one) for made in call.commits for one in made.files):
                yield ROW["commit_files"](
                    thread=self.name,
                    sha=commit.sha,
                    call=self.base + call.index,
                    path=one.file.name,
                    added=one.added,
                    removed=one.removed,
                    evidence=one.evidence,
                )

    def episodes(self) -> Iterator[Row]:
        for episode in self.trace.episodes:
            calls, windows, signal = episode.calls, turn_windows(episode.calls), self.signal.get(episode)
            total, summed = sum(call.input for call in calls), sum(windows)
            lines = sum(n for file, (n, _) in episode.standing.items() if episode.roles[file].role in SIGNAL)
            yield ROW["episodes"](
                episode=episode.number,
                thread=self.name,
                committed=bool(episode.commits),
                first_turn=calls[0].turn,
                last_turn=calls[-1].turn,
                first_call=self.base + calls[0].index,
                last_call=self.base + calls[-1].index,
                input_tokens=total,
                cost_usd=self.ledger.cost(calls),
                window_tokens=summed,
                strict_ceiling=max(windows) / summed if summed else None,
                signal_lines=signal and lines,
                signal_tokens=signal and signal.once[""],
                **ratios([signal] if signal else [], summed, total),
            )

    def files(self) -> Iterator[Row]:
        for episode in self.trace.episodes:
            for file, role in episode.roles.items():
                lines, tokens = episode.standing.get(file, (0, 0))
                yield ROW["files"](
                    episode=episode.number,
                    thread=self.name,
                    path=file.name,
                    role=role.role,
                    reason=role.reason,
                    evidence=role.evidence,
                    lines=lines,
                    tokens=tokens,
                    probability=role.probability if isinstance(role, Verdict) else None,
                )

    def compactions(self) -> Iterator[Row]:
        calls, lost = self.trace.calls, Counter[object]()
        for item in self.trace.items:
            lost[item.loss] += item.tokens
        for loss in self.trace.losses:
            after = calls[loss.before] if loss.before < len(calls) else None
            before = next((calls[n] for n in reversed(range(loss.before)) if calls[n].request.kind == "turn"), None)
            yield ROW["compactions"](
                thread=self.name,
                call=after and self.base + after.index,
                kind=loss.kind,
                compaction=loss.number,
                line=loss.line,
                tokens_before=before and before.input,
                tokens_after=after and after.input,
                lost_tokens=lost[loss],
                automatic=_is_automatic(loss, before, after, self.trace.thread.limit),
            )

    def friction(self) -> Iterator[Row]:
        for index, sign in signs(self.trace):
            yield ROW["friction"](
                thread=self.name,
                kind=sign.kind,
                call=self.base + index,
                item=_number(sign.item),
                evidence=sign.evidence or None,
                guessed=sign.kind == "correction",
            )
