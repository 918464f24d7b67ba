"""Did it work? The sessions from before a change, beside those since."""

import math
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ctxlab.advice.evidence import evidence, mark
from ctxlab.advice.plan import Step, planned
from ctxlab.analysis.bootstrap import ratios
from ctxlab.tables.frames import Frames
from ctxlab.wording import day

ENOUGH_SESSIONS = 5  # on each side
LUCK = 0.005  # just above the chance that five and five sessions part cleanly
YES, PARTLY, NO, UNKNOWN = "yes", "partly", "no", "can't tell"
TOO_EARLY = "too early to tell"
# Each measure, as a sum over sessions and what it is divided by.
MEASURES = {
    "dollars a call": ("cost_usd", "calls"),
    "dollars a commit": ("cost_usd", "commits"),
    "input tokens a call": ("input_tokens", "calls"),
    "input tokens a commit": ("input_tokens", "commits"),
    "failed edits": ("failed_edits", "edits"),
}
FIGURES: dict[str, Any] = {"agent": pl.String, "cost_usd": pl.Float64, "shown": pl.List(pl.Boolean)}
FIGURES |= dict.fromkeys(("input_tokens", "calls", "commits", "edits", "failed_edits"), pl.Int64)
STEPS = {"agent": str, "title": str, "due_before": float, "due_after": float, "taken": str, "predicted_change": float}
COSTS = {"agent": str, "measure": str, "sessions_before": int, "sessions_after": int}
COSTS |= dict.fromkeys(("before", "after", "change", "change_low", "change_high", "predicted_change"), float)
COSTS |= {"verdict": str}


class FollowUp(NamedTuple):
    steps: pl.DataFrame
    costs: pl.DataFrame


def described(step: Step) -> dict[str, Any]:
    """What a follow-up must know of a step. It holds no name from a transcript."""
    marks = [mark(change) for change in step.lever.changes] if step.lever.name == "trim_overhead" else []
    return {key: step.row[key] for key in ("agent", "lever", "title", "trigger_tokens", "saved_share")} | {
        "marks": marks
    }


def figures(s: Frames, steps: list[dict[str, Any]]) -> pl.DataFrame:
    """A row for each session. `shown` has its evidence for each of the steps."""
    failed = (pl.col("outcome") == "failed").sum()
    edits = s.edits.group_by("session_id").agg(edits=pl.len(), failed_edits=failed)
    shown = pl.concat_list(evidence(s, step) for step in steps) if steps else pl.lit([])
    rows = s.sessions.filter(~pl.col("lower_bound")).join(edits, on="session_id", how="left", maintain_order="left")
    rows = rows.with_columns(pl.col("edits", "failed_edits").fill_null(0), shown=shown)
    return rows.select("session_id", "started", *(pl.col(name).cast(kind) for name, kind in FIGURES.items()))


def _chance(before: pl.Series, after: pl.Series) -> float:
    """That so many of the sessions which show it at work would fall on the later side by luck: Fisher's exact test."""
    shown, later, at_work = before.count() + after.count(), after.count(), int(before.sum()) + int(after.sum())
    ways = (math.comb(at_work, n) * math.comb(shown - at_work, later - n) for n in range(int(after.sum()), later + 1))
    return sum(ways) / math.comb(shown, later)


def _taken(before: pl.Series, after: pl.Series) -> str:
    """Only a step that was seldom at work before, and often is now. Sessions that show neither say nothing."""
    if min(len(before), len(after)) < ENOUGH_SESSIONS or not after.count():
        return UNKNOWN
    was, now = before.sum() / max(before.count(), 1), after.sum() / after.count()
    if now < 0.5:
        return NO
    if was > 0.1 or _chance(before, after) > LUCK:
        return UNKNOWN
    return YES if now >= 0.75 else PARTLY


def _spread(side: np.ndarray, both: np.ndarray) -> tuple[float, float]:
    """The variance of a side's ratio, and how many equal sessions it is worth: a few large ones can be most of it.

    A side that happens to lack such sessions looks too steady, so it is given at least the spread of both together.
    """
    worth = min(float(column.sum() ** 2 / (column**2).sum()) for column in side.T)
    own = float(np.nanvar(ratios(side))) * worth / max(worth - 1, 0.25)
    return max(own, float(np.nanvar(ratios(both))) * len(both) / len(side)), worth


def _change(before: np.ndarray, after: np.ndarray) -> tuple[float | None, ...]:
    """Each side has a row of (amount, count) for each session. The interval, of 95%, resamples whole sessions.

    Percentiles of so few and so uneven sessions are too narrow, so it is a t interval on the ratio's logarithm.
    """
    old, new = (side[:, 0].sum() / side[:, 1].sum() if side[:, 1].sum() else None for side in (before, after))
    if not old or new is None:
        return old, new, None, None, None
    if not new or min(np.count_nonzero(side[:, 1]) for side in (before, after)) < ENOUGH_SESSIONS:
        return old, new, new / old - 1, None, None
    sides = before / (old, 1), after / (new, 1)
    (first, few), (second, others) = (_spread(side, np.concatenate(sides)) for side in sides)
    freedom = max(min(few, others) - 1, 2)
    reach = (1.96 + 2.4 / freedom + 4.5 / freedom**2) * math.sqrt(first + second)  # Student's t
    return old, new, new / old - 1, *(new / old * math.exp(sign * reach) - 1 for sign in (-1, 1))


def _verdict(low: float | None, high: float | None) -> str:
    return TOO_EARLY if low is None or high is None or low <= 0 <= high else "better" if high < 0 else "worse"


def compared(steps: list[dict[str, Any]], before: pl.DataFrame, after: pl.DataFrame) -> FollowUp:
    """From `figures` for those steps."""
    rows, costs = [], []
    for n, step in enumerate(steps):
        was, now = (side.filter(agent=step["agent"])["shown"].list.get(n) for side in (before, after))
        due = ((~side).sum() / len(side) if len(side) else None for side in (was, now))
        rows.append((step["agent"], step["title"], *due, _taken(was, now), -step["saved_share"]))
    taken = pl.DataFrame(rows, schema=STEPS, orient="row")
    for agent in sorted({*before["agent"], *after["agent"]}):
        sides = [side.filter(agent=agent) for side in (before, after)]
        unwanted = "input_tokens" if sides[0]["cost_usd"].sum() else "cost_usd"
        predicted = taken.filter(agent=agent, taken=YES)["predicted_change"]
        for measure, (amount, count) in MEASURES.items():
            if amount != unwanted:
                sums = [side.select(amount, count).drop_nulls().to_numpy().astype(float) for side in sides]
                change = _change(*sums)
                forecast = predicted.sum() if len(predicted) and count != "edits" else None
                costs.append((agent, measure, *map(len, sums), *change, forecast, _verdict(*change[3:])))
    return FollowUp(taken, pl.DataFrame(costs, schema=COSTS, orient="row"))


def follow_up(h: Frames, changed_on: date | str) -> FollowUp:
    """Two frames on a change that was made by hand on that day (UTC).

    `steps`: the plan of the earlier sessions; the share of sessions in which each step was due, before and after;
    and whether the logs show it `taken`. `costs`: dollars a call and a commit, and the share of edits that failed,
    before and after, with an interval on the change and a `verdict`. The work changes too, so this is no experiment.
    """
    later = pl.col("started").dt.date() >= day(changed_on)
    steps = [described(step) for step in planned(h.only(h.sessions.filter(~later)["session_id"]), as_installed=True)[0]]
    sessions = figures(h, steps)
    return compared(steps, sessions.filter(~later), sessions.filter(later))
