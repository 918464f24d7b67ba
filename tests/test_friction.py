"""Signs that the work went wrong, a fact's way through the window, and the rates."""

import html

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import ctxlab
from ctxlab import analysis, notebook
from ctxlab.cli import main
from ctxlab.locations import ROOT
from tests.scripts import Claude, Codex, source, text_of
from tools.buried_story import RULE, story

STORY = ROOT / "data/stories/buried-rule.jsonl"
LINES = source("cart", 30)
REJECTED = "The user doesn't want to proceed with this tool use. The tool use was rejected."
EDIT = {"file_path": "/srv/shop/a.js", "old_string": "a", "new_string": "b"}


def signs(s):
    return s.friction.select("kind", "call").rows()


def grep(path, lines):
    return text_of(f"{path}:{n}:{line}" for n, line in enumerate(lines, 1))


def test_one_key_press_is_one_sign(tmp_path):
    s = Claude().prompt().tool(100, "Edit", EDIT, REJECTED, failed=True)
    s.prompt("[Request interrupted by user for tool use]").prompt().answer(300)
    s.prompt("[Request interrupted by user]").prompt().tool(400, "Edit", EDIT, "String not found", failed=True)
    assert signs(s.load(tmp_path)) == [("rejection", 1), ("interruption", 2), ("failed_edit", 3)]
    s = Codex().prompt().tool("exec_command", {"cmd": "make"}, "aborted by user after 5.1s")
    s.prompt("<turn_aborted>\nThe user interrupted.").prompt().say().prompt("<turn_aborted>\nAgain.").prompt()
    s.tool("exec_command", {"cmd": "rm x"}, "exec command rejected by user")
    assert signs(s.load(tmp_path)) == [("interruption", 1), ("interruption", 2), ("rejection", 3)]


def test_a_file_that_quotes_a_rejection_is_none(tmp_path):
    assert signs(Claude().prompt().tool(100, "Bash", {"command": "./show"}, REJECTED).load(tmp_path)) == []


def test_a_rewind_names_the_prompt_that_was_taken_back(tmp_path):
    s = Codex().prompt().say().prompt("Use a float.").say(times=2)
    s = s.record("event_msg", type="thread_rolled_back", num_turns=1).prompt().say().load(tmp_path)
    assert s.friction.select("kind", "call", "evidence").rows() == [("rewind", 3, "Use a float.")]


def test_a_command_fails_again_only_with_no_success_between(tmp_path):
    s = Codex().prompt()
    for command, code in [("make", 2), ("make x", 2), ("make", 2), ("make", 0), ("make", 2), ("make", 1)]:
        s.run(command, "said something", code)
    s.run("pgrep server", "", 1).run("pgrep server", "", 1)
    assert signs(s.load(tmp_path)) == [("repeated_failure", 3), ("repeated_failure", 6)]


def test_undone_edits_are_one_sign(tmp_path):
    s = Codex().prompt().read("a.js", LINES).edit("a.js", LINES[3:4], ["x"]).edit("a.js", ["x"], LINES[3:4])
    assert signs(s.load(tmp_path)) == [("reverted_edit", 2)]


def test_a_search_is_held_by_the_same_file_while_it_is_in_the_window(tmp_path):
    s = Codex().prompt().read("a.js", LINES[:10]).run("rg let", grep("a.js", LINES[:5]))
    s.run("rg let", grep("b.js", LINES[:5])).run("rg let", grep("a.js", LINES[5:15]))
    s.run("rg let", grep("b.js", LINES[:5])).compact().prompt().run("rg let", grep("a.js", LINES[:5]))
    s = s.run("rg x", "No matches were found").run("rg y", "No matches were found").say().load(tmp_path)
    found = s.items.drop_nulls("result_lines").select("held_lines", "result_lines").rows()
    assert found == [(5, 5), (0, 5), (5, 10), (5, 5), (0, 5), (0, 0), (0, 0)]
    assert signs(s) == [("held_search", 2), ("held_search", 5)]


def test_a_search_is_not_held_by_a_read_beside_it(tmp_path):
    command = "sed -n '1,5p' a.js; echo ---; rg let"
    s = Codex().prompt().run(command, f"{text_of(LINES[:5])}---\n{grep('a.js', LINES[:5])}").say().load(tmp_path)
    assert s.items.drop_nulls("result_lines").select("held_lines", "result_lines").rows() == [(0, 5)]


def test_a_correction_is_a_masked_guess_that_the_user_can_replace(tmp_path):
    script = Codex().prompt("No, falsch.").say().prompt("No, use token=abcdefgh12345.").say()
    s = script.prompt("x " * 200 + "Das ist falsch.").say().load(tmp_path)
    assert s.friction.select("call", "evidence", "guessed").rows() == [(1, "No, use token=[masked].", True)]
    theirs = analysis.friction(s, lambda text: "falsch" in text)
    assert (theirs.schema, theirs.select("kind", "call").rows()) == (s.friction.schema, [("correction", 2)])
    assert analysis.friction(s, lambda text: "token" in text).equals(s.friction)
    hidden = notebook.open_session(tmp_path / "session.jsonl", redact=True)
    assert hidden.friction["evidence"].to_list() == [None]
    with pytest.raises(ValueError, match="no text to read"):
        analysis.friction(hidden, bool)


