"""What a tool call sets out to do, from the agent's own description of its tools."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from ctxlab.readers.content import call_text, mcp_server
from ctxlab.readers.events import (
    Block,
    Intent,
    Other,
    Output,
    Patch,
    Poll,
    Purpose,
    ReadFile,
    Replace,
    Shell,
    WriteFile,
)
from ctxlab.readers.io.values import count, integer, mapping, mappings, sequence, string
from ctxlab.readers.outputs import command_output

# The names that most agents use. An agent's own `Tools` adds to them.
USUAL = {
    "shells": "bash shell",
    "polls": "",
    "reads": "read read_file",
    "edits": "edit write apply_patch",
    "editors": "",
}
PURPOSES: tuple[tuple[Purpose, re.Pattern[str]], ...] = (
    ("delegate", re.compile(r"^(task|agent|subagent|workflow|delegatetask|send(message|input))$|agent$|spawn")),
    ("instructions", re.compile(r"^skill|^toolsearch")),
    ("ask", re.compile(r"^ask|^clarify|^question$|userinput")),
    ("plan", re.compile(r"todo|plan(mode)?$|^task(create|update|list|get)|^memory$|goal$")),
    ("search", re.compile(r"search|grep|glob|find|fetch|list|webextract|^web\.?run$|^ls$")),
)


@lru_cache(maxsize=1024)
def plain_name(tool: str) -> str:
    return re.sub(r"_v\d+$", "", tool).lower().replace("_", "")


@dataclass(frozen=True)
class Tools:
    """An agent's tools by what they do, as names between spaces. Case, underscores and a `_v2` do not matter."""

    shells: str = ""
    polls: str = ""  # they ask for more output from a running command
    reads: str = ""
    edits: str = ""
    editors: str = ""  # one tool both reads and edits
    # Its own names for the arguments command, cwd, handle, path, offset, limit, old_string, new_string, replace_all,
    # content, patch and glob.
    arguments: Mapping[str, str] = field(default_factory=dict)
    cut: str = ""  # a regular expression for the mark that it leaves where it cuts an output

    def __or__(self, other: "Tools") -> "Tools":
        names = {role: f"{getattr(self, role)} {getattr(other, role)}" for role in USUAL}
        cut = "|".join(filter(None, [self.cut, other.cut]))
        return Tools(**names, arguments={**self.arguments, **other.arguments}, cut=cut)

    @cached_property
    def roles(self) -> dict[str, str]:
        return {plain_name(name): role for role in USUAL for name in f"{USUAL[role]} {getattr(self, role)}".split()}

    def _fields(self, arguments: Any) -> dict[str, Any]:
        names = {"file_path": "path", "workdir": "cwd", **self.arguments}
        return {names.get(key, key): value for key, value in reversed(mapping(arguments).items()) if value is not None}

    def _edits(self, path: str, fields: dict[str, Any]) -> tuple[Intent, ...]:
        replacements = tuple(
            Replace(path, old, string(edit.get("new_string")), edit.get("replace_all") is True)
            for edit in map(self._fields, mappings(fields.get("edits")) or [fields])
            if isinstance(old := edit.get("old_string"), str)
        )
        content = fields.get("content")
        return replacements or (WriteFile(path, content if isinstance(content, str) else None),)

    def intents(self, tool: str, arguments: Any) -> tuple[Intent, ...]:
        name, fields = plain_name(tool), self._fields(arguments)
        role, path, cwd = self.roles.get(name), string(fields.get("path")), string(fields.get("cwd"))
        if role == "shells":
            command = fields.get("command")
            return (Shell(shlex.join(map(string, command)) if isinstance(command, list) else string(command), cwd),)
        if role == "polls":
            return (Poll(str(fields.get("handle"))),)
        if role == "reads" and path:
            return (ReadFile(path, integer(fields.get("offset")) or 1, count(fields.get("limit")) or None),)
        if role == "editors" and path:
            return (ReadFile(path),) if fields.get("command") == "view" else self._edits(path, fields)
        if role == "edits" and (patch := string(arguments) or string(fields.get("patch") or fields.get("input"))):
            return (Patch(patch, cwd),)
        if role == "edits" and path:
            return self._edits(path, fields)
        paths = tuple(filter(None, [path, string(fields.get("glob")), *map(string, sequence(fields.get("paths")))]))
        if mcp_server(tool):
            return (Other("search" if PURPOSES[-1][1].search(name.removeprefix("mcp")) else "run", paths),)
        purpose: Purpose = next((found for found, pattern in PURPOSES if pattern.search(name)), "run")
        return (Other(purpose, paths, misread=role is not None),)

    def call(self, tool: str, call_id: str | None, arguments: Any) -> Block:
        text = call_text(tool, arguments)
        return Block("tool_call", text, tool, call_id, self.intents(tool, arguments), server=mcp_server(tool))

    def output(self, text: str) -> Output:
        """What a command printed."""
        return command_output(text, self.cut)
