"""JupyterLab on working copies of the notebooks, so that investigating changes neither the originals nor a report."""

import json
import os
import re
import sys
import zlib
from pathlib import Path
from typing import Any

from ctxlab.locations import NOTEBOOKS
from ctxlab.readers.discovery import describe, resolve
from ctxlab.report.notebooks import PARAMETERS
from ctxlab.report.reports import file_name
from ctxlab.store.files import write_private

LAB, FIRST = Path("lab"), "start_here"


def _pointed(name: str, values: dict[str, Any]) -> bytes:
    """The notebook with these parameters' values in place of its own, and none of the sample's outputs."""
    notebook = json.loads((NOTEBOOKS / f"{name}.ipynb").read_bytes())

    def assigned(line: str) -> str:
        found = re.match(r"(\w+) = .*?(  # .*)?$", line)
        return f"{found[1]} = {values[found[1]]!r}{found[2] or ''}" if found and found[1] in values else line

    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell |= {"outputs": [], "execution_count": None}
        if "parameters" in cell["metadata"].get("tags", ()):
            cell["source"] = "\n".join(map(assigned, "".join(cell["source"]).split("\n")))
    return json.dumps(notebook, indent=1).encode()


def working_copies(session: str | None, parameters: dict[str, Any]) -> Path:
    """Each session has a folder under lab/, and another for other options. A copy that is there is left as it is."""
    options = {name: value for name, value in parameters.items() if name != "session_id"}
    name, own = "sample", dict[str, Any]()
    if session:
        source = resolve(session, parameters.get("session_id"))
        name, own = file_name(source, describe(source)[0]), {"session": str(source.path), "session_id": source.session}
    folder = LAB / (f"{name}-{zlib.crc32(repr(options).encode()):08x}" if options else name)
    values = {name: defaults | options | own for name, defaults in PARAMETERS.items()}
    values[FIRST] = {}
    values["08_history"] |= {"paths": []} if session else {}
    files = {folder / f"{name}.ipynb": _pointed(name, given) for name, given in values.items()}
    for path, content in (files | {folder / ".gitignore": b"*\n"}).items():
        if not path.exists():
            write_private(path, content)
    return folder


def open_lab(folder: Path, options: list[str]) -> None:
    """Its kernels run this interpreter in this folder, so that a relative path means what it does in the shell."""
    from ipykernel.kernelspec import get_kernel_dict

    settings = (folder / ".jupyter").absolute()
    kernel = get_kernel_dict([f"--IPKernelApp.exec_lines=import os; os.chdir({str(Path.cwd())!r})"])
    write_private(settings / "kernels/python3/kernel.json", json.dumps(kernel).encode())
    os.environ["JUPYTER_PATH"] = os.pathsep.join(filter(None, [str(settings), os.environ.get("JUPYTER_PATH")]))
    os.environ["JUPYTERLAB_WORKSPACES_DIR"] = str(settings / "workspaces")  # or another session's tabs would reopen
    first = f"--LabApp.default_url=/lab/tree/{folder.as_posix()}/{FIRST}.ipynb"
    os.execv(sys.executable, [sys.executable, "-P", "-m", "jupyterlab", first, *options])
