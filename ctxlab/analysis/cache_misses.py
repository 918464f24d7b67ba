"""Why calls missed the prompt cache, and what each miss cost."""

import polars as pl

from ctxlab.tables.frames import CALL, THREAD, Frames
from ctxlab.tables.models import HOUR_CACHE, cache_seconds

# Caches work in blocks, so a small shortfall is no miss.
MIN_MISSED_TOKENS, MIN_MISSED_SHARE = 2048, 0.02
CALLS_TO_TELL = 5  # that a cache never works
IDLE, NEVER = "idle past the cache's life", "the cache never worked"


def cache_life(models: pl.Series) -> pl.Expr:
    """Seconds, for each call's thread: an hour if it mostly pays for that, else what its model gives."""
    hour, written = (pl.col(column).sum().over(THREAD) for column in ("cache_write_1h_tokens", "cache_write_tokens"))
    lives = {model: cache_seconds(model) for model in models.drop_nulls().unique()}
    usual = pl.col("model").replace_strict(lives, default=cache_seconds(None), return_dtype=pl.Int64)
    return pl.when(hour * 2 > written).then(HOUR_CACHE).otherwise(usual.fill_null(cache_seconds(None)))


def idle_seconds() -> pl.Expr:
    return pl.col("time").diff().over(THREAD).dt.total_seconds()


def cache_misses(s: Frames) -> pl.DataFrame:
    """Calls that paid again for tokens which the call before had sent. The cause is the log's, or else inferred."""
    departures = s.items.filter(~pl.col("remains")).select("session_id", call_before="last_call", changed=True).unique()
    previous = pl.col("input_tokens", "model", "call").shift().over(THREAD).name.suffix("_before")
    never = (pl.col("cached_tokens").max().over(THREAD) == 0) & (pl.len().over(THREAD) >= CALLS_TO_TELL)
    cause = pl.coalesce(
        pl.when("never").then(pl.lit(NEVER)),
        "miss_reason",
        pl.when(pl.col("model") != pl.col("model_before")).then(pl.lit("model switch")),
        pl.when(pl.col("idle_seconds") > pl.col("life")).then(pl.lit(IDLE)),
        pl.when("changed").then(pl.lit("changed prefix")),
        pl.lit("not shown by the log"),
    )
    paid = (pl.col("fresh_usd") + pl.col("cache_write_usd")) / (pl.col("input_tokens") - pl.col("cached_tokens"))
    entered = s.items.group_by("session_id", call="first_call").agg(new=pl.col("tokens").sum())
    carried = pl.min_horizontal("input_tokens_before", pl.col("input_tokens") - pl.col("new").fill_null(0))
    calls = s.calls.lazy().filter(pl.col("usage") != "estimated", kind="turn")
    return (
        calls.with_columns(previous, idle_seconds=idle_seconds(), life=cache_life(s.calls["model"]), never=never)
        .with_columns(ever_cached=pl.col("cached_tokens").max().over(THREAD) > 0)
        .drop_nulls("call_before")
        .join(entered.lazy(), on=CALL, how="left")
        .with_columns(missed_tokens=carried - pl.col("cached_tokens"))
        .filter(pl.col("missed_tokens") >= (MIN_MISSED_SHARE * pl.col("input_tokens")).clip(MIN_MISSED_TOKENS))
        .join(departures.lazy(), on=["session_id", "call_before"], how="left")
        .join(s.prices.lazy(), on=["session_id", "price"], how="left")
        .filter(pl.col("above_tokens").fill_null(0) < pl.col("input_tokens"))
        .sort(*CALL, "above_tokens")
        .unique(CALL, keep="last", maintain_order=True)
        .filter(pl.col("ever_cached") | (pl.col("cache_read") < pl.col("input")))
        .select(
            *("session_id", "thread", "call", "turn", cause.alias("cause"), "idle_seconds", "missed_tokens"),
            extra_usd=(pl.col("missed_tokens") * (paid - pl.col("cache_read") / 1e6)).clip(0),
        )
        .collect()
    )
