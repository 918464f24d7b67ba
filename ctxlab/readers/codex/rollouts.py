"""Codex rollouts. The hard part is which usage belongs to which call: see docs/formats.md."""

from functools import partial
from pathlib import Path

from ctxlab.readers.agents import Format, Source
from ctxlab.readers.codex import family
from ctxlab.readers.codex.items import AGENT_ID, item_blocks
from ctxlab.readers.codex.outputs import BYTES_PER_TOKEN
from ctxlab.readers.events import MODEL_KINDS, Block, Request, Usage
from ctxlab.readers.io.values import Record, count, integer, mapping, mappings, required, seconds, string
from ctxlab.readers.log import MAIN, Log, Thread

DEFAULT_OUTPUT_LIMIT = 12_000
POLICY_ALLOWANCE = 1.2
RETAINED_PROMPT_TOKENS = 20_000
REPLAY_SECONDS = 2  # a fork writes its parent's history in one burst
ENVELOPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted", "token_usage_record")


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


def _time_ordered(uuid: str) -> bool:
    return uuid[14:15] == "7"


class Rollout:
    def __init__(self, log: Log, thread: Thread) -> None:
        self.log, self.thread = log, thread
        self.id: str | None = None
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
        self.running_total: object = None
        self.recorded: Usage | None = None  # the last usage record, which a count may repeat
        self.responses: set[str] = set()
        # A fork's replay of its parent.
        self.inherited = False
        self.own_ordinal: int | None = None
        self.replay_ends: float | None = None

    def handle(self, record: Record) -> None:
        kind = record.get("type")
        self.log.time = seconds(record.get("timestamp")) or self.log.time
        if self.inherited:
            self.inherited = not self._past_replay(record)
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
        elif kind != "world_state":
            self.log.unknown[string(kind)] += 1

    def _meta(self, meta: Record) -> None:
        if self.id is not None:
            return
        self.id, self.thread.cwd = string(meta.get("id")), string(meta.get("cwd"))
        spawn = family.spawn_details(meta)
        self.thread.description = string(spawn.get("agent_role") or mapping(meta.get("source")).get("subagent")) or None
        if self.thread.name == MAIN:
            self.log.id, self.log.version = self.id, string(meta.get("cli_version")) or None
        if text := string(mapping(meta.get("base_instructions")).get("text")):
            self.instructions = hash(text)
            self.thread.pin(Block("system_prompt", text))
        self.thread.starts_midway = bool(meta.get("history_base"))
        self.own_ordinal = integer(meta.get("subagent_history_start_ordinal"))
        self.inherited = bool(meta.get("forked_from_id") or self.own_ordinal)
        self.replay_ends = (self.log.time or 0) + REPLAY_SECONDS

    def _past_replay(self, record: Record) -> bool:
        if self.own_ordinal is not None and (ordinal := integer(record.get("ordinal"))) is not None:
            return ordinal >= self.own_ordinal
        payload = mapping(record.get("payload"))
        turn = string(payload.get("turn_id"))
        if payload.get("type") == "task_started" and _time_ordered(turn) and _time_ordered(self.id or ""):
            self.replay_ends = None
            return turn > (self.id or "")
        return self.replay_ends is not None and (self.log.time or 0) > self.replay_ends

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
            self.answering = False
        elif kind == "item_completed" and mapping(event.get("item")).get("type") == "CommandExecution":
            self.exit_codes.append(integer(event["item"].get("exit_code")))
        elif kind == "thread_rolled_back":
            self._roll_back(count(event.get("num_turns")))

    def _open(self) -> Request:
        self.request = self.thread.request(Request(self.model, inherited=self.inherited))
        self.answering, self.answer = True, ""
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
        if usage and not (response and response in self.responses):
            self.responses.add(response)
            self.model = string(record.get("model")) or self.model
            self._bill(usage, response or f"{self.id}:{len(self.responses)}:{usage.input}")
            self.recorded, self.count_first = usage, False

    def _count(self, info: Record) -> None:
        self.thread.limit = count(info.get("model_context_window")) or self.thread.limit
        usage, total = _usage(mapping(info.get("last_token_usage"))), info.get("total_token_usage")
        if usage is None or (total and total == self.running_total):
            return
        self.running_total = total
        recorded, self.recorded = self.recorded, None
        if recorded is None or (recorded.input, recorded.output) != (usage.input, usage.output):
            self._bill(usage, f"{self.id}:{count(mapping(total).get('total_tokens'))}:{usage.input}")

    def _blocks(self, item: Record, metadata: Record) -> list[Block]:
        limit = count(metadata.get("history_truncation_token_limit") or metadata.get("fallback_token_limit_override"))
        blocks = item_blocks(item, limit or self.output_limit, self.model)
        if blocks is None:
            self.log.unknown[f"response_item/{string(item.get('type'))}"] += 1
        for block in blocks or ():
            if block.kind == "prompt":
                self.prompts[block] = hash(block.text), len(block.text)
            elif block.kind == "injected" and hash(block.text) == self.instructions:
                block.kind = "system_prompt"  # sent as an item, which the header only repeats
                if self.thread.pinned:
                    self.thread.repin([])
        return blocks or []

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
        agent = AGENT_ID.search(block.text[:300]) if tool in ("spawn_agent", "wait_agent", "close_agent") else None
        if agent and tool != "spawn_agent":
            block.agent = agent[0]
        elif agent and not self.inherited:
            self.log.spawned[agent[0]] = self.log.line if self.thread.name == MAIN else None
        # Commands that run side by side finish in any order, so only a unanimous code can be placed.
        if tool == "exec" and len(set(codes)) == 1:
            for output in block.outputs:
                if output.exit_code is None and not output.running:
                    output.exit_code = codes[0]

    def _compacted(self, record: Record) -> None:
        request, summary = self.request, string(record.get("message"))
        if request is not None:
            named = request.id is not None and request.id == record.get("compaction_response_id")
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


def _read_rollout(path: Path, log: Log, name: str) -> None:
    log.feed(log.records(path), Rollout(log, log.thread(name)).handle)


def read(source: Source, log: Log) -> None:
    _read_rollout(source.path, log, MAIN)
    for name, path in family.subagents(source.path).items():
        log.include(path, partial(_read_rollout, path, log, name))


def recognises(record: Record) -> bool:
    if "payload" in record:
        return record.get("type") in ENVELOPES
    return record.get("record_type") == "state" or record.keys() >= {"id", "timestamp", "instructions"}


FORMAT = Format("codex", read, record=recognises, companions=family.companions)
