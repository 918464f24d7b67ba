"""Whether a session's log shows a step at work, or shows a moment at which it was due and did not happen."""

import hashlib
from typing import Any

import polars as pl

from ctxlab.advice.levers import NEW_TASK_TOKENS, OUTPUT_LIMIT
from ctxlab.advice.thresholds import WORTH_LEAVING
from ctxlab.analysis.cache_misses import idle_seconds
from ctxlab.readers.agents import Change
from ctxlab.readers.registry import AGENTS
from ctxlab.readers.settings import InForce
from ctxlab.tables.frames import CALL, THREAD, Frames
from ctxlab.tables.models import HOUR_CACHE

EARLY, LATE = 0.7, 1.15  # how far from its trigger an agent compacts, since one output can be large
OWN_DEFAULT = 0.85  # a compaction this near the agent's default shows no setting
Shown = tuple[pl.DataFrame, pl.DataFrame]  # rows that show it at work, and rows that show it due


def mark(change: Change) -> str:
    """Stands for a hidden tool or skill in a record that holds no text."""
    return hashlib.sha256(repr(change).encode()).hexdigest()[:12]


def _main_calls(s: Frames) -> pl.DataFrame:
    prompts = s.items.filter(kind="prompt").group_by("session_id", call="first_call").agg(asked=pl.sum("tokens"))
    committed = s.commits.filter(thread="main").select("session_id", before="turn", committed=True).unique()
    calls = s.calls.filter(thread="main", kind="turn").with_columns(
        idle=idle_seconds(), before=pl.col("turn").shift().over(THREAD)
    )
    calls = calls.join(prompts, on=CALL, how="left").join(committed, on=["session_id", "before"], how="left")
    return calls.with_columns(new_turn=pl.col("turn") != pl.col("before"))


def _compaction(s: Frames, step: dict[str, Any]) -> Shown:
    trigger, by_hand, size = step["trigger_tokens"], step["lever"] == "compact_by_hand", pl.col("tokens_before")
    summaries = s.compactions.filter(kind="summary", automatic=not by_hand)
    due = _main_calls(s).filter(pl.col("input_tokens") > LATE * trigger, pl.col("new_turn") | (not by_hand))
    if by_hand:
        return summaries.filter(size >= EARLY * trigger), due
    summaries = summaries.join(s.threads, on=THREAD).join(s.calls.select(*CALL, "model"), on=CALL)
    installed = InForce(AGENTS[step["agent"]])
    usual = pl.Series([installed.trigger(*row) for row in summaries["model", "limit_tokens"].rows()], dtype=pl.Int64)
    return summaries.filter(size <= LATE * trigger, (size < OWN_DEFAULT * usual).fill_null(True)), due


def _restart(s: Frames, step: dict[str, Any]) -> Shown:
    briefed = s.items.filter(pl.col("preview").str.contains("# Handoff\n", literal=True), first_call=1)
    moment = pl.col("committed") & (pl.col("asked") >= NEW_TASK_TOKENS)
    moment = pl.col("idle") > HOUR_CACHE if step["lever"] == "new_session_after_pause" else moment
    return briefed, _main_calls(s).filter("new_turn", moment, pl.col("input_tokens") > WORTH_LEAVING)


def _hour_cache(s: Frames, _: dict[str, Any]) -> Shown:
    writes = (
        s.calls.filter(thread="main").group_by("session_id").agg(pl.sum("cache_write_tokens", "cache_write_1h_tokens"))
    )
    hourly = 2 * pl.col("cache_write_1h_tokens") > pl.col("cache_write_tokens")
    return writes.filter(hourly), writes.filter(~hourly, pl.col("cache_write_tokens") > 0)


def _output_limit(s: Frames, step: dict[str, Any]) -> Shown:
    tools = AGENTS[step["agent"]].settings["limit_outputs"].tools
    outputs = s.items.filter(pl.col("tool").is_in(tools) if tools else True, kind="tool_output").join(
        s.threads, on=THREAD
    )
    return outputs.filter("cut"), outputs.filter(pl.col("tokens") > 1.25 * OUTPUT_LIMIT * pl.col("token_scale"))


def _overhead(s: Frames, step: dict[str, Any]) -> Shown:
    listed = s.labels.filter(pl.col("source_kind").is_in(["tool", "server", "listed skill"]), label="overhead")
    listed, omission = listed.select("session_id", "source_kind", "source").unique(), AGENTS[step["agent"]].omission
    sent = [bool(change := omission(*row[1:])) and mark(change) in step["marks"] for row in listed.rows()]  # type: ignore[arg-type]
    return listed, listed.filter(pl.Series(sent, dtype=pl.Boolean))


SHOWS = {"hour_cache": _hour_cache, "limit_outputs": _output_limit, "trim_overhead": _overhead}
SHOWS |= dict.fromkeys(("compact_at", "compact_by_hand"), _compaction)
SHOWS |= dict.fromkeys(("new_session_after_pause", "new_session_at_commit"), _restart)


def evidence(s: Frames, step: dict[str, Any]) -> pl.Expr:
    """Over `sessions`: true if it shows the step at work and never due, false if it was due, and otherwise null."""
    at_work, due = (pl.col("session_id").is_in(rows["session_id"].implode()) for rows in SHOWS[step["lever"]](s, step))
    return pl.when(due).then(False).when(at_work).then(True)
