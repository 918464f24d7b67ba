"""Signs that the work went wrong."""

import re
from collections.abc import Iterator

from ctxlab.context.model import Call, Item, Sign, Trace
from ctxlab.context.searches import searched_lines
from ctxlab.readers.events import Output
from ctxlab.readers.log import MAIN

HELD_SHARE = 0.8  # of a search's lines
# English only, and tried on a prompt's opening only.
CORRECTION = re.compile(
    r"^\W*(?:no(?:pe)?[,.!]|no,? (?:no|I|you|not|don't|that|the)\b|wrong\b|stop\b|undo\b|revert (?:that|this|it)\b)"
    r"|\b(?:I (?:told|asked) you|I (?:said|meant)|I didn't (?:ask|mean|say|want)|not what I"
    r"|(?:that|this|it)(?:'s| is) (?:still )?(?:wrong|incorrect|not (?:right|correct|true))"
    r"|you (?:forgot|missed|broke|ignored|misunderstood|didn't|did not|shouldn't have)|you(?:'re| are) wrong"
    r"|why (?:did|didn't|are|would) you|still (?:fail|broken|not work|doesn't|does not|the same))",
    re.IGNORECASE,
)


class Failures:
    """Notes the commands that fail twice with no success between, as their results come in."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.commands: dict[Item, int] = {}  # a hash, since a title is cut short
        self.failing: dict[int, int] = {}  # how many times in a row

    def issue(self, item: Item, command: str) -> None:
        if command and item.action in ("run", "commit"):
            self.commands[item] = hash((item.block.cwd, command))

    def complete(self, started_by: Item, item: Item, outputs: list[Output]) -> None:
        codes = [output.exit_code for output in outputs if output.exit_code is not None]
        if not codes or (command := self.commands.pop(started_by, None)) is None:
            return
        if not any(codes):
            self.failing.pop(command, None)
        elif codes != [1] or item.issuer is not started_by.issuer or any(output.text.strip() for output in outputs):
            # That leaves out an instant, silent 1, which is how grep, test and diff say no.
            self.failing[command] = times = self.failing.get(command, 0) + 1
            if times > 1:
                evidence = f"failure {times} of {started_by.title}"
                self.trace.signs.append(Sign("repeated_failure", started_by.issuer, item, evidence))


def _before(trace: Trace, index: int) -> Call | None:
    """The last call of the conversation before this one."""
    return next((trace.calls[n] for n in reversed(range(index)) if trace.calls[n].request.kind == "turn"), None)


def _of_items(trace: Trace) -> Iterator[Sign]:
    stopped: Call | None = None
    for item in trace.items:
        if item.copy or item.turn is None:
            continue
        if item.block.stopped:
            # One key press can mark each tool of a call, and then the turn.
            if (call := _before(trace, item.first)) is not stopped:
                yield Sign(item.block.stopped, call, item, item.title or item.preview)
            stopped = call
        elif item.block.kind == "prompt":
            if trace.thread.name == MAIN and CORRECTION.search(item.preview.replace("\u2019", "'")):
                yield Sign("correction", _before(trace, item.first), item, item.preview)
        elif item.search is not None:
            lines, held = searched_lines(item)
            if lines and held and held >= HELD_SHARE * lines:
                yield Sign("held_search", item.issuer, item, f"{held} of {lines} lines: {item.title}")


def _of_edits(trace: Trace) -> Iterator[Sign]:
    refused = {item.block.call_id for item in trace.items if item.block.stopped} - {None}
    undone = set()
    for call in trace.calls:
        paths: dict[tuple[str, Item], list[str]] = {}
        for edit in call.edits:
            if edit.outcome == "kept" or edit.file.scratch:
                continue
            if edit.outcome == "failed" and edit.item.block.call_id not in refused:
                paths.setdefault(("failed_edit", edit.item), []).append(edit.file.name)
            elif edit.outcome == "reverted" and (call.episode, edit.file) not in undone:
                undone.add((call.episode, edit.file))
                paths.setdefault(("reverted_edit", edit.item), []).append(edit.file.name)
        for (kind, item), names in paths.items():
            yield Sign(kind, call, item, ", ".join(dict.fromkeys(names)))


def _of_rewinds(trace: Trace) -> Iterator[Sign]:
    rewinds = [loss for loss in trace.losses if loss.kind == "rewind"]
    prompts = {item.loss: item for item in reversed(trace.items) if item.block.kind == "prompt"} if rewinds else {}
    for loss in rewinds:
        prompt = prompts.get(loss)
        yield Sign("rewind", _before(trace, loss.before), prompt, prompt.preview if prompt else "")


def signs(trace: Trace) -> list[tuple[int, Sign]]:
    """Each with its call's index, in order. What befell another session's calls is left out."""
    found = (*trace.signs, *_of_items(trace), *_of_edits(trace), *_of_rewinds(trace))
    own = [(sign.call.index, sign) for sign in found if sign.call and not sign.call.request.inherited]
    return sorted(own, key=lambda pair: pair[0])
