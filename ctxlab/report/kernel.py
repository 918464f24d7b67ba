"""A private kernel for the report, started early so that it loads its libraries while we read the transcript."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty

from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import KernelManager

from ctxlab.report import FORMAT_CHECKERS

# No debugger attaches, and the page shows no printed text, so the kernel need not wait for any after each cell.
LAUNCH = f"""import gc, sys
sys.modules.update(dict.fromkeys({(*FORMAT_CHECKERS, "debugpy")}))
gc.disable()
import ctxlab.notebook, ctxlab.analysis.findings, ctxlab.charts.figures, ctxlab.charts.windows, ctxlab.display.explorer
ctxlab.report.opening.hold_sessions()
from ipykernel.kernelapp import launch_new_instance
gc.freeze()
gc.set_threshold(100_000)
gc.enable()
launch_new_instance(outstream_class=None)
"""
OPTIONS = ("--HistoryManager.enabled=False", "--InteractiveShell.cache_size=0", "--Kernel._execute_sleep=0")
LONGEST_SOCKET_FOLDER = 80


class _OwnInterpreter(KernelSpecManager):
    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        return KernelSpec(argv=[sys.executable, "-c", LAUNCH, "-f", "{connection_file}", *OPTIONS], language="python")


class _Client(AsyncKernelClient):
    async def wait_for_ready(self, timeout: float | None = None) -> None:
        """Until both channels answer. The usual client then idles to drain them, which papermill does not need."""
        began = time.monotonic()
        while await self.is_alive() and (timeout is None or time.monotonic() - began < timeout):
            self.kernel_info()
            with suppress(Empty):
                await self.get_shell_msg(timeout=1)
                await self.get_iopub_msg(timeout=0.02)
                return
        raise RuntimeError("the kernel did not start")


@contextmanager
def running_kernel() -> Iterator[KernelManager]:
    """It runs this interpreter in a scratch folder, and none of the user's start-up files."""
    with tempfile.TemporaryDirectory(prefix="ctxlab-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        manager = KernelManager(kernel_spec_manager=_OwnInterpreter(), connection_file=str(folder / "kernel.json"))
        manager.client_factory = _Client
        if os.name == "posix" and len(name) < LONGEST_SOCKET_FOLDER:  # sockets in a private folder, not on a port
            manager.transport, manager.ip = "ipc", str(folder / "socket")
        environment = os.environ | {"IPYTHONDIR": name}
        for variable in ("CTXLAB_CACHE", "CTXLAB_PRICES"):  # the kernel runs in the scratch folder
            if environment.get(variable):
                environment[variable] = str(Path(environment[variable]).expanduser().absolute())
        manager.start_kernel(cwd=name, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        try:
            yield manager
        finally:
            if process := getattr(manager.provisioner, "process", None):  # the manager would poll for its end, slowly
                process.kill()
                process.wait()
            manager.shutdown_kernel(now=True)
