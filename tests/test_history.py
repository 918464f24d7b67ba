"""Many sessions at once, the cache behind them, and exports."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import ctxlab
from ctxlab import analysis
from ctxlab.cli import main
from ctxlab.context import build
from ctxlab.locations import SAMPLES
from ctxlab.store import cache, workers
from ctxlab.tables import columns
from ctxlab.tables.schema import TABLES
from tests.scripts import CASES, RECORDINGS, Claude, Codex


def assert_same_tables(one, other):
    for name in TABLES:
        assert_frame_equal(getattr(one, name), getattr(other, name), check_exact=True)


def entries():
    return list(Path(os.environ["CTXLAB_CACHE"]).rglob("*.tables"))


def test_cold_warm_pooled_and_dask_runs_give_identical_tables(tmp_path, monkeypatch):
    from dask.distributed import Client, LocalCluster

    def cold(name, **options):
        monkeypatch.setenv("CTXLAB_CACHE", str(tmp_path / name))
        return ctxlab.load_history(SAMPLES, **options)

    alone = cold("alone")
    assert (len(alone), alone.skipped.height) == (5, 0)
    assert_same_tables(alone, ctxlab.load_history(SAMPLES))
    monkeypatch.setattr(workers, "PARALLEL_FROM_BYTES", 0)
    assert_same_tables(alone, cold("pooled"))
    with ThreadPoolExecutor(3) as threads:
        assert_same_tables(alone, cold("threads", executor=threads))
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, local_directory=tmp_path
    )
    with cluster, Client(cluster) as client:
        assert_same_tables(alone, cold("dask", executor=client.get_executor()))


def test_repeated_history_counts_once(tmp_path):
    first = Claude("first").prompt().tool(1000, "Bash", {"command": "git commit -m x"}, "[main abc1234] x").answer(1050)
    resumed = Claude("resumed", start=100)
    resumed.records, resumed.last = list(first.records), first.last
    first.save(tmp_path, "z-first.jsonl")
    first.save(tmp_path, "backup/copy.jsonl")
    resumed.prompt().answer(1063).save(tmp_path, "a-resumed.jsonl")
    h = ctxlab.load_history(tmp_path)
    assert h.sessions.select("session_id", "turns", "input_tokens", "commits").rows() == [
        ("first", 1, 2050, 1),
        ("resumed", 1, 1063, 0),
    ]
    assert h.composition["tokens"].sum() == h.summary()["input_tokens"] == 3113
    assert "previous_episode" in h.composition.filter(session_id="resumed")["label"]


def test_different_sessions_with_one_id_stay_apart():
    h = ctxlab.load_history(CASES / "claude")
    assert h.sessions["session_id"].n_unique() == len(h) == 7


def test_a_failing_session_is_reported_and_the_rest_go_on(tmp_path, capsys, monkeypatch):
    Codex().prompt().say().save(tmp_path)
    Codex(id="buggy").prompt().say().save(tmp_path, "buggy.jsonl")
    (tmp_path / "broken.jsonl").write_text("nonsense\n")
    (tmp_path / "notes.md").write_text("Not meant to be one.\n")
    real = build.build
    monkeypatch.setattr(
        build, "build", lambda source, options: 1 / 0 if "buggy" in source.path.name else real(source, options)
    )
    assert main(["history", str(tmp_path), "--json"]) == 0
    output, error = capsys.readouterr()
    assert (json.loads(output)["totals"]["sessions"], error.count("skipped")) == (1, 2)
    assert "broken.jsonl" in error and "buggy.jsonl" in error


class Fatal(workers.Job):
    def __reduce__(self):
        return os._exit, (1,)  # the worker dies as it receives the job


def test_a_worker_that_dies_costs_only_its_own_session(home, monkeypatch):
    monkeypatch.setattr(workers, "PARALLEL_FROM_BYTES", 0)
    run_all = workers.run_all
    monkeypatch.setattr(workers, "run_all", lambda jobs, executor: run_all([Fatal(*jobs[0]), *jobs[1:]], executor))
    h = ctxlab.load_history(RECORDINGS["codex"], RECORDINGS["claude"])
    assert h.sessions["agent"].to_list() == ["claude"]
    assert "worker died" in h.skipped["message"].item()


def test_filters_and_comparisons(tmp_path):
    Codex(id="june", cwd="/srv/shop").prompt().say().save(tmp_path, "june.jsonl")
    Codex(2000, id="july", cwd="/srv/Blog").idle(40 * 24 * 60).prompt().say().save(tmp_path, "july.jsonl")

    def kept(**filters):
        return ctxlab.load_history(tmp_path, **filters).sessions["session_id"].to_list()

    assert [kept(since="2026-07-01"), kept(until="2026-06-01"), kept(project="blog"), kept(agent="claude")] == [
        ["july"],
        ["june"],
        ["july"],
        [],
    ]
    periods = analysis.compare(ctxlab.load_history(tmp_path), pl.col("time").dt.month().alias("month"))
    assert periods.select("month", "input_tokens").rows() == [(7, 2003), (6, 1003)]


def test_the_cache_is_private_and_used(home, tmp_path, monkeypatch):
    monkeypatch.setenv("CTXLAB_CACHE", str(tmp_path / "new"))
    path = Codex().prompt().say().save(tmp_path)
    first = ctxlab.load(path)
    (entry,) = entries()
    assert not any(place.stat().st_mode & 0o077 for place in (entry, *entry.parents[:2]))
    monkeypatch.setattr(build, "build", None)
    assert_same_tables(first, ctxlab.load(path))


def test_a_changed_source_or_code_is_built_again(home, tmp_path, monkeypatch):
    path = Codex(1000).prompt().say().save(tmp_path)
    ctxlab.load(path)
    before = path.stat()
    Codex(2000).prompt().say().save(tmp_path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ctxlab.load(path).summary()["input_tokens"] == 2003
    Codex(id="child", parent_thread_id="thread-1").prompt().say().save(tmp_path, "child.jsonl")
    assert ctxlab.load(path).summary()["input_tokens"] == 3006
    monkeypatch.setattr(cache, "_code", lambda _: "another release")
    before = entries()[0].read_bytes()
    ctxlab.load(path)
    assert [entry.read_bytes() != before for entry in entries()] == [True]


@pytest.mark.parametrize(
    "damage", [lambda data: data[:500], lambda data: b"", lambda data: data[:99] + b"\xff\xfe" + data[101:]]
)
def test_a_damaged_entry_is_rebuilt(home, damage):
    h, whole = ctxlab.load_history(RECORDINGS["codex"]), ctxlab.load(RECORDINGS["codex"])
    (entry,) = entries()
    entry.write_bytes(damage(entry.read_bytes()))
    assert_same_tables(whole, h)
    assert_same_tables(whole, ctxlab.load(RECORDINGS["codex"]))


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CTXLAB_CACHE", str(tmp_path / "file/cache"))
    assert ctxlab.load_history(RECORDINGS["codex"]).calls.height == 49


def test_runs_at_once_agree_and_ignore_an_interrupted_write(home):
    command = [sys.executable, "-m", "ctxlab", "history", "--json", SAMPLES]
    outputs = [run.communicate()[0] for run in [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]]
    entry = entries()[0]
    entry.rename(entry.with_suffix(".part"))
    assert outputs == [subprocess.check_output(command)] * 2
    assert json.loads(outputs[0])["totals"]["sessions"] == 5


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_an_export_opens_in_pandas_duckdb_and_ctxlab(tmp_path, format):
    paths = [RECORDINGS["codex"], CASES / "claude/odd-text.jsonl"]
    assert main(["export", *map(str, paths), "-o", str(tmp_path), "--format", format]) == 0
    h = ctxlab.load_history(*paths)
    for name in TABLES:
        path = tmp_path / f"{name}.{format}"
        rows = len(getattr(pd, f"read_{format}")(path)), duckdb.sql(f"SELECT count(*) FROM '{path}'").fetchall()[0][0]
        assert rows == (getattr(h, name).height,) * 2
    assert_same_tables(h, ctxlab.read_export(tmp_path))


def test_cells_that_look_like_formulas_stay_text(tmp_path):
    prompts = ["=1+1", "+x", "-x", "@x", " =x", "'x", "x=1"]
    script = Codex()
    for prompt in prompts:
        script.prompt(prompt).say()
    main(["export", str(script.save(tmp_path)), "-o", str(tmp_path / "out"), "--format", "csv"])
    assert pl.read_csv(tmp_path / "out/turns.csv")["prompt"].to_list() == [f"'{prompt}" for prompt in prompts[:-1]] + [
        "x=1"
    ]
    assert ctxlab.read_export(tmp_path / "out").turns["prompt"].to_list() == prompts


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_a_stored_version_1_export_still_opens_whole(tmp_path, format):
    """Never regenerate these fixtures: they stand for what users have stored."""
    folder = Path(__file__).parent / f"exports/v1-{format}"
    stored, manifest = ctxlab.read_export(folder), json.loads((folder / "manifest.json").read_bytes())
    assert stored.calls["input_tokens"].to_list() == [10005, 10330, 10373, 10430, 10494, 10565, 10610, 10670]
    assert stored.commits["sha"].to_list() == ["cb1d9f7"]
    for name, declared in manifest["tables"].items():
        assert {column: str(getattr(stored, name).schema[column]) for column in declared} == declared
    newer = shutil.copytree(folder, tmp_path / "newer")
    (newer / "manifest.json").write_text(json.dumps(manifest | {"ctxlab_export": 99}))
    with pytest.raises(ctxlab.TranscriptError, match="needs a newer ctxlab"):
        ctxlab.read_export(newer)


def test_tables_longer_than_a_chunk_come_back_whole(home, monkeypatch):
    whole = ctxlab.load(RECORDINGS["codex"])
    entries()[0].unlink()
    monkeypatch.setattr(columns, "CHUNK_ROWS", 49)
    assert_same_tables(whole, ctxlab.load(RECORDINGS["codex"]))
    assert_same_tables(whole, ctxlab.load(RECORDINGS["codex"]))


def test_a_history_counts_an_output_that_two_files_hold_once(tmp_path):
    first, resumed = (
        Claude("first").prompt().tool(100, "Bash", {"command": "ls"}, "needle"),
        Claude("resumed", start=99),
    )
    resumed.records, resumed.last = [r | {"sessionId": "resumed"} for r in first.answer(200).records], first.last
    first.save(tmp_path, "first.jsonl")
    resumed.prompt().answer(300).save(tmp_path, "resumed.jsonl")
    h = ctxlab.load_history(tmp_path)
    assert h.items.filter(kind="tool_output").height == h.find("needle").height == 1
    assert h.items.filter(inherited_kind="tool_output")["session_id"].to_list() == ["resumed"]
