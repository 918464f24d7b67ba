"""Options as people type them."""

import json

import pytest

import ctxlab
from ctxlab.analysis.outcomes.runs import read_outcomes
from ctxlab.cli import main
from ctxlab.cli.arguments import _assignments
from tests.scripts import Codex, source


@pytest.fixture
def projects(tmp_path):
    remote = {"repository_url": "git@example.test:team/shop.git"}
    places = [("/srv/shop", remote), ("/srv/shop", None), ("/home/a/shop", None), ("/srv/shop2", None)]
    for n, (cwd, git) in enumerate([*places, ("C:\\dev\\blog", None), ("/srv/2026", None)]):
        Codex(1000 + n, cwd, id=str(n), git=git).prompt().say().save(tmp_path, f"{n}.jsonl")
    return tmp_path


@pytest.mark.parametrize(
    ("project", "kept"),
    [
        ("team/shop", "012"),
        ("/srv/shop/", "01"),
        ("sho", "0123"),
        ("C:\\dev\\blog\\", "4"),
        ("…v/blog", "4"),
        (2026, "5"),
    ],
)
def test_a_project_is_found_by_the_name_on_the_page_or_by_its_folder(home, projects, project, kept):
    for _ in ("from outlines", "from the cache"):
        assert "".join(sorted(ctxlab.load_history(projects, project=project).sessions["session_id"])) == kept


@pytest.mark.parametrize("words", [["--project", "absent"], ["--params", "project=2027"], ["--since", "2099-01-01"]])
def test_a_filter_that_matches_nothing_writes_no_page(projects, capsys, words):
    assert main(["history", str(projects), "-o", str(projects / "page.html"), *words]) == 2
    assert "no session matches" in capsys.readouterr().err and not (projects / "page.html").exists()


def guided():
    return Codex().prompt().read("docs/api/guide.md", source("g", 30)).edit("a.js", [], ["x"]).commit()


@pytest.mark.parametrize(
    "glob", ["./docs/*", "docs/", "docs", "docs\\api\\*.md", ".\\docs\\", "/srv/shop/docs/", "**/*.md", "guide.md"]
)
def test_a_glob_may_be_spelt_as_in_a_shell(tmp_path, glob):
    s = guided().load(tmp_path, supporting=[glob])
    assert s.files.filter(path="docs/api/guide.md")["reason"].item() == "set by the user"
    assert s.problems.is_empty()


def test_a_glob_or_a_price_that_matches_nothing_is_reported(tmp_path, capsys):
    prices = {key: {"input": 1, "output": 1} for key in ("gpt-*", "gtp-*")}
    s = guided().load(tmp_path, unrelated=["doc/*"], prices=prices)
    assert [message.partition(": ")[2] for message in s.problems["message"]] == ["doc/*", "gtp-*"]
    (tmp_path / "prices.json").write_text(json.dumps(prices))
    assert main(["history", str(tmp_path), "--prices", str(tmp_path / "prices.json")]) == 0
    assert capsys.readouterr().err == "ctxlab: a key of the prices matches no model: gtp-*\n"


def test_the_most_exact_key_sets_the_price(tmp_path):
    keys = ["*", "gpt-*", "gpt-5.5"]
    for count in (2, 3):
        prices = {key: {"input": 1e6 * (n + 1), "output": 0} for n, key in enumerate(keys[:count])}
        assert Codex(10).say().load(tmp_path, prices=prices).calls["cost_usd"].item() == 10 * count


def test_parameters_keep_their_backslashes_and_text_stays_text():
    typed = r"pattern=\bFAIL\b project=2026 turns=[1,2] target=0.3 repo='C:\my code' turn=None session_id=1e5"
    assert list(_assignments(typed).values()) == [r"\bFAIL\b", "2026", [1, 2], 0.3, r"C:\my code", None, "1e5"]


@pytest.mark.parametrize(
    "text",
    [
        "task;resolved\r\na;true\r\nb;0\r\n",
        "task\tresolved\na\ttrue\nb\t0\n",
        "\ufefftask,,resolved,\na,,true,\nb,,0,\n",
    ],
)
def test_an_outcomes_file_as_a_spreadsheet_saves_it(tmp_path, text):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8", newline="")
    assert sorted(read_outcomes(tmp_path / "a.csv").rows()) == [("a", True), ("b", False)]


def test_a_title_row_is_named_as_the_cause(tmp_path):
    (tmp_path / "a.csv").write_text("Results of June\ntask,resolved\na,true\n")
    with pytest.raises(ValueError, match=r"a\.csv: .* no title row"):
        read_outcomes(tmp_path / "a.csv")


def test_a_history_takes_a_judge_of_corrections(tmp_path):
    for name in ("red", "blue"):
        Codex(id=name).prompt().say().prompt(f"Try {name}.").say().save(tmp_path, f"{name}.jsonl")
    rows = ctxlab.analysis.friction(ctxlab.load_history(tmp_path), lambda text: "blue" in text)
    assert rows.select("session_id", "evidence").rows() == [("blue", "Try blue.")]
