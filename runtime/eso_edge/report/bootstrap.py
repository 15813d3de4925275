"""Bootstrap intervals for figures that are functions of sums, such as F1 or a mean."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLES = 10_000
# Keeps the table of draws to 2 MB.
_DRAWS_AT_ONCE = 1 << 18


def resampled_sums(totals: ArrayLike, resamples: int = RESAMPLES) -> NDArray[np.float64]:
    """Draw the rows of `totals` with replacement, and sum the columns: one row for each resample.

    Seeded, and the same for any order of the rows.
    """
    # Many rows are alike, so draw how often each distinct row comes up.
    distinct_rows, counts = np.unique(np.asarray(totals, np.float64), axis=0, return_counts=True)
    random = np.random.default_rng(0)
    batch_size = max(1, _DRAWS_AT_ONCE // len(distinct_rows))
    sums = np.empty((resamples, distinct_rows.shape[1]))
    for done in range(0, resamples, batch_size):
        batch = sums[done : done + batch_size]
        times_drawn = random.multinomial(counts.sum(), counts / counts.sum(), len(batch))
        batch[:] = times_drawn @ distinct_rows
    return sums


def interval(values: NDArray[np.float64]) -> tuple[float, float] | None:
    """The middle 95 % of the resamples in which the figure is defined."""
    defined = values[np.isfinite(values)]
    if not len(defined):
        return None
    low, high = np.percentile(defined, [2.5, 97.5])
    return float(low), float(high)
