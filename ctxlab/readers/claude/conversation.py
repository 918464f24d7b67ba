"""One thread of Claude Code: a tree of records, read in order."""

import re

from msgspec import Struct

from ctxlab.readers.claude.billing import stated_totals, stated_window, window_of
from ctxlab.readers.claude.blocks import HUMAN_ORIGINS, attachment_blocks, result_block, tool_definitions, user_blocks
from ctxlab.readers.claude.responses import Response, message_id
from ctxlab.readers.claude.tools import TOOLS
from ctxlab.readers.content import content_block
from ctxlab.readers.events import Block, Request, Share
from ctxlab.readers.io.values import Record, mapping, mappings, required, sequence, string
from ctxlab.readers.log import MAIN, Log, Thread

BOOKKEEPING = re.compile(
    r"progress|summary|file-history-.*|queue-operation|last-prompt|.*-title|.*mode|pr-link|api-request.*"
    r"|tools-used|call-started|atis-latch|agent-.*|tag|bridge-session|worktree-state|frame-link"
    r"|stream_event|rate_limit_event|tool_progress|tool_use_summary|auth_status|control_.*|keep_alive|prompt_suggestion"
)
SHELL_INPUT = re.compile(r"<bash-input>(.*?)</bash-input>", re.DOTALL)
CLEARED = "[Old tool result content cleared]"
COMMAND_SECONDS = 60  # what a slash command sends to the model is logged within this time of it
COMPACTION_SECONDS = 600  # how long before its boundary a summarising call may be logged


class Place(Struct):
    """The window as it stood after a record, and the prompt that it was answering."""

    window: list[Block]
    length: int
    prompt: int


