"""Confidence intervals, all of 95 %.

The bootstrap serves any figure that is a function of sums, such as F1 or a mean. Wilson's interval serves a
share, from one random sample or from a sample of each of several strata. Poisson's serves a count of events.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Counts = NDArray[np.float64]

RESAMPLES = 10_000
# Keeps the table of draws to 2 MB.
_DRAWS_AT_ONCE = 1 << 18
# 95 % of a normal distribution lies within this many standard deviations of its mean.
_Z = 1.96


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


@dataclass(frozen=True, kw_only=True)
class Interval:
    """A share, and the ends of its 95 % interval."""

    estimate: float | None
    """None while no stratum has a sample."""
    low: float
    high: float


def stratified_share(sizes: Counts, sampled: Counts, true: Counts) -> Interval:
    """Weigh each stratum's share of `true` among `sampled` by its size.

    A stratum that was sampled whole is known exactly. One without a sample may be all true or all false,
    and widens the interval by its whole weight.
    """
    has_sample = sampled > 0
    if not has_sample.any():
        return Interval(estimate=None, low=0.0, high=1.0)
    is_partial = has_sample & (sampled < sizes)
    exactly_true = true[has_sample & ~is_partial].sum()
    partial_size = sizes[is_partial].sum()
    share = 0.0
    fewest_true = 0.0
    most_true = 0.0
    if partial_size:
        share, effective_sample = _weighted_share(sizes[is_partial], sampled[is_partial], true[is_partial])
        low, high = wilson_interval(share, effective_sample)
        # Rounded outwards to whole bouts, or a small study that is nearly done would be covered too seldom.
        fewest_true = math.floor(low * partial_size)
        most_true = min(partial_size, math.ceil(high * partial_size))
    unknown = sizes[~has_sample].sum()
    total = sizes.sum()
    return Interval(
        estimate=float((exactly_true + share * partial_size) / (total - unknown)),
        low=float((exactly_true + fewest_true) / total),
        high=float((exactly_true + most_true + unknown) / total),
    )


def _weighted_share(sizes: Counts, sampled: Counts, true: Counts) -> tuple[float, float]:
    """The share, and the size of a simple random sample that would be as exact."""
    weights = sizes / sizes.sum()
    shares = true / sampled
    share = min(1.0, float(weights @ shares))
    variance_factors = weights**2 * (1 - sampled / sizes) / sampled
    # Kish's effective size supposes that all strata vary alike. If the heavy ones vary more, that counts.
    effective_sample = 1 / variance_factors.sum()
    variance = variance_factors @ (shares * (1 - shares) * sampled / np.maximum(sampled - 1, 1))
    if variance > 0:
        effective_sample = min(effective_sample, share * (1 - share) / variance)
    return share, float(effective_sample)


def wilson_interval(share: float, sample: float) -> tuple[float, float]:
    """With the continuity correction, without which it covers too seldom near 0 and 1."""
    return _wilson_low(share, sample), 1 - _wilson_low(1 - share, sample)


def _wilson_low(share: float, sample: float) -> float:
    corrected = max(0.0, share - 0.5 / sample)
    spread = _Z * math.sqrt(corrected * (1 - corrected) / sample + (_Z / (2 * sample)) ** 2)
    return max(0.0, (corrected + _Z**2 / (2 * sample) - spread) / (1 + _Z**2 / sample))


def poisson_interval(count: int) -> tuple[float, float]:
    """For the expected number of independent events, by Byar's approximation of the exact interval.

    >>> [round(end, 1) for end in poisson_interval(0) + poisson_interval(10)]
    [0.0, 3.7, 4.8, 18.4]
    """

    def end(events: int, deviations: float) -> float:
        return events * (1 - 1 / (9 * events) + deviations / (3 * math.sqrt(events))) ** 3

    return end(count, -_Z) if count else 0.0, end(count + 1, _Z)
