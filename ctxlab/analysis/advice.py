"""From replays to one recommendation, with the setting or habit that applies it."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from ctxlab.analysis.replay.runner import Replayer, totals
from ctxlab.policies import SummariseAt

MIN_SAVING = 0.05  # a smaller one is within the cache model's error
SWEEP_POINTS = 6
ROOM_TO_WORK = 20_000
NEW_SESSION = {"codex": "/new", "claude": "/clear", "cursor": "a new chat", "openclaw": "/new", "hermes": "/new"}
COMPACT = {
    "codex": "/compact",
    "claude": "/compact",
    "cursor": "/summarize",
    "openclaw": "/compact",
    "hermes": "/compress",
}
THRESHOLD = {
    "codex": "Set model_auto_compact_token_limit = {tokens} in ~/.codex/config.toml.",
    "claude": "Set the environment variable CLAUDE_AUTOCOMPACT_PCT_OVERRIDE={percent}.",
}
CAP = {
    "codex": "Set tool_output_token_limit = 4000 in ~/.codex/config.toml.",
    "claude": "Set the environment variables BASH_MAX_OUTPUT_LENGTH=16000 and MAX_MCP_OUTPUT_TOKENS=4000.",
}


@dataclass
class Recommendation:
    row: dict[str, Any]  # the policy's row
    saved_share: float
    measure: str  # "cost_usd", or "input_tokens" if the session is unpriced
    how: str


def threshold_sweep(replayer: Replayer) -> pl.DataFrame:
    """Summarising at thresholds from a little above the opening window up to the recorded peak."""
    steps, limit = replayer.recording.steps, replayer.recording.limit
    low, peak = max(step.items - step.movable for step in steps) + ROOM_TO_WORK, max(step.input for step in steps)
    spread = (low * (peak / low) ** (n / (SWEEP_POINTS - 1)) for n in range(SWEEP_POINTS))
    thresholds = sorted({int(-(-size // 1000) * 1000) for size in spread}) if peak > low else []
    policies = [SummariseAt(size / limit, name=f"summarise_at_{size // 1000}K") for size in thresholds]
    return totals(replayer.calls(policies)).with_columns(threshold_tokens=pl.Series(thresholds, dtype=pl.Int64))


def how_to_apply(row: dict[str, Any], agent: str, limit: int) -> str | None:
    """None for a policy that a user of this agent has no way to adopt."""
    if size := row.get("threshold_tokens"):
        habit = f"Run {COMPACT[agent]} when the window passes {{tokens:,}} tokens; ctxlab status --follow shows when."
        return THRESHOLD.get(agent, habit).format(tokens=size, percent=max(round(100 * size / limit), 1))
    return {
        "new_session_at_commit": (
            f"After each commit, start again with {NEW_SESSION[agent]} and paste in ctxlab handoff."
        ),
        "checkpoint": f"Run {COMPACT[agent]} after every five prompts.",
        "cap_outputs": CAP.get(
            agent, "In the agent's instruction file, ask for long output to go through head or tail."
        ),
        "drop_duplicate_reads": (
            "In the agent's instruction file, ask it not to read lines again that have not changed."
        ),
    }.get(row["policy"])


def recommend(results: pl.DataFrame, sweep: pl.DataFrame, agent: str, limit: int) -> Recommendation | None:
    """Of the policies that the user can adopt and that save about the most, the one that loses least signal."""
    measure = "input_tokens" if results["cost_usd"].has_nulls() or not results["cost_usd"][0] else "cost_usd"
    recorded = results.filter(policy="as_recorded")[measure][0]
    options = [
        Recommendation(row, saved, measure, how)
        for row in pl.concat([results, sweep], how="diagonal").sort(measure, "policy").iter_rows(named=True)
        if (how := how_to_apply(row, agent, limit)) and (saved := 1 - row[measure] / recorded) >= MIN_SAVING
    ]
    best = [option for option in options if option.saved_share >= options[0].saved_share - MIN_SAVING]
    return min(best, key=lambda option: option.row["signal_lost_tokens"] or 0, default=None)


def nearest_to(results: pl.DataFrame, target: float) -> dict[str, Any] | None:
    """The reachable policy whose density is nearest the target; the recorded one if none is nearer."""
    reachable = results.filter("reachable").drop_nulls("density")
    nearest = reachable.sort((pl.col("density") - target).abs(), maintain_order=True)
    return nearest.row(0, named=True) if nearest.height else None
