"""Claude Code's tools."""

from ctxlab.readers.tools import Tools

TOOLS = Tools(
    shells="PowerShell",
    polls="BashOutput TaskOutput",
    edits="MultiEdit NotebookEdit",
    arguments={"notebook_path": "path", "bash_id": "handle", "task_id": "handle", "include": "glob"},
    cut=r"\.\.\. \[\d+ (?:lines|characters) truncated\] \.\.\.",
)
