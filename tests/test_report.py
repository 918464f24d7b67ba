"""The page, in Chromium where it matters."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

import ctxlab
from ctxlab import notebook
from ctxlab.cli import main
from ctxlab.locations import IN_REPORT, ROOT, SAMPLE
from tests import stores
from tests.pages import report, visit, words
from tests.scripts import CASES, RECORDINGS, Claude, Codex


def test_the_charts_draw_with_no_request(browser, sample):
    page, trouble = visit(browser, sample)
    assert page.locator(".chart").count() >= 8
    assert page.locator(".chart .role-mark path").count() > 500
    assert page.locator("nav a").count() == page.locator("section").count() == 8
    assert "open_session" not in page.content()
    assert trouble == []


def test_picking_a_call_shows_its_items(browser, sample):
    page, s = visit(browser, sample)[0], ctxlab.load(SAMPLE)
    explorer = page.locator("ctxlab-explorer")
    explorer.locator("input[name=call]").fill("3")
    assert explorer.locator("tbody td:nth-child(2)").all_inner_texts() == [f"{n:,}" for n in s.window(call=3)["tokens"]]
    explorer.locator("tbody tr", has_text="cat shop/money.py").last.click()
    assert "def to_money(value):" in explorer.locator("pre").inner_text()
    assert (
        f"line {s.items.filter(kind='tool_output', title='cat shop/money.py')['line'].item()} "
        in explorer.locator(".source").inner_text()
    )
    explorer.locator("select").select_option(label="10")
    assert explorer.locator(".heading").inner_text().startswith("Call 49, turn 10: a reported 25,741 tokens")


@pytest.mark.parametrize("policy", ["as written", "removed"])
def test_none_of_a_transcripts_text_runs(browser, tmp_path, policy):
    path = report(tmp_path, CASES / "claude/odd-text.jsonl")
    if policy == "removed":  # the escaping must hold by itself, as it has to in JupyterLab
        path.write_text(re.sub("<meta http-equiv[^>]*>", "", path.read_text(encoding="utf-8")), encoding="utf-8")
    page, trouble = visit(browser, path)
    for row in page.locator("ctxlab-explorer tbody tr").all():
        row.click()
    for mark in page.locator(".chart .role-mark path").all():
        mark.dispatch_event("pointermove")
    assert page.title() == "ctxlab: session"
    assert (page.locator("img").count(), trouble) == (0, [])
    assert "<img src=x onerror=" in page.locator("main").inner_text()


def test_a_redacted_page_has_the_figures_and_none_of_the_words(tmp_path, sample):
    s, truth = ctxlab.load(SAMPLE), json.loads(SAMPLE.with_name("truth.json").read_bytes())
    outputs = s.texts(s.items.filter(kind="tool_output"))["text"]
    lines = {line.strip() for text in outputs for line in text.split("\n") if len(line.strip()) > 24}
    named = {*truth["prompts"], *s.files["path"], *s.commits["subject"], *s.commits["sha"], s.summary()["session_id"]}
    private = (
        named | lines | {*s.items["title"].drop_nulls(), truth["cwd"], str(ROOT), "pricing", "coupon", "session.jsonl"}
    )
    whole, shared = words(sample), words(report(tmp_path, SAMPLE, "--redact"))
    assert [text for text in named if text not in whole] == []
    assert [text for text in private if text in shared] == []
    figures = r"\$[\d.,]+\d|[\d.]+[KM] tokens"
    assert set(re.findall(figures, shared)) == set(
        re.findall(figures, re.sub("data-view='.*?'></", "", whole, flags=re.S))
    )


SPARSE = {
    "one call": (lambda folder: Claude().prompt().answer(9).save(folder), "With a single call"),
    "no edit": (lambda folder: Codex().prompt().output(50).say().prompt().save(folder), "Signal is unknown"),
    "no commit": (lambda folder: Codex().edit("a.js", [], ["x"]).save(folder), "No commit shows in the log"),
    "no usage": (lambda folder: stores.transcript(folder / "chat.jsonl"), "no usage for 3 of 3 calls"),
    "no price": (lambda _: RECORDINGS["hermes"], "to a model with no known price"),
}


@pytest.mark.parametrize("lack", SPARSE)
def test_a_sparse_session_gets_a_report_that_says_what_is_unknown(tmp_path, lack):
    make, sentence = SPARSE[lack]
    text = words(report(tmp_path, make(tmp_path)))
    assert sentence in text
    assert not re.search(r"\b(nan|NaN|None%|inf)\b", text)


def test_a_batch_has_an_index_and_survives_a_bad_file(tmp_path, capsys):
    for name in ("one", "two"):
        Codex(id=name).prompt("<b>Hi").say().save(tmp_path / "in", f"{name}.jsonl")
    (tmp_path / "in/bad.jsonl").write_text("nonsense")
    assert main(["report", f"{tmp_path}/in/*.jsonl", "-o", str(tmp_path / "out"), "--notebooks", "01"]) == 0
    index = (tmp_path / "out/index.html").read_text()
    links = set(re.findall(r'href="\./([^"#]+)', index))
    assert len(links) == 2 and all((tmp_path / "out" / link).exists() for link in links)
    assert "bad.jsonl" in index and "<b>Hi" not in index and "bad.jsonl" in capsys.readouterr().err


def test_a_report_shows_one_state_of_a_growing_transcript(tmp_path, monkeypatch):
    script = Codex().prompt("Begin").run("ls")
    path = script.save(tmp_path)
    monkeypatch.setenv(IN_REPORT, "1")
    assert notebook.open_session(path).turns.height == 1
    assert script.prompt("Go on").run("ls").save(tmp_path) == path
    assert (notebook.open_session(path).turns.height, ctxlab.load(path).turns.height) == (1, 2)
    assert notebook.open_session(path, redact=True).turns["prompt"][0] != "Begin"


def test_the_history_page(tmp_path):
    assert (
        main(["history", str(CASES / "codex"), "-o", str(tmp_path / "all.html"), "--params", "since=2020-01-01"]) == 0
    )
    text = words(tmp_path / "all.html")
    assert (
        text.index("Only sessions since 2020-01-01") < text.index("Where the money went") < text.index("What to change")
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--notebooks", "42"], "no notebook 42"),
        (["--params", "tagret=1"], "parameter tagret"),
        (["--notebooks", "04", "--params", "target=50"], "at most 1"),
    ],
)
def test_bad_choices_get_one_line(tmp_path, capsys, arguments, cause):
    assert main(["report", "-o", str(tmp_path), *arguments]) == 2
    error = capsys.readouterr().err
    assert cause in error and error.count("\n") == 1


def test_a_report_never_replaces_a_transcript(tmp_path):
    path = Codex().prompt().say().save(tmp_path)
    before = path.read_bytes()
    assert main(["report", str(path), "-o", str(path)]) == 2
    assert path.read_bytes() == before


def test_make_passes_any_path_and_its_choices_on(tmp_path):
    path = shutil.copy(SAMPLE, tmp_path / "我的 [1] $HOME $(x) `y` 'z' \"q\" #%.jsonl")
    choices = [f"SESSION={path}", "NOTEBOOKS=01 04", "PARAMS=target=0.3", f"OUT={tmp_path}/a page.html"]
    subprocess.run(
        ["make", "-C", ROOT, "report", f"VENV={sys.prefix}", "READY=Makefile", "-o", "Makefile", *choices], check=True
    )
    text = words(tmp_path / "a page.html")
    assert "At 30% signal" in text and text.count("<section") == 2


def test_changing_a_formula_makes_nbval_fail(tmp_path):
    for part in ("ctxlab", "notebooks", "data/stories"):
        shutil.copytree(ROOT / part, tmp_path / part)
    usage = tmp_path / "ctxlab/analysis/bill.py"
    usage.write_text(usage.read_text().replace('pl.col("input_tokens") - cached - written', 'pl.col("input_tokens")'))
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "notebooks/01_input_share.ipynb"]
    run = subprocess.run(
        command,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert re.search(r"\b[12] failed, \d+ passed", run.stdout) and "Cell outputs differ" in run.stdout
