"""The files around an ATIF trajectory: those that it names, the agent's native log, and Harbor's result."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ctxlab.readers.agents import Source
from ctxlab.readers.io.records import first_record
from ctxlab.readers.io.values import Record, compact, mapping, mappings, string

TRIAL_FOLDERS = ("agent", "artifacts")
UNIQUE_ID = 16  # a shorter id may turn up in another log by chance


def is_trajectory(record: Record) -> bool:
    return string(record.get("schema_version")).startswith("ATIF-") and "steps" in record


def results_of(step: Record) -> list[Record]:
    return mappings(mapping(step.get("observation")).get("results"))


def references(step: Record) -> list[Record]:
    return [found for result in results_of(step) for found in mappings(result.get("subagent_trajectory_ref"))]


def located(reference: object, beside: Path) -> Path | None:
    """The file that a reference names, if it is in or under the same folder. A path may be that of a container."""
    name, folder = string(reference), beside.resolve().parent
    for spelling in (name, PurePosixPath(name).name) if name else ():
        for ending in ("", beside.suffix):  # the files may have been compressed together
            try:
                if (path := (folder / f"{spelling}{ending}").resolve()).is_relative_to(folder) and path.is_file():
                    return path
            except (OSError, ValueError):
                continue
    return None


def _named(document: Record) -> Iterator[object]:
    documents = [document]
    for current in documents:
        documents += mappings(current.get("subagent_trajectories"))
        yield current.get("continued_trajectory_ref")
        yield from (found.get("trajectory_path") for s in mappings(current.get("steps")) for found in references(s))


def _native_logs(path: Path, session: str) -> list[Path]:
    """They hold the same calls, so a history that read them too would count each twice."""
    if not path.name.startswith("trajectory.json"):
        return []
    if path.parent.name == "agent":
        files = (file for pattern in ("*", "sessions/**/*") for file in path.parent.glob(pattern))
        return [file for file in files if file.is_file() and not file.name.startswith("trajectory.")]
    logs = path.parent.glob("*.jsonl*") if len(session) >= UNIQUE_ID else ()
    return [file for file in logs if file.is_file() and session in compact(first_record(file))]


def companions(source: Source) -> list[Path]:
    files, native = [source.path], []
    for file in files:
        document = first_record(file)
        native += _native_logs(file, string(document.get("session_id")))
        files += sorted({path for name in _named(document) if (path := located(name, file))} - set(files))
    return [*files[1:], *sorted(native)]


def result_file(source: Source) -> list[Path]:
    result = source.path.parent.with_name("result.json") if source.path.parent.name in TRIAL_FOLDERS else None
    return [result] if result and result.is_file() else []


def task_of(source: Source) -> str | None:
    """A trial's folder is `<task>__<id>`, but a long task's name is cut there, so its result comes first."""
    stated = next((string(first_record(file).get("task_name")) for file in result_file(source)), "")
    folder = source.path.parent
    return stated or (folder.parent.name.rpartition("__")[0] if folder.name in TRIAL_FOLDERS else "") or None
