"""Write the report of one session, of many, or of a history."""

import json
import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from ctxlab.display.references import digest
from ctxlab.errors import TranscriptError
from ctxlab.locations import SAMPLE, names_many
from ctxlab.readers.agents import Source
from ctxlab.readers.registry import agent_of
from ctxlab.report import notebooks
from ctxlab.report.kernel import running_kernel
from ctxlab.report.notebooks import Notebook

REPORTS = Path("reports")
MOST_KERNELS = 8
Tell = Callable[[str], None]


class Request(NamedTuple):
    """What to put on a page."""

    notebooks: list[Notebook]
    parameters: dict[str, Any]
    keep: bool  # write the executed notebooks beside it


def file_name(source: Source, session_id: str, redact: bool = False) -> str:
    if redact:
        return f"redacted-{digest(source)[:8]}"
    return f"{agent_of(source).name}-{re.sub(r'[^A-Za-z0-9_-]', '_', session_id)[:18]}-{digest(source)[:4]}"


def _destination(output: Path | None, name: str) -> Path:
    path = output if output and output.suffix and not output.is_dir() else (output or REPORTS) / name
    if path.exists() and path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{path}: exists and is not a page, so the report will not replace it")
    return path


def _write(request: Request, kernel: Any, title: str, target: Path) -> None:
    from ctxlab.report import page
    from ctxlab.store.cache import write_private

    with ThreadPoolExecutor(1) as background:
        background.submit(page.prepare)
        executed = {n.path.stem: notebooks.execute(n, request.parameters, kernel) for n in request.notebooks}
    write_private(target, page.render(executed, title).encode())
    for name, notebook in executed.items() if request.keep else ():
        write_private(target.with_suffix(".notebooks") / f"{name}.ipynb", json.dumps(notebook, indent=1).encode())


def _report(request: Request, kernel: Any, output: Path | None, tell: Tell) -> Path:
    from ctxlab.context.options import options_from
    from ctxlab.readers.discovery import resolve
    from ctxlab.session import load_source

    asked = notebooks.SESSION | request.parameters
    source = resolve(asked["session"] or SAMPLE, asked["session_id"])
    options = options_from(asked["repo"], asked["supporting"], asked["unrelated"], asked["prices"])
    row = load_source(source, options).sessions.row(0, named=True)  # the kernel finds it cached
    if row["problems"]:
        tell(f"{source.path}: the report lists {row['problems']} skipped or doubted")
    target = _destination(output, f"{file_name(source, row['session_id'], asked['redact'])}.html")
    title = "ctxlab report" if asked["redact"] else f"ctxlab: {row['session_id']}"
    _write(
        request._replace(parameters=asked | {"session": str(source.path), "session_id": source.session}),
        kernel,
        title,
        target,
    )
    return target


def _batch(names: Sequence[str], request: Request, folder: Path, tell: Tell) -> Path:
    from ctxlab.readers.discovery import find_named

    failures: list[TranscriptError] = []
    sources, pages = find_named(names, failures.append), dict[str, str]()
    if not sources:
        raise failures[0] if failures else TranscriptError(f"{names[0]}: holds no transcript")
    waiting: SimpleQueue[Source] = SimpleQueue()
    for source in sources:
        waiting.put(source)

    def work() -> None:
        while not waiting.empty():
            with running_kernel() as kernel, suppress(Empty):
                while True:
                    source = waiting.get_nowait()
                    job = request.parameters | {"session": str(source.path), "session_id": source.session}
                    try:
                        target = _report(request._replace(parameters=job), kernel, folder, lambda _: None)
                    except TranscriptError as error:
                        failures.append(error)
                    except Exception as error:  # one session must not cost the others, even if it killed the kernel
                        failures.append(TranscriptError(f"{job['session']}: no report ({type(error).__name__})"))
                        break
                    else:
                        pages[digest(source)] = target.name
                        tell(f"{len(pages)} of {len(sources)}: {target}")

    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor() as pool:
        for worker in [pool.submit(work) for _ in range(min(os.cpu_count() or 1, len(sources), MOST_KERNELS))]:
            worker.result()
    if not pages:
        raise failures[0]
    for failure in failures:
        tell(f"skipped {failure}")
    paths = [name for name in names if names_many(name)] + [str(source.path) for source in sources]
    shared = {name: request.parameters[name] for name in ("prices", "redact") if name in request.parameters}
    return write_history(folder / "index.html", shared | {"paths": list(dict.fromkeys(paths)), "pages": pages})


def write_report(
    names: Sequence[str],
    output: Path | None,
    chosen: Sequence[str],
    parameters: dict[str, Any],
    tell: Tell,
    keep: bool = False,
) -> Path:
    """One page for one session. A folder, a glob or several names give a page each, and an index, which is returned."""
    request = Request(notebooks.choose(chosen), parameters, keep)
    notebooks.check_parameters(request.notebooks, parameters)
    if len(names) > 1 or any(map(names_many, names)):
        return _batch(names, request, output or REPORTS, tell)
    with running_kernel() as kernel:
        named = parameters | {"session": names[0]} if names else parameters
        return _report(request._replace(parameters=named), kernel, output, tell)


def write_history(output: Path | None, parameters: dict[str, Any], keep: bool = False) -> Path:
    request, target = Request([notebooks.ours("08_history")], parameters, keep), _destination(output, "history.html")
    notebooks.check_parameters(request.notebooks, parameters)
    with running_kernel() as kernel:
        _write(request, kernel, "ctxlab: history", target)
    return target