def test_an_earlier_export_has_no_friction():
    old = ctxlab.read_export(ROOT / "tests/exports/v1-parquet")
    assert old.friction.is_empty() and old.items["held_lines"].is_null().all()


def test_every_sign_of_the_story_has_its_chance():
    s = ctxlab.load(STORY)
    totals = analysis.friction_by_call(s).group_by("kind").agg(pl.col("signs", "chances").sum())
    assert {kind: (n, of) for kind, n, of in totals.rows() if n} == {
        "repeated_failure": (5, 10),
        "held_search": (1, 1),
        "reverted_edit": (1, 4),
        "correction": (1, 4),
    }
    assert_frame_equal(analysis.friction(ctxlab.load_history(STORY)), s.friction)


def test_the_stored_story_is_the_scripts(tmp_path):
    assert story().save(tmp_path).read_text() == STORY.read_text()


def test_a_rule_is_traced_until_a_compaction_takes_it(tmp_path):
    s = Codex().prompt("Hello. Never use\tfloats (really).").output(500).output(700)
    s = s.prompt("never use floats (really)").output(300).say().compact().prompt().say().load(tmp_path)
    rules = analysis.standing_rules(s)
    assert rules["item"][0] == s.turns["item"][0] and rules["rule"][0].startswith("Never")
    trace = analysis.trace(s, s.find(rules["pattern"][0]))
    assert trace.select("copies", "on_top_tokens").rows() == [(1, 0), (1, 510), (2, 0), (2, 310), (0, None)]
    assert trace["before_tokens"][:2].to_list() == [1000, 1000]


def simulated(effect, seed, sessions=60):
    """The sessions with fuller windows are also the worse ones. `effect` is for each 100K within a session."""
    random, rows = np.random.default_rng(seed), []
    for session, hardness in enumerate(random.uniform(size=sessions)):
        growth = random.uniform(0, 100_000, random.integers(20, 300))
        happened = random.binomial(1, 0.02 + 0.3 * hardness + effect * growth / 100_000)
        columns = {"session_id": str(session), "thread": "main", "kind": "failed_edit", "chances": 1}
        rows.append(pl.DataFrame({"window_tokens": growth + 300_000 * hardness, "signs": happened} | columns))
    return pl.concat(rows)


def intervals(effect):
    slopes = pl.concat(analysis.within_sessions(simulated(effect, n), "window_tokens", [0])[0] for n in range(40))
    return slopes.select(pl.col("slope", "low", "high") * 100_000)


def test_a_planted_effect_is_found():
    found = intervals(0.1)
    assert found["slope"].mean() == pytest.approx(0.1, abs=0.01)
    assert (found["low"] > 0).all()
    assert ((found["low"] < 0.1) & (found["high"] > 0.1)).sum() >= 35
    bands = analysis.within_sessions(simulated(0.4, 0), "window_tokens", [0, 100_000, 300_000])[1]
    assert bands["high"][0] < bands["low"][2]


def test_a_confounder_alone_gives_no_effect():
    by_call = simulated(0, 0)
    assert np.polyfit(by_call["window_tokens"], by_call["signs"], 1)[0] * 100_000 > 0.07  # what pooling would say
    found = intervals(0)
    assert found["slope"].mean() == pytest.approx(0, abs=0.01)
    assert ((found["low"] < 0) & (found["high"] > 0)).sum() >= 35
    bands = analysis.within_sessions(by_call, "window_tokens", [0, 100_000, 300_000])[1]
    assert bands["low"].max() < bands["high"].min()


def test_a_few_sessions_give_no_interval():
    slopes, bands = analysis.within_sessions(simulated(0.3, 0, sessions=9), "window_tokens", [0])
    assert slopes["slope"][0] > 0 and slopes["low"][0] is bands["low"][0] is None


@pytest.mark.parametrize(
    ("options", "said"),
    [([], RULE), (["--redact"], "It entered at call 1"), (["--params", "pattern=absent"], "No window held a match")],
)
def test_notebook_10_tells_the_story(tmp_path, options, said):
    assert main(["report", str(STORY), "--notebooks", "10", "-o", str(tmp_path / "page.html"), *options]) == 0
    page = html.unescape((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert said in page
    assert ("npm test" in page) == ("price as" in page) == ("--redact" not in options)


def test_notebook_10_runs_on_one_bare_call(tmp_path):
    path = Codex().say().save(tmp_path)
    assert main(["report", str(path), "--notebooks", "10", "-o", str(tmp_path / "page.html")]) == 0
    assert "No prompt seems to state a rule" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_shuffling_keeps_what_a_blind_search_would_find_held(tmp_path):
    lines = source("a", 30)
    found = "".join(f"a.js:{n}:{line}\n" for n, line in enumerate(lines[:5], 1))
    s = Codex().prompt().read("a.js", lines).run("rg let", found).say().load(tmp_path)
    rates = dict(analysis.shuffled_searches(s).group_by("kind").agg(pl.mean("signs")).rows())
    assert rates["as logged"] == 1 and 0 < rates["shuffled"] < 1
