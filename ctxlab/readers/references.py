"""How a page or a brief refers to a session: in a command to paste, and in the name of a file."""

import hashlib
import os
import shlex
import shutil
import sys
import sysconfig
from functools import cache
from pathlib import Path

from ctxlab.locations import SAMPLES
from ctxlab.readers.agents import Source


@cache
def _program(anywhere: bool) -> list[str]:
    ours, found = shutil.which("ctxlab", path=sysconfig.get_path("scripts")), shutil.which("ctxlab")
    if ours and found and not anywhere and os.path.realpath(ours) == os.path.realpath(found):
        return ["ctxlab"]
    return [ours] if ours else [sys.executable, "-m", "ctxlab"]


def command(*words: str, anywhere: bool = False) -> str:
    """One that runs this ctxlab in the user's shell, whose PATH lacks it after `make`; or `anywhere`, with any PATH."""
    return shlex.join([*_program(anywhere), *words])


def as_typed(path: str | Path) -> str:
    """The samples' paths are relative, since the notebooks store their outputs."""
    return (
        os.path.relpath(path)
        if Path(path).is_relative_to(SAMPLES.parent)
        else os.path.normpath(Path(path).expanduser().absolute())
    )


def naming(source: Source) -> list[str]:
    """The session among a command's words. A path always works, and an id only in the agents' usual places."""
    return [as_typed(source.path), *(["--session", source.session] if source.session else [])]


def digest(source: Source) -> str:
    return hashlib.sha256(repr(source).encode(errors="replace")).hexdigest()
