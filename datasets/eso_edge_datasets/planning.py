"""What to expect of a threshold in the field: the share of calls found, and the false alarms a night."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eso_edge.confidence import interval, poisson_interval, resampled_sums, wilson_interval
from eso_edge_datasets.counting import Counts

NIGHT_HOURS = 12

_NIGHT_S = NIGHT_HOURS * 3600
_RESAMPLES = 2000


@dataclass(frozen=True)
class Expected:
    """A figure, and the ends of its 95 % interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Outlook:
    """What one bout rule did on a test, and so what it may do on audio of the same kind."""

    counts: Counts
    share_found: Expected | None
    """None if the test has no calls."""
    false_alarms_a_night: Expected | None
    """None if the test has no audio in which a false alarm could be counted."""


def outlook(counts_by_file: Sequence[Counts], listened_s_by_file: Sequence[float]) -> Outlook:
    """Each interval is as wide as two others together.

    Wilson's and Poisson's take each call and each false alarm to be independent. They hold for a single
    file, and where nothing went wrong. Resampling the files shows errors that come in clusters.
    """
    counts = Counts.total(counts_by_file)
    share_found = None
    if counts.calls:
        share = counts.calls_found / counts.calls
        by_file = [(each.calls_found, each.calls) for each in counts_by_file if each.calls]
        share_found = _widened(Expected(share, *wilson_interval(share, counts.calls)), by_file)

    false_alarms = None
    if nights := sum(listened_s_by_file) / _NIGHT_S:
        fewest, most = poisson_interval(counts.fp)
        # Whole seconds make many files alike, and those are resampled together.
        nights_by_file = [np.ceil(listened_s) / _NIGHT_S for listened_s in listened_s_by_file]
        false_alarms = _widened(
            Expected(counts.fp / nights, fewest / nights, most / nights),
            [
                (each.fp, file_nights)
                for each, file_nights in zip(counts_by_file, nights_by_file, strict=True)
            ],
        )
    return Outlook(counts=counts, share_found=share_found, false_alarms_a_night=false_alarms)


def _widened(ratio: Expected, by_file: Sequence[tuple[float, float]]) -> Expected:
    """`by_file` has each file's part of the ratio's numerator and of its denominator."""
    numerators, denominators = resampled_sums(by_file, _RESAMPLES).T
    with np.errstate(invalid="ignore", divide="ignore"):
        low, high = interval(numerators / denominators) or (ratio.low, ratio.high)
    return Expected(ratio.value, min(ratio.low, low), max(ratio.high, high))
