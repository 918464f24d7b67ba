"""The steps that a plan can advise. Each holds its words and its policy together, so that the two cannot differ."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from ctxlab.advice.replay import policies
from ctxlab.advice.replay.costs import Costs
from ctxlab.advice.replay.recording import Recording
from ctxlab.readers.agents import Agent, Setting
from ctxlab.tables.models import HOUR_CACHE

TRIGGERS = (100_000, 125_000, 150_000, 167_000, 200_000, 250_000, 300_000, 400_000, 500_000)
WORTH_LEAVING = 80_000  # a smaller window costs less to carry on with than to build again
LARGE = f"{WORTH_LEAVING // 1000}K"
NEW_TASK_TOKENS = 25  # a shorter prompt mostly leans on the conversation, as "commit and continue" does
OUTPUT_LIMIT = 4000
OVERSHOOT = 1.1  # an agent acts only after the call that passes its limit


class Lever(NamedTuple):
    name: str
    title: str
    how: str
    paste: str
    risk: str
    policy: Callable[[Costs], policies.Policy]
    applies: Callable[[Recording], bool]  # False only where the policy can change nothing
    due: pl.Expr  # over `followup.call_facts`: the calls that the step would have prevented
    trigger: int | None = None


def _words(setting: Setting, tokens: int = 0) -> tuple[str, str]:
    paste = setting.text.format(setting.value(tokens))
    return f"Add `{paste}` to {setting.place}. {setting.note}".strip(), paste


def _peak(recording: Recording) -> int:
    return max(step.input for step in recording.steps)


def compaction(agent: Agent, trigger: int) -> Lever | None:
    size, setting = f"{trigger // 1000}K", agent.settings.get("compact_at")
    if setting:
        name, title, (how, paste) = "compact_at", f"Compact at {size} tokens", _words(setting, trigger)
    elif agent.compact:
        name, title, paste = "compact_by_hand", f"Compact by hand past {size} tokens", agent.compact
        how = f"Before a prompt, type `{paste}` if `ctxlab status` shows more than {size} tokens."
    else:
        return None
    return Lever(
        *(name, title, how, paste),
        "Each summary loses detail, which no replay can price. Keep the rules that must hold in an instruction file.",
        lambda costs: policies.CompactAt(trigger, round(costs.summary_tokens), by_hand=not setting),
        lambda recording: _peak(recording) > trigger,
        (pl.col("input_tokens") > OVERSHOOT * trigger) & (pl.col("new_turn") | bool(setting)),
        trigger,
    )


def _starting_again(agent: Agent) -> str:
    return f"start again with `{agent.new_session}` and paste in what `ctxlab handoff` prints. {agent.brief}".strip()


def after_pause(agent: Agent) -> Lever:
    return Lever(
        "new_session_after_pause",
        "Start a new session after a long pause",
        f"After a pause of over an hour with more than {LARGE} tokens in the window, {_starting_again(agent)}",
        agent.new_session,
        "The new session knows only the brief. Carry on in the old one if you stopped in the middle of a discussion.",
        lambda _: policies.NewSessionAfterPause(HOUR_CACHE, WORTH_LEAVING),
        lambda recording: any(s.idle > HOUR_CACHE and s.input > WORTH_LEAVING for s in recording.steps),
        pl.col("new_turn") & (pl.col("idle_seconds") > HOUR_CACHE) & (pl.col("input_tokens") > WORTH_LEAVING),
    )


def after_commit(agent: Agent) -> Lever:
    return Lever(
        "new_session_at_commit",
        "Start each new task in a new session",
        f"For a new task after a commit, with more than {LARGE} tokens in the window, {_starting_again(agent)}",
        agent.new_session,
        "The new session knows only the brief. The figure takes any prompt of more than a line to be a new task.",
        lambda _: policies.NewSessionAtCommit(above_tokens=WORTH_LEAVING, prompt_tokens=NEW_TASK_TOKENS),
        lambda recording: _peak(recording) > WORTH_LEAVING and any(step.after_commit for step in recording.steps),
        pl.col("after_commit")
        & (pl.col("prompt_tokens") >= NEW_TASK_TOKENS)
        & (pl.col("input_tokens") > WORTH_LEAVING),
    )


def hour_cache(setting: Setting) -> Lever:
    return Lever(
        *("hour_cache", "Keep the cache for an hour", *_words(setting)),
        "Every cache write costs more, so it loses money in sessions with no pauses.",
        lambda _: policies.HourCache(),
        lambda recording: any(step.hour_share < 1 and step.write_share for step in recording.steps),
        pl.col("cache_write_tokens") > 2 * pl.col("cache_write_1h_tokens"),
    )


def output_limit(setting: Setting) -> Lever:
    policy = policies.LimitOutputs(OUTPUT_LIMIT, setting.left_tokens or OUTPUT_LIMIT, setting.tools)
    limited = pl.element().struct["tokens"] > 1.25 * OUTPUT_LIMIT
    if setting.tools:
        limited &= pl.element().struct["tool"].is_in(setting.tools)
    return Lever(
        *("limit_outputs", f"Limit outputs to about {OUTPUT_LIMIT:,} tokens", *_words(setting, OUTPUT_LIMIT)),
        "The line that matters may be in the part that is cut, and the agent must then go back for it.",
        lambda _: policy,
        lambda recording: any(
            arrival.kind == "tool_output" and arrival.tokens > OUTPUT_LIMIT * recording.token_scale
            for step in recording.steps
            for arrival in step.arriving
        ),
        pl.col("outputs").list.eval(limited).list.any(),
    )


def levers(agent: Agent, least_trigger: float) -> list[list[Lever]]:
    """Groups of alternatives, of which a plan takes one at most. Within a group, the later is the gentler."""
    triggers = [lever for size in TRIGGERS if size >= least_trigger and (lever := compaction(agent, size))]
    groups = [triggers, [after_pause(agent)], [after_commit(agent)]] if agent.attended else []
    for name, make in (("hour_cache", hour_cache), ("limit_outputs", output_limit)):
        groups.append([make(agent.settings[name])] if name in agent.settings else [])
    return [group for group in groups if group]
