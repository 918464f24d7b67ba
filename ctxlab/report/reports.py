"""Write the report of one session, of many, or of a history."""

import json
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ctxlab.display.references import digest
from ctxlab.errors import TranscriptError
from ctxlab.locations import SAMPLE, names_many
from ctxlab.readers.agents import Source
from ctxlab.readers.registry import agent_of
from ctxlab.report import notebooks
from ctxlab.report.kernel import Kernel, on_kernels
from ctxlab.report.notebooks import Notebook
from ctxlab.store.files import write_private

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


def _replaceable(path: Path, mark: bytes) -> Path:
    """Only a file that we wrote, whose opening matches the mark, or an empty one."""
    if path.exists():
        with path.open("rb") as file:
            opening = file.read(2**24)
        if opening and not re.match(mark, opening, re.DOTALL):
            raise ValueError(f"{path}: exists and is not from ctxlab, so it will not be replaced")
    return path


def _destination(output: Path | None, name: str) -> Path:
    path = output if output and output.suffix and not output.is_dir() else (output or REPORTS) / name
    return _replaceable(path, rb"<!DOCTYPE html>.{0,2000}<title>ctxlab")


def _prepare() -> None:
    from ctxlab.report import page

    page.prepare()


def _write(request: Request, kernel: Any, title: str, target: Path) -> None:
    from ctxlab.report import page

    kept = {n.path.stem: target.with_suffix(".notebooks") / n.path.name for n in request.notebooks if request.keep}
    for path in kept.values():
        _replaceable(path, rb'\{\s.*"papermill"')
    executed = {n.path.stem: notebooks.execute(n, request.parameters, kernel) for n in request.notebooks}
    write_private(target, page.render(executed, title).encode())
    for name, path in kept.items():
        write_private(path, json.dumps(executed[name], indent=1).encode())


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
    from ctxlab.report.page import plain_index

    failures: list[TranscriptError] = []
    sources, pages = find_named(names, failures.append), dict[str, str]()
    if not sources:
        raise failures[0] if failures else TranscriptError(f"{names[0]}: holds no transcript")
    folder.mkdir(parents=True, exist_ok=True)
    index, waiting = _destination(folder, "index.html"), iter(sources)

    def work(kernel: Kernel) -> None:
        for source in waiting:
            job = request.parameters | {"session": str(source.path), "session_id": source.session}
            try:
                target = _report(request._replace(parameters=job), kernel, folder, lambda _: None)
            except (TranscriptError, ValueError) as error:
                failures.append(TranscriptError(str(error)))
            except Exception as error:  # one session must not cost the others, even if it killed the kernel
                failures.append(TranscriptError(f"{source.path}: no report ({type(error).__name__})"))
                kernel.revive()
            else:
                pages[digest(source)] = target.name
                tell(f"{len(pages)} of {len(sources)}: {target}")
            if kernel.stopped:
                return

    try:
        on_kernels(work, _prepare, min(os.cpu_count() or 1, len(sources), MOST_KERNELS))
        if not pages:
            raise failures[0]
        for failure in failures:
            tell(f"skipped {failure}")
        paths = [name for name in names if names_many(name)] + [str(source.path) for source in sources]
        shared = {name: request.parameters[name] for name in ("prices", "redact") if name in request.parameters}
        return write_history(index, shared | {"paths": list(dict.fromkeys(paths)), "pages": pages})
    except BaseException:
        if pages:
            write_private(index, plain_index(list(pages.values())).encode())
        raise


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
    request = request._replace(parameters=parameters | {"session": names[0]} if names else parameters)
    return on_kernels(lambda kernel: _report(request, kernel, output, tell), _prepare)[0]


def write_history(output: Path | None, parameters: dict[str, Any], keep: bool = False) -> Path:
    request, target = Request([notebooks.ours("08_history")], parameters, keep), _destination(output, "history.html")
    notebooks.check_parameters(request.notebooks, parameters)
    on_kernels(lambda kernel: _write(request, kernel, "ctxlab: history", target), _prepare)
    return target
