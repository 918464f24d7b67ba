"""The objects that stand between a thread's events and its rows in the tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from ctxlab.actions.repository import Change as RealChange
from ctxlab.context.lines import Change, File, Holders, Line
from ctxlab.context.workspace import Workspace
from ctxlab.readers.events import Block, Request
from ctxlab.readers.log import Thread


@dataclass(slots=True, eq=False)
class Passage:
    """Lines of one file that the same parts hold and that die together, so that they can be labelled as one."""

    number: int
    lines: int
    bare_tokens: int
    died: int | None  # the index of the call whose edit replaced them; -1 if that was inherited
    held_until: int = -1  # while labelling: the last call of the copies seen so far
    counted_until: int = -1  # the end of the last episode that has counted it
    lost_to: "Loss | None" = None
    read_in: "Episode | None" = None


@dataclass(slots=True, eq=False)
class Part:
    """A share of an item: text under a fixed label, or lines of a file."""

    label: str
    weight: float
    file: File | None = None
    lines: Sequence[Line] = ()  # until they are grouped into passages
    by_read: bool = False
    start: int | None = None
    guessed: bool = False
    passages: Sequence[Passage] = ()


@cache
def wholly(label: str) -> tuple[Part, ...]:
    """The parts of an item that is all under one label."""
    return (Part(label, 1),)


@dataclass(slots=True, eq=False)
class Item:
    block: Block
    raw_tokens: int = 0
    preview: str = ""
    mentions: str = ""  # of prompts and messages: the words that may name files
    title: str = ""
    action: str | None = None
    parts: tuple[Part, ...] = ()
    issuer: "Call | None" = None  # the call that wrote it, or asked for it
    copy: bool = False  # it came in with a rewritten window, so it is nothing new
    guessed: bool = False
    trace_lines: int = 0
    same_as: "Item | None" = None
    replaces: "Item | None" = None
    position: float = 0
    tokens: int = 0
    # Indexes into Trace.calls. An item that was never sent has last < first.
    first: int = 0
    last: int = -1
    remains: bool = True
    loss: "Loss | None" = None
    turn: int | None = None
    episode: "Episode | None" = None
    number: int = 0

    def hold(self, part: Part) -> None:
        self.parts += (part,)
        chains: dict[Holders | None, Holders] = {}
        for line in part.lines:
            line.holders = chains.get(line.holders) or chains.setdefault(line.holders, Holders(part, line.holders))


@dataclass(slots=True, eq=False)
class Loss:
    kind: str
    line: int | None
    before: int  # the index of the next call
    number: int = 0


@dataclass(slots=True, eq=False)
class EditMade:
    item: Item
    file: File
    how: str
    change: Change | None  # None where the log does not show the lines; dropped once roles are assigned
    creates: bool = False
    outcome: str = "kept"
    size: tuple[int | None, int | None] = (None, None)  # lines added and removed


@dataclass(slots=True, eq=False)
class CommitMade:
    sha: str | None
    subject: str | None
    issued: float | None
    finished: float | None
    line: int | None
    doubted: bool = False  # the log holds no result for its command
    changes: list[RealChange] | None = None  # from the repository


@dataclass(slots=True, eq=False)
class Call:
    """A request, with what changed in the window since the one before."""

    request: Request
    entering: list[Item] = field(default_factory=list)
    leaving: list[Item] = field(default_factory=list)
    losses: list[Loss] = field(default_factory=list)
    answer: list[Item] = field(default_factory=list)
    # What its tool calls did.
    searches: bool = False
    touched: list[File] = field(default_factory=list)
    edits: list[EditMade] = field(default_factory=list)
    staged: list[str] = field(default_factory=list)
    commits: list[CommitMade] = field(default_factory=list)
    blind: bool = False  # it read a file whose text the log does not hold
    # As reported, or estimated.
    input: int = 0
    cached: int = 0
    output: int = 0
    usage: str = "reported"
    index: int = -1
    turn: int = 0
    episode: "Episode | None" = None


@dataclass(slots=True)
class Role:
    role: str
    reason: str
    evidence: str


@dataclass(eq=False)
class Episode:
    calls: list[Call]
    roles: dict[File, Role] = field(default_factory=dict)
    standing: dict[File, tuple[int, int]] = field(default_factory=dict)  # lines and tokens held, and alive at its end
    judged: bool = False
    number: int = 0

    @property
    def commits(self) -> list[CommitMade]:
        return [commit for call in self.calls for commit in call.commits]


@dataclass(eq=False)
class Trace:
    """One thread. `calls` holds inherited calls until `own_calls` has taken them out."""

    thread: Thread
    workspace: Workspace = field(default_factory=Workspace)
    items: list[Item] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    after: Call = field(default_factory=lambda: Call(Request()))  # what has changed since the last request
    losses: list[Loss] = field(default_factory=list)
    prompts: list[Item | None] = field(default_factory=list)  # one for each turn
    episodes: list[Episode] = field(default_factory=list)


def apportion(total: int, weights: list[float]) -> list[int]:
    """Whole numbers in proportion to the weights that sum to `total` exactly."""
    if len(weights) == 1:
        return [total]
    weights = weights if any(weights) else [1.0] * len(weights)
    whole, running, given, shares = sum(weights), 0.0, 0, []
    for weight in weights:
        running += weight
        reached = min(round(total * running / whole), total)
        shares.append(reached - given)
        given = reached
    return shares
