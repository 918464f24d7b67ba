"""Invariants over random sessions, with fixed seeds."""

import copy
import random

import polars as pl
import pytest

import ctxlab
from ctxlab import policies
from ctxlab.advice.replay.runner import Replayer
from tests.scripts import PRICES, Codex, assert_adds_up, source

SEEDS = range(25)


def random_session(seed, steps=45):
    """Every line's text is unique, so a set of texts counts duplicates by brute force. Returns those counts too."""
    chance, script = random.Random(seed), Codex(limit=9000).prompt()
    files = {f"{name}.js": source(name, 70) for name in "abc"}
    delivered, duplicates = set(), []
    for step in range(steps):
        path, roll = chance.choice(list(files)), chance.random()
        lines = files[path]
        at = chance.randrange(2, len(lines) - 6)
        if roll < 0.45:
            end = at + chance.randrange(1, 50)
            script.read(path, lines, at, end)
            duplicates.append(len(delivered.intersection(lines[at - 1 : end])))
            delivered.update(lines[at - 1 : end])
        elif roll < 0.7:
            gone, new = chance.randrange(3), source(f"new{step}x", chance.randrange(1, 6))
            script.edit(path, lines[at : at + gone], new, lines[at - 2 : at], lines[at + gone : at + gone + 2])
            lines[at : at + gone] = new
        elif roll < 0.77:
            script.commit()
            delivered.clear()
        elif roll < 0.87:
            script.say().prompt()
        elif roll < 0.9:
            script.output(20).compact()
        else:
            script.output(chance.randrange(10, 5000), chance.choice(["make", "rg x"]))
    return script.say(), duplicates


@pytest.mark.parametrize("seed", range(60))
def test_duplicate_lines_agree_with_a_brute_force_count(tmp_path, seed):
    script, duplicates = random_session(seed)
    assert script.load(tmp_path).spans["duplicate_lines"].to_list() == duplicates


@pytest.mark.parametrize("seed", SEEDS)
def test_labels_sum_to_the_window_whatever_the_usage_says(tmp_path, seed):
    script, chance = random_session(seed)[0], random.Random(seed)
    for record in script.records:
        if (info := record["payload"].get("info")) and chance.random() < 0.3:
            info["last_token_usage"]["input_tokens"] = chance.randrange(1, 20_000)
    s = script.load(tmp_path)
    assert_adds_up(s)
    for call in chance.sample(s.calls["call"].to_list(), 5):
        shown = s.window(call=call).group_by("label").agg(pl.col("tokens").sum())
        assert dict(shown.rows()) == dict(s.composition.filter(call=call).select("label", "tokens").rows())
    assert s.labels["carried_tokens"].sum() == s.items["carried_tokens"].sum()
    known = s.episodes.drop_nulls("density")
    assert (
        known.filter(pl.col("density").is_between("density_low", "density_high"), pl.col("density_high") <= 1).height
        == known.height
    )
    assert ctxlab.replay(s, [policies.AsRecorded()])["input_tokens"].item() == s.calls["input_tokens"].sum()


def watched(s, policy):
    """What the window held after the policy had acted, before each call."""
    seen, acting = [], copy.deepcopy(policy)

    def watch(window):
        acting(window)
        seen.append([(e.kind, e.tool_call_id, e.tokens, e.call <= window.call) for e in window.entries])

    Replayer(s).outcomes(watch, policies.Costs())
    return seen


def eager_policies():
    small = {"summary_tokens": 200}
    return [
        *policies.built_in(),
        policies.SummariseAt(0.4, prompt_tokens=10, **small),
        policies.SummaryAndTail(tail_tokens=1500, **small),
        policies.HeadAndTail(min_trigger=0, min_summary=200),
        policies.MaskOutputs(keep=2),
        policies.Checkpoint(turns=1, **small),
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_policy_parts_a_call_from_its_result(tmp_path, seed):
    s = random_session(seed)[0].load(tmp_path, prices=PRICES)
    for policy in eager_policies():
        for entries in watched(s, policy):
            calls, results = (
                {call for kind, call, *_ in entries if call and kind == side} for side in ("tool_call", "tool_output")
            )
            assert calls == results


@pytest.mark.parametrize("seed", SEEDS)
def test_no_policy_looks_ahead(tmp_path, seed):
    """Two sessions with the same past get the same decisions in it. Cut at a commit, since roles are hindsight."""
    script = random_session(seed, steps=25)[0].read("z.js", ["z"]).commit()
    past = script.load(tmp_path)
    longer = script.say().prompt().read("a.js", ["other"]).edit("b.js", [], ["x"]).output(9000).say().load(tmp_path)
    for policy in eager_policies():
        before, after = watched(past, policy), watched(longer, policy)
        assert after[: len(before)] == before
        assert all(arrived for entries in after for *_, arrived in entries)
