"""What a cheaper model, or less thinking, is worth. Either changes the work, so neither is a step of the plan."""

from typing import Any

import polars as pl

from ctxlab.analysis.spending import spending
from ctxlab.readers.registry import AGENTS
from ctxlab.tables.frames import Frames
from ctxlab.tables.prices import listing

SCHEMA: dict[str, Any] = dict.fromkeys(("agent", "cheaper_model"), pl.String)
SCHEMA |= dict.fromkeys(("cost_usd", "cheaper_usd", "thinking_usd", "unlogged_overhead_usd"), pl.Float64)


def _repriced(model: str) -> pl.Expr:
    """Each call's cost on that model, if that is less."""
    size, cached = pl.col("input_tokens"), pl.col("cached_tokens")
    written, hour = pl.col("cache_write_tokens"), pl.col("cache_write_1h_tokens")
    tiers = [
        pl.when(size > rates.above_tokens).then(
            (size - cached - written) * rates.input
            + cached * rates.cache_read
            + (written - hour) * rates.cache_write
            + hour * rates.cache_write_1h
            + pl.col("output_tokens_estimated") * rates.output
        )
        for rates in reversed(listing(model or None, None, {}).tiers)
    ]
    return pl.min_horizontal("cost_usd", pl.coalesce(*tiers, pl.lit(None, pl.Float64)) / 1e6)


def choices(s: Frames) -> pl.DataFrame:
    """For each agent, over its priced calls: their cost, that of the same tokens on the agent's cheaper model, the
    cost of thinking, and that of the overhead which the logs do not itemise."""
    agents = s.sessions.select("session_id", "agent")
    calls, rows = (
        s.calls.drop_nulls("cost_usd").join(agents, on="session_id"),
        spending(s).join(agents, on="session_id"),
    )
    found = []
    for (name,), own in calls.sort("agent").group_by("agent", maintain_order=True):
        model, spent = AGENTS[str(name)].cheaper_model, rows.filter(agent=name)
        costs = own.select(pl.sum("cost_usd"), _repriced(model).sum().alias("cheaper")).row(0)
        kinds = (
            spent.filter(pl.col("charge") != "cache_miss", kind=kind)["cost_usd"].sum()
            for kind in ("reasoning", "unlogged")
        )
        found.append((name, model or None, *costs, *kinds))
    return pl.DataFrame(found, SCHEMA, orient="row").sort("cost_usd", descending=True)
