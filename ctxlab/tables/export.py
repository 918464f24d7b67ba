"""Tables as files that outlive a release: one for each table, and a manifest with the format's version."""

import json
import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from ctxlab.errors import TranscriptError
from ctxlab.tables.frames import Frames
from ctxlab.tables.schema import TABLES

VERSION = 1
MANIFEST = "manifest.json"
FORMATS = ("parquet", "csv")
ROW_GROUP = 250_000
FEWEST_COLUMNS = 4
# A spreadsheet runs a cell that opens with one of these. The quote itself is in the list so that it can be undone.
_FORMULA = r"^(\s*[=+\-@]|[\t\r'])"


class _Output:
    """One table's file. Rows are gathered, since a row group for each session would multiply its size."""

    def __init__(self, path: Path, empty: pl.DataFrame, stack: ExitStack, small: bool) -> None:
        import pyarrow.parquet as pq

        self.file, self.writer, self.waiting = stack.enter_context(path.open("wb")), None, [empty]
        if path.suffix == ".parquet":
            self.writer = stack.enter_context(
                pq.ParquetWriter(
                    self.file, empty.to_arrow().schema, compression="zstd", compression_level=15 if small else None
                )
            )
        self.rows = 0

    def add(self, frame: pl.DataFrame) -> None:
        if self.rows >= ROW_GROUP:
            self.flush()
        self.waiting.append(frame)
        self.rows += frame.height

    def flush(self) -> None:
        frame, self.waiting, self.rows = pl.concat(self.waiting, rechunk=True), [], 0
        if self.writer is not None:
            self.writer.write_table(frame.to_arrow())
        else:
            inert = frame.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'${1}"))
            self.file.write(inert.write_csv(include_header=not self.file.tell()).encode())


def _is_ours(path: Path) -> bool:
    """A manifest says so. A table has our columns, or those of an earlier release, which had fewer."""
    try:
        if path.name == MANIFEST:
            return "ctxlab_export" in json.loads(path.read_bytes())
        with path.open("rb") as file:
            columns = (
                list(pl.read_parquet_schema(file))
                if path.suffix == ".parquet"
                else file.readline(5000).decode().strip().split(",")
            )
    except (ValueError, TypeError, pl.exceptions.PolarsError):
        return False
    return len(columns) >= FEWEST_COLUMNS and columns == TABLES[path.stem].schema.names()[: len(columns)]


def write_export(sessions: Iterable[Frames], folder: Path, format: str, redacted: bool = False) -> int:
    """Write one session at a time. An earlier export is replaced only once this one is whole. Returns the count."""
    names = [*(f"{name}.{format}" for name in TABLES), MANIFEST]
    for path in (folder / name for name in names):
        if path.exists() and not _is_ours(path):
            raise ValueError(f"{path}: exists and is not from ctxlab, so it will not be replaced")
    others = (folder / f"{name}.{other}" for name in TABLES for other in FORMATS if other != format)
    earlier = [path for path in others if path.is_file() and _is_ours(path)]
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".unfinished-") as scratch:
        count = 0
        with ExitStack() as stack:
            outputs = {
                name: _Output(Path(scratch, f"{name}.{format}"), table.schema.to_frame(), stack, redacted)
                for name, table in TABLES.items()
            }
            for session in sessions:
                count += 1
                for name, output in outputs.items():
                    output.add(getattr(session, name))
            for output in outputs.values():
                output.flush()
        columns = {name: {column: str(kind) for column, kind in t.schema.items()} for name, t in TABLES.items()}
        manifest = {
            "ctxlab_export": VERSION,
            "format": format,
            "sessions": count,
            "redacted": redacted,
            "tables": columns,
        }
        Path(scratch, MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
        for path in (folder / MANIFEST, *earlier):
            path.unlink(missing_ok=True)
        for name in names:
            Path(scratch, name).chmod(0o600)
            Path(scratch, name).replace(folder / name)
    return count


def _read(folder: str | os.PathLike[str]) -> Frames:
    frames, path = Frames(), Path(folder) / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["ctxlab_export"] > VERSION:
            raise TranscriptError(f"{path}: export version {manifest['ctxlab_export']} needs a newer ctxlab")
        frames.redacted = manifest.get("redacted") is True
        for name, table in TABLES.items():
            stored, path = [], Path(folder) / f"{name}.{manifest['format']}"
            if name in manifest["tables"] and manifest["format"] == "parquet":
                stored.append(pl.read_parquet(path.read_bytes()))
            elif name in manifest["tables"]:
                text = pl.read_csv(
                    path.read_bytes(), schema={key: table.schema[key] for key in manifest["tables"][name]}
                )
                stored.append(text.with_columns(pl.col(pl.String).str.strip_prefix("'")))
            setattr(frames, name, pl.concat([pl.DataFrame(schema=table.schema), *stored], how="diagonal"))
    except (OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError) as error:
        raise TranscriptError(f"{path}: missing or damaged, so this is not a whole ctxlab export") from error
    return frames


def _told_apart(frames: Frames, name: str, number: int) -> pl.DataFrame:
    """Each redacted export has its own session 1, project 1 and file 1."""
    numbered = [column.name for column in TABLES[name].columns if column.private in ("project", "file")]
    table: pl.DataFrame = getattr(frames, name)
    suffix = f" of export {number}"
    if frames.redacted and name == "labels":
        is_numbered = pl.col("source").str.contains(r"^[a-z]+ \d+$")
        table = table.with_columns(source=pl.when(is_numbered).then(pl.col("source") + suffix).otherwise("source"))
    return table.with_columns(pl.col("session_id", *(numbered if frames.redacted else ())) + suffix)


def read_export(folder: str | os.PathLike[str], *others: str | os.PathLike[str]) -> Frames:
    """The tables that `ctxlab export` wrote, as attributes. A column added since then is null.

    Several exports are pooled, and each id then says which it came from.
    """
    if not others:
        return _read(folder)
    parts = list(map(_read, (folder, *others)))
    pooled = Frames({name: pl.concat(_told_apart(one, name, n) for n, one in enumerate(parts, 1)) for name in TABLES})
    pooled.redacted = any(one.redacted for one in parts)
    return pooled
