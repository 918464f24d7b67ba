"""Episodes, roles, labels and sizes on sessions small enough to follow."""

import subprocess

import polars as pl
import pytest

import ctxlab
from ctxlab import analysis
from ctxlab.analysis.cache_misses import IDLE, cache_misses
from ctxlab.context.tokens import count_tokens
from tests.scripts import PRICES, Claude, Codex, assert_adds_up, filler, labels_at, source, text_of

A, B = source("a", 30), source("b", 20)


def roles(s, episode=1):
    return dict(s.files.filter(episode=episode).select("path", "role").rows())


def worked():
    return Codex().prompt().read("a.js", A).edit("a.js", A[:1], ["let fixed = 1;"])


def test_an_episode_takes_in_the_rest_of_its_turn_until_work_starts_again(tmp_path):
    s = worked().commit().run("git push").read("b.js", B).say().load(tmp_path)
    assert s.calls["episode"].to_list() == [1, 1, 1, 1, 2, 2]
    assert s.episodes["committed"].to_list() == [True, False]
    assert "task" in labels_at(s, 6)


def test_commits_with_no_read_or_edit_between_share_an_episode(tmp_path):
    s = worked().commit().say().prompt().run("rg x").commit().say().load(tmp_path)
    assert s.commits["episode"].to_list() == [1, 1]


def test_with_no_edits_signal_is_unknown_not_zero(tmp_path):
    s = Codex().prompt().read("a.js", A).say().load(tmp_path)
    assert s.episodes.select("signal_tokens", "strict_ratio", "density").row(0) == (None, None, None)
    assert (s.summary()["density"], s.summary()["signal_coverage"]) == (None, 0)
    assert analysis.savings(s, [0.5]).is_empty()


def test_a_second_copy_is_a_duplicate_until_the_first_leaves(tmp_path):
    s = (
        Codex()
        .prompt()
        .read("a.js", A)
        .read("a.js", A)
        .say()
        .compact()
        .read("a.js", A)
        .edit("a.js", [], ["x"], A[:1])
        .load(tmp_path)
    )
    assert labels_at(s, 3)["duplicate"] == labels_at(s, 3)["direct"] == labels_at(s, 5)["direct"]
    assert "duplicate" not in labels_at(s, 5)
    assert s.spans.select("duplicate_lines", "held_lines", "rediscovered_lines").rows() == [
        (0, 0, 0),
        (30, 30, 0),
        (30, 0, 30),
    ]


def test_overwritten_lines_are_signal_only_until_the_edit(tmp_path):
    s = Codex().prompt().read("a.js", A).edit("a.js", A[:10], ["let fixed = 1;"]).say().load(tmp_path)
    assert "abandoned" not in labels_at(s, 2)
    assert labels_at(s, 3)["abandoned"] == pytest.approx(2 * count_tokens(text_of(A[:10])), rel=0.3)
    assert s.episodes["signal_lines"].item() == 21


def test_an_earlier_episodes_read_is_signal_only_if_this_one_needs_it(tmp_path):
    script = Codex().prompt().read("a.js", A).read("b.js", B).edit("a.js", A[:1], ["x"]).commit().say()
    s = script.prompt().edit("b.js", B[:1], ["y"]).say().load(tmp_path)
    assert roles(s, 1) == {"a.js": "direct", "b.js": "unrelated"}
    assert labels_at(s, 6)["direct"] == labels_at(s, 5)["unrelated"]
    assert labels_at(s, 6)["previous_episode"] > labels_at(s, 5)["direct"]


@pytest.mark.parametrize(
    ("path", "lines", "prompt", "reason"),
    [
        ("money.js", ["export function roundCents(x) {"], "Fix.", "defines names that the edits use"),
        ("a.test.js", B, "Fix.", "test and subject"),
        ("view.js", ["import { total } from './a';"], "Fix.", "imports a changed file"),
        ("b.js", B, "Do as b.js does.", "named by the user"),
        ("b.js", B, "Do as lib.js does.", "no link"),
        ("door.js", ["function close() {"], "Fix.", "no link"),
    ],
)
def test_evidence_for_supporting_files(tmp_path, path, lines, prompt, reason):
    s = Codex().prompt(prompt).read(path, lines).edit("a.js", [], ["roundCents(file.close());"]).say().load(tmp_path)
    assert s.files.filter(path=path).select("role", "reason").row(0) == (
        "unrelated" if reason == "no link" else "supporting",
        reason,
    )


