"""What the user and the agent said to each other, and which of it still binds. The patterns know English only."""

import re
from dataclasses import dataclass, replace

import polars as pl

from ctxlab import wording as w
from ctxlab.tables.frames import FIRST_KIND, Frames

SHORT_PROMPT = 300  # characters; a longer one is a task or a paste, of which only some sentences are rules
GO_AHEAD = re.compile(
    r"(?:\W*\b(?:ok(?:ay)?|y(?:es|eah|ep|up)?|sure|please|thanks?|you|great|good|cool|perfect|hi|hello|hey|and|then"
    r"|now|continue|proceed|resume|go|on|ahead|keep|going|carry|next|do|it|that|this|commit|push|let'?s|\d)\b)*+\W*",
    re.IGNORECASE,
)
LASTING = re.compile(
    r"(?:^|[,:;] |\b(?:please|and|but|also|you (?:should|must)|we (?:should|must)) )"
    r"(?:always|never) (?!mind\b|\w+(?:[^s\W]s|[^e\W]ed)\b)"  # not "but never gets there"
    r"|\b(?:from now on|going forward|in (?:the )?future,|every time you|whenever you|remember (?:to|that)"
    r"|I (?:told|asked) you|what I (?:said|asked)|(?<!as )I said|I (?:prefer|don't want))\b",
    re.IGNORECASE,
)
LIMITING = re.compile(
    r"(?:^|[,:;] |\b(?:please|and|but|also|just|let's) )"
    r"(?:don'?t(?! (?:know|think|see|understand|we|you)\b)|do not|avoid|no need to|make sure|only use|use only)\b"
    r"|^(?:please )?stop \w+ing\b",
    re.IGNORECASE,
)
RULE = re.compile(f"{LASTING.pattern}|{LIMITING.pattern}", re.IGNORECASE)
_PASTED = re.compile(r"```.*?(?:```|\Z)|^>[^\n]*", re.DOTALL | re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[^.][.!?])\s+|\n")


@dataclass(frozen=True)
class Said:
    item: int
    turn: int | None  # None if an earlier brief brought it
    text: str  # masked


def said(s: Frames) -> dict[str, list[Said]]:
    """The main thread's prompts, its hooks' texts and the agent's messages, each in order."""
    found: dict[str, list[Said]] = {"prompt": [], "hook": [], "message": []}
    items = s.items.with_columns(FIRST_KIND).filter(pl.col("kind").is_in(list(found)), thread="main").sort("item")
    texts = [w.printable(text).strip() for text in s.texts(items, masked=True)["text"]]
    for (kind, item, turn), text in zip(items.select("kind", "item", "turn").iter_rows(), texts, strict=True):
        if text:
            found[kind].append(Said(item, turn, text))
    return found


def is_go_ahead(prompt: Said) -> bool:
    """As "ok, commit and continue", which says nothing of the work."""
    return len(prompt.text) <= SHORT_PROMPT and bool(GO_AHEAD.fullmatch(prompt.text))


def distinct(prompts: list[Said]) -> list[Said]:
    """Only the first of those with the same text."""
    first = {prompt.text: prompt for prompt in reversed(prompts)}
    return [prompt for prompt in prompts if first[prompt.text] is prompt]


def _stating(prompt: Said, pattern: re.Pattern[str]) -> Said | None:
    sentences = (part.strip(" -*") for part in _SENTENCE_END.split(_PASTED.sub("", prompt.text)))
    stated = [part for part in sentences if pattern.search(part.replace("\u2019", "'"))]
    if not stated:
        return None
    return prompt if len(prompt.text) <= SHORT_PROMPT else replace(prompt, text="\n".join(stated))


def rules(prompts: list[Said]) -> list[Said]:
    """Rules and corrections, newest first; then limits, which may have been meant for one request only."""
    found = [rule for prompt in reversed(prompts) if (rule := _stating(prompt, RULE))]
    return distinct(sorted(found, key=lambda rule: _stating(rule, LASTING) is None))
