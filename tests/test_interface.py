"""The public names: right for one session and for many, and documented."""

import re

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import ctxlab
from ctxlab import analysis, charts, notebook, policies
from ctxlab.cli import main
from ctxlab.locations import ROOT, SAMPLE, SAMPLES
from tests.scripts import PRICES, Codex

POOLED = {
    "bill": (analysis.bill, "tokens"),
    "noise_by_kind": (analysis.noise_by_kind, "tokens"),
    "compare": (lambda s: analysis.compare(s, "model"), "input_tokens"),
    "savings": (lambda s: analysis.savings(s, [1.0]).tail(1), "saved_tokens"),
    "offenders": (analysis.offenders, "carried_tokens"),
}
BY_SESSION = {
    name: function
    for name in analysis.__all__
    if callable(function := getattr(analysis, name))
    and name
    not in (
        *POOLED,
        "known_sum",
        "priced_sum",
        "by_project",
        "article_figures",
        "latency",
        "standing_rules",
        "trace",
        "within_sessions",
        "friction",
        "associations",
        "paired",
        "follow_up",
        "project_names",
    )
} | {
    "replay": lambda s: ctxlab.replay(s, costs=policies.Costs(2, 2000)),
    "replay_calls": lambda s: ctxlab.replay_calls(s, [policies.CapOutputs()]),
}


@pytest.fixture(scope="module")
def h():
    return ctxlab.load_history(SAMPLES, prices=PRICES)


@pytest.mark.parametrize("name", BY_SESSION)
def test_a_history_gives_each_sessions_own_rows(h, name):
    whole = BY_SESSION[name](h)
    assert whole["session_id"].n_unique() > 1
    assert_frame_equal(whole, pl.concat(map(BY_SESSION[name], h)), check_row_order=False)
    assert BY_SESSION[name](ctxlab.load_history(SAMPLES, agent="cursor")).schema == whole.schema


@pytest.mark.parametrize("name", POOLED)
def test_a_pooled_figure_is_the_sum_of_the_sessions(h, name):
    analyse, column = POOLED[name]
    assert analyse(h)[column].sum() == pytest.approx(sum(analyse(s)[column].sum() for s in h))


def test_an_export_is_analysed_as_its_history_is(h, tmp_path):
    assert main(["export", str(SAMPLES), "-o", str(tmp_path)]) == 0
    assert_frame_equal(analysis.labelled_calls(ctxlab.read_export(tmp_path)), analysis.labelled_calls(h))


@pytest.mark.parametrize("view", [charts.stacked_window, lambda s: notebook.explorer(s, 1)])
def test_a_view_of_one_window_refuses_a_history(h, view):
    with pytest.raises(TypeError, match="takes one session"):
        view(h)


def test_texts_come_in_the_order_asked_from_one_pass(monkeypatch):
    from ctxlab.readers import registry

    s, passes, read = ctxlab.load(SAMPLE), [], registry.read
    monkeypatch.setattr(registry, "read", lambda *arguments: passes.append(read(*arguments)))
    whole = s.texts()
    assert (whole["item"].to_list(), len(passes)) == (s.items["item"].to_list(), 1)
    assert s.texts([9, 2, 9], characters=5)["text"].to_list() == [whole["text"][n][:5] for n in (8, 1, 8)]
    with pytest.raises(ValueError, match="no item 9999"):
        s.texts([9999])


def test_find_searches_whole_texts(tmp_path):
    Codex(id="other").prompt("No.").say("A needle!").save(tmp_path, "other.jsonl")
    s = Codex().prompt().run("make", "x" * 5000 + "\nNeedle").say().load(tmp_path)
    assert s.find(r"(?<=\n)Needle").select("kind", "title").rows() == [("tool_output", "make")]
    h = ctxlab.load_history(tmp_path)
    found = h.find(re.compile("needle", re.IGNORECASE)).sort("tokens")
    assert [text[-7:] for text in h.texts(found)["text"]] == ["needle!", "\nNeedle"]
    with pytest.raises(ValueError, match="not a regular expression"):
        s.find("(")
    with pytest.raises(TypeError, match="session_id"):
        h.texts([1])


def cells(shown):
    return re.findall("<td[^>]*>(.*?)</td>", re.sub("</?span>", "", shown.html))


def test_a_columns_format_is_not_guessed_from_part_of_a_word():
    frame = pl.DataFrame({"narration": [765], "duration": [1.5], "density": [0.25], "my_usd": [2.0], "share": [3]})
    assert cells(notebook.table(frame)) == ["765", "1.50", "25.0%", "$2.00", "3"]
    assert cells(notebook.table(pd.DataFrame({"x": [0.5]}), formats={"x": notebook.percent})) == ["50.0%"]


@pytest.mark.parametrize("module", [analysis, charts, notebook])
def test_every_public_name_is_in_the_manual(module):
    manual = (ROOT / "docs/notebooks.md").read_text(encoding="utf-8")
    assert [name for name in module.__all__ if not re.search(rf"`{name}[`(]", manual)] == []
