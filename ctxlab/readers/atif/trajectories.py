"""An ATIF trajectory, with its continuations and its subagents, wherever they are kept."""

import re
from collections import deque
from functools import partial
from pathlib import Path, PurePosixPath

from ctxlab.readers.agents import Format, Source
from ctxlab.readers.atif.steps import Conversation, Numbered, is_copied, replaces_window
from ctxlab.readers.atif.trials import companions, is_trajectory, located, references, result_file, task_of
from ctxlab.readers.io.documents import read_document
from ctxlab.readers.io.values import Record, mapping, mappings, sequence, string
from ctxlab.readers.log import MAIN, Log

_OPENING = re.compile(r'\W*"schema_version":\s*"ATIF-')


def _by_thread(document: Record) -> dict[str | None, Numbered]:
    """The Claude Code converter mixes subagents' steps in. Where they have no id, each prompt begins one."""
    threads: dict[str | None, Numbered] = {None: []}
    unnamed = 0
    for number, step in enumerate(map(mapping, sequence(document.get("steps"))), 1):
        extra, name = mapping(step.get("extra")), None
        if extra.get("is_sidechain") is True:
            unnamed += step.get("source") == "user"
            name = string(extra.get("agent_id")) or f"sidechain-{unnamed}"
        threads.setdefault(name, []).append((number, step))
    return threads


class Family:
    """Each document is read once, after the one that names it."""

    def __init__(self, log: Log) -> None:
        self.log, self.seen = log, {log.file.resolve()}
        self.conversations: dict[str, Conversation] = {}
        self.summarisers: set[str] = set()
        self.waiting: deque[tuple[str, Path, Record | None]] = deque()  # a thread, its file, and its document if read

    def _conversation(self, name: str) -> Conversation:
        if name not in self.conversations:
            self.conversations[name] = Conversation(self.log.thread(name), name in self.summarisers)
        return self.conversations[name]

    def _follow(self, name: str, reference: object) -> bool:
        path = located(reference, self.log.file)
        if path and path not in self.seen:
            self.seen.add(path)
            self.waiting.append((name, path, None))
        return path is not None

    def _subagents(self, parent: str, document: Record, steps: Numbered) -> None:
        inside = {
            string(child.get("trajectory_id")) or f"{parent}/{n}": child
            for n, child in enumerate(mappings(document.get("subagent_trajectories")), 1)
        }
        for number, step in steps:
            for reference in [] if is_copied(step) else references(step):
                path = string(reference.get("trajectory_path"))
                name = string(reference.get("trajectory_id")) or str(PurePosixPath(path or f"{parent}/step-{number}"))
                self.log.spawned[name] = number if parent == MAIN else self.log.spawned.get(parent)
                if replaces_window(step):
                    self.summarisers.add(name)
                if name not in inside:
                    self._follow(name, path)
        self.waiting += ((name, self.log.file, child) for name, child in inside.items())

    def take(self, name: str, document: Record | None) -> None:
        document = read_document(self.log.file, self.log, is_trajectory) if document is None else document
        threads = _by_thread(document)
        for sidechain, steps in threads.items():
            self._conversation(sidechain or name).read(document, steps)
        self._subagents(name, document, threads[None])
        if (rest := string(document.get("continued_trajectory_ref"))) and not self._follow(name, rest):
            self.log.problem(f"skipped the rest of the run, which is not beside it: {rest[:80]}")


def read(source: Source, log: Log) -> None:
    document, family = read_document(source.path, log, is_trajectory), Family(log)
    agent, stated = mapping(document.get("agent")), string(document.get("session_id") or document.get("trajectory_id"))
    log.task = task_of(source)
    log.id = log.task if stated in ("", "unknown") else stated
    log.version = f"{string(agent.get('name'))} {string(agent.get('version'))}".strip() or None
    family.take(MAIN, document)
    while family.waiting and not log.shallow:
        name, path, child = family.waiting.popleft()
        log.include(path, partial(family.take, name, child))


FORMAT = Format(
    "atif",
    read,
    record=is_trajectory,
    text=lambda opening: bool(_OPENING.match(opening)),
    companions=companions,
    borrowed=result_file,
)
