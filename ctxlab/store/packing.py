"""A session's tables as bytes, of which one table can be read without the others."""

import io
import json
from typing import Any

import msgspec
import polars as pl
import zstandard

from ctxlab.actions.repository import git_folders
from ctxlab.readers.io.files import file_state
from ctxlab.tables.columns import CHUNK_ROWS
from ctxlab.tables.frames import json_safe
from ctxlab.tables.schema import TABLES, Tables


class Packed(msgspec.Struct):
    session: dict[str, Any]  # its row, so that a history need not open any table to list it
    requests: list[str]
    matched: list[str]
    repository: str | None  # the state of the one that named its commits
    tables: dict[str, list[memoryview]]  # in pieces, as compressed Arrow streams


def repository_state(folder: str | None) -> str:
    """Changes when the repository appears, fetches, or moves its HEAD or a branch."""
    names = ("HEAD", "logs/HEAD", "FETCH_HEAD", "packed-refs", "refs/heads", "reftable")
    return json.dumps([file_state(git / name) for git in git_folders(folder or "") for name in names])


def pack(tables: Tables, request_ids: list[str], matched: list[str]) -> bytes:
    row, compress = json_safe(tables["sessions"].row(0, named=True)), zstandard.ZstdCompressor(1).compress
    streams = {
        name: [memoryview(compress(rows.write_ipc_stream(None).getbuffer())) for rows in table.iter_slices(CHUNK_ROWS)]
        for name, table in tables.items()
    }
    repository = repository_state(row["project"]) if row["project"] and (row["commits"] or row["problems"]) else None
    return msgspec.msgpack.encode(Packed(row, request_ids, matched, repository, streams))


def opened(data: bytes) -> Packed:
    return msgspec.msgpack.decode(data, type=Packed)


def _table(name: str, streams: list[memoryview]) -> pl.DataFrame:
    pieces = [pl.read_ipc_stream(io.BytesIO(zstandard.decompress(stream))) for stream in streams]
    return pl.concat(pieces) if pieces else TABLES[name].frame("", ())


def unpack(data: bytes, *names: str) -> Tables:
    streams = opened(data).tables
    return {name: _table(name, streams[name]) for name in names or TABLES}
