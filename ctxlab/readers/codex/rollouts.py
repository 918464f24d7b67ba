"""Codex rollouts. The hard part is which usage belongs to which call: see docs/formats.md."""

from typing import NamedTuple

from ctxlab.readers.codex.files import UUID, Header, spawn_details
from ctxlab.readers.codex.items import item_blocks
from ctxlab.readers.codex.outputs import BYTES_PER_TOKEN
from ctxlab.readers.codex.replays import Replay
from ctxlab.readers.events import MODEL_KINDS, Block, Request, Usage
from ctxlab.readers.io.values import Record, count, embedded, integer, mapping, mappings, required, seconds, string
from ctxlab.readers.log import MAIN, Log, Thread
from ctxlab.tables.prices import Service

DEFAULT_OUTPUT_LIMIT = 12_000
POLICY_ALLOWANCE = 1.2
RETAINED_PROMPT_TOKENS = 20_000
IMPORTED_TURN = "external-import-turn"
BOOKKEEPING = (
    "world_state",
    "dynamic_tools_updated",
    "inter_agent_communication_metadata",
    "retained_context",
    "security_risk_score",
    "realtime_item",
)


class State(NamedTuple):
    """What a later file takes over from a point in its base."""

    window: list[Block]
    running_total: Record


def _usage(fields: Record) -> Usage | None:
    total = count(fields.get("input_tokens"))
    if not total:
        return None
    return Usage(
        total,
        cached=count(fields.get("cached_input_tokens")),
        output=count(fields.get("output_tokens")),
        written=count(fields.get("cache_write_input_tokens")),
        reasoning=count(fields.get("reasoning_output_tokens")),
    )


def _since(total: Record, before: Record) -> Record:
    """What a running total has gained. One that fell has started again."""
    if count(total.get("input_tokens")) < count(before.get("input_tokens")):
        return total
    return {key: count(value) - count(before.get(key)) for key, value in total.items()}


