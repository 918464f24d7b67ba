"""Each estimator finds a planted effect, and none where there is only a confounder."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ctxlab
from ctxlab.analysis.outcomes import estimators
from ctxlab.analysis.outcomes.estimators import associations, fit_associations, fit_differences, paired
from ctxlab.analysis.outcomes.runs import MEASURES, read_outcomes
from ctxlab.locations import ROOT

RUNS = ROOT / "data/runs"
BEFORE, AFTER, WITH_PATCH = estimators.ALLOWANCES


def made_up(seed, size=1500, through="length", success=0.0, cost=0.0):
    """Hardness shows as `through`, and brings searches, failure and cost. The planted effects are for 0.1 of search."""
    chance = np.random.default_rng(seed)
    hardness = chance.integers(0, 4, size) / 3
    search = 0.1 + 0.2 * hardness + chance.uniform(-0.1, 0.1, size)
    usd = np.exp(hardness + cost * search * 10 + chance.normal(0, 0.2, size))
    shown = {
        name: hardness if through == name else chance.integers(0, 4, size) / 3 for name in ("length", "repo", "patch")
    }
    return pl.DataFrame(
        {name: np.zeros(size) for name in MEASURES}
        | {"task": [f"t{n}" for n in range(size)], "search": search, "cost_usd": usd, "input_tokens": usd * 1e6}
        | {"resolved": chance.random(size) < 0.9 - 0.4 * hardness + success * search * 10}
        | {"calls": 10 * 8 ** shown["length"], "repository": shown["repo"].astype(str)}
        | {"changed_files": 8 ** shown["patch"] - 1}
    )


def found(estimates, outcome, allowance):
    return estimates.filter(outcome=outcome, measure="search", allowing_for=allowance).row(0, named=True)


def holds(row, value):
    return row["change_low"] < value < row["change_high"]


def test_a_planted_effect_is_found_at_its_size():
    estimates = fit_associations(made_up(0, 4000, success=-0.1, cost=0.15))
    success, cost = found(estimates, "resolved", AFTER), found(estimates, "cost_usd", AFTER)
    assert holds(success, -success["step"]) and success["change_high"] < 0
    assert holds(cost, np.expm1(1.5 * cost["step"])) and cost["change_low"] > 0


@pytest.mark.parametrize(("through", "allowance"), [("length", AFTER), ("repo", AFTER), ("patch", WITH_PATCH)])
@pytest.mark.parametrize("outcome", ["resolved", "cost_usd"])
def test_a_confounder_misleads_until_it_is_allowed_for(outcome, through, allowance):
    fits = [fit_associations(made_up(seed, 600, through)) for seed in range(20)]
    assert not any(holds(found(fit, outcome, BEFORE), 0) for fit in fits)
    assert sum(holds(found(fit, outcome, allowance), 0) for fit in fits) >= 17


def test_repeating_every_run_does_not_narrow_an_interval():
    once, often = (found(fit_associations(pl.concat([made_up(0, 200)] * n)), "resolved", AFTER) for n in (1, 5))
    assert often["change_high"] - often["change_low"] == pytest.approx(once["change_high"] - once["change_low"], 0.1)


def test_what_cannot_be_estimated_gets_no_row():
    assert fit_associations(made_up(0, 19)).is_empty()
    estimates = fit_associations(made_up(0, 60).with_columns(resolved=True, cost_usd=pl.lit(None, pl.Float64)))
    assert estimates.select("outcome", "measure").unique().rows() == [("input_tokens", "search")]


def test_a_repository_with_one_run_leaves_the_intervals_finite():
    runs = made_up(0, 60).with_columns(
        pl.when(pl.col("task") == "t0").then(pl.lit("lone")).otherwise("repository").alias("repository")
    )
    assert fit_associations(runs)["change_low"].is_finite().all()


def again(runs, seed, saving=0.0, lost=0.0):
    """The same tasks once more. A tenth of the verdicts are drawn afresh."""
    chance, resolved = np.random.default_rng(seed), runs["resolved"].to_numpy()
    resolved = np.where(chance.random(runs.height) < 0.1, chance.random(runs.height) < resolved.mean(), resolved)
    cost = runs["cost_usd"] * (1 - saving) * np.exp(chance.normal(0, 0.2, runs.height))
    return runs.with_columns(cost, resolved=resolved & (chance.random(runs.height) >= lost))


def differences(first, second):
    return {row["outcome"]: row for row in fit_differences(first, second)[1].to_dicts()}


def test_pairs_find_a_planted_saving_and_its_harm():
    rows = differences(runs := made_up(0, 400), again(runs, 1, saving=0.1, lost=0.2))
    assert holds(rows["cost_usd"], -0.1) and rows["cost_usd"]["change_high"] < 0
    assert holds(rows["resolved"], -0.2 * 0.7) and rows["resolved"]["p_value"] < 0.001


def test_pairs_find_nothing_where_one_set_only_had_easier_tasks():
    runs = made_up(0, 800)
    easier = [again(runs.filter(pl.col("calls") < 30), seed) for seed in range(20)]
    assert easier[0]["cost_usd"].mean() < 0.8 * runs["cost_usd"].mean()
    for outcome in ("resolved", "cost_usd"):
        assert sum(holds(differences(runs, second)[outcome], 0) for second in easier) >= 17


def test_sets_that_never_disagree_are_not_proved_equal():
    row = differences(runs := made_up(0, 30), runs)["resolved"]
    assert row["change"] == 0 and row["change_low"] < -0.05 and row["p_value"] == 1


def test_outcomes_as_people_save_them(tmp_path):
    (path := tmp_path / "o.csv").write_text("Task, Resolved\r\na,TRUE\r\nb, 0\r\nc,\r\n,\r\na,1\r\n", encoding="utf-16")
    for given in (path, str(path), pd.DataFrame({"task": ["a", "b", "c"], "resolved": [1.0, 0.0, None]})):
        assert sorted(read_outcomes(given).rows()) == [("a", True), ("b", False)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("task,resolved\na,0.5", "'0.5' for a"),
        ("task;verdict", "the columns task and resolved"),
        ("task,resolved\na,1\na,0", "several"),
        ("", "first line"),
        ("task,resolved\na,", "resolved has no values"),
    ],
)
def test_bad_outcomes_get_their_cause(tmp_path, text, cause):
    (path := tmp_path / "o.csv").write_text(text)
    with pytest.raises(ValueError, match=rf"o\.csv: .*{cause}"):
        read_outcomes(path)


def test_the_sample_shows_the_saving_that_its_script_makes():
    plain, quiet = (ctxlab.load_history(RUNS / name) for name in ("plain", "quiet"))
    runs, _ = associations(plain, RUNS / "plain.csv")
    assert dict(runs["repository"].value_counts().rows()) == {"sample__shop": 20, "sample__depot": 20}
    assert runs["input_tokens"].sum() == plain.calls["input_tokens"].sum()
    pairs, changes = paired(plain, RUNS / "plain.csv", quiet, RUNS / "quiet.csv")
    assert pairs.height == 40 and changes.filter(outcome="input_tokens")["change_high"].item() < 0
    assert changes.filter(outcome="calls")["change"].item() == 0


def test_several_runs_of_a_task_need_an_outcome_each():
    both = ctxlab.load_history(RUNS / "plain", RUNS / "quiet")
    with pytest.raises(ValueError, match="several runs but one outcome"):
        associations(both, RUNS / "plain.csv")
    assert associations(both, both.sessions.select("session_id", "task", resolved=True))[0].height == 80


def test_a_missing_extra_gets_one_line(monkeypatch):
    monkeypatch.setattr(estimators, "find_spec", lambda _: None)
    with pytest.raises(ValueError, match="needs the stats extra"):
        associations(None, None)
