"""A session's secrets: what came out of a file or a store of them, and every later copy of such a value."""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import takewhile
from operator import eq
from typing import Any

import polars as pl

from ctxlab.actions.commands import tasks_of
from ctxlab.actions.disclosures import SECRET_FILES, is_secret_file, names_secret_files
from ctxlab.actions.paths import SAVED_TO
from ctxlab.actions.steps import Edit, Read, Run
from ctxlab.readers.events import Block, Intent, Other, Shell
from ctxlab.tables.masking import (
    IDENTIFIER,
    Span,
    Text,
    is_password,
    is_random,
    mask_all,
    names_a_secret,
    names_no_secret,
    secrets_in,
    without,
)
from ctxlab.wording import printable

SHORTEST = 8  # a shorter value is too likely to stand for something else elsewhere
BATCH_CHARACTERS = 2**20
MARGIN = 300  # past a cut, so that a value which it would halve is still seen whole


class Secrecy(IntEnum):
    """How much of a block came out of a file or a store of secrets."""

    NONE = 0
    PART = 1
    ALL = 2


_LINE = re.compile(r"(?:(?!\\n)[^\n]){1,5000}")  # JSON leaves a line break as two characters
# A line that says which file the next lines are from, or which file the rest of it is from.
_HEADING = re.compile(r"(?:diff --git \S+ b/|\+\+\+ b/|==> |\*\*\* (?:Add|Update) File: )(\S+)|([\w./\\-]+)$")
_RESULT = re.compile(r"(?:[A-Z]:|\w{4,40}:(?=\S+:))?([\w./\\-]+?)(?::\d+:|-\d+-)|([\w./\\-]*\.[\w-]+):(?! |//)")
_MARKS = re.compile(r"""(?:</?[a-z-]+>|\{"output": ?")*(?: *\d+(?:[\t→|]|[:-](?!\d)| +(?=\w+=)))?[-+<>#\s]*""")
_SETTING = re.compile(
    r"""
    (?: export\ | declare\ -\w+\ | (?:new_string|old_string|content):\ )? \\?["']?
    (?P<name> [A-Za-z_/.][\w./:@-]{0,80}? ) \\?["']?
    (?P<between> [ \t]*+ = | :(?=[ \t"']|$) | [ \t]{2,} ) [ \t]*+ \\?["']?
    (?P<value> [^\s{\[\\"'] .*? ) (?: \\?["'] ,? )? (?:</[a-z-]+>.*)? \s*$
    """,
    re.VERBOSE,
)
_WRAPPING = {"file_path", "path", "Output", "Duration"}  # the tools' own
_IN_A_LINE = re.compile(r"""(?<![\w-])(?P<name>[A-Z][A-Z0-9_]+)=\\?["']?(?P<value>[^\s"'\\]+)""")
_LAST_FIELD = re.compile(r"""(?:\bpassword |^(?:[^:\s]+:){4}|^[^:\s]+:(?=\$))(\S+)""")  # .netrc, .pgpass, .htpasswd
_WORD = re.compile(r"[\w+/=.~!@#$%^&*-]{6,}")
_HARMLESS = re.compile(r"(?i)true|false|null|none|[\d.^~,]{1,8}|[|>-]+|\$\{?\w+\}?|\[masked\]")
_LIKELY_HARMLESS = re.compile(rf"{_HARMLESS.pattern}|(?-i:[a-z]{{1,10}})|[-$~].*|(https?:)?/[^@]*")
_MAY_NAME_A_FILE = re.compile(r":[^\s/]|-\d+-|diff --git|==> |\*\*\* ")
_CHECKSUM = re.compile("(?i)sum$|hash$|integrity")
# What is worth a closer look, as Polars' regular expressions, which scan a long session many times faster.
_NAMES_A_FILE = rf"""(?m-u)(?:^|\\n|[ /:"])(?:{SECRET_FILES})(?::|-\d+-| <==|$|\\n)"""
_GIVES_A_VALUE = (
    r"[[:word:].-]*(?i-u:pass|pw|secret|token|key|credential|auth|bearer|sig)[[:word:]-]*"
    r"""[\\"'`*\]]*(?: is| was| to| --?[a-z]+)?[ \t:=>]+(?:Bearer |Basic )?[!-~]*[0-9!@#%^][!-~]*"""
    r"|://[!-.0-~]+@[a-z]|(?:mysql|sshpass|curl|login|redis-cli) [ -~]+"
)


