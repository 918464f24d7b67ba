"""Sessions as one set of tables, with every call counted once. A session is a history of one."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, Self, cast

import polars as pl

from ctxlab.analysis.totals import totals
from ctxlab.context.texts import Key, masked_texts, read_texts
from ctxlab.display.sentences import card
from ctxlab.errors import EmptySessionError, ForeignFileError, TranscriptError
from ctxlab.readers.agents import Source
from ctxlab.readers.io.values import well_formed
from ctxlab.store.members import Member
from ctxlab.store.redaction import Numbering
from ctxlab.tables.frames import NO_TEXT, Frames, Items, T, json_safe
from ctxlab.tables.schema import TABLES

TEXTS = {"session_id": pl.String, "item": pl.Int64, "text": pl.String}


def _compiled(pattern: str | re.Pattern[str]) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}") from error


class History(Frames):
    """Any number of sessions. Each table is read on first use. `skipped` lists the files that failed."""

    def __init__(
        self,
        members: list[Member],
        failures: Sequence[TranscriptError] = (),
        unmatched: Sequence[str] = (),
        numbering: Numbering | None = None,
    ) -> None:
        self._members, self._failures, self._numbering = members, failures, numbering
        self._alone = self.is_session  # no other session stands for what it inherited
        self._passing = False  # it is a part of a larger history, which an analysis is going through
        self.redacted = numbering is not None
        self.unmatched = [] if self.redacted else list(unmatched)  # a message for each option that had no effect
        self.unread_files = sum(not isinstance(error, EmptySessionError | ForeignFileError) for error in failures)
        skipped = ["a file" if self.redacted else well_formed(message) for message in sorted(map(str, failures))]
        self.skipped = pl.DataFrame({"message": skipped}, schema={"message": pl.String})
        times = ("started", "ended")
        rows = [m.row | {key: m.row[key] and datetime.fromisoformat(m.row[key]) for key in times} for m in members]
        self.sessions = pl.DataFrame(rows, schema=TABLES["sessions"].schema)
        if numbering:
            self.sessions = numbering.redacted("sessions", self.sessions)
        self.sources = {key: m.job.source for key, m in zip(self.sessions["session_id"], members, strict=True)}

    def _table(self, member: Member, name: str) -> pl.DataFrame:
        table = member.tables(name)[name]
        return self._numbering.redacted(name, table) if self._numbering else table

    def __getattr__(self, name: str) -> pl.DataFrame:
        if name not in TABLES:
            raise AttributeError(name)
        frames = [self._table(member, name) for member in self._members]
        if name == "problems" and frames:
            rows = (TABLES[name].row(line=None, message=message, file=None) for message in self.unmatched)
            frames.append(TABLES[name].frame(self.sessions["session_id"][0], rows))
        setattr(self, name, table := pl.concat(frames or [TABLES[name].schema.to_frame()], rechunk=len(self) > 1))
        return table

    def __iter__(self) -> Iterator["Session"]:
        """Each session in turn, without the calls that an earlier one already counts."""
        for member in self._members:
            session = Session([member], numbering=self._numbering)
            session._alone = self._alone
            yield session

    def __len__(self) -> int:
        return len(self._members)

    def __repr__(self) -> str:
        return f"<History of {len(self)} sessions, {self.skipped.height} skipped>"

    def _split(self) -> Iterator[Frames]:
        for session in [self] if len(self) == 1 else self:
            session._passing = session._passing or session is not self
            yield session

    def only(self, keys: Iterable[str]) -> Frames:
        members = dict(zip(self.sources, self._members, strict=True))
        return History([members[key] for key in keys], numbering=self._numbering)

    def remember(self, name: str, work_out: Callable[[], T]) -> T:
        if len(self) != 1 or self.redacted:  # the cache would mix names with their numbers
            return super().remember(name, work_out)
        return cast(T, self._members[0].note(name, work_out))

    def settle(self) -> None:
        for member in self._members:
            member.save_notes()
        for name in TABLES.keys() - {"sessions"} if self._passing else ():
            vars(self).pop(name, None)

    def without_words(self, numbering: Numbering | None = None) -> Self:
        """Internal: `redact=True` is the way to it."""
        hidden = type(self)(self._members, self._failures, numbering=numbering or Numbering())
        hidden.narrowed = self.narrowed
        return hidden

    def summary(self) -> dict[str, Any]:
        """The columns of `sessions` over all its rows, as JSON values. `at_least` says why totals are lower bounds."""
        return json_safe(totals(self)) | {"skipped": self.skipped.height}

    def findings(self) -> pl.DataFrame:
        """Where each session's tokens were wasted, with the evidence, costliest first."""
        from ctxlab.analysis.findings import findings

        return findings(self)

    def _source(self) -> Source:
        if self.redacted:
            raise ValueError(NO_TEXT)
        return self._members[0].job.source

    def _own_texts(self, asked: list[int], characters: int | None, masked: bool) -> pl.DataFrame:
        keys = {item: (thread, serial) for item, thread, serial in self.items["item", "thread", "serial"].iter_rows()}
        if absent := [item for item in asked if item not in keys]:
            raise ValueError(f"no item {absent[0]}; they run from 1 to {self.items.height}")
        source, texts = self._source(), dict.fromkeys((keys[item] for item in asked), "")
        if masked:
            texts |= masked_texts(source, texts.keys(), characters)
        elif asked:
            read_texts(source, lambda key, block: texts.update({key: block.text[:characters]} if key in texts else {}))
        session_id = self.sessions["session_id"][0]
        return pl.DataFrame([(session_id, item, texts[keys[item]]) for item in asked], TEXTS, orient="row")

    def texts(self, items: Items = None, *, characters: int | None = None, masked: bool = False) -> pl.DataFrame:
        """`session_id`, `item` and the `text` of many items, from one pass over each transcript.

        items: a frame with `session_id` and `item`, such as `find` gives; by default, all. Of one session, their
            numbers will do. Rows come in that order.
        characters: keep only so much of each text.
        masked: mask secrets, as a report does.
        """
        items = self.items if items is None else items
        if len(self) == 1 and not (isinstance(items, pl.DataFrame) and "session_id" in items.columns):
            return self._own_texts(
                list(items["item"] if isinstance(items, pl.DataFrame) else items), characters, masked
            )
        if not isinstance(items, pl.DataFrame):
            raise TypeError("items are numbered within a session, so give a frame with session_id and item")
        asked, found = items.select("session_id", "item"), [pl.DataFrame(schema=TEXTS)]
        members = dict(zip(self.sources, self._members, strict=True))
        for (key,), rows in asked.unique().group_by("session_id"):
            if key not in members:
                raise ValueError(f"the history has no session {key}")
            session = self if len(self) == 1 else Session([members[key]], numbering=self._numbering)
            found.append(session._own_texts(rows["item"].to_list(), characters, masked))
        return asked.join(pl.concat(found), on=["session_id", "item"], maintain_order="left")

    def find(self, pattern: str | re.Pattern[str]) -> pl.DataFrame:
        """The rows of `items` whose whole text has a match for this Python regular expression.

        A history leaves out `inherited` items, so that it finds each text once.
        """
        search = _compiled(pattern).search

        def matching(s: History) -> pl.DataFrame:
            found: set[Key] = set()
            read_texts(s._source(), lambda key, block: found.add(key) if search(block.text) else None)
            matches = [key in found for key in s.items["thread", "serial"].iter_rows()]
            return s.items.filter(pl.Series(matches, dtype=pl.Boolean), (pl.col("kind") != "inherited") | self._alone)

        sessions: Iterable[History] = [self] if len(self) == 1 else self
        return pl.concat([TABLES["items"].schema.to_frame(), *map(matching, sessions)])


class Session(History):
    """One session. Get it from `ctxlab.load`."""

    is_session = True

    def summary(self) -> dict[str, Any]:
        """As a history's, with the plan and the findings."""
        from ctxlab.advice.plan import plan

        findings = self.findings().drop("session_id").to_dicts()
        return super().summary() | {"plan": plan(self).to_dicts(), "findings": findings}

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

    def __repr__(self) -> str:
        row = self.sessions.row(0, named=True)
        return f"<Session {row['session_id']!r}: {row['agent']}, {row['turns']} turns, {row['calls']} calls>"

    def _repr_html_(self) -> str:
        return card(self).html
