"""The sessions of a history, from the cache or built, with every call counted once."""

import sys
from collections import Counter
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ctxlab.context.options import Options
from ctxlab.errors import EmptySessionError, TranscriptError
from ctxlab.readers.agents import Source
from ctxlab.store import cache, workers
from ctxlab.tables.schema import Tables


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


def members_of(
    files: dict[Source, list[Path]], options: Options, executor: Executor | None, progress: bool | None
) -> tuple[list[Member], list[TranscriptError]]:
    """Oldest first; and the sessions that failed."""
    progress = sys.stderr.isatty() if progress is None else progress
    members, failed = _members([_job(source, options, files[source]) for source in files], executor, progress)
    members, jobs = _without_repeats(members, files)
    rebuilt, failed_again = _members(jobs, executor, progress)
    return _in_order(members + rebuilt), [*failed, *(e for e in failed_again if not isinstance(e, EmptySessionError))]
