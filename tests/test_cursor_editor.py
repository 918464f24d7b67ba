"""The Cursor editor's record of overhead, and the logs that ctxlab names and does not read."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

import ctxlab
from tests import stores
from tests.scripts import write_lines
from tests.test_faults import FAULTS


@pytest.mark.parametrize("case", ["parallel-tools", "paged-headers"])
def test_the_recorded_overhead_is_in_every_window(tmp_path, case):
    path = shutil.copyfile(FAULTS / f"agents/cursor/{case}/state.vscdb", tmp_path / "state.vscdb")
    sizes = {"system_prompt": 500, "tools": 7400, "rules": 8000, "conversation": 4100}
    categories = [{"id": name, "estimatedTokens": tokens} for name, tokens in sizes.items()]
    breakdown = json.dumps({"totalUsedTokens": 20_000, "maxTokens": 200_000, "categories": categories})
    with closing(sqlite3.connect(path)) as database, database:
        change = "SET value = json_set(value, '$.promptTokenBreakdown', json(?)) WHERE key LIKE 'composerData:%'"
        database.execute(f"UPDATE cursorDiskKV {change}", (breakdown,))
    s = ctxlab.load(path)
    assert s.calls["input_tokens"][0] >= 15_800 and s.calls["input_tokens"][-1] == 20_000
    assert (s.threads["limit_tokens"].item(), s.calls["time"].n_unique()) == (200_000, s.calls.height)


def test_a_database_from_before_the_table_of_chats_is_refused_by_name(tmp_path):
    path = stores.create(tmp_path / "state.vscdb", "CREATE TABLE ItemTable (key, value)")
    with pytest.raises(ctxlab.TranscriptError, match="no cursorDiskKV"):
        ctxlab.load(path)


@pytest.mark.parametrize(
    ("agent", "record"),
    [
        ("Qwen Code", {"uuid": "1", "sessionId": "s", "type": "user", "message": {"role": "user", "parts": []}}),
        ("Gemini CLI", {"sessionId": "s", "projectHash": "ab", "messages": []}),
        ("Copilot CLI", {"type": "session.start", "data": {"sessionId": "s"}}),
    ],
)
def test_another_agents_log_is_named(tmp_path, agent, record):
    with pytest.raises(ctxlab.TranscriptError, match=f"a log of {agent}, which ctxlab does not read"):
        ctxlab.load(write_lines(tmp_path / "log.jsonl", [record]))
