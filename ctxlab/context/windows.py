"""Reconcile the items with each call's reported input, which is the truth for a window's total."""

from ctxlab.context.model import Call, Item, Loss, Trace, apportion, wholly
from ctxlab.readers.events import Block, Usage

MIN_REASONING_DROP = 20  # below this, a drop cannot be told from noise
MIN_CACHED_PREFIX = 1024
MIN_RESTORED = 200  # less is within the error of the sizes
USER_SIDE = ("prompt", "injected", "handback", "notice")


class _Window:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.items: dict[Item, None] = {}
        self.reasoning: dict[Item, None] = {}  # with web results, which the server keeps for just as long
        self.total = 0
        self.slack = 0  # the last reported input, less the items
        self.previous: int | None = None  # that input
        self.unlogged: Item | None = None
        self.restored: Item | None = None
        self.summarised = False  # since the last reported input
        self.measured = False
        self.turn_began = 0
        self.rebuilt = self.lost = False  # since the last reported input

    def add(self, item: Item) -> None:
        self.items[item] = None
        self.total += item.tokens
        if item.block.kind in ("reasoning", "web_results"):
            self.reasoning[item] = None

    def remove(self, item: Item, now: int, loss: Loss | None) -> None:
        if item in self.items:
            del self.items[item]
            self.reasoning.pop(item, None)
            self.total -= item.tokens
            item.last, item.remains, item.loss = now - 1, False, loss

    def advance(self, call: Call, now: int) -> None:
        for item in call.entering:
            self.add(item)
        for item in call.leaving:
            self.remove(item, now, item.loss)
        self.trace.losses += call.losses
        self.lost = self.lost or bool(call.losses)
        for loss in call.losses:
            for item in [item for item in self.reasoning if item.block.kind == "web_results"]:
                self.remove(item, now, loss)
            if loss.kind in ("summary", "rewind"):
                self.rebuilt, self.slack = True, 0 if loss.kind == "summary" else self.slack
            if loss.kind == "summary" and self.restored:
                self.remove(self.restored, now, loss)
            self.summarised |= loss.kind == "summary"
            if loss.kind == "summary" and self.unlogged and self.unlogged.block.kind == "unlogged_history":
                self.remove(self.unlogged, now, loss)
                self.unlogged, self.measured = None, False

    def set_unlogged(self, kind: str, tokens: int, first: int) -> None:
        self.unlogged = None
        if tokens > 0:
            item = Item(Block(kind), parts=wholly("overhead"), guessed=True, position=-2, tokens=tokens, first=first)
            self.trace.items.append(item)
            self.add(item)
            self.unlogged = item

    def shrink_unlogged(self, excess: int, now: int) -> None:
        if (old := self.unlogged) is not None and excess > 0:
            self.remove(old, now, None)
            self.set_unlogged(old.block.kind, old.tokens - excess, now)

    def measure_overhead(self, reported: int, now: int) -> None:
        """What the first reported call holds beyond its items has been there since the window was last rebuilt."""
        since = next((loss.before for loss in reversed(self.trace.losses) if loss.kind == "summary"), 0)
        midway = self.trace.thread.starts_midway and not any(loss.kind == "summary" for loss in self.trace.losses)
        blind = any(item.block.opaque and not item.tokens and item.first < now for item in self.items)
        if self.items and not blind:
            earlier = self.trace.calls[0 if self.previous is None else since : now]
            self.set_unlogged("unlogged_history" if midway else "unlogged", reported - self.total, now - len(earlier))
            for call in earlier:
                call.input += self.unlogged.tokens if self.unlogged else 0
        self.measured = True

    def drop_reasoning(self, call: Call, reported: int, now: int) -> None:
        """Whether reasoning outlives its turn varies, so take whichever reading lies nearer the reported input."""
        if not (self.rebuilt or any(item.block.kind in USER_SIDE for item in call.entering)):
            return
        size = sum(item.tokens for item in self.reasoning)
        carried = sum(item.tokens for item in self.reasoning if item.first <= self.turn_began)
        self.turn_began = now
        if size < MIN_REASONING_DROP or self.total + self.slack - reported < size / 2:
            return
        # A model that had kept reasoning across turns does not drop it as a matter of course.
        unusual = carried > max(size / 2, 1000) and reported < (self.previous or 0) and not self.lost
        loss = self.unmarked(call, now) if unusual else None
        for item in list(self.reasoning):
            self.remove(item, now, loss)

    def unmarked(self, call: Call, now: int) -> Loss:
        """The loss to charge a fall to: a marked one at this call, if there is any."""
        if not call.losses:
            call.losses.append(Loss("unmarked", call.request.line, now))
            self.trace.losses.append(call.losses[-1])
        return call.losses[-1]

    def evict(self, call: Call, reported: int, now: int) -> None:
        """Input fell with no marker: reasoning goes first, then the oldest outputs."""
        loss, allowed = self.unmarked(call, now), reported - min(self.slack, 0)
        for item in list(self.reasoning):
            if self.total - allowed > item.tokens / 2 and item.first < now:
                self.remove(item, now, loss)
        outputs = [item for item in self.items if item.block.kind == "tool_output" and item.first < now]
        if self.unlogged and (self.unlogged.block.kind == "unlogged_history" or not outputs):
            self.shrink_unlogged(self.total - allowed, now)  # it holds the oldest outputs, or is all that can have gone
        for item in outputs:
            if self.total - allowed <= item.tokens / 2:
                break
            self.remove(item, now, loss)

    def size_opaque(self, call: Call, reported: int, now: int) -> None:
        opaque = [item for item in call.entering if item.block.opaque and item in self.items]
        # Thinking whose size no output count confirms may be only a summary of what was sent.
        thought = [i for i in call.entering if i in self.reasoning and i.issuer and i.issuer.usage == "partial"]
        opaque = opaque or ([] if self.rebuilt else thought)
        growth = reported - self.total - self.slack
        if call.request.searched_web and call.answer and growth > 0:
            block, position = Block("web_results", line=call.request.line), call.answer[0].position - 0.5
            results = Item(block, parts=wholly("search"), action="search", issuer=call, position=position, first=now)
            self.trace.items.append(results)
            self.add(results)
            opaque = [results]
        if opaque and growth > 0:
            for item, tokens in zip(opaque, apportion(growth, [1.0] * len(opaque)), strict=True):
                item.tokens, item.guessed = item.tokens + tokens, True
                if item.issuer and item in thought:
                    item.issuer.output += tokens
            self.total += growth

    def size_restored(self, call: Call, reported: int, now: int) -> None:
        """After a summary, an agent puts back things that it does not log, such as recent files and loaded tools."""
        if (tokens := reported - self.total) >= MIN_RESTORED:
            position = min((item.position for item in call.entering), default=0)
            self.restored = Item(
                Block("restored"),
                parts=wholly("summary"),
                guessed=True,
                copy=True,
                position=position,
                tokens=tokens,
                first=now,
            )
            self.trace.items.append(self.restored)
            self.add(self.restored)

    def reconcile(self, call: Call, reported: int, now: int) -> None:
        if not self.measured:
            self.measure_overhead(reported, now)
        elif self.previous is not None:
            held = len(self.items)
            self.drop_reasoning(call, reported, now)
            routine = bool(call.leaving) or len(self.items) < held
            shortfall = self.total + self.slack - reported
            if self.rebuilt:
                self.shrink_unlogged(self.total - reported if self.slack == 0 else 0, now)
            elif self.trace.thread.only_grows:
                pass
            elif reported < self.previous and shortfall > (reported / 50 if routine or self.lost else 0):
                self.evict(call, reported, now)
            self.size_opaque(call, reported, now)
            if self.summarised:
                self.size_restored(call, reported, now)
        self.summarised = False
        self.slack, self.previous, self.rebuilt, self.lost = reported - self.total, reported, False, False