def test_overrides_move_the_figure_within_its_range(tmp_path):
    script = Codex().prompt().read("lib/b.js", B).read("a.js", A).edit("a.js", A[:1], ["x"]).say()
    rule, overruled = script.load(tmp_path).summary(), script.load(tmp_path, supporting="lib/*").summary()
    assert rule["density_low"] == rule["density"] < rule["density_high"] == overruled["density"]
    assert roles(script.load(tmp_path, unrelated=["*"]))["a.js"] == "direct"


def test_the_working_directorys_repository_catches_a_scripts_edit(tmp_path):
    repo = tmp_path / "repo"
    repo.mkdir()
    (repo / "b.js").write_text(text_of(B))
    git = ["git", "-C", repo, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Fix it"]):
        subprocess.run([*git, *arguments], check=True)
    sha = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    script = Codex(cwd=str(repo)).prompt().read("b.js", B).edit("a.js", [], ["x"]).run("./codemod")
    before = sorted((path, path.stat().st_mtime_ns) for path in repo.rglob("*"))
    s = script.run("git commit -am 'Fix it'", f"[main {sha[:7]}] Fix it\n").say().load(tmp_path)
    assert roles(s) == {"b.js": "direct", "a.js": "abandoned"}
    assert sorted((path, path.stat().st_mtime_ns) for path in repo.rglob("*")) == before
    with pytest.raises(ctxlab.TranscriptError, match="not a git bundle"):
        script.load(tmp_path, repo=repo / "b.js")


def test_growth_that_nothing_explains_is_unattributed(tmp_path):
    script = Codex().prompt().output(100)
    script.window += 700
    s = script.say().load(tmp_path)
    assert labels_at(s, 2) == {"overhead": 1000, "task": 3, "diagnostic": 100, "narration": 10, "unattributed": 700}


def test_an_unmarked_fall_evicts_the_oldest_outputs(tmp_path):
    script = Codex().prompt().output(500).output(600).output(50)
    script.window -= 500
    s = script.say().load(tmp_path)
    assert s.compactions.select("call", "kind", "lost_tokens").rows() == [(4, "unmarked", 500)]
    assert s.window(call=4).filter(kind="tool_output")["tokens"].to_list() == [600, 50]


def test_items_that_exceed_the_window_shrink_and_the_excess_is_reported(tmp_path):
    script = Codex().prompt().output(500)
    script.window -= 200
    s = script.say().load(tmp_path)
    assert s.calls["overshoot_tokens"].to_list() == [0, 200]
    assert_adds_up(s)


def test_the_scale_and_the_constant_are_fitted_to_growth(tmp_path):
    script, window = Claude().prompt(), 5000
    for size in (20, 900, 30, 400, 10, 2000, 50, 700):
        script.tool(window, "Bash", {"command": "make"}, filler(size))
        window += 40 + round(1.4 * size) + 25
    s = script.answer(window).load(tmp_path)
    assert s.threads["token_scale"].item() == pytest.approx(1.4, abs=0.01)
    assert s.summary()["unexplained_share"] < 0.003


def test_a_placeholder_output_is_estimated_and_says_so(tmp_path):
    s = Claude().prompt().answer(5000, {"type": "text", "text": filler(900)}, output=1, stop=None).load(tmp_path)
    assert s.calls.select("output_tokens", "output_tokens_estimated", "usage").row(0) == (1, 900, "partial")


def test_cache_misses_get_their_cause_and_cost(tmp_path):
    script = Codex(5000).prompt().output(10).idle(25 * 60).output(10).model("gpt-5.4").output(10).compact().say().say()
    misses = cache_misses(script.load(tmp_path, prices=PRICES))
    assert misses["cause"].to_list() == [IDLE, "model switch", "changed prefix"]
    assert misses.select("missed_tokens", "extra_usd").row(0) == (5003, 5003 * 9)


def test_savings_both_ways(tmp_path):
    s = worked().output(5000).say(times=3).load(tmp_path, prices=PRICES)
    total, row = s.calls["input_tokens"].sum(), s.summary()
    theirs, ours = analysis.savings(s, [0.9]).iter_rows(named=True)
    assert theirs["saved_tokens"] == pytest.approx(total * (1 - row["strict_ratio"] / 0.9))
    assert ours["saved_tokens"] == s.composition.filter(pl.col("label").is_in(analysis.NOISE))["tokens"].sum()


def test_a_codex_subagent_is_a_thread_of_its_parent(tmp_path):
    child = "019e0000-0000-7000-8000-000000000002"
    Codex(2000, id=child, parent_thread_id="thread-1").prompt().output(300).say().save(tmp_path, "child.jsonl")
    script = Codex().prompt().tool("spawn_agent", {}, f'{{"agent_id":"{child}"}}').say()
    s = script.prompt(f"<subagent_notification>{child}{filler(50)}").say().load(tmp_path)
    assert s.threads.select("thread", "parent_turn").row(1) == (child, 1)
    assert s.calls.filter(thread=child)["input_tokens"].sum() == 2003 + 2313
    assert 50 < s.items.filter(subagent=child)["tokens"].item() < 90
    assert s.turns["thread"].to_list() == ["main", child]


def test_an_mcp_servers_calls_and_outputs_are_totalled(tmp_path):
    s = Codex().prompt().tool("mcp__tracker__get_issue", {}, filler(300), tokens=10).say(times=2).load(tmp_path)
    assert s.items.filter(server="tracker")["carried_tokens"].to_list() == [20, 600]


def test_prices_can_be_overridden_and_bad_ones_are_refused(tmp_path):
    script = Codex().model("local-model").prompt().say()
    assert script.load(tmp_path).summary()["cost_usd"] is None
    assert script.load(tmp_path, prices={"local-*": {"input": 2, "output": 0}}).summary()["cost_usd"] == 1003 * 2e-6
    with pytest.raises(ctxlab.TranscriptError, match="needs input and output"):
        script.load(tmp_path, prices={"local-model": {"inptu": 2}})


def test_a_long_context_tier_prices_the_whole_call(tmp_path):
    """Claude Sonnet 4.5 lists $3 for input and $15 for output, and $6 and $22.50 above 200,000 tokens."""
    s = Claude().prompt().answer(200_000, output=1000).prompt().answer(200_001, output=1000).load(tmp_path)
    assert s.calls["cost_usd"].to_list() == pytest.approx([0.6 + 0.015, 1.200006 + 0.0225])
    assert ctxlab.replay(s)["cost_usd"][0] > 0.6 + 0.015 + 0.0225


@pytest.mark.parametrize(("minutes", "cause"), [(50, "not shown by the log"), (70, IDLE)])
def test_a_one_hour_cache_outlives_a_shorter_pause(tmp_path, minutes, cause):
    script = Claude().prompt().answer(0, written_1h=9000)
    script.start += 60 * minutes
    assert analysis.cache_misses(script.prompt().answer(0, written_1h=9013).load(tmp_path))["cause"].item() == cause


def test_each_option_has_its_own_cache_entry(tmp_path):
    script = Codex().prompt("Do as b.js does.").read("b.js", B).read("a.js", A).edit("a.js", A[:1], ["x"]).say()
    path = script.save(tmp_path)
    found = [roles(ctxlab.load(path, **option))["b.js"] for option in ({"supporting": "b.js"}, {})]
    found.append(roles(ctxlab.load(path, supporting="b.js", unrelated="b.js"))["b.js"])
    assert found == ["supporting", "supporting", "unrelated"]


def test_pandas_is_a_call_away(tmp_path):
    assert list(worked().load(tmp_path).to_pandas("calls")["call"]) == [1, 2]