def _values_in(line: str, secrecy: Secrecy) -> Iterator[tuple[str, Span]]:
    """With their names, if they have any."""
    if (setting := _SETTING.match(line)) and secrecy is Secrecy.ALL:
        a_path = setting["value"].startswith("/") and not is_random(setting["value"])
        if not (setting["name"] in _WRAPPING or a_path or _HARMLESS.fullmatch(setting["value"])):
            yield setting["name"], setting.span("value")
        return
    for found in _IN_A_LINE.finditer(line):
        if not (_HARMLESS if secrecy is Secrecy.ALL else _LIKELY_HARMLESS).fullmatch(found["value"]):
            yield found["name"], found.span("value")
    yield from (("password", found.span(1)) for found in _LAST_FIELD.finditer(line) if secrecy is Secrecy.ALL)
    name = setting["name"] if setting else ""
    whole = setting.span("value") if setting else (0, len(line.partition("</")[0].rstrip()))
    for word in () if line.startswith(("index ", "Chunk ID")) else _WORD.finditer(line):
        alone = word.span() == whole
        if secrecy is Secrecy.ALL:
            secret = is_random(word[0]) or (alone and not re.fullmatch(r"[a-z]{1,10}|[A-Z]+|\W+", word[0]))
        else:
            known = IDENTIFIER.fullmatch(word[0]) or names_no_secret(name) or _CHECKSUM.search(name)
            secret = alone and not known and word[0][0] != "/" and (is_random(word[0]) or is_password(word[0]))
        if secret and not names_secret_files(word[0]):
            yield name, word.span()


def _disclosed(text: str, secrecy: Secrecy) -> Iterator[tuple[str, Span]]:
    """The values in lines that came from a file of secrets. A diff or a search may name each line's file."""
    under = secrecy
    for found in _LINE.finditer(text):
        line, at, own = found[0], 0, under
        if heading := _HEADING.match(line):
            if heading[1] or is_secret_file(heading[2]):
                under = Secrecy.ALL if is_secret_file(heading[1] or heading[2]) else Secrecy.NONE
                listed = not heading[1] and not re.compile(r"\n\d+[:-]").match(text, found.end())
                under = secrecy if listed else under
                continue
            under = own = secrecy  # ripgrep's heading of another file
        elif result := _RESULT.match(line, 0, 300):
            if is_secret_file(result[1] or result[2]):
                at, own = result.end(), Secrecy.ALL
            elif result[1] and "." in result[1][1:]:
                continue
        if line.startswith("commit "):
            under = secrecy
        elif own and not line.startswith(("--- ", "@@ ")):
            at = _MARKS.match(line, at).end()  # type: ignore[union-attr]
            for name, (start, end) in _values_in(line[at:], own):
                yield name, (found.start() + at + start, found.start() + at + end)


def _is_distinctive(value: str) -> bool:
    """Unlike a word, a name in code, a path or an address, which may be a secret in one place and none in the next."""
    if not SHORTEST <= len(value) <= 2000 or re.search(r"[\s(\[{<]|://|^\w+(\.[A-Za-z_]+)+$", value):
        return False
    return is_random(value) or is_password(value) or bool(re.fullmatch(r"[A-Za-z-]{6,}\d+", value))


