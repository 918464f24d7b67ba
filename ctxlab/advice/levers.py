"""The steps that a plan can advise. Each holds its words, its settings and its policy, so that they cannot differ."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from ctxlab import wording as w
from ctxlab.advice.replay import policies
from ctxlab.advice.replay.costs import Costs
from ctxlab.advice.thresholds import BRIEF_TOKENS, WORTH_LEAVING
from ctxlab.analysis.cache_misses import idle_seconds
from ctxlab.readers.agents import Agent, Change
from ctxlab.tables.frames import ITEM, THREAD, Frames
from ctxlab.tables.models import HOUR_CACHE

TRIGGERS = (100_000, 125_000, 150_000, 167_000, 200_000, 250_000, 300_000)
LARGE = f"{WORTH_LEAVING // 1000}K"
NEW_TASK_TOKENS = 25  # a shorter prompt mostly leans on the conversation, as "commit and continue" does
OUTPUT_LIMIT = 4000
Thread = dict[str, Any]  # a row of `thread_facts`
Source = tuple[str, str]  # as `labels.source_kind` and `labels.source`


@dataclass(frozen=True)
class Lever:
    name: str
    title: str
    how: str  # of a habit; of a setting, what to know beside its changes
    risk: str
    policy: Callable[[Costs, Thread], policies.Policy | None]  # None where it would change nothing
    changes: tuple[Change, ...] = ()
    typed: str = ""  # the command of a habit
    trigger: int | None = None


def thread_facts(s: Frames) -> pl.DataFrame:
    """For each thread: enough to tell which levers could change it, without replaying it."""
    size, written = pl.col("input_tokens"), pl.col("cache_write_tokens")
    calls = (
        s.calls.with_columns(idle=idle_seconds())
        .group_by(THREAD)
        .agg(
            model=pl.col("model").sort_by(size, "call").last(),
            peak=size.max(),
            pauses=((pl.col("idle") > HOUR_CACHE) & (size > WORTH_LEAVING)).any(),
            short_writes=written.sum() > pl.sum("cache_write_1h_tokens"),
        )
    )
    automatic = s.compactions.filter("automatic").group_by(THREAD).agg(compacted_at=pl.max("tokens_before"))
    outputs = (
        s.items.filter(kind="tool_output").drop_nulls("first_call").group_by(*THREAD, "tool").agg(pl.max("tokens"))
    )
    outputs = outputs.group_by(THREAD).agg(outputs=pl.struct("tool", "tokens"))
    overhead = (
        s.labels.filter(label="overhead")
        .drop_nulls("source")
        .group_by(*THREAD, "item", "source_kind", "source")
        .agg(pl.max("tokens"))
        .sort(*ITEM, "source")
    )
    overhead = overhead.group_by(THREAD).agg(overhead=pl.struct("item", "source_kind", "source", "tokens"))
    facts = s.threads.select(*THREAD, "limit_tokens", "token_scale")
    for more in (calls, automatic, outputs, overhead, s.commits.group_by(THREAD).agg(commits=pl.len())):
        facts = facts.join(more, on=THREAD, how="left", maintain_order="left")
    return facts


def compaction(agent: Agent, trigger: int) -> Lever | None:
    size, setting = f"{trigger // 1000}K", agent.settings.get("compact_at")
    risk = "Each summary loses detail. Keep the rules that must hold in an instruction file."

    def policy(costs: Costs, thread: Thread) -> policies.Policy | None:
        # A thread that compacted in the log may grow past its peak once a policy has taken that over.
        reaches = thread["peak"] > trigger or thread["compacted_at"]
        below = trigger < (thread["trigger"] or trigger + 1)
        return (
            policies.CompactAt(trigger, round(costs.summary_tokens), not setting, new_weight=agent.new_weight)
            if reaches and below
            else None
        )

    if setting:
        change = Change(setting.key, setting.value(trigger))
        return Lever("compact_at", f"Compact at {size} tokens", setting.note, risk, policy, (change,), trigger=trigger)
    if agent.compact is None:
        return None
    how = f"Before a prompt, type `{agent.compact}` if `ctxlab status` shows more than {size} tokens."
    return Lever(
        "compact_by_hand", f"Compact by hand past {size} tokens", how, risk, policy, (), agent.compact, trigger
    )


def _starting_again(agent: Agent) -> str:
    return f"start again with `{agent.new_session}` and paste in what `ctxlab handoff` prints. {agent.brief}".strip()


def after_pause(agent: Agent) -> Lever:
    return Lever(
        "new_session_after_pause",
        "Start a new session after a long pause",
        f"After a pause of over an hour with more than {LARGE} tokens in the window, {_starting_again(agent)}",
        "The new session knows only the brief. Carry on in the old one if you stopped in the middle of a discussion.",
        lambda _, thread: (
            policies.NewSessionAfterPause(HOUR_CACHE, WORTH_LEAVING, BRIEF_TOKENS) if thread["pauses"] else None
        ),
        typed=agent.new_session,
    )


def after_commit(agent: Agent) -> Lever:
    policy = policies.NewSessionAtCommit(BRIEF_TOKENS, above_tokens=WORTH_LEAVING, prompt_tokens=NEW_TASK_TOKENS)
    return Lever(
        "new_session_at_commit",
        "Start each new task in a new session",
        f"For a new task after a commit, with more than {LARGE} tokens in the window, {_starting_again(agent)}",
        "The new session knows only the brief. The figure takes any prompt of more than a line to be a new task.",
        lambda _, thread: policy if thread["commits"] and thread["peak"] > WORTH_LEAVING else None,
        typed=agent.new_session,
    )


def hour_cache(agent: Agent) -> Lever:
    setting = agent.settings["hour_cache"]
    return Lever(
        "hour_cache",
        "Keep the cache for an hour",
        setting.note,
        "Every cache write costs more, so it loses money in sessions with no pauses.",
        lambda _, thread: policies.HourCache() if thread["short_writes"] and thread["thread"] == "main" else None,
        (Change(setting.key, setting.value(0)),),
    )


def output_limit(agent: Agent, tokens: int = OUTPUT_LIMIT) -> Lever:
    setting = agent.settings["limit_outputs"]

    def policy(_: Costs, thread: Thread) -> policies.Policy | None:
        sizes = (row["tokens"] for row in thread["outputs"] or () if not setting.tools or row["tool"] in setting.tools)
        if max(sizes, default=0) <= tokens * thread["token_scale"]:
            return None
        return policies.LimitOutputs(tokens, setting.left_tokens or tokens, setting.tools)

    return Lever(
        "limit_outputs",
        f"Limit outputs to about {tokens:,} tokens",
        setting.note,
        "The line that matters may be in the part that is cut, and the agent must then go back for it.",
        policy,
        (Change(setting.key, setting.value(tokens)),),
    )


def trim_overhead(agent: Agent, unused: Iterable[Source]) -> Lever | None:
    changes = {source: change for source in sorted(unused) if (change := agent.omission(*source))}
    nouns = {"tool": "tool", "server": "MCP server", "listed skill": "skill"}
    counts = [w.counted(n, noun) for kind, noun in nouns.items() if (n := sum(kind == k for k, _ in changes))]

    def policy(_: Costs, thread: Thread) -> policies.Policy | None:
        cuts: dict[int, int] = {}
        for row in thread["overhead"] or ():
            if (row["source_kind"], row["source"]) in changes:
                cuts[row["item"]] = cuts.get(row["item"], 0) + row["tokens"]
        return policies.Omit(cuts) if cuts else None

    if not changes:
        return None
    return Lever(
        "trim_overhead",
        f"Stop sending what no session used: {w.listed(counts)}",
        agent.settings["trim_overhead"].note,
        "The agent can no longer reach for them. Read the list, and keep any that you want it to have.",
        policy,
        tuple(changes.values()),
    )
