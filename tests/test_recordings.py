"""The tables against what a server saw each agent send."""

import json

import polars as pl
import pytest

import ctxlab
from ctxlab.analysis.losses import lost_items
from tests.scripts import RECORDINGS, assert_adds_up, main


@pytest.fixture(params=RECORDINGS, scope="module")
def recording(request):
    path = RECORDINGS[request.param]
    return path, ctxlab.load(path), json.loads((path.parent / "truth.json").read_bytes())


def test_every_window_holds_the_outputs_that_were_sent(recording):
    _, s, truth = recording
    calls, sent = main(s.calls).filter(kind="turn"), [call for call in truth["calls"] if call["kind"] == "turn"]
    assert calls.select("turn", "input_tokens", "cached_tokens").rows() == [
        (c["turn"], c["input_tokens"], c["cached"]) for c in sent
    ]
    for call, request in zip(calls["call"], sent, strict=True):
        outputs = s.window(call=call).filter(kind="tool_output")
        assert set(outputs["tool_call_id"]) == {output["call_id"] for output in request["tool_outputs"]}
        assert outputs["tokens"].sum() == pytest.approx(sum(o["tokens"] for o in request["tool_outputs"]), rel=0.03)
    assert_adds_up(s)


def test_lines_read_and_read_again(recording):
    _, s, truth = recording
    assert s.spans["lines"].sum() == pytest.approx(truth["totals"]["lines_delivered"], rel=0.01)
    assert s.spans["duplicate_lines"].sum() == pytest.approx(truth["totals"]["duplicate_lines"], rel=0.01)


def test_a_model_that_counts_in_o200k_gets_a_scale_of_one(recording):
    assert recording[1].threads["token_scale"][0] == 1


def test_the_bundle_names_every_commit_and_its_files(recording):
    path, _, truth = recording
    s = ctxlab.load(path, repo=path.parent / "repo.bundle")
    assert s.commits.select("turn", "sha").rows() == [(commit["turn"], commit["sha"]) for commit in truth["commits"]]
    for episode, commit in zip(s.commits["episode"], truth["commits"], strict=True):
        assert sorted(s.files.filter(episode=episode, role="direct")["path"]) == sorted(commit["files"])
    assert s.files.filter(role="abandoned")["path"].to_list() == ["shop/inventory.py"]


def test_the_compaction_dropped_and_shortened_what_the_server_saw(recording):
    _, s, truth = recording
    (compaction,) = truth["compactions"]
    lost = lost_items(s).filter(
        kind="tool_output", compaction=s.compactions.filter(kind="summary")["compaction"].item()
    )
    assert set(lost.filter(fate="dropped")["tool_call_id"]) == set(compaction["dropped_call_ids"])
    assert set(lost.filter(fate="shortened")["tool_call_id"]) == set(compaction.get("shortened_call_ids", ()))


def test_a_lost_prompt_can_be_had_back(recording):
    _, s, truth = recording
    assert [s.text(item) for item in main(s.turns)["item"][:2]] == truth["prompts"][:2]


def test_costs_add_up_from_labels_to_calls(recording):
    s = ctxlab.load(recording[0], prices={"*": {"input": 3, "cache_read": 0.3, "cache_write": 4, "output": 15}})
    inputs = s.calls["cost_usd"].sum() - s.calls["output_usd"].sum()
    unattributed = s.composition.filter(label="unattributed")["cost_usd"].sum()
    assert s.composition["cost_usd"].sum() == pytest.approx(inputs)
    assert s.items["cost_usd"].sum() + unattributed == pytest.approx(inputs, rel=1e-3)


def test_the_signal_of_an_episodes_turns_is_the_episodes(recording):
    _, s, _ = recording
    columns = pl.col("signal_lines", "signal_tokens", "window_tokens", "strict_ratio", "density", "density_high")
    assert s.signal(turns=(1, 3)).select(columns).row(0) == pytest.approx(s.episodes.select(columns).row(0))
