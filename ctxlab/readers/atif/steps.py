"""The steps of one thread, which may go on through several documents."""

from itertools import takewhile

from ctxlab.readers.atif.metrics import final_usage, summed, usage_of
from ctxlab.readers.atif.producers import PRODUCERS, Producer
from ctxlab.readers.atif.trials import results_of
from ctxlab.readers.claude.billing import service_of
from ctxlab.readers.content import content_block
from ctxlab.readers.events import OVERHEAD_KINDS, Block, Request, Usage
from ctxlab.readers.io.documents import digest
from ctxlab.readers.io.values import BadRecord, Record, compact, integer, mapping, seconds, sequence, string
from ctxlab.readers.log import Thread, dollars
from ctxlab.tables.prices import STANDARD

MOST_CALLS_IN_A_STEP = 1000
Numbered = list[tuple[int, Record]]


def is_copied(step: Record) -> bool:
    return step.get("is_copied_context") is True


def replaces_window(step: Record) -> bool:
    return mapping(mapping(step.get("extra")).get("context_management")).get("boundary") == "replace"


def _key(step: Record) -> str:
    return digest(step.get("source"), step.get("message"), step.get("tool_calls"))


class Conversation:
    def __init__(self, thread: Thread, summarises: bool = False) -> None:
        self.thread, self.log, self.summarises = thread, thread.log, summarises
        self.made: dict[str, list[Block]] = {}  # by step, for a continuation that repeats it
        self.usages: list[Usage] = []
        self.compacted = False  # since the last call
        self.owes_summary = False  # the next user step is the summary

    def read(self, document: Record, steps: Numbered) -> None:
        agent, final = mapping(document.get("agent")), mapping(document.get("final_metrics"))
        self.agent, self.model = string(agent.get("name")), string(agent.get("model_name")) or None
        self.producer = PRODUCERS.get(self.agent) or Producer()
        extra = mapping(agent.get("extra"))
        self.thread.cwd = self.thread.cwd or string(extra.get("cwd") or next(iter(sequence(extra.get("cwds"))), ""))
        replies = [step for _, step in steps if step.get("source") == "agent" and not is_copied(step)]
        caches = [final.get("total_cached_tokens"), *(mapping(s.get("metrics")).get("cached_tokens") for s in replies)]
        self.states_cache = any(integer(tokens) is not None for tokens in caches)
        usages = [usage for step in replies if (usage := self._usage(step))]
        unmetered = [step for step in replies if step.get("llm_call_count") is None and not self._usage(step)]
        self.split = self.producer.splits_replies and bool(usages)
        # Where few steps have usage, it stands for the others too.
        self.lumped = len(unmetered) >= len(usages) and not self.split
        self.origin = digest(self.agent, document.get("session_id"), self.log.task, self.thread.name)
        self.content = "" if all(step.get("timestamp") for step in replies) else digest(steps)
        if self.thread.blocks:
            steps = self._continue(steps)
        elif tools := agent.get("tool_definitions"):
            self.thread.pin(Block("tool_definitions", compact(tools)))
        self.log.feed(steps, self._step)
        self.usages += usages
        if self.lumped or self.thread.totals or any((integer(s.get("llm_call_count")) or 0) > 1 for s in replies):
            self.thread.totals = summed(self.usages) if self.usages else final_usage(document)

    def _usage(self, step: Record) -> Usage | None:
        return usage_of(step, self.agent, self.states_cache)

    def _continue(self, steps: Numbered) -> Numbered:
        """The copied steps that a continuation opens with are its window. The rest are returned."""
        copied = list(takewhile(lambda pair: is_copied(pair[1]), steps))
        blocks = [
            block
            for _, step in copied
            for block in self.made.get(_key(step)) or [content_block("summary", step.get("message"), self.model)]
        ]
        if blocks:
            lost = set(self.thread.window) - set(blocks) and not self.compacted
            self.thread.rewrite(dict.fromkeys(blocks), "summary" if lost else None)
            self.owes_summary = False
        return steps[len(copied) :]

    def _compact(self, summary: list[Block]) -> None:
        kept = OVERHEAD_KINDS | {"prompt"} if self.producer.keeps_prompts else {"system_prompt"}
        self.thread.rewrite([*(block for block in self.thread.window if block.kind in kept), *summary], "summary")
        self.compacted, self.owes_summary = True, not summary

    def _add(self, block: Block) -> None:
        folder = self.producer.working_directory(block.text) if block.kind in ("prompt", "tool_output") else ""
        self.thread.add(block)
        self.thread.cwd = folder or self.thread.cwd

    def _step(self, step: Record) -> None:
        self.log.time, source, held = seconds(step.get("timestamp")), step.get("source"), len(self.thread.window)
        self.thread.cwd = string(mapping(step.get("extra")).get("cwd")) or self.thread.cwd
        if replaces_window(step):
            contents = filter(None, (result.get("content") for result in results_of(step)))
            self._compact([content_block("summary", content, self.model) for content in contents])
            return
        if source == "agent":
            self._reply(step)
        elif source == "user":
            self._hear(step)
        elif source == "system":
            kind = "injected" if self.thread.requests else "system_prompt"
            self._add(content_block(kind, step.get("message"), self.model))
            self._results(step, [])
        else:
            raise BadRecord("its source is not system, user or agent")
        self.made.setdefault(_key(step), self.thread.window[held:])

    def _hear(self, step: Record) -> None:
        if self.owes_summary:
            self._add(content_block("summary", step.get("message"), self.model))
            self.owes_summary = False
            return
        for block in self.producer.heard(step, self.model):
            if block.kind == "summary" and self.thread.requests:
                self._compact([block])
            else:
                self._add(block)

    def _reply(self, step: Record) -> None:
        usage, metrics, calls = self._usage(step), mapping(step.get("metrics")), integer(step.get("llm_call_count"))
        if calls is None:
            calls = 0 if self.split and usage is None and not is_copied(step) else 1
        if calls > MOST_CALLS_IN_A_STEP:
            raise BadRecord(f"it stands for more than the limit of {MOST_CALLS_IN_A_STEP:,} calls")
        thought, own = string(step.get("reasoning_content")), calls == 1 and not self.lumped
        for n in range(calls):
            self.thread.request(
                Request(
                    string(step.get("model_name")) or self.model,
                    usage if own else None,
                    digest(self.origin, self.content, self.log.line, self.log.time, n),
                    "compaction" if self.summarises else "turn",
                    service_of(mapping(metrics.get("extra")), STANDARD),
                    dollars(metrics.get("cost_usd")),
                    inherited=is_copied(step),
                    resends_reasoning=self.producer.resends_reasoning,
                )
            )
        self.compacted = self.owes_summary = False
        answer = self.producer.answer(step)
        # Converters repeat the message as reasoning, and leave out reasoning that has no text.
        if (thought and thought != step.get("message")) or (usage and usage.reasoning):
            answer = [Block("reasoning", thought), *answer] if self.producer.resends_reasoning else answer
        self._results(step, answer)

    def _results(self, step: Record, answer: list[Block]) -> None:
        """Add the answer, and then its results. One that names no call goes to the first that has none."""
        waiting = [(block.call_id, block.tool, block.intents) for block in answer if block.kind == "tool_call"]
        for block in answer:
            self._add(block)
        self.log.time = None  # the step's time is that of its reply
        for result in results_of(step):
            named = (call for call in waiting if call[0] == result.get("source_call_id"))
            if call := next(named, None) or next(iter(waiting), None):
                waiting.remove(call)
                block = self.producer.result(result.get("content"), call[1], call[2], self.model)
                block.call_id = call[0]
                self._add(block)
            elif result.get("content"):
                self._add(content_block("notice", result["content"], self.model))
