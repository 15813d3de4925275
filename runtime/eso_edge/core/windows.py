"""From blocks of source audio to batches of CNN inputs: the intake, the ring buffer and the features."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eso_edge.core.eso_features import EsoFeatures
from eso_edge.core.intake import Intake
from eso_edge.core.ring import RingBuffer, rows_in_place
from eso_edge.core.row_mean_features import RowMeanFeatures
from eso_edge.core.settings import FeatureSettings, Flags, Floats

# A batch is large enough to hide Python's cost for each call, and small enough to stay in cache.
_MAX_BATCH_SAMPLES = 400_000
_MAX_BATCH_FRAMES = 2400
_MAX_BATCH_S = 16


@dataclass(frozen=True, slots=True)
class WindowBatch:
    """Consecutive windows, one a second. The next batch overwrites the images."""

    first_second: int
    images: Floats
    dead: Flags
    dead_seconds: list[int]
    """The seconds newly found dead."""


class WindowCutter:
    """Starts a window at every second of a recording, and computes its image once it is complete.

    The ring holds audio at the model's rate, from the start of the next window on:

        | margin | seconds that wait for the rest of their window | new seconds | margin |

    The features may read into the margins, but give them no weight.
    """

    def __init__(self, settings: FeatureSettings, rate_hz: int, bits: int | None = None) -> None:
        self._settings = settings
        self.batch_s = _batch_s(settings, rate_hz)
        self.intake = Intake(settings, rate_hz, bits, self.batch_s)
        features_class = RowMeanFeatures if settings.scaled_by == "row_means" else EsoFeatures
        self._features: EsoFeatures | RowMeanFeatures = features_class(settings, self.batch_s)

        margin = self._features.margin
        max_held_samples = (settings.window_s - 1 + self.batch_s) * settings.rate_hz
        self._ring = RingBuffer(
            margin + max_held_samples + margin + self.intake.overrun, leading_zeros=margin
        )
        self._dead_by_held_second: list[bool] = []

    def push(self, samples: NDArray[Any]) -> Iterator[WindowBatch]:
        """Yield the windows that these samples complete."""
        for ready_s in self.intake.push(samples):
            yield self._cut(ready_s)

    def flush(self) -> Iterator[WindowBatch]:
        """Yield the windows that waited for audio after them. Call `restart` before more audio."""
        for ready_s in self.intake.flush():
            yield self._cut(ready_s)

    def restart(self, first_second: int = 0) -> None:
        self.intake.restart(first_second)
        self._ring.clear()
        self._features.restart()
        self._dead_by_held_second.clear()

    def _cut(self, ready_s: int) -> WindowBatch:
        settings = self._settings
        ring = self._ring
        first_window_s = self.intake.first_second - len(self._dead_by_held_second)

        new_seconds = range(self.intake.first_second, self.intake.first_second + ready_s)
        dead_by_new_second = self.intake.take(ready_s, out=ring.samples[ring.filled :]).tolist()
        ring.filled += ready_s * settings.rate_hz
        self._dead_by_held_second += dead_by_new_second

        window_count = max(0, len(self._dead_by_held_second) - settings.window_s + 1)
        with rows_in_place():
            images, dead = self._features.compute(ring.samples, self._features.margin, window_count)
        if window_count and any(self._dead_by_held_second):
            dead_seconds_by_window = np.convolve(
                self._dead_by_held_second, np.ones(settings.window_s), "valid"
            )
            dead |= dead_seconds_by_window > 0

        ring.drop(window_count * settings.rate_hz)
        del self._dead_by_held_second[:window_count]
        return WindowBatch(
            first_second=first_window_s,
            images=images,
            dead=dead,
            dead_seconds=list(compress(new_seconds, dead_by_new_second)),
        )


def _batch_s(settings: FeatureSettings, source_rate_hz: int) -> int:
    by_frames = _MAX_BATCH_FRAMES // settings.frames
    by_samples = _MAX_BATCH_SAMPLES // max(source_rate_hz, settings.rate_hz)
    return max(1, min(_MAX_BATCH_S, by_frames, by_samples))
