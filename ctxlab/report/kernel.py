"""The kernel on which papermill runs a report's notebooks."""

import logging
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.client import KernelClient
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from ctxlab.errors import POLL_SECONDS, Abandoned
from ctxlab.locations import IN_REPORT
from ctxlab.report import FORMAT_CHECKERS

# The kernel loads its libraries while we read the transcript.
OPENING = f"import gc, sys; gc.set_threshold(100_000); sys.modules.update(dict.fromkeys({FORMAT_CHECKERS}))"
OPENING += "; import ctxlab.notebook, pandas"
OPTIONS = [f"--IPKernelApp.exec_lines={OPENING}", "--IPKernelApp.ignore_cwd=True", "--HistoryManager.enabled=False"]
LONGEST_SOCKET_FOLDER = 80
T = TypeVar("T")


class Client(AsyncKernelClient):
    """papermill connects for each notebook, which takes a fixed fifth of a second. This one stays connected."""

    ready = False

    def start_channels(self, *channels: Any, **named: Any) -> None:
        if not self.ready:
            super().start_channels(*channels, **named)

    async def wait_for_ready(self, timeout: float | None = None) -> None:
        if not self.ready:
            await super().wait_for_ready(timeout)
            self.ready = True


class Kernel(KernelManager):
    """papermill never disconnects from a kernel that it did not start."""

    connected: KernelClient | None = None
    stopped = False
    restarting = threading.Lock()  # or a restart could start a kernel just after the shutdown, and leave it running

    def client(self, **options: Any) -> Any:
        self.connected = self.connected or super().client(**options)
        return self.connected

    def disconnect(self) -> None:
        if self.connected is not None:
            self.connected.stop_channels()
            self.connected = None

    def revive(self) -> None:
        with self.restarting:
            if not self.stopped:
                self.disconnect()
                self.restart_kernel(now=True)


@contextmanager
def _running(variables: Mapping[str, str]) -> Iterator[Kernel]:
    """It runs this interpreter, whatever kernels are installed, and none of the user's IPython start-up files."""
    with tempfile.TemporaryDirectory(prefix="ctxlab-", ignore_cleanup_errors=True) as folder:
        manager = Kernel(
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            client_class=f"{__name__}.Client",
            connection_file=str(Path(folder, "kernel.json")),
        )
        if os.name == "posix" and len(folder) < LONGEST_SOCKET_FOLDER:  # sockets in a private folder, not on a port
            manager.transport, manager.ip = "ipc", str(Path(folder, "socket"))
        environment = os.environ | {"IPYTHONDIR": folder, IN_REPORT: "1", **variables}
        manager.start_kernel(
            env=environment, extra_arguments=OPTIONS, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        )
        try:
            yield manager
        finally:
            manager.stopped = True
            with manager.restarting:
                manager.shutdown_kernel(now=True)


def _in_background(work: Callable[[], T]) -> Future[T]:
    """On a thread that, unlike an executor's, does not hold up the end of the process."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def on_kernels(
    work: Callable[[Kernel], T],
    meanwhile: Callable[[], object],
    count: int = 1,
    first: Callable[[], object] = tuple,
    **variables: Any,
) -> list[T]:
    """Run `work` once on each of some new kernels, after `first`. If this thread is interrupted, they are killed.

    On the main thread, papermill would take over the signals, and report one as a dead kernel.
    """

    def run(kernel: Kernel) -> T:
        try:
            return work(kernel)
        finally:
            kernel.disconnect()

    with ExitStack() as stack:
        kernels = [stack.enter_context(_running(variables)) for _ in range(count)]
        first()
        futures = [_in_background(partial(run, kernel)) for kernel in kernels]
        try:
            meanwhile()
            while wait(futures, timeout=POLL_SECONDS).not_done:
                pass
            return [future.result() for future in futures]
        except KeyboardInterrupt as interrupt:
            logging.disable()  # the threads would complain of their kernels
            raise Abandoned(*interrupt.args) from None
