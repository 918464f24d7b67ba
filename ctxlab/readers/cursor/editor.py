"""The Cursor editor's state.vscdb. Newer chats keep the model's messages; older ones only display fragments."""

import base64
import difflib
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from ctxlab.errors import ForeignFileError
from ctxlab.readers.agents import Format, Source
from ctxlab.readers.content import content_block
from ctxlab.readers.cursor.messages import Messages, Root, root_of
from ctxlab.readers.cursor.transcripts import missing_output, tool_call, user_block
from ctxlab.readers.events import Block, Output, Patch, ReadFile, Request, Shell, Usage, WriteFile
from ctxlab.readers.io.databases import open_database
from ctxlab.readers.io.values import Record, compact, count, embedded, integer, mapping, mappings, seconds, string
from ctxlab.readers.log import Log

USER = 1
# The kinds of overhead, by their ids in `promptTokenBreakdown`.
OVERHEAD = {"system_prompt": "system_prompt", "rules": "instructions", "skills": "skills"}
OVERHEAD |= dict.fromkeys(("tools", "mcp", "subagents"), "tool_definitions")
TOKENS_A_CHARACTER = 0.243  # as Cursor estimates them
PARTIAL = (
    "the Cursor editor stores display fragments and drops search results and large reads, so calls and sizes are"
    " estimates; repo= can supply the lines read"
)


def _text(message: Record) -> str:
    return content_block("", message.get("content"), None).text


def _mark(bubble: Record) -> str:
    """What leads from a bubble to its message."""
    return string(mapping(bubble.get("toolFormerData")).get("toolCallId")) or string(bubble.get("text")).strip()


def _marks(message: Record) -> list[str]:
    calls = [
        string(part.get("toolCallId")) for part in mappings(message.get("content")) if part.get("type") == "tool-call"
    ]
    return list(filter(None, [*calls, user_block(_text(message)).as_typed or _text(message).strip()]))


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
        query, key = (
            "SELECT value FROM cursorDiskKV WHERE key > ? AND key < ? ORDER BY key",
            f"composerConvHeaders:{self.session}",
        )
        pages = self.database.execute(query, (f"{key}:", f"{key};"))  # from Cursor 3.26
        headers = [header for (page,) in pages for header in mappings(embedded(page))]
        headers = headers or mappings(self.data.get("fullConversationHeadersOnly"))
        if (absent := count(mapping(self.data.get("headerLog")).get("count")) - len(headers)) > 0:
            self.log.problem(f"skipped {absent:,} messages that the chat counts and its pages do not list")
        yield from enumerate([] if headers else mappings(self.data.get("conversation")), 1)
        for line, header in enumerate(headers, 1):
            if bubble := mapping(embedded(self.value(f"bubbleId:{self.session}:{header.get('bubbleId')}"))):
                yield line, header | bubble
            else:
                self.log.problem("skipped a message that the database no longer holds", line)

    def message(self, key: str) -> Record:
        return mapping(embedded(self.value(f"agentKv:blob:{key}")))

    def root(self) -> Root | None:
        """The list of the model's messages, if the database still holds them all."""
        state = string(self.data.get("conversationState")).removeprefix("~")
        state = state or self.value(f"composerConversationState:{self.session}").strip('"').removeprefix("~")
        try:
            root = root_of(base64.b64decode(f"{state}=="))
        except ValueError:
            return None
        return root if root and all(map(self.message, root.messages)) else None

    def pin_overhead(self, held_characters: int) -> None:
        """What Cursor records of it, less the part that the messages hold. No message holds the tools."""
        held = round(held_characters * TOKENS_A_CHARACTER)
        for entry in mappings(mapping(self.data.get("promptTokenBreakdown")).get("categories")):
            kind, tokens = OVERHEAD.get(string(entry.get("id"))), count(entry.get("estimatedTokens"))
            if kind and kind != "tool_definitions":
                tokens, held = max(tokens - held, 0), max(held - tokens, 0)
            if kind and tokens:
                self.thread.pin(Block(kind, extra_tokens=tokens))

    def read_messages(self, root: Root) -> None:
        """The bubbles give the times, and what came before a summary."""
        messages, bubbles = list(map(self.message, root.messages)), list(self.bubbles())
        kinds = [user_block(_text(m)).kind if m.get("role") == "user" else m.get("role") for m in messages]
        opening = takewhile(lambda pair: pair[0] in ("system", "injected"), zip(kinds, messages, strict=True))
        sent, held = {mark for message in messages for mark in _marks(message)}, sum(len(_text(m)) for _, m in opening)
        self.pin_overhead(held)
        if "summary" in kinds:
            self.summary = {}
            self.log.problem(PARTIAL)
            self.thread.add(Block("injected", extra_tokens=round(held * TOKENS_A_CHARACTER)))
            self.log.feed(takewhile(lambda pair: _mark(pair[1]) not in sent, bubbles), self.handle)
            self.thread.rewrite([], "summary")
        times: dict[str, list[float | None]] = defaultdict(list)
        for _, bubble in bubbles:
            times[_mark(bubble)].append(seconds(bubble.get("createdAt")))
        reader = Messages(self.message, self.log, self.model)
        reader.time_of = lambda message: next((times[mark].pop(0) for mark in _marks(message) if times[mark]), None)
        reader.read([root], root)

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
    with open_database(source.path) as database:
        composer = Composer(database, log, source.session or "")
        data, thread = composer.data, composer.thread
        breakdown = mapping(data.get("promptTokenBreakdown"))
        log.time = seconds(data.get("createdAt"))
        thread.limit = count(data.get("contextTokenLimit")) or count(breakdown.get("maxTokens")) or None
        thread.cwd = string(mapping(mapping(data.get("workspaceIdentifier")).get("uri")).get("fsPath"))
        if root := composer.root():
            composer.read_messages(root)
        else:
            log.problem(PARTIAL)
            composer.pin_overhead(0)
            log.feed(composer.bubbles(), composer.handle)
    used = count(breakdown.get("totalUsedTokens")) or count(data.get("contextTokensUsed"))
    if log.calls and log.calls[-1].usage is None and used:
        log.calls[-1].usage = Usage(used, cached=None, confirmed=False)


def stored_sessions(path: Path) -> list[str]:
    """A composer with no bubbles is an empty tab, not a session."""
    query = """
        SELECT substr(key, 14) FROM cursorDiskKV WHERE key >= 'composerData:' AND key < 'composerData;'
        AND instr(CAST(value AS TEXT), '"bubbleId"')
        UNION SELECT substr(key, 21, instr(substr(key, 21), ':') - 1) FROM cursorDiskKV
        WHERE key >= 'composerConvHeaders:' AND key < 'composerConvHeaders;'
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


def _refuse(path: Path) -> list[str]:
    raise ForeignFileError(
        f"{path}: an editor's database with no cursorDiskKV table, as Cursor's oldest versions and VS Code write;"
        " ctxlab does not read it"
    )


OLD_FORMAT = Format("cursor-old-editor", read, tables=frozenset({"ItemTable"}), sessions=_refuse)