class Secrets:
    """Show it every block of a session. It can then mask any of the session's texts."""

    def __init__(self) -> None:
        self.values: set[str] = set()
        self._calls: dict[str | None, Secrecy] = {}  # by tool call, or by the handle of a running command
        self._writers: set[str | None] = set()  # the tool calls that write to a file of secrets
        self._copies: set[str] = set()  # the names of the files that secrets were sent to
        self._waiting: list[str] = []
        self._characters = 0

    def see(self, block: Block, characters: int | None = None) -> str:
        """The opening of the block's text, without what came from a file of secrets. `mask` does the rest."""
        text = block.as_typed or block.text
        text = printable(text) if "\x1b" in text else text  # colours would part a name from its value
        secrecy = self._secrecy(block)
        if secrecy:
            self._learn(text, secrecy)
        self._waiting.append(text)
        self._characters += len(text)
        if self._characters > BATCH_CHARACTERS:
            self._catch_up()
        if characters == 0:
            return ""
        opening = text if characters is None else text[: characters + MARGIN]
        if not secrecy and not _MAY_NAME_A_FILE.search(opening):
            return opening
        return without(opening, (span for _, span in _disclosed(opening, secrecy)))

    def in_command(self, title: str, block: Block) -> str:
        """The same for a tool call's command, as the tables give it: on one line."""
        if block.call_id not in self._writers:
            return title
        return "; ".join(without(line, (s for _, s in _disclosed(line, Secrecy.PART))) for line in title.split("; "))

    def _is_secret(self, path: str) -> bool:
        return is_secret_file(path) or path.rpartition("/")[2] in self._copies

    def _secrecy(self, block: Block) -> Secrecy:
        if block.intents or block.typed_command:
            intents = block.intents or (Shell(block.typed_command),)
            own, output = self._of_call(block, intents)
            if block.kind == "tool_call":
                self._calls[block.call_id] = output
                self._writers.update([block.call_id] if own else [])
                return own
            return max(own, output)
        if block.kind != "tool_output":
            return Secrecy.NONE
        secrecy = self._calls.get(block.call_id, Secrecy.NONE)
        if secrecy:
            self._calls |= {output.running: secrecy for output in block.outputs if output.running}
            self._copies.update(SAVED_TO.findall(block.text, 0, 600))
        return secrecy

    def _of_call(self, block: Block, intents: tuple[Intent, ...]) -> tuple[Secrecy, Secrecy]:
        """That of the call's own text, and that of its output."""
        own, shown = Secrecy.NONE, list[bool]()  # for each thing that prints, whether it is wholly secret
        partly = False
        for task in tasks_of(intents, block.cwd, block.tool):
            if task.polls and task.polls in self._calls:
                shown.append(self._calls[task.polls] is Secrecy.ALL)
                partly = True
            for found in task.disclosures:
                self.values.update(value for value in found.given if len(value) >= SHORTEST)
                self._copies.update(path.rpartition("/")[2] for path in found.copies if not path.startswith("/dev/"))
                own, partly = max(own, Secrecy(found.fills)), partly or found.prints
                shown += [found.wholly] if found.prints else []
            for step in task.steps:
                if isinstance(step, Read):
                    shown.append(self._is_secret(step.path))
                elif isinstance(step, Run) and not step.discloses:
                    searched = [word for intent in intents if isinstance(intent, Other) for word in intent.paths]
                    shown.append(any(map(names_secret_files, searched)))
                elif isinstance(step, Edit) and is_secret_file(step.path):
                    alone = not step.by_shell and len(task.steps) == 1
                    own, partly = max(own, Secrecy.ALL if alone else Secrecy.PART), True
                    shown += [True] if alone else []  # some tools answer with the lines around the change
                    self._learn("\n".join([step.old, step.new]), Secrecy.ALL)
        return own, Secrecy.ALL if shown and all(shown) else Secrecy(partly or any(shown))

    def _learn(self, text: str, secrecy: Secrecy) -> None:
        for name, (start, end) in _disclosed(text, secrecy):
            value = text[start:end].partition(" #")[0].strip(" \"'")
            if names_a_secret(name):
                self.values.update([value] if _is_distinctive(value) or re.fullmatch(r"[\w-]{20,}", value) else [])
            elif "://" in value:
                self.values.update(run for run in re.findall(r"[\w-]{16,}", value) if is_random(run))
            elif not names_no_secret(name) and is_random(value) and _is_distinctive(value) and value[0] != "/":
                self.values.add(value)

    def _catch_up(self) -> None:
        """Learn from the texts that no tool call marked as secret."""
        texts, self._waiting, self._characters = pl.Series(self._waiting, dtype=pl.String), [], 0
        for text in texts.filter(texts.str.contains(_NAMES_A_FILE)):
            self._learn(text, Secrecy.NONE)
        for piece in texts.str.extract_all(_GIVES_A_VALUE).explode().drop_nulls().unique():
            values = (piece[start:end].strip("\"'`,;.\\") for start, end in secrets_in(piece))
            self.values.update(filter(_is_distinctive, values))

    def _known_in(self, text: str) -> Iterator[Span]:
        """Also the beginning of a value, where the text is cut."""
        for value in self.values:
            start = text.find(value[:SHORTEST])
            while start >= 0:
                end = start + sum(takewhile(bool, map(eq, value, text[start : start + len(value)])))
                if end - start == len(value) or text[end : end + 3] in ("", "...") or text[end] == "…":
                    yield start, end
                start = text.find(value[:SHORTEST], end)

    def mask(self, texts: Sequence[Text]) -> list[Text]:
        """Call it once every block has been seen."""
        if self._waiting:
            self._catch_up()
        masked: list[Any] = list(texts)
        if self.values:
            beginnings = [value[:SHORTEST] for value in self.values]
            for n in pl.Series(texts, dtype=pl.String).str.contains_any(beginnings).arg_true():
                masked[n] = without(masked[n], self._known_in(masked[n]))
        return mask_all(masked)
