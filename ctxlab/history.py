"""Many sessions as one set of tables, with every call counted once."""

import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from datetime import date, datetime
from pathlib import Path
from typing import Any, cast

import polars as pl

from ctxlab.context.options import Options
from ctxlab.display.sentences import omissions
from ctxlab.errors import TranscriptError
from ctxlab.readers.agents import Source
from ctxlab.readers.discovery import PathLike, find_sources
from ctxlab.readers.io.values import well_formed
from ctxlab.readers.registry import AGENTS, agent_of
from ctxlab.session import TEXTS, Session, compiled
from ctxlab.store.members import Member, members_of
from ctxlab.store.outlines import Filter
from ctxlab.store.redaction import Aliases, redacted_table
from ctxlab.tables.frames import Frames, Items, T, Transcribed
from ctxlab.tables.prices import Prices, read_overrides
from ctxlab.tables.schema import TABLES, Tables

SUMMED = (
    "turns",
    "calls",
    "commits",
    "input_tokens",
    "cached_tokens",
    "output_tokens",
    "unpriced_calls",
    "estimated_calls",
    "partial_calls",
    "problems",
    "missing_subagents",
    "unlogged_summaries",
    "unlogged_summary_tokens",
)


EVERYTHING = Filter()


class _Part(Frames):
    """One session of a history. It reads a table on first use, and keeps the results of slow analyses in the cache."""

    def __init__(self, member: Member, row: pl.DataFrame) -> None:
        self._member, self.sessions = member, row

    def __getattr__(self, name: str) -> pl.DataFrame:
        if name not in TABLES:
            raise AttributeError(name)
        setattr(self, name, table := self._member.tables(name)[name])
        return table

    def remember(self, name: str, work_out: Callable[[], T]) -> T:
        return cast(T, self._member.note(name, work_out))

    def settle(self) -> None:
        self._member.save_notes()
        for name in TABLES.keys() - {"sessions"}:
            vars(self).pop(name, None)


