"""What a reader writes to: a Log of Threads, which pass each event straight on so that no text piles up."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ctxlab.errors import TranscriptError
from ctxlab.readers.events import Block, Event, Loss, Request, Rewrite, Usage
from ctxlab.readers.io.files import check_expansion, open_text
from ctxlab.readers.io.records import parse_records
from ctxlab.readers.io.values import LARGEST_COUNT, BadRecord, Record

MAIN = "main"
MAX_PROBLEMS = 1000
Listener = Callable[["Thread", Event], None]


@dataclass(eq=False)
class Thread:
    """One window: the main conversation, or a subagent's."""

    name: str
    log: "Log"
    file: Path
    description: str | None = None
    cwd: str = ""
    limit: int | None = None  # the window's size, where the log states it
    starts_midway: bool = False
    totals: Usage | None = None  # over all calls, where the log has no figures for single ones
    model_totals: dict[str | None, Usage] = field(default_factory=dict)  # its parts, where there are several models
    only_grows: bool = False  # the agent never drops history, so a fall in reported input is no loss
    submission: str = ""  # what a benchmark run handed in after its last call
    window: list[Block] = field(default_factory=list)  # only appended to; a rewrite makes a new list
    pinned: list[Block] = field(default_factory=list)  # sent with every request, whatever is rewritten
    requests: int = 0
    blocks: int = 0

    def _stamp(self, block: Block) -> None:
        block.serial, block.line, block.time, block.cwd = self.blocks, self.log.line, self.log.time, self.cwd
        block.file = self.log.file.name
        self.blocks += 1

    def add(self, block: Block) -> Block:
        self._stamp(block)
        self.window.append(block)
        self.log.listener(self, block)
        return block

    def pin(self, block: Block) -> Block:
        """Add a block that has been at the head of the window since the first call."""
        self._stamp(block)
        block.pinned = True
        self.pinned.append(block)
        self.log.listener(self, block)
        return block

    def repin(self, blocks: list[Block]) -> None:
        """Change the pinned blocks from here on."""
        self.pinned = blocks
        self.rewrite(self.window, None)

    def request(self, request: Request) -> Request:
        request.line, request.time = self.log.line, self.log.time
        self.requests += 1
        self.log.calls.append(request)
        self.log.listener(self, request)
        return request

    def rewrite(self, blocks: Iterable[Block], loss: Loss | None, automatic: bool | None = None) -> None:
        self.window = list(blocks)
        whole = self.pinned + self.window
        for block in whole:
            if block.serial < 0:
                self._stamp(block)
        self.log.listener(self, Rewrite(whole, loss, self.log.line, automatic))

    def shorten(self, texts: dict[str, str]) -> None:
        """Replace the outputs of these tool calls with stubs."""
        window = [
            stub(b, texts[b.call_id]) if b.kind == "tool_output" and b.call_id in texts else b for b in self.window
        ]
        if window != self.window or self.starts_midway:  # then the outputs may precede the log
            self.rewrite(window, "cleared")


def stub(block: Block, text: str) -> Block:
    return Block(block.kind, text, block.tool, block.call_id, server=block.server, shortens=block)


def dollars(value: Any) -> float | None:
    """A cost that the agent states, if the field holds one."""
    return float(value) if type(value) in (int, float) and 0 <= value < LARGEST_COUNT else None


@dataclass
class Problem:
    file: str
    line: int | None
    message: str


@dataclass
class Log:
    """One session, as far as it has been read. `file`, `line` and `time` say where the reader stands."""

    file: Path
    listener: Listener
    shallow: bool = False  # only the opening is wanted: skip subagents and whole-file checks
    id: str | None = None
    version: str | None = None
    task: str | None = None  # of a benchmark
    remote: str = ""  # the URL of the working directory's git remote
    line: int | None = None
    time: float | None = None
    threads: dict[str, Thread] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    unknown: Counter[str] = field(default_factory=Counter)
    barren: Counter[str] = field(default_factory=Counter)  # reads and edits that yielded nothing, by tool
    spawned: dict[str, int | None] = field(default_factory=dict)  # subagents that the log names, and where
    unlisted_problems: int = 0
    unread: int = 0
    stated: dict[str, tuple[Usage, float]] = field(default_factory=dict)  # the agent's own totals and cost, by model
    calls: list[Request] = field(default_factory=list)  # of all threads, as they were read

    def thread(self, name: str = MAIN) -> Thread:
        if name not in self.threads:
            self.threads[name] = Thread(name, self, self.file)
        return self.threads[name]

    def mark_copies(self) -> None:
        """A call that was read before, as in the history that a fork opens with, was paid for there."""
        seen: set[str] = set()
        for request in self.calls:
            if request.id is not None:
                request.inherited |= request.id in seen
                seen.add(request.id)

    def problem(self, message: str, line: int | None = None) -> None:
        """One that opens with "skipped" or "stopped" may have cost calls, which makes the totals lower bounds."""
        self.unread += message.startswith(("skipped", "stopped"))
        if len(self.problems) < MAX_PROBLEMS or message.startswith(("stopped", "skipped the file")):
            self.problems.append(Problem(self.file.name, line, message))
        else:
            self.unlisted_problems += 1

    def records(self, path: Path) -> Iterator[tuple[int, Record]]:
        """A file's JSON records with their line numbers. What cannot be parsed goes to `problems`."""
        if not self.shallow:
            check_expansion(path)
        with open_text(path) as stream:
            yield from parse_records(stream, self.problem)

    def feed(self, records: Iterable[tuple[int, Record]], handle: Callable[[Record], None]) -> None:
        """Hand over each record. One of an unexpected shape is reported, and loses nothing else."""
        for self.line, record in records:
            try:
                handle(record)
            except BadRecord as error:
                self.problem(f"skipped a record of an unexpected shape: {error}", self.line)
            except RecursionError:
                self.problem("skipped a record that is nested too deeply", self.line)

    def include(self, file: Path, read: Callable[[], None]) -> None:
        """Read a companion file, whose failure must not cost the session."""
        outer, self.file = self.file, file
        try:
            read()
        except TranscriptError as error:
            self.problem(f"skipped the file: {str(error).removeprefix(f'{file}: ')}")
        finally:
            self.file = outer
