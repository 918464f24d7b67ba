"""The neutral events that every reader emits: a Block enters the window, a Request sends it, a Rewrite replaces it."""

from typing import Literal

from msgspec import Struct

from ctxlab.tables.prices import STANDARD, Service

# Stands on a line of its own in Output.text wherever something was cut out.
CUT = "\x00"

OVERHEAD_KINDS = frozenset(
    {"system_prompt", "tool_definitions", "instructions", "skills", "hook", "injected", "unlogged", "unlogged_history"}
)
MODEL_KINDS = frozenset({"reasoning", "message", "tool_call"})
Purpose = Literal["search", "run", "plan", "delegate", "instructions", "ask"]


class Shell(Struct, frozen=True):
    command: str
    cwd: str = ""


class Script(Struct, frozen=True):
    """JavaScript that calls other tools."""

    source: str
    cwd: str = ""


class Poll(Struct, frozen=True):
    """A request for more output from a command that is still running."""

    handle: str


class ReadFile(Struct, frozen=True):
    path: str
    start: int = 1
    limit: int | None = None


class Replace(Struct, frozen=True):
    path: str
    old: str
    new: str
    everywhere: bool = False


class WriteFile(Struct, frozen=True):
    """`content` is None when the log shows that the file changed, but not how."""

    path: str
    content: str | None


class Patch(Struct, frozen=True):
    text: str
    cwd: str = ""


class Other(Struct, frozen=True):
    """A tool that touches no file, and what its output is for."""

    purpose: Purpose
    paths: tuple[str, ...] = ()  # the files, folders or globs that it was pointed at
    misread: bool = False  # it reads or edits, but its arguments were not understood


Intent = Shell | Script | Poll | ReadFile | Replace | WriteFile | Patch | Other


class Output(Struct):
    """What one command printed or one read returned, without the tool's wrapping."""

    text: str = ""
    exit_code: int | None = None
    failed: bool = False
    running: str | None = None  # the handle by which a later Poll gets the rest
    total_lines: int | None = None  # before any cut
    start: int | None = None  # of a file read: the number of its first line
    at_end: bool = False  # of a file read: its last line is the file's last
    missing: bool = False  # the model got an output, but the log does not hold it


class Share(Struct, frozen=True):
    """A part of a block, such as one tool's definition or one instruction file."""

    kind: str  # as in `labels.source_kind`
    name: str
    characters: int | None = None  # None if it is the whole block


class Block(Struct, eq=False):
    """A piece of the window. The listener may `release` it once it has seen it."""

    kind: str
    text: str = ""
    tool: str | None = None
    call_id: str | None = None
    intents: tuple[Intent, ...] = ()
    outputs: tuple[Output, ...] = ()
    server: str | None = None  # the MCP server that it belongs to
    agent: str | None = None  # the subagent whose answer it holds
    extra_tokens: int = 0  # what it holds beside text, such as images
    opaque: bool = False  # the log hides its content, so only the window's growth can size it
    shortens: "Block | None" = None  # the block that this stub stands in for
    stopped: Literal["interruption", "rejection"] | None = None  # it says that the user stopped the work, or a tool
    shares: tuple[Share, ...] = ()  # where the log names the things that its text is made of
    as_typed: str = ""  # a prompt without the tags that the agent logs it in, where it has any
    typed_command: str = ""  # the user's own shell command, where the block holds that or its output
    # Set by the Thread that it is added to:
    serial: int = -1
    file: str = ""
    line: int | None = None
    time: float | None = None
    cwd: str = ""
    pinned: bool = False

    def release(self) -> None:
        """Let the content go. A reader may hold on to the block, but needs only its identity."""
        self.text, self.as_typed, self.intents, self.outputs = "", "", (), ()


class Usage(Struct):
    input: int  # the whole prompt, cache included
    cached: int | None = 0
    output: int = 0
    written: int = 0  # to the cache, for any lifetime
    written_1h: int = 0
    reasoning: int | None = None
    confirmed: bool = True  # False when `output` may be a placeholder


class Request(Struct, eq=False):
    """A call to the model. Blocks of MODEL_KINDS that follow are its answer. A reader may fill it in later."""

    model: str | None = None
    usage: Usage | None = None
    id: str | None = None  # the same in every file that repeats this call
    # A `side` call is paid for but sends a window of its own, as a tool's or a cache warmer's does.
    kind: Literal["turn", "compaction", "side"] = "turn"
    service: Service = STANDARD
    stated_usd: float | None = None  # the agent's own figure for this call
    inherited: bool = False  # replayed from another session, which paid for it
    searched_web: bool = False  # the server searched during the call, and counted the results as its input
    miss_reason: str | None = None  # why it missed the cache, where the log says
    resends_reasoning: bool = True  # False if its output includes reasoning that never enters the window
    line: int | None = None
    time: float | None = None


Loss = Literal["summary", "cleared", "rewind"]


class Rewrite(Struct):
    """The window is now exactly `blocks`. `loss` is None for routine changes that lose nothing."""

    blocks: list[Block]
    loss: Loss | None
    line: int | None
    automatic: bool | None = None  # of a summary: the agent made it by itself. None if the log does not say.


Event = Block | Request | Rewrite
