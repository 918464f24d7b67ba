"""Cursor's databases and transcripts, made up from the descriptions in docs/formats.md."""

import hashlib
import json
import sqlite3
from contextlib import closing

from tests.scripts import source, text_of, write_lines

LINES = source("a", 12)
QUERY = "<user_query>\nFix the cart.\n</user_query>"
READ, EDIT = (
    {"path": "/srv/shop/a.js"},
    {"path": "/srv/shop/a.js", "old_string": LINES[0], "new_string": "let fixed = 1;"},
)
COMMIT = {"command": "git commit -am 'Fix it'"}


def create(path, statements, **tables):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(statements)
        for table, rows in tables.items():
            database.executemany(f"INSERT OR IGNORE INTO {table} VALUES (?, ?)", rows)
    return path


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number, value):
    return (
        _varint(number << 3) + _varint(value)
        if isinstance(value, int)
        else _varint(number << 3 | 2) + _varint(len(value)) + value
    )


def cli_messages():
    messages = [
        {"role": "system", "content": "You help."},
        {"role": "user", "content": [{"type": "text", "text": QUERY}]},
    ]
    read = text_of(f"{n:6}|{line}" if n % 10 == 0 else line for n, line in enumerate(LINES, 1))
    shell = "Exit code: 0\n\nCommand output:\n\n```\n[main abc1234] Fix it\n```\n\nCommand completed in 5 ms."
    for n, (name, arguments, result) in enumerate(
        (("Read", READ, read), ("StrReplace", EDIT, "Updated."), ("Shell", COMMIT, shell))
    ):
        messages.append(
            {
                "role": "assistant",
                "content": [{"type": "tool-call", "toolCallId": f"t{n}", "toolName": name, "args": arguments}],
            }
        )
        messages.append({"role": "tool", "content": [{"type": "tool-result", "toolCallId": f"t{n}", "result": result}]})
    return messages


def cli_store(path, roots=None):
    """`roots` are (messages, tokens used), oldest first."""
    messages, blobs = cli_messages(), {}

    def put(data):
        blobs[hashlib.sha256(data).hexdigest()] = data
        return hashlib.sha256(data).digest()

    for listed, used in roots or [(messages[:4], 9000), (messages[:6], 9200), (messages, 9300)]:
        ids = b"".join(_field(1, put(json.dumps(message).encode())) for message in listed)
        newest = put(ids + _field(5, _field(1, used) + _field(2, 200_000)) + _field(9, b"file:///srv/shop"))
    meta = {"agentId": "chat-1", "latestRootBlobId": newest.hex(), "createdAt": 1780000000000}
    schema = "CREATE TABLE meta (key PRIMARY KEY, value); CREATE TABLE blobs (id PRIMARY KEY, data)"
    return create(path, schema, meta=[("0", json.dumps(meta).encode().hex())], blobs=blobs.items())


def editor_bubbles():
    def tool(name, params, result):
        return {
            "type": 2,
            "toolFormerData": {
                "name": name,
                "status": "completed",
                "params": json.dumps(params),
                "result": json.dumps(result),
            },
        }

    return [
        {"type": 1, "text": "Fix the cart."},
        tool("read_file_v2", {"targetFile": "/srv/shop/a.js"}, {"contents": text_of(LINES)}),
        tool(
            "edit_file_v2",
            {"relativeWorkspacePath": "a.js"},
            {"beforeContentId": "composer.content.1", "afterContentId": "composer.content.2"},
        ),
        tool("run_terminal_command_v2", COMMIT, {"output": "[main abc1234] Fix it\n"}),
        {"type": 2, "text": "Done."},
    ]


def editor_store(path, sessions=("chat-1",), bubbles=None):
    bubbles = bubbles or editor_bubbles()
    rows = [("composer.content.1", text_of(LINES)), ("composer.content.2", text_of(["let fixed = 1;", *LINES[1:]]))]
    rows += [("composerData:empty-tab", '{"fullConversationHeadersOnly": []}'), ("composerData:null", None)]
    for session in sessions:
        headers = [{"bubbleId": f"b{n}"} for n in range(len(bubbles))]
        rows.append(
            (f"composerData:{session}", json.dumps({"fullConversationHeadersOnly": headers, "contextTokensUsed": 9000}))
        )
        rows += [(f"bubbleId:{session}:b{n}", json.dumps(bubble)) for n, bubble in enumerate(bubbles)]
    schema = "CREATE TABLE ItemTable (key, value); CREATE TABLE cursorDiskKV (key UNIQUE, value)"
    return create(path, schema, cursorDiskKV=rows, ItemTable=[("cursorAuth/accessToken", "login-secret")])


def transcript_records(calls=(("Read", READ), ("StrReplace", EDIT), ("Shell", COMMIT))):
    records = [{"role": "user", "message": {"content": [{"type": "text", "text": QUERY}]}}]
    records += [
        {"role": "assistant", "message": {"content": [{"type": "tool_use", "name": n, "input": i}]}} for n, i in calls
    ]
    return [*records, {"role": "user", "message": {"content": [{"type": "text", "text": "Please continue."}]}}]


def transcript(path):
    return write_lines(path, transcript_records())


def text_transcript(path):
    calls = (("Read", READ), ("StrReplace", EDIT), ("Shell", COMMIT))
    steps = [
        f"[Tool call] {n}\n{text_of(f'  {key}: {value}' for key, value in i.items())}\n[Tool result] {n}\n\n"
        for n, i in calls
    ]
    path.write_text(f"user:\n{QUERY}\n\nassistant:\n[Thinking] Look first.\n{''.join(steps)}")
    return path


def pi_records():
    def message(key, parent, role, content, **fields):
        return {
            "type": "message",
            "id": key,
            "parentId": parent,
            "message": {"role": role, "content": content, **fields},
        }

    def answer(key, parent, tokens, *blocks):
        usage = {"input": tokens, "output": 20, "cacheRead": 0, "cacheWrite": 0}
        return message(
            key, parent, "assistant", list(blocks) or [{"type": "text", "text": "Done."}], usage=usage, model="gpt-5.5"
        )

    result = [{"type": "text", "text": f"{text_of(LINES[2:7])}\n[5 more lines in file. Use offset=8 to continue.]"}]
    return [
        {"type": "session", "version": 3, "id": "pi-1", "cwd": "/srv/shop", "timestamp": "2026-06-01T00:00:00Z"},
        message("a", None, "user", "Fix the cart."),
        answer(
            "b",
            "a",
            1000,
            {"type": "toolCall", "id": "t1", "name": "read", "arguments": {"path": "a.js", "offset": 3, "limit": 5}},
        ),
        message("c", "b", "toolResult", result, toolCallId="t1"),
        answer("d", "c", 1100),
        message("e", "d", "user", "A wrong turn."),
        answer("f", "e", 1124),
        message("g", "d", "user", "The right turn."),
        answer("h", "g", 1124),
        {"type": "compaction", "id": "i", "parentId": "h", "summary": "So far so good.", "firstKeptEntryId": "g"},
        message("j", "i", "user", "Go on."),
        answer("k", "j", 1030),
    ]
