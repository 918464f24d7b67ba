"""How much of the windows the commits needed."""

import polars as pl

from ctxlab.analysis.spending import priced_sum
from ctxlab.tables.frames import Frames, per_session
from ctxlab.tables.labels import NOISE, SIGNAL, SIGNAL_LABELS, SIGNAL_ROLES
from ctxlab.tables.schema import TABLES

# Over rows of `judged_composition`.
SIGNAL_TOKENS = pl.col("tokens").filter(pl.col("label").is_in(SIGNAL)).sum()
DENSITY = (SIGNAL_TOKENS / pl.col("tokens").sum()).alias("density")


def signal_of_turns(s: Frames, first: int, last: int, thread: str) -> pl.DataFrame:
    calls = s.calls.filter(pl.col("turn").is_between(first, last), thread=thread)
    if calls.is_empty() or first < 1 or last > s.turns.filter(thread=thread).height:
        raise ValueError(f"thread {thread!r} has no turns {first} to {last} with calls")
    windows = (
        s.turns.filter(pl.col("turn").is_between(first, last), thread=thread)["window_tokens"].drop_nulls().to_list()
    )
    end, total = calls["call"][-1], int(calls["input_tokens"].sum())
    row = s.episodes.filter(episode=calls["episode"][-1]).row(0, named=True)
    row |= {"first_turn": first, "last_turn": last, "first_call": calls["call"][0], "last_call": end}
    row |= {"input_tokens": total, "cost_usd": None if calls["cost_usd"].has_nulls() else calls["cost_usd"].sum()}
    row |= {"window_tokens": sum(windows), "strict_ceiling": max(windows) / sum(windows) if windows else None}
    if row["density"] is not None and windows:
        items = s.items.filter(pl.col("turn").is_between(first, last), thread=thread)
        standing = (
            s.holdings.join(items, on="item", how="semi")
            .filter(pl.col("overwritten_call").is_null() | (pl.col("overwritten_call") > end))
            .unique("passage")
            .join(
                s.files.filter(pl.col("reason") != "instructions", episode=row["episode"]).select("path", "role"),
                on="path",
            )
        )
        labels = s.composition.join(calls, on="call", how="semi")
        for suffix, roles in SIGNAL_ROLES.items():
            tokens = int(standing.filter(pl.col("role").is_in(roles))["bare_tokens"].sum())
            row[f"strict_ratio{suffix}"] = tokens / sum(windows)
            row[f"density{suffix}"] = (
                int(labels.filter(pl.col("label").is_in(SIGNAL_LABELS[suffix]))["tokens"].sum()) / total
            )
        needed = standing.filter(pl.col("role").is_in(SIGNAL))
        row |= {"signal_lines": needed["lines"].sum(), "signal_tokens": needed["bare_tokens"].sum()}
    return pl.DataFrame([row], schema=TABLES["episodes"].schema)


def judged_composition(s: Frames) -> pl.DataFrame:
    """`composition` for the calls of episodes whose signal is known."""
    known = s.episodes.filter(pl.col("density").is_not_null())
    calls = s.calls.join(known, on=["session_id", "episode"], how="semi").select("session_id", "call", "episode")
    return s.composition.join(calls, on=["session_id", "call"])


def noise_by_kind(s: Frames) -> pl.DataFrame:
    """Each kind of noise, with its share of the input whose signal is known. A history is pooled."""
    totals = judged_composition(s).group_by("label").agg(pl.col("tokens").sum(), *priced_sum())
    shares = totals.with_columns(share=pl.col("tokens") / pl.col("tokens").sum())
    return shares.filter(pl.col("label").is_in(NOISE)).sort("tokens", "label", descending=True)


@per_session
def rough_signal(s: Frames) -> pl.DataFrame:
    """For each main turn's window: everything from direct and supporting files, copies included, plus the task."""
    turns = (
        s.turns.filter(thread="main")
        .select("turn", "window_tokens", call="last_call")
        .join(s.calls.select("call", "episode", "overshoot_tokens"), on="call")
        .join(s.episodes.filter(pl.col("density").is_not_null()), on="episode", how="semi")
    )
    needed = s.files.filter(pl.col("role").is_in(SIGNAL)).select("episode", "path")
    by_item = s.holdings.group_by("item", "path").agg(pl.col("tokens").sum())
    copies = by_item.join(s.items.select("item", "first_call", "last_call"), on="item").join(needed, on="path")
    in_window = turns.join(copies, on="episode").filter(pl.col("call").is_between("first_call", "last_call"))
    task = s.composition.filter(label="task").select("call", task="tokens")
    shrink = pl.col("window_tokens") / (pl.col("window_tokens") + pl.col("overshoot_tokens"))
    tokens = pl.col("tokens").fill_null(0) * shrink + pl.col("task").fill_null(0)
    return (
        turns.join(in_window.group_by("call").agg(pl.col("tokens").sum()), on="call", how="left")
        .join(task, on="call", how="left")
        .select("turn", "episode", "window_tokens", rough_signal=tokens / pl.col("window_tokens"))
        .sort("turn")
    )


def episodes_with_commits(s: Frames) -> pl.DataFrame:
    """`episodes` with their number of `calls` and `commits`, every hash, and the first commit's subject."""
    hashes = pl.col("sha").str.slice(0, 7).str.join(" ").replace("", "(no hash)")
    commits = s.commits.group_by("session_id", "episode", maintain_order=True).agg(
        pl.col("subject").first(), commits=pl.len(), hashes=hashes
    )
    episodes = s.episodes.join(commits, on=["session_id", "episode"], how="left", maintain_order="left")
    return episodes.with_columns(pl.col("commits").fill_null(0), calls=pl.col("last_call") - pl.col("first_call") + 1)
