"""Say whether one model did better than another, or whether the test cannot tell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from eso_edge.confidence import interval
from eso_edge.core.settings import Doubles
from eso_edge_bench.scoring.intervals import ENOUGH_FILES, Interval, resampled_f1, resampled_ranking
from eso_edge_datasets.counting import Counts
from eso_edge_datasets.windows import LabelledScores, auc, average_precision

Reading = Literal[
    "better", "worse", "within noise", "too few files to tell", "higher F1 alone", "lower F1 alone"
]


@dataclass(frozen=True, kw_only=True)
class Change:
    """A model's figure less the reference model's, with its 95 % interval and what may be said of it."""

    difference: float | None
    interval: Interval | None
    reading: Reading


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """How sure one figure of a model is."""

    interval: Interval | None
    change: Change | None
    """None for the reference model."""


@dataclass(frozen=True, kw_only=True)
class Estimates:
    """How sure the three figures are by which models are compared."""

    f1: Estimate
    average_precision: Estimate
    auc: Estimate


def estimate(
    counts: Sequence[Sequence[Counts]], scores: Sequence[Sequence[LabelledScores]]
) -> list[Estimates]:
    """From each model's counts and scores, file by file. The first model is the reference."""
    files = len(counts[0])
    ranking = resampled_ranking(scores)
    whole_test = [LabelledScores.join(by_file) for by_file in scores]
    f1s = _estimates([Counts.total(by_file).f1 for by_file in counts], resampled_f1(counts), files)
    precisions = _estimates(list(map(average_precision, whole_test)), ranking.average_precision, files)
    aucs = _estimates(list(map(auc, whole_test)), ranking.auc, files)
    return [
        _never_on_f1_alone(Estimates(f1=f1, average_precision=precision, auc=area))
        for f1, precision, area in zip(f1s, precisions, aucs, strict=True)
    ]


def _estimates(values: Sequence[float | None], resampled: Doubles, files: int) -> list[Estimate]:
    """One figure, for each model."""
    if files < 2:
        # Every resample of one file is that file, which would look like certainty.
        resampled = np.full_like(resampled, np.nan)
    reference = values[0]
    estimates = [Estimate(interval=interval(resampled[:, 0]), change=None)]
    for index, value in enumerate(values[1:], 1):
        difference = None
        if value is not None and reference is not None:
            difference = value - reference
        change_interval = interval(resampled[:, index] - resampled[:, 0])
        change = Change(
            difference=difference, interval=change_interval, reading=_reading(change_interval, files)
        )
        estimates.append(Estimate(interval=interval(resampled[:, index]), change=change))
    return estimates


def _reading(change_interval: Interval | None, files: int) -> Reading:
    if change_interval is None or files < ENOUGH_FILES:
        return "too few files to tell"
    low, high = change_interval
    # Two figures that are equal can differ by rounding.
    if low > 1e-9:
        return "better"
    if high < -1e-9:
        return "worse"
    return "within noise"


def _never_on_f1_alone(estimates: Estimates) -> Estimates:
    """A detector can raise its F1 by firing more, so F1 decides only where the ranking of windows agrees."""
    change = estimates.f1.change
    if change is None or change.reading not in ("better", "worse"):
        return estimates
    ranking_changes = (estimates.average_precision.change, estimates.auc.change)
    clear_readings = {each.reading for each in ranking_changes if each} & {"better", "worse"}
    if clear_readings == {change.reading}:
        return estimates
    reading: Reading = "higher F1 alone" if change.reading == "better" else "lower F1 alone"
    return replace(estimates, f1=replace(estimates.f1, change=replace(change, reading=reading)))
