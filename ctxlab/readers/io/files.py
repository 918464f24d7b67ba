"""Open a transcript as text, however it was compressed or encoded."""

import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from ctxlab.errors import TranscriptError

# A compressed file may grow to the larger of these. Real transcripts grow about 4 to 15 times.
MAX_EXPANDED_BYTES = 2 * 2**30
MAX_EXPANSION = 100
Damage = Exception  # each decompressor has errors of its own, so catch this around nothing but a read


def file_state(path: Path) -> tuple[int, ...] | None:
    """Changes whenever the file does."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def reason(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return "the compressed data is damaged or cut short"


def _unpacked(file: Any) -> Any:
    from xopen import xopen  # the status line never needs it, and would wait a seventh longer

    return xopen(file, "rb", threads=0)


def _only_member(archive: zipfile.ZipFile, path: Path) -> Any:
    members = [m for m in archive.infolist() if not m.is_dir() and not m.filename.startswith("__MACOSX/")]
    if len(members) != 1 or members[0].flag_bits & 1:
        raise TranscriptError(f"{path}: a zip archive with several files or a password; unpack it first")
    return archive.open(members[0])


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Bytes that are not UTF-8 come through as lone surrogates, so that a reader can report them."""
    with ExitStack() as stack:
        try:
            # Opened by number: given a name, xopen would go by its ending and not by the content.
            raw: Any = stack.enter_context(
                os.fdopen(os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0)), "rb", 2**16)
            )
            zipped = raw.peek().startswith(b"PK\x03\x04")
            data: Any = _only_member(zipfile.ZipFile(raw), path) if zipped else _unpacked(raw)
            encoding = json.detect_encoding(data.peek(4))
        except TranscriptError:
            raise
        except Damage as error:
            raise TranscriptError(f"{path}: {reason(error)}") from error
        errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
        yield stack.enter_context(io.TextIOWrapper(data, encoding, errors))


def expanded(data: bytes, limit: int) -> str:
    """The text of a database's field that may be compressed. Empty if it is damaged."""
    try:
        return str(_unpacked(io.BytesIO(data)).read(limit), errors="replace")
    except Damage:
        return ""


def check_expansion(path: Path) -> None:
    """Refuse a decompression bomb before any time goes into parsing it."""
    size = allowed = 0
    with suppress(Damage), open_text(path) as stream:  # reading reports the damage, and keeps what precedes it
        allowed = max(MAX_EXPANDED_BYTES, MAX_EXPANSION * path.stat().st_size)
        while size <= allowed and (data := stream.buffer.read(2**20)):
            size += len(data)
    if size > allowed:
        raise TranscriptError(f"{path}: expands past the limit of {allowed // 2**20:,} MiB; unpack it first")
