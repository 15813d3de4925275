"""Turn a network's log odds into scores whose meaning is known from the validation audio."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from eso_edge.core.settings import DEFAULT_THRESHOLD, Doubles
from eso_edge_datasets.windows import LabelledScores
from eso_edge_export.network import Dense, Network

# A handful of validation calls must not move the scores far: these priors weigh like a few windows.
_SLOPE_PRIOR_SD = 0.35
_OFFSET_PRIOR_SD = 1.5
_MINIMUM_SLOPE = 0.2
_NEWTON_STEPS = 50
_LARGEST_NEWTON_STEP = 0.5
# About the nearest to 0 and to 1 that a float32 probability can be told from them.
_SMALLEST_PROBABILITY = 1e-7


def logit(probabilities: NDArray[np.floating]) -> Doubles:
    clipped = np.clip(probabilities.astype(np.float64), _SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY)
    return np.log(clipped / (1 - clipped))


def sigmoid(logits: NDArray[np.floating]) -> Doubles:
    return 0.5 + 0.5 * np.tanh(logits.astype(np.float64) / 2)


def log_loss(logits: NDArray[np.floating], targets: NDArray[np.floating]) -> float:
    """The mean cross-entropy: 0 for sure and right answers, and 0.69 for a coin's."""
    return float(np.mean(np.logaddexp(0, logits) - targets * logits))


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """A straight line from the network's log odds to calibrated ones. It changes no window's rank."""

    slope: float
    offset: float

    def of_probabilities(self, probabilities: NDArray[np.floating]) -> NDArray[np.float32]:
        return sigmoid(self.slope * logit(probabilities) + self.offset).astype(np.float32)

    def folded_into(self, network: Network) -> Network:
        """The network that gives the calibrated probabilities by itself."""
        last = network.dense[-1]
        calibrated = Dense(
            weight=(self.slope * last.weight).astype(np.float32),
            bias=(self.slope * last.bias + np.array([0, self.offset])).astype(np.float32),
        )
        return replace(network, dense=(*network.dense[:-1], calibrated))


def calibrate(scores: LabelledScores) -> Calibration:
    """Make the default threshold the score at which a window is as likely to hold a call as not.

    Platt's method, which is logistic regression on the log odds, gives true odds. They are then raised
    by the threshold's own, since a threshold at 4 to 1 would throw away calls that are probably real.
    """
    logits = logit(np.concatenate([scores.positives, scores.negatives]))
    targets = np.concatenate([np.ones(len(scores.positives)), np.zeros(len(scores.negatives))])
    inputs = np.column_stack([logits, np.ones(len(logits))])
    prior = np.array([1.0, 0.0])
    prior_precision = np.diag([_SLOPE_PRIOR_SD**-2, _OFFSET_PRIOR_SD**-2])

    line = prior.copy()
    for _ in range(_NEWTON_STEPS):
        predicted = sigmoid(inputs @ line)
        gradient = inputs.T @ (predicted - targets) + prior_precision @ (line - prior)
        curvature = (inputs.T * (predicted * (1 - predicted))) @ inputs + prior_precision
        step = np.linalg.solve(curvature, gradient)
        line -= step / max(1, np.abs(step).max() / _LARGEST_NEWTON_STEP)
    slope, offset = line.tolist()
    threshold_odds = DEFAULT_THRESHOLD / (1 - DEFAULT_THRESHOLD)
    return Calibration(slope=max(slope, _MINIMUM_SLOPE), offset=offset + math.log(threshold_odds))
