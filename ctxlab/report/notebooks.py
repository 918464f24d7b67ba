"""Choose notebooks, give them their parameters, and run them with papermill."""

import ast
import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ctxlab.errors import TranscriptError
from ctxlab.locations import NOTEBOOKS

OUTPUT_SECONDS = 120  # how long a finished cell's output may take to arrive on a busy machine
# A report passes every parameter, so that a value saved in a notebook cannot change it.
SESSION: dict[str, Any] = {
    "session": None,
    "session_id": None,
    "repo": None,
    "supporting": [],
    "unrelated": [],
    "prices": None,
    "redact": False,
}
HISTORY: dict[str, Any] = dict.fromkeys(("paths", "since", "until", "project", "agent", "prices", "repo"))
HISTORY |= {"supporting": [], "unrelated": []}
PARAMETERS: dict[str, dict[str, Any]] = {
    "00_overview": SESSION,
    "01_input_share": SESSION,
    "02_turn_growth": SESSION | {"turn": None},
    "03_signal_ratio": SESSION | {"turns": None},
    "04_savings": SESSION | {"target": 0.5},
    "05_window_explorer": SESSION | {"call": None, "turn": None},
    "06_compaction": SESSION,
    "07_what_if": SESSION | {"limit": None},
    "08_history": HISTORY | {"target": 0.5, "changed_on": None, "redact": False, "pages": None},
    "09_article": SESSION,
    "10_buried_signal": SESSION | {"pattern": None, "paths": None},
    "11_outcomes": dict.fromkeys(("runs", "outcomes", "second_runs", "second_outcomes", "prices")),
    "12_new_question": SESSION | {"pattern": None},
    "13_other_people": dict.fromkeys(("paths", "prices")),
}
TEXT_PARAMETERS = {*SESSION, *HISTORY, *PARAMETERS["11_outcomes"], "pattern", "changed_on"} - {"redact"}
IN_A_REPORT = list(PARAMETERS)[:8]


class Notebook(NamedTuple):
    path: Path
    given: dict[str, Any]  # what a report passes, unless it is asked to pass something else
    declared: set[str]


def ours(name: str) -> Notebook:
    return Notebook(NOTEBOOKS / f"{name}.ipynb", PARAMETERS[name], set(PARAMETERS[name]))


def _theirs(path: Path) -> Notebook:
    """It gets the session as ours do. Its other parameters keep the values that its author saved."""
    try:
        cells = json.loads(path.read_bytes())["cells"]
        sources = ["".join(cell["source"]) for cell in cells if "parameters" in cell["metadata"].get("tags", ())]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{path}: not a Jupyter notebook") from error
    names = []
    with suppress(SyntaxError):
        names = [node for node in ast.walk(ast.parse("\n".join(sources))) if isinstance(node, ast.Name)]
    return Notebook(path.absolute(), SESSION, {name.id for name in names if isinstance(name.ctx, ast.Store)})


def choose(wanted: Sequence[str]) -> list[Notebook]:
    """Ours by number or name, in their order; then the user's own, by path."""
    available = [name for name, parameters in PARAMETERS.items() if "session" in parameters]
    names, own = set(() if wanted else IN_A_REPORT), []
    for word in wanted:
        if found := [n for n in available if word.zfill(2) in (n, f"{n}.ipynb", *n.split("_", 1))]:
            names.update(found)
        elif word.endswith(".ipynb"):
            own.append(_theirs(Path(word).expanduser()))
        else:
            raise ValueError(f"no notebook {word} about one session; there are {', '.join(available)}")
    return [*(ours(name) for name in available if name in names), *own]


def check_parameters(notebooks: list[Notebook], parameters: dict[str, Any]) -> None:
    known = {name for notebook in notebooks for name in (*notebook.given, *notebook.declared)}
    if unknown := sorted(parameters.keys() - known):
        raise ValueError(f"no chosen notebook has the parameter {unknown[0]}; they have {', '.join(sorted(known))}")
    for notebook in notebooks:
        if parameters.get("redact") and "redact" not in notebook.declared:
            raise ValueError(f"{notebook.path}: has no `redact` parameter, so it could show what --redact must hide")


def with_values(notebook: Notebook, parameters: dict[str, Any]) -> dict[str, Any]:
    asked = {name: value for name, value in parameters.items() if name in notebook.given or name in notebook.declared}
    return notebook.given | asked


def execute(notebook: Notebook, parameters: dict[str, Any], kernel: Any, whole: bool) -> Any:
    """The notebook with its outputs. Unless it is wanted `whole`, ours run without the cells that no page shows."""
    # The steps of papermill.execute_notebook, without writing the notebook out twice, which takes a tenth of a report.
    from papermill import PapermillExecutionError, engines, execute, iorw, parameterize

    cells = iorw.load_notebook_node(str(notebook.path))
    if not whole and notebook.path.parent == NOTEBOOKS:
        cells.cells = [cell for cell in cells.cells if "lab-only" not in cell.metadata.tags]
    logging.getLogger("papermill").setLevel(logging.ERROR)  # it warns of a notebook with no cell of parameters
    values = with_values(notebook, parameters)
    cells = parameterize.parameterize_notebook(cells, values, kernel_name="python3", language="python")
    cells = engines.NBClientEngine.execute_notebook(
        cells, "python3", progress_bar=False, km=kernel, iopub_timeout=OUTPUT_SECONDS
    )
    try:
        execute.raise_for_execution_errors(cells, None)
    except PapermillExecutionError as error:
        cause = error.evalue.partition("\n")[0]
        failed = f"{parameters.get('session', 'the history')}: {notebook.path.name} failed: {error.ename}: {cause}"
        raise TranscriptError(cause if error.ename == "TranscriptError" else failed) from error
    return cells
