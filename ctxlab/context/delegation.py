"""What subagents changed and left uncommitted is part of the main thread's next commit."""

from bisect import bisect_right
from collections.abc import Iterator

from ctxlab.context.lines import File
from ctxlab.context.model import Call, Trace


def _calls_that_edit(trace: Trace) -> Iterator[tuple[Call, File]]:
    last = trace.episodes[-1]
    for call in () if last.commits else last.calls:
        for edit in call.edits:
            if edit.outcome == "kept" and not edit.file.scratch:
                yield call, edit.file


def delegated_edits(main: Trace, subagents: list[Trace]) -> list[tuple[Call, File]]:
    """The main thread's files that they changed, each with the main call during which that happened.

    The subagents' roles must have been assigned, since that is what finds their reverted edits.
    """
    timed = [call for call in main.calls if call.request.time]
    answers = {item.block.agent: item for item in reversed(main.items) if item.block.agent}
    found = []
    for trace in subagents:
        answer = answers.get(trace.thread.name)
        asked = (answer.issuer or main.calls[min(answer.first, len(main.calls) - 1)]) if answer else None
        for call, theirs in _calls_that_edit(trace):
            at = bisect_right(timed, call.request.time or 0, key=lambda call: call.request.time or 0)
            if (during := timed[at - 1] if at else asked) is not None and not during.request.inherited:
                # A subagent may work in a copy of the tree, so the path within it counts too.
                file = main.workspace.known(theirs.path) or main.workspace.file(theirs.name)
                file.name = file.name or theirs.name
                found.append((during, file))
    return found
