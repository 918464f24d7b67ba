"""Many sessions as one set of tables, with every call counted once."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path
from typing import Any

import polars as pl

from ctxlab.context.options import Options
from ctxlab.errors import EmptySessionError, TranscriptError
from ctxlab.readers.agents import Source
from ctxlab.readers.discovery import PathLike, find_sources
from ctxlab.readers.io.values import well_formed
from ctxlab.readers.registry import AGENTS, agent_of
from ctxlab.session import Frames, Session, json_safe
from ctxlab.store import cache, workers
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
)


@dataclass
class Member:
    """One session of a history. Its tables stay on disk unless the cache cannot be written."""

    job: workers.Job
    stored: Path | bytes
    row: dict[str, Any]
    requests: list[str]

    def tables(self, *names: str) -> Tables:
        data = self.stored if isinstance(self.stored, bytes) else cache.intact(self.stored)
        if data is None:
            rebuilt = workers.run(self.job)
            if isinstance(rebuilt, TranscriptError) or cache.facts_of(rebuilt)["session"] != self.row:
                raise TranscriptError(f"{self.job.source.path}: changed since the history was loaded; load it again")
            data = self.stored = rebuilt
        return cache.unpack(data, *names)


class History(Frames):
    """The tables of a Session, for all sessions, each read on first use. `skipped` lists the files that failed."""

    def __init__(self, members: list[Member], skipped: list[str]) -> None:
        self._members = members
        self.skipped = pl.DataFrame({"message": list(map(well_formed, skipped))}, schema={"message": pl.String})
        times = ("started", "ended")
        rows = [m.row | {key: m.row[key] and datetime.fromisoformat(m.row[key]) for key in times} for m in members]
        self.sessions = pl.DataFrame(rows, schema=TABLES["sessions"].schema)

    def __getattr__(self, name: str) -> pl.DataFrame:
        if name not in TABLES:
            raise AttributeError(name)
        frames = [member.tables(name)[name] for member in self._members]
        setattr(self, name, table := pl.concat([pl.DataFrame(schema=TABLES[name].schema), *frames], rechunk=True))
        return table

    def __iter__(self) -> Iterator[Session]:
        """Each session in turn, without the calls that an earlier one already counts."""
        return (Session(member.tables(), member.job.source) for member in self._members)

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
        return totals | {
            "cost_usd": sum(priced) if priced and not totals["unpriced_calls"] else None,
            "priced_cost_usd": sum(priced) if priced else None,
            "density": signal / sum(covered) if any(covered) else None,
            "signal_coverage": sum(covered) / totals["input_tokens"] if rows else None,
            "skipped": self.skipped.height,
        }

    def findings(self) -> pl.DataFrame:
        """Every session's findings."""
        from ctxlab.analysis.findings import SCHEMA, findings

        found = [findings(s).with_columns(session_id=pl.lit(s.sessions["session_id"][0])) for s in self]
        return pl.concat([pl.DataFrame(schema=SCHEMA | {"session_id": pl.String}), *found])

    def _as_json(self) -> dict[str, Any]:
        sessions = [json_safe(row) for row in self.sessions.iter_rows(named=True)]
        return {"totals": self.summary(), "sessions": sessions, "skipped": self.skipped["message"].to_list()}


def _members(
    jobs: list[workers.Job], executor: Executor | None, progress: bool
) -> tuple[list[Member], list[TranscriptError]]:
    members, failures, missing = [], [], []
    for job in jobs:
        if found := job.slot.find():
            members.append(Member(job, found[0], found[2]["session"], found[2]["requests"]))
        else:
            missing.append(job)
    if missing:
        from tqdm import tqdm

        size = sum(job.size for job in missing)
        with tqdm(total=size, desc="Reading", unit="B", unit_scale=True, leave=False, disable=not progress) as bar:
            for job, result in workers.run_all(missing, executor):
                bar.update(job.size)
                if isinstance(result, TranscriptError):
                    failures.append(result)
                else:
                    facts = cache.facts_of(result)
                    members.append(Member(job, job.slot.store(result) or result, facts["session"], facts["requests"]))
    return members, failures


