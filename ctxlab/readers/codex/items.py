"""Codex response items as blocks."""

import re
from typing import Any

from ctxlab.readers.codex.files import UUID
from ctxlab.readers.codex.outputs import as_sent, parse_outputs
from ctxlab.readers.codex.tools import TOOLS
from ctxlab.readers.content import content_block, mcp_server
from ctxlab.readers.events import Block, Other, Script, Share
from ctxlab.readers.io.values import Record, compact, embedded, mapping, mappings, sequence, string

CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call", "web_search_call")
OUTPUTS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output")
# Text that Codex adds under the user's or the developer's role, by how it opens.
INJECTED = (
    (re.compile(r"# AGENTS\.md|<user_instructions>"), "instructions"),
    (re.compile(r"<skills?(_instructions)?>"), "skills"),
    (re.compile(r"<subagent_notification>"), "handback"),
    (re.compile(r"<user_shell_command>"), "notice"),
    (re.compile(r"<hook_prompt"), "hook"),
    (re.compile(r"Another language model started to solve this problem"), "summary"),
    (
        re.compile(
            r"<(environment_context|turn_aborted|user_action|heartbeat|recommended_plugins)[ >]"
            r"|<\w+_(instructions|context)[ >]"
            r"|Warning: (apply_patch was requested|The maximum number of unified exec)"
        ),
        "injected",
    ),
)
# The same, by the label that newer versions give each part of a message.
LABELLED = (
    (re.compile(r"model\.base_instructions"), "system_prompt"),
    (re.compile(r"agents_md\."), "instructions"),
    (re.compile(r"\w*skills?\."), "skills"),
    (re.compile(r"hooks?\."), "hook"),
    (re.compile(r"compaction\.summary"), "summary"),
    (re.compile(r"multi_agent\.subagent_notification"), "handback"),
    (re.compile(r"user\.heartbeat"), "injected"),
)
REJECTED = re.compile(
    r"(exec command |patch )?rejected by user|\w+ failed\b[^\n]{0,2000}Rejected\([^\n]{0,20}rejected by user"
)
HEARTBEAT = re.compile(r"\s*<heartbeat>\s*<automation_id>")
SHELL_INPUT = re.compile(r"<user_shell_command>\s*<command>\s*(.*?)\s*</command>", re.DOTALL)
SCRIPT_TOOL = re.compile(r"\btools\.(\w+)")
WEB_TOOL = "web__run"
NOT_SENT = ("ghost_snapshot", "configuration_update", "compaction_trigger", "other")


def _injected_kind(text: str, label: str, role: object) -> str | None:
    """None for what the user typed."""
    if label == "user.text" and role == "user" and not HEARTBEAT.match(text):
        return None
    for patterns, subject in ((LABELLED, label), (INJECTED, text[:200].lstrip())):
        if kind := next((kind for pattern, kind in patterns if pattern.match(subject)), None):
            return kind
    return None if role == "user" and label.partition(".")[0] in ("", "unknown", "user") else "injected"


def message_blocks(item: Record, model: str | None) -> list[Block]:
    role, content = item.get("role"), item.get("content")
    if role == "assistant":
        return [content_block("message", content, model)]
    if role == "system":
        return []
    blocks, typed = [], []
    parts = [{"text": content}] if isinstance(content, str) else mappings(content)
    labels = sequence(mapping(item.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds"))
    for part, label in zip(parts, labels if len(labels) == len(parts) else [""] * len(parts), strict=True):
        text = string(part.get("text"))
        if kind := _injected_kind(text, string(label), role):
            agent = UUID.search(text[:200]) if kind == "handback" else None
            blocks.append(Block(kind, text, agent=agent[0] if agent else None))
            blocks[-1].stopped = "interruption" if text.startswith("<turn_aborted>") else None
            if kind == "instructions":
                blocks[-1].shares = (Share("file", "AGENTS.md"),)
            blocks[-1].typed_command = shell[1] if (shell := SHELL_INPUT.match(text)) else ""
        else:
            typed.append(part)
    return [*blocks, content_block("prompt", typed, model)] if typed else blocks


def call_block(item: Record) -> Block:
    tool = string(item.get("name")) or item["type"].removesuffix("_call")
    if (namespace := string(item.get("namespace"))).startswith("mcp__") or namespace == "web":
        tool = f"{namespace.rstrip('_')}__{tool}"
    raw = item.get("arguments") or item.get("input") or item.get("action") or ""
    block = Block("tool_call", f"{tool}\n{compact(raw)}", tool, string(item.get("call_id")) or None)
    block.server = mcp_server(tool)
    called = set(SCRIPT_TOOL.findall(string(raw))) if tool == "exec" else {tool.replace(".", "__")}
    if item["type"] == "web_search_call" or called == {WEB_TOOL}:
        block.intents = (Other("search"),)
    elif item["type"] == "custom_tool_call":
        block.intents = (Script(string(raw)),) if tool == "exec" else TOOLS.intents(tool, raw)
    else:
        block.intents = TOOLS.intents(tool, embedded(raw))
    return block


def output_block(item: Record, limit_tokens: int, model: str | None) -> Block:
    output: Any = item.get("output")
    if isinstance(output, dict):
        output = output.get("content") or compact(output)
    parts = [{"text": output}] if isinstance(output, str) else mappings(output)
    texts = as_sent([part["text"] for part in parts if isinstance(part.get("text"), str)], limit_tokens)
    block = content_block("tool_output", [part for part in parts if "text" not in part], model)
    block.text, block.outputs = "".join(texts), parse_outputs(texts)
    block.call_id = string(item.get("call_id")) or None
    if REJECTED.match(block.text):
        block.stopped = "rejection"
    elif block.text.startswith("aborted by user"):
        block.stopped = "interruption"
    return block


def item_blocks(item: Record, limit_tokens: int, model: str | None) -> list[Block] | None:
    """None for an item of an unknown type."""
    kind = item.get("type")
    if kind == "message":
        return message_blocks(item, model)
    if kind in CALLS:
        return [call_block(item)]
    if kind in OUTPUTS:
        return [output_block(item, limit_tokens, model)]
    if kind == "reasoning":
        return [Block("reasoning", content_block("reasoning", item.get("content") or item.get("summary"), model).text)]
    if kind == "additional_tools":
        return [Block("tool_definitions", compact(item.get("tools")))]
    if kind == "tool_search_output":
        return [Block("tool_output", compact(item.get("tools")), call_id=string(item.get("call_id")) or None)]
    if kind == "agent_message":
        block = content_block("handback", item.get("content"), model)
        block.agent = string(mapping(item.get("author")).get("id") or item.get("author")) or None
        return [block]
    if kind == "image_generation_call":
        return [Block("tool_call", string(item.get("revised_prompt")), "image_generation", opaque=True)]
    if kind in ("compaction", "compaction_summary", "context_compaction"):
        return [Block("summary", opaque=True)]
    return [] if kind in NOT_SENT else None
