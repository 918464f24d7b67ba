"""What is particular to each format."""

import base64
import gzip
import json
import shutil
import sqlite3
import struct
from contextlib import closing

import pytest

import ctxlab
from tests import stores
from tests.scripts import RECORDINGS, Claude, Codex, assert_adds_up, filler, main, write_lines


def previews(s, call, kind):
    return s.window(call=call).filter(kind=kind)["preview"].to_list()


def test_codex_sends_a_long_output_cut(tmp_path):
    s = Codex().prompt().tool("exec_command", {"cmd": "make"}, filler(20_000)).load(tmp_path)
    assert s.items.filter(kind="tool_output")["tokens"].item() == pytest.approx(48_000 / len(" word"), abs=15)


@pytest.mark.parametrize("kept", [True, False])
def test_reasoning_outlives_its_turn_only_if_the_input_says_so(tmp_path, kept):
    script = Codex().prompt().record("response_item", type="reasoning", summary=[]).say()
    script.records[-1]["payload"]["info"]["last_token_usage"] |= {"output_tokens": 502, "reasoning_output_tokens": 500}
    script.window += 500 * kept
    s = script.prompt().say().load(tmp_path)
    assert s.window(call=2).filter(kind="reasoning")["tokens"].sum() == 500 * kept
    assert s.compactions.is_empty()


def test_a_header_that_repeats_the_command_is_not_part_of_the_file(tmp_path):
    header = "Command: /bin/zsh -lc 'cd .\ncat a.js'\nChunk ID: 26dc12\nWall time: 0.1 seconds\n"
    output = f"{header}Process exited with code 0\nOriginal token count: 4\nOutput:\none\ntwo\n"
    s = Codex().prompt().tool("exec_command", {"cmd": "cd .\ncat a.js"}, output).load(tmp_path)
    assert s.spans.select("start", "end").rows() == [(1, 2)]


def test_unknown_records_are_counted(tmp_path):
    s = Codex().prompt().record("novelty").record("novelty").say().load(tmp_path)
    assert s.problems["message"].to_list() == ["passed over 2 of an unknown type of record: novelty"]


def test_a_claude_rewind_was_billed_and_then_leaves(tmp_path):
    script = Claude().prompt("First.").answer(1000)
    fork = script.last
    s = script.prompt("Wrong.").answer(1012).prompt("Right.", parent=fork).answer(1012).load(tmp_path)
    assert previews(s, 3, "prompt") == ["First.", "Right."]
    assert s.compactions.select("call", "kind").rows() == [(3, "rewind")]


def test_a_cleared_result_becomes_a_stub_with_the_same_id(tmp_path):
    script = Claude().prompt().tool(1000, "Bash", {"command": "make"}, filler(900)).answer(1940)
    script.record("system", subtype="microcompact_boundary", microcompactMetadata={"compactedToolIds": ["toolu_1"]})
    s = script.answer(1057).load(tmp_path)
    assert s.items.filter(kind="tool_output").select("tool_call_id", "first_call", "last_call").rows() == [
        ("toolu_1", 2, 2),
        ("toolu_1", 3, 3),
    ]
    assert s.compactions["kind"].to_list() == ["cleared"]


def test_only_what_the_user_typed_for_the_model_is_a_turn(tmp_path):
    script = (
        Claude().prompt("<command-name>/model</command-name>").prompt("<local-command-stdout>ok</local-command-stdout>")
    )
    script.prompt("<command-name>/review</command-name>").prompt("Review it.", isMeta=True).answer(1000)
    s = script.prompt("<task-notification>done</task-notification>").answer(1020).load(tmp_path)
    assert s.turns["prompt"].to_list() == ["/review"]


def test_an_image_is_sized_by_its_pixels(tmp_path):
    png = b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR" + struct.pack(">II", 750, 300) + bytes(50_000)
    image = {"type": "image", "source": {"type": "base64", "data": base64.b64encode(png).decode()}}
    assert Claude().prompt([image]).answer(1000).load(tmp_path).items.filter(kind="prompt")["tokens"].item() == 300