def _job(source: Source, options: Options, files: list[Path]) -> workers.Job:
    size = sum(path.stat().st_size for path in files if path.exists())
    return workers.Job(source, options, cache.slot_for(source, options, files), size)


def _in_order(members: list[Member]) -> list[Member]:
    """The session that made a call comes before those that repeat it; of two copies of one session, the longer."""
    ended: dict[str, str] = {}
    for row in (member.row for member in members):
        ended[row["session_id"]] = max(ended.get(row["session_id"], ""), row["ended"] or "")
    return sorted(
        members, key=lambda m: (m.row["started"] or "", ended[m.row["session_id"]], -m.row["calls"], repr(m.job.source))
    )


def _without_repeats(members: list[Member], files: dict[Source, list[Path]]) -> tuple[list[Member], list[workers.Job]]:
    """The members that stand as they are, and jobs to build the others again with only their own calls."""
    counted: set[str] = set()
    contents: set[object] = set()
    ids: Counter[str] = Counter()
    whole, again = [], []
    for member in _in_order(members):
        row, repeated = member.row, frozenset(counted.intersection(member.requests))
        content = (
            row["agent"],
            row["first_prompt"],
            row["calls"],
            row["input_tokens"],
        )  # all there is, where calls have no ids
        if len(repeated) >= len(set(member.requests)) if member.requests else content in contents:
            continue
        counted.update(member.requests)
        contents.add(content)
        ids[row["session_id"]] += 1
        new_id = f"{row['session_id']}~{ids[row['session_id']]}" if ids[row["session_id"]] > 1 else None
        if repeated or new_id:
            options = replace(member.job.options, counted_elsewhere=repeated, session_id=new_id)
            again.append(_job(member.job.source, options, files[member.job.source]))
        else:
            whole.append(member)
    return whole, again


def history_of(
    files: dict[Source, list[Path]],
    options: Options,
    failures: list[TranscriptError],
    executor: Executor | None = None,
    progress: bool | None = None,
    wanted: Callable[[dict[str, Any]], bool] = lambda _: True,
) -> History:
    """Sessions are filtered last, so that one which is left out still keeps the calls that others repeat."""
    progress = sys.stderr.isatty() if progress is None else progress
    members, failed = _members([_job(source, options, files[source]) for source in files], executor, progress)
    members, jobs = _without_repeats(members, files)
    rebuilt, failed_again = _members(jobs, executor, progress)
    failures = [*failures, *failed, *(error for error in failed_again if not isinstance(error, EmptySessionError))]
    return History(
        [member for member in _in_order(members + rebuilt) if wanted(member.row)], sorted(map(str, failures))
    )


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
    project: keep those whose working directory contains this text.
    agent: keep those of this agent, or these.
    prices: as for `load`.
    progress: show a bar on standard error; by default, only on a terminal.
    """
    agents = {agent} if isinstance(agent, str) else set(agent or AGENTS)
    if unknown := agents - AGENTS.keys():
        raise ValueError(f"no agent {unknown.pop()!r}; there are {', '.join(AGENTS)}")
    first, last = (day and date.fromisoformat(str(day)[:10]).isoformat() for day in (since, until))
    failures: list[TranscriptError] = []
    files, options = find_sources(paths, failures.append), Options(prices=read_overrides(prices))
    if paths and failures and not files:
        raise failures[0]
    files = {source: paths for source, paths in files.items() if agent_of(source).name in agents}

    def wanted(row: dict[str, Any]) -> bool:
        day = (row["started"] or "")[:10]
        in_time = not (first or last) or bool(day and (first or day) <= day <= (last or day))
        return in_time and (project or "").lower() in (row["project"] or "").lower()

    return history_of(files, options, failures, executor, progress, wanted)
