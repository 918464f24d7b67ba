"""The plan: its steps, the values that it says to paste, the costs that it charges, and the follow-up."""

import json
import tomllib

import polars as pl
import pytest

import ctxlab
from ctxlab import analysis, policies
from ctxlab.advice import levers
from ctxlab.advice import plan as planning
from ctxlab.advice.replay.costs import CONTINUED, DEFAULTS, FRESH, Range, fit_costs
from ctxlab.advice.snippets import snippet
from ctxlab.cli import main as command
from ctxlab.readers.registry import AGENTS
from ctxlab.readers.settings import InForce
from tests.scripts import Claude, Codex, filler, source

A = source("a", 40)


def long_codex(name="long", calls=130, overhead=10_000, model="gpt-5.4", day=0, compact_at=None):
    log = Codex(overhead, limit=1_000_000, id=name).model(model).idle(day * 24 * 60).prompt(name)
    for _ in range(calls):
        log.output(2000)
        if compact_at and log.window > compact_at:
            log.compact()
    return log.commit().say()


def long_claude(calls=200, pause=0, step=2000):
    log, last = Claude().prompt(), 0
    for n in range(calls):
        size = 20_000 + n * (step + 40)
        log.start += pause
        cached = 0 if pause else last
        log.tool(0, "Bash", {"command": "make"}, filler(step))
        message = log.records[-2]["message"]
        message["model"], last = "claude-opus-4-8", size
        message["usage"] |= {"cache_read_input_tokens": cached, "cache_creation_input_tokens": size - cached}
    return log


def test_claude_code_is_given_the_value_at_which_it_compacts_at_the_trigger(tmp_path):
    """It compacts 33,000 below the setting, and takes no value under 100,000."""
    step = ctxlab.plan(long_claude().load(tmp_path)).row(0, named=True)
    assert json.loads(step["paste"]) == {"autoCompactWindow": step["trigger_tokens"] + 33_000}
    assert step["trigger_tokens"] >= 100_000
    assert "~/.claude/settings.json" in step["how"]


def test_codex_is_given_the_trigger_itself(tmp_path):
    step = ctxlab.plan(long_codex().load(tmp_path)).row(0, named=True)
    assert tomllib.loads(step["paste"]) == {"model_auto_compact_token_limit": step["trigger_tokens"]}


def at_100k(agent):
    return levers.compaction(agent, 100_000)


@pytest.mark.parametrize(
    ("agent", "make", "paste", "policy"),
    [
        ("claude", at_100k, '{"autoCompactWindow": 133000}', policies.CompactAt(100_000, new_weight=2)),
        ("claude", levers.hour_cache, '{"promptCacheTtl": "1h"}', policies.HourCache()),
        (
            "claude",
            levers.output_limit,
            '{"bashOutputMaxChars": 16000}',
            policies.LimitOutputs(4000, 600, ("Bash", "PowerShell")),
        ),
        ("codex", at_100k, "model_auto_compact_token_limit = 100000", policies.CompactAt(100_000)),
        ("codex", levers.output_limit, "tool_output_token_limit = 3300", policies.LimitOutputs(4000, 4000)),
        ("hermes", at_100k, "/compress", policies.CompactAt(100_000, by_hand=True)),
    ],
)
def test_each_setting_and_its_replay_are_the_pair_that_was_run_on_the_real_agent(agent, make, paste, policy):
    thread = {"thread": "main", "peak": 200_000, "trigger": None, "short_writes": True, "token_scale": 1}
    lever = make(AGENTS[agent])
    assert (lever.typed or snippet(AGENTS[agent].settings_name, lever.changes)) == paste
    assert lever.policy(policies.Costs(), thread | {"outputs": [{"tool": "Bash", "tokens": 9000}]}) == policy


def test_the_one_hour_cache_gets_a_range_though_it_leaves_the_window_alone(tmp_path):
    row = ctxlab.replay(long_claude(calls=10, pause=600).load(tmp_path), [policies.HourCache()]).row(0, named=True)
    assert row["input_tokens_low"] == row["input_tokens_high"]
    assert row["cost_usd_low"] < row["cost_usd"] < row["cost_usd_high"]


