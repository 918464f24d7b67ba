"""Build many sessions at once, on any executor, with few results in memory at a time."""

import os
import signal
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager
from itertools import islice
from multiprocessing import resource_tracker
from typing import NamedTuple

from ctxlab.context.options import Options
from ctxlab.errors import POLL_SECONDS, TranscriptError
from ctxlab.readers.agents import Source
from ctxlab.store import cache, outlines, packing

IN_FLIGHT = 256
PARALLEL_FROM_BYTES = 16 * 2**20  # below this, starting workers takes longer than the work
Result = bytes | TranscriptError


class Job(NamedTuple):
    source: Source
    options: Options
    slot: cache.Slot
    size: int
    kind: cache.Kind = "tables"


def _failure(job: Job, error: BaseException) -> TranscriptError:
    return TranscriptError(f"{job.source.path}: could not be analysed ({type(error).__name__})")


def run(job: Job) -> Result:
    """Returns the entry for the caller to store, since a worker may be on another machine."""
    try:
        if job.kind == "outline":
            return outlines.read_outline(job.source)
        from ctxlab.context.build import build

        built = build(job.source, job.options)
        return packing.pack(built.tables, built.request_ids, built.matched)
    except TranscriptError as error:
        return error
    except Exception as error:  # one session must not cost the others
        return _failure(job, error)


def _on(executor: Executor, jobs: list[Job], crashed: list[Job], cancel: bool = True) -> Iterator[tuple[Job, Result]]:
    waiting = iter(jobs)
    running: dict[Future[Result], Job] = {}
    try:
        while True:
            for job in islice(waiting, IN_FLIGHT - len(running)):
                try:
                    running[executor.submit(run, job)] = job
                except BrokenExecutor:
                    crashed.append(job)
            if not running:
                crashed += waiting
                return
            for future in wait(running, POLL_SECONDS, return_when=FIRST_COMPLETED).done:
                job, error = running.pop(future), future.exception()
                if isinstance(error, BrokenExecutor):
                    crashed.append(job)
                else:
                    yield job, _failure(job, error) if error else future.result()
    finally:
        for future in running if cancel else ():
            future.cancel()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A process that is started meanwhile holds them for good."""
    if os.name != "posix":
        yield
        return
    resource_tracker.ensure_running()  # starting it would let them through again
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _on_new_pool(workers: int, jobs: list[Job], crashed: list[Job]) -> Iterator[tuple[Job, Result]]:
    # loky, unlike multiprocessing, neither forks Polars' threads nor imports the user's script again.
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, env={"POLARS_MAX_THREADS": "1"})
    try:
        with _interrupts_held():  # Ctrl-C reaches every process of the terminal, and only this one should act on it
            pool.submit(int)
        yield from _on(pool, jobs, crashed, cancel=False)  # killing the workers ends the futures
    finally:
        pool.shutdown(wait=True, kill_workers=True)


def run_all(jobs: list[Job], executor: Executor | None) -> Generator[tuple[Job, Result], None, None]:
    """Largest first, so that no core is left alone with a large session at the end."""
    jobs, crashed = sorted(jobs, key=lambda job: -job.size), list[Job]()
    if executor is not None:
        yield from _on(executor, jobs, crashed)
    elif len(jobs) > 1 and sum(job.size for job in jobs) >= PARALLEL_FROM_BYTES:
        from loky import cpu_count

        yield from _on_new_pool(min(cpu_count(), len(jobs)), jobs, crashed)
    else:
        yield from ((job, run(job)) for job in jobs)
    while crashed:  # a worker died and took the pool with it; alone, the first job to fail is the one that killed it
        jobs, crashed = crashed, []
        yield from _on_new_pool(1, jobs, crashed)
        if crashed:
            crashed.sort(key=jobs.index)
            yield crashed[0], TranscriptError(f"{crashed.pop(0).source.path}: its worker died, perhaps out of memory")
