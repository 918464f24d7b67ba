"""The bill: every dollar in one row, worked out by hand where it can be."""

import polars as pl
import pytest

import ctxlab
from ctxlab import analysis
from tests.scripts import PRICES, RECORDINGS, Claude, Codex, labels_at, source

A = source("a", 60)


def dollars(rows, *by):
    return {row[:-1] if by[1:] else row[0]: row[-1] for row in rows.group_by(by).agg(pl.sum("cost_usd")).rows()}


@pytest.mark.parametrize("name", RECORDINGS)
@pytest.mark.parametrize("by_item", [False, True])
def test_it_adds_up_to_the_bill(name, by_item):
    s = ctxlab.load(RECORDINGS[name], prices={"*": {"input": 10, "cache_read": 1, "output": 50}})
    rows = analysis.spending(s, by_item)
    assert rows["cost_usd"].sum() == pytest.approx(s.calls["cost_usd"].sum())
    assert rows.filter(pl.col("charge") != "output")["tokens"].sum() == s.calls["input_tokens"].sum()
    assert rows["cost_usd"].min() >= 0


def test_an_item_costs_its_first_sending_and_each_later_read(tmp_path):
    s = Codex().prompt().output(1000, "cd app && make all").say(times=3).load(tmp_path, prices=PRICES)
    output = s.items.filter(kind="tool_output").row(0, named=True)
    assert output["cost_usd"] == pytest.approx(1000 * (10 + 1 + 1))
    rows = analysis.spending(s, by_item=True).filter(item=output["item"])
    assert dollars(rows, "charge", "source_kind") == pytest.approx({("input", "command"): 12_000})


def test_a_miss_costs_what_it_paid_above_a_cache_read(tmp_path):
    s = Codex(10_000).prompt().say().idle(25 * 60).say().load(tmp_path, prices=PRICES)
    assert dollars(analysis.spending(s), "category")["cache misses"] == pytest.approx(10_003 * (10 - 1))


def test_a_miss_takes_its_cause_from_the_log(tmp_path):
    log = Claude().prompt().answer(20_000).answer(10, cache_read_input_tokens=20_000).prompt().answer(20_100)
    log.records[-1]["message"]["diagnostics"] = {"cache_miss_reason": {"type": "tools_changed"}}
    (cause,) = analysis.spending(log.load(tmp_path)).filter(charge="cache_miss")["cause"].unique()
    assert "tools" in cause


def test_one_unpriced_session_makes_a_sum_a_lower_bound(tmp_path):
    for model in ("gpt-5.5", "local-model"):
        Codex(id=model).model(model).prompt(model).output(3000).say().save(tmp_path, f"{model}.jsonl")
    h = ctxlab.load_history(tmp_path)
    total = analysis.spending(h).select(analysis.priced_sum()).row(0)
    assert total == (pytest.approx(h.calls["cost_usd"].sum()), True)


def test_the_lines_that_an_edit_replaced_are_abandoned_from_then_on(tmp_path):
    s = Codex().prompt().read("a.js", A).edit("a.js", A[:30], ["x"]).say().load(tmp_path)
    before, after = labels_at(s, 2), labels_at(s, 3)
    assert "abandoned" not in before
    assert after["abandoned"] >= 0.45 * before["direct"]


def test_a_follow_up_prompt_is_part_of_the_task_until_its_commit(tmp_path):
    script = Codex().prompt().read("a.js", A).say().prompt().edit("a.js", A[:1], ["x"]).commit().say().prompt().say()
    s = script.load(tmp_path)
    assert [labels_at(s, call)["task"] for call in (1, 3, 6)] == [3, 6, 3]


def test_an_mcp_call_is_named_by_its_tool(tmp_path):
    s = Claude().prompt().tool(1000, "mcp__board__list_cards", {"limit": 100}, "none").answer(1100).load(tmp_path)
    assert s.items.filter(kind="tool_output")["title"].item() == "mcp__board__list_cards; limit: 100"


def test_the_finding_on_earlier_commits_is_the_bills_row(tmp_path):
    log = Codex().prompt().output(3000).edit("a.js", [], A)
    log.record("response_item", type="reasoning", summary=[{"type": "summary_text", "text": "think " * 500}])
    s = log.commit().say(times=4).edit("b.js", [], A).load(tmp_path, prices=PRICES)
    rows = analysis.spending(s)
    assert dollars(rows.filter(label="previous_episode"), "category")["thinking"] > 0
    found = s.findings().filter(kind="past_commit")["usd"].item()
    assert found == pytest.approx(dollars(rows, "category")["earlier commits"])
