"""The tidy tables, each declared once. docs/tables.md is generated from these declarations."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import polars as pl

from ctxlab.tables.masking import masked

CHUNK_ROWS = 20_000  # tables are built and stored in pieces, so that a long session is never held twice
QUOTED = ("first_prompt", "prompt", "description", "title", "preview", "subject")  # the columns that quote a transcript
INT, REAL, TEXT, FLAG, TIME = pl.Int64(), pl.Float64(), pl.String(), pl.Boolean(), pl.Datetime("us", "UTC")


class Column(NamedTuple):
    name: str
    type: pl.DataType
    meaning: str
    # How a redacted copy treats it: "text" is removed; any other value names the kind of alias that it gets.
    private: str | None = None


@dataclass(frozen=True)
class Table:
    row: str
    columns: tuple[Column, ...]

    @cached_property
    def schema(self) -> pl.Schema:
        return pl.Schema({column.name: column.type for column in (SESSION_ID, *self.columns)})

    def frame(self, session_id: str, rows: Iterable[Sequence[Any]]) -> pl.DataFrame:
        """Rows hold the declared columns in order, with times as epoch seconds. Likely secrets are masked."""
        remaining, chunks = iter(rows), []
        while chunk := list(islice(remaining, CHUNK_ROWS)):
            columns = zip(self._as_given.items(), zip(*chunk, strict=True), strict=True)
            ids = pl.Series("session_id", [session_id], TEXT).new_from_index(0, len(chunk))
            frame = pl.DataFrame([ids, *(pl.Series(name, values, kind) for (name, kind), values in columns)])
            chunks.append(frame.with_columns(self._conversions) if self._conversions else frame)
        return pl.concat(chunks) if len(chunks) > 1 else chunks[0] if chunks else self._empty.clone()

    @cached_property
    def _empty(self) -> pl.DataFrame:
        return self.schema.to_frame()

    @cached_property
    def _conversions(self) -> list[pl.Expr]:
        times = [(pl.col(column.name) * 1e6).cast(INT).cast(TIME) for column in self.columns if column.type is TIME]
        return times + [masked(column.name) for column in self.columns if column.name in QUOTED]

    @cached_property
    def _as_given(self) -> pl.Schema:
        return pl.Schema({column.name: REAL if column.type is TIME else column.type for column in self.columns})


def table(row: str, *columns: Column) -> Table:
    return Table(row, columns)


C = Column
SESSION_ID = C("session_id", TEXT, "The session.", "session")
THREAD = C("thread", TEXT, "`main`, or the subagent whose window this is.", "thread")
CALL = C("call", INT, "The call, from 1, unique across the session's threads.")
TURN = C("turn", INT, "The turn, from 1 within its thread.")
EPISODE = C("episode", INT, "The episode, from 1, unique across the session's threads.")
ITEM = C("item", INT, "The item, from 1.")
LABEL = C("label", TEXT, "One of the labels in [method.md](method.md#labels).")
PATH = C("path", TEXT, "The file, relative to the working directory where inside it, with forward slashes.", "file")
LINE = C("line", INT, "The transcript line; in a database, the row's id or position.")
RATIOS = (
    C("strict_ratio", REAL, "Signal tokens, each line once, ÷ the sum of the turn windows. Null if signal is unknown."),
    C("strict_ratio_low", REAL, "The same, counting direct files only."),
    C("strict_ratio_high", REAL, "The same, counting every file read."),
    C("density", REAL, "Signal tokens in each call's window, summed, ÷ the input of those calls."),
    C("density_low", REAL, "The same, counting direct files only."),
    C("density_high", REAL, "The same, counting every file read."),
)

TABLES = {
    "sessions": table(
        "a session, with its headline figures over all threads",
        C("agent", TEXT, "`codex`, `claude`, `cursor`, `openclaw` or `hermes`."),
        C("version", TEXT, "The agent's version, where logged.", "text"),
        C("source", TEXT, "The transcript's path.", "text"),
        C("project", TEXT, "The working directory.", "project"),
        C("model", TEXT, "The model that took most of the main thread's input."),
        C("first_prompt", TEXT, "The opening of the first prompt.", "text"),
        C("started", TIME, "The first call."),
        C("ended", TIME, "The last call."),
        C("active_hours", REAL, "Estimate: the gaps between the main thread's calls, up to five minutes each."),
        C("turns", INT, "Turns of the main thread."),
        C("calls", INT, "Calls."),
        C("commits", INT, "Commits."),
        C("compactions", INT, "Summaries in the main thread."),
        C("subagents", INT, "Threads beside the main one."),
        C("input_tokens", INT, "Input, cache included."),
        C("cached_tokens", INT, "The part of it read from the cache."),
        C("output_tokens", INT, "The sum of `calls.output_tokens_estimated`."),
        C("input_share", REAL, "Input ÷ (input + output). Null for a lower bound."),
        C("peak_tokens", INT, "The main thread's largest window."),
        C("cost_usd", REAL, "At API list prices. Null if any call is unpriced."),
        C("priced_cost_usd", REAL, "The cost of the calls that are priced. Null if none is."),
        C("unpriced_calls", INT, "Calls to a model with no known price."),
        C("estimated_calls", INT, "Calls whose input is estimated."),
        C("partial_calls", INT, "Calls whose input is reported, but whose output or cache use is estimated."),
        C(
            "lower_bound",
            FLAG,
            "The log holds no usage at all, so the tokens are only those of the text that it holds.",
        ),
        *RATIOS,
        C("signal_coverage", REAL, "The share of input in episodes whose signal is known; the ratios cover only that."),
        C("unexplained_share", REAL, "(Unattributed + overshoot) ÷ input, over calls with reported input."),
        C("problems", INT, "Rows in `problems`."),
    ),
    "threads": table(
        "a window of its own: the main conversation or a subagent",
        THREAD,
        C("description", TEXT, "What the subagent was asked to do, or its role.", "text"),
        C("parent_turn", INT, "The main thread's turn in which it began."),
        C("limit_tokens", INT, "The window's size. Null if unknown."),
        C("limit_source", TEXT, "`logged`, `listed` (the model's, an estimate) or `inferred` (from a compaction)."),
        C("token_scale", REAL, "The model's tokens for each o200k_base token, fitted to the session."),
        C("scale_steps", INT, "The steps that the fit rests on; 0 means that a scale of 1 is assumed."),
    ),
    "calls": table(
        "a request to the model",
        CALL,
        THREAD,
        TURN,
        EPISODE,
        C("kind", TEXT, "`turn`, or `compaction` for a summarising call."),
        C("model", TEXT, "The model, where logged."),
        C("time", TIME, "When it was logged."),
        LINE,
        C("input_tokens", INT, "The whole prompt, cache included."),
        C("cached_tokens", INT, "The part read from the cache."),
        C("cache_write_tokens", INT, "The part written to the cache."),
        C("cache_write_1h_tokens", INT, "Of those, the ones kept for an hour."),
        C("output_tokens", INT, "As logged; null where the log has none."),
        C("output_tokens_estimated", INT, "Equal to `output_tokens` when that is confirmed, and otherwise estimated."),
        C("overshoot_tokens", INT, "By how much the items exceeded the input before they were shrunk to fit."),
        C("usage", TEXT, "`reported`; `partial` (output or cache use estimated); or `estimated` (input too)."),
        C("cost_usd", REAL, "At API list prices. Null if unpriced."),
        C("fresh_usd", REAL, "The part for input that was neither read from the cache nor written to it."),
        C("cache_read_usd", REAL, "The part for cache reads."),
        C("cache_write_usd", REAL, "The part for cache writes."),
        C("output_usd", REAL, "The part for output."),
        C("price", INT, "The rows of `prices` that apply."),
    ),
    "turns": table(
        "a prompt from the user, and the work it caused",
        TURN,
        THREAD,
        C("item", INT, "The prompt. Null if the log begins after it."),
        C("prompt", TEXT, "Its opening.", "text"),
        C("calls", INT, "Its calls; 0 if it was never answered."),
        C("last_call", INT, "Its last call of kind `turn`."),
        C("window_tokens", INT, "That call's input."),
        C("input_tokens", INT, "The input of all its calls."),
        C("output_tokens", INT, "Their output, estimated where it is unconfirmed."),
        C("cost_usd", REAL, "Their cost. Null if any is unpriced."),
    ),
    "items": table(
        "a thing that entered a window",
        ITEM,
        THREAD,
        C("kind", TEXT, "See [method.md](method.md#kinds-of-item)."),
        C("tool_call_id", TEXT, "Shared by a tool call, its output and any stub of that output.", "id"),
        C("tokens", INT, "Its size in the model's tokens: an estimate, see [method.md](method.md#sizes)."),
        C("first_call", INT, "The first call that held it. Null if it was never sent."),
        C("last_call", INT, "The last call that held it."),
        LINE,
        C("file", TEXT, "The name of the transcript file that holds that line.", "transcript"),
        C("serial", INT, "Its number among the thread's logged items, by which `text()` finds it. Null if unlogged."),
        C("position", INT, "Its order in any window that holds it."),
        TURN,
        C("episode", INT, "The episode that brought it in. Null if it was inherited from another session."),
        C("tool", TEXT, "The tool's name.", "tool"),
        C("server", TEXT, "The MCP server that it belongs to.", "server"),
        C("subagent", TEXT, "The thread whose answer it holds.", "thread"),
        C("action", TEXT, "`commit`, `edit`, `read`, `search`, `run`, `plan`, `delegate`, `instructions` or `ask`."),
        C("title", TEXT, "The command, or the files concerned.", "text"),
        C("preview", TEXT, "The opening of its text, if it has no title.", "text"),
        C("guessed", FLAG, "The log hides its text, so its size comes from growth or from the repository."),
        C("trace_lines", INT, "Lines of stack trace in it."),
        C("same_as", INT, "An earlier output of the same command with the same text, or with the same stack trace."),
        C("replaces", INT, "The item that this stub shortens."),
        C("compaction", INT, "The loss that removed it."),
        C("remains", FLAG, "It is in the window when the transcript ends."),
        C("carried_tokens", INT, "Its size × the `turn` calls that held it."),
        C("cost_usd", REAL, "Estimate: what carrying it cost, at the price that each call paid."),
    ),
    "labels": table(
        "some tokens of an item, under one label, over a run of calls",
        ITEM,
        THREAD,
        LABEL,
        C("first_call", INT, "The run's first call."),
        C("last_call", INT, "Its last."),
        C("tokens", INT, "Tokens in each of those calls."),
        C("carried_tokens", INT, "`tokens` × the run's `turn` calls."),
        C("cost_usd", REAL, "Estimate: what they cost."),
    ),
    "composition": table(
        "one label's tokens in one call",
        CALL,
        THREAD,
        LABEL,
        C("tokens", INT, "A call's rows sum to its input."),
        C("cost_usd", REAL, "Estimate: their part of the call's input cost."),
    ),
    "spans": table(
        "a range of a file delivered by a read",
        ITEM,
        THREAD,
        EPISODE,
        PATH,
        C("start", INT, "The first line. Null where the log cannot tell."),
        C("end", INT, "The last line."),
        C("lines", INT, "Whole lines that reached the model."),
        C("duplicate_lines", INT, "Those that an earlier read in the episode had delivered, unchanged since."),
        C("held_lines", INT, "Those of which the window still held a copy, from any episode."),
        C("rediscovered_lines", INT, "Those that the window had held and lost."),
        C("rediscovered_after", INT, "The loss that removed them."),
        C("tokens", INT, "Its part of the item's tokens."),
        C("estimated", FLAG, "Its boundary within the output, or its text, is a guess."),
    ),
    "holdings": table(
        "an item's copy of a passage: lines of one file that always travel together",
        ITEM,
        THREAD,
        PATH,
        C("passage", INT, "The same for every copy."),
        C("lines", INT, "Its lines."),
        C("bare_tokens", INT, "The tokens of their bare text."),
        C("tokens", INT, "Its part of the item's tokens."),
        C("by_read", FLAG, "A read delivered it, not an edit."),
        C("overwritten_call", INT, "The call whose edit replaced it; 0 for an inherited one."),
    ),
    "lines": table(
        "a run of a file's lines with the same history, as numbered when the transcript ends",
        THREAD,
        PATH,
        C("start", INT, "The first line."),
        C("end", INT, "The last line."),
        C("reads", INT, "How many reads delivered them."),
        C("changed", FLAG, "An edit wrote them."),
    ),
    "edits": table(
        "a change to one file by one tool call",
        C("item", INT, "The tool call."),
        THREAD,
        CALL,
        EPISODE,
        PATH,
        C("added", INT, "Lines added. Null where the log cannot tell."),
        C("removed", INT, "Lines removed."),
        C("outcome", TEXT, "`kept`, `failed` or `reverted`."),
    ),
    "commits": table(
        "a successful commit",
        THREAD,
        TURN,
        EPISODE,
        C("sha", TEXT, "Its hash. Null if it was never printed and no repository names it.", "text"),
        C("call", INT, "The call whose result showed it."),
        C("subject", TEXT, "Its subject.", "text"),
        C("in_repository", FLAG, "The repository holds it."),
    ),
    "episodes": table(
        "the work behind a commit",
        EPISODE,
        THREAD,
        C("committed", FLAG, "False for the work after the last commit."),
        C("first_turn", INT, "Its first turn."),
        C("last_turn", INT, "Its last turn."),
        C("first_call", INT, "Its first call."),
        C("last_call", INT, "Its last call."),
        C("input_tokens", INT, "The input of its calls."),
        C("cost_usd", REAL, "Their cost. Null if any is unpriced."),
        C("window_tokens", INT, "The sum of its turn windows: each turn's last call within it."),
        C("strict_ceiling", REAL, "The largest of those windows ÷ their sum: what pure signal would score."),
        C("signal_lines", INT, "Lines of direct and supporting files, each once, as they stand at its end."),
        C("signal_tokens", INT, "The tokens of their bare text."),
        *RATIOS,
    ),
    "files": table(
        "a file in an episode",
        EPISODE,
        THREAD,
        PATH,
        C("role", TEXT, "`direct`, `supporting`, `abandoned` or `unrelated`."),
        C("reason", TEXT, "The kind of evidence for that role."),
        C("evidence", TEXT, "The evidence.", "text"),
        C("lines", INT, "Its lines in the episode's windows, each once."),
        C("tokens", INT, "The tokens of their bare text."),
    ),
    "compactions": table(
        "a time the window lost something",
        THREAD,
        C("call", INT, "The first call after it. Null if there is none."),
        C("kind", TEXT, "`summary`, `cleared`, `rewind` or `unmarked`."),
        C("compaction", INT, "The loss, from 1."),
        LINE,
        C("tokens_before", INT, "The window of the last `turn` call before it."),
        C("tokens_after", INT, "The window of the first call after it."),
        C("lost_tokens", INT, "The size of the items that it removed."),
    ),
    "prices": table(
        "one tier of a model's prices, in dollars for a million tokens",
        C("price", INT, "As in `calls.price`."),
        C("above_tokens", INT, "The tier applies to a call whose input exceeds this."),
        C("input", REAL, "Fresh input."),
        C("cache_read", REAL, "Cache reads."),
        C("cache_write", REAL, "Cache writes."),
        C("cache_write_1h", REAL, "Cache writes kept for an hour."),
        C("output", REAL, "Output."),
    ),
    "problems": table(
        "something skipped or doubted",
        LINE,
        C("message", TEXT, "What, and why.", "message"),
        C("file", TEXT, "The name of the transcript file.", "transcript"),
    ),
}
Tables = dict[str, pl.DataFrame]
