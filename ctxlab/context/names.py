"""The names in a file's text: those that it holds, defines and imports."""

import posixpath
import re
from collections.abc import Iterable
from functools import cached_property

from ctxlab.context.lines import File, text_of
from ctxlab.context.model import Part

_DEFINITION = re.compile(
    r"\n[ \t]*+(?=\w)(?:(?:export|default|pub(?:\(\w+\))?|async|public|private|protected|static|abstract|final) )*"
    r"(?:(?:def|defp|defmodule|class|function|fn|struct|enum|trait|interface|type|func(?: \([^)\n]*\))?) +(\w{4,})"
    r"|([A-Z][A-Z0-9]*+_[A-Z0-9_]++)\b[^=\n]{0,30}= |(\w{6,}+)\([^()\n]*+\): [^=\n]+\{)"
    r"|\n(?:export |pub )?(?:const|var|let|static) (\w{4,})"
)
_IMPORT = re.compile(
    r"""\n[ \t]*+(?:from ([\w.]+) import|import ([\w.]+)|(?:pub )?(?:use|alias) ([\w:.]+))"""
    r"""|(?:from|import|require\(|#include) ?["']([^"'\n]+)["']"""
)
_ONLY_WORDS = bytes(n if n < 128 and (chr(n).isalnum() or chr(n) == "_") else 32 for n in range(256))
_GENERIC_STEMS = {"index", "mod", "__init__", "main", "lib"}
HEAD_LINES, HEAD_LENGTH = 60, 4000  # where a file has its imports


def words(text: str) -> set[str]:
    """Runs of ASCII letters, digits and underscores. A regular expression takes several times as long."""
    return set(text.encode("ascii", "replace").translate(_ONLY_WORDS).decode().split())


def stem(file: File) -> str:
    folder, name = posixpath.split(file.name)
    base = posixpath.splitext(name)[0]
    return posixpath.basename(folder) or base if base in _GENERIC_STEMS else base


def compound(name: str) -> bool:
    """Such as snake_case or camelCase."""
    return "_" in name.strip("_") or (name[1:] != name[1:].lower() and not name.isupper())


def distinctive(name: str) -> bool:
    """A compound, a word in capitals or a long word."""
    return compound(name) or name.isupper() or len(name) >= 10


class Names:
    """What one part's lines define and import."""

    def __init__(self, part: Part) -> None:
        text = "\n" + text_of(part.lines)
        self.defined = set(map("".join, _DEFINITION.findall(text)))
        self.head = text[:HEAD_LENGTH] if part.by_read and (part.start or 1) <= HEAD_LINES else ""

    @cached_property
    def imported(self) -> set[str]:
        modules = map("".join, _IMPORT.findall(self.head))
        return {word for module in modules for word in re.findall(r"[\w-]+", module)[-2:]}


class Index:
    """The names in each part's lines, found once however many episodes ask."""

    def __init__(self) -> None:
        self.parts: dict[Part, Names] = {}

    def names(self, part: Part) -> Names:
        if part not in self.parts:
            self.parts[part] = Names(part)
        return self.parts[part]

    def keep(self, parts: Iterable[Part]) -> None:
        self.parts = {part: self.parts[part] for part in parts if part in self.parts}
