"""Hermes Agent's messages, and state.db, which holds them."""

import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from ctxlab.readers.agents import Format, Source
from ctxlab.readers.content import content_block
from ctxlab.readers.events import Block, Output, Request, Usage
from ctxlab.readers.hermes import agent_log
from ctxlab.readers.hermes.tools import TOOLS
from ctxlab.readers.io.databases import open_database, select
from ctxlab.readers.io.values import Record, compact, count, embedded, integer, mapping, mappings, seconds, string
from ctxlab.readers.log import MAIN, Log, Thread, stub
from ctxlab.readers.outputs import numbered_output

TOTALS = "api_call_count input_tokens output_tokens cache_read_tokens cache_write_tokens"
SESSION_COLUMNS = f"id model system_prompt parent_session_id started_at end_reason cwd git_repo_root title {TOTALS}"
MESSAGE_COLUMNS = (
    "id session_id role content api_content tool_calls tool_call_id tool_name timestamp"
    " reasoning finish_reason active compacted"
)
SUMMARY = re.compile(r"\[CONTEXT (COMPACTION|SUMMARY)")
MOST_SIDE_CALLS = 1000
STRUCTURED = "\x00json:"


def _totals(rows: list[Record]) -> Usage | None:
    fresh, output, cached, written = (sum(count(row.get(key)) for row in rows) for key in TOTALS.split()[1:])
    return Usage(fresh + cached + written, cached, output, written) if fresh + cached + written else None


def _content(row: Record) -> object:
    content = row.get("api_content") or row.get("content")
    if isinstance(content, bytes):
        content = content.decode(errors="replace")
    text = string(content)
    return embedded(text.removeprefix(STRUCTURED)) if text.startswith(STRUCTURED) else content


def _output(tool: str | None, text: str) -> Output:
    """Results are JSON, sometimes with a hint after it."""
    fields = mapping(embedded(text) or embedded(text[: text.rfind("}") + 1])) if text.startswith("{") else {}
    if tool == "read_file":
        output = numbered_output(string(fields.get("content")) if fields else text, TOOLS.cut)
        last, total = (output.start or 1) + output.text.count("\n") - 1, count(fields.get("total_lines"))
        output.at_end = 0 < total <= last
        if output.text.endswith("\n\n") and (last > total or fields.get("truncated")):
            output.text = output.text[:-1]  # it numbers the empty string after the last line break
    else:
        output = TOOLS.output(string(fields["output"]) if "output" in fields else text)
        output.exit_code = integer(fields.get("exit_code"))
        if fields.get("session_id") and "pid" in fields:
            output.running, output.exit_code = str(fields["session_id"]), None
    output.failed = output.exit_code is None and bool(fields.get("error") or fields.get("success") is False)
    return output


