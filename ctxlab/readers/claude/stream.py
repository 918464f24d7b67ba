"""The rows of `claude -p --output-format stream-json`, which are session records under other names."""

from ctxlab.readers.claude.billing import usage_of
from ctxlab.readers.claude.conversation import Conversation
from ctxlab.readers.events import Block
from ctxlab.readers.io.values import Record, mapping, mappings, string
from ctxlab.readers.log import Log

NAMES = {"tool_use_result": "toolUseResult", "isSynthetic": "isMeta", "request_id": "requestId"}


def is_row(record: Record) -> bool:
    return "sessionId" not in record and ("session_id" in record or "parent_tool_use_id" in record)


class Stream:
    """Hands each row to its thread. A subagent's rows name the tool call that started it."""

    def __init__(self, log: Log, own: Conversation) -> None:
        self.log, self.own = log, own
        self.subagents: dict[str, Conversation] = {}  # by tool call id
        self.tasks: dict[str, str] = {}  # their descriptions, likewise
        self.answered = 0  # how many prompts had come when the last turn ended
        self.compacted: Conversation | None = None

    def handle(self, row: Record) -> None:
        record, kind = {NAMES.get(key, key): value for key, value in row.items()}, row.get("type")
        self.log.id = self.log.id or string(row.get("session_id")) or None
        self.log.version = string(row.get("claude_code_version")) or self.log.version
        conversation = self._conversation(record)
        if kind == "result":
            self.answered = self.own.prompts
        elif kind == "assistant":
            self._note_prompt(conversation)
            self.compacted = None
        elif kind == "user" and conversation is self.compacted:
            record["isCompactSummary"], self.compacted = True, None
        elif row.get("subtype") == "compact_boundary":
            self.compacted = conversation
        for part in mappings(mapping(row.get("message")).get("content")):
            if part.get("name") in ("Task", "Agent"):
                self.tasks[string(part.get("id"))] = string(mapping(part.get("input")).get("description"))
            elif subagent := self.subagents.get(string(part.get("tool_use_id"))):
                details = mapping(record.get("toolUseResult"))
                self._last_call(subagent, details)
                record["toolUseResult"] = details | {"agentId": subagent.thread.name}
        conversation.handle(record)

    def _conversation(self, record: Record) -> Conversation:
        call_id = string(record.get("parent_tool_use_id"))
        if not call_id or record.get("type") not in ("user", "assistant", "system"):
            return self.own
        if call_id not in self.subagents:
            thread = self.log.thread(string(record.get("agent_id")) or call_id)
            thread.cwd, thread.description = self.own.thread.cwd, self.tasks.get(call_id) or None
            self.log.spawned.setdefault(thread.name, self.log.line)
            self.subagents[call_id] = Conversation(self.log, thread, [])
        return self.subagents[call_id]

    def _note_prompt(self, conversation: Conversation) -> None:
        """The stream leaves out the prompt that opens a turn."""
        if conversation.prompts == (self.answered if conversation is self.own else 0):
            conversation.prompts += 1
            conversation.thread.add(Block("prompt"))

    def _last_call(self, subagent: Conversation, details: Record) -> None:
        """A subagent's closing answer has no row, but the result that hands it back has its usage."""
        usage = usage_of(mapping(details.get("usage")), False)
        if usage and all(usage.input != response.input for response in subagent.responses.values()):
            model = subagent.model or string(details.get("resolvedModel"))
            message = {"model": model, "usage": details["usage"], "content": details.get("content")}
            subagent.handle({"type": "assistant", "message": message})
