"""Where Codex keeps rollouts, and what the first record of one says of its place among the others."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path

from ctxlab.readers.agents import folder_from
from ctxlab.readers.io.files import file_state
from ctxlab.readers.io.records import first_record
from ctxlab.readers.io.values import Record, integer, mapping, seconds, string

ROLLOUT = re.compile(r"\.jsonl(\.zst|\.gz)?$")
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
DAY_FOLDER = re.compile(r"\d{4}/\d\d/\d\d")
DAY_IN_NAME = re.compile(r"rollout-(\d{4}-\d\d-\d\d)")
LIVE, ARCHIVE = "sessions", "archived_sessions"


@dataclass(frozen=True)
class Header:
    path: Path
    thread: str
    started: float
    parent: str  # the thread that this one is a subagent of
    forked_from: str
    agent_path: str  # a subagent's name among its family, such as /root/helper
    base: str  # the rollout whose history this one goes on from
    cut: int | None  # the base's first ordinal that is not part of that history

    @property
    def rollout(self) -> str:
        """The last id in the file's name: the thread's own, until a rewind starts another file."""
        return [self.thread, *UUID.findall(self.path.name)][-1]

    @property
    def order(self) -> tuple[float, int, str]:
        return self.started, self.cut or 0, self.path.name


def spawn_details(meta: Record) -> Record:
    return mapping(mapping(mapping(meta.get("source")).get("subagent")).get("thread_spawn"))


@lru_cache(maxsize=100_000)
def _header(path: Path, _state: object) -> Header:
    record = first_record(path)
    meta = mapping(record.get("payload")) if record.get("type") == "session_meta" else {}
    spawn, base = spawn_details(meta), mapping(meta.get("history_base"))
    return Header(
        path,
        thread=string(meta.get("id")),
        started=seconds(record.get("timestamp")) or 0,
        parent=string(meta.get("parent_thread_id") or spawn.get("parent_thread_id")),
        forked_from=string(meta.get("forked_from_id")),
        agent_path=string(meta.get("agent_path") or spawn.get("agent_path")),
        base=string(base.get("thread_id")),
        cut=integer(base.get("end_ordinal_exclusive")),
    )


def header(path: Path) -> Header:
    return _header(path, file_state(path))


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def rollouts_in(folder: Path) -> list[Path]:
    """A plain file takes precedence over its compressed sibling."""
    names = {entry.name for entry in _entries(folder) if ROLLOUT.search(entry.name) and entry.is_file()}
    return [folder / name for name in sorted(names) if name.endswith(".jsonl") or name.rsplit(".", 1)[0] not in names]


def usual_files() -> Iterator[Path]:
    home = folder_from("CODEX_HOME", Path.home() / ".codex")
    for root in (home / LIVE, home / ARCHIVE):
        for folder, _, _ in os.walk(root):
            yield from rollouts_in(Path(folder))


def _days(root: Path) -> list[tuple[str, Path]]:
    return sorted(
        (f"{year.name}-{month.name}-{day.name}", Path(day))
        for year in _entries(root)
        if year.name.isdigit()
        for month in _entries(Path(year))
        for day in _entries(Path(month))
    )


def folders_around(path: Path, *, while_written: bool = False) -> list[Path]:
    """The rollout's folder and, in Codex's tree, the archive and each day: all, or those on which it was written."""
    dated = DAY_FOLDER.fullmatch("/".join(path.parent.parts[-3:]))
    root = path.parents[3] if dated else path.parent
    if not dated and root.name not in (LIVE, ARCHIVE):
        return [root]
    roots = [root.with_name(LIVE), root.with_name(ARCHIVE)] if root.name in (LIVE, ARCHIVE) else [root]
    days = [day for root in roots for day in _days(root)]
    if while_written and (state := file_state(path)):
        named = DAY_IN_NAME.match(path.name)
        first = dated[0].replace("/", "-") if dated else named[1] if named else ""
        last = f"{datetime.fromtimestamp(state[1] / 1e9, UTC) + timedelta(days=1):%Y-%m-%d}"
        days = [(day, folder) for day, folder in days if first <= day <= last]
    return list(dict.fromkeys([path.parent, *(folder for _, folder in days), *roots]))


@lru_cache(maxsize=4096)
def _by_id(folder: Path, _state: object) -> dict[str, list[Path]]:
    """Only a file that was renamed has to be opened."""
    found: dict[str, list[Path]] = {}
    for path in rollouts_in(folder):
        for name in UUID.findall(path.name) or [header(path).thread]:
            found.setdefault(name, []).append(path)
    return found


def with_id(name: str, near: Path) -> list[Header]:
    """The files of a thread, or the file of a rollout, oldest first."""
    paths = (path for folder in folders_around(near) for path in _by_id(folder, file_state(folder)).get(name, ()))
    return sorted(map(header, paths), key=lambda found: found.order)


@lru_cache(maxsize=4096)
def _by_parent(folder: Path, _state: object) -> dict[str, list[Header]]:
    found: dict[str, list[Header]] = {}
    for child in map(header, rollouts_in(folder)):
        if child.parent:
            found.setdefault(child.parent, []).append(child)
    return found


def children_in(folder: Path) -> dict[str, list[Header]]:
    return _by_parent(folder, file_state(folder))
