"""What a higher share of signal would have saved. Every figure here is an estimate made in hindsight."""

from collections.abc import Iterable

import polars as pl

from ctxlab.analysis.latency import latency
from ctxlab.analysis.signal import judged_composition
from ctxlab.tables.frames import Frames
from ctxlab.tables.labels import NOISE, SIGNAL

ARTICLE, SOUNDER = "the article's way", "the sounder way"
SCHEMA = {"way": pl.String} | dict.fromkeys(
    (
        "target",
        "saved_tokens",
        "saved_share",
        "saved_usd",
        "saved_hours",
        "priced_share",
        "reached",
        "saved_hours_low",
        "saved_hours_high",
    ),
    pl.Float64,
)


def tokens_needed(tokens: float, ratio: float, target: float, floor: float = 0) -> float:
    """The tokens that would hold the same signal at the target ratio."""
    if not 0 < target <= 1:
        raise ValueError(f"the target is a share above 0 and at most 1, not {target}")
    return min(max(tokens * ratio / target, floor), tokens)


def savings(s: Frames, targets: Iterable[float]) -> pl.DataFrame:
    """What each target share of signal saves, the article's way and the sounder way. A history is pooled.

    It covers the episodes whose signal is known, and is empty if there is none. Dollars leave out unpriced calls.
    The sounder way removes only noise, so a target may be out of reach. `reached` is the signal that it gets to.
    The sounder way's hours come from `latency`, and are null unless its interval is above zero.
    """
    labels = judged_composition(s)
    if labels.is_empty():
        return pl.DataFrame(schema=SCHEMA)
    known = s.episodes.drop_nulls("density")
    strict = int(known["signal_tokens"].sum()) / max(int(known["window_tokens"].sum()), 1)
    total, everything = int(labels["tokens"].sum()), int(s.calls["input_tokens"].sum())
    signal = int(labels.filter(pl.col("label").is_in(SIGNAL))["tokens"].sum())
    spare = labels.filter(pl.col("label").is_in(NOISE))
    spare_tokens, priced = int(spare["tokens"].sum()), int(labels.drop_nulls("cost_usd")["tokens"].sum()) / total
    hours = float(s.sessions["active_hours"].sum()) or None
    # The article prices a saved token at the average of the whole bill; most spare tokens were really cached.
    average, paid = float(known["cost_usd"].sum()) / total, float(spare["cost_usd"].sum()) / max(spare_tokens, 1)
    measured = (
        latency(s)
        .filter(term="window")
        .select(pl.col("seconds", "seconds_low", "seconds_high") / pl.col("per_tokens") / 3600)
    )
    rows = []
    for target in targets:
        for way, ratio, floor, price in (
            (ARTICLE, strict, 0, average),
            (SOUNDER, signal / total, total - spare_tokens, paid),
        ):
            saved = total - tokens_needed(total, ratio, target, floor)
            saved_hours, low, high = hours and hours * saved / everything, None, None
            if way == SOUNDER:
                saved_hours, low, high = (rate * saved for rate in measured.row(0)) if measured.height else [None] * 3
                saved_hours = saved_hours if low and low > 0 else None
            rows.append(
                (
                    way,
                    target,
                    saved,
                    saved / total,
                    saved * price if priced else None,
                    saved_hours,
                    priced,
                    min(ratio * total / max(total - saved, 1), 1),
                    low,
                    high,
                )
            )
    return pl.DataFrame(rows, schema=SCHEMA, orient="row")
