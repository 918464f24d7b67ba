"""What the cache is keyed on, what it lets go, and what it spares a history."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

import ctxlab
from ctxlab.advice.replay.runner import Replayer
from ctxlab.cli import main
from ctxlab.context import build
from ctxlab.locations import PACKAGE, SAMPLE
from ctxlab.store import packing
from ctxlab.tables.schema import TABLES
from tests.scripts import Claude, Codex
from tests.test_plan import long_codex

pytestmark = pytest.mark.usefixtures("home")


def entries():
    return sorted(Path(os.environ["CTXLAB_CACHE"]).glob("sessions/*"))


def three(folder):
    return [Codex(id=name).prompt(name).say().save(folder, f"{name}.jsonl") for name in "abc"]


@pytest.mark.parametrize(
    ("module", "rebuilt"), [("charts/theme", False), ("analysis/findings", False), ("context/sizes", True)]
)
def test_only_the_code_that_builds_tables_outdates_them(tmp_path, module, rebuilt):
    shutil.copytree(PACKAGE, tmp_path / "ctxlab")
    command = [sys.executable, "-m", "ctxlab", "status", three(tmp_path)[0]]
    subprocess.run(command, cwd=tmp_path, check=True)
    before = entries()[0].stat().st_mtime_ns
    with (tmp_path / f"ctxlab/{module}.py").open("a") as file:
        file.write("# A comment.\n")
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (entries()[0].stat().st_mtime_ns != before) == rebuilt


def test_entries_go_when_their_source_is_deleted_or_changed_and_other_files_stay(tmp_path):
    a, b, c = three(tmp_path)
    ctxlab.load_history(a, b).findings()
    ctxlab.load(b, unrelated=["x"])
    entries()[0].with_name("mine.txt").touch()
    a.unlink()
    Codex(id="b").prompt().say(times=2).save(tmp_path, b.name)
    ctxlab.load(c)
    assert [entry.suffix for entry in entries()] == [".tables", ".txt"]


def test_a_loaded_history_outlives_the_entry_of_a_session_that_grows(tmp_path):
    h = ctxlab.load_history(path := Codex().prompt().say().save(tmp_path))
    Codex().prompt().say(times=2).save(tmp_path)
    assert (ctxlab.load(path).calls.height, h.calls.height) == (2, 1)


def test_it_keeps_within_its_limit_and_a_command_shows_and_clears_it(tmp_path, monkeypatch, capsys):
    a, b, c = three(tmp_path)
    ctxlab.load(a)
    size = entries()[0].stat().st_size
    assert size < 10_000
    monkeypatch.setenv("CTXLAB_CACHE_MB", str(2.5 * size / 1e6))
    assert ctxlab.load_history(a, b, c).calls.height == 3
    assert main(["cache"]) == main(["cache", "--clear"]) == 0
    assert capsys.readouterr().out.count("2 sessions") == 2
    assert entries() == []


def test_a_warm_history_does_not_replay_again(tmp_path, monkeypatch):
    path = long_codex().output(6000).say(times=90).save(tmp_path)
    first = ctxlab.plan(ctxlab.load_history(path))
    monkeypatch.setattr(Replayer, "__init__", None)
    assert first.height
    assert_frame_equal(ctxlab.plan(ctxlab.load_history(path)), first)


@pytest.mark.parametrize("wanted", [{"since": "2026-06-10"}, {"since": "2026-06-10", "project": "SHOP"}])
def test_a_filter_builds_only_what_it_needs_and_still_counts_a_copied_call_once(tmp_path, monkeypatch, wanted):
    first, resumed = Claude("first").prompt().answer(100).prompt().answer(200), Claude("resumed", start=20 * 86_400)
    resumed.records, resumed.last = [r | {"sessionId": "resumed"} for r in first.records[2:]], first.last
    folder, built, real = tmp_path / "logs", [], build.build
    first.save(folder, "first.jsonl")
    resumed.prompt().answer(300).save(folder, "resumed.jsonl")
    Claude("other").prompt().answer(400).save(folder, "other.jsonl")
    monkeypatch.setattr(build, "build", lambda source, options: built.append(source.path.stem) or real(source, options))
    for _ in ("cold", "warm"):
        assert ctxlab.load_history(folder, **wanted).calls.select("session_id", "input_tokens").rows() == [
            ("resumed", 300)
        ]
    assert sorted(built) == ["first", "resumed", "resumed"]


def test_a_table_stored_in_pieces_comes_back_whole(monkeypatch):
    monkeypatch.setattr(packing, "CHUNK_ROWS", 49)
    built = ctxlab.load(SAMPLE)
    assert built.items.height > 2 * 49
    monkeypatch.setattr(build, "build", None)
    cached = ctxlab.load(SAMPLE)
    for name in TABLES:
        assert_frame_equal(getattr(cached, name), getattr(built, name))
