"""Turn a network's log odds into scores that people can read and rank by."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from eso_edge.core.settings import DEFAULT_THRESHOLD, Doubles, Floats
from eso_edge_export.network import Dense, Network

THRESHOLD_LOGIT = 0.8
"""The networks' own log odds that get the threshold's score. docs/accuracy.md says how it was chosen."""

_CLEAR_CALL_QUANTILE = 0.95
_CLEAR_CALL_SCORE = 0.99
_STEEPEST_SLOPE = 0.7


def logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


def sigmoid(logits: NDArray[np.floating]) -> Doubles:
    return 0.5 + 0.5 * np.tanh(logits.astype(np.float64) / 2)


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """A straight line from the network's log odds to those of its scores. It changes no window's rank."""

    slope: float
    offset: float

    def scores(self, logits: Floats) -> Floats:
        return sigmoid(self.slope * logits + self.offset).astype(np.float32)

    def folded_into(self, network: Network) -> Network:
        """The network that gives the scores by itself."""
        last = network.dense[-1]
        calibrated = Dense(
            weight=(self.slope * last.weight).astype(np.float32),
            bias=(self.slope * last.bias + np.array([0, self.offset])).astype(np.float32),
        )
        return replace(network, dense=(*network.dense[:-1], calibrated))


def calibrate(logits_of_calls: Floats) -> Calibration:
    """Flatten the log odds until a clear call stays short of 1, so that scores can be read and ranked by.

    Held-out audio is no guide to the threshold: it is minutes long, and from the places of the training.
    The networks' own odds are, since they were learned against every sound that could be invented.
    """
    lead_of_a_clear_call = float(np.quantile(logits_of_calls, _CLEAR_CALL_QUANTILE)) - THRESHOLD_LOGIT
    room = logit(_CLEAR_CALL_SCORE) - logit(DEFAULT_THRESHOLD)
    slope = room / max(lead_of_a_clear_call, room / _STEEPEST_SLOPE)
    return Calibration(slope=slope, offset=logit(DEFAULT_THRESHOLD) - slope * THRESHOLD_LOGIT)