class Conversation:
    """The records of one thread."""

    def __init__(self, log: Log, thread: Thread, summarisers: list[Request]) -> None:
        self.log, self.thread, self.summarisers = log, thread, summarisers
        self.model: str | None = None
        self.places: dict[str, Place] = {}
        self.blocks: dict[str, list[Block]] = {}
        self.responses: dict[str, Response] = {}  # the latest with each message id
        self.heard = 0  # user records
        self.tools: dict[str | None, str | None] = {}
        self.prompt = self.prompts = 0
        self.command: Block | None = None  # a slash command, which is a prompt only if it reaches the model
        self.local: Block | None = None  # one that printed locally, while nothing else explains a call
        self.shell = ""  # the last command that the user ran with `!`
        self.working = False  # something other than a prompt awaits the model's answer
        self.preserved: list[Block] = []
        self.snapshots: dict[str, int] = {}

    def handle(self, record: Record) -> None:
        kind, uuid = record.get("type"), string(record.get("uuid"))
        if uuid in self.places:
            return  # a resumed session can write its records again
        parent = self.places.get(string(record.get("parentUuid")))
        if not self.places and uuid and not self.thread.requests:
            self.thread.starts_midway = bool(record.get("parentUuid"))
        self.thread.cwd = string(record.get("cwd")) or self.thread.cwd
        window, length = self.thread.window, len(self.thread.window)
        if kind == "assistant":
            self._assistant(record)
        elif kind == "user":
            self._user(record, parent)
        elif kind == "attachment":
            self._attachment(record)
        elif kind == "system":
            self._system(record)
        elif kind == "content-replacement":
            swaps = mappings(record.get("replacements"))
            self.thread.shorten({string(swap.get("toolUseId")): string(swap.get("replacement")) for swap in swaps})
        elif kind in ("cost-state", "result"):
            self.thread.limit = stated_window(record, self.model) or self.thread.limit
            if self.thread.name == MAIN:
                self.log.stated |= stated_totals(record)
        elif not BOOKKEEPING.fullmatch(string(kind)):
            self.log.unknown[string(kind)] += 1
        if not uuid:
            return
        if window is self.thread.window:
            self.blocks[uuid] = window[length:]
        if parent and parent.prompt != self.prompt and kind not in ("user", "assistant"):
            self.places[uuid] = parent  # a rewind may begin with bookkeeping
        else:
            self.places[uuid] = Place(self.thread.window, len(self.thread.window), self.prompt)

    def _assistant(self, record: Record) -> None:
        message = required(record, "message")
        model = string(message.get("model")) or None
        local, self.local = self.local, None
        if model == "<synthetic>":
            return
        self._restore_preserved()
        if local is not None:
            local.kind = "prompt"  # it printed locally, and then set the model to work
        if not self.thread.blocks and not self.thread.requests:
            self.thread.starts_midway = True
            self.thread.add(Block("unlogged_history"))
        self.model, self.command, self.working = model, None, False
        key = message_id(record)
        response = self.responses.get(key) if key else None
        if response is None or not response.takes(record, self.heard, self.prompts):
            response = self.responses[key] = Response(record, reused=response is not None)
        response.heard, response.prompts = self.heard, self.prompts
        response.bill(record, self.thread)
        content = message.get("content")
        for part in [{"type": "text", "text": content}] if isinstance(content, str) else mappings(content):
            kind = string(part.get("type"))
            if kind.endswith("tool_use"):
                block = TOOLS.call(string(part.get("name")), string(part.get("id")) or None, part.get("input"))
                self.tools[block.call_id] = block.tool
                if block.tool == "Skill" and (skill := string(mapping(part.get("input")).get("skill"))):
                    block.shares = (Share("skill", skill),)
            elif kind.endswith("thinking"):
                block = Block("reasoning", string(part.get("thinking")))
            elif kind.endswith("tool_result"):
                block = Block("tool_output", call_id=string(part.get("tool_use_id")) or None, opaque=True)
            else:
                block = Block("message", string(part.get("text")))
            self.thread.add(block)

    def _user(self, record: Record, parent: Place | None) -> None:
        content = required(record, "message").get("content")
        self.heard += 1
        results = [part for part in mappings(content) if part.get("type") == "tool_result"]
        if results:
            for result in results:
                self._result(result, mapping(record.get("toolUseResult")))
            content = [part for part in mappings(content) if part.get("type") != "tool_result"]
        elif record.get("isCompactSummary"):
            self.thread.add(content_block("summary", content, self.model))
            self._restore_preserved()
            self.local, self.working = None, True
            return
        elif parent and parent.prompt != self.prompt:
            self.prompt = parent.prompt
            self.thread.rewrite(parent.window[: parent.length], "rewind")
        elif record.get("parentUuid", "") is None and self.thread.requests:
            self.thread.rewrite([], "rewind")
        origin = mapping(record.get("origin")).get("kind")
        typed = not (results or record.get("isMeta") or origin not in HUMAN_ORIGINS)
        if self.local is not None and (self.log.time or 0) - (self.local.time or 0) > COMMAND_SECONDS:
            self.local = None
        if results or origin not in HUMAN_ORIGINS:
            self.local, self.working = None, True
        for block in user_blocks(content, "prompt" if typed else "skills" if self.command else "injected", self.model):
            if block.kind == "prompt":
                self.local = None
                self.prompts += 1
                self.prompt = self.prompts
                self.command = block if block.text.startswith("<command-") else None
            elif block.text.startswith("<local-command-std"):
                self._was_local()
            elif block.kind in ("notice", "handback"):
                self.local = None
            if block.text.startswith("<bash-"):
                self.shell = typed_in[1] if (typed_in := SHELL_INPUT.match(block.text)) else self.shell
                block.typed_command = self.shell
            self.thread.add(block)

    def _was_local(self) -> None:
        if self.command is not None:
            self.local = None if self.working else self.command
            self.command.kind, self.command = "injected", None

    def _result(self, result: Record, details: Record) -> None:
        block = result_block(result, self.tools.get(string(result.get("tool_use_id"))), details, self.model)
        if agent := string(details.get("agentId")):
            self.log.spawned.setdefault(agent, self.log.line if self.thread.name == MAIN else None)
            block.agent = None if details.get("isAsync") else agent
        self.thread.add(block)

    def _attachment(self, record: Record) -> None:
        attachment = required(record, "attachment")
        if attachment.get("type") == "prompt_snapshot":
            system = "\n".join(map(string, sequence(attachment.get("systemPrompt"))))
            self._snapshot("system_prompt", [Block("system_prompt", system)] if system else [])
            self._snapshot("tool_definitions", tool_definitions(attachment.get("tools")))
            return
        if attachment.get("type") == "model":
            self.thread.limit = window_of(string(mapping(attachment.get("identity")).get("modelId")))
        blocks = attachment_blocks(record, self.model)
        if blocks is None:
            self.log.unknown[f"attachment/{string(attachment.get('type'))}"] += 1
        if attachment.get("type") == "queued_command":
            self.local = None
        for block in blocks or ():
            self.thread.add(block)

    def _snapshot(self, kind: str, blocks: list[Block]) -> None:
        version = hash(tuple(block.text for block in blocks))
        if not blocks or self.snapshots.get(kind) == version:
            return
        if kind in self.snapshots:
            self.thread.repin([block for block in self.thread.pinned if block.kind != kind] + blocks)
        else:
            for block in blocks:
                self.thread.pin(block)
        self.snapshots[kind] = version

    def _system(self, record: Record) -> None:
        subtype = record.get("subtype")
        if subtype == "compact_boundary":
            self._compact(mapping(record.get("compactMetadata")))
        elif subtype == "microcompact_boundary":
            cleared = sequence(mapping(record.get("microcompactMetadata")).get("compactedToolIds"))
            self.thread.shorten(dict.fromkeys(map(string, cleared), CLEARED))
        elif subtype == "local_command":
            self._was_local()

    def _compact(self, metadata: Record) -> None:
        now = self.log.time or 0
        if found := [call for call in self.summarisers if 0 <= now - (call.time or 0) + 5 < COMPACTION_SECONDS]:
            self.summarisers.remove(found[-1])
            self.thread.request(found[-1])
        uuids = [string(uuid) for uuid in sequence(mapping(metadata.get("preservedMessages")).get("uuids"))]
        self.preserved = [block for uuid in uuids for block in self.blocks.get(uuid, ())]
        segment = mapping(metadata.get("preservedSegment"))
        head, tail = (self.blocks.get(string(segment.get(end))) for end in ("headUuid", "tailUuid"))
        if not uuids and head:
            last = tail[-1].serial if tail else self.thread.blocks
            self.preserved = [block for block in self.thread.window if head[0].serial <= block.serial <= last]
        self.thread.rewrite(
            self.preserved, "summary", {"auto": True, "manual": False}.get(string(metadata.get("trigger")))
        )

    def _restore_preserved(self) -> None:
        """Messages that survive a compaction follow its summary."""
        if self.preserved:
            kept, self.preserved = self.preserved, []
            self.thread.rewrite(self.thread.window[len(kept) :] + kept, None)
