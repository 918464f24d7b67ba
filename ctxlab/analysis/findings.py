"""Waste that stands out, as groups of the rows of `spending`. A row belongs to the first kind that it fits."""

from typing import Any, NamedTuple

import polars as pl

from ctxlab import wording as w
from ctxlab.analysis.cache_misses import IDLE, NEVER, cache_misses
from ctxlab.analysis.losses import rediscovered
from ctxlab.analysis.spending import priced_sum, spending
from ctxlab.readers.registry import AGENTS
from ctxlab.tables.frames import CALL, ITEM, Frames
from ctxlab.tables.labels import NAMES
from ctxlab.tables.models import HOUR_CACHE

MOST = 5
MIN_SHARE, MIN_TOKENS = 0.01, 2000  # of the session's cost, or of its input if it is unpriced
WIDE_SEARCH, LARGE_OUTPUT, LONG_PROMPT, HEAVY_OVERHEAD = 2500, 4000, 3000, 25_000
LONG_TRACE_FRAMES, REPEATED_TRACE_FRAMES = 30, 3
CALLS_BEFORE_AN_EDIT = 2
SCHEMA: dict[str, Any] = dict.fromkeys(("session_id", "kind", "title", "evidence", "lever"), pl.String) | {
    "usd": pl.Float64
}
SCHEMA |= {"at_least": pl.Boolean} | dict.fromkeys(("tokens", "turn", "item", "call"), pl.Int64)


class Kind(NamedTuple):
    rows: pl.Expr
    title: str  # {} is the count of its items, or of its misses
    counted: tuple[str, str] = ("", "")
    lever: str | None = None  # the plan's lever that would cut it


def _is(column: str, *values: str) -> pl.Expr:
    return pl.col(column).is_in(values)


_SIZE, _FRAMES = pl.col("size"), pl.col("trace_lines")
_TRACE = (_FRAMES >= LONG_TRACE_FRAMES) | ((_FRAMES >= REPEATED_TRACE_FRAMES) & pl.col("same_as").is_not_null())
_NO_FILE = _is("label", "search", "diagnostic")
KINDS = {
    "no_cache": Kind(_is("cause", NEVER), "The cache never worked, so every call paid for its whole window"),
    "cache_expiry": Kind(_is("cause", IDLE), "The cache expired at {}", ("call", "calls")),
    "cache_miss": Kind(_is("charge", "cache_miss"), "The cache missed at {}, known expiries aside", ("call", "calls")),
    "past_commit": Kind(
        _is("category", NAMES["previous_episode"]), "The session went on past its commits", lever="compact_at"
    ),
    "unused_server": Kind(
        _is("kind", "tool_definitions") & _is("source_kind", "server") & pl.col("called").is_null(),
        "MCP servers were loaded and never called",
        lever="trim_overhead",
    ),
    "heavy_overhead": Kind(
        _is("label", "overhead") & (pl.col("opening") > HEAVY_OVERHEAD),
        f"The window opened with over {HEAVY_OVERHEAD:,} tokens of overhead",
        lever="trim_overhead",
    ),
    "stack_traces": Kind(_NO_FILE & _TRACE, "{} held a long or repeated stack trace", ("output", "outputs")),
    "wide_search": Kind(
        _NO_FILE & _is("origin", "search") & (_SIZE >= WIDE_SEARCH),
        f"{{}} returned over {WIDE_SEARCH:,} tokens",
        ("search", "searches"),
        "limit_outputs",
    ),
    "large_page": Kind(
        _NO_FILE & _is("origin", "web", "server") & (_SIZE >= LARGE_OUTPUT),
        f"{{}} returned over {LARGE_OUTPUT:,} tokens",
        ("web or MCP lookup", "web or MCP lookups"),
    ),
    "oversized_output": Kind(
        _NO_FILE & _is("origin", "command") & (_SIZE >= LARGE_OUTPUT),
        f"{{}} printed over {LARGE_OUTPUT:,} tokens",
        ("command", "commands"),
        "limit_outputs",
    ),
    "reread": Kind(
        _is("label", "duplicate") & pl.col("needless"), "{} brought lines that the window still held", ("read", "reads")
    ),
    "reverted_work": Kind(pl.col("reverted"), "Work was undone: {}", ("edit", "edits")),
    "long_prompt": Kind(
        _is("kind", "prompt") & (_SIZE >= LONG_PROMPT),
        f"{{}} ran to over {LONG_PROMPT:,} tokens",
        ("prompt", "prompts"),
    ),
    "rediscovery": Kind(pl.col("fetched_again"), "{} fetched again what the window had lost", ("output", "outputs")),
}
# These come of a user's habits, and the agent of a benchmark has no user.
OF_A_USER = ("past_commit", "reverted_work", "long_prompt", "rediscovery", "cache_expiry")


