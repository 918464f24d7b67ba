"""Find the rollouts that belong with a Codex rollout: those of its subagents."""

import os
import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path

from ctxlab.readers.agents import Source
from ctxlab.readers.io.records import first_record
from ctxlab.readers.io.values import Record, mapping, string

ROLLOUT = re.compile(r"\.jsonl(\.zst|\.gz)?$")
DAY_FOLDER = re.compile(r"\d{4}/\d\d/\d\d")


def spawn_details(meta: Record) -> Record:
    return mapping(mapping(mapping(meta.get("source")).get("subagent")).get("thread_spawn"))


@lru_cache(maxsize=100_000)
def _ids(path: Path, _size: int) -> tuple[str, str]:
    """The rollout's own id, and its parent's if it is a subagent."""
    record = first_record(path)
    meta = mapping(record.get("payload")) if record.get("type") == "session_meta" else {}
    parent = meta.get("parent_thread_id") or spawn_details(meta).get("parent_thread_id")
    return string(meta.get("id")), string(parent)


def rollouts_in(folder: Path) -> list[Path]:
    """A plain file takes precedence over its compressed sibling."""
    names = {entry.name for entry in os.scandir(folder) if ROLLOUT.search(entry.name) and entry.is_file()}
    return [folder / name for name in sorted(names) if name.endswith(".jsonl") or name.rsplit(".", 1)[0] not in names]


@lru_cache(maxsize=4096)
def _children_in(folder: Path, _changed: int) -> dict[str, list[tuple[str, Path]]]:
    children: dict[str, list[tuple[str, Path]]] = {}
    for path in rollouts_in(folder):
        own, parent = _ids(path, path.stat().st_size)
        if parent:
            children.setdefault(parent, []).append((own, path))
    return children


def _folders(path: Path) -> list[Path]:
    """The rollout's folder and, in Codex's tree of dates, each later day on which it was still being written."""
    day = "/".join(path.parent.parts[-3:])
    if not DAY_FOLDER.fullmatch(day):
        return [path.parent]
    last = f"{datetime.fromtimestamp(path.stat().st_mtime, UTC) + timedelta(days=1):%Y/%m/%d}"
    root = path.parents[3]
    return [path.parent, *(root / later for later in _days(root) if day < later <= last)]


def _days(root: Path) -> list[str]:
    return sorted(
        f"{year.name}/{month.name}/{day.name}"
        for year in os.scandir(root)
        if year.name.isdigit() and year.is_dir()
        for month in os.scandir(year)
        if month.is_dir()
        for day in os.scandir(month)
        if day.is_dir()
    )


def subagents(path: Path) -> dict[str, Path]:
    """All descendants, by thread id."""
    try:
        path = path.resolve()
        own, _ = _ids(path, path.stat().st_size)
        indexes = [_children_in(folder, folder.stat().st_mtime_ns) for folder in _folders(path)] if own else []
    except OSError:
        return {}
    found, parents = {}, [own]
    for parent in parents:
        for index in indexes:
            for child, file in index.get(parent, ()):
                if child not in parents:
                    parents.append(child)
                    found[child] = file
    return found


def companions(source: Source) -> list[Path]:
    return list(subagents(source.path).values())
