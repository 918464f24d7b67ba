"""OpenCode, beyond the scripted run in faults/agents."""

import json
import shutil
import sqlite3

import pytest

import ctxlab
from ctxlab.readers.opencode import stores
from tests.scripts import assert_adds_up, filler
from tests.test_faults import FAULTS


def exported(folder, *messages):
    for n, message in enumerate(messages):
        message["info"] |= {"id": f"msg_{n}", "time": {"created": 1_790_000_000_000 + 1000 * n}}
    path = folder / "export.json"
    path.write_text(json.dumps({"info": {"id": "ses_1", "directory": "/srv/shop"}, "messages": messages}, indent=2))
    assert_adds_up(s := ctxlab.load(path))
    return s


def asked():
    return {"info": {"role": "user"}, "parts": [{"type": "text", "text": "Go on."}]}


def answered(sent, *parts, **tokens):
    info = {"role": "assistant", "modelID": "gpt-5.4", "tokens": {"input": sent, "output": 20} | tokens}
    return {"info": info, "parts": [{"type": "step-start"}, *(parts or [{"type": "text", "text": "Done."}])]}


def tool(name, arguments, output, **state):
    state |= {"status": "completed", "input": arguments, "output": output}
    return {"type": "tool", "tool": name, "callID": name, "state": state}


@pytest.mark.parametrize(("total", "output"), [(1020, 20), (1025, 25)])
def test_the_total_shows_whether_reasoning_is_inside_the_output(tmp_path, total, output):
    assert exported(tmp_path, asked(), answered(1000, reasoning=5, total=total)).summary()["output_tokens"] == output


@pytest.mark.parametrize(("following", "carried"), [(1925, 900), (1025, 0)])
def test_growth_shows_whether_reasoning_was_sent_again(tmp_path, following, carried):
    first = answered(1000, tool("bash", {"command": "make"}, "ok"), reasoning=900, total=1920)
    s = exported(tmp_path, asked(), first, answered(following))
    assert s.window(call=2).filter(kind="reasoning")["tokens"].sum() == carried


def test_a_pruned_result_leaves_the_window_when_it_is_stamped(tmp_path):
    long = tool("bash", {"command": "make"}, filler(3000), time={"compacted": 1_790_000_002_500})
    s = exported(tmp_path, asked(), answered(1000, long), answered(4020), asked(), answered(1060))
    assert s.compactions["kind", "call"].rows() == [("cleared", 3)]


@pytest.mark.parametrize(
    "part", [tool("read", {"filePath": "a.js"}, "line one of it\n" * 20), tool("apply_patch", {"diff": "x"}, "Done")]
)
def test_a_read_or_an_edit_that_yields_nothing_is_reported(tmp_path, part):
    (message,) = exported(tmp_path, asked(), answered(1000, part), answered(1100)).problems["message"]
    assert message.startswith("found no lines in 1 of the reads or edits") and message.endswith(part["tool"])


def test_only_the_tables_of_sessions_are_queried(tmp_path, monkeypatch):
    path = shutil.copyfile(FAULTS / "agents/opencode/scripted/opencode/opencode.db", tmp_path / "opencode.db")
    with sqlite3.connect(path) as database:
        database.execute("CREATE TABLE credential (value)")
    database.close()
    tables, select, before = set(), stores.select, path.read_bytes()
    monkeypatch.setattr(stores, "select", lambda db, table, *rest: tables.add(table) or select(db, table, *rest))
    assert ctxlab.load(path).calls.height == 16
    assert tables == {"session", "message", "part"} and path.read_bytes() == before
