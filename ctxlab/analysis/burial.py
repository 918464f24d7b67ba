"""Follow a fact through the window."""

import re

import polars as pl

from ctxlab.analysis import conversation
from ctxlab.tables.frames import Frames, one_session
from ctxlab.tables.masking import MASK

PATTERN_WORDS = 12
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
TRACE = dict.fromkeys(("call", "turn", "window_tokens", "copies", "item", "before_tokens", "on_top_tokens"), pl.Int64)


def standing_rules(s: Frames) -> pl.DataFrame:
    """The sentences of one session's prompts that seem to state a rule, each with a `pattern` that finds it.

    Lasting rules come before limits that may be meant for one request; within each, the oldest first.
    """
    one_session(s, "standing_rules")
    rows = [
        (not conversation.LASTING.search(sentence.replace("\u2019", "'")), prompt.item, prompt.turn, sentence)
        for prompt in conversation.rules(conversation.said(s)["prompt"])
        for sentence in _SENTENCE_END.split(prompt.text)
        if conversation.RULE.search(sentence.replace("\u2019", "'"))
    ]
    found = [(item, turn, rule, _pattern(rule)) for _, item, turn, rule in sorted(rows, key=lambda row: row[:2])]
    schema = {"item": pl.Int64, "turn": pl.Int64, "rule": pl.String, "pattern": pl.String}
    return pl.DataFrame(found, schema, orient="row").unique("pattern", keep="first", maintain_order=True)


def _pattern(sentence: str) -> str:
    """Its opening, however it is spaced. A masked secret is not in the transcript as we show it."""
    words = max(sentence.split(MASK), key=len).rstrip(".!?").split()[:PATTERN_WORDS]
    return "(?i)" + r"\s+".join(map(re.escape, words))


def trace(s: Frames, found: pl.DataFrame, thread: str = "main") -> pl.DataFrame:
    """For each `turn` call of one session: how many of the items `found` it held, and where the last of them stood.

    `item` is that copy, and `before_tokens` and `on_top_tokens` estimate what lay before it and after it.
    """
    one_session(s, "trace")
    items = s.items.filter(thread=thread).drop_nulls("first_call").sort("position")
    calls = s.calls.filter(thread=thread, kind="turn").select("call", "turn", "input_tokens")
    first, last, tokens, numbers = (items[name].to_numpy() for name in ("first_call", "last_call", "tokens", "item"))
    wanted = items["item"].is_in(found["item"].implode()).to_numpy()
    rows: list[tuple[int | None, ...]] = []
    for call, turn, window in calls.iter_rows():
        held = ((first <= call) & (call <= last)).nonzero()[0]
        copies = held[wanted[held]]
        if not copies.size:
            rows.append((call, turn, window, 0, None, None, None))
            continue
        newest, scale = copies[-1], min(1, window / max(tokens[held].sum(), 1))  # items are shrunk to fit the input
        before, on_top = (round(tokens[held[side]].sum() * scale) for side in (held < newest, held > newest))
        rows.append((call, turn, window, copies.size, int(numbers[newest]), before, on_top))
    return pl.DataFrame(rows, TRACE, orient="row")
