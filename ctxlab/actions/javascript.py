"""The tools that a script calls. Nothing is run: only literals, constants and loops over them are followed."""

import re
from functools import cache
from typing import Any

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from ctxlab.actions.bash import source
from ctxlab.actions.steps import UNKNOWN
from ctxlab.readers.io.values import unescape

MAX_VISITS = 20_000  # loops within loops must not run away
MAX_STRING = 2**24
_CONTINUATION = re.compile(r"(?<!\\)((?:\\\\)*)\\\r?\n")


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_javascript.language()))


class _Walk:
    def __init__(self) -> None:
        self.calls: list[tuple[str, Any]] = []
        self.constants: dict[str, Any] = {}
        self.visits = 0

    def value(self, node: Node | None) -> Any:
        self.visits += 1
        if node is None or self.visits > MAX_VISITS:
            return UNKNOWN
        kind, field = node.type, node.child_by_field_name
        if kind == "string":
            return unescape(_CONTINUATION.sub(r"\1", source(node)[1:-1]))
        if kind == "template_string":
            return self._template(node, raw=False)
        if kind == "number":
            return int(text) if (text := source(node)).isdecimal() and len(text) < 12 else UNKNOWN
        if kind in ("identifier", "shorthand_property_identifier"):
            return self.constants.get(source(node), UNKNOWN)
        if kind == "array":
            return [self.value(child) for child in node.named_children]
        if kind == "object":
            return {
                source(child.child_by_field_name("key") or child).strip("'\""): self.value(
                    child.child_by_field_name("value") or child
                )
                for child in node.named_children
            }
        if kind == "member_expression":
            owner = self.value(field("object"))
            return owner.get(source(field("property")), UNKNOWN) if isinstance(owner, dict) else UNKNOWN
        if kind == "binary_expression" and source(field("operator")) == "+":
            return (_text(self.value(field("left"))) + _text(self.value(field("right"))))[:MAX_STRING]
        if kind == "variable_declarator":
            self._bind(field("name"), self.value(field("value")))
        elif kind == "for_in_statement":
            self._each(self.value(field("right")), field("left"), field("body"))
        elif kind == "call_expression":
            return self._call(field("function"), field("arguments"))
        else:
            values = [self.value(child) for child in node.named_children]
            return values[0] if kind in ("await_expression", "parenthesized_expression") and values else UNKNOWN
        return UNKNOWN

    def _template(self, node: Node, raw: bool) -> str:
        parts = [
            _text(self.value(child.named_child(0)))
            if child.type == "template_substitution"
            else (source(child) if raw else unescape(source(child)))
            for child in node.named_children
        ]
        return "".join(parts)[:MAX_STRING]

    def _bind(self, pattern: Node | None, value: Any) -> None:
        if pattern is None:
            return
        if pattern.type == "array_pattern":
            for n, child in enumerate(pattern.named_children):
                self._bind(child, value[n] if isinstance(value, list) and n < len(value) else UNKNOWN)
        elif pattern.type == "object_pattern":
            for child in pattern.named_children:
                self._bind(child, value.get(source(child), UNKNOWN) if isinstance(value, dict) else UNKNOWN)
        else:
            self.constants[source(pattern)] = value

    def _each(self, values: Any, pattern: Node | None, body: Node | None) -> None:
        for value in values if isinstance(values, list) else [UNKNOWN]:
            self._bind(pattern, value)
            self.value(body)

    def _call(self, function: Node | None, arguments: Node | None) -> Any:
        if function is None or arguments is None:
            return UNKNOWN
        if arguments.type == "template_string":
            return self._template(arguments, raw=True)
        owner, method = function.child_by_field_name("object"), source(function.child_by_field_name("property"))
        first = arguments.named_child(0) if arguments.named_child_count else None
        if owner is not None and owner.text == b"tools":
            self.calls.append((method, self.value(first)))
            return UNKNOWN
        subject = self.value(owner or function)
        if method in ("map", "forEach", "flatMap") and first is not None and first.child_by_field_name("body"):
            parameters = first.child_by_field_name("parameters")
            pattern = parameters.named_children[:1] if parameters else [first.child_by_field_name("parameter")]
            self._each(subject, pattern[0] if pattern else None, first.child_by_field_name("body"))
            return UNKNOWN
        values = [self.value(child) for child in arguments.named_children]
        if method == "join" and isinstance(subject, list):
            return _text(values[0] if values else ",").join(map(_text, subject))[:MAX_STRING]
        return UNKNOWN


def _text(value: Any) -> str:
    return str(value) if isinstance(value, str | int) else UNKNOWN


def tool_calls(script: str) -> list[tuple[str, Any]]:
    """Each `tools.name(argument)` in order, as its name and as much of its argument as is known."""
    walk = _Walk()
    walk.value(_parser().parse(script.encode()).root_node)
    return walk.calls