class Conversation:
    """A compaction stores the new window again, so a row seen before is a kept copy, not a new message."""

    def __init__(self, log: Log, thread: Thread, model: str | None) -> None:
        self.log, self.thread, self.model = log, thread, model
        self.requests: list[Request] = []
        self.seen: dict[object, tuple[int, list[Block]]] = {}
        self.kept: list[Block] | None = None  # the new window, while its rows are being read
        self.session: object = None
        self.undone: int | None = None  # where the rows that the user took back begin
        self.passing: list[Block] = []  # sent only until the turn ends
        self.tools: dict[str | None, str | None] = {}

    def handle(self, row: Record) -> None:
        role, content = row.get("role"), _content(row)
        if role not in ("user", "assistant", "tool"):
            if role not in ("system", "session_meta"):
                self.log.unknown[f"role/{string(role)}"] += 1
            return
        calls, text = mappings(embedded(row.get("tool_calls"))), compact(content or "")
        what = role, string(row.get("tool_call_id")) or tuple(string(call.get("id")) for call in calls) or hash(text)
        self.log.time = seconds(row.get("timestamp")) or self.log.time
        if self.session not in (None, row.get("session_id")):  # the older mode continues in a child session
            self.kept = []
        self.session, summary = row.get("session_id"), bool(SUMMARY.match(text))
        copy = self.seen.get((what, self.log.time)) if row.get("timestamp") and self.undone is None else None
        if self.kept is not None and (role != "user" or not self.kept):
            copy = copy or self.seen.get(what)
        if summary or copy:
            self._keep(text, summary, copy)
            if copy or not calls:
                return
            content = ""
        self.finish()
        self._undo(row)
        blocks = self._blocks(row, content, calls)
        self.seen[what] = self.seen[what, self.log.time] = hash(text), blocks

    def _keep(self, text: str, summary: bool, copy: tuple[int, list[Block]] | None) -> None:
        self.kept = self.kept or []
        if summary:
            self.kept.append(Block("summary", text))
        version, blocks = copy or (0, [])
        for block in blocks:
            if block.kind == "tool_output" and version != hash(text):
                self.kept.append(stub(block, text))
            elif not (summary and block.kind == "message"):
                self.kept.append(block)

    def finish(self) -> None:
        if self.kept is not None:
            self.thread.rewrite(self.kept, "summary" if self.thread.requests else None)
            self.kept, self.passing = None, []

    def _undo(self, row: Record) -> None:
        undone = row.get("active") == 0 and not row.get("compacted")
        if undone and self.undone is None:
            self.undone = len(self.thread.window)
        elif not undone and self.undone is not None:
            self.thread.rewrite(self.thread.window[: self.undone], "rewind")
            self.undone = None

    def _blocks(self, row: Record, content: object, calls: list[Record]) -> list[Block]:
        if row["role"] == "user":
            if self.passing:
                self.thread.rewrite([block for block in self.thread.window if block not in self.passing], None)
                self.passing = []
            return [self.thread.add(content_block("prompt", content, self.model))]
        if row["role"] == "tool":
            block = content_block("tool_output", content, self.model)
            block.call_id = string(row.get("tool_call_id"))
            block.outputs = (_output(self.tools.get(block.call_id), block.text),)
            return [self.thread.add(block)]
        call_id = f"{self.log.time}:{compact([call.get('id') for call in calls])}" if row.get("timestamp") else None
        self.requests.append(self.thread.request(Request(self.model, id=call_id, resends_reasoning=False)))
        blocks = [content_block("message", content, self.model)] if content else []
        for call in calls:
            function = mapping(call.get("function"))
            name, arguments = string(function.get("name")), function.get("arguments")
            blocks.append(TOOLS.call(name, string(call.get("id")), embedded(arguments) or arguments))
            self.tools[blocks[-1].call_id] = name
        if row.get("finish_reason") == "verification_required":  # answered by a demand that is sent but never stored
            blocks.append(Block("injected", opaque=True))
            self.passing += blocks
        return [self.thread.add(block) for block in blocks]


def start_conversation(session: Record, log: Log, name: str) -> Conversation:
    thread = log.thread(name)
    thread.cwd = string(session.get("cwd") or session.get("git_repo_root"))
    log.time = seconds(session.get("started_at") or session.get("session_start"))
    if text := string(session.get("system_prompt")):
        thread.pin(Block("system_prompt", text))
        if not thread.cwd and (stated := re.search(r"^Current working directory: (.+)$", text, re.MULTILINE)):
            thread.cwd = stated[1]
    if session.get("tools"):
        thread.pin(Block("tool_definitions", compact(session["tools"])))
    return Conversation(log, thread, string(session.get("model")) or None)


def set_totals(conversation: Conversation, sessions: list[Record]) -> None:
    billed, found = sum(count(session.get("api_call_count")) for session in sessions), len(conversation.requests)
    if billed in (0, found):
        conversation.thread.totals = _totals(sessions)
    elif any(request.usage is None for request in conversation.requests):
        conversation.log.problem(
            f"the session's totals cover {billed} calls but {found} are stored, so estimates cannot be fitted to them;"
            " state.db beside logs/agent.log tells more"
        )


def _messages(database: sqlite3.Connection, sessions: list[Record]) -> Iterator[tuple[int, Record]]:
    """`line` is the row's id."""
    for session in sessions:
        for row in select(database, "messages", MESSAGE_COLUMNS, "WHERE session_id = ? ORDER BY id", session["id"]):
            yield count(row.get("id")), row


