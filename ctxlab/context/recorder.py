"""Listen to a reader, and keep of each block only what the tables need, so that memory does not grow with its text."""

from sys import intern

from ctxlab.actions.repository import Repository
from ctxlab.context.effects import Effects
from ctxlab.context.model import Call, Item, Loss, Part, Trace, wholly
from ctxlab.context.secrets import Secrets
from ctxlab.context.sources import shared_parts
from ctxlab.context.tokens import count_tokens
from ctxlab.readers.events import MODEL_KINDS, OVERHEAD_KINDS, Block, Event, Request, Rewrite
from ctxlab.readers.log import Thread

PREVIEW_LENGTH = 200
PROSE_LENGTH = 20_000
LONGEST_STUB = 500  # a shortened result longer than this is still mostly the result
KIND_LABELS = dict.fromkeys(OVERHEAD_KINDS, "overhead") | {
    "prompt": "task",
    "summary": "summary",
    "notice": "diagnostic",
    "tool_output": "diagnostic",
}


class ThreadRecorder:
    def __init__(self, thread: Thread, repository: Repository | None, secrets: Secrets) -> None:
        self.trace, self.secrets = Trace(thread), secrets
        self.effects = Effects(self.trace, repository)
        self.live: dict[Block, Item] = {}
        self.latest: dict[Block, Item] = {}
        self.end = 0.0  # the position after every item so far

    def request(self, request: Request) -> None:
        trace = self.trace
        trace.after.request = request
        trace.calls.append(trace.after)
        trace.after = Call(Request())

    def block(self, block: Block) -> None:
        trace = self.trace
        trace.workspace.enter(block.cwd)
        item = self._measure(block)
        self.end += 1
        item.position = self.end if not block.pinned else -1 / self.end
        self._enter(item, trace.calls[0] if block.pinned and trace.calls else trace.after)
        item.first = 0 if block.pinned else item.first
        if block.kind in MODEL_KINDS and trace.calls:
            item.issuer = trace.calls[-1]
            item.issuer.answer.append(item)
        try:
            if block.intents:
                self.effects.issue(item)
                item.title = self.secrets.in_command(item.title, block)
            if block.outputs or block.kind == "tool_output":
                self.effects.complete(item)
        finally:
            item.preview = "" if item.title else item.preview
            block.release()

    def _measure(self, block: Block) -> Item:
        asked = self.effects.issued.get(block.call_id) if block.kind == "tool_output" else None
        length = 0 if asked and asked[0].title else PREVIEW_LENGTH  # an item with a title has no preview
        item = Item(block, count_tokens(block.text), self.secrets.see(block, length)[:length])
        item.parts = shared_parts(block, KIND_LABELS.get(block.kind, "narration")) if block.shares else ()
        block.cwd, block.tool = intern(block.cwd), block.tool and intern(block.tool)
        if block.kind in ("prompt", "message"):
            item.mentions = " ".join({word for word in block.text[:PROSE_LENGTH].split() if "." in word[:-1]})
        return item

    def _enter(self, item: Item, call: Call) -> None:
        item.first = len(self.trace.calls)
        self.live[item.block] = self.latest[item.block] = item
        self.trace.items.append(item)
        call.entering.append(item)

    def _copy(self, block: Block) -> Item:
        """An item for a block that a rewrite brings in: a new one, a stub, or one that returns."""
        earlier = self.latest.get(block)
        original = earlier or (self.latest.get(block.shortens) if block.shortens else None)
        item = Item(block, earlier.raw_tokens, earlier.preview) if earlier else self._measure(block)
        item.copy = True
        if original is not None:
            item.title, item.action, item.issuer = original.title, original.action, original.issuer
            item.program = original.program
            item.replaces = None if earlier else original
            self._inherit(item, original, None if earlier else block.text)
        block.release()
        return item

    def _inherit(self, item: Item, original: Item, text: str | None) -> None:
        """A stub holds those of the original's lines that its text still has."""
        kept = None if text is None else {line.strip() for line in text.split("\n")}
        for part in original.parts if text is None or len(text) > LONGEST_STUB else ():
            lines = part.lines if kept is None else [line for line in part.lines if line.key in kept]
            if part.file is None or lines:
                weight = part.weight * (len(lines) + 1) / (len(part.lines) + 1)
                item.hold(Part(part.label, weight, part.file, lines, source=part.source))
        if text is not None and not item.parts:
            item.parts = wholly("summary")

    def rewrite(self, rewrite: Rewrite) -> None:
        trace, staying = self.trace, set(rewrite.blocks)
        gone = [self.live.pop(block) for block in list(self.live) if block not in staying]
        now = len(trace.calls)
        loss = Loss(rewrite.loss, rewrite.line, now, rewrite.automatic) if rewrite.loss else None
        if loss and loss.kind != "summary" and gone and all(item.first >= now for item in gone):
            loss = None  # nothing that the model had seen
        if loss:
            trace.after.losses.append(loss)
        for item in gone:
            item.remains, item.loss = False, loss
            trace.after.leaving.append(item)
        unplaced: list[Item] = []
        low = 0.0
        for block in rewrite.blocks:
            if block not in self.live:
                self._enter(self._copy(block), trace.after)
            item = self.live[block]
            if block.pinned:
                continue
            if item.first >= now:
                unplaced.append(item)
            else:
                low = self._place(unplaced, low, item.position)
        self._place(unplaced, low, self.end + 1)
        self.end += 1

    def _place(self, items: list[Item], low: float, high: float) -> float:
        for n, item in enumerate(items, 1):
            item.position = low + (high - low) * n / (len(items) + 1)
        items.clear()
        return high


class Recorder:
    """A Listener for all the threads of one session."""

    def __init__(self, repository: Repository | None) -> None:
        self.repository, self.secrets = repository, Secrets()
        self.threads: dict[Thread, ThreadRecorder] = {}

    def __call__(self, thread: Thread, event: Event) -> None:
        if (recorder := self.threads.get(thread)) is None:
            recorder = self.threads[thread] = ThreadRecorder(thread, self.repository, self.secrets)
        if isinstance(event, Block):
            recorder.block(event)
        elif isinstance(event, Request):
            recorder.request(event)
        else:
            recorder.rewrite(event)

    def finish(self) -> list[Trace]:
        traces = [recorder.trace for recorder in self.threads.values()]
        self.threads.clear()
        for trace in traces:
            trace.workspace.enter(trace.thread.cwd)
            trace.workspace.finish()
            for item in trace.items:  # only now is every block's kind final
                item.parts = item.parts or wholly(KIND_LABELS.get(item.block.kind, "narration"))
        return traces
