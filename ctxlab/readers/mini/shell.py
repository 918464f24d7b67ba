"""mini-swe-agent's one tool: the command in a reply's text, and the output inside a result's template."""

import re

from ctxlab.readers.events import CUT, Block, Output, Shell
from ctxlab.readers.io.values import embedded, integer, mapping, string

_FENCE = re.compile(r"```(?:bash|mswea_bash_command)\s*\n(.*?)\n```", re.DOTALL)
_CODE = re.compile(r"<returncode>(-?\d{1,10})</returncode>")


def fenced_commands(text: str) -> list[str]:
    """The agent runs a reply's command only if there is just one."""
    found = _FENCE.findall(text)
    return [found[0].strip()] if len(found) == 1 else []


def text_blocks(text: str, commands: list[str]) -> list[Block]:
    """A reply whose commands stand in its text."""
    for command in commands:
        text = text.replace(command, "", 1)
    calls = [Block("tool_call", f"bash\n{command}", "bash", intents=(Shell(command),)) for command in commands]
    return [Block("message", text), *calls] if text else calls


def _between(text: str, tag: str) -> str | None:
    start, end = text.find(f"<{tag}>\n"), text.rfind(f"</{tag}>")
    return text[start + len(tag) + 3 : end] if 0 <= start < end else None


def _without_middle(head: str, tail: str) -> str:
    """The cut falls inside two lines, and both are lost."""
    return head[: head.rfind("\n") + 1] + f"{CUT}\n" + tail.partition("\n")[2]


def shell_output(text: str) -> Output:
    """From the benchmarks' tags or the interactive JSON. Under any other template, the whole text is the output."""
    fields = mapping(embedded(text)) if text.startswith("{") else {}
    if "returncode" in fields:
        cut = _without_middle(string(fields.get("output_head")), string(fields.get("output_tail")))
        return Output(cut if "output_head" in fields else string(fields.get("output")), integer(fields["returncode"]))
    code = _CODE.search(text)
    head, tail, body = (_between(text, tag) for tag in ("output_head", "output_tail", "output"))
    if head is not None and tail is not None and text.rstrip().endswith("</output_tail>"):
        body = _without_middle(head.removesuffix("\n"), tail.removesuffix("\n"))
    return Output(text if body is None else body, int(code[1]) if code else None)
