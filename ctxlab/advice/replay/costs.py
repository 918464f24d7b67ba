"""What it costs an agent to find its feet again, measured from the user's sessions where they hold enough cases."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from ctxlab.tables.frames import CALL, Frames

ENOUGH_CASES = 8
FRESH, COMPACTED, CONTINUED = "fresh session", "after a compaction", "after a commit"
Quartiles = tuple[float, float, float]
# Measured by benchmarks/costs.py; docs/plan.md has the sessions and the method.
DEFAULTS: dict[tuple[str, str], Quartiles] = {
    (FRESH, "calls"): (5, 10, 19),
    (FRESH, "tokens"): (6300, 18_200, 32_300),
    (COMPACTED, "left_tokens"): (1700, 3300, 12_600),
    (COMPACTED, "summary_tokens"): (1400, 2200, 3900),
    (CONTINUED, "calls"): (2, 5, 10),
    (CONTINUED, "tokens"): (100, 1200, 4000),
}
# The mean and its 95% interval, against matched stretches of the same session. One user's cases are too few for this.
# Our interval for calls ends at 4.4, and a separate study's at 7.1.
COMPACTION_CALLS = (0, 1.8, 7.1)
COMPACTION_TOKENS = (5800, 8600, 11_400)
LEAST_WHEN_DEAR = {"left_tokens": 12_400, "summary_tokens": 3700}  # that study's medians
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


def starts(s: Frames) -> pl.DataFrame:
    """Each time that a main thread set to work and reached an edit: what that took."""
    usable = s.sessions.filter(~pl.col("lower_bound")).select("session_id")
    calls = s.calls.filter(thread="main", kind="turn").join(usable, on="session_id").select(*CALL, "input_tokens")
    first = calls.group_by("session_id").agg(pl.min("call"), opening=pl.col("input_tokens").sort_by("call").first())
    items = s.items.filter(thread="main").select("session_id", "kind", "action", "tokens", call="first_call")
    before = items.filter(pl.col("kind").is_in(["unlogged_history", "tool_output"])).join(first, on=CALL, how="semi")
    first = first.join(before, on="session_id", how="anti")  # such a session was resumed
    begun = pl.concat(
        [
            s.commits.filter(thread="main").select("session_id", pl.col("call") + 1, start=pl.lit(CONTINUED)),
            s.compactions.filter(thread="main", kind="summary").select(*CALL, start=pl.lit(COMPACTED)),
            first.select(*CALL, start=pl.lit(FRESH)),
        ]
    )
    begun = begun.unique(CALL, keep="last").join(calls, on=CALL).sort(CALL)
    edits = s.edits.filter(thread="main").select(*CALL, edit="call").sort("call")
    looks = (
        items.filter(pl.col("action").is_in(["read", "search"]), kind="tool_output")
        .group_by(CALL)
        .agg(pl.sum("tokens"))
    )
    looked = calls.join(looks, on=CALL, how="left").sort(CALL)
    looked = looked.select(*CALL, looked=pl.col("tokens").fill_null(0).cum_sum().over("session_id"))
    summaries = items.filter(kind="summary").group_by(CALL).agg(summary=pl.sum("tokens"))
    compacted = (pl.col("start") == COMPACTED) & pl.col("opening").is_not_null()
    return (
        begun.with_columns(following=pl.col("call").shift(-1).over("session_id"))
        .join_asof(edits, on="call", by="session_id", strategy="forward", check_sortedness=False)
        .filter(pl.col("edit") < pl.col("following").fill_null(pl.col("edit") + 1))
        .join(looked, on=CALL)
        .join(looked.rename({"call": "edit", "looked": "by_edit"}), on=["session_id", "edit"])
        .join(first.drop("call"), on="session_id", how="left")
        .join(summaries, on=CALL, how="left")
        .select(
            *("session_id", "start"),
            calls=pl.col("edit") - pl.col("call"),
            tokens=pl.col("by_edit") - pl.col("looked"),
            left_tokens=pl.when(compacted).then((pl.col("input_tokens") - pl.col("opening")).clip(0)),
            summary_tokens=pl.when(compacted).then("summary"),
        )
    )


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


def fit_costs(s: Frames) -> Range:
    """A restart costs the quartiles of the cases, each less the median of carrying on after a commit."""
    known = DEFAULTS | quartiles(starts(s))

    def extra(measure: str, n: int) -> float:
        return _roughly(max(known[FRESH, measure][n] - known[CONTINUED, measure][1], 0))

    def costs(n: int) -> Costs:
        sizes = {measure: _roughly(known[COMPACTED, measure][n]) for measure in LEAST_WHEN_DEAR}
        return Costs(
            restart_calls=extra("calls", n),
            restart_tokens=extra("tokens", n),
            compaction_calls=COMPACTION_CALLS[n],
            compaction_tokens=COMPACTION_TOKENS[n],
            fetched_back=FETCHED_BACK[n],
            hour_hits=HOUR_HITS[n],
            **{name: max(size, LEAST_WHEN_DEAR[name] if n == 2 else 0) for name, size in sizes.items()},
        )

    return Range(costs(0), costs(1), costs(2))
