"""One OpenCode session: messages, each with its parts. An assistant's message is one call."""

from collections.abc import Callable
from itertools import pairwise

from ctxlab.readers.content import content_block
from ctxlab.readers.events import Block, Request, Usage
from ctxlab.readers.io.values import BadRecord, Record, count, mapping, seconds, string
from ctxlab.readers.log import MAIN, Log, Thread, dollars
from ctxlab.readers.opencode.tools import attached, call_and_result
from ctxlab.tables.prices import Service

CLEARED = "[Old tool result content cleared]"
BOOKKEEPING = ("step-start", "step-finish", "patch", "snapshot", "agent", "retry", "subtask")
CHARACTERS_A_TOKEN = 4
TELLING_REASONING = 150  # tokens; less is lost in the error of that rough size


def usage_of(message: Record) -> Usage | None:
    tokens = mapping(message.get("tokens"))
    read, written = (count(mapping(tokens.get("cache")).get(key)) for key in ("read", "write"))
    sent, output, reasoning = (
        count(tokens.get("input")) + read + written,
        *(count(tokens.get(key)) for key in ("output", "reasoning")),
    )
    # Until 1.3.16, reasoning was inside the output. The total shows which it is; the oldest logs have none.
    total = count(tokens.get("total"))
    apart = total > sent + output if total else reasoning > output
    return (
        Usage(sent, read, output + (reasoning if apart else 0), written, reasoning=reasoning or None) if sent else None
    )


def _time(message: Record, key: str = "created") -> float | None:
    return seconds(mapping(message.get("time")).get(key))


class Conversation:
    def __init__(self, log: Log, thread: Thread, parts_of: Callable[[Record], list[Record]]) -> None:
        self.log, self.thread, self.parts_of = log, thread, parts_of
        self.following: dict[int, Usage] = {}  # for each message's place, the usage of the next call
        self.firsts: dict[str, int] = {}  # by message: the serial of its first block
        self.compaction: Record = {}
        self.pruned: dict[str, float] = {}  # when each tool call's result was cleared
        self.resends = True

    def read(self, messages: list[Record]) -> None:
        messages = sorted(messages, key=lambda message: (_time(message) or 0, string(message.get("id"))))
        calls = [(line, usage) for line, message in enumerate(messages, 1) if (usage := usage_of(message))]
        self.following = {line: usage for (line, _), (_, usage) in pairwise(calls)}
        self.log.feed(enumerate(messages, 1), self.handle)

    def handle(self, message: Record) -> None:
        self.log.time = _time(message) or self.log.time
        self.firsts[string(message.get("id"))] = self.thread.blocks
        if message.get("role") == "user":
            self._user(self.parts_of(message), string(mapping(message.get("model")).get("modelID")))
        elif message.get("role") == "assistant":
            self._assistant(message, self.parts_of(message))
        else:
            raise BadRecord("it is neither the user's nor the assistant's")

    def _user(self, parts: list[Record], model: str) -> None:
        typed, added = [], []
        for part in parts:
            kind = string(part.get("type"))
            if kind == "text" and not part.get("ignored"):
                added.append(attached(string(part.get("text")))) if part.get("synthetic") else typed.append(part)
            elif (
                kind == "file"
                and string(part.get("mime")).partition("/")[0] not in ("text", "")
                and "directory" not in part["mime"]
            ):
                typed.append({"type": "image", "image_url": part.get("url")})
            elif kind == "subtask":
                typed.append({"text": string(part.get("prompt"))})
            elif kind == "compaction":
                self.compaction = part
            elif kind not in (*BOOKKEEPING, "text", "file"):
                self.log.unknown[f"part/{kind}"] += 1
        for block in [content_block("prompt", typed, model), *added] if typed else added:
            self.thread.add(block)

    def _blocks(self, parts: list[Record]) -> tuple[list[Block], list[Block]]:
        """What the model wrote, and the results."""
        answer, results = [], []
        for part in parts:
            if (kind := string(part.get("type"))) in ("text", "reasoning"):
                answer.append(Block("message" if kind == "text" else kind, string(part.get("text"))))
            elif kind == "tool":
                call, result = call_and_result(part)
                answer.append(call)
                results.append(result)
                if cleared := _time(mapping(part.get("state")), "compacted"):
                    self.pruned[call.call_id or ""] = cleared
                if result.agent:
                    self.log.spawned.setdefault(result.agent, self.log.line if self.thread.name == MAIN else None)
            elif kind not in (*BOOKKEEPING, "file"):
                self.log.unknown[f"part/{kind}"] += 1
        return answer, results

    def _resends(self, usage: Usage, answer: list[Block], results: list[Block]) -> bool:
        """Whether this call's reasoning is in the next window. It varies by provider, so the growth decides."""
        if usage.reasoning is None:  # uncounted: then it is sent again only if it fits within the output
            return sum(len(block.text) for block in answer) / CHARACTERS_A_TOKEN < 1.5 * usage.output + 20
        brought, after = (
            sum(len(block.text) for block in results) / CHARACTERS_A_TOKEN,
            self.following.get(self.log.line or 0),
        )
        if after and results and usage.reasoning > max(TELLING_REASONING, brought / 4):
            self.resends = after.input - usage.input - brought > usage.output - usage.reasoning / 2
        return self.resends

    def _assistant(self, message: Record, parts: list[Record]) -> None:
        if due := [key for key, time in self.pruned.items() if time <= (self.log.time or 0)]:
            self.thread.shorten({key: CLEARED for key in due if self.pruned.pop(key)})
        (answer, results), usage = self._blocks(parts), usage_of(message)
        if usage is None and not any(part.get("type") == "step-start" for part in parts):
            self._without_a_call(answer, results)
            return
        if usage is None and not answer:
            return
        request = Request(string(message.get("modelID")) or None, usage, stated_usd=dollars(message.get("cost")))
        # A fork gives its copies new ids.
        request.id = f"opencode:{self.log.time}:{usage.input}:{usage.output}" if usage else None
        request.service = Service(string(message.get("providerID")) or None)
        if message.get("summary") is True:
            request.kind = "compaction"
            self.thread.request(request)
            self._compact("\n".join(block.text for block in answer if block.kind == "message"), message)
            return
        if usage and (usage.reasoning or any(block.kind == "reasoning" for block in answer)):
            request.resends_reasoning = self._resends(usage, answer, results)
            thought = [block for block in answer if block.kind == "reasoning"] or [Block("reasoning")]
            answer = (thought if request.resends_reasoning else []) + [b for b in answer if b.kind != "reasoning"]
        self.thread.request(request)
        for block in (*answer, *results):
            self.thread.add(block)

    def _without_a_call(self, calls: list[Block], results: list[Block]) -> None:
        """A command that the user ran, or a subagent that they started, is stored as the assistant's."""
        for call, result in zip((block for block in calls if block.kind == "tool_call"), results, strict=True):
            text, command = f"{call.text}\n{result.text}", getattr(call.intents[0], "command", "")
            self.thread.add(
                Block("handback" if result.agent else "notice", text, agent=result.agent, typed_command=command)
            )

    def _compact(self, summary: str, message: Record) -> None:
        if summary and not message.get("error"):
            first = self.firsts.get(string(self.compaction.get("tail_start_id")), self.thread.blocks)
            kept = [block for block in self.thread.window if block.serial >= first and block.kind != "summary"]
            self.thread.rewrite([Block("summary", summary), *kept], "summary", self.compaction.get("auto") is True)
