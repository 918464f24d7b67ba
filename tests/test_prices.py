"""Prices, windows, cache lives and image sizes; and totals that are only lower bounds."""

import json

import pytest

import ctxlab
from ctxlab.analysis import cache_misses
from ctxlab.cli import main as command
from ctxlab.tables.models import cache_seconds, generation, image_tokens
from ctxlab.tables.prices import Service, listing
from tests.scripts import PRICES, RECORDINGS, Claude, Codex

JUNE = 1_780_272_000


def input_price(model, **service):
    tiers = listing(model, JUNE, {}, Service(**service)).tiers
    return round(tiers[0].input, 4) if tiers else None


@pytest.mark.parametrize(
    ("model", "service", "price"),
    [
        ("claude-opus-5-6", {}, 4),
        ("claude-opus-5-6[1m]", {"region": "us"}, 4.4),
        ("claude-opus-4-8", {"speed": "fast", "region": "us"}, 11),
        ("claude-opus-4-6", {"speed": "fast"}, 30),
        ("claude-opus-4-8", {"speed": "standard", "tier": "priority", "region": "global"}, 5),
        ("claude-sonnet-4-5", {"speed": "fast"}, None),
        ("gpt-5.4", {"tier": "flex"}, 1.25),
        ("gpt-5.4", {"tier": "default", "provider": "my-proxy"}, 2.5),
        ("us.anthropic.claude-opus-4-6-v1", {}, 5.5),
        ("qwen/qwen3-coder", {}, 0.22),
        ("someone/new-model:free", {"provider": "openrouter"}, 0),
        ("openai/gpt-5.4:nonesuch", {}, None),
    ],
)
def test_how_a_call_was_served_sets_its_price(model, service, price):
    assert input_price(model, **service) == price


def claude(folder, model, *inputs, records=()):
    log = Claude().prompt()
    for tokens in inputs:
        log.answer(tokens, output=100).records[-1]["message"]["model"] = model
    log.records += records
    return log.load(folder)


def test_an_unlisted_model_takes_the_agents_own_cost(tmp_path):
    usage = {"claude-new-9": {"inputTokens": 30_000, "outputTokens": 200, "costUSD": 0.5}}
    state = {"type": "cost-state", "totalCostUSD": 0.5, "modelUsage": usage, "hasUnknownModelCost": False}
    s = claude(tmp_path, "claude-new-9", 10_000, 20_000, records=[state])
    assert s.summary()["cost_usd"] == pytest.approx(0.5)
    assert "estimated from the agent's own record" in s.problems["message"].item()
    assert claude(tmp_path, "claude-new-9", 10_000).summary()["cost_usd"] is None


@pytest.mark.parametrize(
    ("model", "peak", "limit"),
    [
        ("claude-opus-4-6", 50_000, 200_000),
        ("claude-sonnet-4-6", 50_000, 200_000),
        ("claude-opus-4-6", 250_000, 1_000_000),
        ("claude-opus-4-8", 50_000, 1_000_000),
        ("claude-opus-5-6", 50_000, 1_000_000),
    ],
)
def test_a_long_window_is_assumed_only_where_it_is_the_default(tmp_path, model, peak, limit):
    assert claude(tmp_path, model, peak).threads["limit_tokens"].item() == limit


@pytest.mark.parametrize(
    ("model", "number"),
    [("claude-opus-4-20250514", (4, 0)), ("claude-3-5-haiku", (3, 5)), ("anthropic/claude-opus-4.7", (4, 7))],
)
def test_a_date_is_no_version(model, number):
    assert generation(model, "claude") == number


def test_each_model_has_its_own_image_rule_and_cache_life():
    sizes = [
        image_tokens(1920, 1080, model) for model in ("claude-opus-4-6", "claude-opus-4-7", "gpt-5.4", "gpt-6-sol")
    ]
    assert sizes == [1600, 2691, 1536, 2448]
    assert [cache_seconds(model) for model in ("claude-opus-4-8", "gpt-5.5", "gpt-6.3-astra")] == [300, 86_400, 1800]


@pytest.mark.parametrize(("minutes", "expired"), [(20, False), (40, True)])
def test_a_pause_is_the_cause_of_a_miss_only_past_the_models_life(tmp_path, minutes, expired):
    s = Codex(overhead=9000).model("gpt-6-sol").prompt().say(times=2).idle(minutes).prompt().say().load(tmp_path)
    assert cache_misses(s)["cause"].item().startswith("idle") == expired


def test_an_unlogged_summary_is_estimated_apart_from_the_totals(tmp_path, capsys):
    log = Codex().prompt().output(500).output(200)
    last = log.cached
    path = log.compact().say().save(tmp_path)
    s = ctxlab.load(path, prices=PRICES)
    summary = s.summary()
    assert summary["cost_usd"] == s.calls["cost_usd"].sum()
    assert summary["unlogged_summary_usd"] == pytest.approx(last + 10 * 210)
    assert summary["at_least"] == ctxlab.load_history(path).summary()["at_least"]
    assert "1 summarising call" in summary["at_least"]
    for verb in ("summary", "history"):
        command([verb, str(path)])
        assert "that is at least $" in capsys.readouterr().out


def test_the_estimate_of_a_summary_agrees_with_the_agents_own_total():
    lines = RECORDINGS["claude"].read_text(encoding="utf-8").splitlines()
    stated = [json.loads(line)["totalCostUSD"] for line in lines if '"cost-state"' in line][-1]
    summary = ctxlab.load(RECORDINGS["claude"]).summary()
    assert summary["unlogged_summary_usd"] == pytest.approx(stated - summary["cost_usd"], rel=0.1)


def test_a_missing_subagent_makes_the_cost_a_lower_bound(tmp_path):
    log = Claude().prompt()
    assert log.answer(900).load(tmp_path).summary()["at_least"] is None
    s = log.tool(1000, "Agent", {"prompt": "Look."}, "Done.", agentId="a1").answer(1100).load(tmp_path)
    assert s.summary()["at_least"] == "the log lacks the transcript of 1 subagent"


def test_a_rerouted_name_keeps_its_own_price_unless_that_seller_served_it():
    from ctxlab.tables.prices import Service, listing

    low, high = listing("gemini-2.5-pro", 1_798_000_000, {}).tiers
    assert (low.input, low.output, high.above_tokens) == (1.25, 10, 200_000)
    assert listing("gemini-2.5-pro", 1_798_000_000, {}, Service("google")).tiers[0].input == 0.75
