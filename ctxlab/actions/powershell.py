"""A PowerShell script as pipelines, with its cmdlets put as the Unix commands that do the same."""

import re
from functools import cache

import tree_sitter_powershell
from tree_sitter import Language, Node, Parser

from ctxlab.actions.bash import MAX_PIPELINES, source
from ctxlab.actions.steps import UNKNOWN, Command, Pipeline

# It starts at the hyphen, since a search is far faster for a pattern that begins with a fixed character.
CMDLET = re.compile(
    r"-(?i:(?<=\bGet-)(Content|ChildItem)|(?<=\bSelect-)(Object|String)|(?<=\bSet-)(Location|Content))\b"
)
RENAMED = {
    "select-string": "grep",
    "sls": "grep",
    "get-childitem": "ls",
    "gci": "ls",
    "dir": "ls",
    "set-location": "cd",
    "push-location": "pushd",
    "pop-location": "popd",
    "write-output": "echo",
    "write-host": "echo",
    "remove-item": "rm",
    "out-string": "cat",
}
SWITCHES = {"raw", "force", "wait", "nonewline", "recurse", "append"}
_RANGE = re.compile(r"\[\s*(\d{1,9})\s*\.\.\s*(\d{1,9})\s*\]$|\(?(\d{1,9})\.\.(\d{1,9})\)?$")


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_powershell.language()))


def _word(node: Node) -> str:
    text = source(node).strip()
    if text[:1] == "'" and text.count("'") == 2:
        return text[1:-1]
    text = text[1:-1] if text[:1] == '"' and text.count('"') == 2 else text
    return UNKNOWN if "$" in text else text


def _parameters(words: list[str]) -> tuple[dict[str, str], list[str]]:
    named, positional, rest = {}, [], iter(words)
    for word in rest:
        if word.startswith("-"):
            named[word[1:].lower()] = "" if word[1:].lower() in SWITCHES else next(rest, "")
        else:
            positional.append(word)
    paths = [named[key] for key in ("path", "literalpath", "filepath") if key in named] or positional[:1]
    return named, [path.strip(" '\"") for joined in paths for path in joined.split(",")]


def _slice(text: str) -> list[Command]:
    """Indexes count from 0."""
    found = _RANGE.search(text)
    first, last = [int(n) + 1 for n in found.groups() if n] if found else (0, 0)
    return [Command(["sed", "-n", f"{first},{last}p" if found else "/?/p"])]


def _selection(named: dict[str, str]) -> list[Command]:
    commands = _slice(named["index"]) if "index" in named else []
    if named.get("skip", "").isdecimal():
        commands.append(Command(["tail", "-n", f"+{int(named['skip']) + 1}"]))
    for program, keys in (("head", ("totalcount", "first", "head")), ("tail", ("tail", "last"))):
        commands += [Command([program, "-n", named[key]]) for key in keys if key in named]
    return commands


def _commands(node: Node) -> list[Command]:
    name = source(node.child_by_field_name("command_name"))
    elements = node.child_by_field_name("command_elements")
    words = [_word(e) for e in (elements.named_children if elements else ()) if e.type != "command_argument_sep"]
    named, paths = _parameters(words)
    program = name.lower()
    if program in ("get-content", "gc", "cat", "type"):
        return [Command(["cat", *paths]), *_selection(named)]
    if program in ("select-object", "select"):
        return _selection(named)
    if program in ("set-content", "add-content", "out-file"):
        return [Command(["tee", *paths])]
    if program in RENAMED:
        return [Command([RENAMED[program], *(words if RENAMED[program] == "echo" else paths)])]
    return [Command([name, *(word for word in words if not word.startswith("2>"))])]


class _Walk:
    def __init__(self) -> None:
        self.pipelines: list[Pipeline] = []
        self.variables: dict[str, list[Command]] = {}

    def value(self, node: Node) -> list[Command]:
        """The commands whose output an expression stands for."""
        if node.type == "command":
            return _commands(node)
        if node.type == "variable":
            return list(self.variables.get(source(node).lower(), []))
        if node.type == "element_access":
            whole = self.value(node.named_children[0])
            return whole and whole + _slice(source(node))
        return [command for child in node.named_children for command in self.value(child)]

    def visit(self, node: Node) -> None:
        if node.type == "assignment_expression":
            self.variables[source(node.named_children[0]).strip().lower()] = self.value(node.named_children[-1])
        elif node.type == "pipeline_chain":
            if len(self.pipelines) < MAX_PIPELINES:
                self.pipelines.append(Pipeline(self.value(node) or [Command([UNKNOWN])], guards_rest=False))
        else:
            for child in node.named_children:
                self.visit(child)


def parse_powershell(script: str) -> list[Pipeline]:
    walk = _Walk()
    walk.visit(_parser().parse(f"{script}\n".encode()).root_node)
    if walk.pipelines:
        walk.pipelines[-1].guards_rest = True
    return walk.pipelines
