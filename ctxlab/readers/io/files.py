"""Open a transcript as UTF-8 bytes, however it was compressed or encoded."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import zstandard

from ctxlab.errors import TranscriptError

# A compressed file may grow to the larger of these. Real transcripts grow about 4 to 15 times.
MAX_EXPANDED_BYTES = 2 * 2**30
MAX_EXPANSION = 100
CHUNK = 2**16
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zstandard.ZstdError, zipfile.BadZipFile)
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class _Pieces(io.RawIOBase):
    """A stream over an iterator of bytes."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self.pieces, self.rest = pieces, b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.rest or next(self.pieces, b"")
        size = min(len(data), len(buffer))
        buffer[:size], self.rest = data[:size], data[size:]
        return size


def _expander(raw: io.BufferedReader, path: Path) -> Any:
    magic = raw.peek(6)
    if magic.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=raw)
    if magic.startswith(b"\x28\xb5\x2f\xfd") or magic[1:4] == b"\x2a\x4d\x18":
        return zstandard.ZstdDecompressor(max_window_size=2**30).stream_reader(raw, read_across_frames=True)
    if magic.startswith(b"\xfd7zXZ"):
        return lzma.LZMAFile(raw)
    if magic.startswith(b"BZh") and magic[4:6] == b"1A":
        return bz2.BZ2File(raw)
    if magic.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(raw)
        members = [m for m in archive.infolist() if not m.is_dir() and not m.filename.startswith("__MACOSX/")]
        if len(members) != 1 or members[0].flag_bits & 1:
            raise TranscriptError(f"{path}: a zip archive with several files or a password; unpack it first")
        try:
            return archive.open(members[0])
        except NotImplementedError as error:
            raise zipfile.BadZipFile(error) from error
    return None


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0:16:2], head[1:16:2]
    if len(odd) == 8 and all(even) and not any(odd):
        return "utf-16-le"
    if len(odd) == 8 and all(odd) and not any(even):
        return "utf-16-be"
    return None


def _as_utf8(stream: IO[bytes], encoding: str) -> Iterator[bytes]:
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("replace"), translate=True)
    while data := stream.read(CHUNK):
        if text := decoder.decode(data):
            yield text.encode()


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


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """The file's text as UTF-8, with no byte order mark."""
    with ExitStack() as stack:
        try:
            stream: Any = stack.enter_context(path.open("rb", buffering=CHUNK))
            if (expander := _expander(stream, path)) is not None:
                stack.enter_context(expander)
                stream = io.BufferedReader(_Pieces(iter(lambda: expander.read1(CHUNK), b"")), CHUNK)
            head = stream.peek(16)
            old_mac = b"\r" in head[:-1] and b"\n" not in head
            if encoding := _wide_encoding(head) or ("utf-8-sig" if old_mac else None):
                stream = io.BufferedReader(_Pieces(_as_utf8(stream, encoding)), CHUNK)
            elif head.startswith(codecs.BOM_UTF8):
                stream.read(len(codecs.BOM_UTF8))
        except DAMAGE as error:
            raise TranscriptError(f"{path}: {reason(error)}") from error
        yield stream


def check_expansion(path: Path) -> None:
    """Refuse a decompression bomb before any time goes into parsing it."""
    try:
        allowed = max(MAX_EXPANDED_BYTES, MAX_EXPANSION * path.stat().st_size)
        with path.open("rb") as raw:
            expander, size = _expander(raw, path), 0
            while expander is not None and (data := expander.read(16 * CHUNK)):
                size += len(data)
                if size > allowed:
                    raise TranscriptError(
                        f"{path}: expands past the limit of {allowed // 2**20:,} MiB; unpack it first"
                    )
    except DAMAGE:
        return  # Reading reports the damage, and keeps what precedes it.
