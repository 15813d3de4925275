"""The weights that resampy's `kaiser_fast` applies.

They are not the ideal filter's, as resampy walks its table in whole steps. The models learned
those flaws, so they are kept.
"""

from functools import cache

import numpy as np

from eso_edge.core.polyphase import kaiser_sinc
from eso_edge.core.settings import Doubles

# Resampy's design of the filter.
_ZERO_CROSSINGS = 24
_ENTRIES_PER_CROSSING = 512
_BETA = 9.903224416
_ROLL_OFF = 0.86821204

_ENTRIES = _ZERO_CROSSINGS * _ENTRIES_PER_CROSSING + 1
_ENTRY_NUMBERS = np.arange(_ENTRIES, dtype=np.float64)


@cache
def _table() -> Doubles:
    """One wing of the impulse response, from its middle outwards."""
    return kaiser_sinc(_ENTRY_NUMBERS / _ENTRIES_PER_CROSSING, _ZERO_CROSSINGS, _ROLL_OFF, _BETA)


class KaiserFast:
    """Resampy's filter for one pair of rates."""

    def __init__(self, source_rate_hz: int, rate_hz: int) -> None:
        ratio = rate_hz / source_rate_hz
        self._keeps_rate = ratio == 1
        self._scale = min(1.0, ratio)
        self._entries_per_input = max(1, int(self._scale * _ENTRIES_PER_CROSSING))
        self.reach = 0 if self._keeps_rate else _ENTRIES // self._entries_per_input
        """The inputs that count on each side of an output."""
        self.increment = 1.0 / ratio
        """Output `m` lies at `m * increment` inputs, rounded as resampy rounds it."""

    def taps(self, offsets: Doubles) -> Doubles:
        """Weights of inputs `n - reach` to `n + reach`, for outputs at `n + offset`, from -1 up to 1."""
        if self._keeps_rate:
            return np.ones((len(offsets), 1))
        whole_offsets = np.floor(offsets)[:, None]
        # Input 0 is the last one at or before the output. It and those before it make the left wing.
        inputs = np.arange(-self.reach, self.reach + 1) - whole_offsets
        is_left = inputs <= 0
        steps_outwards = np.where(is_left, -inputs, inputs - 1)

        left_distance = self._scale * (offsets[:, None] - whole_offsets)
        first_entries = np.where(is_left, left_distance, self._scale - left_distance) * _ENTRIES_PER_CROSSING
        entries = first_entries + steps_outwards * self._entries_per_input
        weights = self._scale * np.interp(entries, _ENTRY_NUMBERS, _table())

        steps_in_table = (_ENTRIES - np.floor(first_entries)) // self._entries_per_input
        return np.where(steps_outwards < steps_in_table, weights, 0)
