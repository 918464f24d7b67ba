"""How a table is declared, and built from rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import polars as pl
from msgspec import Struct, defstruct
from msgspec.structs import astuple

from ctxlab.tables.masking import mask_all

CHUNK_ROWS = 20_000  # tables are built and stored in pieces, so that a long session is never held twice
# The columns that quote a transcript.
QUOTED = ("first_prompt", "prompt", "description", "title", "preview", "subject", "evidence")
INT, REAL, TEXT, FLAG, TIME = pl.Int64(), pl.Float64(), pl.String(), pl.Boolean(), pl.Datetime("us", "UTC")

Row = Struct
Mask = Callable[[Sequence[Any]], list[Any]]


class Column(NamedTuple):
    name: str
    type: pl.DataType
    meaning: str
    # How a redacted copy treats it: "text" is removed; any other value names the kind of alias that it gets.
    private: str | None = None


SESSION_ID = Column("session_id", TEXT, "The session.", "session")


@dataclass(frozen=True)
class Table:
    meaning: str  # what one row is
    columns: tuple[Column, ...]

    @cached_property
    def row(self) -> Callable[..., Row]:
        """Makes a row. It takes every column by name, with times as epoch seconds."""
        return defstruct("Row", [column.name for column in self.columns], kw_only=True, gc=False)

    @cached_property
    def schema(self) -> pl.Schema:
        return pl.Schema({column.name: column.type for column in (SESSION_ID, *self.columns)})

    def frame(self, session_id: str, rows: Iterable[Row], mask: Mask = mask_all) -> pl.DataFrame:
        """The columns that quote a transcript go through `mask`."""
        remaining, chunks, ids = map(astuple, rows), list[pl.DataFrame](), pl.Series("session_id", [session_id], TEXT)
        while chunk := list(islice(remaining, CHUNK_ROWS)):
            columns = zip(self._as_given.items(), zip(*chunk, strict=True), strict=True)
            ids = ids.head(len(chunk)) if chunks else ids.new_from_index(0, len(chunk))  # the chunks share one buffer
            series = (
                pl.Series(name, mask(values) if name in QUOTED else values, kind) for (name, kind), values in columns
            )
            frame = pl.DataFrame([ids, *series])
            chunks.append(frame.with_columns(self._conversions) if self._conversions else frame)
        return pl.concat(chunks) if len(chunks) > 1 else chunks[0] if chunks else self._empty.clone()

    @cached_property
    def _empty(self) -> pl.DataFrame:
        return self.schema.to_frame()

    @cached_property
    def _conversions(self) -> list[pl.Expr]:
        return [(pl.col(column.name) * 1e6).cast(INT).cast(TIME) for column in self.columns if column.type is TIME]

    @cached_property
    def _as_given(self) -> pl.Schema:
        return pl.Schema({column.name: REAL if column.type is TIME else column.type for column in self.columns})


def table(meaning: str, *columns: Column) -> Table:
    return Table(meaning, columns)
