"""A mini-swe-agent trajectory, whose `messages` are the history itself, in any of four layouts."""

import re
from functools import cached_property

from ctxlab.readers.agents import Format, Source
from ctxlab.readers.content import content_block
from ctxlab.readers.events import Block, Request, Usage
from ctxlab.readers.io.documents import digest, read_document
from ctxlab.readers.io.values import Record, count, embedded, integer, mapping, mappings, seconds, sequence, string
from ctxlab.readers.log import Log, dollars
from ctxlab.readers.mini.shell import fenced_commands, shell_output, text_blocks
from ctxlab.readers.tools import Tools

_OPENING = re.compile(r'\W*"info":\s*\{\s*"(exit_status|model_stats)"')


def is_trajectory(record: Record) -> bool:
    named = string(record.get("trajectory_format")).startswith("mini-swe-agent")
    return "messages" in record and (named or "mini_version" in mapping(record.get("info")))


def _response(message: Record) -> Record:
    return message if message.get("object") == "response" else mapping(mapping(message.get("extra")).get("response"))


def _input_details(usage: Record) -> Record:
    return mapping(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))


def _cached(usage: Record) -> int | None:
    return integer(_input_details(usage).get("cached_tokens", usage.get("cache_read_input_tokens")))


def _usage(fields: Record, states_cache: bool) -> Usage | None:
    """Reasoning counts are left out: some providers' exceed the whole output."""
    if not (total := count(fields.get("prompt_tokens") or fields.get("input_tokens"))):
        return None
    details = _input_details(fields)
    written = count(fields.get("cache_creation_input_tokens") or details.get("cache_write_tokens"))
    hour = count(mapping(details.get("cache_creation_token_details")).get("ephemeral_1h_input_tokens"))
    output = count(fields.get("completion_tokens") or fields.get("output_tokens"))
    return Usage(total, count(_cached(fields)) if states_cache else None, output, written, hour)


def _response_blocks(message: Record) -> list[Block]:
    blocks = []
    for item in mappings(message.get("output")):
        if item.get("type") == "function_call":
            call_id = string(item.get("call_id") or item.get("id")) or None
            blocks.append(Tools().call(string(item.get("name")), call_id, embedded(item.get("arguments"))))
        else:
            kind = "reasoning" if item.get("type") == "reasoning" else "message"
            blocks.append(content_block(kind, item.get("content") or item.get("summary"), None))
    return blocks


def _chat_blocks(message: Record) -> list[Block]:
    text, thought = (
        content_block("message", message.get("content"), None).text,
        string(message.get("reasoning_content")),
    )
    blocks = [Block("reasoning", thought)] if thought else []
    if calls := mappings(message.get("tool_calls")):
        blocks += text_blocks(text, [])
        for call in calls:
            function = mapping(call.get("function"))
            arguments = embedded(function.get("arguments"))
            blocks.append(Tools().call(string(function.get("name")), string(call.get("id")) or None, arguments))
        return blocks
    extra = mapping(message.get("extra"))
    listed = [string(action.get("command")) for action in mappings(extra.get("actions"))]
    return blocks + text_blocks(text, listed if "actions" in extra else fenced_commands(text))


class Run:
    def __init__(self, document: Record, log: Log) -> None:
        self.log, self.thread, self.messages = log, log.thread(), sequence(document.get("messages"))
        info = mapping(document.get("info"))
        config = mapping(info.get("config"))
        log.id = log.task = string(document.get("instance_id")) or None
        log.version = string(info.get("mini_version")) or None
        self.thread.cwd = string(mapping(config.get("environment")).get("cwd"))
        self.thread.submission, self.thread.only_grows = string(info.get("submission")), True
        self.model = string(mapping(config.get("model")).get("model_name")) or None
        self.stated_calls = count(mapping(info.get("model_stats")).get("api_calls"))
        # In 1.x, a finished run closes with a user message that was never sent.
        closed = info.get("exit_status") and self.messages and mapping(self.messages[-1]).get("role") == "user"
        self.messages = self.messages[:-1] if closed else self.messages
        usages = (mapping(_response(message).get("usage")) for message in mappings(self.messages))
        self.states_cache = any(_cached(usage) is not None for usage in usages)
        self.awaited = False  # the last reply ran a command, whose result has not come

    @cached_property
    def content(self) -> str:
        return digest(self.messages)

    def _request(self, message: Record, answer: list[Block]) -> None:
        response, extra = _response(message), mapping(message.get("extra"))
        fields = mapping(response.get("usage"))
        # A local server may number its responses, and runs of one task may open alike.
        stamp = (response.get("id"), self.log.time) if self.log.time else self.content
        self.thread.request(
            Request(
                string(response.get("model")) or self.model,
                _usage(fields, self.states_cache),
                digest(self.log.task, self.log.line, stamp, fields),
                stated_usd=dollars(extra.get("cost") or fields.get("cost")),
                resends_reasoning=any(block.kind == "reasoning" for block in answer),
            )
        )
        for block in answer:
            self.thread.add(block)
        self.awaited = any(block.kind == "tool_call" for block in answer)

    def _heard(self, message: Record, extra: Record) -> Block:
        """All that is not the model's has the user's role, unless it answers a tool call."""
        block = content_block("notice", message.get("content") or message.get("output"), self.model)
        block.call_id = string(message.get("tool_call_id") or message.get("call_id")) or None
        if (cause := string(extra.get("interrupt_type"))).startswith("User") or not self.thread.requests:
            block.kind = "prompt"
            block.stopped = "rejection" if "Rejection" in cause else "interruption" if "Interruption" in cause else None
        elif block.call_id or self.awaited:
            block.kind, block.outputs = "tool_output", (shell_output(block.text),)
        self.awaited = False
        return block

    def take(self, entry: object) -> None:
        message = mapping(entry)
        role, extra, response = message.get("role"), mapping(message.get("extra")), _response(message)
        stamps = extra.get("timestamp"), message.get("timestamp"), response.get("created"), response.get("created_at")
        self.log.time = next(filter(None, map(seconds, stamps)), None)
        if response is message:
            self._request(message, _response_blocks(message))
        elif role == "assistant":
            self._request(message, _chat_blocks(message))
        elif role == "system":
            self.thread.add(content_block("system_prompt", message.get("content"), self.model))
        elif role in ("user", "tool") or message.get("type") == "function_call_output":
            if "response" in extra:  # a reply that could not be parsed was paid for, and dropped
                self._request(message, [])
            self.thread.add(self._heard(message, extra))
        elif role != "exit":
            self.log.unknown[string(role or message.get("type")) or "a message with no role"] += 1


def read(source: Source, log: Log) -> None:
    run = Run(read_document(source.path, log, is_trajectory), log)
    log.feed(enumerate(run.messages, 1), run.take)
    if (lacking := run.stated_calls - run.thread.requests) > 0:
        log.problem(f"skipped {lacking:,} more calls that the run counts and its messages do not show")


FORMAT = Format("mini-swe-agent", read, record=is_trajectory, text=lambda opening: bool(_OPENING.match(opening)))
