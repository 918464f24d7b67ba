"""Claude Code's user text, attachments and tool results as blocks."""

import re
from collections.abc import Iterator
from typing import Any

from ctxlab.readers.claude.tools import TOOLS
from ctxlab.readers.content import content_block, mcp_server
from ctxlab.readers.events import Block, Output, ReadFile, Share
from ctxlab.readers.io.values import Record, compact, count, mapping, mappings, sequence, string
from ctxlab.readers.outputs import numbered_output

# Text under the user's role that the user did not type, by how it opens.
UNTYPED = (
    (re.compile(r"<system-reminder>\s*\w+(:\S+)? hook"), "hook"),
    (re.compile(r"[A-Z]\w+(:\S+)? hook (feedback:|blocking error|additional context:)"), "hook"),
    (re.compile(r"<(local-command-std(out|err)|bash-(input|stdout|stderr)|task-notification|bash-notif)"), "notice"),
    (re.compile(r"<(agent-notification|(teammate|cross-session|agent)-message)"), "handback"),
    (re.compile(r"Another Claude session sent a message[^\n]*:\s*<"), "handback"),
    (re.compile(r"<(system-reminder|ide_\w+|local-command-caveat)>|\[Request interrupted by user"), "injected"),
    (re.compile(r"Base directory for this skill"), "skills"),
)
# An attachment's kind of block, and the field that holds its text where `rendered` is absent.
ATTACHMENTS = {
    "skill_listing": ("skills", "content"),
    "invoked_skills": ("skills", "skills"),
    "instructions": ("instructions", "files"),
    "nested_memory": ("instructions", "content"),
    "agent_listing_delta": ("tool_definitions", "addedLines"),
    "deferred_tools_delta": ("tool_definitions", "addedLines"),
    "mcp_instructions_delta": ("tool_definitions", "addedBlocks"),
    "hook_additional_context": ("hook", "content"),
    "hook_blocking_error": ("hook", "blockingError"),
    "diagnostics": ("notice", "files"),
    "plan_file_reference": ("injected", "planContent"),
    "compact_file_reference": ("injected", "filename"),
    "date_change": ("injected", "newDate"),
    "directory": ("notice", "content"),
    "opened_file_in_ide": ("injected", "filename"),
    "selected_lines_in_ide": ("injected", "content"),
    "total_tokens_reminder": ("injected", "text"),
}
UNSENT = ("hook_success", "hook_cancelled", "hook_system_message", "hook_non_blocking_error", "command_permissions")
UNLOGGED_TEXT = (
    "plan_mode",
    "plan_mode_exit",
    "plan_mode_reentry",
    "auto_mode",
    "auto_mode_exit",
    "output_style",
    "companion_intro",
    "ultrathink_effort",
    "agent_mention",
    "ultra_effort_enter",
    "goal_status",
)
HUMAN_ORIGINS = (None, "human", "channel")
REMINDER_TOKENS = 160
INTERRUPTED = "[Request interrupted by user"
REJECTED = ("The user doesn't want to proceed with this tool use", "The user doesn't want to take this action")
# What the agent or the editor puts ahead of the user's words, in the same text.
_PREFACE = re.compile(
    r"\s*(?:<(system-reminder|ide_\w+|local-command-caveat)>.*?</\1>|\[Request interrupted by user[^\]]*\])\s*",
    re.DOTALL,
)
_NUMBERED = re.compile(r"^ *(\d{1,9})(?:[\t→]|$)(.*)", re.MULTILINE)
_LISTED_SKILL = re.compile(r"^(- (\S+?)(?:: .*|$)(?:\n(?!- ).*)*)", re.MULTILINE)
_SKILL_FOLDER = re.compile(r"Base directory for this skill: .*?([^/\\\n]+)$", re.MULTILINE)
_EXIT = re.compile(r"Exit code (\d{1,10})\n?")
_POLLED = re.compile(r"<(?:output|stdout)>\n?(.*)</(?:output|stdout)>", re.DOTALL)
_TRAILER = re.compile(r"\n\n?(?:<system-reminder>|Shell cwd was reset to )")


def user_kind(text: str, typed: str = "prompt") -> str:
    opening = text[:200].lstrip()
    return next((kind for pattern, kind in UNTYPED if pattern.match(opening)), typed)


def _parts(content: Any) -> Iterator[Record]:
    """The parts of a message, with any prefaces parted from the text that follows them."""
    for part in [{"text": content}] if isinstance(content, str) else mappings(content):
        text, at = string(part.get("text")), 0
        while (preface := _PREFACE.match(text, at)) and preface.end() < len(text):
            if preface[1] and text.count(f"<{preface[1]}>", at, preface.end()) > 1:
                break  # it quotes its own tag, so its end is not known
            yield {"text": preface[0]}
            at = preface.end()
        yield {"text": text[at:]} if at else part


