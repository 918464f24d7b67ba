"""Codex tool outputs: what was really sent, and the commands' own output inside it."""

import re

from ctxlab.readers.codex.tools import TOOLS
from ctxlab.readers.events import Output
from ctxlab.readers.io.values import embedded, integer, mapping
from ctxlab.readers.outputs import json_fragment

_TOTAL = re.compile(r"(?:Warning: truncated output[^\n]*\n)?(?:Total output lines: (\d{1,9})\n\n?)?")
BYTES_PER_TOKEN = 4
# Some versions first repeat the command, which can run over many lines and say anything.
_COMMAND = re.compile(r"Command: .*?\n(?=Chunk ID: \w+\n|Wall time: )", re.DOTALL)
_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Exit code|Process|Original token|Script|Total output)[^\n]*\n)+Output:\n?"
)
_EXIT = re.compile(r"(?:Exit code:|exited with code) (-?\d{1,10})")
_RUNNING = re.compile(r"running with (?:session|cell) ID (\w+)")
_PRINTED_FIELD = re.compile(r"\W*(?:(session)|exit)[\w ]{0,8}?\W+(-?\d{1,10}|undefined|null)\W*", re.IGNORECASE)
_FAILURE = re.compile(
    r"apply_patch verification failed|execution error|\w+ failed|failed (to|in)|patch rejected|aborted|error:|invalid ",
    re.IGNORECASE,
)


def as_sent(texts: list[str], limit_tokens: int) -> list[str]:
    """History cuts the middle out of what exceeds its budget, though the log keeps the whole."""
    budget, sent = limit_tokens * BYTES_PER_TOKEN, []
    for text in texts:
        data = text.encode()
        if len(data) > budget:
            head, tail = data[: budget // 2], data[len(data) - budget // 2 :]
            marker = f"…{(len(data) - budget) // BYTES_PER_TOKEN} tokens truncated…"
            text = head.decode(errors="ignore") + marker + tail.decode(errors="ignore")
        budget = max(budget - len(data), 0)
        sent.append(text)
    return sent


def _printed(text: str) -> Output:
    header = _TOTAL.match(text)
    assert header  # the pattern can match nothing
    if "truncated" not in text and "omitted" not in text:
        return TOOLS.output(text)
    output = TOOLS.output(text[header.end() :])
    output.total_lines = int(header[1]) if header[1] else None
    return output


def _command(text: str) -> Output:
    """Plain output, or the JSON object that holds it."""
    if text.startswith("{") and '"output"' in text[:300]:
        fields = mapping(embedded(text))
        if isinstance(fields.get("output"), str):
            output = _printed(fields["output"])
            output.exit_code = integer((mapping(fields.get("metadata")) or fields).get("exit_code"))
            output.running = str(fields["session_id"]) if fields.get("session_id") else None
            return output
        if not fields:
            text = json_fragment(text) or text
    return _printed(text)


def parse_outputs(texts: list[str]) -> tuple[Output, ...]:
    """One Output for each thing printed. A script may print several."""
    if texts and (command := _COMMAND.match(texts[0])):
        texts = [texts[0][command.end() :], *texts[1:]]
    header = _HEADER.match(texts[0]) if texts else None
    if header is None:
        outputs = [_command(text) for text in texts] or [Output()]
        outputs[0].failed = outputs[0].exit_code is None and bool(_FAILURE.match(outputs[0].text))
        return tuple(outputs)
    script, body = header[0].startswith("Script"), texts[0][header.end() :]
    outputs = [_command(body) if script else _printed(body)] if body or len(texts) == 1 else []
    for text in texts[1:]:
        if not (outputs and len(text) < 40 and (field := _PRINTED_FIELD.fullmatch(text))):
            outputs.append(_command(text))
        elif (number := integer(field[2])) is not None and field[1]:
            outputs[-1].running = str(number)
        elif not field[1]:
            outputs[-1].exit_code = number
    if code := _EXIT.search(header[0]):
        outputs[-1].exit_code = int(code[1])
    if running := _RUNNING.search(header[0]):
        outputs[-1].running = running[1]
    outputs[-1].failed = header[0].startswith("Script failed")
    return tuple(outputs)
