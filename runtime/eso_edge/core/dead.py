"""Find the seconds that hold no live signal.

A spectrogram is scaled to its own range, so silence, the last bit's noise and the edges of a dropout
can all look like a call. A second is dead if it is flat, holds a dropout, or is not finite.
"""

import math
from collections.abc import Iterator

import numpy as np

from eso_edge.core.settings import Flags, Floats

MIN_DROPOUT_S = 0.05

# Two steps of the integer format, and a little for the rounding of a mean over channels.
_MAX_FLAT_SPAN_STEPS = 2.01
# Nearly every live second shows it in this many samples.
_FIRST_LOOK_SAMPLES = 64
# Wind holds a microphone at full scale for longer than a dropout. An offset may have moved that level.
_MIN_CLIPPING_LEVEL = 0.85
_PROBES_PER_DROPOUT = 8
_TRUE = b"\x01"
_FALSE = b"\x00"


class DeadSecondFinder:
    """Judges a recording's seconds in their order. Positions count from its second 0."""

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz = rate_hz
        self._min_dropout_samples = math.floor(MIN_DROPOUT_S * rate_hz)
        self._known_dead_seconds: set[int] = set()
        self._padding: list[range] = []
        self.lookahead = self._min_dropout_samples
        """The samples that are needed after a second, since a dropout may begin with its last sample."""

    def restart(self) -> None:
        self._known_dead_seconds.clear()
        self._padding.clear()

    def mark_dead(self, seconds: list[int]) -> None:
        """Take note of seconds that are dead whatever their samples say."""
        self._known_dead_seconds.update(seconds)

    def mark_padding(self, samples: range) -> None:
        """Take note of samples that an encoder may have filled with silence, which is no dropout."""
        self._padding.append(samples)

    def judge(self, samples: Floats, seconds: range, step: float) -> Flags:
        """Which of these `seconds` are dead. `samples` holds them, and as much of the lookahead as exists.

        `step` is the distance between two values of the source's integer format, or 0 for floats.
        """
        first_sample = seconds.start * self._rate_hz
        for dropout in self._dropouts(samples, first_sample):
            first_second = dropout[0] // self._rate_hz
            last_second = dropout[-1] // self._rate_hz
            self._known_dead_seconds.update(range(first_second, last_second + 1))

        by_second = samples[: len(seconds) * self._rate_hz].reshape(len(seconds), -1)
        dead = _are_flat(by_second, _MAX_FLAT_SPAN_STEPS * step)
        for second in self._known_dead_seconds.intersection(seconds):
            dead[second - seconds.start] = True
            self._known_dead_seconds.remove(second)
        self._padding = [span for span in self._padding if span.stop > seconds.stop * self._rate_hz]
        return dead

    def _dropouts(self, samples: Floats, first_sample: int) -> Iterator[range]:
        """The stretches in which the samples stay the same for too long, without clipping."""
        # A few evenly spaced samples rule a dropout out, at a fraction of the cost.
        probes = samples[:: self._min_dropout_samples // _PROBES_PER_DROPOUT]
        if _TRUE * (_PROBES_PER_DROPOUT - 1) not in (probes[1:] == probes[:-1]).tobytes():
            return

        equals_next = samples[:-1] == samples[1:]
        for span in self._padding:
            equals_next[max(0, span.start - first_sample) : max(0, span.stop - first_sample)] = False
        for run in _runs_of_true(equals_next, self._min_dropout_samples - 1):
            if abs(samples[run.start]) < _MIN_CLIPPING_LEVEL:
                # The run's last comparison reaches one sample further.
                yield range(first_sample + run.start, first_sample + run.stop + 1)


def _are_flat(by_second: Floats, max_span: float) -> Flags:
    first_look = by_second[:, :_FIRST_LOOK_SAMPLES]
    flat: Flags = first_look.max(axis=1) - first_look.min(axis=1) <= max_span
    for index in flat.nonzero()[0]:
        flat[index] = np.ptp(by_second[index]) <= max_span
    return flat


def _runs_of_true(flags: Flags, min_length: int) -> Iterator[range]:
    # Searching bytes needs no array of indices, which would be eight times as large.
    content = flags.tobytes() + _FALSE
    stop = 0
    while (start := content.find(_TRUE * min_length, stop)) >= 0:
        stop = content.find(_FALSE, start)
        yield range(start, stop)
