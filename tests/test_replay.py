"""Each policy on a session small enough to work out by hand.

Overhead is 1000 and the prompt 3. A tool call is 10 and its result 1000, so the windows are 1003, 2013, 3023 and
4033. A fresh token costs 10 and a cached one 1.
"""

import pytest

import ctxlab
from ctxlab import policies as p
from tests.scripts import CASES, PRICES, Claude, Codex, source

A = source("a", 60)
FREE = p.Costs()


def three_outputs(limit=100_000):
    return Codex(limit=limit).prompt().output(1000).output(1000).output(1000).say()


def replayed(script, folder, policy, costs=FREE):
    s = script.load(folder, prices=PRICES)
    calls = ctxlab.replay_calls(s, [policy], costs=costs)
    return calls["window_tokens"].to_list(), ctxlab.replay(s, [policy], costs=costs).row(0, named=True)


def cost(*calls):
    return sum(cached + 10 * (tokens - cached) for tokens, cached in calls)


FIRST_THREE = (1003, 0), (2013, 1003), (3023, 2013)


def test_as_recorded(tmp_path):
    windows, row = replayed(three_outputs(), tmp_path, p.AsRecorded())
    assert windows == [1003, 2013, 3023, 4033]
    assert (row["input_tokens"], row["peak_tokens"], row["cost_usd"]) == (
        10_072,
        4033,
        cost(*FIRST_THREE, (4033, 3023)),
    )


def test_drop_oldest_sends_fewer_tokens_and_costs_more(tmp_path):
    """Past 3200, the prompt and the first exchange go, which voids the cache after the overhead."""
    windows, row = replayed(three_outputs(limit=4000), tmp_path, p.DropOldest())
    assert windows == [1003, 2013, 3023, 3020]
    assert row["cost_usd"] == cost(*FIRST_THREE, (3020, 1000)) > cost(*FIRST_THREE, (4033, 3023))


@pytest.mark.parametrize(
    ("policy", "last", "cached"),
    [
        (p.SummariseAt(summary_tokens=100), 1100, 1000),
        (p.SummariseAt(0.9, prompt_tokens=20_000, summary_tokens=100), 1103, 1003),
        (p.SummariseAt(1.0, reserve=500, summary_tokens=100), 1100, 1000),
    ],
)
def test_a_summary_is_a_paid_call_on_the_whole_window(tmp_path, policy, last, cached):
    windows, row = replayed(three_outputs(limit=4000), tmp_path, policy)
    assert windows == [1003, 2013, 3023, last]
    assert row["input_tokens"] == 1003 + 2013 + 3023 + 4033 + last
    assert (row["cost_usd"], row["summaries"]) == (cost(*FIRST_THREE, (4033, 3023), (last, cached)), 1)


def test_openclaw_summarises_all_but_the_tail(tmp_path):
    """The reserve is a quarter of 5000. The last exchange stays; 2023 tokens go, uncached, to the summariser."""
    windows, row = replayed(three_outputs(limit=5000), tmp_path, p.SummaryAndTail(tail_tokens=1500, summary_tokens=100))
    assert windows[-1] == 1000 + 100 + 1010
    assert row["cost_usd"] == cost(*FIRST_THREE, (2023, 0), (2110, 1000))


def test_hermes_keeps_the_head_and_the_tail(tmp_path):
    """The trigger is 3750 and the tail 1125. The head is the prompt and one exchange; 20% of the middle is 202."""
    windows, row = replayed(
        three_outputs(limit=5000), tmp_path, p.HeadAndTail(min_trigger=0, tail_share=0.3, min_summary=50)
    )
    assert windows[-1] == 2013 + 202 + 1010
    assert row["cost_usd"] == cost(*FIRST_THREE, (1010, 0), (3225, 2013))


def test_masking_voids_the_cache_from_the_masked_output(tmp_path):
    windows, row = replayed(three_outputs(), tmp_path, p.MaskOutputs(keep=2))
    assert windows == [1003, 2013, 3023, 3043]
    assert row["cost_usd"] == cost(*FIRST_THREE, (3043, 1013))


def test_capping_keeps_the_cache(tmp_path):
    windows, row = replayed(three_outputs(), tmp_path, p.CapOutputs(200))
    assert windows == [1003, 1213, 1423, 1633]
    assert row["cost_usd"] == cost((1003, 0), (1213, 1003), (1423, 1213), (1633, 1423))


def test_a_duplicate_read_becomes_a_note(tmp_path):
    script = Codex().prompt().read("a.js", A).read("a.js", A).edit("a.js", A[:1], ["x"])
    s = script.load(tmp_path)
    windows, row = replayed(script, tmp_path, p.DropDuplicateReads())
    assert windows[2] == s.calls["input_tokens"][2] - s.spans["tokens"][1] + 20
    assert row["signal_lost_tokens"] == 0


