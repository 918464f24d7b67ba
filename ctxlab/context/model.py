"""The objects that stand between a thread's events and its rows in the tables."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from msgspec import Struct, field

from ctxlab.actions.listings import Named, Totals
from ctxlab.actions.repository import Change as RealChange
from ctxlab.actions.steps import Stage
from ctxlab.context.lines import Change, File, Holders, Line
from ctxlab.context.workspace import Workspace
from ctxlab.readers.events import Block, Request
from ctxlab.readers.log import Thread


class Passage(Struct, eq=False):
    """Lines of one file that the same parts hold and that die together, so that they can be labelled as one."""

    number: int
    lines: int
    bare_tokens: int
    died: int | None  # the index of the call whose edit replaced them; -1 if that was inherited
    held_until: int = -1  # while labelling: the last call of the copies seen so far
    counted_until: int = -1  # the end of the last episode that has counted it
    lost_to: "Loss | None" = None
    read_in: "Episode | None" = None


class Part(Struct, eq=False):
    """A share of an item: text under a fixed label, or lines of a file."""

    label: str
    weight: float
    file: File | None = None
    lines: Sequence[Line] = ()  # until they are grouped into passages
    by_read: bool = False
    start: int | None = None
    guessed: bool = False
    passages: Sequence[Passage] = ()
    source: tuple[str, str] | None = None  # its kind and name, where the part has one of its own


@cache
def wholly(label: str) -> tuple[Part, ...]:
    """The parts of an item that is all under one label."""
    return (Part(label, 1),)


class Search(Struct):
    holders: "Counter[Item | None]"  # its lines, by the item that last brought each


class Item(Struct, eq=False):
    block: Block
    raw_tokens: int = 0
    preview: str = ""
    mentions: str = ""  # of prompts and messages: the words that may name files
    title: str = ""
    action: str | None = None
    program: str = ""  # of a command and its output: the last that it ran
    parts: tuple[Part, ...] = ()
    issuer: "Call | None" = None  # the call that wrote it, or asked for it
    copy: bool = False  # it came in with a rewritten window, so it is nothing new
    guessed: bool = False
    cut: bool = False
    trace_lines: int = 0
    same_as: "Item | None" = None
    search: Search | None = None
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
            if (earlier := line.holders) not in chains:
                chains[earlier] = Holders(part, earlier, part.by_read + (earlier.reads if earlier else 0))
            line.holders = chains[earlier]


class Loss(Struct, eq=False):
    kind: str
    line: int | None
    before: int  # the index of the next call
    automatic: bool | None = None
    number: int = 0


class EditMade(Struct, eq=False):
    item: Item
    file: File
    how: str
    change: Change | None  # None where the log does not show the lines; dropped once roles are assigned
    creates: bool = False
    outcome: str = "kept"
    size: tuple[int | None, int | None] = (None, None)  # lines added and removed
    written: str | None = None  # as `edits.written`
    moved_to: File | None = None


class Listed(Struct):
    """What a Listing printed, or a commit's own report."""

    what: str
    cwd: str
    names: list[Named]
    whole: bool = False
    sha: str | None = None
    totals: Totals | None = None


class CommitFile(Struct):
    file: File
    added: int | None
    removed: int | None
    evidence: str
    moved_from: File | None = None


class CommitMade(Struct, eq=False):
    sha: str | None
    subject: str | None
    issued: float | None
    finished: float | None
    line: int | None
    doubted: bool = False  # the log holds no result for its command
    changes: list[RealChange] | None = None  # from the repository
    amends: bool = False
    cwd: str = ""
    of_index: bool = True  # `git commit` made it, and not a merge or a cherry-pick
    reports_new_files: bool = False  # the log has all of git's report, which lists them
    guessed: bool = False  # more files looked as likely as those that were taken
    totals: Totals | None = None
    listings: list[Listed] = []
    files: list[CommitFile] = []

    @property
    def is_complete(self) -> bool:
        return self.changes is not None or (
            self.totals is not None and self.totals.files_changed == len(self.files) and not self.guessed
        )


class Call(Struct, eq=False):
    """A request, with what changed in the window since the one before."""

    request: Request
    entering: list[Item] = []
    leaving: list[Item] = []
    losses: list[Loss] = []
    answer: list[Item] = []
    # What its tool calls did.
    searches: bool = False
    touched: list[File] = []
    edits: list[EditMade] = []
    git: list[Stage | Listed | CommitMade] = []  # in order
    commits: list[CommitMade] = []
    blind: bool = False  # it read a file whose text the log does not hold
    # As reported, or estimated.
    input: int = 0
    cached: int = 0
    written: int = 0
    output: int = 0
    usage: str = "reported"
    index: int = -1
    turn: int = 0
    episode: "Episode | None" = None


class Sign(Struct):
    """That the work of a call went wrong."""

    kind: str
    call: Call | None
    item: Item | None
    evidence: str


class Role(Struct):
    role: str
    reason: str
    evidence: str


class Episode(Struct, eq=False):
    calls: list[Call]
    roles: dict[File, Role] = {}
    standing: dict[File, tuple[int, int]] = {}  # lines and tokens held, and alive at its end
    judged: bool = False
    number: int = 0

    @property
    def commits(self) -> list[CommitMade]:
        return [commit for call in self.calls for commit in call.commits]


class Trace(Struct, eq=False):
    """One thread. `calls` holds inherited calls until `own_calls` has taken them out."""

    thread: Thread
    workspace: Workspace = field(default_factory=Workspace)
    items: list[Item] = []
    calls: list[Call] = []
    after: Call = field(default_factory=lambda: Call(Request()))  # what has changed since the last request
    losses: list[Loss] = []
    prompts: list[Item | None] = []  # one for each turn
    episodes: list[Episode] = []
    inherits: bool = False  # it had inherited calls
    signs: list[Sign] = []  # those that must be noted while the log is read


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