def test_the_steps_add_up_to_the_replay_of_them_together(tmp_path):
    s = long_claude(calls=150, pause=600).load(tmp_path)
    steps, costs = ctxlab.plan(s), fit_costs(s).usual
    assert steps["lever"].to_list() == ["hour_cache", "compact_at"]

    def both(window):
        policies.HourCache()(window)
        policies.CompactAt(steps["trigger_tokens"][1], round(costs.summary_tokens), new_weight=2)(window)

    recorded, planned = ctxlab.replay(s, [policies.AsRecorded(), both])["cost_usd"]
    assert steps["saved_usd"].sum() == pytest.approx(recorded - planned)
    assert (
        steps.select((pl.col("saved_usd_low") > 0) & (pl.col("saved_usd") < pl.col("saved_usd_high"))).to_series().all()
    )


def test_the_trigger_leaves_room_for_twice_what_a_compaction_leaves(tmp_path):
    steps = ctxlab.plan(long_codex(calls=250, overhead=90_000).load(tmp_path))
    assert steps["trigger_tokens"][0] >= 2 * 100_000


def test_a_gentler_trigger_is_preferred_to_the_one_that_saves_most(tmp_path):
    s = long_claude(calls=400).load(tmp_path)
    step, best = ctxlab.plan(s).row(0, named=True), ctxlab.trials(s).sort("saved_usd").row(-1, named=True)
    assert step["trigger_tokens"] > best["trigger_tokens"]
    assert 0.7 <= step["saved_usd"] / best["saved_usd"] < 1


def test_a_short_session_has_nothing_worth_changing(tmp_path, capsys):
    path = long_codex(calls=10).save(tmp_path)
    assert ctxlab.load(path).summary()["plan"] == []
    command(["plan", str(path)])
    assert "Nothing is worth changing" in capsys.readouterr().out


def test_an_unpriced_session_is_planned_in_tokens(tmp_path):
    step = ctxlab.plan(long_codex(model="local-model").load(tmp_path)).row(0, named=True)
    assert step["saved_usd"] is None
    assert 0 < step["saved_tokens_low"] < step["saved_tokens"] < step["saved_tokens_high"]


def test_the_command_the_summary_and_the_history_give_one_plan(tmp_path, capsys):
    path = long_codex().save(tmp_path)
    long_codex("short", calls=3).save(tmp_path, "short.jsonl")
    command(["plan", str(tmp_path), "--json"])
    (step,) = json.loads(capsys.readouterr().out)["steps"]
    assert (step["sessions"], step["examples"]) == (1, ["long"])
    assert [step["how"]] == [own["how"] for own in ctxlab.load(path).summary()["plan"]]


@pytest.mark.parametrize(("sessions", "own"), [(7, False), (8, True)])
def test_the_cost_of_a_restart_is_the_users_own_given_enough_cases(tmp_path, sessions, own):
    for n in range(sessions):
        log = Codex(1000 + n, id=str(n)).prompt()
        for _ in range(40):
            log.output(100, "rg cart")
        log.edit("a.js", A[:1], ["x"]).save(tmp_path, f"{n}.jsonl")
    costs = fit_costs(ctxlab.load_history(tmp_path)).usual
    assert costs.restart_calls == (40 if own else DEFAULTS[FRESH, "calls"][1]) - DEFAULTS[CONTINUED, "calls"][1]


@pytest.mark.parametrize(("compact_at", "taken"), [(100_000, "yes"), (None, "no")])
def test_the_follow_up_shows_whether_the_step_was_taken(tmp_path, compact_at, taken):
    for n in range(5):
        long_codex(f"old{n}", 120 + 10 * n, day=n).save(tmp_path, f"old{n}.jsonl")
        long_codex(f"new{n}", 120 + 10 * n, day=30 + n, compact_at=compact_at).save(tmp_path, f"new{n}.jsonl")
    steps, costs = analysis.follow_up(ctxlab.load_history(tmp_path), "2026-06-20")
    call = costs.filter(measure="dollars a call").row(0, named=True)
    assert steps["taken"].to_list() == [taken]
    assert call["change_low"] < call["change"] < call["change_high"]
    assert (call["change_high"] < 0) == (taken == "yes") == (call["predicted_change"] is not None)


