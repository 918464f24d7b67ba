"""OpenCode."""

import os
from collections.abc import Iterator
from pathlib import Path

from ctxlab.readers.agents import Agent, folder_from
from ctxlab.readers.opencode import stores
from ctxlab.readers.opencode.tools import TOOLS


def usual_files() -> Iterator[Path]:
    folder = folder_from("XDG_DATA_HOME", Path.home() / ".local/share") / "opencode"
    yield from sorted(folder.glob("opencode*.db"))
    if (named := folder / os.environ.get("OPENCODE_DB", "")).is_file():
        yield named


AGENT = Agent(
    "opencode",
    "OpenCode",
    (stores.STORE, stores.STORE_2, stores.EXPORT),
    usual_files,
    toolset=TOOLS,
    tools="bash read edit write apply_patch grep glob task todowrite webfetch skill",
    notes=r"/opencode/plans/",
    saved_outputs=r"/opencode/tool-output/[^/]+$",
    instructions=r"(^|/)\.opencode/(skills?|agents?)/",
    new_session="/new",
    compact="/compact",
)
