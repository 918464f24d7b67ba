"""A session's tables, and the questions that are asked of them most."""

import re
from collections.abc import Iterable
from typing import Any

import polars as pl

from ctxlab.context.options import Options, options_from
from ctxlab.display.sentences import card, omissions
from ctxlab.readers.agents import Source
from ctxlab.readers.discovery import PathLike, resolve
from ctxlab.readers.texts import Key, read_texts
from ctxlab.store import cache, packing
from ctxlab.tables.frames import Items, Transcribed, json_safe
from ctxlab.tables.prices import Prices
from ctxlab.tables.schema import Tables

TEXTS = {"session_id": pl.String, "item": pl.Int64, "text": pl.String}


def compiled(pattern: str | re.Pattern[str]) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}") from error


class Session(Transcribed):
    """One session. Get it from `ctxlab.load`."""

    def __init__(self, tables: Tables, source: Source | None) -> None:
        super().__init__(tables)
        self._source = source  # None once the text is redacted
        self.sources, self.redacted = {self.sessions["session_id"][0]: source}, source is None

    def summary(self) -> dict[str, Any]:
        """The row of `sessions`, the plan and the findings, as JSON values. `at_least`: why totals are lower bounds."""
        from ctxlab.analysis.plans.planner import plan

        row = json_safe(self.sessions.row(0, named=True))
        return row | {
            "plan": plan(self).to_dicts(),
            "at_least": omissions(row),
            "findings": self.findings().drop("session_id").to_dicts(),
        }

    def findings(self) -> pl.DataFrame:
        """What filled the window to no purpose, with the evidence, costliest first."""
        from ctxlab.analysis.review import findings

        return findings(self).select(pl.exclude("session_id"), "session_id")

    def window(self, call: int | None = None, turn: int | None = None, thread: str = "main") -> pl.DataFrame:
        """The items of one call's window, or of a turn's last, in order. An item has a row for each of its labels."""
        from ctxlab.analysis import windows

        if (call is None) == (turn is None):
            raise ValueError("give either call= or turn=")
        return windows.window(self, windows.pick_call(self, call, turn, thread))

    def signal(self, turns: tuple[int, int], thread: str = "main") -> pl.DataFrame:
        """The signal of a range of turns, both ends included, as one row shaped like `episodes`."""
        from ctxlab.analysis import signal

        return signal.signal_of_turns(self, *turns, thread)

    def text(self, item: int) -> str:
        """An item's whole text, unmasked, read again from the transcript. Empty if the log does not hold it."""
        return str(self.texts([item])["text"].item())

    def texts(self, items: Items = None, *, characters: int | None = None) -> pl.DataFrame:
        """`session_id`, `item` and the unmasked `text` of many items, from one pass over the transcript.

        items: their numbers, or a frame with an `item` column; by default, all. Rows come in that order.
        characters: keep only so much of each text.
        """
        keys = {item: (thread, serial) for item, thread, serial in self.items["item", "thread", "serial"].iter_rows()}
        asked = list(keys if items is None else items["item"] if isinstance(items, pl.DataFrame) else items)
        if absent := [item for item in asked if item not in keys]:
            raise ValueError(f"no item {absent[0]}; they run from 1 to {self.items.height}")
        texts = dict.fromkeys((keys[item] for item in asked), "")

        def take(key: Key, text: str) -> None:
            if key in texts:
                texts[key] = text[:characters]

        if self._source and asked:
            read_texts(self._source, take)
        session_id = self.sessions["session_id"][0]
        return pl.DataFrame([(session_id, item, texts[keys[item]]) for item in asked], TEXTS, orient="row")

    def find(self, pattern: str | re.Pattern[str]) -> pl.DataFrame:
        """The rows of `items` whose whole text has a match for this Python regular expression."""
        search, found = compiled(pattern).search, set[Key]()
        if self._source:
            read_texts(self._source, lambda key, text: found.add(key) if search(text) else None)
        matches = [key in found for key in self.items["thread", "serial"].iter_rows()]
        return self.items.filter(pl.Series(matches, dtype=pl.Boolean))

    def __repr__(self) -> str:
        row = self.sessions.row(0, named=True)
        return f"<Session {row['session_id']!r}: {row['agent']}, {row['turns']} turns, {row['calls']} calls>"

    def _repr_html_(self) -> str:
        return card(self).html


def load_source(source: Source, options: Options) -> Session:
    slot = cache.slot_for(source, options)
    if found := slot.tables():
        return Session(packing.unpack(found[0]), source)
    from ctxlab.context.build import build

    built = build(source, options)
    slot.write("tables", packing.pack(built.tables, built.request_ids))
    cache.prune()
    return Session(built.tables, source)


def load(
    path: PathLike,
    session: str | None = None,
    repo: PathLike | None = None,
    supporting: Iterable[str] = (),
    unrelated: Iterable[str] = (),
    *,
    prices: Prices = None,
) -> Session:
    """Read a transcript into tables. Raises TranscriptError if it cannot be used.

    path: a file, a session's id or a prefix of it, or "latest".
    session: which session, in a file that holds several.
    repo: a git checkout or bundle with the session's commits; by default its working directory, if that holds them.
    supporting, unrelated: globs that overrule the automatic roles of files that were read and not changed.
    prices: dollars for a million tokens by model, as a mapping or a JSON file, in place of the list prices.
    """
    return load_source(resolve(path, session), options_from(repo, supporting, unrelated, prices))
