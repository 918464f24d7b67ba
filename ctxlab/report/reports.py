"""Write the report of one session, of many, or of a history."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from ctxlab.errors import TranscriptError
from ctxlab.locations import DEFAULT_SAMPLE, NUMBERING, names_many
from ctxlab.readers.agents import Source
from ctxlab.readers.references import command, digest, naming
from ctxlab.readers.registry import agent_of
from ctxlab.report import notebooks
from ctxlab.report.kernel import Kernel, on_kernels
from ctxlab.report.notebooks import Notebook
from ctxlab.store.files import write_private
from ctxlab.wording import counted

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


def _own_name(name: str, parameters: dict[str, Any]) -> str:
    """So that a plain page never takes the place of one that was meant for sharing."""
    return f"redacted-{name}" if parameters.get("redact") else name


def _prepare() -> None:
    from ctxlab.report import page

    page.prepare()


def _redacted_twin(parameters: dict[str, Any]) -> str | None:
    """The command for the same page without its words."""
    if parameters.get("redact"):
        return None
    words = ["history", *(parameters["paths"] or ()), "--report"] if "paths" in parameters else []
    if session := parameters.get("session"):
        words = ["report", *naming(Source(Path(session), "", parameters["session_id"]))]
    for name in ("since", "until", "project", "agent", "repo", "supporting", "unrelated", "prices"):
        given = parameters.get(name)
        words += [f"--{name}={one}" for one in (given if isinstance(given, list) else [given]) if isinstance(one, str)]
    return command(*words, "--redact")


def _without_parameters(notebook: Any) -> None:
    """papermill records them, and the notebook's own path."""
    notebook.metadata["papermill"] = {"parameters": {"redact": True}}
    for cell in notebook.cells:
        if "injected-parameters" in cell.metadata.get("tags", ()):
            cell.source = "redact = True  # the other parameters are left out"


def _write(request: Request, kernel: Any, title: str, target: Path) -> None:
    from ctxlab.report import page

    kept = {n.path.stem: target.with_suffix(".notebooks") / n.path.name for n in request.notebooks if request.keep}
    for path in kept.values():
        _replaceable(path, rb'\{\s.*"papermill"')
    executed = {n.path.stem: notebooks.execute(n, request.parameters, kernel, request.keep) for n in request.notebooks}
    write_private(target, page.render(executed, title, _redacted_twin(request.parameters)).encode())
    for name, path in kept.items():
        if request.parameters.get("redact"):
            _without_parameters(executed[name])
        write_private(path, json.dumps(executed[name], indent=1).encode())


def _report(request: Request, kernel: Any, output: Path | None, tell: Tell) -> Path:
    from ctxlab.context.options import options_from
    from ctxlab.loading import load_source
    from ctxlab.readers.discovery import resolve

    asked = notebooks.SESSION | request.parameters
    source = resolve(asked["session"] or DEFAULT_SAMPLE, asked["session_id"])
    options = options_from(asked["repo"], asked["supporting"], asked["unrelated"], asked["prices"])
    s = load_source(source, options)  # the kernel finds it cached
    row = s.sessions.row(0, named=True)
    for message in s.unmatched:
        tell(message)
    if row["problems"]:
        tell(f"{source.path}: the report lists {counted(row['problems'], 'problem')} with the log")
    target = _destination(output, f"{file_name(source, row['session_id'], asked['redact'])}.html")
    title = "ctxlab report" if asked["redact"] else f"ctxlab: {row['session_id']}"
    _write(
        request._replace(parameters=asked | {"session": str(source.path), "session_id": source.session}),
        kernel,
        title,
        target,
    )
    return target


@contextmanager
def _one_numbering(paths: list[str], redact: bool = False, **options: Any) -> Iterator[dict[str, Any]]:
    """The variable by which every kernel of a redacted batch gives a name the same number."""
    from ctxlab.loading import load_history
    from ctxlab.store.redaction import Numbering
    from ctxlab.tables.schema import TABLES

    if not redact:
        yield {}
        return
    h = load_history(*paths, **options).without_words(numbering := Numbering())
    for s in h:
        for name in TABLES:
            getattr(s, name)
    numbering.names["page"] = {digest(source): key for key, source in h.sources.items()}
    with TemporaryDirectory(prefix="ctxlab-") as folder:
        Path(folder, "names.json").write_text(json.dumps(numbering.names))
        yield {NUMBERING: str(Path(folder, "names.json"))}


def _batch(names: Sequence[str], request: Request, folder: Path, tell: Tell) -> Path:
    from ctxlab.readers.discovery import find_named
    from ctxlab.report.page import plain_index

    failures: list[TranscriptError] = []
    sources, pages = find_named(names, failures.append), dict[str, str]()
    if not sources:
        raise failures[0] if failures else TranscriptError(f"{names[0]}: holds no transcript")
    folder.mkdir(parents=True, exist_ok=True)
    shared: dict[str, Any] = {
        name: request.parameters[name]
        for name in ("prices", "repo", "supporting", "unrelated", "redact")
        if name in request.parameters
    }
    index, waiting = _destination(folder, _own_name("index.html", shared)), iter(sources)
    paths = list(dict.fromkeys([name for name in names if names_many(name)] + [str(source.path) for source in sources]))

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
        with _one_numbering(paths, **shared) as variables:
            on_kernels(work, _prepare, min(os.cpu_count() or 1, len(sources), MOST_KERNELS), **variables)
            if not pages:
                raise failures[0]
            for failure in failures:
                tell(f"skipped {failure}")
            return write_history(index, shared | {"paths": paths, "pages": pages}, **variables)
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


def write_history(
    output: Path | None,
    parameters: dict[str, Any],
    /,
    keep: bool = False,
    load: Callable[[], object] = tuple,
    **variables: Any,
) -> Path:
    """`load` fills the cache while the kernel starts."""
    request = Request([notebooks.ours("08_history")], parameters, keep)
    target = _destination(output, _own_name("history.html", parameters))
    notebooks.check_parameters(request.notebooks, parameters)
    on_kernels(lambda kernel: _write(request, kernel, "ctxlab: history", target), _prepare, first=load, **variables)
    return target
