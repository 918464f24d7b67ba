"""The sessions of a history, from the cache or built, with every call counted once."""

import sys
import time
import zlib
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import msgspec

from ctxlab.context.options import Options
from ctxlab.errors import EmptySessionError, TranscriptError
from ctxlab.readers.agents import Source
from ctxlab.readers.registry import files_of, modified
from ctxlab.store import cache, packing, workers
from ctxlab.store.outlines import Filter, Outline, outline_of
from ctxlab.tables.schema import Tables

LIVE_SECONDS = 24 * 3600
MOST_NOTES = 400


@dataclass
class Member:
    """One session of a history."""

    job: workers.Job
    row: dict[str, Any]
    requests: list[str]
    matched: list[str]
    version: int  # of its tables
    held: bytes | None  # its tables, if they cannot be cached or a transcript that is still growing may replace them
    noted: bool = False

    def tables(self, *names: str) -> Tables:
        data = self.held or self.job.slot.read("tables")
        if data is None:
            rebuilt = workers.run(self.job)
            if isinstance(rebuilt, TranscriptError) or packing.opened(rebuilt).session != self.row:
                raise TranscriptError(f"{self.job.source.path}: changed since the history was loaded; load it again")
            data = self.held = rebuilt
        return packing.unpack(data, *names)

    @cached_property
    def notes(self) -> dict[str, Any]:
        """The results of slow analyses of these tables, by name."""
        version, notes = msgspec.msgpack.decode(data) if (data := self.job.slot.read("notes")) else (None, {})
        return notes if version == self.version and len(notes) < MOST_NOTES else {}

    def note(self, name: str, work_out: Callable[[], Any]) -> Any:
        if name not in self.notes:
            self.notes[name], self.noted = work_out(), True
        return self.notes[name]

    def save_notes(self) -> None:
        if self.noted:
            self.job.slot.write("notes", msgspec.msgpack.encode([self.version, self.notes]))
        self.noted = False


def _member(job: workers.Job, data: bytes, packed: packing.Packed, cached: bool) -> Member:
    live = time.time() - modified(job.source) < LIVE_SECONDS
    return Member(
        job, packed.session, packed.requests, packed.matched, zlib.crc32(data), data if live or not cached else None
    )


@dataclass
class Builder:
    executor: Executor | None
    progress: bool
    failures: list[TranscriptError] = field(default_factory=list)

    def _run(self, jobs: list[workers.Job], take: Callable[[workers.Job, bytes, bool], None]) -> None:
        """Hands over each result, with whether it could be cached."""
        if not jobs:
            return
        from tqdm import tqdm

        size = sum(job.size for job in jobs)
        bar = tqdm(total=size, desc="Reading", unit="B", unit_scale=True, leave=False, disable=not self.progress)
        with bar, closing(workers.run_all(jobs, self.executor)) as results:
            for job, result in results:
                bar.update(job.size)
                if isinstance(result, TranscriptError):
                    self.failures.append(result)
                else:
                    take(job, result, job.slot.write(job.kind, result))

    def members(self, jobs: list[workers.Job]) -> list[Member]:
        members, missing = [], []
        for job in jobs:
            if found := job.slot.tables():
                members.append(_member(job, *found, cached=True))
            else:
                missing.append(job)
        self._run(missing, lambda job, data, cached: members.append(_member(job, data, packing.opened(data), cached)))
        return members

    def outlines(self, jobs: list[workers.Job]) -> dict[Source, Outline]:
        outlines, missing = {}, []

        def take(job: workers.Job, data: bytes, _: bool = True) -> None:
            outlines[job.source] = msgspec.msgpack.decode(data, type=Outline)

        for job in jobs:
            if data := job.slot.read("outline"):
                take(job, data)
            elif found := job.slot.tables():
                outlines[job.source] = outline_of(found[1].session, found[1].requests)
            else:
                missing.append(job._replace(kind="outline"))
        self._run(missing, take)
        return outlines


def _job(source: Source, options: Options, files: list[Path]) -> workers.Job:
    size = sum(path.stat().st_size for path in files if path.exists())
    return workers.Job(source, options, cache.slot_for(source, options, files), size)


def member_of(source: Source, options: Options) -> Member:
    """One session by itself. It holds its tables, so that it stays as it is while the transcript grows."""
    job = _job(source, options, files_of(source))
    if found := job.slot.tables():
        return _member(job, *found, cached=False)
    from ctxlab.context.build import build

    built = build(source, options)
    job.slot.write("tables", data := packing.pack(built.tables, built.request_ids, built.matched))
    cache.prune()
    return _member(job, data, packing.opened(data), cached=False)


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


def members_of(
    files: dict[Source, list[Path]], options: Options, executor: Executor | None, progress: bool | None, wanted: Filter
) -> tuple[list[Member], list[TranscriptError]]:
    """Oldest first; and the sessions that failed. One that is left out still keeps the calls that others repeat."""
    builder = Builder(executor, sys.stderr.isatty() if progress is None else progress)
    jobs = [_job(source, options, files[source]) for source in files]
    outlines = builder.outlines(jobs) if wanted else {}
    if wanted:
        needed = wanted.needs(outlines)
        jobs = [job for job in jobs if job.source in needed]
    members, jobs = _without_repeats(builder.members(jobs), files)
    again = replace(builder, failures=[])
    members = _in_order(members + again.members(jobs))
    cache.prune()
    failures = [*builder.failures, *(error for error in again.failures if not isinstance(error, EmptySessionError))]
    kept = wanted.keeps([outline_of(member.row, []) for member in members], list(outlines.values()))
    return list(compress(members, kept)), failures