def user_blocks(content: Any, typed: str, model: str | None) -> list[Block]:
    """`typed` is the kind for text that no pattern marks as injected."""
    blocks, rest = [], []
    for part in _parts(content):
        text = string(part.get("text"))
        if (kind := user_kind(text, typed)) == typed:
            rest.append(part)
        elif kind == "notice" and "<result>" in text and (task := re.search(r"<task-id>(\w+)", text)):
            blocks.append(Block("handback", text, agent=task[1]))
        else:
            blocks.append(Block(kind, text, stopped="interruption" if text.startswith(INTERRUPTED) else None))
            if skill := _SKILL_FOLDER.match(text):
                blocks[-1].shares = (Share("skill", skill[1]),)
    if rest:
        blocks.append(block := content_block(typed, rest, model))
        block.as_typed = _slash_command(block.text) if block.text.startswith("<command-") else ""
    return blocks


def _slash_command(text: str) -> str:
    name, arguments = (text.partition(f"<command-{tag}>")[2].partition("</command-")[0] for tag in ("name", "args"))
    return f"{name} {arguments}".strip() if name else ""


def _words(value: Any) -> str:
    """The text in a nest of lists and objects."""
    if isinstance(value, dict | list):
        return "\n".join(filter(None, map(_words, value.values() if isinstance(value, dict) else value)))
    return string(value)


def _by_server(texts: list[tuple[str | None, str]]) -> list[Block]:
    servers: dict[str | None, list[str]] = {}
    for server, text in texts:
        servers.setdefault(server, []).append(text)
    return [Block("tool_definitions", "\n".join(texts), server=server) for server, texts in servers.items()]


def tool_definitions(tools: Any) -> list[Block]:
    """`schema`, where present, is the whole definition."""
    texts = [(string(tool.get("name")), compact(tool.get("schema") or tool)) for tool in mappings(tools)]
    blocks = _by_server([(mcp_server(name), text) for name, text in texts])
    for block in blocks:
        if block.server is None:
            block.shares = tuple(Share("tool", name, len(text)) for name, text in texts if not mcp_server(name))
    return blocks


def _shares(name: str, attachment: Record) -> tuple[Share, ...]:
    """The files, skills, servers or hook that an attachment names."""
    if name == "skill_listing":
        entries = _LISTED_SKILL.findall(string(attachment.get("content")))
        return tuple(Share("listed skill", skill, len(entry)) for entry, skill in entries)
    if name in ("instructions", "nested_memory", "invoked_skills"):
        kind, key = ("skill", "name") if name == "invoked_skills" else ("file", "path")
        files = mappings(attachment.get("files") or attachment.get("skills")) or [attachment]
        return tuple(Share(kind, string(f[key]), len(_words(f.get("content")))) for f in files if string(f.get(key)))
    if name == "deferred_tools_delta":
        lines = map(string, sequence(attachment.get("addedLines")))
        return tuple(Share("server", server, len(line) + 1) for line in lines if (server := mcp_server(line)))
    if name == "mcp_instructions_delta":
        pairs = zip(sequence(attachment.get("addedNames")), sequence(attachment.get("addedBlocks")), strict=False)
        return tuple(
            Share("server", re.sub(r"[^\w-]", "_", string(server)), len(string(text))) for server, text in pairs
        )
    hook = string(attachment.get("hookName")) if name.startswith("hook") else ""
    return (Share("hook", hook),) if hook else ()


def _attached_file(attachment: Record, rendered: str) -> Block:
    file = mapping(mapping(attachment.get("content")).get("file"))
    text, start = string(file.get("content")), count(file.get("startLine")) or 1
    numbered = "\n".join(f"{number}\t{line}" for number, line in enumerate(text.split("\n"), start))
    read = ReadFile(string(attachment.get("filename")), start)
    return Block("attachment", rendered or numbered, intents=(read,), outputs=(Output(text, start=start),))


def _changed_file(attachment: Record, rendered: str) -> Block:
    """The notice shows runs of the file's lines as they now stand."""
    snippet, path = string(attachment.get("snippet")), string(attachment.get("filename"))
    runs: dict[int, list[str]] = {}  # by the number of the first line
    start = following = -1
    for number, line in _NUMBERED.findall(snippet) if path else ():
        if int(number) != following:
            start = int(number)
            runs[start] = []
        runs[start].append(f"{line}\n")
        following = int(number) + 1
    reads = tuple(ReadFile(path, max(start, 1)) for start in runs)
    outputs = tuple(Output("".join(lines), start=max(start, 1)) for start, lines in runs.items())
    return Block("notice", rendered or snippet, intents=reads, outputs=outputs)


