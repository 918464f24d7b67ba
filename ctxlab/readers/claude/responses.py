"""Gather the lines of a response into its calls, and give each an id that its copies share and no other call does."""

import re

from ctxlab.readers.claude.billing import service_of, usage_of
from ctxlab.readers.events import Request
from ctxlab.readers.io.values import Record, mapping, mappings, string
from ctxlab.readers.log import Thread

# A relay may give every response one id. Anthropic's own are unique, and any long one is likely to be.
_ANTHROPIC_ID = re.compile(r"msg_(bdrk_|vrtx_)?01[0-9A-Za-z]{22}")
LONG_ID = 16
# Other types, such as previous_message_not_found, say only that the server could not tell.
MISS_REASONS = {
    "tools_changed": "tools changed",
    "system_changed": "system prompt changed",
    "messages_changed": "changed prefix",
    "model_changed": "model switch",
}


def message_id(record: Record) -> str:
    return string(mapping(record.get("message")).get("id") or record.get("requestId") or record.get("uuid"))


def _input(record: Record) -> int:
    usage = usage_of(mapping(mapping(record.get("message")).get("usage")), False)
    return usage.input if usage else 0


class Response:
    """Every line of a response repeats its usage, and the last is the most complete."""

    def __init__(self, record: Record, reused: bool = False) -> None:
        """`reused` says that an earlier response in the thread had the same message id."""
        self.name, self.request = message_id(record), string(record.get("requestId"))
        self.unique = not reused and bool(_ANTHROPIC_ID.fullmatch(self.name))
        self.began = string(record.get("timestamp") or record.get("uuid"))
        self.passes: list[Request] = []  # an advisor splits a response into several
        self.input = 0
        self.stopped = False
        self.heard = self.prompts = 0  # the thread's user records and prompts, as of the latest line

    def takes(self, record: Record, heard: int, prompts: int) -> bool:
        """Whether a line with the same message id is part of this response. Results can fall between its lines."""
        if heard == self.heard:
            return True
        if len(self.name) < LONG_ID and prompts != self.prompts:
            return False
        if not (self.input and (size := _input(record))):
            return len(self.name) >= LONG_ID or not self.stopped
        same_request = bool(self.request) and self.request == record.get("requestId")
        return size == self.input or (same_request and not self.stopped)

    def call_id(self, record: Record) -> str | None:
        """Copies may have new request ids and uuids, so neither is part of it."""
        self.input = _input(record) or self.input
        if self.unique or not self.name:
            return self.name or None
        return f"{self.name}:{self.input}" + (f":{self.began}" if len(self.name) < LONG_ID else "")

    def bill(self, record: Record, thread: Thread) -> None:
        message = mapping(record.get("message"))
        usage, call_id = mapping(message.get("usage")), self.call_id(record)
        iterations = mappings(usage.get("iterations"))
        reason = mapping(mapping(message.get("diagnostics")).get("cache_miss_reason"))
        self.stopped |= bool(message.get("stop_reason"))
        for n, fields in enumerate(iterations if len(iterations) > 1 else [usage]):
            advice = fields.get("type") == "advisor_message"
            if n == len(self.passes):
                caller = thread.log.thread(f"{thread.name}/advisor") if advice else thread
                self.passes.append(caller.request(Request()))
            request = self.passes[n]
            request.id = f"{call_id}/{n}" if n and call_id else call_id
            request.model = string(fields.get("model") or message.get("model")) or None
            request.kind = "compaction" if fields.get("type") == "compaction" else "turn"
            request.service = service_of(fields if advice else usage | fields, request.service)
            request.miss_reason = MISS_REASONS.get(string(reason.get("type")), request.miss_reason)
            request.usage = usage_of(fields, self.stopped) or request.usage
