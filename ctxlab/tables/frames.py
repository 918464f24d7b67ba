"""The tables of one session or of many, as every analysis takes them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import wraps
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import polars as pl

from ctxlab.tables.schema import TABLES, Tables

if TYPE_CHECKING:
    import pandas as pd

P = ParamSpec("P")
T = TypeVar("T")
CALL, ITEM, THREAD = (("session_id", name) for name in ("call", "item", "thread"))  # keys across sessions
FIRST_KIND = pl.coalesce("inherited_kind", "kind").alias("kind")  # of `items`, for what treats inherited ones alike
NO_TEXT = "a redacted session or an export has no text to read or search; open the transcript itself"
Items = pl.DataFrame | Iterable[int] | None


def json_safe(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value.isoformat() if isinstance(value, datetime) else value for key, value in row.items()}


class Frames:
    """Each table of the schema as an attribute."""

    sessions: pl.DataFrame
    threads: pl.DataFrame
    calls: pl.DataFrame
    turns: pl.DataFrame
    items: pl.DataFrame
    labels: pl.DataFrame
    composition: pl.DataFrame
    spans: pl.DataFrame
    holdings: pl.DataFrame
    lines: pl.DataFrame
    edits: pl.DataFrame
    commits: pl.DataFrame
    commit_files: pl.DataFrame
    episodes: pl.DataFrame
    files: pl.DataFrame
    compactions: pl.DataFrame
    friction: pl.DataFrame
    prices: pl.DataFrame
    problems: pl.DataFrame

    # Internal, for what displays them.
    sources: Mapping[str, Any] = MappingProxyType({})  # each session's readers.agents.Source, by its id
    narrowed: Mapping[str, Any] = MappingProxyType({})  # the filters of `load_history` that were given
    paths: Sequence[str] = ()  # and its paths
    redacted = is_session = False
    unread_files = 0

    def __init__(self, tables: Tables | None = None) -> None:
        vars(self).update(tables or {})

    def remember(self, name: str, work_out: Callable[[], T]) -> T:
        """Internal: the result, in plain JSON values, of a slow analysis that depends on the tables alone."""
        return self.at_hand(name, work_out)

    def at_hand(self, name: str, work_out: Callable[[], T]) -> T:
        """Internal: the same for a result of any type, which is kept in memory only."""
        known: dict[str, T] = vars(self).setdefault("_known", {})
        return known[name] if name in known else known.setdefault(name, work_out())

    def settle(self) -> None:
        """Internal: an analysis has finished with these tables for now."""

    def _split(self) -> Iterator["Frames"]:
        if self.sessions.height == 1:
            yield self
            return
        parts = {name: getattr(self, name).partition_by("session_id", as_dict=True) for name in TABLES}
        for key in self.sessions["session_id"]:
            yield Frames({name: parts[name].get((key,), getattr(self, name).clear()) for name in TABLES})

    def only(self, keys: Iterable[str]) -> "Frames":
        """Internal: these sessions alone."""
        wanted = pl.col("session_id").is_in(list(keys))
        some = Frames({name: getattr(self, name).filter(wanted) for name in TABLES})
        some.redacted = self.redacted
        return some

    def texts(self, items: Items = None, *, characters: int | None = None, masked: bool = False) -> pl.DataFrame:
        raise ValueError(NO_TEXT)

    def to_pandas(self, table: str) -> "pd.DataFrame":
        """Any table as a pandas frame."""
        if table not in TABLES:
            raise ValueError(f"no table {table!r}; there are {', '.join(TABLES)}")
        frame: pl.DataFrame = getattr(self, table)
        return frame.to_pandas()


def sessions_in(frames: Frames) -> Iterator[Frames]:
    """One session at a time. Items, calls and episodes are numbered within a session, so joins need this."""
    return frames._split()


def one_session(frames: Frames, what: str) -> None:
    if frames.sessions.height != 1:
        raise TypeError(f"{what} takes one session, not {frames.sessions.height}; loop with `for s in history`")


def per_session(
    analyse: Callable[Concatenate[Frames, P], pl.DataFrame],
) -> Callable[Concatenate[Frames, P], pl.DataFrame]:
    """Make an analysis of one session right for any number: each session's rows, under its `session_id`."""

    @wraps(analyse)
    def each(s: Frames, /, *arguments: P.args, **options: P.kwargs) -> pl.DataFrame:
        nothing = [] if s.sessions.height else [Frames({name: t.schema.to_frame() for name, t in TABLES.items()})]
        parts = []
        for one in nothing or sessions_in(s):
            rows, key = (
                analyse(one, *arguments, **options).drop("session_id", strict=False),
                one.sessions["session_id"].first(),
            )
            parts.append(rows.insert_column(0, pl.Series("session_id", [key] * rows.height, pl.String)))
            one.settle()
        return pl.concat(parts)

    return each


def known_sum(column: str) -> pl.Expr:
    """A sum that is unknown if any of its terms is. Use it for dollars, where null means unpriced."""
    return pl.when(pl.col(column).null_count() == 0).then(pl.col(column).sum())
