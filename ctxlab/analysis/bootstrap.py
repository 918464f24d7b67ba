"""Intervals from resampling whole clusters, since the calls of one session are far from independent."""

from typing import Any

RESAMPLES = 2000


def resampled(sums: Any, seed: int = 0) -> Any:
    """From an array with each cluster's sums along its first axis: the totals of each resample, along that axis."""
    import numpy as np

    weights = np.random.default_rng(seed).multinomial(len(sums), [1 / len(sums)] * len(sums), RESAMPLES)
    return np.tensordot(weights, np.asarray(sums, float), axes=1)


def ratios(sums: Any, seed: int = 0) -> Any:
    """Σ top ÷ Σ bottom in each resample, from a row of (top, bottom) for each cluster. NaN where there is no bottom."""
    import numpy as np

    top, bottom = resampled(sums, seed).T
    return top / np.where(bottom > 0, bottom, np.nan)


def interval(estimates: Any, level: float = 0.95) -> Any:
    """The percentile interval, over the first axis."""
    import numpy as np

    return np.nanquantile(estimates, [(1 - level) / 2, (1 + level) / 2], axis=0)