class History(Transcribed):
    """The tables of a Session, for all sessions, each read on first use. `skipped` lists the files that failed."""

    def __init__(self, members: list[Member], skipped: list[str], redacted: bool = False) -> None:
        self._members, self.redacted = members, redacted
        self._aliases: Aliases = {}
        skipped = ["a file"] * len(skipped) if redacted else skipped
        self.skipped = pl.DataFrame({"message": list(map(well_formed, skipped))}, schema={"message": pl.String})
        times = ("started", "ended")
        rows = [m.row | {key: m.row[key] and datetime.fromisoformat(m.row[key]) for key in times} for m in members]
        self.sessions = pl.DataFrame(rows, schema=TABLES["sessions"].schema)
        if redacted:  # aliases would hide which folders are one project
            from ctxlab.analysis.projects import project_names

            named = self.sessions.with_columns(project_names(self.sessions), repository=pl.lit(None, pl.String))
            self.sessions = redacted_table("sessions", named, self._aliases)
        self.sources = {key: m.job.source for key, m in zip(self.sessions["session_id"], members, strict=True)}

    def _tables(self, member: Member, *names: str) -> Tables:
        tables = member.tables(*names)
        return {name: redacted_table(name, t, self._aliases) for name, t in tables.items()} if self.redacted else tables

    def _session(self, member: Member) -> Session:
        return Session(self._tables(member), None if self.redacted else member.job.source)

    @classmethod
    def without_words(cls, h: "History") -> "History":
        """Internal: `open_history(..., redact=True)` is the way to it."""
        return cls(h._members, h.skipped["message"].to_list(), redacted=True)

    def __getattr__(self, name: str) -> pl.DataFrame:
        if name not in TABLES:
            raise AttributeError(name)
        frames = [self._tables(member, name)[name] for member in self._members]
        setattr(self, name, table := pl.concat([pl.DataFrame(schema=TABLES[name].schema), *frames], rechunk=True))
        return table

    def __iter__(self) -> Iterator[Session]:
        """Each session in turn, without the calls that an earlier one already counts."""
        return map(self._session, self._members)

    def _split(self) -> Iterator[Frames]:
        if self.redacted:
            return iter(self)
        return (_Part(member, self.sessions[n]) for n, member in enumerate(self._members))

    def __len__(self) -> int:
        return len(self._members)

    def __repr__(self) -> str:
        return f"<History of {len(self)} sessions, {self.skipped.height} skipped>"

    def summary(self) -> dict[str, Any]:
        """Totals over all sessions, as plain JSON values. The ratios are pooled where signal is known."""
        rows = [member.row for member in self._members]
        totals: dict[str, Any] = {"sessions": len(rows)} | {key: sum(row[key] for row in rows) for key in SUMMED}
        priced = [row["priced_cost_usd"] for row in rows if row["priced_cost_usd"] is not None]
        covered = [row["signal_coverage"] * row["input_tokens"] for row in rows]
        signal = sum((row["density"] or 0) * tokens for row, tokens in zip(rows, covered, strict=True))
        summaries = [row["unlogged_summary_usd"] for row in rows]
        return totals | {
            "at_least": omissions(totals),
            "unlogged_summary_usd": None if None in summaries else sum(summaries),
            "cost_usd": sum(priced) if priced and not totals["unpriced_calls"] else None,
            "priced_cost_usd": sum(priced) if priced else None,
            "density": signal / sum(covered) if any(covered) else None,
            "signal_coverage": sum(covered) / totals["input_tokens"] if rows else None,
            "skipped": self.skipped.height,
        }

    def findings(self) -> pl.DataFrame:
        """Every session's findings."""
        from ctxlab.analysis.review import findings

        return findings(self).select(pl.exclude("session_id"), "session_id")

    def texts(self, items: Items = None, *, characters: int | None = None) -> pl.DataFrame:
        """As `Session.texts`. `items` is a frame with `session_id` and `item`, such as `find` gives."""
        if items is None:
            return pl.concat([pl.DataFrame(schema=TEXTS), *(s.texts(characters=characters) for s in self)])
        if not isinstance(items, pl.DataFrame):
            raise TypeError("items are numbered within a session, so give a frame with session_id and item")
        asked, found = items.select("session_id", "item"), [pl.DataFrame(schema=TEXTS)]
        members = dict(zip(self.sources, self._members, strict=True))
        for (key,), rows in asked.unique().group_by("session_id"):
            if key not in members:
                raise ValueError(f"the history has no session {key}")
            found.append(self._session(members[key]).texts(rows, characters=characters))
        return asked.join(pl.concat(found), on=["session_id", "item"], maintain_order="left")

    def find(self, pattern: str | re.Pattern[str]) -> pl.DataFrame:
        """As `Session.find`. It reads every transcript once."""
        pattern = compiled(pattern)
        return pl.concat([TABLES["items"].schema.to_frame(), *(s.find(pattern) for s in self)])


def history_of(
    files: dict[Source, list[Path]],
    options: Options,
    failures: list[TranscriptError],
    executor: Executor | None = None,
    progress: bool | None = None,
    wanted: Filter = EVERYTHING,
) -> History:
    members, failed = members_of(files, options, executor, progress, wanted)
    return History(members, sorted(map(str, [*failures, *failed])))


def load_history(
    *paths: PathLike,
    executor: Executor | None = None,
    since: date | str | None = None,
    until: date | str | None = None,
    project: str | None = None,
    agent: str | Iterable[str] | None = None,
    prices: Prices = None,
    progress: bool | None = None,
) -> History:
    """Every session under `paths` (files, folders or globs), or by default in the agents' usual places.

    executor: any concurrent.futures executor; by default, one process for each core.
    since, until: keep the sessions that began on these days (UTC) or between them.
    project: keep those whose working directory or repository contains this text.
    agent: keep those of this agent, or these.
    prices: as for `load`.
    progress: show a bar on standard error; by default, only on a terminal.
    """
    agents = {agent} if isinstance(agent, str) else set(agent or AGENTS)
    if unknown := agents - AGENTS.keys():
        raise ValueError(f"no agent {unknown.pop()!r}; there are {', '.join(AGENTS)}")
    first, last = (date.fromisoformat(str(day)[:10]).isoformat() if day else None for day in (since, until))
    failures: list[TranscriptError] = []
    files, options = find_sources(paths, failures.append), Options(prices=read_overrides(prices))
    if paths and failures and not files:
        raise failures[0]
    files = {source: paths for source, paths in files.items() if agent_of(source).name in agents}
    return history_of(files, options, failures, executor, progress, Filter(first, last, project))
