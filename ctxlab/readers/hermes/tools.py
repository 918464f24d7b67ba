"""Hermes's tools."""

from ctxlab.readers.tools import Tools

TOOLS = Tools(
    shells="terminal",
    polls="process",
    edits="patch write_file",
    arguments={"session_id": "handle", "file_glob": "glob"},
    cut=r"\.\.\. \[OUTPUT TRUNCATED[^\]\n]*\] \.\.\.",
)
