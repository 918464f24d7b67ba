"""The bill: every dollar in exactly one row."""

import polars as pl

from ctxlab.analysis.cache_misses import cache_misses
from ctxlab.tables.frames import CALL, FIRST_KIND, ITEM, Frames
from ctxlab.tables.labels import NAMES, SIGNAL

ABOUT = ("charge", "label", "kind", "source", "source_kind", "cause")
LABEL = ("session_id", "label")
THINKING, MISSES, OVERHEAD = "thinking", "cache misses", "overhead"
# The bill's headings. A read with no edit to judge it by has the label `unrelated` too, hence the neutral name.
_HEADINGS = NAMES | dict.fromkeys(SIGNAL, "needed files")
_HEADINGS |= {"overhead": OVERHEAD, "unrelated": "other files read", "narration": "model's words, carried"}
CATEGORY = pl.coalesce(
    pl.when(charge="cache_miss").then(pl.lit(MISSES)),
    pl.when(kind="reasoning").then(pl.lit(THINKING)),
    pl.col("label").replace(_HEADINGS),
    pl.lit("model's words, written"),
).alias("category")


def priced_sum(column: str = "cost_usd") -> list[pl.Expr]:
    """For `agg`: the sum of the dollars that are known, and `at_least` if some are not. Null if none is."""
    known = pl.col(column).count() > 0
    return [pl.when(known).then(pl.col(column).sum()).alias(column), pl.col(column).has_nulls().alias("at_least")]


def _runs(s: Frames) -> pl.LazyFrame:
    """The rows of `labels`, with the input that no item explains, scaled to each label's total in `composition`.

    `since` is the first call that could have read them from the cache, and `size` their tokens in each call.
    """
    items = s.items.lazy().select(*ITEM, FIRST_KIND, "tool", "server", arrived="first_call")
    is_new = (pl.col("first_call") == pl.col("arrived")).cast(pl.Int64)
    runs = s.labels.lazy().join(items, on=ITEM, maintain_order="left")
    runs = runs.select(
        *(*ITEM, "label", "kind", "cost_usd", "last_call"),
        source=pl.coalesce("source", "server", "tool"),  # an older export has only the last two
        source_kind="source_kind",
        since=pl.col("first_call") + is_new,
        size="tokens",
        tokens=pl.col("tokens") * (pl.col("last_call") - pl.col("first_call") + 1),
    )
    unexplained = s.composition.lazy().filter(label="unattributed")
    unexplained = unexplained.select(*LABEL, "cost_usd", "tokens", since="call", last_call="call", size="tokens")
    totals = s.composition.lazy().group_by(LABEL).agg(whole=pl.sum("tokens"), usd=pl.sum("cost_usd"))
    # A run has no cost if any of its calls is unpriced, so what its other calls paid is shared among such runs.
    cost, tokens = pl.col("cost_usd"), pl.col("tokens")
    rest = (pl.col("usd") - cost.sum().over(LABEL)) * tokens / tokens.filter(cost.is_null()).sum().over(LABEL)
    return (
        pl.concat([runs, unexplained], how="diagonal")
        .join(totals, on=LABEL, maintain_order="left")
        .with_columns(cost.fill_null(pl.when(rest > 1e-12).then(rest)))
        .with_columns(
            cost * (pl.col("usd") / cost.sum().over(LABEL)).fill_nan(1),
            tokens * pl.col("whole") / tokens.sum().over(LABEL),
        )
    )


def _missed(runs: pl.DataFrame, misses: pl.DataFrame) -> pl.DataFrame:
    """Each miss is shared among the runs that it paid for again, by size. A row for each `run` and `cause`."""
    steps = pl.concat(
        [
            runs.select("session_id", "size", call="since"),
            runs.select("session_id", -pl.col("size"), call=pl.col("last_call") + 1),
        ]
    )
    held = steps.group_by(CALL).agg(pl.sum("size")).sort("call")
    held = held.select(*CALL, held=pl.col("size").cum_sum().over("session_id"))
    misses = misses.sort("call").join_asof(held, on="call", by="session_id", check_sortedness=False)
    misses = misses.filter(pl.col("held") > 0).select(
        *(*CALL, "cause"),
        # Running totals for one token, so that a run's share is the difference between its two ends.
        usd=(pl.col("extra_usd").fill_null(0) / pl.col("held")).cum_sum().over("session_id", "cause"),
        again=(pl.col("missed_tokens") / pl.col("held")).cum_sum().over("session_id", "cause"),
    )
    pairs = runs.select("run", "session_id", "size", "last_call", before=pl.col("since") - 1)
    pairs = pairs.join(misses.select("session_id", "cause").unique(), on="session_id")
    for end in ("last_call", "before"):
        totals = misses.select(
            "session_id", "cause", pl.col("call").alias(end), pl.col("usd", "again").name.suffix(end)
        )
        pairs = pairs.sort(end).join_asof(totals, on=end, by=["session_id", "cause"], check_sortedness=False)
    share = {name: pl.col(f"{name}last_call") - pl.col(f"{name}before").fill_null(0) for name in ("usd", "again")}
    shares = pairs.select(
        "run", "cause", miss_usd=pl.col("size") * share["usd"], missed=pl.col("size") * share["again"]
    )
    return shares.filter(pl.col("missed") > 0)


