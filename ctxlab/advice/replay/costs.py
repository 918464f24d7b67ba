"""What it costs an agent to find its feet again, measured from the user's sessions where they hold enough cases."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from ctxlab.tables.frames import Frames, remembered

ENOUGH_CASES = 8
FRESH, COMPACTED, CONTINUED = "fresh session", "after a compaction", "after a commit"
MEASURES = ("calls", "tokens", "left_tokens", "summary_tokens")
STARTS = {"start": pl.String} | dict.fromkeys(MEASURES, pl.Int64)
Quartiles = tuple[float, float, float]
# Measured by benchmarks/costs.py; docs/plan.md has the sessions and the method.
DEFAULTS: dict[tuple[str, str], Quartiles] = {
    (FRESH, "calls"): (10, 18, 26),
    (FRESH, "tokens"): (10_300, 26_800, 48_100),
    (COMPACTED, "calls"): (3, 5, 8),
    (COMPACTED, "tokens"): (12_500, 14_900, 23_600),
    (COMPACTED, "left_tokens"): (3100, 5900, 13_100),
    (COMPACTED, "summary_tokens"): (1000, 1700, 2300),
    (CONTINUED, "calls"): (2, 4, 9),
    (CONTINUED, "tokens"): (300, 1600, 4300),
}
FETCHED_BACK = (0, 1 / 3, 2 / 3)  # assumed: few logs show it
HOUR_HITS = (1.0, 0.97, 0.9)


@dataclass(frozen=True)
class Costs:
    """What a replay charges beyond the calls that were recorded. With no arguments, nothing."""

    restart_calls: float = 0  # more than carrying on in the same window takes, before the next edit
    restart_tokens: float = 0  # read and searched in those calls
    compaction_calls: float = 0
    compaction_tokens: float = 0
    left_tokens: float = 0  # what a compaction leaves above the overhead, its summary included
    summary_tokens: float = 3000
    fetched_back: float = 0  # the share of what an agent's output limit cuts that the model goes back for
    hour_hits: float = 1  # the share of pauses within the hour after which an hour's cache is still there


class Range(NamedTuple):
    cheap: Costs
    usual: Costs
    dear: Costs


@remembered(STARTS)
def starts(s: Frames) -> pl.DataFrame:
    """Each time that the main thread of one session set to work and reached an edit: what that took."""
    calls, items = s.calls.filter(thread="main", kind="turn"), s.items.filter(thread="main")
    if calls.is_empty() or s.sessions["lower_bound"][0]:
        return pl.DataFrame(schema=STARTS)
    inputs, first = dict(calls.select("call", "input_tokens").rows()), calls["call"][0]
    resumed = (items["kind"] == "unlogged_history").any() or items.filter(first_call=first, kind="tool_output").height
    begun = {call + 1: CONTINUED for call in s.commits.filter(thread="main")["call"]}
    begun |= dict.fromkeys(s.compactions.filter(thread="main", kind="summary")["call"].drop_nulls(), COMPACTED)
    begun |= {} if resumed else {first: FRESH}
    edits = s.edits.filter(thread="main")["call"].to_list()
    looks = items.filter(pl.col("action").is_in(["read", "search"]), kind="tool_output").drop_nulls("first_call")
    looked = looks.select("first_call", "tokens").rows()
    summaries = dict(items.filter(kind="summary").select("first_call", "tokens").rows())
    rows, order = [], sorted(call for call in begun if call in inputs)
    for start, following in zip(order, [*order[1:], max(inputs) + 1], strict=False):
        if (edit := next((call for call in edits if start <= call < following), None)) is not None:
            compacted = begun[start] == COMPACTED and not resumed
            left = max(inputs[start] - inputs[first], 0) if compacted else None
            tokens = sum(size for call, size in looked if start < call <= edit)
            rows.append((begun[start], edit - start, tokens, left, summaries.get(start) if compacted else None))
    return pl.DataFrame(rows, schema=STARTS, orient="row")


def quartiles(cases: pl.DataFrame, least: int = ENOUGH_CASES) -> dict[tuple[str, str], Quartiles]:
    """Of each measure that has enough cases."""
    found = {}
    for start, measure in DEFAULTS:
        values = cases.filter(start=start)[measure].drop_nulls()
        if len(values) >= least:
            low, middle, high = (values.quantile(share, "linear") or 0 for share in (0.25, 0.5, 0.75))
            found[start, measure] = low, middle, high
    return found


def _roughly(value: float) -> float:
    """The cases support no more than two figures, and one more session then seldom outdates the cached replays."""
    return float(f"{value:.2g}")


def fit_costs(sessions: Iterable[Frames]) -> Range:
    """The quartiles of the cases, each less the median of carrying on after a commit."""
    known = DEFAULTS | quartiles(pl.concat([pl.DataFrame(schema=STARTS), *map(starts, sessions)]))

    def extra(start: str, measure: str, n: int) -> float:
        return _roughly(max(known[start, measure][n] - known[CONTINUED, measure][1], 0))

    def costs(n: int) -> Costs:
        return Costs(
            restart_calls=extra(FRESH, "calls", n),
            restart_tokens=extra(FRESH, "tokens", n),
            compaction_calls=extra(COMPACTED, "calls", n),
            compaction_tokens=extra(COMPACTED, "tokens", n),
            left_tokens=_roughly(known[COMPACTED, "left_tokens"][n]),
            summary_tokens=_roughly(known[COMPACTED, "summary_tokens"][n]),
            fetched_back=FETCHED_BACK[n],
            hour_hits=HOUR_HITS[n],
        )

    return Range(costs(0), costs(1), costs(2))
