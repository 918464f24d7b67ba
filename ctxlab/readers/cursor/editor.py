"""The Cursor editor's state.vscdb. Its bubbles are display fragments, so even the calls are estimated."""

import difflib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from ctxlab.readers.agents import Format, Source
from ctxlab.readers.cursor.transcripts import missing_output, tool_call
from ctxlab.readers.events import Block, Output, Patch, ReadFile, Request, Shell, Usage, WriteFile
from ctxlab.readers.io.databases import open_database
from ctxlab.readers.io.values import Record, compact, count, embedded, integer, mapping, mappings, seconds, string
from ctxlab.readers.log import Log

USER = 1
PARTIAL = (
    "the Cursor editor stores display fragments and drops search results and large reads, so calls and sizes are"
    " estimates; repo= can supply the lines read"
)


class Composer:
    def __init__(self, database: sqlite3.Connection, log: Log, session: str) -> None:
        self.database, self.log, self.thread, self.session = database, log, log.thread(), session
        self.data = mapping(embedded(self.value(f"composerData:{session}")))
        self.model = string(mapping(self.data.get("modelConfig")).get("modelName")) or None
        self.summary = mapping(mapping(self.data.get("latestConversationSummary")).get("summary"))
        self.request: Request | None = None
        self.answering = False

    def value(self, key: str) -> str:
        row = self.database.execute("SELECT value FROM cursorDiskKV WHERE key = ?", (key,)).fetchone()
        return row[0].decode(errors="replace") if row and isinstance(row[0], bytes) else string(row and row[0])

    def bubbles(self) -> Iterator[tuple[int, Record]]:
        """`line` is the bubble's position. Older builds keep the bubbles inline."""
        headers = mappings(self.data.get("fullConversationHeadersOnly"))
        yield from enumerate([] if headers else mappings(self.data.get("conversation")), 1)
        for line, header in enumerate(headers, 1):
            if bubble := mapping(embedded(self.value(f"bubbleId:{self.session}:{header.get('bubbleId')}"))):
                yield line, header | bubble
            else:
                self.log.problem("skipped a message that the database no longer holds", line)

    def handle(self, bubble: Record) -> None:
        self.log.time = seconds(bubble.get("createdAt")) or self.log.time
        text, thinking = string(bubble.get("text")), string(mapping(bubble.get("thinking")).get("text"))
        tool = mapping(bubble.get("toolFormerData"))
        if bubble.get("type") == USER:
            self.thread.add(Block("prompt", text))
            self.answering = False
        elif text or thinking or tool.get("name"):
            if not self.answering or self.request is None:
                self.request, self.answering = self.thread.request(Request(self.model)), True
            for kind, words in (("reasoning", thinking), ("message", text)):
                if words:
                    self.thread.add(Block(kind, words))
            if tool.get("name"):
                self._tool(tool)
        tokens = mapping(bubble.get("tokenCount"))
        if self.request and (used := count(tokens.get("inputTokens"))):
            self.request.usage = Usage(used, None, count(tokens.get("outputTokens")), confirmed=False)
        if self.summary and bubble.get("bubbleId") == self.summary.get("truncationLastBubbleIdInclusive"):
            self.thread.rewrite([Block("summary", string(self.summary.get("summary")))], "summary")
            self.answering = False

    def _change(self, path: str, result: Record) -> Patch | WriteFile:
        """An edit names the file's content before and after."""
        before, after = (self.value(string(result.get(key))) for key in ("beforeContentId", "afterContentId"))
        if not (before and after):
            return WriteFile(path, after or None)
        diff = list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=2))[2:]
        hunks = ("@@" if line.startswith("@@") else line for line in diff)
        return Patch("\n".join(["*** Begin Patch", f"*** Update File: {path}", *hunks, "*** End Patch"]))

    def _tool(self, tool: Record) -> None:
        arguments = mapping(embedded(tool.get("params"))) or embedded(tool.get("rawArgs"))
        arguments = {
            k: v for k, v in mapping(arguments).items() if k not in ("parsingResult", "requestedSandboxPolicy")
        }
        result, failed = mapping(embedded(tool.get("result"))), tool.get("status") in ("error", "cancelled")
        call_id = string(tool.get("toolCallId")) or f"call_{self.log.line}"
        call = tool_call(string(tool["name"]), call_id, arguments)
        intent, text = call.intents[0], compact(result) if result else ""
        output = Output(text, failed=failed)
        if isinstance(intent, WriteFile) and intent.content is None and not failed:
            change = self._change(intent.path, result)
            call.intents, text = (change,), "done"
            call.text += f"\n{change.text if isinstance(change, Patch) else change.content or ''}"
        elif isinstance(intent, ReadFile):
            text = output.text = string(result.get("contents"))
        elif isinstance(intent, Shell) and result:
            output = Output(string(result.get("output")), integer(result.get("exitCode")) or int(failed))
            text = output.text or "done"
        self.thread.add(call)
        known = Block("tool_output", text, call_id=call_id, outputs=(output,))
        self.thread.add(known if text or failed else missing_output(call_id))
        self.answering = False


def read(source: Source, log: Log) -> None:
    log.id = source.session
    log.problem(PARTIAL)
    with open_database(source.path) as database:
        composer = Composer(database, log, source.session or "")
        log.time = seconds(composer.data.get("createdAt"))
        log.thread().limit = count(composer.data.get("contextTokenLimit")) or None
        log.feed(composer.bubbles(), composer.handle)
    last, used = composer.request, count(composer.data.get("contextTokensUsed"))
    if last is not None and last.usage is None and used:
        last.usage = Usage(used, cached=None, confirmed=False)


def stored_sessions(path: Path) -> list[str]:
    """A composer with no bubbles is an empty tab, not a session."""
    query = """
        SELECT substr(key, 14) FROM cursorDiskKV WHERE key >= 'composerData:' AND key < 'composerData;'
        AND instr(CAST(value AS TEXT), '"bubbleId"')
    """
    with open_database(path) as database:
        return [str(row[0]) for row in database.execute(query)]


FORMAT = Format(
    "cursor-editor",
    read,
    tables=frozenset({"cursorDiskKV"}),
    sessions=stored_sessions,
    shared_id=lambda source: source.session,
)
