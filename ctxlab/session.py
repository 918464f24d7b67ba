"""A session's tables, and the questions that are asked of them most."""

from datetime import datetime
from typing import TYPE_CHECKING, Any

import polars as pl

from ctxlab.analysis import signal, windows
from ctxlab.readers.agents import Source
from ctxlab.readers.texts import read_texts
from ctxlab.tables.schema import TABLES, Tables

if TYPE_CHECKING:
    import pandas as pd


def json_safe(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value.isoformat() if isinstance(value, datetime) else value for key, value in row.items()}


class Frames:
    """Each table of ctxlab.schema as an attribute."""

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
    episodes: pl.DataFrame
    files: pl.DataFrame
    compactions: pl.DataFrame
    prices: pl.DataFrame
    problems: pl.DataFrame

    def to_pandas(self, table: str) -> "pd.DataFrame":
        """Any table as a pandas frame."""
        if table not in TABLES:
            raise ValueError(f"no table {table!r}; there are {', '.join(TABLES)}")
        frame: pl.DataFrame = getattr(self, table)
        return frame.to_pandas()


class Session(Frames):
    """One session. Get it from `ctxlab.load`."""

    def __init__(self, tables: Tables, source: Source | None) -> None:
        vars(self).update(tables)
        self._source = source  # None once the text is redacted

    def summary(self) -> dict[str, Any]:
        """The headline figures (the row of `sessions`) and the findings, as plain JSON values."""
        from ctxlab.analysis.findings import findings

        return json_safe(self.sessions.row(0, named=True)) | {"findings": findings(self).to_dicts()}

    def window(self, call: int | None = None, turn: int | None = None, thread: str = "main") -> pl.DataFrame:
        """The items of one call's window, or of a turn's last, in order. An item has a row for each of its labels."""
        if (call is None) == (turn is None):
            raise ValueError("give either call= or turn=")
        return windows.window(self, windows.pick_call(self, call, turn, thread))

    def signal(self, turns: tuple[int, int], thread: str = "main") -> pl.DataFrame:
        """The signal of a range of turns, both ends included, as one row shaped like `episodes`."""
        return signal.signal_of_turns(self, *turns, thread)

    def text(self, item: int) -> str:
        """An item's whole text, unmasked, read again from the transcript. Empty if the log does not hold it."""
        if self.items.filter(item=item).is_empty():
            raise ValueError(f"no item {item}; they run from 1 to {self.items.height}")
        return self._texts({item: None}).get(item, ("", 0))[0]

    def _texts(self, lengths: dict[int, int | None]) -> dict[int, tuple[str, int]]:
        """For each item that the log holds: its text up to that many characters, and its whole length."""
        rows = self.items.filter(pl.col("item").is_in(list(lengths))).select("item", "thread", "serial").rows()
        wanted = {(thread, serial): lengths[item] for item, thread, serial in rows}
        texts = read_texts(self._source, wanted) if self._source and wanted else {}
        return {item: texts[thread, serial] for item, thread, serial in rows if (thread, serial) in texts}

    def __repr__(self) -> str:
        row = self.sessions.row(0, named=True)
        return f"<Session {row['session_id']!r}: {row['agent']}, {row['turns']} turns, {row['calls']} calls>"

    def _repr_html_(self) -> str:
        from ctxlab.display.sentences import card

        return card(self).html
