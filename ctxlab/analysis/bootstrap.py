"""Intervals from resampling whole clusters, since the calls of one session are far from independent."""

from typing import Any

import polars as pl
from polars.dataframe.group_by import GroupBy

RESAMPLES = 2000
FEWEST_CLUSTERS = 5


def clusters(rows: pl.DataFrame) -> GroupBy:
    """By `cluster`: a project where there are several, since its sessions share their habits; else a session."""
    several = "project" in rows.columns and rows["project"].drop_nulls().n_unique() >= FEWEST_CLUSTERS
    return rows.group_by(cluster=pl.coalesce("project", "session_id") if several else "session_id")


def resampled(sums: Any) -> Any:
    """From an array with each cluster's sums along its first axis: the totals of each resample, along that axis."""
    import numpy as np

    weights = np.random.default_rng(0).multinomial(len(sums), [1 / len(sums)] * len(sums), RESAMPLES)
    return np.tensordot(weights, np.asarray(sums, float), axes=1)


def ratios(sums: Any) -> Any:
    """Σ top ÷ Σ bottom in each resample, from a row of (top, bottom) for each cluster. NaN where there is no bottom."""
    import numpy as np

    top, bottom = resampled(sums).T
    return top / np.where(bottom > 0, bottom, np.nan)


def interval(estimates: Any, level: float = 0.95) -> Any:
    """The percentile interval, over the first axis."""
    import numpy as np

    return np.nanquantile(estimates, [(1 - level) / 2, (1 + level) / 2], axis=0)
