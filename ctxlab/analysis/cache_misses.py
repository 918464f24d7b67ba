"""Why calls missed the prompt cache, and what each miss cost."""

import polars as pl

from ctxlab.tables.frames import Frames, per_session
from ctxlab.tables.models import HOUR_CACHE, cache_seconds

# Caches work in blocks, so a small shortfall is no miss.
MIN_MISSED_TOKENS, MIN_MISSED_SHARE = 2048, 0.02
IDLE = "idle past the cache's life"


def cache_life() -> pl.Expr:
    """Seconds, for each call's thread: an hour if it mostly pays for that, else what its model gives."""
    hour, written = (pl.col(column).sum().over("thread") for column in ("cache_write_1h_tokens", "cache_write_tokens"))
    usual = pl.col("model").fill_null("").map_elements(cache_seconds, pl.Int64)
    return pl.when(hour * 2 > written).then(HOUR_CACHE).otherwise(usual)


def idle_seconds() -> pl.Expr:
    return pl.col("time").diff().over("thread").dt.total_seconds()


@per_session
def cache_misses(s: Frames) -> pl.DataFrame:
    """Calls that paid again for tokens which the call before had sent. The cause is inferred, not logged."""
    departures = s.items.filter(~pl.col("remains")).select(before="last_call", changed=pl.lit(True)).unique()
    tiers = s.prices.select("price", "above_tokens", "cache_read")
    previous = pl.col("input_tokens", "model", "call").shift().over("thread").name.suffix("_before")
    cause = (
        pl.when(pl.col("model") != pl.col("model_before"))
        .then(pl.lit("model switch"))
        .when(pl.col("idle_seconds") > pl.col("life"))
        .then(pl.lit(IDLE))
        .when("changed")
        .then(pl.lit("changed prefix"))
        .otherwise(pl.lit("not shown by the log"))
    )
    uncached = pl.col("input_tokens") - pl.col("cached_tokens")
    paid = (pl.col("fresh_usd") + pl.col("cache_write_usd")) / uncached
    entered = s.items.group_by(call="first_call").agg(new=pl.col("tokens").sum())
    carried = pl.min_horizontal("input_tokens_before", pl.col("input_tokens") - pl.col("new").fill_null(0))
    discounted = s.prices.filter(pl.col("cache_read") < pl.col("input"))["price"].to_list()
    has_cache = (pl.col("cached_tokens").max().over("thread") > 0) | pl.col("price").is_in(discounted)
    return (
        s.calls.filter(pl.col("usage") != "estimated", kind="turn")
        .with_columns(previous, idle_seconds=idle_seconds(), life=cache_life())
        .filter(pl.col("call_before").is_not_null(), has_cache)
        .join(entered, on="call", how="left")
        .with_columns(missed_tokens=carried - pl.col("cached_tokens"))
        .filter(pl.col("missed_tokens") >= (MIN_MISSED_SHARE * pl.col("input_tokens")).clip(MIN_MISSED_TOKENS))
        .join(departures, left_on="call_before", right_on="before", how="left")
        .join(tiers, on="price", how="left")
        .filter(pl.col("above_tokens").fill_null(0) < pl.col("input_tokens"))
        .sort("call", "above_tokens")
        .unique("call", keep="last", maintain_order=True)
        .select(
            *("thread", "call", "turn", cause.alias("cause"), "idle_seconds", "missed_tokens"),
            extra_usd=pl.col("missed_tokens") * (paid - pl.col("cache_read") / 1e6),
        )
    )
