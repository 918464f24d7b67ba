"""Inputs that readers have silently got wrong: copied history, current formats, prices and labels.

Each folder's expected.json says why, and has the right values.
"""

import json
from pathlib import Path

import polars as pl
import pytest

import ctxlab
from tests.scripts import assert_adds_up, main

FAULTS = Path(__file__).parent / "faults"
EXPECTED = {
    f"{path.parent.name}/{name}": wanted
    for path in sorted(FAULTS.glob("*/expected.json"))
    for name, wanted in json.loads(path.read_bytes()).items()
}


def turn_calls(s):
    return main(s.calls).filter(kind="turn")


def direct(s):
    return sorted(set(main(s.files).filter(role="direct")["path"]))


READINGS = {
    "inputs": lambda s: turn_calls(s)["input_tokens"].to_list(),
    "shas": lambda s: s.commits["sha"].to_list(),
    "lines": lambda s: dict(s.spans.group_by("path").agg(pl.col("lines").sum()).rows()),
    "direct": direct,
    "direct_names": lambda s: sorted({path.rpartition("/")[2] for path in direct(s)}),
    "roles": lambda s: dict(main(s.files).select("path", "role").rows()),
    "edits": lambda s: s.edits.filter(outcome="kept").height,
    "limit_tokens": lambda s: main(s.threads)["limit_tokens"].item(),
    "unknown_records": lambda s: s.problems["message"].str.contains("unknown type").sum(),
    "answered_subagents": lambda s: len(set(s.items["subagent"]) & set(s.threads["thread"])),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_fault(name, monkeypatch):
    wanted = {key: value for key, value in EXPECTED[name].items() if key != "why"}
    if variable := wanted.pop("found_by", None):
        monkeypatch.setenv(variable, str(FAULTS / name))
    if wanted.pop("load", None) == "history":
        s = ctxlab.load_history() if variable else ctxlab.load_history(FAULTS / name)
    else:
        assert_adds_up(s := ctxlab.load(FAULTS / name))
    summary = s.summary()
    saved = {finding["kind"]: finding["tokens"] for finding in summary.get("findings", ())}

    for rule in wanted.pop("label_at_last_call", ()):
        items = main(s.items).filter(line=rule["line"])
        rows = s.window(call=turn_calls(s)["call"][-1]).join(items, on="item", how="semi")
        assert rows.filter(pl.col("label").is_in(rule["label"]))["tokens"].sum() / rows["tokens"].sum() >= rule["share"]
    for kind, tokens in wanted.pop("kind_tokens", {}).items():
        assert s.items.filter(kind=kind)["tokens"].sum() == pytest.approx(tokens, rel=0.1)
    for kind, tokens in wanted.pop("max_finding_tokens", {}).items():
        assert saved.get(kind, 0) <= tokens
    assert not saved.keys() & set(wanted.pop("absent_findings", ()))
    assert not set(main(s.composition)["label"]) & set(wanted.pop("absent_labels", ()))
    if "max_unexplained" in wanted:
        assert summary["unexplained_share"] <= wanted.pop("max_unexplained")
    if "cost_usd" in wanted:
        assert summary["cost_usd"] == pytest.approx(wanted.pop("cost_usd"), rel=0.001)
    assert {key: READINGS[key](s) if key in READINGS else summary[key] for key in wanted} == wanted
