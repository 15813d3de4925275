"""Fit a linear classifier on the teacher's embeddings, and join its opinion with the student's."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from eso_edge.core.second_opinion import SecondOpinion
from eso_edge.core.settings import DEFAULT_THRESHOLD, Doubles, Flags, Floats
from eso_edge_train.calibration import THRESHOLD_LOGIT, Calibration, logit
from eso_edge_train.device import as_array
from eso_edge_train.marks import ABSENT, SOMEWHERE
from eso_edge_train.teaching.embeddings import HeardWindows

# The penalty on the weights for each unit of the embeddings' variance, against each class's mean loss.
_PENALTY = 0.0015
_MOST_ITERATIONS = 60
# An unlabelled window counts as this share of an annotated one without the call, unless it sounds like one.
_UNLABELLED_WEIGHT = 0.1
_MAY_BE_A_CALL_ABOVE = -1.0
# So strong a penalty makes the log odds timid. They are counted from this value, and stretched.
_THRESHOLD = -0.7
_STRETCH = 2
# Where the teacher can hardly tell the calls, the threshold rises to stay clear of most of the background.
_MOST_OF_THE_BACKGROUND = 0.8
_CLEARANCE = 0.5
# A window holds a call if the call is in this middle part, which the second opinion serves.
_SERVED_SHARE = 2 / 3

# The joint log odds are the classifier's and this share of the student's, both counted from their thresholds.
_STUDENT_SHARE = 0.5
_JOINT_THRESHOLD = 0.0
_JOINT_SLOPE = 0.4
_CANDIDATE_BELOW_THRESHOLD = 2.4


@dataclass(frozen=True)
class Classifier:
    """Logistic regression for each label. Log odds above 0 favour a call."""

    weights: Floats
    """As (labels, values of an embedding)."""
    biases: Floats

    def logits(self, embeddings: Floats) -> Floats:
        """As (windows, labels)."""
        return embeddings @ self.weights.T + self.biases

    def second_opinion(self, label: int, student: Calibration) -> SecondOpinion:
        """On the scale of the student's scores, so that the same threshold serves with it and without."""
        student_weight = _JOINT_SLOPE * _STUDENT_SHARE / student.slope
        at_threshold = logit(DEFAULT_THRESHOLD)
        own_bias = _JOINT_SLOPE * (float(self.biases[label]) - _JOINT_THRESHOLD)
        return SecondOpinion(
            weights=np.float32(_JOINT_SLOPE) * self.weights[label],
            bias=own_bias + at_threshold * (1 - student_weight),
            student_weight=student_weight,
            candidate_above=round(float(student.scores(THRESHOLD_LOGIT - _CANDIDATE_BELOW_THRESHOLD)), 3),
        )


def fit_classifier(annotated: HeardWindows, unlabelled: HeardWindows) -> Classifier:
    """The archive is first taken for background. What then sounds like a call is left out of a second fit."""
    has_call, lacks_call = _sort_windows(annotated)
    embeddings = np.concatenate([annotated.embeddings, unlabelled.embeddings])
    shape = (len(unlabelled), has_call.shape[1])
    as_calls = np.concatenate([has_call, np.zeros(shape)], dtype=np.float64)

    def fitted(is_background: Flags) -> Classifier:
        return _fit(embeddings, as_calls, np.concatenate([lacks_call, _UNLABELLED_WEIGHT * is_background]))

    first = fitted(np.ones(shape, np.bool_))
    second = fitted(first.logits(unlabelled.embeddings) < _MAY_BE_A_CALL_ABOVE)
    of_background = np.where(as_calls > 0, -np.inf, second.logits(embeddings))
    usual = np.quantile(of_background, _MOST_OF_THE_BACKGROUND, axis=0, method="lower")
    biases = second.biases - np.maximum(usual + _CLEARANCE, _THRESHOLD)
    return Classifier(_STRETCH * second.weights, (_STRETCH * biases).astype(np.float32))


def _sort_windows(windows: HeardWindows) -> tuple[Flags, Flags]:
    """For each window and label, whether it holds a call, and whether it is known to lack one."""
    source = windows.source
    marks = source.marks[:, : len(source.kinds.labels)]
    is_marked = marks[windows.steps] >= SOMEWHERE
    margin = round(windows.steps.shape[1] * (1 - _SERVED_SHARE) / 2)
    has_call = np.asarray(is_marked[:, margin : is_marked.shape[1] - margin].any(axis=1))
    return has_call, ~is_marked.any(axis=1) & (marks[windows.middles] == ABSENT)


def _fit(embeddings: Floats, as_calls: Doubles, as_background: Doubles) -> Classifier:
    """The last two say how much each window counts for each label. Both classes weigh the same in all."""
    shares = [each / np.maximum(each.sum(axis=0), 1e-9) for each in (as_calls, as_background)]
    of_calls, of_background = (torch.from_numpy(each.astype(np.float32)) for each in shares)
    mean = embeddings.mean(axis=0)
    penalty = _PENALTY * float(embeddings.var(axis=0).sum())
    centred = torch.from_numpy(embeddings - mean)
    weights = torch.zeros((as_calls.shape[1], embeddings.shape[1]), requires_grad=True)
    biases = torch.zeros(len(weights), requires_grad=True)
    optimiser = torch.optim.LBFGS([weights, biases], max_iter=_MOST_ITERATIONS, line_search_fn="strong_wolfe")

    def loss() -> float:
        optimiser.zero_grad()
        logits = functional.linear(centred, weights, biases)
        errors = of_calls * functional.softplus(-logits) + of_background * functional.softplus(logits)
        total = errors.sum() + penalty / 2 * weights.square().sum()
        total.backward()
        return float(total.detach())

    optimiser.step(loss)
    return Classifier(as_array(weights), as_array(biases) - as_array(weights) @ mean)
