"""Choose notebooks, give them their parameters, and run them with papermill."""

import ast
import json
from collections.abc import Callable, Sequence
from functools import cache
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


def _joined(paths: list[Path], parameters: dict[str, Any]) -> str:
    """The notebooks as one, each with its parameters, so that they share the start of a kernel and of its client."""
    import nbformat
    from papermill.translators import translate_parameters

    cells: list[Any] = []
    for path in paths:
        notebook = json.loads(path.read_bytes())
        notebook["cells"][0]["metadata"]["opens"] = path.stem
        own = {name: value for name, value in parameters.items() if name in declared_parameters(path)}
        for cell in notebook["cells"]:
            cells.append(cell | {"id": f"cell-{len(cells)}"} | ({"outputs": []} if "outputs" in cell else {}))
            if "parameters" in cell["metadata"].get("tags", ()):
                source = translate_parameters("python3", "python", own)
                cells.append(nbformat.v4.new_code_cell(source, metadata={"tags": ["injected-parameters"]}))
    return json.dumps(notebook | {"cells": cells})


def execute(
    paths: list[Path], parameters: dict[str, Any], kernel: Any, scratch: Path, meanwhile: Callable[[], object]
) -> Any:
    """Run the notebooks in order. `meanwhile` is called once the kernel is at work, and we only wait."""
    import papermill

    pending = [meanwhile]

    def started(**_: object) -> None:
        if pending:
            pending.pop()()

    (scratch / "report.ipynb").write_text(_joined(paths, parameters), encoding="utf-8")
    try:
        return papermill.execute_notebook(
            scratch / "report.ipynb", None, progress_bar=False, km=kernel, on_cell_executed=started
        )
    except papermill.PapermillExecutionError as error:
        cause = error.evalue.partition("\n")[0]
        failed = f"{parameters.get('session', 'the history')}: a notebook failed: {cause}"
        raise TranscriptError(cause if error.ename == "TranscriptError" else failed) from error
