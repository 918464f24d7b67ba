"""Codex's tools."""

from ctxlab.readers.tools import Tools

TOOLS = Tools(
    shells="shell_command exec_command exec local_shell container.exec",
    polls="write_stdin wait",
    arguments={"cmd": "command", "session_id": "handle", "cell_id": "handle", "include": "glob"},
    cut=r"…\d+ (?:tokens|chars) truncated…|\[\.\.\. omitted \d+ of \d+ lines \.\.\.\]",
)
