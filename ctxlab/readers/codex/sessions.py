"""A Codex session from its files: each thread after the history that it goes on from, and then its subagents."""

from collections.abc import Iterator
from functools import partial

from ctxlab.readers.agents import Format, Source
from ctxlab.readers.codex import family
from ctxlab.readers.codex.files import UUID, Header, header, usual_files
from ctxlab.readers.codex.rollouts import Rollout, State
from ctxlab.readers.io.values import Record, integer, string
from ctxlab.readers.log import MAIN, Log

ENVELOPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted", "token_usage_record")
EXEC_EVENTS = ("thread.started", "turn.started", "turn.completed", "item.started", "item.completed")


class _ThreadFiles:
    """Reads a thread's files in turn, and keeps its state at each point from which a later one goes on."""

    def __init__(self, live: Header, log: Log, name: str, relatives: list[Header]) -> None:
        self.live, self.log, self.bases = live, log, family.lineage(live)
        self.rollout = Rollout(log, log.thread(name), live, relatives)
        self.starts: dict[Header, State] = {}

    def read(self) -> None:
        for file in self.bases:
            if file == self.live:
                self._file(file)
            elif file.thread == self.live.thread or not self.log.shallow:
                self.log.include(file.path, partial(self._file, file))

    def _file(self, file: Header) -> None:
        if file.base and file not in self.starts:
            self.log.problem(f"cannot read the history that it goes on from, in the rollout {file.base[:36]!r}")
            self.rollout.thread.starts_midway = True
        self.rollout.begin(file, self.starts.get(file))
        self.log.feed(self._records(file), self.rollout.handle)

    def _records(self, file: Header) -> Iterator[tuple[int, Record]]:
        """All of the thread's own file, as calls past a rewind were paid for. Of another's, only what was forked."""
        waiting = [later for later, base in self.bases.items() if base and base.order == file.order]
        ordinal = (file.cut or 0) - 1
        for line, record in self.log.records(file.path):
            ordinal = integer(record.get("ordinal")) or ordinal + 1
            for later in [later for later in waiting if later.cut is not None and later.cut <= ordinal]:
                self.starts[later] = self.rollout.state()
                waiting.remove(later)
            if not waiting and file.thread != self.live.thread:
                return
            yield line, record
        for later in waiting:
            self.starts[later] = self.rollout.state()
            if ordinal + 1 < (later.cut or 0):
                self.log.problem(f"ends before the point from which {later.path.name} goes on")


def read(source: Source, log: Log) -> None:
    live = header(source.path.resolve())
    children = [] if log.shallow else list(family.subagents(live).values())
    _ThreadFiles(live, log, MAIN, children).read()
    for child in children:
        log.include(child.path, partial(_read_subagent, child, log, children))


def _read_subagent(child: Header, log: Log, relatives: list[Header]) -> None:
    _ThreadFiles(child, log, child.thread, relatives).read()


def recognises(record: Record) -> bool:
    if "payload" in record:
        return record.get("type") in ENVELOPES
    return record.get("record_type") == "state" or record.keys() >= {"id", "timestamp", "instructions"}


def exec_output(record: Record) -> str | None:
    if record.get("type") not in EXEC_EVENTS:
        return None
    rollout = "the session's rollout (see `ctxlab list`)"
    if UUID.fullmatch(thread := string(record.get("thread_id"))):
        saved = max((path for path in usual_files() if thread in path.name), key=lambda path: path.name, default=None)
        rollout = str(saved or f"rollout-*-{thread}.jsonl, under ~/.codex/sessions on the machine that ran it")
    return f"the output of `codex exec --json`, which has no usage for single calls; open {rollout}"


FORMAT = Format("codex", read, record=recognises, companions=family.companions, borrowed=family.borrowed)
