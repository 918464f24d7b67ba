"""Cursor's tools, as the model and as the editor name them."""

from ctxlab.readers.tools import Tools

TOOLS = Tools(
    shells="run_terminal_cmd run_terminal_command",
    edits="StrReplace search_replace edit_file MultiEdit EditNotebook Delete delete_file",
    arguments=dict.fromkeys(("targetFile", "target_file", "relativeWorkspacePath"), "path")
    | {
        "working_directory": "cwd",
        "start_line_one_indexed": "offset",
        "contents": "content",
        "include_pattern": "glob",
        "oldString": "old_string",
        "newString": "new_string",
    },
)
