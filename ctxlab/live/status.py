"""How full the window is now, and of what."""

from typing import Any

import polars as pl

from ctxlab import wording as w
from ctxlab.analysis.growth import labelled_calls
from ctxlab.tables.frames import Frames

CROWDED = 0.7


def status(s: Frames, threshold: float = CROWDED, limit: int | None = None) -> dict[str, Any]:
    """The last call's window, changed by what has arrived or left since. The next call's size is an estimate."""
    main, items = s.calls.filter(thread="main"), s.items.filter(thread="main")
    last = (main.filter(kind="turn") if (main["kind"] == "turn").any() else main).row(-1, named=True)
    labels = dict(labelled_calls(s).filter(call=last["call"]).select("label", "tokens").rows())
    if s.compactions.filter(pl.col("call").is_null(), thread="main").height:
        kept = s.labels.filter(pl.col("first_call") <= last["call"], pl.col("last_call") >= last["call"])
        kept = kept.join(items.filter("remains"), on="item", how="semi")
        labels = dict(kept.group_by("label").agg(pl.col("tokens").sum()).rows())
    waiting = items.filter("remains", pl.col("first_call").is_null() | (pl.col("first_call") > last["call"]))
    labels["not yet sent"] = int(waiting["tokens"].sum())
    size, thread = sum(labels.values()), s.threads.row(0, named=True)
    source, limit = ("given", limit) if limit else (thread["limit_source"], thread["limit_tokens"])
    return {
        "session_id": thread["session_id"],
        "project": s.sessions["project"][0],
        "turn": last["turn"],
        "last_call_tokens": last["input_tokens"],
        "last_call_estimated": last["usage"] == "estimated",
        "window_tokens": size,
        "limit_tokens": limit,
        "limit_source": source,
        "share": size / limit if limit else None,
        "warning": bool(limit) and size > threshold * (limit or 0),
        "labels": dict(sorted(((label, n) for label, n in labels.items() if n), key=lambda pair: (-pair[1], pair[0]))),
    }


def which_session(row: dict[str, Any]) -> str:
    return w.excerpt(f"Session {row['session_id']}, in {row['project'] or 'an unknown folder'}", 300)


def status_text(now: dict[str, Any], threshold: float = CROWDED) -> str:
    size = now["window_tokens"]
    full = "the limit is unknown (give --limit)"
    if now["limit_tokens"]:
        full = f"{w.percent(now['share'])} of {w.tokens(now['limit_tokens'])} ({now['limit_source']} limit)"
    last = f"{'an estimated ' * now['last_call_estimated']}{now['last_call_tokens']:,}"
    lines = [
        which_session(now),
        f"Turn {now['turn']}: about {w.tokens(size)} tokens, {full}. The last call sent {last}.",
    ]
    lines += [f"  {label:<18}{w.tokens(n):>8}{w.percent(n / size):>8}" for label, n in now["labels"].items()]
    if now["warning"]:
        lines.append(f"Warning: the window is past {threshold:.0%}. Compact, or start again with `ctxlab handoff`.")
    return "\n".join(lines)
