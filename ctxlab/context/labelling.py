"""Give every token of every item a label, for each run of calls over which that label holds."""

from array import array
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct, field

from ctxlab.actions.paths import is_instructions
from ctxlab.context.lines import File
from ctxlab.context.model import Episode, Item, Part, Passage, Trace, apportion
from ctxlab.context.sources import Source, source_of
from ctxlab.tables.labels import MEANINGS

LABELS = list(MEANINGS)
PLACES = {label: n for n, label in enumerate(LABELS)}
FOLLOW_UP_TOKENS = 40


class Delivery(Struct):
    """What one read brought, measured against the copies before it."""

    item: Item
    part: Part
    tokens: int = 0
    duplicate_lines: int = 0
    held_lines: int = 0
    rediscovered_lines: int = 0
    rediscovered_after: int | None = None


class Numbers:
    """Rows of whole numbers, packed: a long session has millions."""

    def __init__(self, width: int) -> None:
        self.width, self.values = width, array("q")

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        return zip(*[iter(self.values)] * self.width, strict=True)


class Labelled(Struct):
    runs: Numbers = field(default_factory=lambda: Numbers(6))  # item, label, source; first, last call; tokens
    sources: dict[Source, int] = {}  # each one's index
    shares: Numbers = field(default_factory=lambda: Numbers(1))  # the tokens of each item's passages, in order
    deliveries: list[Delivery] = []
    current: dict[tuple[str, int, int], int] = {}  # of the item and the source at hand


def _episodes_of(trace: Trace, item: Item) -> list[tuple[Episode, int, int]]:
    """Each episode in which the item was sent, with its first and last call there."""
    at, last, found = item.first, item.last, []
    while at <= last:
        episode = trace.calls[at].episode
        assert episode is not None
        end = episode.calls[-1].index
        found.append((episode, at, end if end < last else last))
        at = end + 1
    return found


def _only_follows(prompt: Item | None, standing: Item) -> bool:
    """Whether a prompt is too slight to replace the one before it, as "continue" is. Size works in any language."""
    return prompt is not None and prompt.raw_tokens <= min(FOLLOW_UP_TOKENS, standing.raw_tokens / 2)


def _own_until(trace: Trace, item: Item) -> int:
    """The last call for which the item is current.

    A prompt belongs to every episode that its turn, or a short follow-up to it, reaches into.
    """
    if item.episode is None:
        return -1
    last, turn = item.episode.calls[-1], item.turn or 0
    while item.block.kind == "prompt" and turn < len(trace.prompts) and _only_follows(trace.prompts[turn], item):
        turn += 1
    while item.block.kind == "prompt" and not item.copy and last.index + 1 < len(trace.calls):
        following = trace.calls[last.index + 1]
        if following.turn > turn or following.episode is None:
            break
        last = following.episode.calls[-1]
    return last.index


def _label_text(trace: Trace, item: Item, label: str, tokens: int, out: Labelled) -> None:
    first, last = item.first, item.last
    until = last if label in ("overhead", "summary") else _own_until(trace, item)
    if first > last:
        return
    if until >= last:
        out.current[label, first, last] += tokens
    elif until < first:
        out.current["previous_episode", first, last] += tokens
    else:
        out.current[label, first, until] += tokens
        out.current["previous_episode", until + 1, last] += tokens


