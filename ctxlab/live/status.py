"""How full the window is now, of what, and what to do about it."""

import time
from typing import Any

import polars as pl

from ctxlab import wording as w
from ctxlab.advice.thresholds import COMPACT, RESTART, thresholds_for
from ctxlab.analysis.cache_misses import cache_life
from ctxlab.analysis.growth import labelled_calls
from ctxlab.live.verdict import CROWDED, WORDS, Moment, judged
from ctxlab.readers.registry import AGENTS
from ctxlab.readers.settings import InForce, in_force, is_own
from ctxlab.tables.frames import Frames
from ctxlab.tables.labels import NAMES
from ctxlab.tables.prices import Rates

RECENT_CALLS = 20


def _labels(s: Frames, last: int, rewritten: bool) -> dict[str, int]:
    """The last call's window, changed by what has arrived or left since."""
    items = s.items.filter(thread="main")
    labels = dict(labelled_calls(s).filter(call=last).select("label", "tokens").rows())
    if rewritten:
        kept = s.labels.filter(pl.col("first_call") <= last, pl.col("last_call") >= last)
        kept = kept.join(items.filter("remains"), on="item", how="semi")
        labels = dict(kept.group_by("label").agg(pl.col("tokens").sum()).rows())
    waiting = items.filter("remains", pl.col("first_call").is_null() | (pl.col("first_call") > last))
    labels["not yet sent"] = int(waiting["tokens"].sum())
    return dict(sorted(((label, n) for label, n in labels.items() if n), key=lambda pair: (-pair[1], pair[0])))


def status(s: Frames, threshold: float = CROWDED, limit: int | None = None) -> dict[str, Any]:
    """The next call's size and cost are estimates."""
    row, thread = s.sessions.row(0, named=True), s.threads.row(0, named=True)
    main = s.calls.filter(thread="main").with_columns(life=cache_life(s.calls["model"]))
    recent = (main.filter(kind="turn") if (main["kind"] == "turn").any() else main).tail(RECENT_CALLS)
    last, agent = recent.row(-1, named=True), AGENTS[row["agent"]]
    rewritten = bool(s.compactions.filter(pl.col("call").is_null(), thread="main").height)
    labels = _labels(s, last["call"], rewritten)
    source, limit = ("given", limit) if limit else (thread["limit_source"], thread["limit_tokens"])
    own = any(is_own(agent, source.path) for source in s.sources.values())
    trigger = (in_force(agent) if own else InForce(agent)).trigger(last["model"], limit) or limit
    idle = max(time.time() - last["time"].timestamp(), 0) if last["time"] else None
    written, hour = recent.select(pl.sum("cache_write_tokens", "cache_write_1h_tokens")).row(0)
    works = recent.height == 1 or bool(recent["cached_tokens"].sum())
    now = Moment(
        window_tokens=sum(labels.values()),
        cached_tokens=labels.get("overhead", 0) if rewritten else last["input_tokens"],
        overhead_tokens=labels.get("overhead", 0),
        output_tokens=recent.select(pl.median("output_tokens_estimated")).item(),
        idle_seconds=idle or 0,
        cache_warm=None if idle is None else works and idle <= last["life"],
        writes="cache_write_1h" if 2 * hour > written else "cache_write" if written else "input",
        tiers=tuple(
            Rates(*rates) for rates in s.prices.filter(pl.col("price").eq_missing(last["price"]))[Rates._fields].rows()
        ),
        compacts_at_tokens=trigger,
    )
    return judged(now, thresholds_for(agent.name), threshold) | {
        **{key: row[key] for key in ("session_id", "project", "agent")},
        "turn": last["turn"],
        "last_call_tokens": last["input_tokens"],
        "last_call_estimated": last["usage"] == "estimated",
        "limit_tokens": limit,
        "limit_source": source,
        "labels": labels,
    }


def which_session(row: dict[str, Any]) -> str:
    return w.excerpt(f"Session {row['session_id']}, in {row['project'] or 'an unknown folder'}", 300)


def status_text(now: dict[str, Any]) -> str:
    size, agent, pays = now["window_tokens"], AGENTS[now["agent"]], now["compacting_pays_after_calls"]
    ways = {
        COMPACT: agent.compact and f"Type {agent.compact}.",
        RESTART: f"Run `ctxlab handoff`, then {agent.new_session}.",
    }
    full = "Where the agent compacts is unknown; give --limit."
    if trigger := now["compacts_at_tokens"]:
        full = (
            f"That is {w.percent(now['share'])} of the {w.tokens(trigger)} at which {agent.title} compacts by itself."
        )
    cache = {
        True: "The cache is warm.",
        False: "The cache is cold.",
        None: "The log does not show if the cache is warm.",
    }
    costs = [
        cache[now["cache_warm"]],
        None if now["call_usd"] is None else f"The next call costs about {w.dollars(now['call_usd'])}.",
        pays and f"Compacting now would pay after about {w.counted(pays, 'call')}.",
    ]
    lines = [
        which_session(now),
        f"{WORDS[now['verdict']].capitalize()}: {now['reason']}. {ways.get(now['verdict']) or ''}".strip(),
        f"Turn {now['turn']}: about {w.tokens(size)} tokens. {full}",
        *(["Warning: the agent will soon compact, perhaps in the middle of a task."] if now["warning"] else []),
        " ".join(filter(None, costs)),
    ]
    for label, tokens in now["labels"].items():
        lines.append(f"  {NAMES.get(label, label):<18}{w.tokens(tokens):>8}{w.percent(tokens / size):>8}")
    return "\n".join(lines)
