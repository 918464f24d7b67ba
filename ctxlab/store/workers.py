"""Build many sessions at once, on any executor, with few results in memory at a time."""

import os
import signal
import threading
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from itertools import islice
from multiprocessing import resource_tracker
from queue import Empty, SimpleQueue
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


Ended = tuple[Job, Future[Result] | Exception]  # the exception, if the job could not be submitted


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


def _submit(executor: Executor, orders: SimpleQueue[Job | None], ended: SimpleQueue[Ended], own: bool) -> None:
    """Runs on a thread of its own, where no signal raises.

    An interrupt inside a future's methods can leave its lock held, and the pool's shutdown then waits for ever.
    """
    running: set[Future[Result]] = set()

    def end(job: Job, future: Future[Result]) -> None:
        running.discard(future)
        ended.put((job, future))

    while (job := orders.get()) is not None:
        try:
            # Ctrl-C reaches every process of the terminal, and only this one should act on it.
            with _interrupts_held() if own else nullcontext():
                running.add(future := executor.submit(run, job))
            future.add_done_callback(partial(end, job))
        except Exception as error:
            ended.put((job, error))
    for future in () if own else running.copy():  # in a pool of our own, killing the workers ends them
        future.cancel()


def _on(executor: Executor, jobs: list[Job], crashed: list[Job], own: bool = False) -> Iterator[tuple[Job, Result]]:
    orders, ended, waiting = SimpleQueue[Job | None](), SimpleQueue[Ended](), iter(jobs)
    submitter = threading.Thread(target=_submit, args=(executor, orders, ended, own), daemon=True)
    submitter.start()
    try:
        for job in islice(waiting, IN_FLIGHT):
            orders.put(job)
        for _ in jobs:
            job, future = _next(ended)
            if isinstance(error := future if isinstance(future, Exception) else future.exception(), BrokenExecutor):
                crashed.append(job)
            elif isinstance(future, Exception):
                raise future
            else:
                yield job, _failure(job, error) if error else future.result()
            if (following := next(waiting, None)) is not None:
                orders.put(following)
    finally:
        orders.put(None)
        submitter.join()


def _next(ended: SimpleQueue[Ended]) -> Ended:
    while True:
        with suppress(Empty):
            return ended.get(timeout=POLL_SECONDS)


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

    others = threading.enumerate()
    pool = ProcessPoolExecutor(workers, env={"POLARS_MAX_THREADS": "1"})
    try:
        yield from _on(pool, jobs, crashed, own=True)
    finally:
        pool.shutdown(wait=True, kill_workers=True)
        # loky does not wait for this thread, which frees its semaphores. An exit in the middle of that prints warnings.
        for thread in threading.enumerate():
            if thread.name == "QueueFeederThread" and thread not in others:
                thread.join(timeout=1)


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
