"""What goes with success and cost across runs, and what differs between two sets of runs on the same tasks."""

from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from ctxlab.analysis.outcomes.runs import MEASURES, scored_runs
from ctxlab.tables.frames import Frames

FEWEST_RUNS = 20  # for any fit
FEWEST_OF_A_KIND = 5  # in a repository of its own, on either side of an outcome, or of pairs
RUNS_FOR_A_CURVE = 100
IN_LOGS = ("cost_usd", "input_tokens")
ALLOWANCES = ("nothing", "length and repository", "length, repository and patch")
INTERVAL = dict.fromkeys(("change", "change_low", "change_high", "p_value"), pl.Float64)
ASSOCIATIONS = dict.fromkeys(("outcome", "measure", "allowing_for"), pl.String) | {"runs": pl.Int64, "step": pl.Float64}
DIFFERENCES = {"outcome": pl.String, "pairs": pl.Int64, "first": pl.Float64, "second": pl.Float64}


def _need_statsmodels() -> None:
    if find_spec("statsmodels") is None:
        raise ValueError('this analysis needs the stats extra: pip install ".[stats]" in the checkout')


def _allowed_for(runs: pl.DataFrame, allowance: str) -> list[np.ndarray]:
    """The columns of the design, beside the measure. Small repositories are one; if still small, they join the rest."""
    columns = [np.ones(runs.height)]
    if allowance == ALLOWANCES[0]:
        return columns
    length = np.log(runs["calls"].to_numpy())
    columns += [(length - length.mean()) ** power for power in ((1, 2, 3) if runs.height >= RUNS_FOR_A_CURVE else (1,))]
    large = pl.len().over("repository") >= FEWEST_OF_A_KIND
    places = runs.select(pl.when(large).then("repository").otherwise(pl.lit("")))["repository"]
    kinds = places.value_counts().filter(pl.col("count") >= FEWEST_OF_A_KIND).sort("count", "repository")
    columns += [(places == name).to_numpy() for name in kinds["repository"][:-1]]
    return [*columns, np.log1p(runs["changed_files"].to_numpy())] if allowance == ALLOWANCES[2] else columns


def _independent(columns: list[np.ndarray]) -> list[np.ndarray]:
    """Without those that add nothing, as the size of the patch does if every run changed one file."""
    kept: list[np.ndarray] = []
    for column in columns:
        if np.linalg.matrix_rank(np.column_stack([*kept, column])) > len(kept):
            kept.append(column)
    return kept


def _fit(runs: pl.DataFrame, outcome: str, measure: str, allowance: str) -> dict[str, Any] | None:
    """Least squares, also for success: unlike an odds ratio, its slope means the same whatever is allowed for."""
    from statsmodels.regression.linear_model import OLS

    runs = runs.drop_nulls([outcome, measure]).filter(pl.col(outcome) > 0 if outcome in IN_LOGS else True)
    if runs["task"].n_unique() < FEWEST_RUNS:
        return None
    x, y = runs[measure].to_numpy(), runs[outcome].cast(pl.Float64).to_numpy()
    if min((values != np.median(values)).sum() for values in (x, y)) < FEWEST_OF_A_KIND:
        return None
    others, step = _independent(_allowed_for(runs, allowance)), x.std(ddof=1)
    design = np.column_stack([x / step, *others])
    if np.linalg.matrix_rank(design) == len(others):
        return None
    model, tasks = OLS(np.log(y) if outcome in IN_LOGS else y, design), runs["task"].rank("dense").to_numpy()
    if runs["task"].is_duplicated().any():
        fit = model.fit(cov_type="cluster", cov_kwds={"groups": tasks.astype(int)}, use_t=True)
    else:
        fit = model.fit(cov_type="HC3", use_t=True)
    ends = np.array([fit.params[0], *fit.conf_int()[0]])
    values = [*(np.expm1(ends) if outcome in IN_LOGS else ends), fit.pvalues[0]]
    named = [outcome, measure, allowance, runs.height, step]
    return dict(zip(ASSOCIATIONS | INTERVAL, [*named, *values], strict=True))