def _task_reminder(attachment: Record) -> Block:
    """It sends one line for each task, without the description."""
    lines = [
        f"#{string(task.get('id')) or n}. [{string(task.get('status'))}] "
        + string(task.get("subject") or task.get("content"))
        for n, task in enumerate(mappings(attachment.get("content")), 1)
    ]
    return Block("injected", "\n".join(lines), extra_tokens=REMINDER_TOKENS)


def attachment_blocks(record: Record, model: str | None) -> list[Block] | None:
    """None for an attachment of an unknown type whose text is not logged."""
    attachment = record["attachment"]
    name = string(attachment.get("type"))
    rendered = _words([part.get("content") for part in mappings(record.get("rendered"))])
    if name == "queued_command":
        typed = attachment.get("commandMode") in (None, "prompt") and not attachment.get("isMeta")
        typed &= mapping(attachment.get("origin")).get("kind") in HUMAN_ORIGINS
        return user_blocks(attachment.get("prompt"), "prompt" if typed else "notice", model)
    if name == "file":
        return [_attached_file(attachment, rendered)]
    if name == "edited_text_file":
        return [_changed_file(attachment, rendered)]
    kind, field = ATTACHMENTS.get(name, ("hook" if name.startswith("hook") else "injected", ""))
    if rendered:
        return [Block(kind, rendered, shares=_shares(name, attachment))]
    if name == "deferred_tools_delta":
        return _by_server([(mcp_server(line), line) for line in map(string, sequence(attachment.get(field)))])
    if name == "mcp_instructions_delta":
        texts = map(string, sequence(attachment.get(field)))
        return _by_server([(share.name, text) for share, text in zip(_shares(name, attachment), texts, strict=False)])
    if name in ("task_reminder", "todo_reminder"):
        return [_task_reminder(attachment)]
    if name == "async_hook_response":  # only what the hook asks to have sent; most ask for nothing
        response = mapping(attachment.get("response"))
        said = _words(
            [response.get("systemMessage"), mapping(response.get("hookSpecificOutput")).get("additionalContext")]
        )
        return [Block("hook", said, shares=(Share("hook", string(attachment.get("hookName"))),))] if said else []
    if field:
        return [Block(kind, _words(attachment.get(field)), shares=_shares(name, attachment))]
    if name in UNLOGGED_TEXT:
        return [Block("injected", opaque=True)]
    return [] if name in UNSENT else None


def _file_read(text: str, details: Record) -> Output:
    output, file = numbered_output(text), mapping(details.get("file"))
    last = (output.start or 1) + output.text.count("\n") - 1
    output.at_end = bool(file) and last >= count(file.get("totalLines"))
    if (output.at_end or not file) and output.text.endswith("\n\n"):
        output.text = output.text[:-1]  # Read numbers one empty line past the end of the file
    return output


def _command(text: str, failed: bool, details: Record) -> Output:
    code = _EXIT.match(text) if failed else None
    output = TOOLS.output(_TRAILER.split(text[code.end() if code else 0 :], maxsplit=1)[0])
    output.running = string(details.get("backgroundTaskId")) or None
    if text.startswith("Command running in background with ID: "):
        output.text, output.running = "", text.split()[6].rstrip(".")
    if code or not (failed or output.running or details.get("interrupted")):
        output.exit_code = int(code[1]) if code else 0
    commit = mapping(mapping(details.get("gitOperation")).get("commit"))
    if (sha := string(commit.get("sha"))) and f" {sha[:7]}" not in output.text:
        output.text += f"\n[{string(commit.get('branch')) or 'HEAD'} {sha}] "
    return output


def _polled(text: str) -> Output:
    body, code = _POLLED.search(text), re.search(r"<exit_code>(\d{1,10})", text)
    running = "running" if "<status>running" in text else None
    return Output(body[1] if body else "", int(code[1]) if code else None, running=running)


def result_block(result: Record, tool: str | None, details: Record, model: str | None) -> Block:
    block = content_block("tool_output", result.get("content"), model)
    block.call_id, failed = string(result.get("tool_use_id")) or None, result.get("is_error") is True
    if tool == "Read" and not failed:
        output = _file_read(block.text, details)
    elif tool in ("Bash", "PowerShell"):
        output = _command(block.text, failed, details)
    elif tool in ("BashOutput", "TaskOutput"):
        output = _polled(block.text)
    else:
        output = Output(block.text)
    output.failed = output.exit_code is None and (failed or block.text.startswith("<tool_use_error>"))
    block.outputs = (output,)
    if failed and block.text.startswith(REJECTED):
        block.stopped = "rejection"
    elif failed and block.text.startswith(INTERRUPTED):
        block.stopped = "interruption"
    return block
