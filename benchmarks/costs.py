"""Measure what starting again costs, and test the range on sessions that it was not fitted to.

    python -m benchmarks.costs FOLDER...

Prints the figures that ctxlab/advice/replay/costs.py takes as defaults. Then it fits each half of the sessions, and
exits with 1 if a range misses the median of the other half.
"""

import sys
from collections.abc import Iterator
from statistics import mean

import polars as pl

import ctxlab
from ctxlab.advice.replay.costs import quartiles, starts
from ctxlab.analysis.bootstrap import interval, ratios

STRETCH, RECENT = 20, 10  # calls


def matched(s: ctxlab.Session) -> Iterator[tuple[float, float]]:
    """For each compaction: how many calls later the next edit came, and how many more tokens were read again.

    It is compared with the session's stretches that no compaction is near, and that are alike in whether they begin
    at a prompt and whether an edit came just before.
    """
    turns = dict(s.calls.filter(thread="main", kind="turn").select("call", "turn").rows())
    calls, edits = list(turns), set(s.edits.filter(thread="main")["call"])
    spans = s.spans.filter(thread="main").join(s.items.select("item", "first_call"), on="item")
    seen = (pl.col("held_lines") + pl.col("rediscovered_lines")) / pl.col("lines").clip(1)
    again = dict(spans.group_by("first_call").agg((pl.col("tokens") * seen).sum()).rows())
    summaries = set(s.compactions.filter(thread="main", kind="summary")["call"])
    cases, controls = [], {}
    for n in range(1, len(calls) - STRETCH + 1):
        stretch = calls[n : n + STRETCH]
        kind = turns[calls[n]] != turns[calls[n - 1]], not edits.isdisjoint(calls[max(n - RECENT, 0) : n])
        delay = next((m for m, call in enumerate(stretch) if call in edits), STRETCH)
        measures = delay, sum(again.get(call, 0) for call in stretch[1:])
        if calls[n] in summaries:
            cases.append((kind, measures))
        elif summaries.isdisjoint(calls[max(n - STRETCH, 0) : n + STRETCH]):
            controls.setdefault(kind, []).append(measures)
    for kind, (delay, tokens) in cases:
        if others := controls.get(kind):
            yield delay - mean(other[0] for other in others), tokens - mean(other[1] for other in others)


def compactions(h: ctxlab.History) -> None:
    sessions = [cases for s in h if s.compactions.height and (cases := list(matched(s)))]
    count = sum(map(len, sessions))
    for n, name in enumerate(("calls later", "tokens read again")) if sessions else ():
        sums = [(sum(case[n] for case in cases), len(cases)) for cases in sessions]
        low, high = interval(ratios(sums))
        figure = f"{sum(total for total, _ in sums) / count:,.1f} ({low:,.1f} to {high:,.1f})"
        print(f"a compaction, {name}: {figure}, from {count} cases in {len(sessions)} sessions")


def main(paths: list[str]) -> int:
    compactions(h := ctxlab.load_history(*paths))
    cases = starts(h)
    for (start, measure), values in quartiles(cases, least=1).items():
        count = cases.filter(start=start)[measure].count()
        print(f"{start}, {measure}: {', '.join(f'{value:,.0f}' for value in values)} ({count} cases)")
    even = pl.col("session_id").is_in(sorted(h.sessions["session_id"])[::2])
    halves, tested, missed = (cases.filter(even), cases.filter(~even)), 0, 0
    for fitted, held_out in (halves, halves[::-1]):
        seen = quartiles(held_out)
        for key, (low, _, high) in quartiles(fitted).items():
            if key in seen:
                covered = low <= seen[key][1] <= high
                tested, missed = tested + 1, missed + (not covered)
                print(
                    f"{', '.join(key)}: {low:,.0f} to {high:,.0f}",
                    "covers" if covered else "MISSES",
                    round(seen[key][1]),
                )
    print(f"{tested - missed} of {tested} ranges cover the held-out median")
    return int(bool(missed) or not tested)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