def test_a_new_session_pays_its_overhead_again(tmp_path):
    script = Codex().prompt().output(1000).commit().say().prompt().say()
    calls = ctxlab.replay_calls(script.load(tmp_path, prices=PRICES), [p.NewSessionAtCommit(100)], costs=FREE)
    assert calls.select("window_tokens", "cached_tokens", "cost_usd").row(-1) == (1103, 0, 11_030)


def test_a_checkpoint_comes_at_a_turns_start(tmp_path):
    script = Codex().prompt().output(1000).prompt().output(1000).prompt().say()
    assert replayed(script, tmp_path, p.Checkpoint(2, 100))[0] == [1003, 2016, 1103]


def test_the_hindsight_bound_keeps_only_signal_and_needed_tokens(tmp_path):
    script = Codex().prompt().output(1000).read("a.js", A).edit("a.js", A[:1], ["x"])
    windows, row = replayed(script, tmp_path, p.Hindsight())
    assert windows == [1003, 1003, 1003 + script.load(tmp_path).spans["tokens"].item()]
    assert not row["reachable"]


def test_lines_that_an_edit_needs_are_charged_as_read_again(tmp_path):
    script = Codex().prompt().read("a.js", A).read("b.js", source("b", 60)).output(10).edit("a.js", A[:1], ["x"])
    needed = script.load(tmp_path).spans["tokens"][0]
    windows, row = replayed(script, tmp_path, p.MaskOutputs(keep=1))
    assert row["signal_lost_tokens"] == needed
    assert row["input_tokens"] == sum(windows) + windows[-1] - needed  # the call that asks for them


def test_a_logged_miss_happens_under_every_policy(tmp_path):
    script = Codex().prompt().output(1000).idle(1).output(1000).say()
    assert ctxlab.replay_calls(script.load(tmp_path), [p.CapOutputs(200)], costs=FREE)["cached_tokens"].to_list() == [
        0,
        0,
        1213,
    ]


def test_a_function_is_a_policy_and_policies_can_be_used_again(tmp_path):
    def forget_searches(window):
        window.drop([entry for entry in window.entries if entry.action == "search" and entry.call < window.call])

    s = Codex().prompt().output(1000, "rg x").output(1000).say().load(tmp_path)
    assert ctxlab.replay(s, [forget_searches]).select("policy", "input_tokens").row(0) == (
        "forget_searches",
        1003 + 2013 + 2013,
    )
    masking = p.MaskOutputs(keep=1)
    assert ctxlab.replay(s, [masking, masking])["input_tokens"].to_list() == [1003 + 2013 + 2033] * 2


def test_a_policys_name_follows_its_threshold_and_a_class_stands_for_its_defaults(tmp_path):
    s = three_outputs().output(5000).say().load(tmp_path)
    results = ctxlab.replay(s, [p.SummariseAt(), p.SummariseAt(share=0.2), p.CapOutputs, p.CapOutputs()], costs=FREE)
    assert results["policy"].to_list() == ["summarise_at_80", "summarise_at_20", "cap_outputs", "cap_outputs (2)"]
    assert results["input_tokens"][2] == results["input_tokens"][3] < results["input_tokens"][0]


def test_a_compaction_is_charged_what_it_leaves_what_is_read_again_and_the_calls_for_that(tmp_path):
    costs = p.Costs(compaction_calls=2, compaction_tokens=600, left_tokens=500)
    windows, row = replayed(three_outputs(), tmp_path, p.CompactAt(4000, summary_tokens=100), costs)
    assert windows[-1] == 1000 + 500 + 600
    assert row["cost_usd"] == cost(*FIRST_THREE, (4033, 3023), (1800, 1800), (1800, 1800), (2100, 1000))


def test_a_restart_never_reads_more_again_than_it_dropped(tmp_path):
    script = Codex().prompt().output(1000).commit().say().prompt().say()
    windows, _ = replayed(script, tmp_path, p.NewSessionAtCommit(100), p.Costs(restart_calls=9, restart_tokens=50_000))
    assert windows == script.load(tmp_path).calls["input_tokens"].to_list()


def test_every_policy_that_changes_the_window_gets_a_range(tmp_path):
    s = three_outputs().say(times=9).load(tmp_path)
    same, *changed = ctxlab.replay(s, [p.AsRecorded(), p.CapOutputs(200), p.CompactAt(3000, 100)]).to_dicts()
    assert same["cost_usd_low"] == same["cost_usd"] == same["cost_usd_high"]
    assert all(row["cost_usd_low"] < row["cost_usd"] < row["cost_usd_high"] for row in changed)


