"""Choose notebooks, give them their parameters, and run them with papermill."""

import ast
import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from ctxlab.errors import TranscriptError
from ctxlab.locations import NOTEBOOKS

HISTORY = "08_history"
OUTPUT_SECONDS = 120  # how long a finished cell's output may take to arrive on a busy machine


def choose(wanted: Sequence[str]) -> list[Path]:
    """By number or name; by default, all that are about one session."""
    available = [path for path in sorted(NOTEBOOKS.glob("[0-9]*.ipynb")) if path.stem != HISTORY]
    for name in wanted:
        if not any(_is_named(path, name) for path in available):
            raise ValueError(f"no notebook {name} about one session; there are {', '.join(p.stem for p in available)}")
    return [path for path in available if not wanted or any(_is_named(path, name) for name in wanted)]


def _is_named(path: Path, name: str) -> bool:
    return name.zfill(2) in (path.name, path.stem, *path.stem.split("_", 1))


@cache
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


@cache
def _papermill() -> Any:
    """papermill loads pyarrow and numpy only to read notebooks from Hadoop, so that part is hidden meanwhile."""
    hidden = sys.modules.setdefault("pyarrow.fs", None) is None  # type: ignore[arg-type]
    try:
        import papermill
    finally:
        if hidden:
            sys.modules.pop("pyarrow.fs", None)
    return papermill


def _shows_nothing(cell: dict[str, Any]) -> bool:
    """The cell only imports and assigns."""
    with suppress(SyntaxError):
        quiet = ast.Import | ast.ImportFrom | ast.Assign
        return cell["cell_type"] == "code" and all(isinstance(node, quiet) for node in ast.parse(cell["source"]).body)
    return False


def _cells(path: Path, parameters: dict[str, Any]) -> list[dict[str, Any]]:
    """With the parameters set. Cells that show nothing join the next, as a trip to the kernel costs more than they."""
    own = {name: value for name, value in parameters.items() if name in declared_parameters(path)}
    cells: list[dict[str, Any]] = []
    for cell in json.loads(path.read_bytes())["cells"]:
        cell["source"], tags = "".join(cell["source"]), cell["metadata"].setdefault("tags", [])
        if "parameters" in tags:
            cell["source"] += "\n" + _papermill().translators.translate_parameters("python3", "python", own)
        if cell["cell_type"] == "code":
            cell["outputs"] = []
            if cells and not cell["source"].startswith("%%") and _shows_nothing(cells[-1]):
                cell["source"] = f"{cells.pop()['source']}\n{cell['source']}"
        cells.append(cell)
    cells[0]["metadata"]["opens"] = path.stem
    return cells


def joined(paths: list[Path], parameters: dict[str, Any]) -> Any:
    """The notebooks as one, each with its parameters."""
    import nbformat

    cells = [cell for path in paths for cell in _cells(path, parameters)]
    return nbformat.from_dict({"nbformat": 4, "nbformat_minor": 4, "metadata": {"papermill": {}}, "cells": cells})


def execute(notebook: Any, kernel: Any, subject: str) -> list[Any]:
    """The cells with their outputs. papermill.execute_notebook would also check, copy and write out all of them."""
    engine = _papermill().engines.NBClientEngine
    executed = engine.execute_notebook(notebook, "python3", progress_bar=False, km=kernel, iopub_timeout=OUTPUT_SECONDS)
    for output in (output for cell in executed.cells for output in cell.get("outputs", ())):
        if output.output_type == "error":
            cause = output.evalue.partition("\n")[0]
            failed = f"{subject}: a notebook failed: {cause}"
            raise TranscriptError(cause if output.ename == "TranscriptError" else failed)
    return list(executed.cells)