def test_a_target_out_of_reach_is_not_claimed(tmp_path):
    s = Codex(20_000).prompt().read("a.js", A).output(3000).edit("a.js", A[:1], ["x"]).say().load(tmp_path)
    articles, sounder = analysis.savings(s, [0.5])["reached"]
    assert articles == pytest.approx(0.5)
    assert s.summary()["density"] < sounder < 0.05


def test_the_saving_is_what_follows_from_the_share_of_noise(tmp_path):
    """A target below what dropping all noise would reach takes only part of it."""
    s = Codex().prompt().read("a.js", source("a", 400)).output(9000, "rg x").edit("a.js", A[:1], ["x"]).load(tmp_path)
    found = analysis.savings(s, [0.01, 0.5]).filter(way="the sounder way")
    signal = s.composition.filter(pl.col("label").is_in(analysis.SIGNAL))["tokens"].sum()
    assert found["saved_tokens"].to_list() == pytest.approx([0, s.calls["input_tokens"].sum() - 2 * signal])


def test_a_step_must_save_a_share_of_the_bill_and_a_sum_worth_the_trouble(tmp_path):
    path = long_codex().save(tmp_path)
    (step,) = ctxlab.plan(ctxlab.load(path)).to_dicts()
    cheap = ctxlab.load(path, prices={"*": {"input": 0.025, "cache_read": 0.0025, "output": 0.15}})
    assert step["saved_share"] > 0.02 and ctxlab.trials(cheap)["saved_share"].max() > 0.02
    assert ctxlab.plan(cheap).is_empty()


def test_no_step_is_advised_if_its_low_estimate_is_a_loss(tmp_path, monkeypatch):
    path, usual = long_codex().save(tmp_path), policies.Costs()
    dear = policies.Costs(compaction_calls=500, compaction_tokens=1000)
    monkeypatch.setattr(planning, "fit_costs", lambda _: Range(usual, usual, dear))
    assert ctxlab.trials(s := ctxlab.load(path))["saved_share"].max() > 0.1
    assert ctxlab.plan(s).is_empty()


def test_the_plan_takes_no_credit_for_a_compaction_that_the_agent_makes_by_itself(tmp_path):
    s = long_claude(calls=400).load(tmp_path)
    costs, step = fit_costs(s).usual, ctxlab.plan(s).row(0, named=True)
    sizes = s.threads["limit_tokens"][0], step["trigger_tokens"]
    trigger = InForce(AGENTS["claude"]).trigger("claude-opus-4-8", sizes[0])
    today, planned = ctxlab.replay(
        s, [policies.CompactAt(size, round(costs.summary_tokens), new_weight=2) for size in (trigger, sizes[1])]
    )["cost_usd"]
    assert (step["baseline_usd"], step["saved_usd"]) == pytest.approx((today, today - planned))


def test_only_what_no_session_used_is_trimmed(tmp_path):
    tools = [{"name": f"mcp__{name}__find", "description": filler(20_000), "input_schema": {}} for name in "abc"]
    for name in "ab":
        log = Claude(name).record("attachment", attachment={"type": "prompt_snapshot", "tools": tools}).prompt(name)
        log.tool(61_000, f"mcp__{name}__find", {}, "ok")
        for n in range(10):
            log.answer(61_100 + n)
        log.save(tmp_path, f"{name}.jsonl")
    (step,) = ctxlab.plan(ctxlab.load_history(tmp_path)).to_dicts()
    assert json.loads(step["paste"]) == {"permissions": {"deny": ["mcp__c"]}}
    assert step["saved_share"] == pytest.approx(1 / 3, abs=0.01)
