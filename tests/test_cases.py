"""Small synthetic transcripts, each a way in which log readers have gone wrong. expected.json says why."""

import json

import polars as pl
import pytest

import ctxlab
from tests.scripts import CASES, assert_adds_up, main

EXPECTED = json.loads((CASES / "expected.json").read_bytes())


@pytest.mark.parametrize("name", EXPECTED)
def test_case(name):
    expected = {key: value for key, value in EXPECTED[name].items() if key not in ("why", "signal")}
    s = ctxlab.load(CASES / name)
    calls = main(s.calls).filter(pl.col("usage") != "estimated", kind="turn")
    windows = {n: s.window(call=calls["call"][int(n) - 1]) for n in expected.get("outputs_in_window", ())}
    found = {
        "inputs": calls["input_tokens"].to_list(),
        "output_tokens": calls["output_tokens"].sum(),
        "turns": main(s.turns).height,
        "all_calls": s.calls.height,
        "shas": s.commits["sha"].to_list(),
        "lines": dict(s.spans.group_by("path").agg(pl.col("lines").sum()).rows()),
        "duplicate_lines": s.spans["duplicate_lines"].sum(),
        "cost_usd": calls["cost_usd"].round(6)[0],
        "problem_lines": s.problems["line"].drop_nulls().to_list()[:1],
        "outputs_in_window": {
            n: rows.filter(kind="tool_output")["tool_call_id"].unique(maintain_order=True).to_list()
            for n, rows in windows.items()
        },
    }
    assert {key: found[key] for key in expected} == expected
    assert_adds_up(s)


def test_the_articles_episode_gives_the_articles_figures():
    expected = EXPECTED["codex/article-episode.jsonl"]["signal"]
    s = ctxlab.load(CASES / "codex/article-episode.jsonl", supporting=expected["supporting"])
    row = s.signal(turns=expected["turns"]).row(0, named=True)
    assert (row["signal_lines"], row["window_tokens"]) == (1190, 622_500)
    assert row["strict_ratio"] == pytest.approx(0.0154, rel=0.01)
