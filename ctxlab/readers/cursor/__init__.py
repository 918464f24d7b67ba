"""Cursor: its command line, its editor, and the transcripts that both write."""

from collections.abc import Iterator
from pathlib import Path

from ctxlab.readers.agents import Agent, folder_from
from ctxlab.readers.cursor import cli, editor, transcripts
from ctxlab.readers.cursor.tools import TOOLS


def usual_files() -> Iterator[Path]:
    home = Path.home()
    settings = folder_from("XDG_CONFIG_HOME", home / ".config")
    for folder in (folder_from("CURSOR_CONFIG_DIR", settings / "cursor"), home / ".cursor"):
        yield from sorted(folder.glob("chats/*/*/store.db"))
    for folder in (settings, folder_from("APPDATA", home / "AppData/Roaming"), home / "Library/Application Support"):
        yield from folder.glob("Cursor/User/globalStorage/state.vscdb")
    for pattern in ("*.jsonl", "*/*.jsonl", "*.txt"):
        yield from sorted((home / ".cursor/projects").glob(f"*/agent-transcripts/{pattern}"))


AGENT = Agent(
    "cursor",
    "Cursor",
    (cli.FORMAT, editor.FORMAT, editor.OLD_FORMAT, transcripts.LINES, transcripts.TEXT),
    usual_files,
    toolset=TOOLS,
    tools="Read Write StrReplace Shell Grep Glob",
    notes=r"/\.cursor/projects/",
    saved_outputs=r"/(agent-tools|terminals)/[^/]+$",
    instructions=r"(^|/)\.cursor/(skills|plugins)/",
    new_session="a new chat",
    compact="/summarize",
)