def _label_lines(trace: Trace, item: Item, part: Part, file: File, tokens: int, out: Labelled) -> None:
    shares = apportion(tokens, [passage.bare_tokens + passage.lines for passage in part.passages])
    copies = list(zip(part.passages, shares, strict=True))
    out.shares.values.extend(shares)
    stale: int | None = None  # where a run of episodes that do not concern the file began
    episodes, instructs = _episodes_of(trace, item), is_instructions(file.name)
    for episode, first, last in episodes:
        role = episode.roles.get(file)
        if role is None and not instructs and episode is not item.episode:
            stale = first if stale is None else stale
            continue
        if stale is not None:
            out.current["previous_episode", stale, first - 1] += tokens
            stale = None
        if instructs and part.by_read and (role is None or role.reason == "instructions"):
            out.current["overhead", first, last] += tokens
        elif role is None:
            out.current["narration" if episode is item.episode else "previous_episode", first, last] += tokens
        elif role.role == "abandoned" and not part.by_read and episode is item.episode:
            out.current["abandoned", first, last] += tokens
        else:
            label = "unrelated" if role.role == "abandoned" else role.role
            _label_copies(copies, label, episode, first, last, out)
    if stale is not None:
        out.current["previous_episode", stale, item.last] += tokens
    if item.episode is not None and file in item.episode.roles:  # also if it was never sent
        _note_standing(item.episode, file, part)
    for episode, _, _ in episodes:
        if episode is not item.episode and file in episode.roles:
            _note_standing(episode, file, part)


def _note_standing(episode: Episode, file: File, part: Part) -> None:
    end = episode.calls[-1].index
    lines, tokens = episode.standing.get(file, (0, 0))
    for passage in part.passages:
        if passage.counted_until < end and (passage.died is None or passage.died > end):
            lines, tokens, passage.counted_until = lines + passage.lines, tokens + passage.bare_tokens, end
    episode.standing[file] = lines, tokens


def _label_copies(
    copies: list[tuple[Passage, int]], label: str, episode: Episode, first: int, last: int, out: Labelled
) -> None:
    """The oldest copy in the window has the file's label, until an edit replaces the lines."""
    began, current = episode.calls[0].index, out.current
    for passage, tokens in copies:
        alive, doubled = passage.died, passage.held_until
        if alive is None or alive >= last:
            alive = last
        else:
            dead = "abandoned" if alive >= began else "previous_episode"
            current[dead, alive + 1 if alive >= first else first, last] += tokens
        if alive < first:
            continue
        if doubled < first:
            current[label, first, alive] += tokens
        elif doubled >= alive:
            current["duplicate", first, alive] += tokens
        else:
            current["duplicate", first, doubled] += tokens
            current[label, doubled + 1, alive] += tokens


def _delivery(item: Item, part: Part, tokens: int) -> Delivery:
    delivery = Delivery(item, part, tokens)
    for passage in part.passages:
        delivery.duplicate_lines += passage.lines * (passage.read_in is item.episode)
        delivery.held_lines += passage.lines * (item.first <= min(passage.held_until, item.last))
        if (
            passage.lost_to
            and item.issuer
            and passage.lost_to.before <= item.issuer.index
            and passage.held_until < item.first
        ):
            delivery.rediscovered_lines += passage.lines
            delivery.rediscovered_after = passage.lost_to.number
        passage.read_in = item.episode
    return delivery


def label_items(trace: Trace) -> Labelled:
    out = Labelled()
    for number, item in enumerate(trace.items):
        by_source: dict[Source, dict[tuple[str, int, int], int]] = defaultdict(lambda: defaultdict(int))
        for part, tokens in zip(item.parts, apportion(item.tokens, [p.weight for p in item.parts]), strict=True):
            out.current = by_source[source_of(item, part)]
            if part.file is None or not part.passages:
                _label_text(trace, item, part.label, tokens, out)
                continue
            _label_lines(trace, item, part, part.file, tokens, out)
            if part.by_read and item.episode is not None:
                out.deliveries.append(_delivery(item, part, tokens))
            for passage in part.passages:
                if item.last >= passage.held_until or item.last < item.first:
                    passage.lost_to = item.loss
                if item.first <= item.last > passage.held_until:
                    passage.held_until = item.last
        for source, runs in by_source.items():
            place = out.sources.setdefault(source, len(out.sources))
            for (label, first, last), tokens in runs.items():
                if tokens:
                    out.runs.values.fromlist([number, PLACES[label], place, first, last, tokens])
    return out
