"""Files as people save them, files that cannot be used, and files that are damaged at random."""

import bz2
import gzip
import io
import json
import lzma
import random
import shutil
import sqlite3
import zipfile
from contextlib import closing, suppress

import pytest
import zstandard

import ctxlab
from ctxlab.cli import main
from ctxlab.context import effects
from ctxlab.readers.io import files, records
from ctxlab.readers.io.records import parse_records
from tests import stores
from tests.scripts import CASES, RECORDINGS, Claude, Codex, assert_adds_up, write_lines


def parsed(text):
    return [json.loads(line) for line in text.split("\n") if line]


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("session.jsonl", data)
    return buffer.getvalue()


SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n\n")).encode(),
    "title": lambda text: f"My session of Tuesday\n{text}".encode(),
    "code fence": lambda text: f"```json\n{text}```\n".encode(),
    "unfinished last line": lambda text: (text + text[:40]).encode(),
    "no last line break": lambda text: text.rstrip().encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip of utf-16": lambda text: gzip.compress(text.encode("utf-16")),
    "zstd in two frames": lambda text: b"".join(zstandard.compress(part.encode()) for part in (text[:99], text[99:])),
    "xz": lambda text: lzma.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "zip": lambda text: zipped(text),
    "jq .": lambda text: "".join(f"{json.dumps(record, indent=2)}\n" for record in parsed(text)).encode(),
    "jq -s": lambda text: json.dumps(parsed(text), indent=2).encode(),
    "jq -sc": lambda text: json.dumps(parsed(text)).encode(),
    "tabs": lambda text: json.dumps(parsed(text), indent="\t").encode(),
    "an array with a record on each line": lambda text: (
        "[" + ",\n".join(map(json.dumps, parsed(text))) + "]\n"
    ).encode(),
}
CLEAN = {
    "codex": lambda: (CASES / "codex/powershell.jsonl").read_text(encoding="utf-8"),
    "claude": lambda: (CASES / "claude/streamed-usage.jsonl").read_text(encoding="utf-8"),
    "pi": lambda: "".join(f"{json.dumps(record)}\n" for record in stores.pi_records()),
    "cursor": lambda: "".join(f"{json.dumps(record)}\n" for record in stores.transcript_records()),
    "hermes": lambda: RECORDINGS["hermes"].with_name("export.jsonl").read_text(encoding="utf-8"),
}


def result(path):
    s = ctxlab.load(path)
    return [
        table.drop("session_id", "line", strict=False).rows() for table in (s.calls, s.composition, s.spans, s.files)
    ]


@pytest.mark.parametrize("agent", CLEAN)
@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_result(tmp_path, agent, way):
    clean, saved = tmp_path / "clean.jsonl", tmp_path / "我的 session [1].txt"
    clean.write_bytes(CLEAN[agent]().encode())
    saved.write_bytes(SAVED[way](CLEAN[agent]()))
    assert result(saved) == result(clean)


@pytest.mark.parametrize("way", ["bom", "utf-16", "crlf", "title", "gzip"])
def test_so_does_a_text_transcript(tmp_path, way):
    clean = stores.text_transcript(tmp_path / "clean.txt")
    (tmp_path / "saved").write_bytes(SAVED[way](clean.read_text()))
    assert result(tmp_path / "saved") == result(clean)