def _input(s: Frames) -> pl.DataFrame:
    runs = _runs(s).with_row_index("run").collect()
    missed = _missed(runs, cache_misses(s)).join(runs, on="run").sort("run", "cause")
    # No run's misses can come to more than it cost.
    within = {
        part: (pl.col(whole) / pl.col(part).sum().over("run")).fill_nan(1).clip(upper_bound=1) * pl.col(part)
        for part, whole in (("miss_usd", "cost_usd"), ("missed", "tokens"))
    }
    missed = missed.with_columns(cost_usd=within["miss_usd"], tokens=within["missed"], charge=pl.lit("cache_miss"))
    taken = missed.group_by("run").agg(miss_usd=pl.sum("cost_usd"), missed=pl.sum("tokens"))
    rest = runs.join(taken, on="run", how="left", maintain_order="left").with_columns(
        (pl.col("cost_usd") - pl.col("miss_usd").fill_null(0)).clip(0),
        (pl.col("tokens") - pl.col("missed").fill_null(0)).clip(0),
        charge=pl.lit("input"),
    )
    return pl.concat([rest, missed], how="diagonal")


def _output(s: Frames) -> pl.DataFrame:
    """Each call's output is shared among the items that it wrote. What is left was hidden thinking, or a summary."""
    sources = (
        s.labels.sort("tokens", maintain_order=True).unique(ITEM, keep="last").select(*ITEM, "source", "source_kind")
    )
    written = s.items.filter(pl.col("kind").is_in(["reasoning", "message", "tool_call"]))
    written = written.select(*ITEM, "kind", "tool", "tokens", call=pl.coalesce("call", pl.col("first_call") - 1))
    written = written.join(sources, on=ITEM, how="left", maintain_order="left").with_columns(
        source=pl.coalesce("source", "tool"),
        source_kind=pl.coalesce("source_kind", pl.when(pl.col("tool").is_not_null()).then(pl.lit("tool"))),
    )
    calls = s.calls.select(*CALL, "output_usd", whole="output_tokens_estimated", call_kind="kind")
    shown = written.group_by(CALL).agg(shown=pl.sum("tokens"))
    hidden = pl.when(pl.col("shown") > 0).then(pl.lit("reasoning"))
    rest = calls.join(shown, on=CALL, how="left", maintain_order="left").select(
        *CALL, kind=hidden, tokens=(pl.col("whole") - pl.col("shown").fill_null(0)).clip(0)
    )
    share = pl.col("tokens") / pl.col("tokens").sum().over(CALL)
    return (
        pl.concat([written, rest], how="diagonal")
        .filter(pl.col("tokens") > 0)
        .join(calls, on=CALL, maintain_order="left")
        .with_columns(
            charge=pl.lit("output"),
            kind=pl.when(call_kind="compaction").then(pl.lit("summary")).otherwise("kind"),
            tokens=share * pl.col("whole"),
            cost_usd=share * pl.col("output_usd"),
        )
    )


def _totalled(rows: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Tokens are rounded so that they keep their sum."""
    rows = rows.group_by(*keys, priced=pl.col("cost_usd").is_not_null(), maintain_order=True).agg(
        pl.sum("tokens", "cost_usd")
    )
    reached = pl.col("tokens").cum_sum().round().cast(pl.Int64)
    tokens = reached.diff().fill_null(reached).over("session_id")
    return rows.select(*keys, CATEGORY, tokens, pl.when("priced").then("cost_usd"))


def _by_item(s: Frames) -> pl.DataFrame:
    columns = (*ITEM, *ABOUT, "tokens", "cost_usd")
    return _totalled(pl.concat([_input(s), _output(s)], how="diagonal").select(columns), *ITEM, *ABOUT)


def spending(s: Frames, by_item: bool = False) -> pl.DataFrame:
    """Every dollar and every token in exactly one row, so that any grouping adds up to the bill.

    `charge` is `output`; `cache_miss`, what a miss cost above a cache read; or `input`, the rest. `category` is the
    heading under which a page shows the row. How a call's cost divides among its rows is an estimate, and the cost of
    unpriced calls is null. With `by_item`, each item has rows of its own, and `item` leads to its text.
    """
    rows = s.at_hand("spending", lambda: _by_item(s))
    if by_item:
        return rows
    listed = pl.col("source_kind") == "listed skill"
    rows = rows.with_columns(
        source=pl.when(listed).then(pl.lit("skill list")).otherwise("source"),
        source_kind=pl.when(listed).then(pl.lit("agent")).otherwise("source_kind"),
    )
    return _totalled(rows, "session_id", *ABOUT)
