"""One spelling for each file, whichever system the transcript came from."""

import posixpath
import re
from collections.abc import Iterable
from functools import lru_cache

from ctxlab.readers.registry import AGENTS


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(filter(None, patterns)))


_DRIVE = re.compile(r"/?([A-Za-z]):(?=/|$)")
_MOUNTED_DRIVE = re.compile(r"(?:/mnt|/cygdrive)?/([A-Za-z])(?=/|$)")  # as Git Bash, WSL and Cygwin spell one
_TEMPORARY = r"^(/private)?/(tmp|var/folders|dev)/|/AppData/Local/Temp/|^\$"
_SCRATCH = _any_of([_TEMPORARY, *(agent.notes for agent in AGENTS.values())])
SAVED_TO = re.compile(r"(?:saved|written) to:? \S*[/\\]([\w-]+\.\w+)")  # where a long output went
_SPILLED = _any_of(agent.saved_outputs for agent in AGENTS.values())
_INSTRUCTIONS = _any_of(agent.instructions for agent in AGENTS.values())


def is_absolute(path: str) -> bool:
    return path.startswith(("/", "~")) or bool(_DRIVE.match(path))


@lru_cache(maxsize=8192)
def resolve(path: str, cwd: str = "") -> str:
    path = path.replace("\\", "/").removeprefix("//?/")
    if cwd and not is_absolute(path):
        path = f"{resolve(cwd)}/{path}"
    if drive := _DRIVE.match(path) or (is_windows(cwd) and _MOUNTED_DRIVE.match(path)):
        path = f"{drive[1].upper()}:{path[drive.end() :]}"
    return posixpath.normpath(path)


def has_suffix(path: str) -> bool:
    """Whether it looks like a file rather than a folder."""
    return "." in path.rpartition("/")[2][1:]


def is_windows(cwd: str) -> bool:
    return bool(_DRIVE.match(cwd.replace("\\", "/")))


def identity(path: str) -> str:
    """Windows ignores case."""
    return path.lower() if path[1:2] == ":" else path


def relative(path: str, root: str) -> str:
    inside = root and identity(path).startswith(identity(root).rstrip("/") + "/")
    return path[len(root.rstrip("/")) + 1 :] if inside else path


def is_scratch(path: str) -> bool:
    """A temporary file or the agent's own notes, given as `relative` spells it: never part of a commit."""
    return is_absolute(path) and bool(_SCRATCH.search(path))


@lru_cache(maxsize=8192)
def is_spilled_output(path: str) -> bool:
    return is_absolute(path) and bool(_SPILLED.search(path))


@lru_cache(maxsize=8192)
def is_instructions(path: str) -> bool:
    return bool(_INSTRUCTIONS.search(path))