def refusal(capsys, path):
    assert main(["summary", str(path)]) == 2
    output, error = capsys.readouterr()
    assert not output and error.count("\n") == 1 and path.name in error
    return error


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\n \n", "empty"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR", "binary"),
        (b"name,price\nmug,8\n", "not a transcript"),
        (b'{"level": "info"}\n', "not a transcript"),
        (b'[{"title": "Hi", "mapping": {}}]', "chat export"),
        (b'{"role": "user", "content": "Hi"}\n{"role": "assistant", "content": "Hello"}\n', "chat export"),
        (b"**User**\n\nHi\n\n---\n\n**Cursor**\n\nHello\n", "chat export"),
        (b'{"type": "session_meta", "payload": {"id": "x"}}\n', "no call"),
        (b"\x1f\x8b\x08\x00garbage" * 3, "damaged"),
        (b"SQLite format 3\x00" + bytes(range(256)) * 9, "damaged"),
        (b'{"a":' * 200_000 + b"1" + b"}" * 200_000, "nested past the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_input_exits_2_with_one_line(tmp_path, capsys, content, cause):
    (tmp_path / "input.jsonl").write_bytes(content)
    assert cause in refusal(capsys, tmp_path / "input.jsonl")


def test_missing_foreign_cut_and_locked_files(tmp_path, capsys):
    assert "no such file" in refusal(capsys, tmp_path / "absent.jsonl")
    assert "a folder" in refusal(capsys, tmp_path)
    assert "a SQLite database, but not" in refusal(capsys, stores.create(tmp_path / "other.db", "CREATE TABLE t (a)"))
    (tmp_path / "cut.db").write_bytes(RECORDINGS["hermes"].read_bytes()[:300_000])
    assert "damaged" in refusal(capsys, tmp_path / "cut.db")
    with closing(sqlite3.connect(stores.editor_store(tmp_path / "locked.db"), isolation_level=None)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        assert "locked by" in refusal(capsys, tmp_path / "locked.db")


def test_a_line_past_the_limit_is_skipped_and_the_rest_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MAX_LINE_BYTES", 5000)
    s = Codex().prompt().record("event_msg", type="note", text="x" * 9000).say().load(tmp_path)
    assert s.calls.height == 1
    assert s.problems.select("line", "message").row(0)[0] == 5 and "longer than the limit" in s.problems["message"][0]


def test_a_file_that_expands_past_the_limit_is_refused(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(files, "MAX_EXPANDED_BYTES", 2**20)
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(CLEAN["codex"]().encode() + b"\n" * 2**22))
    assert "expands past the limit" in refusal(capsys, tmp_path / "bomb.gz")


def test_an_archive_that_is_cut_short_keeps_what_came_before(tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(RECORDINGS["codex"].read_bytes())[:80_000])
    s = ctxlab.load(tmp_path / "cut.gz")
    assert 5 < s.calls.height < 49 and "damaged" in s.problems["message"][0]


@pytest.mark.parametrize("unit", [" ", "a", "\n", "a.", "\\", "`", "1"])
def test_a_megabyte_of_one_character_is_ordinary(tmp_path, unit):
    text = unit * 10**6
    script = Claude().prompt(text).tool(9000, "Bash", {"command": "cat a.js; rg x; git commit -q"}, text)
    script.tool(9000, "Read", {"file_path": "b.js"}, f"1\t{text}").tool(
        9000, "Write", {"file_path": "a.js", "content": text}, "ok"
    )
    s = script.tool(9000, "Bash", {"command": "pytest"}, f"  at {text}").answer(9000).load(tmp_path)
    assert s.problems.is_empty()
    assert_adds_up(s)


JUNK = [None, True, -1, 10**30, 1.5, "", "x", "\ud83d\x00", [], [None], {}, {"type": 1}, [[{}]]]


def retyped(value, chance):
    """The value with one thing somewhere inside it missing, or of another type."""
    if not isinstance(value, dict | list) or not value or chance.random() < 0.15:
        return chance.choice(JUNK)
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    changed = value.copy()
    changed[key] = retyped(value[key], chance)
    if chance.random() < 0.1:
        del changed[key]
    return changed


def one_field_retyped(value, seen, path=()):
    """Copies of the value, each with one field of a kind not yet seen missing or of another type."""
    if not isinstance(value, dict | list):
        return
    if isinstance(value, dict):
        path = (*path, *(value[key] for key in ("type", "subtype", "role", "name") if isinstance(value.get(key), str)))
    for key in value if isinstance(value, dict) else range(min(len(value), 3)):
        place = (*path, key if isinstance(value, dict) else 0)
        others = [] if place in seen else JUNK
        seen.add(place)
        for other in [*others, *(one_field_retyped(value[key], seen, place) if len(place) < 12 else ())]:
            changed = value.copy()
            changed[key] = other
            yield changed
        if others:
            changed = value.copy()
            del changed[key]
            yield changed


def with_every_field_retyped(records, seen):
    """Transcripts that together hold every such copy. A header is read once, so each copy of it gets its own."""
    body = []
    for record in records[1:]:
        for changed in [*one_field_retyped(record, seen), record]:
            ids = [key for key in ("uuid", "id") if changed is not record and changed.get(key, 0) == record.get(key)]
            body.append(changed | {key: f"copy-{len(body)}" for key in ids})
    yield [records[0], *body]
    yield from ([header, *records[1:12]] for header in one_field_retyped(records[0], seen))


@pytest.mark.parametrize("agent", ["codex", "claude", "pi", "cursor"])
def test_no_field_of_any_type_gives_a_traceback(tmp_path, agent):
    seen, read = set(), 0
    for text in [
        CLEAN[agent](),
        *(path.read_text(encoding="utf-8") for path in sorted(CASES.rglob(f"{agent}/*.jsonl"))),
    ]:
        records = [record for _, record in parse_records(io.StringIO(text), lambda *_: None)]
        for transcript in with_every_field_retyped(records, seen):
            with suppress(ctxlab.TranscriptError):
                read += ctxlab.load(write_lines(tmp_path / "retyped.jsonl", transcript)).calls.height
    assert read > 20


def test_our_own_bug_is_not_reported_as_a_skipped_record(tmp_path, monkeypatch):
    s = Claude().prompt().record("assistant", message="hello").answer(9).load(tmp_path)
    assert s.problems.select("line", "message").rows() == [
        (2, "skipped a record of an unexpected shape: its message is missing or is no object")
    ]
    monkeypatch.setattr(effects, "tasks_of", lambda *_: {}["a bug"])
    with pytest.raises(KeyError):
        Codex().prompt().run("ls").load(tmp_path)


def test_text_that_is_not_utf8_is_read_and_reported(tmp_path):
    path = Codex().prompt("café").say().save(tmp_path)
    path.write_bytes(path.read_bytes().replace(b"\\u00e9", b"\xe9"))
    s = ctxlab.load(path)
    assert (s.turns["prompt"].item(), s.problems["line"].item()) == ("caf\ufffd", 4)
    assert "not UTF-8" in s.problems["message"].item()


@pytest.mark.parametrize(("name", "pack"), [("plain.gz", bytes), ("packed.xz", gzip.compress)])
def test_a_files_ending_decides_nothing(tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack(CLEAN["codex"]().encode()))
    assert result(tmp_path / name) == result(CASES / "codex/powershell.jsonl")


def garbled(texts, chance):
    """JSON texts with some cut, repeated, dropped, moved, retyped or overwritten."""
    texts = list(texts)
    for _ in range(max(len(texts) // 6, 3)):
        n, how = chance.randrange(len(texts)), chance.randrange(8)
        at = chance.randrange(len(texts[n]) + 1)
        if how == 0:
            texts[n] = texts[n][:at]
        elif how == 1:
            texts.insert(chance.randrange(len(texts)), texts[n])
        elif how == 2 and len(texts) > 1:
            texts.insert(chance.randrange(len(texts) - 1), texts.pop(n))
        elif how == 3:
            texts[n] = texts[n][:at] + chance.choice('\x00"\\{[é9') + texts[n][at + 1 :]
        else:
            try:
                texts[n] = json.dumps(retyped(json.loads(texts[n]), chance))
            except ValueError:
                texts[n] = ""
    return texts


def garbled_lines(lines):
    def make(path, chance):
        path.write_text("\n".join(garbled(lines(), chance)), encoding="utf-8")

    return make


def garbled_database(create, table, columns):
    def make(path, chance):
        create(path)
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("PRAGMA ignore_check_constraints = ON")
            for (trigger,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
                database.execute(f"DROP TRIGGER {trigger}")
            rows = [row for (row,) in database.execute(f"SELECT rowid FROM {table}")]
            for row in chance.sample(rows, len(rows) // 5 + 1):
                column = chance.choice(columns)
                (old,) = database.execute(f"SELECT {column} FROM {table} WHERE rowid = ?", (row,)).fetchone()
                text = old.decode(errors="replace") if isinstance(old, bytes) else str(old)
                new = chance.choice([garbled([text], chance)[0]] * 4 + [None, 7, b"\xff\x00", 1e300])
                try:
                    database.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (new, row))
                except (sqlite3.IntegrityError, UnicodeError):
                    database.execute(f"DELETE FROM {table} WHERE rowid = ?", (row,))

    return make


def copy_of(agent):
    return lambda path: shutil.copyfile(RECORDINGS[agent], path)


def lines_of(agent):
    return lambda: RECORDINGS[agent].read_text(encoding="utf-8").split("\n")[:340]


def garbled_export(path, chance):
    session = json.loads(CLEAN["hermes"]())
    session["messages"] = [retyped(row, chance) if chance.random() < 0.3 else row for row in session["messages"]]
    write_lines(path, [retyped(session, chance)])


DAMAGED = {
    "codex": garbled_lines(lines_of("codex")),
    "codex-code": garbled_lines(lines_of("codex-code")),
    "claude": garbled_lines(lines_of("claude")),
    "pi": garbled_lines(lambda: CLEAN["pi"]().splitlines()),
    "cursor": garbled_lines(lambda: CLEAN["cursor"]().splitlines()),
    "cursor text": lambda path, chance: garbled_lines(stores.text_transcript(path).read_text().splitlines)(
        path, chance
    ),
    "cursor cli": garbled_database(stores.cli_store, "blobs", ["data"]),
    "cursor editor": garbled_database(stores.editor_store, "cursorDiskKV", ["value"]),
    "openclaw": garbled_database(copy_of("openclaw"), "transcript_events", ["event_json", "event_json", "event_zstd"]),
    "hermes": garbled_database(
        copy_of("hermes"), "messages", ["role", "content", "tool_calls", "tool_call_id", "timestamp", "active"]
    ),
    "hermes export": garbled_export,
}


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("format", DAMAGED)
def test_damage_never_gives_a_traceback(tmp_path, format, seed):
    DAMAGED[format](tmp_path / "damaged", random.Random(seed))
    try:
        s = ctxlab.load(tmp_path / "damaged")
    except ctxlab.TranscriptError as error:
        assert "damaged: " in str(error) and "\n" not in str(error)
    else:
        assert_adds_up(s)
        assert ctxlab.replay(s)["input_tokens"][0] == s.calls["input_tokens"].sum()
