"""Find Claude Code's session files, and the subagent files that belong to one."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from ctxlab.readers.agents import Source
from ctxlab.readers.io.records import first_record
from ctxlab.readers.io.values import Record, string


def stem(path: Path) -> str:
    return path.name.partition(".")[0]


def meta_file(path: Path) -> Path:
    return path.with_name(f"{stem(path)}.meta.json")


def meta(path: Path) -> Record:
    return first_record(meta_file(path))


def is_fork(path: Path) -> bool:
    """Whether this subagent's file opens with a copy of another thread."""
    about = meta(path)
    return about.get("isFork") is True or about.get("agentType") == "fork" or path.name.startswith("agent-aside_")


def _agent_files(paths: Iterator[Path]) -> list[Path]:
    return sorted(path for path in paths if not path.name.endswith(".meta.json"))


@lru_cache(maxsize=4096)
def _siblings(folder: Path, _changed: int) -> dict[str, list[Path]]:
    """Version 2.0 keeps the subagents of all sessions in the project's folder."""
    sessions: dict[str, list[Path]] = {}
    for path in _agent_files(folder.glob("agent-*.jsonl*")):
        sessions.setdefault(string(first_record(path).get("sessionId")), []).append(path)
    return sessions


def companions(source: Source) -> list[Path]:
    path = source.path.resolve()
    if path.name.startswith("agent-"):
        return []
    try:
        siblings = _siblings(path.parent, path.parent.stat().st_mtime_ns).get(stem(path), [])
        return siblings + _agent_files((path.parent / stem(path) / "subagents").rglob("agent-*.jsonl*"))
    except OSError:
        return []
