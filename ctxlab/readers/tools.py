"""What a named tool sets out to do. The agents' tools differ in little but spelling, so one table serves all."""

import re
import shlex
from functools import lru_cache
from typing import Any

from ctxlab.readers.content import call_text, mcp_server
from ctxlab.readers.events import Block, Intent, Other, Patch, Poll, Purpose, ReadFile, Replace, Shell, WriteFile
from ctxlab.readers.io.values import count, integer, mapping, mappings, sequence, string

# Names are in lower case, without underscores or a version suffix.
SHELLS = {"bash", "powershell", "shell", "shellcommand", "execcommand", "exec", "terminal", "localshell"}
SHELLS |= {"container.exec", "runterminalcmd", "runterminalcommand", "runshellcommand", "executebash"}
POLLS = {"writestdin", "wait", "bashoutput", "taskoutput", "process"}
READS = {"read", "readfile"}
EDITS = {"edit", "multiedit", "strreplace", "searchreplace", "patch", "applypatch", "editfile", "write", "writefile"}
EDITS |= {"notebookedit", "editnotebook", "delete", "deletefile", "replace"}
EDITORS = {"strreplaceeditor", "strreplacebasededittool", "fileeditor"}  # one tool both reads and edits
PURPOSES: tuple[tuple[Purpose, re.Pattern[str]], ...] = (
    ("delegate", re.compile(r"^(task|agent|subagent|workflow|delegatetask|send(message|input))$|agent$|spawn")),
    ("instructions", re.compile(r"^skill|^toolsearch")),
    ("ask", re.compile(r"^ask|^clarify|userinput")),
    ("plan", re.compile(r"todo|plan(mode)?$|^task(create|update|list|get)|^memory$|goal$")),
    ("search", re.compile(r"search|grep|glob|find|fetch|list|webextract|^web\.?run$|^ls$")),
)
_PATH_KEYS = ("file_path", "path", "targetFile", "target_file", "relativeWorkspacePath", "notebook_path", "filePath")
_GLOB_KEYS = ("glob", "include", "file_glob", "include_pattern")
_HANDLE_KEYS = ("session_id", "sessionId", "cell_id", "bash_id", "task_id")


@lru_cache(maxsize=1024)
def plain_name(tool: str) -> str:
    return re.sub(r"_v\d+$", "", tool).lower().replace("_", "")


def _first(arguments: dict[str, Any], *keys: str) -> Any:
    for key in keys:
        if (value := arguments.get(key)) is not None:
            return value
    return None


def _edits(path: str, arguments: dict[str, Any]) -> tuple[Intent, ...]:
    replacements = tuple(
        Replace(
            path,
            old,
            string(_first(edit, "new_string", "newText", "newString", "new_str")),
            edit.get("replace_all") is True,
        )
        for edit in mappings(arguments.get("edits")) or [arguments]
        if isinstance(old := _first(edit, "old_string", "oldText", "oldString", "old_str"), str)
    )
    content = _first(arguments, "content", "contents", "file_text")
    return replacements or (WriteFile(path, content if isinstance(content, str) else None),)


def intents(tool: str, arguments: Any) -> tuple[Intent, ...]:
    name, fields = plain_name(tool), mapping(arguments)
    path = string(_first(fields, *_PATH_KEYS))
    cwd = string(_first(fields, "workdir", "cwd", "working_directory"))
    if name in SHELLS:
        command = _first(fields, "cmd", "command")
        return (Shell(shlex.join(map(string, command)) if isinstance(command, list) else string(command), cwd),)
    if name in POLLS:
        return (Poll(str(_first(fields, *_HANDLE_KEYS))),)
    if name in READS and path:
        start = integer(_first(fields, "offset", "start_line_one_indexed")) or 1
        return (ReadFile(path, start, count(fields.get("limit")) or None),)
    if name in EDITORS and path:
        return (ReadFile(path),) if fields.get("command") == "view" else _edits(path, fields)
    if name in EDITS:
        patch = string(arguments) or string(_first(fields, "input", "patch"))
        if patch:
            return (Patch(patch, cwd),)
        if path:
            return _edits(path, fields)
    paths = tuple(
        filter(None, [path, string(_first(fields, *_GLOB_KEYS)), *map(string, sequence(fields.get("paths")))])
    )
    if mcp_server(tool):
        return (Other("search" if PURPOSES[-1][1].search(name.removeprefix("mcp")) else "run", paths),)
    return (Other(next((purpose for purpose, pattern in PURPOSES if pattern.search(name)), "run"), paths),)


def call_block(tool: str, call_id: str | None, arguments: Any) -> Block:
    text = call_text(tool, arguments)
    return Block("tool_call", text, tool, call_id, intents(tool, arguments), server=mcp_server(tool))
