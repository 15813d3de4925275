"""How well probabilities rank positive windows above negative ones, whatever the threshold."""

from dataclasses import dataclass

import numpy as np

from eso_edge.core.settings import Doubles
from eso_edge_datasets.windows import LabelledScores


def auc(scores: LabelledScores) -> float | None:
    """The area under the ROC curve: the chance that a positive scores above a negative.

    A tie counts as half, so that a constant scores 0.5, as a coin does. None unless there are both kinds.
    """
    if not len(scores.positives) or not len(scores.negatives):
        return None
    negatives = np.sort(scores.negatives)
    below = np.searchsorted(negatives, scores.positives, "left")
    below_or_tied = np.searchsorted(negatives, scores.positives, "right")
    return float(np.mean(below + below_or_tied) / 2 / len(negatives))


def average_precision(scores: LabelledScores) -> float | None:
    """The mean, over the positives, of the precision among the windows that score at least as high.

    Tied windows count together, so that a constant scores `share_positive`. None unless there are both kinds.
    """
    if not len(scores.positives) or not len(scores.negatives):
        return None
    curve = precision_recall_curve(scores)
    recall_gained = np.diff(curve.recall, prepend=0)
    return float(np.sum(recall_gained * curve.precision))


def share_positive(scores: LabelledScores) -> float | None:
    """The average precision of a detector that knows nothing."""
    total = len(scores.positives) + len(scores.negatives)
    if not total:
        return None
    return len(scores.positives) / total


@dataclass(frozen=True)
class PrecisionRecallCurve:
    """A point for each distinct score of a positive, highest first, with the windows that reach it."""

    scores: Doubles
    precision: Doubles
    recall: Doubles


def precision_recall_curve(scores: LabelledScores) -> PrecisionRecallCurve:
    positives = np.sort(scores.positives)
    negatives = np.sort(scores.negatives)
    levels = np.unique(positives)[::-1]
    true_positives = len(positives) - np.searchsorted(positives, levels)
    false_positives = len(negatives) - np.searchsorted(negatives, levels)
    return PrecisionRecallCurve(
        scores=levels.astype(np.float64),
        precision=true_positives / (true_positives + false_positives),
        recall=true_positives / max(1, len(positives)),
    )