def test_a_failed_edit_is_abandoned(tmp_path):
    edit = {"file_path": "/srv/shop/a.js", "old_string": "x", "new_string": "y"}
    s = Claude().prompt().tool(1000, "Edit", edit, "String not found", failed=True).answer(1044).load(tmp_path)
    assert s.edits["outcome"].to_list() == ["failed"]
    assert s.window(call=2).filter(tool="Edit")["label"].to_list() == ["abandoned", "abandoned"]


def test_pi_follows_branches_and_keeps_the_tail(tmp_path):
    s = ctxlab.load(write_lines(tmp_path / "pi.jsonl", stores.pi_records()))
    assert s.spans.select("path", "start", "end").rows() == [("a.js", 3, 7)]
    assert previews(s, 4, "prompt") == ["Fix the cart.", "The right turn."]
    assert s.window(call=5)["kind"].to_list()[1:5] == ["summary", "prompt", "message", "prompt"]
    assert s.compactions["kind"].to_list() == ["rewind", "summary"]


def test_hermes_without_its_log_is_fitted_to_the_totals(tmp_path):
    real = main(ctxlab.load(RECORDINGS["hermes"]).calls)
    fitted = main(ctxlab.load(shutil.copy(RECORDINGS["hermes"], tmp_path)).calls)
    assert set(fitted["usage"]) == {"estimated"}
    assert fitted["input_tokens"].sum() == real["input_tokens"].sum()
    assert fitted["input_tokens"].to_list() == pytest.approx(real["input_tokens"].to_list(), rel=0.03)


def test_hermes_matches_a_rotated_log_in_another_time_zone(tmp_path):
    lines = [
        line
        for line in (RECORDINGS["hermes"].parent / "logs/agent.log").read_text().splitlines(True)
        if "API call #" in line
    ]
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/agent.log").write_text("".join(lines[20:]).replace(" 09:", " 14:"))
    real, calls = (
        main(ctxlab.load(path).calls) for path in (RECORDINGS["hermes"], shutil.copy(RECORDINGS["hermes"], tmp_path))
    )
    assert calls["usage"].to_list() == ["estimated"] * 20 + ["reported"] * 40
    assert calls["input_tokens"][20:].to_list() == real["input_tokens"][20:].to_list()


def test_a_hermes_export_says_what_it_lacks():
    s = ctxlab.load(RECORDINGS["hermes"].with_name("export.jsonl"))
    assert s.calls.height == s.summary()["estimated_calls"] == 38
    assert "totals cover 60 calls" in s.problems["message"][0]


@pytest.mark.parametrize("pack, first", [(bytes, b"\xef\xbb\xbf\n"), (gzip.compress, b"\n"), (bytes, b"{broken\n")])
def test_a_hermes_export_holds_many_sessions(tmp_path, pack, first):
    whole = json.loads(RECORDINGS["hermes"].with_name("export.jsonl").read_bytes())
    path = tmp_path / "export.jsonl"
    for sizes in ((4, 8, 12), (12, 4, 8)):
        sessions = [whole | {"id": f"s{size}", "messages": whole["messages"][:size]} for size in sizes]
        path.write_bytes(pack(first + "\r\n".join(map(json.dumps, sessions)).encode()))
        for line, session in enumerate(sessions, 2):
            s = ctxlab.load(path, session["id"])
            assert s.calls["line"].to_list() == [line] * sum(row["role"] == "assistant" for row in session["messages"])
            assert (1 in s.problems["line"]) == (b"broken" in first)


@pytest.mark.parametrize("make", [stores.cli_store, stores.editor_store])
def test_cursors_databases(tmp_path, make):
    s = ctxlab.load(make(tmp_path / "any.db"))
    assert s.spans.select("path", "start", "end").rows() == [("a.js", 1, 12)]
    assert s.files.select("path", "role").rows() == [("a.js", "direct")]
    assert (s.commits["sha"].to_list(), s.episodes["signal_lines"].item(), s.turns.height) == (["abc1234"], 12, 1)
    assert "reported" not in s.calls["usage"]
    assert_adds_up(s)


