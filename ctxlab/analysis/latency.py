"""How much longer a call takes in a fuller window, from the log's timestamps."""

import polars as pl

from ctxlab.analysis.bootstrap import FEWEST_CLUSTERS, interval, resampled
from ctxlab.tables.frames import Frames
from ctxlab.tables.projects import with_projects

LONGEST_WAIT = 120  # seconds; a longer gap is a retry, or a user who was asked for permission
ENOUGH_CALLS, ENOUGH_SESSIONS, ENOUGH_TURNS = 50, 5, 10
# A call is logged at some point of its answer, so a gap can hold the writing of both calls.
TERMS = {"window": 100_000, "uncached": 100_000, "output": 1000, "earlier_output": 1000}
SCHEMA = {
    "term": str,
    "per_tokens": int,
    "seconds": float,
    "seconds_low": float,
    "seconds_high": float,
    "calls": int,
    "sessions": int,
}


def quick_steps(s: Frames) -> pl.DataFrame:
    """The calls before which nothing ran but reads and local searches, so that the gap is the model's own time."""
    outputs = s.items.filter(~pl.col("kind").is_in(["reasoning", "message", "tool_call"]))
    instant = (pl.col("kind") == "tool_output") & (
        (pl.col("action") == "read") | (pl.col("origin") == "search")
    ).fill_null(False)
    quick = outputs.group_by("session_id", call="first_call").agg(quick=instant.all()).filter("quick")
    thread, output = ["session_id", "thread"], pl.col("output_tokens")
    calls = s.calls.with_columns(
        seconds=pl.col("time").diff().over(thread).dt.total_milliseconds() / 1000,
        window="input_tokens",
        uncached=pl.col("input_tokens") - pl.col("cached_tokens"),
        output=pl.when(usage="reported").then(output),
        earlier_output=pl.when(usage="reported").then(output).shift().over(thread),
    )
    usable = calls.filter(pl.col("seconds").is_between(0, LONGEST_WAIT, "right"), kind="turn").drop_nulls(list(TERMS))
    return usable.join(quick, on=["session_id", "call"], how="semi")


def fit(steps: pl.DataFrame) -> pl.DataFrame:
    """Least squares within each session and model. The interval resamples projects, else sessions, else turns."""
    import numpy as np

    sessions = steps["session_id"].n_unique()
    unit, enough = (
        (["session_id"], ENOUGH_SESSIONS)
        if sessions >= ENOUGH_SESSIONS
        else (["session_id", "thread", "turn"], ENOUGH_TURNS)
    )
    if "project" in steps.columns and steps["project"].n_unique() >= FEWEST_CLUSTERS:
        unit, enough = ["project"], FEWEST_CLUSTERS
    if steps.height < ENOUGH_CALLS or steps.n_unique(unit) < enough:
        return pl.DataFrame(schema=SCHEMA)
    values = pl.col(*TERMS, "seconds")
    centred = steps.sort("session_id", "call").with_columns(
        values - values.mean().over("session_id", "thread", "model")
    )
    parts = (part.select(values).to_numpy() / [*TERMS.values(), 1] for part in centred.partition_by(unit))
    moments = np.array([part.T @ part for part in parts])
    sums = np.concatenate([moments.sum(axis=0, keepdims=True), resampled(moments)])
    slopes = (np.linalg.pinv(sums[:, :-1, :-1]) @ sums[:, :-1, -1:])[..., 0]
    low, high = interval(slopes[1:])
    rows = [(*term, slopes[0, n], low[n], high[n], steps.height, sessions) for n, term in enumerate(TERMS.items())]
    return pl.DataFrame(rows, schema=SCHEMA, orient="row")


def latency(s: Frames) -> pl.DataFrame:
    """The `seconds` that each `per_tokens` of window, uncached input and output add to a call, with a 95% interval.

    A history is pooled. There are no rows if the log has too few calls to tell.
    """
    return fit(with_projects(quick_steps(s), s.sessions))
