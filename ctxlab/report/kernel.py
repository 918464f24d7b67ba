"""A private kernel for the report, started early so that it loads its libraries while we read the transcript."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# JupyterLab installs rfc3987_syntax, which jsonschema then spends seconds loading for a check that we never use.
SKIP_IRI_CHECKS = "import sys; sys.modules.setdefault('rfc3987_syntax', None)"
LAUNCH = f"""{SKIP_IRI_CHECKS}
import gc
gc.disable()
import ctxlab.notebook
from ipykernel.kernelapp import launch_new_instance
gc.freeze()
gc.set_threshold(100_000)
gc.enable()
launch_new_instance()
"""
LONGEST_SOCKET_FOLDER = 80


@contextmanager
def running_kernel() -> Iterator[tuple[Any, Path]]:
    """The kernel's manager, and a scratch folder. It runs this interpreter, and none of the user's start-up files."""
    from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
    from jupyter_client.manager import KernelManager

    class OwnInterpreter(KernelSpecManager):
        def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
            arguments = ["-f", "{connection_file}", "--HistoryManager.enabled=False", "--InteractiveShell.cache_size=0"]
            return KernelSpec(argv=[sys.executable, "-c", LAUNCH, *arguments], language="python")

    with tempfile.TemporaryDirectory(prefix="ctxlab-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        manager = KernelManager(kernel_spec_manager=OwnInterpreter(), connection_file=str(folder / "kernel.json"))
        manager.client_class = "jupyter_client.asynchronous.AsyncKernelClient"
        if os.name == "posix" and len(name) < LONGEST_SOCKET_FOLDER:  # sockets in a private folder, not on a port
            manager.transport, manager.ip = "ipc", str(folder / "socket")
        environment = os.environ | {"IPYTHONDIR": name}
        for variable in ("CTXLAB_CACHE", "CTXLAB_PRICES"):  # the kernel runs in the scratch folder
            if environment.get(variable):
                environment[variable] = str(Path(environment[variable]).expanduser().absolute())
        manager.start_kernel(cwd=name, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        try:
            yield manager, folder
        finally:
            manager.shutdown_kernel(now=True)