def _with_totals(trace: Trace) -> list[tuple[Usage, list[Call]]]:
    """The totals that the log gives, each with the calls that it covers."""
    if by_model := trace.thread.model_totals:
        return [
            (usage, [call for call in trace.calls if call.request.model == model]) for model, usage in by_model.items()
        ]
    return [(trace.thread.totals, trace.calls)] if trace.thread.totals else []


def _fit_to_totals(trace: Trace, window: _Window) -> None:
    """Make the estimated calls add up to what the session's totals leave for them."""
    if trace.thread.totals and all(call.request.usage is None for call in trace.calls):
        overhead = (trace.thread.totals.input - sum(call.input for call in trace.calls)) // max(len(trace.calls), 1)
        window.set_unlogged("unlogged", overhead, 0)
        for call in trace.calls:
            call.input += max(overhead, 0)
    for totals, calls in _with_totals(trace):
        estimated, reported = ([c for c in calls if (c.request.usage is None) == side] for side in (True, False))
        left = totals.input - sum(call.input for call in reported)
        if not estimated or left < len(estimated):
            continue
        outputs = apportion(max(totals.output - sum(c.output for c in reported), 0), [c.output for c in estimated])
        for call, size, output in zip(estimated, apportion(left, [c.input for c in estimated]), outputs, strict=True):
            call.input, call.output = size, output


def _poured(total: int, weights: list[float], room: list[int]) -> list[int]:
    """In proportion to the weights. What does not fit in one's room goes to the others."""
    shares = list(map(min, apportion(max(total, 0), weights), room))
    spare = [limit - share for limit, share in zip(room, shares, strict=True)]
    more = apportion(min(max(total, 0) - sum(shares), sum(spare)), [*spare])
    return [share + extra for share, extra in zip(shares, more, strict=True)]


def _estimate_cache(trace: Trace) -> None:
    """Where the log is silent, assume that a call read the previous window from the cache."""
    unknown, previous, model = set(), 0, None
    for call in trace.calls:
        usage = call.request.usage
        if usage is not None and usage.cached is not None:
            call.cached = min(usage.cached, call.input)
        else:
            cold = call.losses or previous < MIN_CACHED_PREFIX or call.request.model != model
            call.cached, call.usage = 0 if cold else min(previous, call.input), "partial" if usage else "estimated"
            unknown.add(call)
        call.written = min(usage.written, call.input - call.cached) if usage else 0
        previous, model = call.input, call.request.model
    for totals, calls in _with_totals(trace):
        some = [call for call in calls if call in unknown]
        left = (totals.cached or 0) - sum(call.cached for call in calls if call not in unknown)
        for call, share in zip(some, _poured(left, [c.cached for c in some], [c.input for c in some]), strict=True):
            call.cached = share
        some = calls if not any(call.written for call in calls) else some  # an older log has no writes at all
        fresh = [call.input - call.cached - call.written for call in some]
        for call, share in zip(
            some, _poured(totals.written - sum(c.written for c in calls), [*fresh], fresh), strict=True
        ):
            call.written += share


def fill_windows(trace: Trace) -> None:
    """Set each call's input and each item's interval."""
    window = _Window(trace)
    for now, call in enumerate(trace.calls):
        window.advance(call, now)
        if (usage := call.request.usage) is None:
            call.input = max(window.total + window.slack, 1)
        else:
            call.input = usage.input
            if call.request.kind == "turn":
                window.reconcile(call, usage.input, now)
    window.advance(trace.after, len(trace.calls))
    _fit_to_totals(trace, window)
    _estimate_cache(trace)
    for item in window.items:
        item.last = len(trace.calls) - 1