def test_the_cursor_cli_counts_each_call_across_a_summary(tmp_path):
    old = stores.cli_messages()
    summary = {"role": "user", "content": "[Previous conversation summary]: so far so good"}
    new = [old[0], summary, *old[6:], {"role": "assistant", "content": "Done."}]
    s = ctxlab.load(
        stores.cli_store(tmp_path / "store.db", [(old[:4], 9000), (old[:6], 9200), (old, 9300), (new, 9100)])
    )
    assert s.calls["input_tokens"].to_list() == [9000, 9200, 9300, 9100]
    assert s.window(call=4).filter(kind="tool_output")["tool_call_id"].to_list() == ["t2"]
    assert s.compactions.select("call", "kind").rows() == [(4, "summary")]


@pytest.mark.parametrize("make", [stores.transcript, stores.text_transcript])
def test_a_cursor_transcript_claims_nothing_that_it_cannot_know(tmp_path, make):
    s = ctxlab.load(make(tmp_path / "chat"))
    row = s.summary()
    assert (row["turns"], row["calls"], row["estimated_calls"], row["commits"], row["density"]) == (1, 3, 3, 0, None)
    assert s.files.select("path", "role").rows() == [("a.js", "direct")]
    assert "store.db" in s.problems["message"][0]


def test_a_repository_supplies_the_lines_that_cursor_read(tmp_path):
    calls = [
        ("Read", {"path": "/elsewhere/shop/money.py", "offset": 5, "limit": 20}),
        ("Write", {"path": "/elsewhere/x.py", "contents": "x\n"}),
    ]
    calls.append(("Shell", {"command": "git commit -m 'Free shipping from 60.00'"}))
    s = ctxlab.load(
        write_lines(tmp_path / "chat.jsonl", stores.transcript_records(calls)),
        repo=RECORDINGS["codex"].with_name("repo.bundle"),
    )
    assert s.spans.select("path", "start", "end", "estimated").rows() == [("shop/money.py", 5, 24, True)]
    assert s.commits["in_repository"].to_list() == [True]
    assert s.summary()["density"] is not None


def test_a_store_with_several_sessions_lists_them(tmp_path):
    path = stores.editor_store(tmp_path / "state.vscdb", ("alpha-1", "alpha-2", "beta"))
    with pytest.raises(ctxlab.TranscriptError, match=r"holds 3 sessions.*alpha-1, alpha-2, beta"):
        ctxlab.load(path)
    assert ctxlab.load(path, session="b").summary()["session_id"] == "beta"


@pytest.mark.parametrize("agent", ["hermes", "openclaw"])
def test_a_database_is_left_as_it_was_found(tmp_path, agent):
    folder = shutil.copytree(RECORDINGS[agent].parent, tmp_path / "a b#?%")
    with closing(sqlite3.connect(folder / RECORDINGS[agent].name)) as database:
        database.execute("PRAGMA journal_mode = WAL")
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert ctxlab.load(folder / RECORDINGS[agent].name).commits.height == 3
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


def test_rows_still_in_the_wal_are_read_and_no_shm_is_left(tmp_path):
    path, copied = shutil.copy(RECORDINGS["hermes"], tmp_path), tmp_path / "copied"
    with closing(sqlite3.connect(path, isolation_level=None)) as agent:
        agent.executescript("PRAGMA journal_mode = WAL; UPDATE sessions SET cwd = '/only-in-the-wal'")
        assert ctxlab.load(path).summary()["project"] == "/only-in-the-wal"
        copied.mkdir()
        for name in ("state.db", "state.db-wal"):
            shutil.copy(tmp_path / name, copied)
    assert ctxlab.load(copied / "state.db").summary()["project"] == "/only-in-the-wal"
    assert sorted(path.name for path in copied.iterdir()) == ["state.db", "state.db-wal"]


def test_no_table_with_logins_is_queried(tmp_path, monkeypatch):
    tables, connect = set(), sqlite3.connect

    def note(action, table, *_):
        tables.update([table] * (action == sqlite3.SQLITE_READ))
        return sqlite3.SQLITE_OK

    def watched(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_authorizer(note)
        return database

    paths = stores.editor_store(tmp_path / "state.vscdb"), shutil.copy(RECORDINGS["openclaw"], tmp_path)
    monkeypatch.setattr(sqlite3, "connect", watched)
    for path in paths:
        ctxlab.load(path)
    assert {name for name in tables if "transcript" not in name} == {"sqlite_master", "cursorDiskKV"}
