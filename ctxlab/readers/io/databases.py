"""Open an agent's SQLite store without changing it or anything beside it."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from ctxlab.errors import TranscriptError
from ctxlab.readers.io.values import Record

MAGIC = b"SQLite format 3\x00"
LOCK_WAIT_SECONDS = 2


def beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def _address(path: Path, stack: ExitStack) -> str:
    with path.open("rb") as file:
        write_ahead = file.read(19)[18:] == b"\x02"
    if not write_ahead:  # a rollback journal: reading creates nothing, and must respect a writer's lock
        return f"{path.as_uri()}?mode=ro"
    if not beside(path, "-wal").exists():
        return f"{path.as_uri()}?immutable=1"
    if beside(path, "-shm").exists():
        return f"{path.as_uri()}?mode=ro&readonly_shm=1"
    # SQLite would leave a new -shm beside a lone -wal, so read a private copy.
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "copy"
    shutil.copyfile(path, copy)
    shutil.copyfile(beside(path, "-wal"), beside(copy, "-wal"))
    return f"{copy.as_uri()}?mode=ro"


@contextmanager
def open_database(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with ExitStack() as stack:
            address = _address(path.resolve(), stack)
            database = stack.enter_context(closing(sqlite3.connect(address, uri=True, timeout=LOCK_WAIT_SECONDS)))
            database.text_factory = lambda data: data.decode(errors="replace")
            database.row_factory = sqlite3.Row
            database.execute("PRAGMA trusted_schema = OFF")
            database.execute("BEGIN")  # one snapshot for all queries, while the agent writes on
            yield database
    except OSError as error:
        raise TranscriptError(f"{path}: {error.strerror}") from error
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if "locked" in str(error):
            raise TranscriptError(f"{path}: the database is locked by another program; try again") from error
        raise TranscriptError(f"{path}: the database is damaged or of an unknown version ({error})") from error


def table_names(database: sqlite3.Connection) -> set[str]:
    return {row[0] for row in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def select(
    database: sqlite3.Connection, table: str, columns: str, rest: str = "", *parameters: object
) -> Iterator[Record]:
    """Rows with those of the named columns that this version of the table has."""
    present = {row["name"] for row in database.execute(f"PRAGMA table_info({table})")}
    if wanted := [column for column in columns.split() if column in present]:
        yield from map(dict, database.execute(f"SELECT {', '.join(wanted)} FROM {table} {rest}", parameters))
