"""How a page or a brief refers to a session: in a command to paste, and in the name of a file."""

import hashlib
import os
import shlex
import shutil
import sys
import sysconfig

from ctxlab.locations import SAMPLES
from ctxlab.readers.agents import Source


def program() -> list[str]:
    """The words that run this ctxlab in the user's shell. After `make`, its folder is not on the PATH."""
    ours, found = shutil.which("ctxlab", path=sysconfig.get_path("scripts")), shutil.which("ctxlab")
    if ours and found and os.path.realpath(ours) == os.path.realpath(found):
        return ["ctxlab"]
    return [ours] if ours else [sys.executable, "-m", "ctxlab"]


def command(*words: str) -> str:
    return shlex.join([*program(), *words])


def naming(source: Source) -> list[str]:
    """The session among a command's words. A path always works, and an id only in the agents' usual places."""
    path = os.path.relpath(source.path) if source.path.is_relative_to(SAMPLES) else str(source.path)
    return [path, *(["--session", source.session] if source.session else [])]


def digest(source: Source) -> str:
    return hashlib.sha256(repr(source).encode(errors="replace")).hexdigest()