def _needless_reads(s: Frames) -> pl.DataFrame:
    """Reads of lines that an earlier read still held. A look before an edit, or after a failed one, is fine."""
    items = s.items.select(*ITEM, "first_call", "last_call").drop_nulls("first_call")
    copies = s.holdings.filter("by_read").join(items, on=ITEM).sort("first_call", "item")
    held = copies.filter(pl.col("last_call").cum_max().shift().over("session_id", "passage") >= pl.col("first_call"))
    # A read's output is first sent in the call after the one that asked for it.
    reach = pl.when(outcome="failed").then(pl.col("call") + 1 + CALLS_BEFORE_AN_EDIT).otherwise("call")
    near = pl.int_ranges(pl.col("call") + 1 - CALLS_BEFORE_AN_EDIT, reach + 1)
    edits = s.edits.select("session_id", "path", first_call=near).explode("first_call")
    return held.join(edits, on=edits.columns, how="anti").select(*ITEM, source="path", needless=True).unique()


def _classified(s: Frames) -> pl.DataFrame:
    """The rows of `spending` that belong to a finding, with what is known of their items."""
    items = s.items.select(
        *(*ITEM, "origin", "trace_lines", "same_as", "turn", "line", "title"),
        size="tokens",
        calls=pl.col("last_call") - pl.col("first_call") + 1,
    )
    resumed = s.items.filter(kind="unlogged_history").select("session_id")
    opening = s.composition.filter(call=1, label="overhead").join(resumed, on="session_id", how="anti")
    called = s.items.filter(kind="tool_call").drop_nulls("server").select("session_id", source="server", called=True)
    reverted = s.edits.filter(outcome="reverted").select(*ITEM, source="path", reverted=True)
    again = rediscovered(s).filter(pl.col("tokens") > 0)
    again = again.group_by(ITEM).agg(again=pl.sum("tokens"))
    rows = spending(s, by_item=True).filter(pl.col("charge") != "output").lazy()
    for facts, keys in (
        (items, ITEM),
        (again, ITEM),
        (opening.select("session_id", opening="tokens"), ["session_id"]),
        (called.unique(), ["session_id", "source"]),
        (_needless_reads(s), [*ITEM, "source"]),
        (reverted.unique(), [*ITEM, "source"]),
    ):
        rows = rows.join(facts.lazy(), on=keys, how="left", maintain_order="left")
    finding = pl.coalesce(pl.when(kind.rows).then(pl.lit(name)) for name, kind in KINDS.items())
    rows = rows.with_columns(fetched_again=2 * pl.col("again") > _SIZE).with_columns(finding=finding)
    return rows.drop_nulls("finding").collect()