def _read_thread(database: sqlite3.Connection, first: Record, log: Log, name: str) -> None:
    sessions, subagents = [first], []
    for session in sessions:
        children = list(select(database, "sessions", SESSION_COLUMNS, "WHERE parent_session_id = ?", session["id"]))
        children = sorted(children, key=lambda child: seconds(child.get("started_at")) or 0)
        if children and session.get("end_reason") == "compression":
            sessions.append(children.pop())
        subagents += children
    conversation = start_conversation(first, log, name)
    log.feed(_messages(database, sessions), conversation.handle)
    conversation.finish()
    requests = conversation.requests
    logged = agent_log.logged_calls(log.file, [str(session["id"]) for session in sessions])
    for n, call in agent_log.match_calls([request.time or 0 for request in requests], logged).items():
        requests[n].model, requests[n].usage = call.model, call.usage
    set_totals(conversation, sessions)
    columns = f"session_id model task first_seen last_seen {TOTALS}"
    rows = [
        row
        for s in sessions
        for row in select(database, "session_model_usage", columns, "WHERE session_id = ?", s["id"])
    ]
    _share_among_models(conversation, [row for row in rows if not row.get("task")])
    for row in rows:
        if row.get("task"):
            _side_task(row, log, name)
    for child in subagents:
        log.thread(str(child["id"])).description = string(child.get("title")) or None
        _read_thread(database, child, log, str(child["id"]))


def _share_among_models(conversation: Conversation, rows: list[Record]) -> None:
    """The session's row names only its last model. A model's row says when it was first and last used."""

    def span(row: Record) -> tuple[float, float]:
        return seconds(row.get("first_seen")) or 0, seconds(row.get("last_seen")) or 0

    models = {string(row.get("model")) for row in rows}
    totals = {model: _totals([row for row in rows if string(row.get("model")) == model]) for model in models}
    left = {request: request.time or 0 for request in conversation.requests}
    if sum(count(row.get("api_call_count")) for row in rows) != len(left) and len(models) > 1:
        conversation.log.problem("the models' totals do not match the stored calls, so each model's share is a guess")
    # After a switch and back, one model's span holds the other's, so the shorter chooses first.
    for row in sorted(rows, key=lambda row: span(row)[1] - span(row)[0]):
        first, last = span(row)
        nearest = sorted(left, key=lambda request: max(first - left[request], left[request] - last, 0))
        for request in nearest[: count(row.get("api_call_count"))]:
            del left[request]
            request.model = request.model if request.usage else string(row.get("model")) or request.model
    if (
        len(models) > 1
        and {request.model for request in conversation.requests} == models
        and conversation.thread.totals
    ):
        conversation.thread.model_totals = {model: usage for model, usage in totals.items() if usage}


def _side_task(row: Record, log: Log, name: str) -> None:
    """A summary, a title or an approval has a window of its own. Only totals are stored, so its calls share them."""
    total, task = _totals([row]), string(row.get("task"))
    calls = min(max(count(row.get("api_call_count")), 1), MOST_SIDE_CALLS, total.input if total else 0)
    log.line, log.time = None, seconds(row.get("last_seen"))
    for n in range(calls):
        assert total is not None
        parts = ((amount + n) // calls for amount in (total.input, total.cached or 0, total.output, total.written))
        usage, summarises = Usage(next(parts), next(parts), next(parts), next(parts)), task == "compression"
        usage.confirmed, call_id = calls == 1, f"{row.get('session_id')}:{task}:{row.get('model')}:{n}"
        request = Request(string(row.get("model")), usage, call_id, "compaction" if summarises else "side")
        log.thread(f"{name}/{'summariser' if summarises else task}").request(request)


def stored_sessions(path: Path) -> list[str]:
    with open_database(path) as database:
        rows = list(select(database, "sessions", "id parent_session_id"))
    ids = {row["id"] for row in rows}
    return [str(row["id"]) for row in rows if row.get("parent_session_id") not in ids]


def read_store(source: Source, log: Log) -> None:
    log.id = source.session
    with open_database(source.path) as database:
        for session in list(select(database, "sessions", SESSION_COLUMNS, "WHERE id = ?", source.session)):
            _read_thread(database, session, log, MAIN)


STORE = Format(
    "hermes-store",
    read_store,
    tables=frozenset({"sessions", "messages"}),
    sessions=stored_sessions,
    companions=lambda source: agent_log.log_files(source.path),
    shared_id=lambda source: source.session,
)
