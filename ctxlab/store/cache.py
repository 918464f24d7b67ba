"""What has been worked out about each session, private to the user and disposable.

An entry is <cache>/sessions/<source and options>.<kind>, so a newer one replaces it. Its first line says what it was
made from, and has a checksum of the rest.
"""

import contextlib
import hashlib
import json
import os
import re
import time
import zlib
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from ctxlab.context.options import Options
from ctxlab.locations import PACKAGE, cache_folder
from ctxlab.readers.agents import Source
from ctxlab.readers.io.files import file_state
from ctxlab.readers.registry import borrowed_by, files_of
from ctxlab.store import packing
from ctxlab.store.files import private_folder, write_private, writing

Kind = Literal["tables", "outline", "notes"]
LIBRARIES = ("genai_prices", "polars", "toktok", "tree_sitter_bash", "tree_sitter_javascript", "tree_sitter_powershell")
BUILDERS = ("tables", "readers", "actions", "context", "store")  # the folders whose code decides what a table holds
PAGES = "reports/*-" + "[0-9a-f]" * 4 + "*.html"  # those that the MCP server writes
MEGABYTES = 1000
ABANDONED_SECONDS = 3600  # a write that has taken this long was interrupted


def _digest(*things: object) -> str:
    return hashlib.sha256(repr(things).encode(errors="replace")).hexdigest()[:32]


@cache
def _code(kind: Kind) -> str:
    folders = ("",) if kind == "notes" else BUILDERS
    files = sorted(path for folder in folders for path in (PACKAGE / folder).rglob("*.py"))
    libraries = [file_state(Path(spec.origin)) for name in LIBRARIES if (spec := find_spec(name)) and spec.origin]
    return _digest([zlib.crc32(path.read_bytes()) for path in [*files, PACKAGE / "wording.py"]], libraries)


@dataclass(frozen=True)
class Slot:
    """Where the entries for a source belong. Take it before reading the source, so that a later change misses."""

    stem: Path
    key: str
    source: str
    state: str  # of the source's own file

    def _header(self, kind: Kind, data: bytes) -> bytes:
        return json.dumps([self.source, self.state, self.key, _code(kind), zlib.crc32(data)]).encode() + b"\n"

    def read(self, kind: Kind) -> bytes | None:
        """None unless the entry is whole, and was made from the same files by the same code."""
        try:
            with self.stem.with_suffix(f".{kind}").open("rb") as file:
                header, data = file.readline(), file.read()
        except OSError:
            return None
        return data if header == self._header(kind, data) else None

    def write(self, kind: Kind, data: bytes) -> bool:
        """False if the cache cannot be written, which costs only time."""
        try:
            private_folder("sessions")
            with writing(self.stem.with_suffix(f".{kind}")) as file:
                file.writelines([self._header(kind, data), data])
        except OSError:
            return False
        return True

    def tables(self) -> tuple[bytes, packing.Packed] | None:
        """Unless the session's repository has changed since."""
        if (data := self.read("tables")) is None:
            return None
        packed = packing.opened(data)
        stale = packed.repository and packed.repository != packing.repository_state(packed.session["project"])
        return None if stale else (data, packed)


def slot_for(source: Source, options: Options, files: list[Path] | None = None) -> Slot:
    chosen = options.repo, options.supporting, options.unrelated, options.prices, options.session_id
    repository = options.repo and (file_state(options.repo), packing.repository_state(str(options.repo)))
    states = [(path, file_state(path)) for path in [*(files or files_of(source)), *borrowed_by(source)]]
    stem = cache_folder() / "sessions" / _digest(source, chosen, sorted(options.counted_elsewhere))
    return Slot(stem, _digest(states, repository), str(source.path), repr(file_state(source.path)))


def _outdated(entry: os.DirEntry[str]) -> bool:
    """Its source is gone or has changed, so it can never be used again."""
    if entry.name.endswith(".part"):
        return entry.stat().st_mtime < time.time() - ABANDONED_SECONDS
    try:
        with Path(entry).open("rb") as file:
            source, state, *_ = json.loads(file.readline(10_000))
        return bool(state != repr(file_state(Path(source))))
    except (ValueError, TypeError):
        return True


def adopt(page: Path, source: Source) -> None:
    """Have a page in the cache last only as long as its transcript."""
    write_private(Path(f"{page}.source"), os.fsencode(source.path))


def _has_transcript(page: Path) -> bool:
    note = Path(f"{page}.source")
    return note.is_file() and Path(os.fsdecode(note.read_bytes())).exists()


def size_limit() -> float:
    given = os.environ.get("CTXLAB_CACHE_MB") or MEGABYTES
    try:
        return float(given) * 1e6
    except ValueError as error:
        raise ValueError(f"CTXLAB_CACHE_MB: {given!r} is not a number of megabytes") from error


def _entries(name: str) -> list[os.DirEntry[str]]:
    with contextlib.suppress(OSError):
        return list(os.scandir(cache_folder() / name))
    return []


def prune() -> None:
    """Remove what is outdated, and then the oldest of what is past the limit. Another process may be doing the same."""
    kept, room = [], size_limit()
    for entry in _entries("sessions"):
        with contextlib.suppress(OSError):
            if not re.fullmatch(r"[0-9a-f]{32}\.\w+|tmp\w+\.part", entry.name):
                continue  # CTXLAB_CACHE may name a folder that holds other things
            if _outdated(entry):
                Path(entry).unlink()
            else:
                kept.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
    for page in cache_folder().glob(PAGES):
        with contextlib.suppress(OSError):
            if _has_transcript(page):
                kept.append((page.stat().st_mtime, page.stat().st_size, str(page)))
            else:
                page.unlink()
    for _, size, path in sorted(kept, reverse=True):
        if (room := room - size) < 0:
            with contextlib.suppress(OSError):
                Path(path).unlink()
    for note in cache_folder().glob(f"{PAGES}.source"):
        if not note.with_suffix("").exists():
            note.unlink(missing_ok=True)


def contents() -> list[Path]:
    """The files that ctxlab has put in the cache folder."""
    ours = ("sessions/" + "[0-9a-f]" * 32 + "*", "scripts/vega-*.js", PAGES, f"{PAGES}.source")
    return [path for pattern in ours for path in cache_folder().glob(pattern) if path.is_file()]
