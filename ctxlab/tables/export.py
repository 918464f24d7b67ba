"""Tables as files that outlive a release: one for each table, and a manifest with the format's version."""

import json
import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import polars as pl

from ctxlab.errors import TranscriptError
from ctxlab.tables.frames import Frames
from ctxlab.tables.schema import TABLES

VERSION = 1
MANIFEST = "manifest.json"
FEWEST_COLUMNS = 4
# A spreadsheet runs a cell that opens with one of these. The quote itself is in the list so that it can be undone.
_FORMULA = r"^(\s*[=+\-@]|[\t\r'])"


def _append(frame: pl.DataFrame, file: IO[bytes], writer: Any) -> None:
    if writer is not None:
        writer.write_table(frame.to_arrow())
    else:
        frame.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'${1}")).write_csv(
            file, include_header=not file.tell()
        )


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


def write_export(sessions: Iterable[Frames], folder: Path, format: str) -> int:
    """Write one session at a time. An earlier export is replaced only once this one is whole. Returns the count."""
    import pyarrow.parquet as pq

    names = [*(f"{name}.{format}" for name in TABLES), MANIFEST]
    for path in (folder / name for name in names):
        if path.exists() and not _is_ours(path):
            raise ValueError(f"{path}: exists and is not from ctxlab, so it will not be replaced")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".unfinished-") as scratch:
        count = 0
        with ExitStack() as stack:
            outputs = {}
            for name, table in TABLES.items():
                file, empty = (
                    stack.enter_context(Path(scratch, f"{name}.{format}").open("wb", buffering=0)),
                    table.schema.to_frame(),
                )
                writer = (
                    stack.enter_context(pq.ParquetWriter(file, empty.to_arrow().schema, compression="zstd"))
                    if format == "parquet"
                    else None
                )
                outputs[name] = file, writer
                _append(empty, file, writer)
            for session in sessions:
                count += 1
                for name, output in outputs.items():
                    _append(getattr(session, name), *output)
        columns = {name: {column: str(kind) for column, kind in t.schema.items()} for name, t in TABLES.items()}
        manifest = {"ctxlab_export": VERSION, "format": format, "sessions": count, "tables": columns}
        Path(scratch, MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
        (folder / MANIFEST).unlink(missing_ok=True)
        for name in names:
            Path(scratch, name).chmod(0o600)
            Path(scratch, name).replace(folder / name)
    return count


def read_export(folder: str | os.PathLike[str]) -> Frames:
    """The tables that `ctxlab export` wrote, as attributes. A column added since then is null."""
    frames, path = Frames(), Path(folder) / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["ctxlab_export"] > VERSION:
            raise TranscriptError(f"{path}: export version {manifest['ctxlab_export']} needs a newer ctxlab")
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