def test_a_cut_saves_no_more_than_was_cut(tmp_path):
    script = Codex().prompt().output(1000)
    script.window += 50_000  # growth that no item explains
    s = script.say(times=3).load(tmp_path)
    assert (
        ctxlab.replay(s, [p.CapOutputs(200)], costs=FREE)["input_tokens"].item()
        == s.calls["input_tokens"].sum() - 3 * 800
    )


def test_an_agents_limit_touches_only_its_tools_and_some_is_fetched_back(tmp_path):
    script = Codex().prompt().output(1000).say()
    assert replayed(script, tmp_path, p.LimitOutputs(500, 100, ("Bash",)))[0] == [1003, 2013]
    assert replayed(script, tmp_path, p.LimitOutputs(500, 100))[0] == [1003, 1113]
    assert replayed(script, tmp_path, p.LimitOutputs(500, 100), p.Costs(fetched_back=0.5))[0] == [1003, 1563]


def test_the_hours_cache_is_charged_its_dearer_writes(tmp_path):
    """After ten minutes, 1000 tokens are read at 1 and not written again at 12. Every write then costs 20."""
    log = Claude().prompt().answer(0, cache_creation_input_tokens=1000)
    log.start += 600
    log.prompt().answer(0, cache_creation_input_tokens=1100)
    log.prompt().answer(0, cache_creation_input_tokens=100, cache_read_input_tokens=1100)
    s = log.load(tmp_path, prices={"*": PRICES["*"] | {"cache_write": 12e6, "cache_write_1h": 20e6}})
    costs = ctxlab.replay(s, [p.AsRecorded(), p.HourCache()], costs=FREE)["cost_usd"].to_list()
    assert costs == [12 * (1000 + 1100 + 100) + 1100, 20 * (1000 + 100 + 100) + 1000 + 1100]


def test_the_hours_cache_does_not_cure_a_miss_with_another_logged_cause(tmp_path):
    log = Claude().prompt().answer(0, cache_creation_input_tokens=1000)
    log.start += 600
    log.prompt().answer(0, cache_creation_input_tokens=1100)
    log.records[-1]["message"]["diagnostics"] = {"cache_miss_reason": {"type": "system_changed"}}
    assert ctxlab.replay_calls(log.load(tmp_path), [p.HourCache()], costs=FREE)["cached_tokens"].to_list() == [0, 0]


def test_another_model_has_another_cache_even_for_an_hour(tmp_path):
    log = Claude().prompt().answer(0, cache_creation_input_tokens=1000)
    log.start += 600
    log.prompt().answer(0, cache_creation_input_tokens=1100).records[-1]["message"]["model"] = "claude-opus-4-8"
    assert ctxlab.replay_calls(log.load(tmp_path), [p.HourCache()], costs=FREE)["cached_tokens"].to_list() == [0, 0]


@pytest.mark.parametrize(("minutes", "last"), [(59, 2018), (61, 1103)])
def test_only_a_long_pause_starts_a_new_session(tmp_path, minutes, last):
    script = Codex().prompt().output(1000).say().idle(minutes).prompt().say()
    assert replayed(script, tmp_path, p.NewSessionAfterPause(3600, 1500, 100))[0][-1] == last
    assert replayed(script, tmp_path, p.FollowStatus(None, 1500, handoff_tokens=100))[0][-1] == last


def test_a_user_can_compact_only_at_a_prompt(tmp_path):
    script = Codex().prompt().output(1000).say().prompt().say()
    assert replayed(script, tmp_path, p.CompactAt(1500, 100))[0] == [1003, 1100, 1105]
    assert replayed(script, tmp_path, p.CompactAt(1500, 100, by_hand=True))[0] == [1003, 2013, 1103]
    assert replayed(script, tmp_path, p.FollowStatus(1500, summary_tokens=100))[0] == [1003, 2013, 1103]


def test_a_trigger_takes_the_place_of_the_logs_automatic_compaction(tmp_path):
    script = Codex(limit=3300).prompt().output(1000).output(1000).compact().output(1000).say()
    windows, row = replayed(script, tmp_path, p.CompactAt(5000))
    assert (windows, row["summaries"]) == ([1003, 2013, 3023, 4033], 0)


def test_subagents_are_replayed_too():
    s = ctxlab.load(CASES / "claude/workflow/session.jsonl")
    assert s.calls["thread"].n_unique() > 1
    assert ctxlab.replay(s, [p.AsRecorded()])["input_tokens"].item() == s.calls["input_tokens"].sum()
