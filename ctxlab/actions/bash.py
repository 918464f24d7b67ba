"""A shell script as pipelines of simple commands. Nothing is run: only literal words are known."""

import re
from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from ctxlab.actions.steps import UNKNOWN, Command, Pipeline

MAX_PIPELINES = 500
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_QUOTED_ESCAPE = re.compile(r'\\(["\\$`])|\\\n')
_SKIPPED = {"comment", "function_definition", "test_command"}


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def source(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node is not None and node.text else ""


def interpret_escapes(text: str) -> str:
    return _ESCAPE.sub(lambda match: {"n": "\n", "t": "\t"}.get(match[1], match[1]), text)


class _Walk:
    def __init__(self) -> None:
        self.pipelines: list[Pipeline] = []
        self.variables: dict[str, str] = {"HOME": "~", "PWD": "."}
        self.unseen: list[str] = []

    def word(self, node: Node) -> str:
        kind = node.type
        if kind in ("word", "number", "command_name") and not node.named_child_count:
            text = source(node)
            return _ESCAPE.sub(r"\1", text) if "\\" in text else text
        if kind == "raw_string":
            return source(node)[1:-1]
        if kind == "string":
            return self._string(node)
        if kind == "ansi_c_string":
            return interpret_escapes(source(node)[2:-1])
        if kind in ("simple_expansion", "expansion"):
            name = source(node).strip("${}")
            if UNKNOWN in (value := self.variables.get(name, UNKNOWN)):
                self.unseen.append(f"${name.partition(':')[0]}")
            return value
        if kind in ("concatenation", "command_name"):
            return "".join(map(self.word, node.children))
        if kind == "command_substitution":  # "$(cat <<EOF ...)" is how commit messages are written
            inner = _Walk()
            inner.visit(node)
            commands = [command for pipeline in inner.pipelines for command in pipeline.commands]
            if len(commands) == 1 and commands[0].words == ["cat"] and commands[0].stdin is not None:
                return commands[0].stdin.rstrip("\n")
            if [command.words for command in commands] == [["pwd"]]:
                return "."
            self.unseen += [word for command in commands for word in command.words]
        return UNKNOWN if node.is_named else source(node)

    def _string(self, node: Node) -> str:
        data, at, parts = node.text or b"", 1, []
        for child in node.named_children:
            if child.type != "string_content":
                literal = data[at : child.start_byte - node.start_byte].decode(errors="replace")
                parts += [_QUOTED_ESCAPE.sub(r"\1", literal), self.word(child)]
                at = child.end_byte - node.start_byte
        return "".join([*parts, _QUOTED_ESCAPE.sub(r"\1", data[at:-1].decode(errors="replace"))])

    def visit(self, node: Node) -> None:
        kind = node.type
        if len(self.pipelines) >= MAX_PIPELINES or kind in _SKIPPED:
            return
        if kind == "command":
            self._command(node)
        elif kind == "pipeline":
            self._pipe(node.named_children, joined=False)
        elif kind == "redirected_statement":
            self._redirected(node)
        elif kind == "variable_assignment":
            value = node.child_by_field_name("value")
            self.variables[source(node.child_by_field_name("name"))] = self.word(value) if value else ""
        elif kind == "declaration_command" and "=" not in source(node):
            self.pipelines.append(Pipeline([Command(source(node).split())]))
        elif kind == "for_statement":
            self._loop(node)
        elif kind == "subshell":
            self.pipelines.append(Pipeline([Command(["pushd", "."])]))
            self._sequence(node)
            self.pipelines.append(Pipeline([Command(["popd"])]))
        else:
            self._sequence(node)

    def _sequence(self, node: Node) -> None:
        start, guarded = len(self.pipelines), True
        for child in node.children:
            if not child.is_named:
                guarded = child.type == "&&"
            elif child.type != "comment":
                for pipeline in () if guarded else self.pipelines[start:]:
                    pipeline.guards_rest = False
                self.visit(child)
                guarded = False

    def _command(self, node: Node) -> None:
        name, self.unseen = node.child_by_field_name("name"), []
        words = [self.word(part) for part in ([name] if name else []) + node.children_by_field_name("argument")]
        self.pipelines.append(Pipeline([Command(words, unseen=self.unseen.copy())]))
        for redirect in node.children_by_field_name("redirect"):
            self._redirect(redirect, self.pipelines[-1].commands[-1])

    def _pipe(self, stages: list[Node], joined: bool) -> None:
        """The grammar puts `a && b 2>&1 | c` together as `(a && b) | c`, so join at the last command."""
        for stage in stages:
            before = len(self.pipelines)
            self.visit(stage)
            if joined and 0 < before < len(self.pipelines):
                self.pipelines[before - 1].commands += self.pipelines.pop(before).commands
            joined = True

    def _redirected(self, node: Node) -> None:
        before = len(self.pipelines)
        if body := node.child_by_field_name("body"):
            self.visit(body)
        if body and len(self.pipelines) > before:
            grouped = body.type in ("compound_statement", "subshell", "for_statement")
            for pipeline in self.pipelines[before if grouped else -1 :]:
                for redirect in node.named_children[1:]:
                    if not grouped or redirect.type == "file_redirect":
                        self._redirect(redirect, pipeline.commands[-1], grouped)

    def _redirect(self, node: Node, command: Command, grouped: bool = False) -> None:
        if node.type == "file_redirect":
            operator = next((child.type for child in node.children if not child.is_named), "")
            targets = [self.word(target) for target in node.children_by_field_name("destination")]
            if operator == "<":
                command.words += targets[:1]
            elif operator in (">", ">>", "&>", ">|") and source(node.child_by_field_name("descriptor")) in ("", "1"):
                command.stdout, command.appends = targets[0] if targets else UNKNOWN, operator == ">>" or grouped
            command.words += targets[1:]
        elif node.type == "herestring_redirect":
            command.stdin = "".join(map(self.word, node.named_children)) + "\n"
        elif node.type == "heredoc_redirect":
            command.stdin = ""
            for child in node.named_children:
                if child.type == "heredoc_body":
                    indent = " " * child.start_point.column  # the grammar leaves out the first line's
                    command.stdin = indent + source(child)
                elif child.type == "file_redirect":
                    self._redirect(child, command)
                elif child.type == "pipeline":
                    self._pipe(child.named_children, joined=True)
            for rest in node.children_by_field_name("right"):
                self.visit(rest)

    def _loop(self, node: Node) -> None:
        body, name = node.child_by_field_name("body"), source(node.child_by_field_name("variable"))
        for value in [self.word(value) for value in node.children_by_field_name("value")] or [UNKNOWN]:
            self.variables[name] = value
            if body is not None:
                self.visit(body)


def parse_bash(script: str) -> list[Pipeline]:
    walk = _Walk()
    walk.visit(_parser().parse(script.encode()).root_node)
    return walk.pipelines
