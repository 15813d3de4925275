"""Remove a DC offset that lies far above the signal, as I2S microphones give.

Such an offset becomes the loudest cell of every spectrogram, and silences the detector. A smaller one
is left alone, because a model from an ESO run has learned with the offsets of its recordings.
"""

import numpy as np

from eso_edge.core.settings import Flags, Floats

MIN_OFFSET_OVER_SIGNAL = 10
"""20 dB: a second's mean against its standard deviation."""
HOLD_S = 8
"""A call can rise to within 20 dB of the offset, so the removal goes on for this long."""

# Nearly every second shows in this many evenly spaced samples that it has no such offset.
_PROBES_PER_SECOND = 64
_MIN_PROBED_OFFSET_OVER_SIGNAL = 5


class OffsetRemover:
    """Subtracts each second's mean, from a recording's seconds in their order.

    A jump would be a click, so what is subtracted glides from one second's mean to the next:

        mean of second 1 ...............____________
                                      /
        mean of second 0 ____________/
                         | second 0 | second 1 | second 2

    Each second begins level. That way the samples just after a second, which the resampler reads,
    can be corrected before their own second is complete.
    """

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz = rate_hz
        self._glide: Floats | None = None
        self.restart()

    def restart(self) -> None:
        self._hold_left_s = 0
        self._follows_live_second = False
        self.offset = 0.0
        """What was subtracted at the end of the latest second."""

    def remove(self, by_second: Floats, dead: Flags) -> None:
        """Correct the next seconds in place. `by_second` has a row for each."""
        if not self._hold_left_s and not self.offset and not self._may_have_offset(by_second):
            self._follows_live_second = not dead[-1]
            return
        for second, is_dead in zip(by_second, dead, strict=True):
            self._hold_left_s = max(0, self._hold_left_s - 1)
            if is_dead:
                self._pass_dead_second(second)
            else:
                self._correct_live_second(second)
            self._follows_live_second = not is_dead

    def _may_have_offset(self, by_second: Floats) -> bool:
        return bool(self._stand_out(by_second[:, :: self._rate_hz // _PROBES_PER_SECOND]).any())

    @staticmethod
    def _stand_out(probes: Floats) -> Flags:
        """Compares each row's squared mean with its mean square, which spares a pass for the variance."""
        share_of_power = 1 / (1 + _MIN_PROBED_OFFSET_OVER_SIGNAL**-2)
        sums = probes.sum(axis=1)
        sums_of_squares = (probes * probes).sum(axis=1)
        return np.asarray(sums * sums > sums_of_squares * (share_of_power * probes.shape[1]))

    def _pass_dead_second(self, second: Floats) -> None:
        """Its mean says nothing. It is silenced, or its edge would ring into the next live second."""
        if not self._hold_left_s:
            self.offset = 0.0
        if self.offset:
            second[:] = 0

    def _correct_live_second(self, second: Floats) -> None:
        mean = float(second.mean())
        if self._may_have_offset(second[None]) and abs(mean) > MIN_OFFSET_OVER_SIGNAL * second.std():
            self._hold_left_s = HOLD_S
        offset_before = self.offset
        self.offset = mean if self._hold_left_s else 0.0
        if not self._follows_live_second:
            offset_before = self.offset
        if offset_before or self.offset:
            second -= np.float32(offset_before)
            second -= np.float32(self.offset - offset_before) * self._glide_shape()

    def _glide_shape(self) -> Floats:
        """Zero for the first quarter of a second, and then a rise to one. Made on first use."""
        if self._glide is None:
            self._glide = np.linspace(-1 / 3, 1, self._rate_hz, dtype=np.float32).clip(0, 1)
        return self._glide
