"""How much of an F1, or of a change in F1, is the luck of which files were tested."""

from collections.abc import Sequence

import numpy as np

from eso_edge.core.settings import Doubles
from eso_edge_bench.scoring.bootstrap import interval, resampled_sums
from eso_edge_bench.scoring.counting import Counts

Interval = tuple[float, float] | None
# With fewer files, a bootstrap's intervals come out too narrow to trust.
ENOUGH_FILES = 10


def _resampled_f1(*models: Sequence[Counts]) -> Doubles:
    """A column for each model. All get the same draws of files, so that their difference is paired."""
    totals = [[(2 * c.tp, 2 * c.tp + c.fp + c.fn) for c in file] for file in zip(*models, strict=True)]
    sums = resampled_sums(np.reshape(totals, (len(totals), -1)))
    with np.errstate(invalid="ignore"):
        return sums[:, ::2] / sums[:, 1::2]


def f1_interval(by_file: Sequence[Counts]) -> Interval:
    return interval(_resampled_f1(by_file)) if len(by_file) > 1 else None


def change_interval(by_file: Sequence[Counts], reference: Sequence[Counts]) -> Interval:
    return interval(np.diff(_resampled_f1(reference, by_file))) if len(by_file) > 1 else None


def reading_of(change: Interval, files: int) -> str:
    if change is None or files < ENOUGH_FILES:
        return "too few files to tell"
    return "better" if change[0] > 0 else "worse" if change[1] < 0 else "within noise"
