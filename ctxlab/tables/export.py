"""Tables as files that outlive a release: one for each table, and a manifest with the format's version."""

import json
import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import polars as pl

from ctxlab.errors import TranscriptError
from ctxlab.tables.frames import Frames
from ctxlab.tables.schema import TABLES

VERSION = 1
MANIFEST = "manifest.json"
# A spreadsheet runs a cell that opens with one of these. The quote itself is in the list so that it can be undone.
_FORMULA = r"^(\s*[=+\-@]|[\t\r'])"


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _append(frame: pl.DataFrame, file: IO[bytes], writer: Any) -> None:
    if writer is not None:
        writer.write_table(frame.to_arrow())
    else:
        frame.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'${1}")).write_csv(
            file, include_header=not file.tell()
        )


def write_export(sessions: Iterable[Frames], folder: Path, format: str) -> int:
    """Write one session at a time, and the manifest last: a folder without one is unfinished. Returns the count."""
    import pyarrow.parquet as pq

    folder.mkdir(parents=True, exist_ok=True)
    (folder / MANIFEST).unlink(missing_ok=True)
    count = 0
    with ExitStack() as stack:
        outputs = {}
        for name, table in TABLES.items():
            file = stack.enter_context(open(folder / f"{name}.{format}", "wb", buffering=0, opener=_private))
            empty = pl.DataFrame(schema=table.schema)
            schema = empty.to_arrow().schema
            writer = (
                stack.enter_context(pq.ParquetWriter(file, schema, compression="zstd")) if format == "parquet" else None
            )
            outputs[name] = file, writer
            _append(empty, file, writer)
        for session in sessions:
            count += 1
            for name, output in outputs.items():
                _append(getattr(session, name), *output)
    columns = {name: {column: str(kind) for column, kind in table.schema.items()} for name, table in TABLES.items()}
    manifest = {"ctxlab_export": VERSION, "format": format, "sessions": count, "tables": columns}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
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
