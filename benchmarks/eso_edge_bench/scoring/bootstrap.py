"""Bootstrap intervals for figures that are functions of sums, such as F1 or a mean."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLES = 10_000
# Keeps the table of draws to 8 MB.
_DRAWS_AT_ONCE = 1 << 20


def resampled_sums(totals: ArrayLike, resamples: int = RESAMPLES) -> NDArray[np.float64]:
    """Draw the rows of `totals` with replacement, and sum the columns: one row for each resample.

    Seeded, and the same for any order of the rows.
    """
    # Many rows are alike, so draw how often each distinct row comes up.
    distinct_rows, counts = np.unique(np.asarray(totals, np.float64), axis=0, return_counts=True)
    random = np.random.default_rng(0)
    batch_size = max(1, _DRAWS_AT_ONCE // len(distinct_rows))
    sums = []
    for done in range(0, resamples, batch_size):
        size = min(batch_size, resamples - done)
        times_drawn = random.multinomial(counts.sum(), counts / counts.sum(), size)
        sums.append(times_drawn @ distinct_rows)
    return np.concatenate(sums)


def interval(values: NDArray[np.float64]) -> tuple[float, float] | None:
    """The middle 95 % of the resamples in which the figure is defined."""
    defined = values[np.isfinite(values)]
    if not len(defined):
        return None
    low, high = np.percentile(defined, [2.5, 97.5])
    return float(low), float(high)
