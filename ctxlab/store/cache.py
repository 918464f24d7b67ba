"""One Parquet file for each session, private to the user and disposable.

An entry is <cache>/sessions/<source and options>/<state of the files and the code>-<checksum>.parquet. It is written
under another name and then renamed, so a reader sees all of it or none. It has a column for each table,
in which each row is a list of that table's rows.
"""

import contextlib
import hashlib
import io
import json
import os
import tempfile
import time
import zlib
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from ctxlab.actions.repository import git_folder
from ctxlab.context.options import Options
from ctxlab.locations import PACKAGE, cache_folder
from ctxlab.readers.agents import Source
from ctxlab.readers.io.files import file_state
from ctxlab.readers.registry import borrowed_by, files_of
from ctxlab.tables.columns import CHUNK_ROWS
from ctxlab.tables.schema import TABLES, Tables

LIBRARIES = ("genai_prices", "polars", "toktok", "tree_sitter_bash", "tree_sitter_javascript", "tree_sitter_powershell")
KEEP_OUTDATED_SECONDS = 24 * 3600  # another process may still be reading one


def _digest(*things: object) -> str:
    return hashlib.sha256(repr(things).encode(errors="replace")).hexdigest()[:32]


@cache
def _code() -> str:
    libraries = [file_state(Path(spec.origin)) for name in LIBRARIES if (spec := find_spec(name)) and spec.origin]
    return _digest([zlib.crc32(path.read_bytes()) for path in sorted(PACKAGE.rglob("*.py"))], libraries)


def _repository_state(folder: str | None) -> str:
    """Changes when the repository appears, fetches or moves its HEAD."""
    git = git_folder(folder or "")
    return _digest(git and [file_state(git / name) for name in ("HEAD", "logs/HEAD", "FETCH_HEAD", "packed-refs")])


def write_private(path: Path, data: bytes) -> None:
    """Write atomically, readable by the user alone."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    handle, temporary = tempfile.mkstemp(dir=path.parent, suffix=".part")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def private_folder(name: str) -> Path:
    for folder in (cache_folder(), cache_folder() / name):
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return cache_folder() / name


def pack(tables: Tables, request_ids: list[str]) -> bytes:
    """The metadata repeats the session's row, so that a history need not open any table to list it."""
    row = tables["sessions"].row(0, named=True)
    needs_repository = row["commits"] and row["project"]
    facts = {
        "session": row,
        "requests": request_ids,
        "repository": needs_repository and _repository_state(row["project"]),
    }
    buffer = io.BytesIO()
    starts = range(0, max(table.height for table in tables.values()), CHUNK_ROWS)
    packed = pl.concat(
        pl.DataFrame([pl.Series(name, [table.slice(start, CHUNK_ROWS).to_struct()]) for name, table in tables.items()])
        for start in starts
    )
    packed.write_parquet(
        buffer,
        compression_level=1,
        row_group_size=1,
        statistics=False,
        metadata={"ctxlab": json.dumps(facts, default=str)},
    )
    return buffer.getvalue()


def unpack(data: bytes, *names: str) -> Tables:
    packed = pl.read_parquet(io.BytesIO(data), columns=list(names or TABLES))
    return {name: pl.concat(piece.struct.unnest() for piece in packed[name]) for name in packed.columns}


def facts_of(data: bytes) -> dict[str, Any]:
    facts: dict[str, Any] = json.loads(pl.read_parquet_metadata(io.BytesIO(data))["ctxlab"])
    return facts


def intact(path: Path) -> bytes | None:
    """The entry's bytes, if they still match the checksum in its name."""
    try:
        data = path.read_bytes()
    except OSError:
        return None
    return data if path.stem.endswith(f"-{zlib.crc32(data):08x}") else None


@dataclass(frozen=True)
class Slot:
    """Where the entry for a source belongs. Take it before reading the source, so that a later change misses."""

    folder: Path
    key: str

    def find(self) -> tuple[Path, bytes, dict[str, Any]] | None:
        for path in self.folder.glob(f"{self.key}-*.parquet"):
            if (data := intact(path)) is not None:
                facts = facts_of(data)
                if not facts["repository"] or facts["repository"] == _repository_state(facts["session"]["project"]):
                    return path, data, facts
        return None

    def store(self, data: bytes) -> Path | None:
        """None if the cache cannot be written, which costs only time."""
        path = self.folder / f"{self.key}-{zlib.crc32(data):08x}.parquet"
        try:
            private_folder("sessions")
            write_private(path, data)
        except OSError:
            return None
        with contextlib.suppress(OSError):
            others = sorted((other for other in self.folder.iterdir() if other != path), key=os.path.getmtime)
            for n, other in enumerate(reversed(others)):
                if n >= 3 or other.stat().st_mtime < time.time() - KEEP_OUTDATED_SECONDS:
                    other.unlink()
        return path


def slot_for(source: Source, options: Options, files: list[Path] | None = None) -> Slot:
    chosen = options.repo, options.supporting, options.unrelated, options.prices, options.session_id
    repository = options.repo and (file_state(options.repo), _repository_state(str(options.repo)))
    opened = [*(files or files_of(source)), *borrowed_by(source)]
    key = _digest([(path, file_state(path)) for path in opened], repository, _code())
    return Slot(cache_folder() / "sessions" / _digest(source, chosen, sorted(options.counted_elsewhere)), key)
