"""The built-in policies. docs/replay.md gives the source of each default."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from ctxlab.advice.replay.books import Entry
from ctxlab.advice.replay.window import Window
from ctxlab.advice.thresholds import BRIEF_TOKENS, COMPACT, RESTART, Thresholds

Policy = Callable[[Window], None]


def _movable(window: Window) -> list[Entry]:
    """All but the overhead and a prompt that has just been typed."""
    return [e for e in window.entries if not e.fixed and not (e.kind == "prompt" and e.call == window.call)]


def _at_a_prompt(window: Window) -> bool:
    """Where the user can act."""
    return window.new_turn and window.thread == "main"


def _before_tail(entries: list[Entry], tail_tokens: float) -> list[Entry]:
    """The entries before a tail of at most that size, which does not begin between a call and its result."""
    cut, size = len(entries), 0
    while cut and (size := size + entries[cut - 1].tokens) <= tail_tokens:
        cut -= 1
    kept = {entry.tool_call_id for entry in entries[cut:]} - {None}
    return [entry for entry in entries[:cut] if entry.tool_call_id not in kept]


@dataclass
class AsRecorded:
    name: str = "as_recorded"

    def __call__(self, window: Window) -> None:
        """Change nothing."""


@dataclass
class Hindsight(AsRecorded):
    """Keeps only signal and needed tokens. It knows the future, so it is a bound that no policy can reach."""

    name: str = "hindsight_bound"


@dataclass
class DropOldest:
    """A baseline that no agent uses: past a share of the limit, drop from the front until the window fits."""

    share: float = 0.8
    name: str = "drop_oldest"
    has_trigger = True

    def __call__(self, window: Window) -> None:
        for entry in _movable(window) if window.tokens > self.share * window.limit else ():
            if window.tokens <= self.share * window.limit or entry.call == window.call:
                break
            window.drop([entry])


@dataclass
class SummariseAt:
    """Past `share` of the limit less `reserve`, summarise all but the newest `prompt_tokens` of prompts."""

    share: float = 0.8
    reserve: int = 0
    prompt_tokens: int = 0
    summary_tokens: int = 3000
    name: str = ""
    at_most: float = math.inf  # tokens, whatever the limit
    has_trigger = True

    def __post_init__(self) -> None:
        less = f"_less_{self.reserve}" if self.reserve else ""
        self.name = self.name or f"summarise_at_{100 * self.share:g}{less}"

    def __call__(self, window: Window) -> None:
        if window.tokens > min(self.share * window.limit - self.reserve, self.at_most):
            entries = _movable(window)
            prompts = [entry for entry in entries if entry.kind == "prompt"]
            kept = set(prompts) - set(_before_tail(prompts, self.prompt_tokens))
            window.summarise([entry for entry in entries if entry not in kept], self.summary_tokens)


@dataclass
class SummaryAndTail:
    """OpenClaw: within `reserve` of the limit, summarise all but a recent tail."""

    reserve: int = 20_000
    tail_tokens: int = 20_000
    summary_tokens: int = 4000
    name: str = "openclaw_default"
    has_trigger = True

    def __call__(self, window: Window) -> None:
        if window.tokens > window.limit - min(self.reserve, window.limit / 4):
            window.summarise(_before_tail(_movable(window), self.tail_tokens), self.summary_tokens, reuses_cache=False)


@dataclass
class HeadAndTail:
    """Hermes: summarise the middle. The head is protected only the first time."""

    share: float = 0.5
    share_below_512k: float = 0.75
    min_trigger: int = 64_000
    head_messages: int = 3
    tail_share: float = 0.2
    summary_share: float = 0.2
    min_summary: int = 2000
    max_summary: int = 10_000
    name: str = "hermes_default"
    max_trigger: int = 256_000
    has_trigger = True
    _compacted: bool = field(default=False, init=False, repr=False)

    def __call__(self, window: Window) -> None:
        trigger = max(
            window.limit * (self.share_below_512k if window.limit < 512_000 else self.share), self.min_trigger
        )
        if window.tokens > (trigger := min(trigger, self.max_trigger)):
            entries = _before_tail(_movable(window), self.tail_share * trigger)
            head = [entry for entry in entries if entry.kind != "reasoning"][
                : 0 if self._compacted else self.head_messages
            ]
            paired = {entry.tool_call_id for entry in head} - {None}
            middle = [entry for entry in entries if entry not in head and entry.tool_call_id not in paired]
            budget = min(
                self.summary_share * sum(entry.tokens for entry in middle), self.max_summary, window.limit / 20
            )
            window.summarise(middle, round(max(budget, self.min_summary)), reuses_cache=False)
            self._compacted = True


@dataclass
class MaskOutputs:
    """Replace the outputs of all but the last `keep` calls that had any with a placeholder."""

    keep: int = 10
    placeholder_tokens: int = 10
    name: str = "mask_old_outputs"
    _recent: deque[list[Entry]] = field(default_factory=deque, init=False, repr=False)

    def __call__(self, window: Window) -> None:
        if outputs := [entry for entry in window.new if entry.kind == "tool_output"]:
            self._recent.append(outputs)
        while len(self._recent) > self.keep:
            for entry in self._recent.popleft():
                window.mask(entry, self.placeholder_tokens)


@dataclass
class DropDuplicateReads:
    """Answer a read with a note in place of the lines that the window still holds."""

    note_tokens: int = 20
    name: str = "drop_duplicate_reads"

    def __call__(self, window: Window) -> None:
        for entry in window.new:
            if entry.kind == "tool_output":
                window.deduplicate(entry, self.note_tokens)


@dataclass
class NewSessionAtCommit:
    """At the first prompt after a commit, start again from a brief such as `ctxlab handoff` writes.

    It does so only if the window holds more than `above_tokens`, and the prompt has at least `prompt_tokens`.
    """

    handoff_tokens: int = 1000
    name: str = "new_session_at_commit"
    above_tokens: int = 0
    prompt_tokens: int = 0
    _due: bool = field(default=False, init=False, repr=False)

    def __call__(self, window: Window) -> None:
        self._due = self._due or window.committed
        if self._due and _at_a_prompt(window):
            asked = sum(entry.tokens for entry in window.new if entry.kind == "prompt")
            if window.tokens > self.above_tokens and asked >= self.prompt_tokens:
                window.restart(self.handoff_tokens)
            self._due = False


@dataclass
class CompactAt:
    """An agent's absolute setting: past `tokens`, whatever the limit, summarise the conversation.

    `by_hand` waits for the next prompt, as a user who types the command must. `new_weight` is how many times
    the agent counts what has arrived since the last call, which it must guess at.
    """

    tokens: int = 167_000
    summary_tokens: int = 3000
    by_hand: bool = False
    name: str = ""
    new_weight: float = 1

    def __post_init__(self) -> None:
        self.name = self.name or f"compact_at_{self.tokens / 1000:g}k"
        self.has_trigger = not self.by_hand

    def __call__(self, window: Window) -> None:
        extra = (self.new_weight - 1) * sum(entry.tokens for entry in window.new if not entry.fixed)
        if window.tokens + extra > self.tokens and (_at_a_prompt(window) or not self.by_hand):
            window.summarise(_movable(window), self.summary_tokens)


@dataclass
class NewSessionAfterPause:
    """At a prompt after a pause, start again from a brief if the window holds more than `above_tokens`."""

    seconds: float = 3600
    above_tokens: int = 80_000
    handoff_tokens: int = 1000
    name: str = "new_session_after_pause"

    def __call__(self, window: Window) -> None:
        if _at_a_prompt(window) and window.idle_seconds > self.seconds and window.tokens > self.above_tokens:
            window.restart(self.handoff_tokens)


@dataclass
class FollowStatus:
    """Do at each prompt what `ctxlab status` says. By default, its thresholds are Claude Code's before any plan."""

    compact_tokens: int | None = Thresholds().compact_tokens
    restart_tokens: int | None = Thresholds().restart_tokens
    summary_tokens: int = 3000
    handoff_tokens: int = BRIEF_TOKENS
    name: str = "follow_status"

    def __call__(self, window: Window) -> None:
        verdict = Thresholds(self.compact_tokens, self.restart_tokens).verdict(window.tokens, window.idle_seconds)
        if verdict == RESTART and _at_a_prompt(window):
            window.restart(self.handoff_tokens)
        elif verdict == COMPACT and _at_a_prompt(window):
            window.summarise(_movable(window), self.summary_tokens)


