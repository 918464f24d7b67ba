"""Did it work? Sessions that began before a day, beside those that began on it or later."""

from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

from ctxlab.advice.plan import plan_steps
from ctxlab.analysis.cache_misses import idle_seconds
from ctxlab.tables.frames import Frames, sessions_in

RESAMPLES, ENOUGH_SESSIONS = 2000, 5
TAKEN, PARTLY = 0.25, 0.75  # of the earlier rate
STEPS = {"agent": str, "title": str, "due_before": float, "due_after": float, "taken": str, "predicted_change": float}
COSTS = {"agent": str, "measure": str, "sessions_before": int, "sessions_after": int} | dict.fromkeys(
    ("before", "after", "change", "change_low", "change_high", "predicted_change"), float
)


class FollowUp(NamedTuple):
    steps: pl.DataFrame
    costs: pl.DataFrame


def call_facts(s: Frames) -> pl.DataFrame:
    """One session's main calls, with what each lever's `due` looks at."""
    items = s.items.with_columns(pl.col("tokens") / s.threads["token_scale"][0]).rename({"first_call": "call"})
    outputs = items.filter(kind="tool_output").group_by("call").agg(outputs=pl.struct("tool", "tokens"))
    prompts = s.items.filter(kind="prompt").group_by(call="first_call").agg(prompt_tokens=pl.col("tokens").sum())
    new_turn, committing = pl.col("turn").diff().fill_null(0) > 0, s.commits.filter(thread="main")["turn"].to_list()
    calls = s.calls.filter(thread="main", kind="turn").with_columns(
        idle_seconds=idle_seconds(), new_turn=new_turn, after_commit=new_turn & pl.col("turn").shift().is_in(committing)
    )
    return calls.join(outputs, on="call", how="left").join(prompts, on="call", how="left")


def _change(before: np.ndarray, after: np.ndarray) -> tuple[float | None, ...]:
    """Each side has a row of (amount, count) for each session. The interval, of 95%, resamples whole sessions."""
    old, new = (side[:, 0].sum() / side[:, 1].sum() if side[:, 1].sum() else None for side in (before, after))
    if not (old and new):
        return old, new, None, None, None
    if min(np.count_nonzero(side[:, 1]) for side in (before, after)) < ENOUGH_SESSIONS:
        return old, new, new / old - 1, None, None
    random = np.random.default_rng(0)
    was, now = (random.choice(side, (RESAMPLES, len(side))).sum(axis=1) for side in (before, after))
    whole = (was > 0).all(axis=1) & (now > 0).all(axis=1)
    changes = now[whole, 0] / now[whole, 1] / (was[whole, 0] / was[whole, 1]) - 1
    return old, new, new / old - 1, *np.quantile(changes, [0.025, 0.975])


def _verdict(before: float | None, after: float | None) -> str:
    if not before or after is None:
        return "unknown"
    return "yes" if after <= TAKEN * before else "partly" if after <= PARTLY * before else "no"


def follow_up(h: Frames, changed_on: date | str) -> FollowUp:
    """Two frames on a change made on that day (UTC).

    `steps`: the plan of the earlier sessions; the share of calls at which each step was still due, before and after;
    and so whether it was taken. `costs`: the cost of a call and of a commit, before and after, with an interval on the
    change, beside what the steps that were taken predicted. The work changes too, so this is no experiment.
    """
    after = pl.col("started").dt.date() >= date.fromisoformat(str(changed_on)[:10])
    dated = h.sessions.drop_nulls("started").filter(~pl.col("lower_bound")).with_columns(after=after)
    side_of = dict(dated.select("session_id", "after").rows())
    facts = pl.concat([call_facts(s) for s in sessions_in(h)] or [pl.DataFrame(schema={"session_id": pl.String})])
    facts = facts.join(dated.select("session_id", "agent", "after"), on="session_id")
    rows = []
    for lever, step in plan_steps(s for s in sessions_in(h) if side_of.get(s.sessions["session_id"][0]) is False):
        due = (
            facts.filter(agent=step["agent"], after=side).select(lever.due.fill_null(False).mean())
            for side in (False, True)
        )
        was, now = (share.item() for share in due)
        rows.append((step["agent"], lever.title, was, now, _verdict(was, now), -step["saved_share"]))
    steps, costs = pl.DataFrame(rows, schema=STEPS, orient="row"), []
    for (agent,), sessions in dated.sort("agent", "session_id").group_by("agent", maintain_order=True):
        amount, unit = ("cost_usd", "dollars") if sessions["cost_usd"].mean() else ("input_tokens", "input tokens")
        predicted = steps.filter(agent=agent, taken="yes")["predicted_change"]
        for count in ("call", "commit"):
            sides = [
                sessions.drop_nulls(amount).filter(after=side).select(amount, f"{count}s") for side in (False, True)
            ]
            figures = _change(*(side.to_numpy() for side in sides))
            costs.append(
                (agent, f"{unit} a {count}", *map(len, sides), *figures, predicted.sum() if len(predicted) else None)
            )
    return FollowUp(steps, pl.DataFrame(costs, schema=COSTS, orient="row"))
