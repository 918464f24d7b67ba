"""Tools, results and injected text keep the shapes of the agent that made them, which `agent.name` gives."""

import re

from ctxlab.readers.atif import terminus
from ctxlab.readers.atif.tools import TOOLS
from ctxlab.readers.claude import blocks as claude
from ctxlab.readers.codex import items as codex
from ctxlab.readers.content import content_block
from ctxlab.readers.events import Block, Intent, ReadFile
from ctxlab.readers.io.values import Record, embedded, mapping, mappings, string
from ctxlab.readers.mini import shell as mini
from ctxlab.readers.outputs import numbered_output

CODEX_OUTPUT_TOKENS = 12_000
_CLAUDE_SUMMARY = "This session is being continued from a previous conversation"
_CLAUDE_FAILED = "[error] tool reported failure"
_CLAUDE_UNSENT = re.compile(r"(?:\A|\n\n)\[(?:std(?:out|err)\]\n|(?:exit_code|interrupted|is_image|metadata)\] )")


def _said(step: Record) -> list[Block]:
    block = content_block("message", step.get("message"), None)
    return [block] if block.text else []


class Producer:
    """Any agent: its tools are known by their names, and its results are taken as they stand."""

    keeps_prompts = False  # through a compaction
    resends_reasoning = False
    splits_replies = False  # into steps, of which only one has the usage

    def heard(self, step: Record, model: str | None) -> list[Block]:
        return [content_block("prompt", step.get("message"), model)]

    def call(self, tool: str, call_id: str | None, arguments: object) -> Block:
        return TOOLS.call(tool, call_id, arguments)

    def answer(self, step: Record) -> list[Block]:
        return _said(step) + [
            self.call(
                string(call.get("function_name")), string(call.get("tool_call_id")) or None, call.get("arguments")
            )
            for call in mappings(step.get("tool_calls"))
        ]

    def result(self, content: object, tool: str | None, intents: tuple[Intent, ...], model: str | None) -> Block:
        block = content_block("tool_output", content, model)
        numbered = (
            numbered_output(block.text, TOOLS.cut) if any(isinstance(intent, ReadFile) for intent in intents) else None
        )
        mostly = numbered and 2 * numbered.text.count("\n") > block.text.count("\n")
        block.outputs = (numbered if numbered and mostly else TOOLS.output(block.text),)
        return block

    def working_directory(self, text: str) -> str:
        """Where a prompt or a result shows the agent to be, if it does."""
        return ""


class ClaudeCode(Producer):
    resends_reasoning = splits_replies = True

    def heard(self, step: Record, model: str | None) -> list[Block]:
        typed = "summary" if string(step.get("message")).startswith(_CLAUDE_SUMMARY) else "prompt"
        return claude.user_blocks(step.get("message"), typed, model)

    def result(self, content: object, tool: str | None, intents: tuple[Intent, ...], model: str | None) -> Block:
        """The converter appends sections that the model never saw, and writes each part of a list as JSON."""
        failed, details = string(content).endswith(_CLAUDE_FAILED), None
        if isinstance(content, str):
            text = content.removesuffix(_CLAUDE_FAILED).removesuffix("\n\n")
            details = embedded(text.rpartition("\n[metadata] ")[2])
            sent = _CLAUDE_UNSENT.split(text, maxsplit=1)[0]
            parts = [mapping(embedded(part)) for part in sent.split("\n\n")] if sent.startswith('{"') else [{}]
            content = parts if all(part.get("type") in ("text", "image", "tool_reference") for part in parts) else sent
        return claude.result_block({"content": content, "is_error": failed}, tool, mapping(details), model)


class Codex(Producer):
    keeps_prompts = resends_reasoning = True

    def heard(self, step: Record, model: str | None) -> list[Block]:
        return codex.message_blocks({"role": "user", "content": step.get("message")}, model)

    def call(self, tool: str, call_id: str | None, arguments: object) -> Block:
        item = {"type": "function_call", "name": tool, "call_id": call_id, "arguments": arguments}
        if tool in ("exec", "apply_patch") and (text := string(mapping(arguments).get("input"))):
            item |= {"type": "custom_tool_call", "arguments": text}
        return codex.call_block(item)

    def result(self, content: object, tool: str | None, intents: tuple[Intent, ...], model: str | None) -> Block:
        return codex.output_block({"output": content}, CODEX_OUTPUT_TOKENS, model)


class MiniSweAgent(Producer):
    def answer(self, step: Record) -> list[Block]:
        text = string(step.get("message"))
        return super().answer(step) if step.get("tool_calls") else mini.text_blocks(text, mini.fenced_commands(text))

    def result(self, content: object, tool: str | None, intents: tuple[Intent, ...], model: str | None) -> Block:
        block = content_block("tool_output", content, model)
        block.outputs = (mini.shell_output(block.text),)
        return block


class Terminus(Producer):
    keeps_prompts = True

    def answer(self, step: Record) -> list[Block]:
        return _said(step) + terminus.typed(step)

    def result(self, content: object, tool: str | None, intents: tuple[Intent, ...], model: str | None) -> Block:
        block = content_block("tool_output", content, model)
        block.outputs = (terminus.terminal_output(block.text),)
        return block

    def working_directory(self, text: str) -> str:
        return terminus.working_directory(text)


PRODUCERS = {"claude-code": ClaudeCode(), "codex": Codex(), "mini-swe-agent": MiniSweAgent(), "terminus-2": Terminus()}
