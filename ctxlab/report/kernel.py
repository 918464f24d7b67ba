"""The kernel on which papermill runs a report's notebooks."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jupyter_client.client import KernelClient
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from ctxlab.locations import IN_REPORT
from ctxlab.report import FORMAT_CHECKERS

# The kernel loads its libraries while we read the transcript.
OPENING = f"import sys; sys.modules.update(dict.fromkeys({FORMAT_CHECKERS})); import ctxlab.notebook"
OPTIONS = [f"--IPKernelApp.exec_lines={OPENING}", "--IPKernelApp.ignore_cwd=True"]
LONGEST_SOCKET_FOLDER = 80


class _Shared(KernelManager):
    """papermill connects anew for each notebook, and never disconnects from a kernel that it did not start."""

    connected: KernelClient | None = None

    def client(self, **options: Any) -> Any:
        self.disconnect()
        self.connected = super().client(**options)
        return self.connected

    def disconnect(self) -> None:
        if self.connected is not None:
            self.connected.stop_channels()


@contextmanager
def running_kernel() -> Iterator[KernelManager]:
    """It runs this interpreter, whatever kernels are installed, and none of the user's IPython start-up files."""
    with tempfile.TemporaryDirectory(prefix="ctxlab-", ignore_cleanup_errors=True) as folder:
        manager = _Shared(
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            client_class="jupyter_client.asynchronous.AsyncKernelClient",
            connection_file=str(Path(folder, "kernel.json")),
        )
        if os.name == "posix" and len(folder) < LONGEST_SOCKET_FOLDER:  # sockets in a private folder, not on a port
            manager.transport, manager.ip = "ipc", str(Path(folder, "socket"))
        environment = os.environ | {"IPYTHONDIR": folder, IN_REPORT: "1"}
        manager.start_kernel(
            env=environment, extra_arguments=OPTIONS, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        )
        try:
            yield manager
        finally:
            manager.disconnect()
            manager.shutdown_kernel(now=True)
