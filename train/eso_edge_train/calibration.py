"""Turn a network's log odds into scores that people can read and rank by."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from eso_edge.core.settings import DEFAULT_THRESHOLD, Doubles, Floats
from eso_edge_export.network import Dense
from eso_edge_export.streaming_network import StreamingNetwork

THRESHOLD_LOGIT = 1.6
"""The network's own log odds that get the threshold's score. docs/accuracy.md says how it was chosen."""

_CLEAR_CALL_QUANTILE = 0.95
_CLEAR_CALL_SCORE = 0.99
_HIGHEST_BACKGROUND_SCORE = 0.3
_STEEPEST_SLOPE = 0.7


def logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


def sigmoid(logits: ArrayLike) -> Doubles:
    return 0.5 + 0.5 * np.tanh(np.asarray(logits, np.float64) / 2)


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """A straight line from one label's log odds to those of its scores. It changes no step's rank."""

    slope: float
    offset: float

    def scores(self, logits: ArrayLike) -> Floats:
        return sigmoid(self.slope * np.asarray(logits) + self.offset).astype(np.float32)


def calibrate(logits_of_calls: Floats, logits_of_background: Floats) -> Calibration:
    """Flatten the log odds until a clear call stays short of 1, so that scores can be read and ranked by.

    The usual background must still get a low score, even from a network that knows its few calls by heart.

    Held-out audio is no guide to the threshold: it is minutes long, and from the places of the training.
    The network's own odds are, since they were learned against every sound that could be invented.
    """
    clear_call = (
        np.quantile(logits_of_calls, _CLEAR_CALL_QUANTILE) if len(logits_of_calls) else THRESHOLD_LOGIT
    )
    slope = max(
        _slope_that_gives(_CLEAR_CALL_SCORE, float(clear_call)),
        _slope_that_gives(_HIGHEST_BACKGROUND_SCORE, float(np.median(logits_of_background))),
    )
    return Calibration(slope=slope, offset=logit(DEFAULT_THRESHOLD) - slope * THRESHOLD_LOGIT)


def _slope_that_gives(score: float, own_logit: float) -> float:
    """Or the steepest, if these log odds are too near the threshold or on its other side."""
    inverse_slope = (own_logit - THRESHOLD_LOGIT) / (logit(score) - logit(DEFAULT_THRESHOLD))
    return 1 / max(inverse_slope, 1 / _STEEPEST_SLOPE)


def calibrated(
    network: StreamingNetwork, outputs: Sequence[int], calibrations: Sequence[Calibration]
) -> StreamingNetwork:
    """The network that has only these outputs, and gives their scores by itself."""
    slopes = np.array([calibrations[output].slope for output in outputs])
    offsets = np.array([calibrations[output].offset for output in outputs])
    head = Dense(
        weight=(slopes[:, None] * network.head.weight[outputs]).astype(np.float32),
        bias=(slopes * network.head.bias[outputs] + offsets).astype(np.float32),
    )
    return replace(network, head=head)
