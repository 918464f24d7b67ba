"""A total that lacks something says so, and nothing stale or half-written stands in for a whole."""

import gzip
import json
import resource
import subprocess
import sys

import pytest

import ctxlab
from ctxlab.cli import main
from ctxlab.store import cache
from ctxlab.store.files import private_folder
from tests.scripts import Claude, Codex, write_lines


def long_log():
    log = Codex().prompt()
    for n in range(150):
        log.run(f"make part{n}", "ok")
    return "".join(f"{json.dumps(record)}\n" for record in log.records)


def cut_archive(folder):
    packed = gzip.compress(long_log().encode())
    (folder / "a.jsonl.gz").write_bytes(packed[: len(packed) * 2 // 3])


def flood(folder):
    lines = long_log().splitlines(keepends=True)
    (folder / "a.jsonl").write_text("".join([*lines[:50], "junk\n" * 10_001, *lines[50:]]))


def with_subagent(folder):
    path = Claude("a").prompt().answer(900).save(folder, "a.jsonl")
    return path, Claude("b").prompt().answer(500).save(folder / "a/subagents", "agent-b.jsonl")


def bad_subagent(folder):
    with_subagent(folder)[1].write_bytes(gzip.compress(b"")[:10] + b"\xff" * 500)


def bad_neighbour(folder):
    (folder / "a.jsonl").write_text(long_log())
    (folder / "b.jsonl.gz").write_bytes(gzip.compress(b"")[:10] + b"\xff" * 500)


@pytest.mark.parametrize("damage", [cut_archive, flood, bad_subagent, bad_neighbour])
def test_damage_makes_every_total_a_lower_bound(tmp_path, capsys, damage):
    (folder := tmp_path / "logs").mkdir()
    damage(folder)
    for words in (["history"], ["plan"], ["export", "-o", str(tmp_path / "tables")]):
        assert main([*words, str(folder)]) == 0
        printed, told = capsys.readouterr()
        assert "damaged" in told and (words[0] == "export" or "at least $" in printed)
    assert "at least <span>$" in ctxlab.notebook.headline(ctxlab.load_history(folder)).html


def test_a_file_that_is_no_transcript_lowers_no_total(tmp_path):
    Codex().prompt().say().save(tmp_path)
    write_lines(tmp_path / "other.jsonl", [{"a": 1}])
    assert ctxlab.load_history(tmp_path).summary()["at_least"] is None


def test_that_reading_stopped_is_said_past_the_limit_of_problems(tmp_path, capsys):
    flood(tmp_path)
    assert main(["summary", str(tmp_path / "a.jsonl")]) == 0
    assert "stopped reading" in capsys.readouterr().err


def test_a_subagents_description_is_seen_when_it_appears(tmp_path):
    path, subagent = with_subagent(tmp_path)
    assert ctxlab.load(path).threads["description"].to_list() == [None, None]
    write_lines(subagent.with_suffix(".meta.json"), [{"description": "Find the tests"}])
    assert ctxlab.load(path).threads["description"][1] == "Find the tests"


def test_a_commit_that_reaches_a_worktree_is_seen(tmp_path):
    def git(line):
        words = ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.test", *line.split()]
        return subprocess.check_output(words, cwd=tmp_path, text=True, stderr=subprocess.DEVNULL).strip()

    for line in ("init a", "-C a commit --allow-empty -m One", "clone a b", "-C b worktree add ../c -b work"):
        git(line)
    git("-C a commit --allow-empty -m Two")
    log = Codex(cwd=str(tmp_path / "c")).run("git commit -m Two", f"[work {git('-C a rev-parse --short HEAD')}] Two")
    assert not log.load(tmp_path).commits["in_repository"].item()
    git("-C c pull origin HEAD")
    assert ctxlab.load(tmp_path / "session.jsonl").commits["in_repository"].item()


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_an_export_that_comes_up_short_fails_and_keeps_the_earlier_one(tmp_path, format):
    def files(name):
        return {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}

    (path := tmp_path / "long.jsonl").write_text(long_log())
    for source, name in ((Codex().prompt().say().save(tmp_path), "kept"), (path, "trial")):
        assert main(["export", str(source), "-o", str(tmp_path / name), "--format", format]) == 0
    before, limit = files("kept"), (max(map(len, files("trial").values())) - 3,) * 2
    words = [sys.executable, "-m", "ctxlab", "export", path, "-o", tmp_path / "kept", "--format", format]
    run = subprocess.run(words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit), check=False)
    assert run.returncode == 2 and files("kept") == before


def test_an_export_in_the_other_format_leaves_none_of_the_earlier_one(tmp_path):
    path, folder = Codex().prompt().say().save(tmp_path), tmp_path / "tables"
    assert main(["export", str(path), "-o", str(folder), "--format", "csv"]) == 0
    (folder / "notes.csv").write_text("mine")
    assert main(["export", str(path), "-o", str(folder)]) == 0
    assert [file.name for file in folder.glob("*.csv")] == ["notes.csv"]


@pytest.mark.parametrize("end", ["transcript", "limit"])
def test_a_page_in_the_cache_goes_with_its_transcript_or_at_the_limit(home, tmp_path, monkeypatch, end):
    s = Codex().prompt().say().load(tmp_path)
    (page := private_folder("reports") / "codex-a-12ab.html").write_text("x" * 2_000_000)
    cache.adopt(page, *s.sources.values())
    cache.prune()
    assert page.exists()
    (tmp_path / "session.jsonl").unlink() if end == "transcript" else monkeypatch.setenv("CTXLAB_CACHE_MB", "1")
    cache.prune()
    assert list(page.parent.iterdir()) == []
