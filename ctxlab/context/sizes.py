"""Each item's size in its model's tokens, from a scale fitted to the session's own growth."""

from collections import defaultdict
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from ctxlab.context.model import Call, Item, Trace, apportion

LARGE_STEP = 150  # tokens of text for each item; the slope rests on steps at least this large
MIN_STEPS = 3
SAME_TOKENIZER = 0.03  # a slope this near 1 means that the model counts as we do
MIN_STEPS_TO_OVERRULE_O200K = 20
O200K_MODELS = ("gpt-", "o3", "o4", "codex")


class Scale(NamedTuple):
    slope: float = 1.0
    per_item: float = 0.0  # framing around a result or a message
    per_call: float = 0.0  # framing around a tool call, in the model's output
    steps: int = 0

    def text(self, item: Item) -> float:
        return self.slope * item.raw_tokens + item.block.extra_tokens


def _confirmed(call: Call) -> bool:
    """A logged output far below the text that came with it is a placeholder."""
    usage = call.request.usage
    return bool(usage and usage.confirmed and usage.output + 10 >= sum(item.raw_tokens for item in call.answer) / 2)


def _step(before: Call, after: Call) -> tuple[float, float, int] | None:
    """The growth that text must explain, that text's o200k tokens, and in how many items."""
    old, new = before.request.usage, after.request.usage
    if not (old and new) or after.leaving or before.request.model != after.request.model:
        return None
    if before.request.kind != "turn" or after.request.kind != "turn":
        return None
    items, growth = after.entering, new.input - old.input
    if _confirmed(before) and before.request.resends_reasoning:
        items, growth = [item for item in items if item not in before.answer], growth - old.output
    for item in items:
        block = item.block
        if (
            block.kind == "prompt"
            or block.opaque
            or block.extra_tokens
            or (block.kind == "reasoning" and not item.raw_tokens)
        ):
            return None
    text = sum(item.raw_tokens for item in items)
    if sum(item.raw_tokens for item in items if item.block.kind == "reasoning") > text / 10:
        return None  # logged thinking may be only a summary of what was sent
    return (growth, text, len(items)) if items and growth > 0 else None


def _fit(model: str | None, steps: list[tuple[float, float, int]], calls: list[Call]) -> Scale:
    ordered = sorted(steps, key=lambda step: step[1] / step[2])
    large = [step for step in ordered if step[1] >= LARGE_STEP * step[2]]
    small = ordered[: max(len(ordered) // 2, 1)]
    needed = MIN_STEPS_TO_OVERRULE_O200K if (model or "").startswith(O200K_MODELS) else MIN_STEPS
    slope, per_item = 1.0, 0.0
    for _ in range(4):
        if len(large) >= needed:
            slope = min(max(median((y - per_item * n) / x for y, x, n in large), 0.5), 3.0)
        if len(steps) >= MIN_STEPS:
            per_item = min(max(median((y - slope * x) / n for y, x, n in small), 0.0), 150.0)
    slope = 1.0 if abs(slope - 1) < SAME_TOKENIZER else slope
    framing = [
        (call.request.usage.output - slope * sum(item.raw_tokens for item in call.answer)) / len(call.answer)
        for call in calls
        if call.request.usage and call.answer and call.request.resends_reasoning and _confirmed(call)
        if all(item.block.kind == "tool_call" for item in call.answer) and not call.request.usage.reasoning
    ]
    per_call = min(max(median(framing), 0.0), 100.0) if framing else per_item
    return Scale(slope, per_item, per_call, len(large) if len(large) >= needed else 0)


def fit_scales(traces: list[Trace]) -> dict[str | None, Scale]:
    steps, calls = defaultdict(list), defaultdict(list)
    for trace in traces:
        for call in trace.calls:
            calls[call.request.model].append(call)
        for before, after in pairwise(trace.calls):
            if step := _step(before, after):
                steps[after.request.model].append(step)
    return {model: _fit(model, steps[model], calls[model]) for model in calls}


def _size_answer(call: Call, scale: Scale) -> None:
    """Confirmed output is the truth for what the model wrote, hidden reasoning included."""
    usage = call.request.usage
    if usage is None or not _confirmed(call):
        call.output = max(sum(item.tokens for item in call.answer), usage.output if usage else 0)
        call.usage = "partial" if usage else "estimated"
        return
    call.output = usage.output
    hidden = [item for item in call.answer if item.block.kind == "reasoning"]
    visible = [item for item in call.answer if item.block.kind != "reasoning"]
    estimates = [scale.text(item) + scale.per_call * (item.block.kind == "tool_call") for item in visible]
    if usage.reasoning is not None:
        reasoning = min(usage.reasoning, usage.output)
    else:
        reasoning = max(usage.output - round(sum(estimates)), 0) if hidden or not call.request.resends_reasoning else 0
    for items, total, weights in (
        (visible, usage.output - reasoning, estimates),
        (hidden, reasoning, [item.raw_tokens + 1.0 for item in hidden]),
    ):
        for item, tokens in zip(items, apportion(total, weights), strict=True):
            item.tokens = tokens


def size_items(trace: Trace, scales: dict[str | None, Scale]) -> None:
    for call in (*trace.calls, trace.after):
        scale = scales[(call if call is not trace.after else trace.calls[-1]).request.model]
        for item in call.entering:
            item.tokens = round(scale.text(item) + (scale.per_item if item.raw_tokens else 0))
    for call in trace.calls:
        _size_answer(call, scales[call.request.model])
