"""Codex response items as blocks."""

import re
from typing import Any

from ctxlab.readers.codex.outputs import as_sent, parse_outputs
from ctxlab.readers.content import content_block, mcp_server
from ctxlab.readers.events import Block, Other, Script
from ctxlab.readers.io.values import Record, compact, embedded, mapping, mappings, string
from ctxlab.readers.tools import intents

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
            r"<(environment_context|turn_aborted|user_action|recommended_plugins|\w+_(instructions|context))[ >]"
            r"|Warning: (apply_patch was requested|The maximum number of unified exec)"
        ),
        "injected",
    ),
)
AGENT_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def _injected_kind(text: str) -> str | None:
    opening = text[:200].lstrip()
    return next((kind for pattern, kind in INJECTED if pattern.match(opening)), None)


def message_blocks(item: Record, model: str | None) -> list[Block]:
    role, content = item.get("role"), item.get("content")
    if role == "assistant":
        return [content_block("message", content, model)]
    if role == "system":
        return []
    blocks, typed = [], []
    for part in [{"text": content}] if isinstance(content, str) else mappings(content):
        text = string(part.get("text"))
        if kind := _injected_kind(text) or (None if role == "user" else "injected"):
            agent = AGENT_ID.search(text[:200]) if kind == "handback" else None
            blocks.append(Block(kind, text, agent=agent[0] if agent else None))
        else:
            typed.append(part)
    return [*blocks, content_block("prompt", typed, model)] if typed else blocks


def call_block(item: Record) -> Block:
    tool = string(item.get("name")) or item["type"].removesuffix("_call")
    if (namespace := string(item.get("namespace"))).startswith("mcp__"):
        tool = f"{namespace.rstrip('_')}__{tool}"
    raw = item.get("arguments") or item.get("input") or item.get("action") or ""
    block = Block("tool_call", f"{tool}\n{compact(raw)}", tool, string(item.get("call_id")) or None)
    block.server = mcp_server(tool)
    if item["type"] == "web_search_call":
        block.intents = (Other("search"),)
    elif item["type"] == "custom_tool_call":
        block.intents = (Script(string(raw)),) if tool == "exec" else intents(tool, raw)
    else:
        block.intents = intents(tool, embedded(raw))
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
    if kind in ("compaction", "compaction_summary", "context_compaction"):
        return [Block("summary", opaque=True)]
    return [] if kind == "ghost_snapshot" else None
