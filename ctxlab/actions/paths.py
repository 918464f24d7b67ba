"""One spelling for each file, whichever system the transcript came from."""

import posixpath
import re
from functools import lru_cache

_DRIVE = re.compile(r"/?([A-Za-z]):(?=/|$)")
_SCRATCH = re.compile(
    r"^(/private)?/(tmp|var/folders|dev)/|/AppData/Local/Temp/|/\.(claude/(plans|projects)|cursor/projects)/|^\$"
)
_SPILLED = re.compile(r"/(tool-results|agent-tools|hermes-results|terminals)/[^/]+$|/tasks/[^/]+\.output$")
_INSTRUCTIONS = re.compile(r"(^|/)((AGENTS|CLAUDE)\.md$|\.(claude|codex|agents|cursor|hermes)/(skills|plugins)/)")


def is_absolute(path: str) -> bool:
    return path.startswith(("/", "~")) or bool(_DRIVE.match(path))


@lru_cache(maxsize=8192)
def resolve(path: str, cwd: str = "") -> str:
    path = path.replace("\\", "/").removeprefix("//?/")
    if cwd and not is_absolute(path):
        path = f"{resolve(cwd)}/{path}"
    if drive := _DRIVE.match(path):
        path = f"{drive[1].upper()}:{path[drive.end() :]}"
    return posixpath.normpath(path)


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