class Rollout:
    """One thread, from the records of one file after another."""

    def __init__(self, log: Log, thread: Thread, live: Header, relatives: list[Header]) -> None:
        self.log, self.thread, self.live, self.relatives = log, thread, live, relatives
        self.file, self.replay = live, Replay(live, log.shallow)
        self.id: str | None = None  # None until the file's header has been read
        self.service = Service()
        self.imported = False  # the turn is another agent's
        self.model: str | None = None
        self.output_limit = DEFAULT_OUTPUT_LIMIT
        self.instructions: int | None = None  # the hash of the base instructions
        self.prompts: dict[Block, tuple[int, int]] = {}  # hash and length, by which a compaction keeps them
        self.tools: dict[str | None, str | None] = {}
        self.exit_codes: list[int | None] = []  # of the commands that a script has run
        # The call in progress.
        self.request: Request | None = None
        self.answering = False
        self.answer: str | None = None  # its text so far; None once it has called a tool
        self.count_first = False
        self.running_total: Record = {}
        self.recorded: Usage | None = None  # the last usage record, which a count may repeat
        self.response = ""  # and its id
        self.responses: set[str] = set()

    @property
    def inherited(self) -> bool:
        return self.replay.active or self.imported or self.file.thread != self.live.thread

    def state(self) -> State:
        return State(list(self.thread.window), self.running_total)

    def begin(self, file: Header, start: State | None) -> None:
        self.file, self.replay, self.id = file, Replay(file, self.log.shallow), None
        window, self.running_total = start or State([], {})
        self.request, self.answering, self.recorded = None, False, None
        if window != self.thread.window:
            self.log.line = 1
            self.thread.rewrite(window, "rewind")

    def _follow_replay(self, record: Record) -> None:
        copying = self.replay.active
        self.replay.see(record)
        if not copying or self.replay.active:
            return
        payload = mapping(record.get("payload"))
        if self.request and self.request.usage is None and payload.keys() & {"info", "usage"}:
            self.request.inherited = self.inherited  # only its usage shows that the call was no copy
        else:  # a copy may keep counts without their items, which says nothing of the order from here on
            self.request, self.answering = None, False
        self.count_first = False

    def handle(self, record: Record) -> None:
        kind = record.get("type")
        self.log.time = seconds(record.get("timestamp")) or self.log.time
        if not self.replay.over:
            self._follow_replay(record)
        if "payload" not in record:  # the oldest files: a header, bare items and state lines
            if kind is not None:
                self._item(record, {})
            elif "id" in record:
                self._meta(record)
            return
        payload = required(record, "payload")
        if kind == "response_item":
            self._item(payload, mapping(record.get("metadata")))
        elif kind == "event_msg":
            self._event(payload)
        elif kind == "token_usage_record":
            self._usage_record(payload)
        elif kind == "turn_context":
            self._turn_context(payload)
        elif kind == "session_meta":
            self._meta(payload)
        elif kind == "compacted":
            self._compacted(payload)
        elif kind == "inter_agent_communication":
            hidden = [{"type": "encrypted_content"}] if payload.get("encrypted_content") else []
            self._item(
                payload | {"type": "agent_message", "content": [{"text": string(payload.get("content"))}, *hidden]}, {}
            )
        elif kind not in BOOKKEEPING:
            self.log.unknown[string(kind)] += 1

    def _meta(self, meta: Record) -> None:
        if self.id is not None:
            return
        self.id, self.thread.cwd = string(meta.get("id")), string(meta.get("cwd"))
        self.service = Service(string(meta.get("model_provider")) or None, tier=self.service.tier)
        kind = mapping(meta.get("source")).get("subagent")
        role = spawn_details(meta).get("agent_role") or mapping(kind).get("other") or kind
        self.thread.description = string(role) or self.file.agent_path or None
        if self.thread.name == MAIN:
            self.log.id, self.log.version = self.id, string(meta.get("cli_version")) or None
            self.log.remote = string(mapping(meta.get("git")).get("repository_url"))
        text = string(mapping(meta.get("base_instructions")).get("text"))
        if text and self.instructions is None:
            self.instructions = hash(text)
            self.thread.pin(Block("system_prompt", text))

    def _turn_context(self, context: Record) -> None:
        self.model = string(context.get("model")) or self.model
        self.thread.cwd = string(context.get("cwd")) or self.thread.cwd
        policy = mapping(context.get("truncation_policy"))
        if limit := count(policy.get("limit")):
            tokens = limit / BYTES_PER_TOKEN if policy.get("mode") == "bytes" else limit
            self.output_limit = round(tokens * POLICY_ALLOWANCE)

    def _event(self, event: Record) -> None:
        kind = event.get("type")
        if kind == "token_count":
            self._count(mapping(event.get("info")))
        elif kind == "task_started":
            self.thread.limit = count(event.get("model_context_window")) or self.thread.limit
            self.answering, self.imported = False, string(event.get("turn_id")).startswith(IMPORTED_TURN)
            if self.request and self.request.inherited != self.inherited:
                self.request = None
        elif kind == "task_complete":
            self.imported = False
        elif kind == "thread_settings_applied":
            settings = mapping(event.get("thread_settings"))
            provider = string(settings.get("model_provider_id")) or self.service.provider
            self.service = Service(provider, tier=string(settings.get("service_tier")) or None)
        elif kind == "item_completed" and mapping(event.get("item")).get("type") == "CommandExecution":
            self.exit_codes.append(integer(event["item"].get("exit_code")))
        elif kind == "thread_rolled_back":
            self._roll_back(count(event.get("num_turns")))

    def _open(self) -> Request:
        self.request = self.thread.request(Request(self.model, service=self.service, inherited=self.inherited))
        self.answering, self.answer, self.response = True, "", ""
        return self.request

    def _bill(self, usage: Usage, call_id: str) -> None:
        """Usage follows its call's items, or in old versions precedes them."""
        self.count_first = self.count_first or self.request is None
        if self.request is None or self.request.usage is not None or self.count_first:
            request = self._open()
        else:
            request, self.answering = self.request, False
        request.usage, request.id = usage, call_id

    def _usage_record(self, record: Record) -> None:
        usage, response = _usage(mapping(record.get("usage"))), string(record.get("response_id"))
        if usage is None:
            return
        # Some servers give every response the same id.
        owner = string(record.get("thread_id"))
        call_id = f"{owner}:{response or f'{self.id}:{len(self.responses)}'}:{usage.input}:{usage.output}"
        if call_id not in self.responses:
            self.responses.add(call_id)
            self.model = string(record.get("model")) or self.model
            self._bill(usage, call_id)
            self.recorded, self.response, self.count_first = usage, response, False

    def _count(self, info: Record) -> None:
        self.thread.limit = count(info.get("model_context_window")) or self.thread.limit
        total, before = mapping(info.get("total_token_usage")), self.running_total
        if total and total == before:
            return
        last, gained = mapping(info.get("last_token_usage")), _since(total, before)
        if not last:
            self.running_total = total or before
        # A first total may include history that was not read.
        usage = _usage(last or ({} if self.thread.starts_midway and not before else gained))
        if usage is None:
            return
        self.running_total = total
        recorded, self.recorded = self.recorded, None
        if recorded and (recorded.input, recorded.output) == (usage.input, usage.output):
            return
        # Before its first call, a thread that goes on from another may repeat that one's last count.
        waiting = self.request is None and not self.inherited and (self.file.base or self.file.forked_from)
        if not (waiting and count(gained.get("input_tokens")) > usage.input):
            self._bill(usage, f"{self.id}:{count(total.get('total_tokens'))}:{usage.input}")

    def _blocks(self, item: Record, metadata: Record) -> list[Block]:
        limit = count(metadata.get("history_truncation_token_limit") or metadata.get("fallback_token_limit_override"))
        blocks = item_blocks(item, limit or self.output_limit, self.model)
        if blocks is None:
            self.log.unknown[f"response_item/{string(item.get('type'))}"] += 1
        for block in blocks or ():
            if item["type"] == "agent_message":
                self._address(block)
            if block.kind == "prompt":
                self.prompts[block] = hash(block.text), len(block.text)
            elif block.kind == "system_prompt" or (block.kind == "injected" and hash(block.text) == self.instructions):
                block.kind = "system_prompt"  # sent as an item, which the header only repeats
                if self.thread.pinned:
                    self.thread.repin([])
        return blocks or []

    def _address(self, message: Block) -> None:
        """A message from an agent above this one is its prompt. Any other is a subagent's answer."""
        if message.agent and self.live.agent_path.startswith(f"{message.agent}/"):
            message.kind, message.agent = "prompt", None
        elif message.agent:
            message.agent = self._thread_at(message.agent)

    def _thread_at(self, agent_path: str) -> str:
        """The subagent that has this path now: one that was closed leaves its path free."""
        named = [relative for relative in self.relatives if relative.agent_path == agent_path]
        begun = [relative for relative in named if relative.started <= (self.log.time or 0)]
        return (begun or named[:1])[-1].thread if named else agent_path

    def _item(self, item: Record, metadata: Record) -> None:
        for block in self._blocks(item, metadata):
            if block.kind in MODEL_KINDS:
                request = self.request if self.request and self.answering else self._open()
                request.searched_web |= item["type"] == "web_search_call"
                if block.kind == "tool_call":
                    self.answer, self.tools[block.call_id], self.exit_codes = None, block.tool, []
                elif block.kind == "message" and self.answer is not None:
                    self.answer += block.text
            else:
                self.answering = False
                if block.kind == "tool_output":
                    self._complete(block)
                elif not self.thread.cwd and "<cwd>" in block.text:
                    self.thread.cwd = block.text.partition("<cwd>")[2].partition("</cwd>")[0]
            self.thread.add(block)

    def _complete(self, block: Block) -> None:
        """Add what the records around an output say of it."""
        tool, codes, self.exit_codes = self.tools.pop(block.call_id, None), self.exit_codes, []
        agent = self._agent_in(block.text) if tool in ("spawn_agent", "wait_agent", "close_agent") else None
        if agent and tool != "spawn_agent":
            block.agent = agent
        elif agent and not self.inherited:  # a line places it only in a thread of one file
            self.log.spawned[agent] = self.log.line if self.thread.name == MAIN and not self.live.base else None
        # Commands that run side by side finish in any order, so only a unanimous code can be placed.
        if tool == "exec" and len(set(codes)) == 1:
            for output in block.outputs:
                if output.exit_code is None and not output.running:
                    output.exit_code = codes[0]

    def _agent_in(self, output: str) -> str | None:
        if found := UUID.search(output[:300]):
            return found[0]
        agent_path = string(mapping(embedded(output)).get("task_name"))
        return self._thread_at(agent_path) if agent_path else None

    def _compacted(self, record: Record) -> None:
        request, summary = self.request, string(record.get("message"))
        if request is not None:
            named = bool(request.usage and self.response) and self.response == record.get("compaction_response_id")
            wrote_summary = bool(self.answer and self.answer.strip() and self.answer.strip() in summary)
            if named or wrote_summary or (self.answering and self.answer == "" and request.usage):
                request.kind = "compaction"
        self.answering, self.answer = False, None
        prompts = [block for block in self.thread.window if block in self.prompts]
        if isinstance(record.get("replacement_history"), list):
            fresh = [block for item in mappings(record["replacement_history"]) for block in self._blocks(item, {})]
            window = [self._kept(block, prompts) for block in reversed(fresh)][::-1]
            if summary and window and not any(block.kind == "summary" for block in window):
                window[-1].kind = "summary"
        else:
            window = [*self._initial_context(), *self._newest(prompts), Block("summary", summary)]
        self.thread.rewrite(window, "summary")

    def _kept(self, block: Block, prompts: list[Block]) -> Block:
        """The earlier prompt that a block of the replacement history repeats, or else the block."""
        for n in reversed(range(len(prompts))):
            if self.prompts[prompts[n]] == self.prompts.get(block):
                return prompts.pop(n)
        return block

    def _initial_context(self) -> list[Block]:
        first = next((n for n, block in enumerate(self.thread.window) if block in self.prompts), 0)
        return self.thread.window[:first]

    def _newest(self, prompts: list[Block]) -> list[Block]:
        budget, kept = RETAINED_PROMPT_TOKENS * BYTES_PER_TOKEN, []
        for prompt in reversed(prompts):
            budget -= self.prompts[prompt][1]
            if budget < 0:
                break
            kept.append(prompt)
        return kept[::-1]

    def _roll_back(self, turns: int) -> None:
        window = self.thread.window
        starts = [n for n, block in enumerate(window) if block.kind == "prompt"]
        if turns and starts:
            cut = starts[-min(turns, len(starts))]
            while cut > starts[0] and window[cut - 1].kind in ("injected", "instructions"):
                cut -= 1
            self.answering = False
            self.thread.rewrite(window[:cut], "rewind")
