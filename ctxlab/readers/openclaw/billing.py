"""The calls that pi's entries record, in the window and outside it."""

from typing import Literal

from ctxlab.readers.events import Request, Usage
from ctxlab.readers.io.values import Record, count, mapping, seconds, string
from ctxlab.readers.log import Thread, dollars
from ctxlab.tables.prices import Service


def usage_of(fields: Record) -> Usage | None:
    fresh, cached, written, output = (count(fields.get(key)) for key in ("input", "cacheRead", "cacheWrite", "output"))
    if cached and fresh >= cached and fields.get("totalTokens") == fresh + written + output:
        fresh -= cached  # the Google provider leaves cached tokens inside `input`
    total = fresh + cached + written
    hour, reasoning = count(fields.get("cacheWrite1h")), count(fields.get("reasoningTokens")) or None
    return Usage(total, cached, output, written, hour, reasoning) if total else None


def _stated_usd(fields: Record) -> float | None:
    """pi logs a cost of zero for any model that it has no price for, so zero says nothing."""
    return dollars(mapping(fields.get("cost")).get("total")) or None


def mark_subagent_totals(parents: list[Request], children: list[Request]) -> None:
    """A tool that ran subagents may report the sum of their calls, which their own sessions already hold."""
    began = 0.0
    for call in parents:
        if call.kind == "turn":
            began = call.time or began
        elif call.kind == "side" and call.usage and call.time:
            during = [c.usage for c in children if c.usage and not c.inherited and began <= (c.time or 0) <= call.time]
            call.inherited |= sum(usage.input for usage in during) == call.usage.input


class Biller:
    def __init__(self, thread: Thread) -> None:
        self.thread = thread
        self.model: str | None = None
        self.provider: str | None = None
        self.stamp: float | None = None  # the time of the entry in hand

    def answer(self, message: Record) -> None:
        self.model, self.provider = string(message.get("model")) or None, string(message.get("provider")) or None
        self.thread.request(self._request(message, self.model, self.provider))

    def _request(self, fields: Record, model: str | None, provider: str | None) -> Request:
        """A relay may give every response one id, so the time and size, which copies keep, are part of ours."""
        logged = mapping(fields.get("usage"))
        usage, name = usage_of(logged), string(fields.get("responseId") or fields.get("toolCallId"))
        stamp = seconds(fields.get("timestamp")) or self.stamp
        call_id = f"{name}:{stamp}:{usage.input if usage else 0}" if name or (stamp and usage) else None
        return Request(model, usage, call_id, service=Service(provider), stated_usd=_stated_usd(logged))

    def note(self, record: Record) -> None:
        """See each entry, for the calls that send a window of their own: a summariser's, a warmer's or a tool's."""
        self.stamp = seconds(record.get("timestamp"))
        kind, message = record.get("type"), mapping(record.get("message"))
        if kind == "model_change":
            self.model, self.provider = string(record.get("modelId")) or None, string(record.get("provider")) or None
        elif kind == "compaction":
            self._aside(record, "summariser", "compaction", own_model=True)
        elif kind == "branch_summary":
            self._aside(record, "summariser", "side", own_model=True)
        elif kind == "usage":
            self._aside(record, "side", "side", own_model=True)
        elif message.get("role") == "toolResult":
            self._aside(message, "side", "side", own_model=False)

    def _aside(self, fields: Record, thread: str, kind: Literal["compaction", "side"], own_model: bool) -> None:
        """`own_model` says that the session's model made the call, if the entry names none."""
        if not usage_of(mapping(fields.get("usage"))):
            return
        model, provider = string(fields.get("model")) or None, string(fields.get("provider")) or None
        if own_model and model is None:
            model, provider = self.model, self.provider
        request = self._request(fields, model, provider)
        request.kind = kind
        self.thread.log.thread(f"{self.thread.name}/{thread}").request(request)
