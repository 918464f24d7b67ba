"""Evidence that a file which was read, and not changed, was needed for an episode's edits."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from ctxlab.context.lines import File, text_of
from ctxlab.context.model import Part, Role

_WORD = re.compile(r"[A-Za-z_]\w{3,}")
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
_TEST = re.compile(r"^test_|_test$|[._]spec$|\.test$|Tests?$")
_GENERIC_STEMS = {"index", "mod", "__init__", "main", "lib"}
HEAD_LINES, HEAD_LENGTH = 60, 4000  # where a file has its imports
LONG_LINE = 25
COPIED_LINES = 3
MAX_DEFINERS = 2  # a name that more files define points to none of them


def stem(file: File) -> str:
    folder, name = posixpath.split(file.name)
    base = posixpath.splitext(name)[0]
    return posixpath.basename(folder) or base if base in _GENERIC_STEMS else base


def _distinctive(name: str) -> bool:
    """A compound such as snake_case or camelCase, or a long word."""
    return "_" in name.strip("_") or name[1:] != name[1:].lower() or len(name) >= 10


class Names:
    """What one part's lines define and import."""

    def __init__(self, part: Part) -> None:
        text = "\n" + text_of(part.lines)
        self.defined = set(map("".join, _DEFINITION.findall(text)))
        self.head = text[:HEAD_LENGTH] if (part.start or 1) <= HEAD_LINES else ""

    @cached_property
    def imported(self) -> set[str]:
        modules = map("".join, _IMPORT.findall(self.head))
        return {word for module in modules for word in re.findall(r"[\w-]+", module)[-2:]}

    def imports(self, module: str) -> bool:
        return module in self.head and module in self.imported  # the first test mostly spares the parsing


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


class Case:
    """What an episode changed and said, against which each other file is weighed."""

    def __init__(
        self, index: Index, held: dict[File, list[Part]], direct: list[File], edited: str, asked: str, said: str
    ) -> None:
        self.held, self.direct = held, direct
        self.names = {file: list(map(index.names, parts)) for file, parts in held.items()}
        self.defined = {file: set().union(*(one.defined for one in names)) for file, names in self.names.items()}
        self.used = set(_WORD.findall(edited))
        self.edited = edited
        self.own = set().union(*(self.defined[file] for file in direct if file in held))
        self.definers = Counter(name for names in self.defined.values() for name in names & self.used)
        self.asked, self.said = asked, said

    @cached_property
    def edited_lines(self) -> set[str]:
        return {key for line in self.edited.split("\n") if len(key := line.strip()) >= LONG_LINE}

    def _imports(self, file: File, module: str) -> bool:
        return any(names.imports(module) for names in self.names.get(file, ()))

    def _calls(self, name: str) -> bool:
        """A plain word counts only if called bare or through its module: any object may have a `close`."""
        before = (piece[-1:] for mark in "({" for piece in self.edited.split(name + mark)[:-1])
        return any(not (character.isalnum() or character in ("_", ".")) for character in before)

    def _shared_names(self, file: File) -> list[str]:
        shared = (self.defined[file] & self.used) - self.own
        if not shared:
            return []
        ways = "", f"{stem(file)}.", f"{posixpath.basename(posixpath.dirname(file.name))}."
        telling = (name for name in shared if _distinctive(name) or any(self._calls(way + name) for way in ways))
        return sorted(name for name in telling if self.definers[name] <= MAX_DEFINERS)

    def support(self, file: File, read_now: bool) -> Role | None:
        """The strongest evidence for the file. One left over from an earlier episode needs the strongest kind."""
        if names := self._shared_names(file):
            return Role("supporting", "defines names that the edits use", f"defines {', '.join(names[:4])}")
        if not read_now:
            return None
        name, module = posixpath.basename(file.name), stem(file)
        for changed in self.direct:
            if _TEST.sub("", module) == _TEST.sub("", stem(changed)) and module != stem(changed):
                return Role("supporting", "test and subject", f"pairs with {changed.name}")
            if self._imports(changed, module):
                return Role("supporting", "imported by a changed file", f"imported by {changed.name}")
            if self._imports(file, stem(changed)):
                return Role("supporting", "imports a changed file", f"imports {changed.name}")
        copied = self.edited_lines.intersection([line.key for part in self.held[file] for line in part.lines])
        if len(copied) >= COPIED_LINES:
            return Role("supporting", "a model for the edits", f"shares {len(copied)} lines with the edits")
        for mentions, where in (
            (self.asked, "by the user"),
            (self.edited, "in the edits"),
            (self.said, "by the agent"),
        ):
            if "." in name and name in mentions and re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", mentions):
                return Role("supporting", f"named {where}", f"named {where}")
        return None