def fit_associations(runs: pl.DataFrame) -> pl.DataFrame:
    from statsmodels.stats.multitest import multipletests

    rows = []
    for outcome in ("resolved", *IN_LOGS):
        for allowance in ALLOWANCES:
            family = [row for measure in MEASURES if (row := _fit(runs, outcome, measure, allowance))]
            corrected = multipletests([row["p_value"] for row in family], method="holm-sidak")[1] if family else []
            rows += [row | {"p_corrected": p} for row, p in zip(family, corrected, strict=True)]
    return pl.DataFrame(rows, schema=ASSOCIATIONS | INTERVAL | {"p_corrected": pl.Float64})


def _difference(pairs: pl.DataFrame, outcome: str) -> dict[str, Any] | None:
    from statsmodels.stats.contingency_tables import mcnemar
    from statsmodels.stats.weightstats import DescrStatsW

    first, second = pairs.select(outcome, f"{outcome}_second").drop_nulls().to_numpy().T
    if outcome in IN_LOGS:
        first, second = (side[(first > 0) & (second > 0)] for side in (first, second))
    if len(first) < FEWEST_OF_A_KIND:
        return None
    gaps = np.log(second / first) if outcome in IN_LOGS else second - first
    if outcome == "resolved":
        # Agresti and Min add half a pair to each cell, so that sets which never disagree still get an interval.
        padded = DescrStatsW(np.append(gaps, [-1, 0, 0, 1]), np.append(np.ones(len(gaps)), [0.5] * 4))
        low, high = np.clip(padded.zconfint_mean(), -1, 1)
        p = mcnemar([[0, (gaps > 0).sum()], [(gaps < 0).sum(), 0]]).pvalue
    else:
        low, high = DescrStatsW(gaps).tconfint_mean()
        p = DescrStatsW(gaps).ttest_mean()[1] if gaps.std() else None
    ends = np.array([gaps.mean(), low, high])
    values = [outcome, len(gaps), first.mean(), second.mean(), *(np.expm1(ends) if outcome in IN_LOGS else ends), p]
    return dict(zip(DIFFERENCES | INTERVAL, values, strict=True))


def fit_differences(first: pl.DataFrame, second: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    outcomes = ["resolved", *IN_LOGS, "calls", "density"]
    one, other = (runs.group_by("task").agg(pl.col(outcomes).mean()) for runs in (first, second))
    pairs = one.join(other, on="task", suffix="_second").sort("task")
    rows = [row for outcome in outcomes if (row := _difference(pairs, outcome))]
    return pairs, pl.DataFrame(rows, schema=DIFFERENCES | INTERVAL)


def associations(h: Frames, outcomes: Any) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Two frames: the `runs` that have an outcome, and how each measure of their windows goes with each outcome.

    `outcomes` is a CSV file or a frame with `task` and `resolved`. It may add `repository`, and must add `session_id`
    if a task has several runs. `change` is for one `step`, a standard deviation, more of the measure: a difference in
    the share resolved, or a relative change in cost or input. Its interval is 95%. `p_corrected` allows for trying
    every measure. What too few runs vary in gets no row.
    """
    _need_statsmodels()
    runs = scored_runs(h, outcomes)
    return runs, fit_associations(runs)


def paired(first: Frames, outcomes: Any, second: Frames, second_outcomes: Any) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Two frames: the `pairs`, one for each task in both sets, and how the second set differs from the first.

    A task's runs within a set are averaged. `first` and `second` are means over the tasks. `change` is their
    difference, but for cost and input it is the relative change on a typical task. Its interval is 95%.
    """
    _need_statsmodels()
    return fit_differences(scored_runs(first, outcomes), scored_runs(second, second_outcomes))
