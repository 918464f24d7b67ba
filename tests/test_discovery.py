"""Finding sessions in each agent's usual places."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

import ctxlab
from ctxlab.cli import main
from ctxlab.readers.discovery import resolve
from tests import stores
from tests.scripts import RECORDINGS, Claude, Codex, write_lines


def put(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def test_every_agents_places(home):
    Codex(id="aaa-1").prompt("From Codex.").say().save(home, ".codex/sessions/2026/06/01/rollout-1.jsonl")
    Codex(id="child", parent_thread_id="aaa-1").prompt().say().save(home, ".codex/sessions/2026/06/02/rollout-2.jsonl")
    Claude("aaa-2").prompt("My key is sk-ant-api03-abcdefghijkl").answer(9).save(
        home, ".claude/projects/shop/aaa-2.jsonl"
    )
    write_lines(home / ".pi/agent/sessions/shop/1.jsonl", stores.pi_records())
    put(RECORDINGS["openclaw"], home / ".openclaw/agents/main/agent/openclaw-agent.sqlite")
    put(RECORDINGS["hermes"], home / ".hermes/profiles/work/state.db")
    stores.cli_store(home / ".cursor/chats/0f/chat-1/store.db")
    stores.transcript(home / ".cursor/projects/shop/agent-transcripts/chat-1/chat-1.jsonl")
    stores.editor_store(
        home / "Library/Application Support/Cursor/User/globalStorage/state.vscdb", ("chat-1", "chat-2")
    )
    found = ctxlab.discover()
    assert sorted(found["agent"]) == ["claude", "codex", "cursor", "cursor", "hermes", "openclaw", "openclaw"]
    assert found.filter(session_id="aaa-1").select("project", "first_prompt").row(0) == ("/srv/shop", "From Codex.")
    assert found.filter(session_id="aaa-2")["first_prompt"].item() == "My key is [masked]"
    assert found.filter(session_id="chat-1")["path"].item().endswith("store.db")
    assert ctxlab.load("aaa-1").threads["thread"].to_list() == ["main", "child"]


@pytest.mark.parametrize(
    ("variable", "agent", "place"),
    [
        ("CODEX_HOME", "codex", "archived_sessions/rollout.jsonl"),
        ("CLAUDE_CONFIG_DIR", "claude", "projects/shop/one.jsonl"),
        ("HERMES_HOME", "hermes", "state.db"),
        ("LOCALAPPDATA", "hermes", "hermes/state.db"),
        ("OPENCLAW_STATE_DIR", "openclaw", "agents/main/agent/openclaw-agent.sqlite"),
    ],
)
def test_environment_variables_move_them(home, tmp_path, monkeypatch, variable, agent, place):
    put(RECORDINGS[agent], tmp_path / "moved" / place)
    assert ctxlab.discover().is_empty()
    monkeypatch.setenv(variable, str(tmp_path / "moved"))
    assert ctxlab.discover()["agent"].to_list() == [agent]


def test_an_id_a_prefix_or_latest_names_a_session(home, capsys):
    for age, name in enumerate(("abc-1", "abc-2", "xyz")):
        os.utime(Codex(id=name).prompt().say().save(home, f".codex/sessions/{name}.jsonl"), (1e9 - age, 1e9 - age))
    assert [ctxlab.load(name).summary()["session_id"] for name in ("abc-2", "x", "latest")] == ["abc-2", "xyz", "abc-1"]
    with pytest.raises(ctxlab.TranscriptError, match=r"matches 2 sessions: abc-1 .*, abc-2 "):
        ctxlab.load("abc")
    assert main(["list"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["session", "abc-1", "abc-2", "xyz"]


def test_listing_reads_only_the_opening(tmp_path, monkeypatch):
    from ctxlab.readers.io import records

    Codex().prompt().say(times=2000).save(tmp_path)
    parsed, decode = [], records.decode_strictly
    monkeypatch.setattr(records, "decode_strictly", lambda line: parsed.append(line) or decode(line))
    assert ctxlab.discover(tmp_path).height == 1
    assert 0 < len(parsed) < 20


def test_latest_notices_a_store_that_has_changed_only_its_journal(home):
    put(RECORDINGS["hermes"], store := home / ".hermes/state.db")
    with closing(sqlite3.connect(store)) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; CREATE TABLE later (x);")
        os.utime(store, (1e9, 1e9))
        os.utime(Codex().prompt().say().save(home, ".codex/sessions/one.jsonl"), (1.1e9, 1.1e9))
        assert resolve("latest").path.name == "state.db"
        assert ctxlab.discover()["agent"].to_list() == ["hermes", "codex"]
        writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        os.utime(store, (1e9, 1e9))
        assert resolve("latest").path.name == "one.jsonl"
