"""OpenCode's tools, and the wrapping of their results."""

import re

from ctxlab.readers.events import CUT, Block, Other, Output, ReadFile
from ctxlab.readers.io.values import Record, integer, mapping, string
from ctxlab.readers.tools import Tools

TOOLS = Tools(
    edits="patch multiedit",
    arguments={"filePath": "path", "oldString": "old_string", "newString": "new_string", "replaceAll": "replace_all"}
    | {"patchText": "patch", "include": "glob"},
    cut=r"\.\.\.\d+ (?:lines|bytes) truncated\.\.\.|\.\.\.output truncated\.\.\.",
)
_NUMBERED = re.compile(r"^(?:<content>)?(\d{1,9})[:|](?: (.*))?$", re.MULTILINE)
_PATH = re.compile(r"<path>(.*)</path>\n<type>(\w+)</type>")


def _file(text: str) -> Output:
    """Instruction files that a read brings along follow its closing tag."""
    body = re.split(r"\n</(?:content|file)>", text, maxsplit=1)[0]
    rows = _NUMBERED.findall(body)
    lines = "".join(f"{line}\n" for _, line in rows)
    return Output(lines, start=max(int(rows[0][0]), 1) if rows else None, at_end="\n(End of file" in body[-200:])


def attached(text: str) -> Block:
    """A text that OpenCode adds to a prompt. An attached file is shaped like the result of a read."""
    if (found := _PATH.match(text)) and found[2] == "file":
        return Block("attachment", text, intents=(ReadFile(found[1]),), outputs=(_file(text),))
    return Block("injected", text)


def call_and_result(part: Record) -> tuple[Block, Block]:
    state, call_id = mapping(part.get("state")), string(part.get("callID") or part.get("id"))
    call = TOOLS.call(string(part.get("tool")), call_id, state.get("input"))
    details, failed = mapping(state.get("metadata")), state.get("status") != "completed"
    text = string(state.get("error") if failed else state.get("output"))
    if (found := _PATH.match(text)) and found[2] == "directory":
        call.intents = (Other("search", (found[1],)),)
    if isinstance(call.intents[0], ReadFile) and not failed:
        output = _file(text)
    else:
        output = TOOLS.output(text)
        output.text += f"\n{CUT}" if details.get("truncated") is True and CUT not in output.text else ""
        output.exit_code, output.failed = integer(details.get("exit")), failed
    child = string(details.get("sessionId")) if call.tool == "task" else ""
    hidden = bool(state.get("attachments"))
    return call, Block("tool_output", text, call_id=call_id, outputs=(output,), agent=child or None, opaque=hidden)
