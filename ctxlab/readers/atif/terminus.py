"""Terminus 2, which types into a terminal and gets back what the terminal shows."""

import re

from ctxlab.readers.events import CUT, Block, Output, Shell
from ctxlab.readers.io.values import Record, embedded, mapping, mappings, string

# A prompt, with the typed line and its continuations.
_PROMPT = re.compile(r"^(?:\([^)\n]*\) )?[\w.-]+@[\w.-]+:([^\n#$]*)[#$](?: .*)?$\n?(?:>(?: .*)?$\n?)*", re.MULTILINE)
_HEADER = re.compile(r"^(New Terminal Output|Current Terminal Screen):\n+", re.MULTILINE)
_LIMITED = re.compile(r"^.*\n\[\.\.\. output limited to .*\n.*", re.MULTILINE)


def working_directory(screen: str) -> str:
    return next((folder for folder in reversed(_PROMPT.findall(screen)) if folder.startswith("/")), "")


def typed(step: Record) -> list[Block]:
    """One call for all of a step's keystrokes, since they share one result. In raw mode they are in the message."""
    commands = [mapping(call.get("arguments")) for call in mappings(step.get("tool_calls"))]
    if raw := not commands:
        text = string(step.get("message"))
        commands = mappings(mapping(embedded(text[text.find("{") : text.rfind("}") + 1])).get("commands"))
    keys = [string(command.get("keystrokes")) for command in commands]
    script = "".join(line for line in keys if line.endswith("\n"))  # the rest are keys such as C-c
    text = "" if raw else "\n".join(["bash_command", *keys])
    return [Block("tool_call", text, "bash_command", intents=(Shell(script),))] if commands else []


def terminal_output(text: str) -> Output:
    header = _HEADER.search(text)
    body = text[header.end() :] if header else text
    scrolled = header and header[1] == "Current Terminal Screen" and not _PROMPT.match(body)
    body = _PROMPT.sub("", _LIMITED.sub(CUT, body.rstrip("\n") + "\n"))
    return Output(f"{CUT}\n{body}" if scrolled else body)
