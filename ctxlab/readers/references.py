"""How a page refers to a session: in a command to paste, and in the name of a file."""

import hashlib
import os
import shlex

from ctxlab.locations import SAMPLES
from ctxlab.readers.agents import Source


def arguments(source: Source) -> str:
    """A path always works, where an id works only in the agents' usual places."""
    path = os.path.relpath(source.path) if source.path.is_relative_to(SAMPLES) else str(source.path)
    return shlex.join([path, *(["--session", source.session] if source.session else [])])


def digest(source: Source) -> str:
    return hashlib.sha256(repr(source).encode(errors="replace")).hexdigest()
