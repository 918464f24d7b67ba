"""One episode taken apart, as the article takes its commit."""

import re
from typing import Any

import polars as pl

from ctxlab.analysis.windows import WHAT
from ctxlab.tables.frames import Frames, known_sum
from ctxlab.tables.labels import NOISE
from ctxlab.wording import line_ranges

ROLES = ("direct", "supporting", "abandoned", "unrelated")
LARGEST = 3
Episode = dict[str, Any]


def _during(episode: Episode) -> pl.Expr:
    return pl.col("first_call").le(episode["last_call"]) & pl.col("last_call").ge(episode["first_call"])


def turns(s: Frames, episode: Episode) -> pl.DataFrame:
    """Each turn's prompt, and its last window within the episode."""
    calls = s.calls.filter(episode=episode["episode"], kind="turn").group_by("thread", "turn")
    windows = calls.agg(pl.col("call").last(), window_tokens=pl.col("input_tokens").last(), calls=pl.len())
    return windows.join(s.turns.select("thread", "turn", "item", "prompt"), on=["thread", "turn"]).sort("turn")


def _ranges(spans: dict[str, list[tuple[int, int]]], paths: pl.Series) -> pl.Series:
    return pl.Series([", ".join(line_ranges(spans.get(path, []))) or None for path in paths], dtype=pl.String)


def files(s: Frames, episode: Episode) -> pl.DataFrame:
    """Its files, with the lines of each that it wrote and that its windows held, numbered as they were at the time."""
    held = s.items.filter(_during(episode)).select("item")
    read: dict[str, list[tuple[int, int]]] = {}
    for path, start, end in s.spans.join(held, on="item").drop_nulls("start").select("path", "start", "end").rows():
        read.setdefault(path, []).append((start, end))
    largest = s.holdings.join(held, on="item").group_by("path", "item").agg(pl.col("tokens").sum())
    largest = largest.sort("tokens", "item").unique("path", keep="last").select("path", "item")
    rows = s.files.filter(episode=episode["episode"]).join(largest, on="path", how="left")
    changed: dict[str, list[tuple[int, int]]] = {}
    for path, runs in (
        s.edits.filter(episode=episode["episode"], outcome="kept").drop_nulls("written")["path", "written"].rows()
    ):
        changed.setdefault(path, []).extend((int(start), int(end)) for start, end in re.findall(r"(\d+)-(\d+)", runs))
    rows = rows.with_columns(
        lines_changed=_ranges(changed, rows["path"]),
        lines_read=_ranges(read, rows["path"]),
        why=pl.coalesce("evidence", "reason"),
    )
    return rows.sort(pl.col("role").cast(pl.Enum(ROLES)), -pl.col("tokens"), "path")


def read_again(s: Frames, episode: Episode) -> pl.DataFrame:
    spans = s.spans.filter(pl.col("duplicate_lines") > 0, episode=episode["episode"]).sort("duplicate_lines", "item")
    again = spans.group_by("path").agg(pl.col("item").last(), reads=pl.len(), lines=pl.col("duplicate_lines").sum())
    return again.sort("lines", "path", descending=True)


def noise(s: Frames, episode: Episode) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each kind's tokens over the episode's calls; and the items that were most of each."""
    first, last = episode["first_call"], episode["last_call"]
    rows = s.composition.filter(pl.col("call").is_between(first, last), pl.col("label").is_in(NOISE))
    kinds = (
        rows.group_by("label")
        .agg(pl.col("tokens").sum(), known_sum("cost_usd"))
        .sort("tokens", "label", descending=True)
    )
    calls = pl.col("last_call").clip(upper_bound=last) - pl.col("first_call").clip(first) + 1
    runs = s.labels.filter(_during(episode), pl.col("label").is_in(NOISE)).group_by("label", "item")
    items = runs.agg(carried_tokens=(pl.col("tokens") * calls).sum(), call=pl.col("first_call").min().clip(first))
    items = items.sort("carried_tokens", "item", descending=True).group_by("label", maintain_order=True).head(LARGEST)
    items = items.join(s.items.select("item", WHAT), on="item", maintain_order="left")
    return kinds.with_columns(share=pl.col("tokens") / episode["input_tokens"]), items