def _costliest(s: Frames, rows: pl.DataFrame) -> pl.DataFrame:
    """For each finding: how many items or misses it has, and the largest."""
    items = rows.filter(pl.col("charge") != "cache_miss").drop_nulls("item")
    items = items.with_columns(weight=pl.sum("tokens").over(*ITEM, "finding"))
    items = items.sort("weight", "tokens", "item", maintain_order=True).unique([*ITEM, "finding"], keep="last")
    finding = pl.col("cause").replace_strict({NEVER: "no_cache", IDLE: "cache_expiry"}, default="cache_miss")
    misses = cache_misses(s).with_columns(finding=finding, weight="missed_tokens")
    columns = ("finding", "weight", *ITEM, "kind", "source", "title", "turn", "line", "size", "calls")
    both = pl.concat([items.select(columns), misses.drop("thread")], how="diagonal").sort("weight", "item", *CALL)
    return both.group_by("session_id", "finding").agg(pl.all().last(), count=pl.len())


def _evidence(row: dict[str, Any]) -> str:
    when = f"In turn {row['turn']}" if row["turn"] else "From the start"
    if row["finding"] == "no_cache":
        return (
            f"None of {row['count'] + 1:,} calls read a token from it. A proxy or a router may be dropping its marks."
        )
    if row["cause"]:
        why = f"{w.duration(row['idle_seconds'])} without a call" if row["cause"] == IDLE else row["cause"]
        return f"{when}, {w.tokens(row['missed_tokens'])} tokens were paid for again. Cause: {why}."
    what = f"“{w.excerpt(row['title'])}”" if row["title"] else row["source"] or f"the {row['kind'].replace('_', ' ')}"
    what = "what the log leaves out, such as the system prompt and tools" if row["kind"] == "unlogged" else what
    place = f" (line {row['line']})" if row["line"] else ""
    return f"The largest is {what}{place}: {w.tokens(row['size'])} tokens, sent in {w.counted(row['calls'], 'call')}."


def _lever(row: dict[str, Any]) -> str | None:
    agent, lever = AGENTS[row["agent"]], KINDS[row["finding"]].lever
    if row["finding"] == "cache_expiry":
        lever = "new_session_after_pause" if row["idle_seconds"] > HOUR_CACHE else "hour_cache"
    elif lever == "compact_at" and lever not in agent.settings:
        lever = "new_session_at_commit"
    unseen = (row["kind"] or "").startswith("unlogged")
    return lever if lever and not unseen and (lever in agent.settings or lever.startswith("new_session")) else None


def findings(s: Frames, most: int = MOST) -> pl.DataFrame:
    """Each session's, ranked by dollars, or by tokens if it is unpriced. A cache that never works comes first."""
    rows = _classified(s)
    totals = rows.group_by("session_id", "finding").agg(*priced_sum(), pl.sum("tokens"))
    sessions = s.sessions.select("session_id", "agent", "priced_cost_usd", "input_tokens").with_row_index("order")
    by_cost = pl.col("cost_usd") / pl.col("priced_cost_usd")
    share = pl.when(pl.col("priced_cost_usd") > 0).then(by_cost).otherwise(pl.col("tokens") / pl.col("input_tokens"))
    unattended = [name for name, agent in AGENTS.items() if not agent.attended]
    ranked = (
        totals.join(sessions, on="session_id")
        .filter(share >= MIN_SHARE, pl.col("tokens") >= MIN_TOKENS)
        .filter(~(_is("agent", *unattended) & _is("finding", *OF_A_USER)))
        .join(_costliest(s, rows), on=["session_id", "finding"])
        .sort("order", pl.col("finding") != "no_cache", -share.round(9), "finding")
        .filter(pl.int_range(pl.len()).over("session_id") < most)
    )
    found = [
        row
        | {
            "kind": row["finding"],
            "title": (kind := KINDS[row["finding"]]).title.format(w.counted(row["count"], *kind.counted)),
            "evidence": _evidence(row),
            "lever": _lever(row),
            "usd": row["cost_usd"],
        }
        for row in ranked.iter_rows(named=True)
    ]
    return pl.DataFrame(found, SCHEMA)
