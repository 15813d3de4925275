"""A rate-changing FIR filter, applied as matrix products.

An output is a weighted sum of the inputs around it. A few neighbouring outputs, a *group*, need nearly
the same inputs, so their weights are the columns of one matrix, each a little further down:

                        outputs
               inputs   w . . .
                        w w . .       w: a weight
                        w w w .       .: zero
                        . w w w
                        . . w w

The outputs fall on the same places between the inputs again after each *period*. So one product, with
a row of inputs for each period, gives that group in all periods at once.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eso_edge.core.ring import strided
from eso_edge.core.settings import Doubles, Floats

_GROUP_WIDTHS = (8, 16, 32, 64)
# BLAS copies each input once for a product, at about the price of this many multiply-adds.
_COPY_COST = 6
_MAX_STRETCHED_PERIOD_INPUTS = 2048


@dataclass(frozen=True)
class _OutputGroup:
    """Neighbouring outputs of a period, and their weights for the inputs from `first_input` on."""

    outputs: slice
    first_input: int
    weights: Floats


class PolyphaseFilter:
    """Makes `up` outputs of every `down` inputs.

    Output `m` lies a fraction of a sample past input `n = m * down // up`. It is the sum of inputs
    `n - reach` to `n + reach`, weighted by the row that `taps` gives for that fraction.
    """

    def __init__(self, up: int, down: int, reach: int, taps: Callable[[Doubles], Doubles]) -> None:
        self.reach = reach
        tap_count = 2 * reach + 1

        def cost_per_output(width: int) -> float:
            """A wider group multiplies more zeros, but shares the copying of its inputs among more."""
            return (tap_count + width * down / up) * (1 + _COPY_COST / width)

        width = min(_GROUP_WIDTHS, key=cost_per_output)
        # The period is stretched to a whole number of groups, unless that makes it very long.
        repeats = width // math.gcd(up, width)
        if repeats * down > _MAX_STRETCHED_PERIOD_INPUTS:
            repeats = 1
        # BLAS reads rows in place only if they do not overlap, so a period must hold a group's inputs.
        group_inputs = tap_count + width * down / up + 1
        repeats *= math.ceil(group_inputs / (repeats * down))
        self._period_inputs = repeats * down
        self._period_outputs = repeats * up
        self.overrun = max(self._period_inputs, self._period_outputs)
        """Whole periods are computed, so both arrays need this much room past what is asked for."""

        self._groups: list[_OutputGroup] = []
        for first in range(0, self._period_outputs, width):
            stop = min(first + width, self._period_outputs)
            nearest_inputs, remainders = np.divmod(np.arange(first, stop, dtype=np.int64) * down, up)
            first_rows = nearest_inputs - nearest_inputs[0]
            weights = np.zeros((first_rows[-1] + tap_count, stop - first), np.float32)
            rows = first_rows[:, None] + np.arange(tap_count)
            columns = np.arange(stop - first)[:, None]
            weights[rows, columns] = taps(remainders / up)
            self._groups.append(_OutputGroup(slice(first, stop), int(nearest_inputs[0]) - reach, weights))

    def apply(self, samples: Floats, start: int, count: int, out: Floats) -> None:
        """Write `count` outputs, the first of them centred on `samples[start]`."""
        period_count = math.ceil(count / self._period_outputs)
        by_period = out[: period_count * self._period_outputs].reshape(period_count, self._period_outputs)
        for group in self._groups:
            shape = (period_count, len(group.weights))
            inputs = strided(samples, start + group.first_input, shape, steps=(self._period_inputs, 1))
            np.matmul(inputs, group.weights, out=by_period[:, group.outputs])


def kaiser_sinc(distances: Doubles, half_width: float, cutoff: float, beta: float) -> Doubles:
    """A low-pass impulse response of unit gain. `cutoff` is a share of the Nyquist frequency."""
    closeness = np.maximum(1 - (distances / half_width) ** 2, 0)
    taper = np.i0(beta * np.sqrt(closeness)) / np.i0(beta)
    taper[np.abs(distances) > half_width] = 0
    return np.asarray(cutoff * np.sinc(cutoff * distances) * taper)


def sinc_filter(
    up: int, down: int, transition: float, stopband_db: float, *, exact_at_dc: bool = False
) -> PolyphaseFilter:
    """A filter that cuts at the lower Nyquist frequency, over `transition` cycles for each input sample.

    With `exact_at_dc`, every output's weights sum to 1, so that a DC offset leaves no faint tones.
    """
    # Kaiser's formulas for the length and the shape of the taper.
    reach = math.ceil((stopband_db - 7.95) / (2.285 * 2 * math.pi * transition) / 2)
    beta = 0.1102 * (stopband_db - 8.7)
    inputs = np.arange(-reach, reach + 1)

    def taps(fractions: Doubles) -> Doubles:
        weights = kaiser_sinc(inputs - fractions[:, None], reach, cutoff=min(1, up / down), beta=beta)
        if exact_at_dc:
            weights /= weights.sum(axis=1, keepdims=True)
        return weights

    return PolyphaseFilter(up, down, reach, taps)
