"""Divide a thread's own calls into turns and episodes."""

from itertools import accumulate

from ctxlab.context.model import Call, Episode, Trace


def _number_turns(trace: Trace) -> None:
    for call in (*trace.calls, trace.after):
        if call.request.inherited:
            continue
        for item in call.entering:
            if item.block.kind == "prompt" and not item.copy:
                trace.prompts.append(item)
                item.turn = len(trace.prompts)
        if not trace.prompts and call is not trace.after:
            trace.prompts.append(None)  # the log begins after its prompt
        call.turn = len(trace.prompts)


def own_calls(trace: Trace) -> None:
    """Take out the calls that another session paid for. What they left in the window stays."""
    _number_turns(trace)
    before = [0, *accumulate(not call.request.inherited for call in trace.calls)]
    for item in trace.items:
        maker = item.issuer or (trace.calls[item.first] if item.first < len(trace.calls) else trace.after)
        item.turn = None if maker.request.inherited else item.turn or maker.turn or None
        item.first, item.last = before[item.first], before[item.last + 1] - 1
    for file in trace.workspace.files.values():
        for line in file.lines if before[-1] < len(trace.calls) else ():
            if line.died is not None:
                line.died = before[line.died + 1] - 1
    trace.losses = [loss for loss in trace.losses if before[loss.before] > 0 or before[-1] == len(trace.calls)]
    for loss in trace.losses:
        loss.before = before[loss.before]
    trace.inherits = before[-1] < len(trace.calls)
    trace.calls = [call for call in trace.calls if not call.request.inherited]
    for index, call in enumerate(trace.calls):
        call.index = index


def _touches(call: Call) -> bool:
    return any(not file.scratch for file in call.touched)


def find_episodes(trace: Trace) -> None:
    episodes, committed = trace.episodes, False
    for call in trace.calls:
        starts_work = call.searches or _touches(call)
        if not episodes or (committed and (starts_work or call.turn != episodes[-1].calls[-1].turn)):
            episodes.append(Episode([]))
            committed = False
        episodes[-1].calls.append(call)
        if call.commits and not committed:
            committed = True
            if len(episodes) > 1 and (call.commits[0].amends or not any(map(_touches, episodes[-1].calls))):
                joined = episodes.pop()
                episodes[-1].calls += joined.calls
    for episode in episodes:
        for call in episode.calls:
            call.episode = episode
    for item in trace.items:
        if item.turn is not None:
            item.episode = (item.issuer or trace.calls[min(item.first, len(trace.calls) - 1)]).episode
