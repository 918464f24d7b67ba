"""Reports, working copies and the user's own notebooks."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

import ctxlab
from ctxlab.cli import main
from ctxlab.locations import DEFAULT_SAMPLE, NOTEBOOKS, ROOT, SAMPLE
from ctxlab.report import lab, notebooks
from tests.scripts import Codex


def parameters_cell(notebook):
    return next(cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))


def saved_values(path):
    values = {}
    exec(parameters_cell(nbformat.read(path, 4)).source, None, values)
    return values


def own_notebook(path, *sources, parameters=None):
    cells = [nbformat.v4.new_code_cell(parameters, metadata={"tags": ["parameters"]})] if parameters else []
    path.parent.mkdir(exist_ok=True)
    nbformat.write(nbformat.v4.new_notebook(cells=[*cells, *map(nbformat.v4.new_code_cell, sources)]), path)
    return str(path)


def test_a_report_passes_each_notebook_its_own_defaults():
    assert {path.stem: saved_values(path) for path in NOTEBOOKS.glob("[0-9]*.ipynb")} == notebooks.PARAMETERS


def test_saved_values_and_stray_files_do_not_change_a_report(tmp_path, monkeypatch):
    copies = shutil.copytree(NOTEBOOKS, tmp_path / "notebooks")
    monkeypatch.setattr(notebooks, "NOTEBOOKS", copies)
    assert main(["report", "--notebooks", "03 05", "-o", str(tmp_path / "before.html")]) == 0
    for name, line in (("05_window_explorer", "turn = 55"), ("03_signal_ratio", "supporting = ['*']")):
        notebook = nbformat.read(copies / f"{name}.ipynb", 4)
        parameters_cell(notebook).source += f"\n{line}"
        for ending in ("", "-Copy1"):
            nbformat.write(notebook, copies / f"{name}{ending}.ipynb")
    assert main(["report", "--notebooks", "03 05", "-o", str(tmp_path / "after.html")]) == 0
    assert (tmp_path / "after.html").read_bytes() == (tmp_path / "before.html").read_bytes()


@pytest.mark.parametrize("parameters", [None, "session = 'saved.jsonl'\nmine = 7"])
def test_a_users_own_notebook_gets_the_session(tmp_path, monkeypatch, parameters):
    monkeypatch.chdir(tmp_path)
    Codex(4321).prompt().say().save(tmp_path)
    source = "import ctxlab\nprint('peak', ctxlab.load(session).summary()['peak_tokens'], globals().get('mine'), '<b>')"
    own_notebook(tmp_path / "my {x} notes/one.ipynb", source, parameters=parameters)
    chosen = "04 'my {x} notes/one.ipynb'"
    assert main(["report", "session.jsonl", "--notebooks", chosen, "-o", "page.html", "--keep-notebooks"]) == 0
    assert f"peak 4324 {7 if parameters else None} &lt;b&gt;" in Path("page.html").read_text(encoding="utf-8")
    kept = nbformat.read("page.notebooks/04_savings.ipynb", 4)
    assert kept.metadata.papermill.parameters["session"] == str(tmp_path / "session.jsonl")


@pytest.mark.parametrize(
    ("options", "cause"), [([], "one.ipynb failed: ZeroDivisionError"), (["--redact"], "no `redact` parameter")]
)
def test_a_users_notebook_that_cannot_be_used_gets_one_line(tmp_path, capsys, options, cause):
    path = own_notebook(tmp_path / "one.ipynb", "1 / 0")
    assert main(["report", "--notebooks", path, "-o", str(tmp_path), *options]) == 2
    error = capsys.readouterr().err
    assert cause in error and error.count("\n") == 1


def test_notebook_03_takes_apart_the_articles_turns(tmp_path):
    case = ROOT / "tests/cases/codex/article-episode.jsonl"
    expected = json.loads((case.parents[1] / "expected.json").read_bytes())["codex/article-episode.jsonl"]["signal"]
    choices = ["--params", f"turns={json.dumps(expected['turns']).replace(' ', '')}", "--notebooks", "03"]
    choices += [word for glob in expected["supporting"] for word in ("--supporting", glob)]
    assert main(["report", str(case), "-o", str(tmp_path / "page.html"), *choices]) == 0
    assert re.search(r"1,190 needed lines, .* of 622.5K tokens", (tmp_path / "page.html").read_text(encoding="utf-8"))


def test_working_copies_point_at_the_session_and_are_never_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run(["git", "init", "-q"], check=True)
    path = shutil.copy(SAMPLE, tmp_path / "it's \\1.jsonl")
    copy = lab.working_copies(path.name, {}) / "05_window_explorer.ipynb"
    assert saved_values(copy)["session"] == str(path)
    copy.write_text("my work")
    assert lab.working_copies(path.name, {}) == copy.parent != lab.working_copies(None, {})
    assert copy.read_text() == "my work"
    assert saved_values(copy.with_name("10_buried_signal.ipynb"))["paths"] is None
    assert saved_values(lab.working_copies(path.name, {"repo": "shop"}) / copy.name)["repo"] == "shop"
    assert b"lab" not in subprocess.check_output(["git", "status", "--short"])


def test_the_labs_kernel_starts_where_the_user_did(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JUPYTER_PATH", "")
    started = []
    monkeypatch.setattr(os, "execv", lambda _, words: started.extend(words))
    assert main(["lab", "--options=--no-browser"]) == 0
    assert started[-2:] == ["--LabApp.default_url=/lab/tree/lab/sample/start_here.ipynb", "--no-browser"]
    path = own_notebook(tmp_path / "lab/sample/mine.ipynb", "open('typed.txt', 'w').close()")
    subprocess.run([sys.executable, "-m", "papermill", "-k", "python3", "--cwd", "lab/sample", path, path], check=True)
    assert (tmp_path / "typed.txt").exists()


def test_no_chart_asks_for_its_containers_width_which_freezes_jupyterlab():
    chart = ctxlab.charts.stacked_window(ctxlab.load(SAMPLE))
    assert "container" not in json.dumps(chart._repr_mimebundle_())


def test_the_readmes_findings_are_those_that_notebook_13_computes():
    """nbval holds the stored output equal to a fresh run."""
    outputs = [
        out for cell in nbformat.read(NOTEBOOKS / "13_other_people.ipynb", 4).cells for out in cell.get("outputs", ())
    ]
    (printed,) = [output.text for output in outputs if output.output_type == "stream"]
    found = (ROOT / "README.md").read_text(encoding="utf-8").partition("## What it has found")[2].partition("\n## ")[0]
    assert " ".join(found[found.index("\n- ") :].split()) == " ".join(printed.split())


def test_the_default_sample_has_a_compaction_and_a_step():
    row = ctxlab.load(DEFAULT_SAMPLE).summary()
    assert row["compactions"] and row["plan"]
