"""Waste that has a name, so that it can be totalled over a history: a command, a file or an MCP server."""

import polars as pl

from ctxlab.tables.frames import Frames, known_sum, per_session, remembered

LARGE_OUTPUT = 2500
CALLS_BEFORE_AN_EDIT = 2


def needless_reads(s: Frames) -> pl.DataFrame:
    """Of one session: by item and path, the lines read while the window held an earlier read of them.

    A look just before an edit of the file, or just after a failed one, is how agents are meant to work.
    """
    items = s.items.select("item", "first_call", "last_call", "carried_tokens", "cost_usd", whole="tokens")
    copies = s.holdings.filter("by_read").join(items.drop_nulls("first_call"), on="item").sort("first_call", "item")
    held = copies.filter(pl.col("last_call").cum_max().shift().over("passage") >= pl.col("first_call"))
    part = pl.col("tokens") / pl.col("whole").clip(1)
    reads = held.group_by("item", "thread", "path", "first_call").agg(
        pl.col("lines").sum(),
        (pl.col("carried_tokens") * part).sum(),
        cost_usd=pl.when(pl.col("cost_usd").null_count() == 0).then((pl.col("cost_usd") * part).sum()),
    )
    # A read's output is first sent in the call after the one that asked for it.
    reach = pl.when(outcome="failed").then(pl.col("call") + 1 + CALLS_BEFORE_AN_EDIT).otherwise("call")
    near = s.edits.select(
        "thread", "path", first_call=pl.int_ranges(pl.col("call") + 1 - CALLS_BEFORE_AN_EDIT, reach + 1)
    )
    return reads.join(near.explode("first_call"), on=["thread", "path", "first_call"], how="anti")


def unused_servers(s: Frames) -> pl.DataFrame:
    """Of one session: the logged tool definitions of MCP servers that no thread called."""
    items = s.items.drop_nulls("server").select("item", "kind", "server", "carried_tokens", "cost_usd")
    defined = items.filter(pl.col("carried_tokens") > 0, kind="tool_definitions")
    return defined.join(items.filter(kind="tool_call"), on="server", how="anti")


@per_session
@remembered({"carried_tokens": int, "cost_usd": float, "kind": str, "name": str, "waste": str})
def _offences(s: Frames) -> pl.DataFrame:
    large = s.items.filter(pl.col("tokens") >= LARGE_OUTPUT, kind="tool_output")
    printers = s.labels.sort("carried_tokens").unique("item", keep="last").select("item", "source")
    shell = large.filter(pl.col("origin").is_in(["command", "search", "web"])).join(printers, on="item")
    named = (
        (shell, "command", pl.col("source"), "large outputs"),
        (needless_reads(s), "file", pl.col("path"), "read again while held"),
        (large.filter(origin="server"), "server", pl.col("server"), "large results"),
        (unused_servers(s), "server", pl.col("server"), "loaded and not called"),
    )
    amounts = pl.col("carried_tokens").cast(pl.Int64), "cost_usd"
    return pl.concat(
        rows.select(*amounts, kind=pl.lit(kind), name=name, waste=pl.lit(waste)) for rows, kind, name, waste in named
    )


def offenders(s: Frames) -> pl.DataFrame:
    """The commands, files and MCP servers behind the most waste, with what carrying it cost: an estimate."""
    totals = (
        _offences(s)
        .drop_nulls("name")
        .group_by("kind", "name", "waste")
        .agg(
            pl.col("session_id").n_unique().alias("sessions"),
            pl.len().alias("times"),
            pl.col("carried_tokens").sum(),
            known_sum("cost_usd"),
        )
    )
    return totals.sort("carried_tokens", "kind", "name", descending=True)
