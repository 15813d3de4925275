"""Say whether one model did better than another, or whether that is the luck of which files were tested.

The files are drawn again with replacement. All models get the same draws, so their differences are paired.
An array of resamples has a row for each resample, and a column for each model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from eso_edge.confidence import interval, resampled_sums
from eso_edge.core.settings import Doubles, Floats
from eso_edge_datasets.counting import Counts
from eso_edge_datasets.windows import LabelledScores, auc, average_precision

Reading = Literal[
    "better", "worse", "within noise", "too few files to tell", "higher F1 alone", "lower F1 alone"
]

Interval = tuple[float, float]

# With fewer files, a bootstrap's intervals come out too narrow to trust.
ENOUGH_FILES = 10
# A resample of the ranking sums some hundred columns, where one of F1 sums two, so there are fewer.
RANKING_RESAMPLES = 2000
_SCORE_LEVELS = 50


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
    ranking = _resampled_ranking(scores)
    whole_test = [LabelledScores.join(by_file) for by_file in scores]
    f1s = _estimates([Counts.total(by_file).f1 for by_file in counts], _resampled_f1(counts), files)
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


def _resampled_f1(models: Sequence[Sequence[Counts]]) -> Doubles:
    """`models` holds each model's counts, file by file."""
    columns = []
    for by_file in models:
        columns.append([2 * counts.tp for counts in by_file])
        columns.append([2 * counts.tp + counts.fp + counts.fn for counts in by_file])
    sums = resampled_sums(np.column_stack(columns))
    numerators = sums[:, 0::2]
    denominators = sums[:, 1::2]
    with np.errstate(invalid="ignore"):
        return numerators / denominators


@dataclass(frozen=True)
class _ResampledRanking:
    """Window average precision and AUC in each resample. NaN where it lacks positives or negatives."""

    average_precision: Doubles
    auc: Doubles


def _resampled_ranking(models: Sequence[Sequence[LabelledScores]]) -> _ResampledRanking:
    """`models` holds each model's scores, file by file.

    Ranking every resample's windows anew would take hours for a large test. So each file's scores
    are counted into bins, and a resample adds up its files' bins.
    """
    histograms = np.stack([_histograms(by_file) for by_file in models], axis=1)
    file_count = len(histograms)
    sums = resampled_sums(histograms.reshape(file_count, -1), RANKING_RESAMPLES)
    sums = sums.reshape(-1, *histograms.shape[1:])
    # In pieces, since ranking takes several arrays of this size.
    pieces = [_ranking_of(piece) for piece in np.array_split(sums, 10)]
    precisions = np.concatenate([piece.average_precision for piece in pieces])
    aucs = np.concatenate([piece.auc for piece in pieces])

    # The bins move a figure a little, so move it back by as much as they move that of the whole test.
    binned = _ranking_of(histograms.sum(axis=0, keepdims=True))
    whole = [LabelledScores.join(by_file) for by_file in models]
    exact_precision = np.array([average_precision(scores) for scores in whole], np.float64)
    exact_auc = np.array([auc(scores) for scores in whole], np.float64)
    return _ResampledRanking(
        average_precision=(precisions + exact_precision - binned.average_precision).clip(0, 1),
        auc=(aucs + exact_auc - binned.auc).clip(0, 1),
    )


def _histograms(by_file: Sequence[LabelledScores]) -> Doubles:
    """The number of scores, by file, by kind (positive, then negative) and by bin, from the lowest up."""
    positives = np.sort(LabelledScores.join(by_file).positives)
    levels = np.unique(positives[:: 1 + len(positives) // _SCORE_LEVELS])

    def count(scores: Floats) -> Doubles:
        # Each level has a bin to itself, between the bins of the gaps, so that ties stay ties.
        bins = levels.searchsorted(scores, "left") + levels.searchsorted(scores, "right")
        return np.bincount(bins, minlength=2 * _SCORE_LEVELS + 1).astype(np.float64)

    return np.array([[count(scores.positives), count(scores.negatives)] for scores in by_file])


def _ranking_of(histograms: Doubles) -> _ResampledRanking:
    """From counts by resample, model, kind and bin."""
    positives = histograms[:, :, 0, ::-1]
    negatives = histograms[:, :, 1, ::-1]
    positives_so_far = positives.cumsum(axis=-1)
    negatives_so_far = negatives.cumsum(axis=-1)
    all_positives = positives_so_far[..., -1]
    all_negatives = negatives_so_far[..., -1]
    precision = positives_so_far / np.maximum(1, positives_so_far + negatives_so_far)
    pairs_lost = np.sum(positives * (negatives_so_far - negatives / 2), axis=-1)
    with np.errstate(invalid="ignore"):
        mean_precision = np.sum(positives * precision, axis=-1) / all_positives
        return _ResampledRanking(
            average_precision=np.where(all_negatives > 0, mean_precision, np.nan),
            auc=1 - pairs_lost / (all_positives * all_negatives),
        )
