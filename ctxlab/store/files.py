"""Files that only the user can read, and that appear whole or not at all."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ctxlab.locations import cache_folder


@contextlib.contextmanager
def writing(path: Path, mode: int = 0o600) -> Iterator[IO[bytes]]:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    handle, temporary = tempfile.mkstemp(dir=path.parent, suffix=".part")
    try:
        with os.fdopen(handle, "wb") as file:
            yield file
        Path(temporary).chmod(mode)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def write_private(path: Path, data: bytes) -> None:
    with writing(path) as file:
        file.write(data)


def private_folder(name: str) -> Path:
    for folder in (cache_folder(), cache_folder() / name):
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return cache_folder() / name
