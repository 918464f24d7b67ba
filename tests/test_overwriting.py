"""ctxlab replaces its own output, and nothing else."""

import shutil
from pathlib import Path

import pytest

import ctxlab
from ctxlab.cli import main
from ctxlab.locations import SAMPLE
from tests.scripts import Codex

THEIRS = {
    "manifest.json": '{"name": "my app"}',
    "items.csv": "session_id,price\n1,2\n",
    "calls.parquet": "not even Parquet",
    "index.html": "<!DOCTYPE html><title>Shop</title>I use ctxlab.",
}


@pytest.mark.parametrize("name", THEIRS)
def test_a_file_that_is_not_ours_is_named_and_left(tmp_path, capsys, name):
    (tmp_path / name).write_text(THEIRS[name])
    export = ["export", str(SAMPLE), "--format", "csv" if name.endswith("csv") else "parquet"]
    assert main([*(["report", str(SAMPLE.parent)] if name == "index.html" else export), "-o", str(tmp_path)]) == 2
    assert f"{tmp_path / name}: exists and is not from ctxlab" in capsys.readouterr().err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: THEIRS[name]}


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_an_export_replaces_one_of_this_release_or_an_earlier_one(tmp_path, format):
    folder = shutil.copytree(Path(__file__).parent / f"exports/v1-{format}", tmp_path / "out")
    for name, form in (("a", format), ("b", "csv"), ("c", format)):
        assert (
            main(["export", str(Codex(id=name).prompt().say().save(tmp_path)), "-o", str(folder), "--format", form])
            == 0
        )
        assert ctxlab.read_export(folder).sessions["session_id"].item() == name


def test_a_closing_slash_makes_a_folder_and_a_page_replaces_its_earlier_self(tmp_path):
    for _ in range(2):
        assert main(["report", "--notebooks", "06", "--keep-notebooks", "-o", f"{tmp_path}/out/v1.2/"]) == 0
    assert len(list((tmp_path / "out/v1.2").glob("*.html"))) == 1


def test_a_syntax_error_in_a_prices_file_is_named_with_its_line(tmp_path, capsys):
    (tmp_path / "prices.json").write_text('{\n  "gpt-*": {"input": 3 "output": 15}\n}')
    assert main(["summary", str(SAMPLE), "--prices", str(tmp_path / "prices.json")]) == 2
    assert "prices.json:2: not JSON: Expecting ',' delimiter" in capsys.readouterr().err
