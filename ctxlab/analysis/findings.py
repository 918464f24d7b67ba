"""Evidence of waste in the main thread, with what it cost. Findings overlap, so their figures must never be added."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import polars as pl

from ctxlab import wording as w
from ctxlab.analysis import carrying, losses
from ctxlab.analysis.cache_misses import IDLE, cache_misses
from ctxlab.analysis.offenders import needless_reads, unused_servers
from ctxlab.readers.registry import AGENTS
from ctxlab.tables.frames import Frames, per_session, remembered
from ctxlab.tables.models import HOUR_CACHE

MOST = 5
MIN_SHARE, MIN_TOKENS = 0.01, 2000  # of the main thread's cost, or of its input if it is unpriced
WIDE_SEARCH, NARROW_SEARCH = 2500, 1000
OVERSIZED_OUTPUT, TRIMMED_OUTPUT = 4000, 2000
LONG_TRACE_FRAMES, REPEATED_TRACE_FRAMES = 30, 3
LONG_PROMPT = 3000
HEAVY_OVERHEAD = 25_000
MANY_LINES = 100
ITEM_COLUMNS = (
    "item",
    "thread",
    "kind",
    "action",
    "title",
    "tool",
    "server",
    "turn",
    "line",
    "tokens",
    "carried_tokens",
    "cost_usd",
    "trace_lines",
    "same_as",
    "origin",
)


class Finding(NamedTuple):
    kind: str
    title: str
    evidence: str
    action: str
    turn: int | None
    tokens: int
    usd: float | None
    basis: str  # "paid": what these tokens cost, which is the most that can be saved
    item: int | None = None  # the evidence
    call: int | None = None


SCHEMA = dict.fromkeys(Finding._fields, str) | dict.fromkeys(("turn", "tokens", "item", "call"), int) | {"usd": float}
Saving = tuple[int, float | None, str]


class Review:
    def __init__(self, s: Frames) -> None:
        self.s, self.agent = s, AGENTS[s.sessions["agent"][0]]
        self.calls, self.items = s.calls.filter(thread="main"), s.items.select(ITEM_COLUMNS).filter(thread="main")
        self.outputs = self.items.filter(pl.col("carried_tokens") > 0, kind="tool_output")
        self.priced = not self.calls["cost_usd"].has_nulls() and self.calls["cost_usd"].sum() > 0

    def above(self, outputs: pl.DataFrame, tokens: int) -> Saving:
        """What the part of each output beyond that size cost."""
        return self.paid(outputs.with_columns(pl.col("carried_tokens", "cost_usd") * (1 - tokens / pl.col("tokens"))))

    def paid(self, rows: pl.DataFrame) -> Saving:
        return int(rows["carried_tokens"].sum()), float(rows["cost_usd"].sum()) if self.priced else None, "paid"


def _costliest(rows: pl.DataFrame) -> dict[str, Any]:
    return rows.sort("carried_tokens", "item", descending=True).row(0, named=True)


def _when(row: dict[str, Any]) -> str:
    return f"In turn {row['turn']}" if row["turn"] else "In the history that it inherited"


def _worst_output(outputs: pl.DataFrame) -> tuple[str, int]:
    """The costliest of these items, in words, and its turn."""
    row = _costliest(outputs)
    what = f"“{w.excerpt(row['title'])}”" if row["title"] else row["tool"] or "a tool"
    calls = w.counted(row["carried_tokens"] // row["tokens"], "call")
    return (
        f"{_when(row)} (line {row['line']}), {what} returned {w.tokens(row['tokens'])} tokens, sent in {calls}.",
        row["turn"],
    )


def past_commit(r: Review) -> Finding | None:
    stale, commits = r.s.composition.filter(thread="main", label="previous_episode"), r.s.commits.filter(thread="main")
    if stale.is_empty() or commits.is_empty():
        return None
    peak = stale.join(r.calls.select("call", "turn"), on="call").sort("tokens", "call").row(-1, named=True)
    share, turn = int(stale["tokens"].sum()) / int(r.calls["input_tokens"].sum()), commits["turn"][0]
    evidence = (
        f"The first commit came in turn {turn}. By turn {peak['turn']}, the work on earlier commits filled"
        f" {w.tokens(peak['tokens'])} tokens of the window; they were {w.percent(share)} of all input."
    )
    action = "Starting again has a cost too, so do it only where the plan shows that it pays."
    saving = r.paid(stale.rename({"tokens": "carried_tokens"}))
    return Finding(
        "past_commit", "The session went on past its commits", evidence, action, turn, *saving, call=peak["call"]
    )


def wide_search(r: Review) -> Finding | None:
    wide = r.outputs.filter(pl.col("tokens") >= WIDE_SEARCH, origin="search")
    if wide.is_empty():
        return None
    title = f"{w.counted(wide.height, 'search', 'searches')} returned over {w.tokens(WIDE_SEARCH)} tokens"
    action = (
        "Ask for file names first (rg -l) and for a limit on matches;"
        f" the figure is for the part of each beyond {NARROW_SEARCH:,} tokens."
    )
    evidence, turn = _worst_output(wide)
    return Finding(
        "wide_search", title, evidence, action, turn, *r.above(wide, NARROW_SEARCH), _costliest(wide)["item"]
    )


def large_page(r: Review) -> Finding | None:
    pages = r.outputs.filter(pl.col("tokens") >= OVERSIZED_OUTPUT, pl.col("origin").is_in(["web", "server"]))
    if pages.is_empty():
        return None
    title = f"{w.counted(pages.height, 'web or MCP lookup')} returned over {w.tokens(OVERSIZED_OUTPUT)} tokens"
    action = (
        "Have a subagent do such lookups and hand back only the answer;"
        f" the figure is for the part of each beyond {TRIMMED_OUTPUT:,} tokens."
    )
    evidence, turn = _worst_output(pages)
    return Finding(
        "large_page", title, evidence, action, turn, *r.above(pages, TRIMMED_OUTPUT), _costliest(pages)["item"]
    )


def oversized_output(r: Review) -> Finding | None:
    commands = r.outputs.filter(pl.col("trace_lines") < LONG_TRACE_FRAMES, origin="command")
    large = commands.filter(pl.col("tokens") >= OVERSIZED_OUTPUT)
    if large.is_empty():
        return None
    title = f"{w.counted(large.height, 'command')} printed over {w.tokens(OVERSIZED_OUTPUT)} tokens"
    diff = re.search(r"\b(git|gh pr) (--no-pager )?(diff|show|log)", _costliest(large)["title"] or "")
    ask = (
        "Ask for --stat first, and then for one file's diff"
        if diff
        else "Ask for quiet flags, or for the last lines only"
    )
    action = f"{ask}; the figure is for the part of each beyond {TRIMMED_OUTPUT:,} tokens."
    evidence, turn = _worst_output(large)
    return Finding(
        "oversized_output", title, evidence, action, turn, *r.above(large, TRIMMED_OUTPUT), _costliest(large)["item"]
    )


def stack_traces(r: Review) -> Finding | None:
    repeated = pl.col("same_as").is_not_null() & (pl.col("trace_lines") >= REPEATED_TRACE_FRAMES)
    traces = r.outputs.filter((pl.col("trace_lines") >= LONG_TRACE_FRAMES) | repeated)
    if traces.is_empty():
        return None
    evidence, turn = _worst_output(traces)
    worst = _costliest(traces)
    evidence += f" It held {worst['trace_lines']} stack frames{', all seen before' if worst['same_as'] else ''}."
    title = f"{w.counted(traces.height, 'output')} held a long or repeated stack trace"
    flags = " (-x --tb=short)" if "pytest" in (worst["title"] or "") else ""
    action = f"Have the command stop at the first failure, and print short traces{flags}."
    return Finding("stack_traces", title, evidence, action, turn, *r.paid(traces), worst["item"])


def reread(r: Review) -> Finding | None:
    again = needless_reads(r.s).join(r.outputs.select("item", "turn", "line"), on="item")
    if (lines := int(again["lines"].sum())) < MANY_LINES:
        return None
    worst = again.sort("lines", "item", "path").row(-1, named=True)
    evidence = (
        f"{_when(worst)} (line {worst['line']}),"
        f" {worst['lines']:,} lines of {worst['path']} were read again, unchanged, with no edit of it at hand."
    )
    action = "In the agent's instruction file, ask it to use the lines that it has, and to read only new ranges."
    title = f"{lines:,} lines were read while the window still held them"
    return Finding("reread", title, evidence, action, worst["turn"], *r.paid(again), worst["item"])


def reverted_work(r: Review) -> Finding | None:
    edits = r.s.edits.filter(thread="main", outcome="reverted")
    if edits.is_empty():
        return None
    # A patch may also hold edits that were kept, so take only the reverted files' part of each.
    held = (
        r.s.holdings.join(edits, on=["item", "path"], how="semi")
        .group_by("item", "path")
        .agg(part=pl.col("tokens").sum())
    )
    share = pl.col("part") / pl.col("tokens").clip(1)
    undone = held.join(r.items, on="item").with_columns(pl.col("carried_tokens", "cost_usd") * share)
    if undone.is_empty():
        return None
    worst = _costliest(undone)
    evidence = (
        f"{_when(worst)}, {w.tokens(worst['part'])} tokens went into an edit of {worst['path']} that did not last."
    )
    action = (
        "Agree on the approach before the agent edits; to undo, rewind the conversation, which frees the window too."
    )
    title = f"Edits to {w.counted(edits['path'].n_unique(), 'file')} were undone"
    return Finding("reverted_work", title, evidence, action, worst["turn"], *r.paid(undone), worst["item"])


def long_prompt(r: Review) -> Finding | None:
    prompts = r.items.filter(pl.col("tokens") >= LONG_PROMPT, pl.col("carried_tokens") > 0, kind="prompt")
    if prompts.is_empty():
        return None
    worst = _costliest(prompts)
    calls = w.counted(worst["carried_tokens"] // worst["tokens"], "call")
    evidence = f"The prompt at line {worst['line']} was {w.tokens(worst['tokens'])} tokens, and was sent in {calls}."
    action = (
        "Save long logs or pages to a file and name it, so that the agent can search it for the part that it needs."
    )
    title = f"{w.counted(prompts.height, 'prompt')} ran to over {w.tokens(LONG_PROMPT)} tokens"
    return Finding("long_prompt", title, evidence, action, worst["turn"], *r.paid(prompts), worst["item"])


def heavy_overhead(r: Review) -> Finding | None:
    opening = int(r.s.composition.filter(call=r.calls["call"][0], label="overhead")["tokens"].sum())
    if opening <= HEAVY_OVERHEAD or (r.items["kind"] == "unlogged_history").any():
        return None
    parts = carrying.overhead(r.s).filter(pl.col("tokens") > 0).sort("tokens", "part", descending=True).head(3)
    evidence = "; ".join(f"{part}, {w.tokens(size)}" for part, size in parts.select("part", "tokens").rows())
    excess = (pl.col("tokens").clip(upper_bound=opening) - HEAVY_OVERHEAD).clip(0)
    rows = r.s.composition.filter(thread="main", label="overhead")
    above = rows.select(carried_tokens=excess, cost_usd=pl.col("cost_usd") * excess / pl.col("tokens").clip(1))
    title = f"The window opened with {w.tokens(opening)} tokens of overhead"
    if parts["part"][0] == carrying.OVERHEAD["unlogged"]:
        way = (
            f"Type {r.agent.shows_overhead} in the agent"
            if r.agent.shows_overhead
            else "Compare a session with no MCP servers or plugins"
        )
        action = f"The largest part is not logged, so the log cannot say what to turn off. {way} to see what it is."
    else:
        action = f"Look through its largest part, the {parts['part'][0]}, for what you do not need."
    action += f" The figure is for the part above {w.tokens(HEAVY_OVERHEAD)}."
    return Finding(
        "heavy_overhead",
        title,
        f"Its largest parts in turn 1: {evidence}.",
        action,
        1,
        *r.paid(above),
        call=r.calls["call"][0],
    )


def unused_server(r: Review) -> Finding | None:
    unused = unused_servers(r.s).join(r.items, on="item", how="semi")
    if unused.is_empty():
        return None
    servers = (
        unused.group_by("server")
        .agg(pl.col("carried_tokens", "cost_usd").sum())
        .sort("carried_tokens", "server", descending=True)
    )
    each = (
        f"{name}, {w.dollars(usd) if r.priced else f'{w.tokens(tokens)} tokens'}"
        for name, tokens, usd in servers.head(3).rows()
    )
    title = f"{w.counted(servers.height, 'MCP server')} loaded tools that were never called"
    action = "Turn off any that you do not use in this project."
    return Finding(
        "unused_server",
        title,
        f"Carrying their definitions cost: {'; '.join(each)}.",
        action,
        1,
        *r.paid(unused),
        _costliest(unused)["item"],
    )


def rediscovery(r: Review) -> Finding | None:
    again = losses.rediscovered(r.s).join(r.items, on="item", how="semi")
    lines, commands = int(again["lines"].sum()), again["lines"].null_count()
    if lines < MANY_LINES and again["tokens"].sum() < MIN_TOKENS:
        return None
    worst = _costliest(again)
    what = (
        f"{worst['lines']:,} lines of {worst['what']}"
        if worst["lines"]
        else f"the output of “{w.excerpt(worst['what'])}”"
    )
    counts = " and ".join(w.counted(n, noun) for n, noun in ((lines, "line"), (commands, "output")) if n)
    title = f"The window lost {counts} that the agent then fetched again"
    action = "This is part of the price of losing context. When you compact by hand, name the files to keep."
    return Finding(
        "rediscovery", title, f"{_when(worst)}, {what} came back.", action, worst["turn"], *r.paid(again), worst["item"]
    )


def cache_expiry(r: Review) -> Finding | None:
    misses = cache_misses(r.s).filter(thread="main", cause=IDLE)
    if misses.is_empty():
        return None
    worst = misses.sort("missed_tokens", "call").row(-1, named=True)
    evidence = (
        f"{_when(worst)}, after {w.duration(worst['idle_seconds'])} without a call,"
        f" {w.tokens(worst['missed_tokens'])} tokens were paid for again at the uncached price."
    )
    if worst["idle_seconds"] > HOUR_CACHE:
        action = "After a long break, the whole window is sent afresh. The plan says whether a new session would pay."
    elif "hour_cache" in r.agent.settings:
        action = "A cache that lasts an hour would cover such pauses, at a price. The plan says whether it would pay."
    else:
        action = "Pauses this short are part of the work; a smaller window makes each one cheaper."
    saving = r.paid(misses.select(carried_tokens="missed_tokens", cost_usd="extra_usd"))
    return Finding(
        "cache_expiry",
        f"The cache expired {w.times(misses.height)}",
        evidence,
        action,
        worst["turn"],
        *saving,
        call=worst["call"],
    )


CHECKS: tuple[Callable[[Review], Finding | None], ...] = (
    past_commit,
    wide_search,
    large_page,
    oversized_output,
    stack_traces,
    reread,
    reverted_work,
    long_prompt,
    heavy_overhead,
    unused_server,
    rediscovery,
    cache_expiry,
)
# Their advice is about habits, and the agent of a benchmark has no user.
FOR_A_USER = (past_commit, reverted_work, long_prompt, rediscovery, cache_expiry)


@remembered(SCHEMA)
def _ranked(s: Frames) -> pl.DataFrame:
    if s.calls.is_empty():
        return pl.DataFrame(schema=SCHEMA)
    review = Review(s)
    checks = [check for check in CHECKS if review.agent.attended or check not in FOR_A_USER]
    found = [finding for check in checks if review.calls.height and (finding := check(review))]
    measure, whole = ("usd", "cost_usd") if review.priced else ("tokens", "input_tokens")
    worthwhile = (pl.col(measure) >= MIN_SHARE * float(review.calls[whole].sum())) & (pl.col("tokens") >= MIN_TOKENS)
    return pl.DataFrame(found, schema=SCHEMA, orient="row").filter(worthwhile).sort(measure, "kind", descending=True)


@per_session
def findings(s: Frames, most: int = MOST) -> pl.DataFrame:
    """Ranked by dollars, or by tokens if the session is unpriced."""
    return _ranked(s).head(most)