@dataclass
class HourCache:
    """Pay for cache writes that last an hour. It changes nothing where the provider does not sell them."""

    name: str = "hour_cache"

    def __call__(self, window: Window) -> None:
        if window.thread == "main":  # subagents have a setting of their own
            window.cache_for_an_hour()


@dataclass
class LimitOutputs:
    """An agent's own limit: an output of `tools` (by default, any) above `tokens` is cut to `left_tokens`.

    The sizes are in o200k_base tokens, since the agents count bytes or characters, whatever the model.
    """

    tokens: int = 4000
    left_tokens: int = 4000
    tools: tuple[str, ...] = ()
    name: str = "limit_outputs"

    def __call__(self, window: Window) -> None:
        for entry in window.new:
            limited = entry.kind == "tool_output" and (not self.tools or entry.tool in self.tools)
            if limited and entry.tokens > self.tokens * window.token_scale:
                window.spill(entry, round(self.left_tokens * window.token_scale))


class CapOutputs(LimitOutputs):
    """Cut the middle out of every output above that size."""

    def __init__(self, tokens: int = 4000, name: str = "cap_outputs") -> None:
        super().__init__(tokens, tokens, name=name)


@dataclass
class Omit:
    """Leave so many tokens out of each of these items, as a setting that hides tools or skills does."""

    tokens: dict[int, int]
    name: str = "omit"

    def __call__(self, window: Window) -> None:
        for entry in window.new:
            if entry.item in self.tokens:
                window.omit(entry, self.tokens[entry.item])


@dataclass
class Checkpoint:
    """Summarise the session after every so many turns."""

    turns: int = 5
    summary_tokens: int = 3000
    name: str = "checkpoint"
    _since: int = field(default=1, init=False, repr=False)

    def __call__(self, window: Window) -> None:
        if _at_a_prompt(window) and window.turn - self._since >= self.turns:
            window.summarise(_movable(window), self.summary_tokens)
            self._since = window.turn


def built_in() -> list[Policy]:
    return [
        AsRecorded(),
        DropOldest(),
        SummariseAt(),
        SummariseAt(share=0.9, prompt_tokens=20_000, name="codex_default"),
        SummariseAt(share=1.0, reserve=33_000, name="claude_code_default", at_most=367_000),
        SummaryAndTail(),
        HeadAndTail(),
        MaskOutputs(),
        CapOutputs(),
        DropDuplicateReads(),
        NewSessionAtCommit(),
        Checkpoint(),
        CompactAt(),
        NewSessionAfterPause(),
        HourCache(),
        Hindsight(),
    ]
