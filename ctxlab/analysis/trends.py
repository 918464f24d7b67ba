"""Comparisons across the sessions of a history."""

from datetime import date

import polars as pl

from ctxlab.analysis.signal import episodes_with_commits
from ctxlab.session import Frames
from ctxlab.tables.labels import SIGNAL

KEY = ["session_id", "call"]


def call_facts(h: Frames) -> pl.DataFrame:
    """Each call with its agent, project, week, commits, and signal tokens (null where unknown)."""
    signal = h.composition.filter(pl.col("label").is_in(SIGNAL)).group_by(KEY).agg(signal=pl.col("tokens").sum())
    judged = h.episodes.select("session_id", "episode", judged=pl.col("density").is_not_null())
    return (
        h.calls.select(*KEY, "episode", "model", "time", "input_tokens", "cost_usd")
        .join(h.sessions.select("session_id", "agent", "project"), on="session_id")
        .join(judged, on=["session_id", "episode"])
        .join(signal, on=KEY, how="left")
        .join(h.commits.group_by(KEY).agg(commits=pl.len()), on=KEY, how="left")
        .with_columns(
            signal=pl.when("judged").then(pl.col("signal").fill_null(0)),
            week=pl.col("time").dt.truncate("1w").dt.date(),
        )
        .sort(KEY)
    )


def compare(facts: pl.DataFrame, by: str) -> pl.DataFrame:
    """`priced_usd` leaves out unpriced calls, and `priced_share` says how much of the input it covers."""
    tokens, priced = pl.col("input_tokens"), pl.col("cost_usd").is_not_null()
    groups = facts.group_by(by).agg(
        pl.col("session_id").n_unique().alias("sessions"),
        pl.col("commits").sum(),
        tokens.sum(),
        priced_usd=pl.when(priced.any()).then(pl.col("cost_usd").sum()),
        priced_share=tokens.filter(priced).sum() / tokens.sum(),
        density=(pl.col("signal").sum() / tokens.filter("judged").sum()).fill_nan(None),
        mean_window_tokens=tokens.sum() // pl.len(),
        commit_tokens=pl.when(pl.col("commits").sum() > 0).then(tokens.sum() // pl.col("commits").sum()),
    )
    return (
        groups.sort(by, nulls_last=True)
        if by in ("week", "period")
        else groups.sort("input_tokens", by, descending=True)
    )


def before_and_after(facts: pl.DataFrame, day: date | str) -> pl.DataFrame:
    """The day itself counts as after. Calls with no time are left out."""
    day = date.fromisoformat(str(day))
    period = pl.when(pl.col("time").dt.date() < day).then(pl.lit("before")).otherwise(pl.lit("after"))
    return compare(facts.drop_nulls("time").with_columns(period=period), "period").reverse()


def _main_label(h: Frames, keys: list[str]) -> pl.DataFrame:
    labels = (
        h.composition.join(h.calls.select(*KEY, "episode"), on=KEY).group_by(*keys, "label").agg(pl.col("tokens").sum())
    )
    shares = labels.with_columns(label_share=pl.col("tokens") / pl.col("tokens").sum().over(keys))
    return (
        shares.sort("tokens", "label")
        .group_by(keys)
        .agg(pl.col("label_share").last(), largest_label=pl.col("label").last())
    )


def _costliest(rows: pl.DataFrame, top: int) -> pl.DataFrame:
    return rows.sort("cost_usd", "input_tokens", "session_id", descending=True, nulls_last=True).head(top)


def costliest_sessions(h: Frames, top: int = 10) -> pl.DataFrame:
    rows = _costliest(h.sessions.join(_main_label(h, ["session_id"]), on="session_id"), top)
    return rows.select(
        "session_id", "agent", "first_prompt", "calls", "input_tokens", "cost_usd", "largest_label", "label_share"
    )


def costliest_commits(h: Frames, top: int = 10) -> pl.DataFrame:
    keys = ["session_id", "episode"]
    rows = _costliest(episodes_with_commits(h).filter("committed").join(_main_label(h, keys), on=keys), top)
    return rows.select(
        "session_id", "sha", "subject", "calls", "input_tokens", "cost_usd", "largest_label", "label_share"
    )


def recurring(findings: pl.DataFrame) -> pl.DataFrame:
    """One kind's savings may be added across sessions, which do not overlap; different kinds' may not."""
    kinds = findings.group_by("kind").agg(
        pl.len().alias("sessions"),
        pl.col("tokens").sum(),
        pl.when(pl.col("usd").count() > 0).then(pl.col("usd").sum()).alias("priced_usd"),
        pl.col("action").min(),
    )
    return kinds.sort("sessions", "tokens", "kind", descending=True)
