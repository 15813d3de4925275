"""Label windows from the annotated calls, and say how well probabilities rank them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eso_edge.core.settings import Doubles, Flags, Floats
from eso_edge.spans import NO_SPANS, TOLERANCE_S, touch_any, window_spans

POSITIVE = 1
NEGATIVE = 0
LEFT_OUT = -1

# A window is positive if it holds this share of a call, or if a call fills this share of it.
POSITIVE_SHARE = 0.6


def label_windows(
    starts_s: NDArray[np.number],
    window_s: float,
    calls: Doubles,
    dead: Flags | None = None,
    doubtful: Doubles = NO_SPANS,
) -> NDArray[np.int8]:
    """`POSITIVE`, `NEGATIVE` or `LEFT_OUT` for each window. `starts_s` ascend, at any spacing.

    A window that touches no call is negative. One that holds only the edge of a call is left out,
    since neither answer would be wrong. So is one that touches only a `doubtful` box, and a dead one, which
    no model is asked about.
    """
    labels = np.full(len(starts_s), NEGATIVE, np.int8)
    labels[touch_any(window_spans(starts_s, window_s), np.concatenate([calls, doubtful]))] = LEFT_OUT

    needed_s = POSITIVE_SHARE * np.minimum(calls[:, 1] - calls[:, 0], window_s)
    earliest_start_s = calls[:, 0] + needed_s - window_s
    latest_start_s = calls[:, 1] - needed_s
    firsts = np.searchsorted(starts_s, earliest_start_s - TOLERANCE_S)
    stops = np.searchsorted(starts_s, latest_start_s + TOLERANCE_S)
    for first, stop in zip(firsts, stops, strict=True):
        labels[first:stop] = POSITIVE

    if dead is not None:
        labels[dead] = LEFT_OUT
    return labels


@dataclass(frozen=True)
class LabelledScores:
    """The probabilities of the positive windows, and those of the negative ones."""

    positives: Floats
    negatives: Floats

    @staticmethod
    def join(parts: "Sequence[LabelledScores]") -> "LabelledScores":
        nothing = np.empty(0, np.float32)
        return LabelledScores(
            positives=np.concatenate([nothing, *(part.positives for part in parts)]),
            negatives=np.concatenate([nothing, *(part.negatives for part in parts)]),
        )


def window_scores(
    probabilities: Floats,
    window_s: float,
    calls: Doubles,
    dead: Flags | None = None,
    doubtful: Doubles = NO_SPANS,
    windows_per_score: int = 1,
) -> LabelledScores:
    """Sort the probabilities of one recording's windows, which start at 0, 1, 2, ... seconds.

    To be ranked beside clips, each of which scores its highest window, a recording is cut into stretches of
    `windows_per_score`. One with a positive window is positive, and one with only negative ones negative.
    """
    labels = label_windows(np.arange(len(probabilities)), window_s, calls, dead, doubtful)
    if windows_per_score > 1 and len(labels):
        firsts = np.arange(0, len(labels), windows_per_score)
        has_call = np.logical_or.reduceat(labels == POSITIVE, firsts)
        is_unclear = np.logical_or.reduceat(labels == LEFT_OUT, firsts)
        labels = np.select([has_call, is_unclear], [POSITIVE, LEFT_OUT], NEGATIVE)
        probabilities = np.maximum.reduceat(probabilities, firsts)
    return LabelledScores(
        positives=probabilities[labels == POSITIVE],
        negatives=probabilities[labels == NEGATIVE],
    )


def clip_scores(probabilities: Floats, has_call: bool, dead: Flags | None = None) -> LabelledScores:
    """The one score of a clip that is labelled as a whole: that of its highest window.

    Nobody has said where in the clip the call is, so a low window is no mistake. Clips without the
    call must be scored this way too, or the highest of several random scores would look like skill.
    """
    if dead is not None:
        probabilities = probabilities[~dead]
    highest = np.sort(probabilities)[-1:]
    nothing = highest[:0]
    if has_call:
        return LabelledScores(positives=highest, negatives=nothing)
    return LabelledScores(positives=nothing, negatives=highest)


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
