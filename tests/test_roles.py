"""Which files that were only read count as supporting, why, and how the model behind that is fitted."""

import json
import sys
from pathlib import Path

import pytest

import ctxlab
from benchmarks import fit_roles
from ctxlab.context.role_weights import WEIGHTS
from ctxlab.context.verdicts import Verdict
from tests.scripts import Codex, source

NOTES = [f"# remark number {n}" for n in range(20)]
MONEY = ["export function roundCents(amount) {"]


def judged(script, folder, path, **options):
    files = script.say().load(folder, **options).files.filter(path=path)
    return files.select("role", "reason", "evidence", "probability").row(-1)


def fixing(path, lines, prompt="Fix it.", edit="roundCents(total);"):
    return Codex().prompt(prompt).read(path, lines).edit("src/cart.js", [], [edit])


def test_a_verdict_has_a_probability_and_a_reason(tmp_path):
    *said, probability = judged(fixing("money.js", MONEY), tmp_path, "money.js")
    assert said == ["supporting", "defines names that the edits use", "defines roundCents"]
    assert 0.5 < probability < 1
    *said, probability = judged(fixing("notes.js", NOTES), tmp_path, "notes.js")
    assert said == ["unrelated", "no link", "no link to the edits"]
    assert 0 < probability < 0.5


def test_a_weak_link_is_stated_and_is_not_enough(tmp_path):
    said = judged(fixing("guide.md", [*NOTES, "See roundCents."]), tmp_path, "guide.md")
    assert said[:3] == ("unrelated", "weak link", "too weak a link: shares roundCents")


def test_a_caller_of_what_the_edits_change_supports_them(tmp_path):
    old, new = "function addItem(cart) {", "function addItem(cart, count) {"
    script = Codex().prompt().read("a.js", [old]).read("view.js", ["addItem(cart);"]).edit("a.js", [old], [new])
    assert judged(script, tmp_path, "view.js")[:3] == ("supporting", "uses names that the edits touch", "uses addItem")


def test_a_read_long_before_the_edit_is_less_likely_to_support_it(tmp_path):
    slow = Codex().prompt().read("money.js", MONEY)
    for _ in range(20):
        slow.run("make")
    slow.edit("src/cart.js", [], ["roundCents(total);"])
    assert judged(slow, tmp_path, "money.js")[3] < judged(fixing("money.js", MONEY), tmp_path, "money.js")[3]


@pytest.mark.parametrize("name", ["pricing", "price-list"])
def test_the_edits_can_name_a_module(tmp_path, name):
    script = fixing(f"{name}.js", NOTES, edit=f"import './{name}';")
    assert judged(script, tmp_path, f"{name}.js")[:3] == (
        "supporting",
        "named in the edits",
        f"the edits mention {name}",
    )


@pytest.mark.parametrize(
    ("path", "prompt", "reason"),
    [
        ("tools/cart.js", "Fix `cart.js`.", "no link"),
        ("tools/cart.js", "Fix src/cart.js.", "no link"),
        ("tools/cart.js", "Do as ./tools/cart.js does.", "named by the user"),
        ("tools/cart.js", "Do as @tools\\cart.js:12 does.", "named by the user"),
        ("tools/sum.js", "Do as /srv/shop/tools/sum.js does.", "named by the user"),
        ("tools/sum.js", "Do as other/sum.js does.", "no link"),
    ],
)
def test_a_mention_counts_only_for_the_file_that_it_means(tmp_path, path, prompt, reason):
    assert judged(fixing(path, NOTES, prompt, "cart.total = 1;"), tmp_path, path)[1] == reason


def test_only_the_models_judgements_have_a_probability(tmp_path):
    script = Codex().prompt().read("AGENTS.md", NOTES).read("a.test.js", NOTES).read("b.js", NOTES)
    script.read("money.js", MONEY).edit("a.js", [], ["x"]).commit().say()
    script.prompt().edit("a.js", [], ["roundCents(1);"]).commit().say().prompt().read("c.js", NOTES).say()
    files = script.load(tmp_path, supporting="b.js").files
    assert files.drop_nulls("probability").select("episode", "path").rows() == [(1, "money.js")]
    assert set(files.filter(files["probability"].is_null())["reason"]) == {
        "instructions",
        "test and subject",
        "set by the user",
        "in the commit",
        "defines names that the edits use",
        "not judged",
    }


@pytest.mark.parametrize("name", ["v1-csv", "v1-parquet"])
def test_an_old_export_opens_with_no_probabilities(name):
    files = ctxlab.read_export(Path(__file__).parent / "exports" / name).files
    assert files["probability"].null_count() == files.height > 0


def example(session, supporting, value):
    return fit_roles.Example("labels", Path(session), supporting, Verdict("", "", "", 0.5, {"shares": value}))


def test_the_score_never_comes_from_the_session_that_was_fitted():
    """Two sessions that disagree: the larger would be judged rightly only by a model that had seen it."""
    larger = [example("a", truth, float(truth)) for truth in (True, False) * 20]
    smaller = [example("b", truth, float(not truth)) for truth in (True, False) * 5]
    assert not fit_roles.cross_validate(larger + smaller).any()
    assert fit_roles.cross_validate(larger + [e._replace(session=Path("c")) for e in larger]).all()


def test_the_script_fits_labelled_transcripts(tmp_path, monkeypatch, capsys):
    labels = []
    for name in "ab":
        script = Codex().prompt().read("notes.js", source(name, 9)).read("money.js", MONEY)
        script.edit("a.js", [], ["roundCents(1);"]).run("git commit -m Fix", "[main abc1234] Fix\n").say()
        (tmp_path / name).mkdir()
        row = {"transcript": str(script.save(tmp_path / name).relative_to(tmp_path)), "sha": "abc1234"}
        roles = {"notes.js": "unrelated", "money.js": "supporting", "unread.js": "unrelated"}
        labels += [row | {"path": path, "role": role} for path, role in roles.items()]
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    monkeypatch.setattr(sys, "argv", ["fit_roles", "--labels", str(tmp_path / "labels.json"), str(tmp_path)])
    fit_roles.main()
    printed = capsys.readouterr().out
    assert "6 files in 2 sessions; balanced accuracy 0.750" in printed
    assert all(f'"{name}": ' in printed for name in WEIGHTS)
