"""Redaction hides words and changes no figure."""

import re

import pytest
from polars.testing import assert_frame_equal

import ctxlab
from ctxlab import analysis
from ctxlab.cli import main
from ctxlab.notebook import open_history, open_session
from tests.pages import words
from tests.scripts import Codex, filler
from tests.test_plan import long_codex


def work(name, *commands):
    log = Codex(id=name, cwd=f"/srv/{name}").prompt().edit(f"{name}.js", [], ["x"])
    for command in commands:
        log.run(command, filler(9000)).say(times=3)
    return log


def test_a_redacted_history_has_the_same_findings_and_rows_under_numbers(tmp_path):
    work("shop", "go test ./...", "curl https://shop.invalid", "rg cart").save(tmp_path, "a.jsonl")
    work("blog", "cd web && go test -v", "make lint").save(tmp_path, "b.jsonl")
    plain, hidden = (open_history(str(tmp_path), redact=redact) for redact in (False, True))
    assert plain.findings().height > 3
    assert_frame_equal(hidden.findings()["kind", "tokens", "usd"], plain.findings()["kind", "tokens", "usd"])
    named, numbered = (analysis.offenders(h).filter(kind="command") for h in (plain, hidden))
    assert named.select("name", "sessions").row(0) == ("go test", 2)
    assert sorted(numbered["name"]) == [f"command {n}" for n in range(1, 5)]
    assert sorted(numbered["carried_tokens"]) == sorted(named["carried_tokens"])


@pytest.mark.parametrize(
    ("model", "shown"),
    [
        ("arn:aws:bedrock:us-east-1:111122223333:application-inference-profile/shop", "model 1"),
        ("projects/shop/locations/us/models/claude-opus-4-7", "model 1 (claude-opus-4-7)"),
        ("ft:gpt-5.5:shop::a1", "model 1 (gpt-5.5)"),
        *((name, name) for name in ("anthropic/claude-sonnet-4.5", "us.anthropic.claude-opus-4-1-20250805-v1:0")),
    ],
)
def test_a_model_is_numbered_if_its_name_says_whose_it_is(tmp_path, model, shown):
    s = open_session(Codex().model(model).prompt().say().save(tmp_path), redact=True)
    assert {*s.calls["model"], *s.sessions["model"]} == {shown}


def test_a_search_of_a_redacted_session_is_an_error(tmp_path):
    path = work("shop", "make").save(tmp_path)
    for s in (open_session(path, redact=True), open_history(str(path), redact=True)):
        for ask in (lambda s=s: s.find("word"), s.texts):
            with pytest.raises(ValueError, match="no text to read or search"):
                ask()


def test_a_batch_gives_a_name_one_number_and_keeps_no_path(tmp_path, capsys):
    for name, tokens in (("shop", 1111), ("blog", 2222)):
        work(name).output(tokens).say().save(tmp_path / "client", f"{name}.jsonl")
    out = tmp_path / "out"
    assert (
        main(["report", f"{tmp_path}/client", "--redact", "--keep-notebooks", "--notebooks", "00", "-o", str(out)]) == 0
    )
    assert capsys.readouterr().out.strip() == str(out / "redacted-index.html")
    links = dict(re.findall(r'href="\./([^"]+)">(session \d)<', words(out / "redacted-index.html")))
    assert sorted(links.values()) == ["session 1", "session 2"]
    for page, name in links.items():
        assert re.search(f"project {name[-1]} · .* · {name}<", words(out / page))
    texts = [path.read_text() for path in out.rglob("*.*") if path.is_file()]
    assert len(texts) == 5 and not any(str(tmp_path) in text or "holds transcript text" in text for text in texts)


def test_a_redacted_history_has_a_name_of_its_own(tmp_path, capsys):
    path = work("shop").save(tmp_path)
    assert main(["history", str(path), "--redact", "-o", f"{tmp_path}/"]) == 0
    assert capsys.readouterr().out.strip().endswith("redacted-history.html")


def test_redacted_exports_give_the_same_plan_and_can_be_pooled(tmp_path):
    path = long_codex("private-name").save(tmp_path)
    for name in "ab":
        assert main(["export", str(path), "--redact", "--format", "csv", "-o", str(tmp_path / name)]) == 0
    assert not any(word in file.read_text() for file in (tmp_path / "a").iterdir() for word in ("private", "shop"))
    pooled = ctxlab.read_export(tmp_path / "a", tmp_path / "b")
    assert len(analysis.by_project(pooled)) == 2
    assert ctxlab.plan(pooled)["saved_usd"].sum() == pytest.approx(
        2 * ctxlab.plan(ctxlab.load(path))["saved_usd"].sum()
    )
