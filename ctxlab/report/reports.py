"""Write the report of one session, of many, or of a history."""

import hashlib
import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from ctxlab.errors import TranscriptError
from ctxlab.locations import NOTEBOOKS, SAMPLE, names_many
from ctxlab.report import notebooks
from ctxlab.report.kernel import running_kernel

REPORTS = Path("reports")
LOADING = ("session", "session_id", "repo", "supporting", "unrelated", "prices", "redact")
MOST_KERNELS = 8
Tell = Callable[[str], None]


def _absolute(parameters: dict[str, Any]) -> dict[str, Any]:
    """A kernel runs in a folder of its own."""
    paths = {key: value for key in ("repo", "prices") if isinstance(value := parameters.get(key), str)}
    return parameters | {key: str(Path(value).expanduser().absolute()) for key, value in paths.items()}


def _file_name(row: dict[str, Any], source: object, redact: bool) -> str:
    digest = hashlib.sha256(repr(source).encode(errors="replace")).hexdigest()
    if redact:
        return f"redacted-{digest[:8]}.html"
    return f"{row['agent']}-{re.sub(r'[^A-Za-z0-9_-]', '_', row['session_id'])[:18]}-{digest[:4]}.html"


def _destination(output: Path | None, name: str) -> Path:
    path = output if output and output.suffix and not output.is_dir() else (output or REPORTS) / name
    if path.exists() and path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{path}: exists and is not a page, so the report will not replace it")
    return path


def _write(paths: list[Path], parameters: dict[str, Any], kernel: Any, title: str, target: Path) -> None:
    from ctxlab.report import page
    from ctxlab.store.cache import write_private

    notebook = notebooks.joined(paths, parameters)
    with ThreadPoolExecutor(1) as background:
        background.submit(page.prepare)
        cells = notebooks.execute(notebook, kernel, parameters.get("session", "the history"))
    write_private(target, page.render(cells, title).encode())


def _report(
    paths: list[Path], parameters: dict[str, Any], kernel: Any, output: Path | None, tell: Tell
) -> tuple[Path, dict[str, Any]]:
    from ctxlab.readers.discovery import resolve
    from ctxlab.report.opening import open_session

    source = resolve(parameters.get("session") or SAMPLE, parameters.get("session_id"))
    parameters = parameters | {"session": str(source.path), "session_id": source.session}
    s = open_session(**{key: parameters[key] for key in LOADING if key in parameters})  # the kernel finds it cached
    row, redact = s.sessions.row(0, named=True), bool(parameters.get("redact"))
    if row["problems"]:
        tell(f"{source.path}: the report lists {row['problems']} skipped or doubted")
    target = _destination(output, _file_name(row, source, redact))
    _write(paths, parameters, kernel, "ctxlab report" if redact else f"ctxlab: {row['session_id']}", target)
    return target, row


def _batch(names: Sequence[str], paths: list[Path], parameters: dict[str, Any], folder: Path, tell: Tell) -> Path:
    from ctxlab.readers.discovery import find_named
    from ctxlab.report.page import index
    from ctxlab.store.cache import write_private

    failures: list[TranscriptError] = []
    sources, pages = find_named(names, failures.append), []
    if not sources:
        raise failures[0] if failures else TranscriptError(f"{names[0]}: holds no transcript")
    waiting: SimpleQueue[dict[str, Any]] = SimpleQueue()
    for source in sources:
        waiting.put(parameters | {"session": str(source.path), "session_id": source.session})

    def work() -> None:
        while not waiting.empty():
            with running_kernel() as kernel, suppress(Empty):
                while True:
                    job = waiting.get_nowait()
                    try:
                        target, row = _report(paths, job, kernel, folder, lambda _: None)
                    except TranscriptError as error:
                        failures.append(error)
                    except Exception as error:  # one session must not cost the others, even if it killed the kernel
                        failures.append(TranscriptError(f"{job['session']}: no report ({type(error).__name__})"))
                        break
                    else:
                        pages.append((target.name, row))
                        tell(f"{len(pages)} of {len(sources)}: {target}")

    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor() as pool:
        for worker in [pool.submit(work) for _ in range(min(os.cpu_count() or 1, len(sources), MOST_KERNELS))]:
            worker.result()
    if not pages:
        raise failures[0]
    for failure in failures:
        tell(f"skipped {failure}")
    skipped = ["a session"] * len(failures) if parameters.get("redact") else sorted(map(str, failures))
    write_private(folder / "index.html", index(pages, skipped).encode())
    return folder / "index.html"


def write_report(
    names: Sequence[str], output: Path | None, chosen: Sequence[str], parameters: dict[str, Any], tell: Tell
) -> Path:
    """One page for one session. A folder, a glob or several names give a page each, and an index, which is returned."""
    paths, parameters = notebooks.choose(chosen), _absolute(parameters)
    notebooks.check_parameters(paths, parameters)
    if len(names) > 1 or any(map(names_many, names)):
        return _batch(names, paths, parameters, output or REPORTS, tell)
    with running_kernel() as kernel:
        return _report(paths, parameters | ({"session": names[0]} if names else {}), kernel, output, tell)[0]


def write_history(output: Path | None, parameters: dict[str, Any]) -> Path:
    paths, target = [NOTEBOOKS / f"{notebooks.HISTORY}.ipynb"], _destination(output, "history.html")
    notebooks.check_parameters(paths, parameters)
    with running_kernel() as kernel:
        _write(paths, _absolute(parameters), kernel, "ctxlab: history", target)
    return target
