"""Choose notebooks, give them their parameters, and run them with papermill."""

import ast
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ctxlab.errors import TranscriptError
from ctxlab.locations import NOTEBOOKS

HISTORY = "08_history"


def choose(wanted: Sequence[str]) -> list[Path]:
    """By number or name; by default, all that are about one session."""
    available = [path for path in sorted(NOTEBOOKS.glob("[0-9]*.ipynb")) if path.stem != HISTORY]
    for name in wanted:
        if not any(_is_named(path, name) for path in available):
            raise ValueError(f"no notebook {name} about one session; there are {', '.join(p.stem for p in available)}")
    return [path for path in available if not wanted or any(_is_named(path, name) for name in wanted)]


def _is_named(path: Path, name: str) -> bool:
    return name.zfill(2) in (path.name, path.stem, *path.stem.split("_", 1))


def declared_parameters(path: Path) -> set[str]:
    cells = json.loads(path.read_bytes())["cells"]
    source = "".join(next(cell["source"] for cell in cells if "parameters" in cell["metadata"].get("tags", ())))
    return {
        node.id
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }


def check_parameters(paths: list[Path], parameters: dict[str, Any]) -> None:
    known = set().union(*map(declared_parameters, paths))
    if unknown := sorted(parameters.keys() - known):
        raise ValueError(f"no chosen notebook has the parameter {unknown[0]}; they have {', '.join(sorted(known))}")


def execute(paths: list[Path], parameters: dict[str, Any], kernel: Any, scratch: Path, subject: str) -> Any:
    """The notebooks, run one after another as one, so that they share a kernel's start."""
    import nbformat
    import papermill
    from papermill.iorw import load_notebook_node
    from papermill.parameterize import parameterize_notebook

    cells = []
    for path in paths:
        own = {name: value for name, value in parameters.items() if name in declared_parameters(path)}
        notebook = parameterize_notebook(load_notebook_node(str(path)), own)
        notebook.cells[0].metadata["opens"] = path.stem
        cells += notebook.cells
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
        if cell.cell_type == "code":
            cell.outputs = []
    notebook.cells = cells
    nbformat.write(notebook, scratch / "report.ipynb")
    try:
        return papermill.execute_notebook(scratch / "report.ipynb", None, progress_bar=False, km=kernel)
    except papermill.PapermillExecutionError as error:
        cause = error.evalue.partition("\n")[0]
        raise TranscriptError(
            cause if error.ename == "TranscriptError" else f"{subject}: a notebook failed: {cause}"
        ) from error
