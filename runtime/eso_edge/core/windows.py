"""From blocks of source audio to CNN inputs: the intake, the ring buffer and the features."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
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

NO_STEPS: Floats = np.empty(0, np.float32)


@dataclass(frozen=True, slots=True)
class ScoredWindows:
    """One label's consecutive windows, one a second. One that was skipped has the probability NaN."""

    first_second: int
    probabilities: Floats
    dead: Flags
    steps: Floats = field(default_factory=lambda: NO_STEPS)
    """From a streaming model, the scores of the steps that follow those it gave before."""
    candidates: Mapping[int, bool] = field(default_factory=dict)
    """The seconds of those steps that were for a teacher's second opinion, and whether it saw each."""


@dataclass(frozen=True, slots=True)
class WindowBatch:
    """Consecutive windows, one a second. The next batch overwrites the images."""

    first_second: int
    images: Floats
    dead: Flags


class WindowCutter:
    """Gives the image of every window of a recording, for those who need no scores."""

    def __init__(self, settings: FeatureSettings, rate_hz: int, bits: int | None = None) -> None:
        self.batch_s = window_batch_s(settings, rate_hz)
        self._intake = Intake(settings, rate_hz, bits, self.batch_s)
        self._windows = HeldWindows(settings, self.batch_s)

    def push(self, samples: NDArray[Any]) -> Iterator[WindowBatch]:
        """Yield the windows that these samples complete."""
        return map(self._cut, self._intake.push(samples))

    def flush(self) -> Iterator[WindowBatch]:
        """Yield the windows that waited for audio after them. Call `restart` before more audio."""
        return map(self._cut, self._intake.flush())

    def restart(self, first_second: int = 0) -> None:
        self._intake.restart(first_second)
        self._windows.restart(first_second)

    def _cut(self, ready_s: int) -> WindowBatch:
        self._windows.take_in(*self._intake.take_seconds(ready_s))
        return self._windows.cut_all()


class HeldWindows:
    """Starts a window at every second of a recording, and computes its image once it is complete.

    After `take_in`, `cut_all` gives every window's image. A caller that wants only some calls `images_of`,
    and then `drop`. It may let up to `stride` batches of windows gather, if it asks for no more images at
    once than a batch has.

    The ring holds audio at the model's rate, from the start of the oldest window on:

        | margin | seconds of the windows that wait | new seconds | margin |

    The features may read into the margins, but give them no weight.
    """

    def __init__(self, settings: FeatureSettings, batch_s: int, stride: int = 1) -> None:
        self._settings = settings
        self.batch_s = batch_s
        self.first_second = 0
        """Where the oldest window starts."""
        max_windows = self.batch_s + stride - 1
        features_class = RowMeanFeatures if settings.scaled_by == "row_means" else EsoFeatures
        self._features: EsoFeatures | RowMeanFeatures = features_class(settings, max_windows)
        self._series_goes_on_at: tuple[int, int] | None = None
        """The start and the step of the windows that could share frames with those just computed."""

        self._margin = self._features.margin
        max_held_samples = (
            settings.window_s - 1 + max(max_windows, stride * self.batch_s)
        ) * settings.rate_hz
        ring_size = self._margin + max_held_samples + self._margin
        self._ring = RingBuffer(ring_size, leading_zeros=self._margin)
        self._dead_by_held_second: list[bool] = []
        self._max_copied = max_windows
        self._copies: Floats = np.zeros(
            self._max_copied * settings.window_samples + 2 * self._margin, np.float32
        )

    @property
    def complete_count(self) -> int:
        """The number of windows whose audio is all there."""
        return max(0, len(self._dead_by_held_second) - self._settings.window_s + 1)

    def restart(self, first_second: int = 0) -> None:
        self.first_second = first_second
        self._ring.clear()
        self._series_goes_on_at = None
        self._dead_by_held_second.clear()

    def take_in(self, samples: Floats, dead: Flags) -> None:
        """Add whole seconds at the model's rate."""
        self._ring.append(samples)
        self._dead_by_held_second += dead.tolist()

    def cut_all(self) -> WindowBatch:
        """Compute and drop all complete windows."""
        first_second = self.first_second
        count = self.complete_count
        images, has_no_range = self._compute_in_ring(range(count))
        dead = has_no_range | self.dead_windows()
        self.drop(count)
        return WindowBatch(first_second=first_second, images=images, dead=dead)

    def dead_windows(self) -> Flags:
        """For each complete window, whether it holds a dead second."""
        if not self.complete_count or not any(self._dead_by_held_second):
            return np.zeros(self.complete_count, np.bool_)
        return np.convolve(self._dead_by_held_second, np.ones(self._settings.window_s), "valid") > 0

    def new_frames(self, step_s: int) -> int:
        """The frames that are computed for each of a series of windows `step_s` apart."""
        return self._features.new_frames(step_s)

    def images_of(self, windows: Sequence[int]) -> Iterator[tuple[Sequence[int], Floats, Flags]]:
        """Yield some complete windows, their images, and which have no range. The oldest window is 0.

        A window has no range if all of its spectrogram is equally loud. It then counts as dead.
        """
        if isinstance(windows, range) and windows.step <= self._settings.window_s:
            yield windows, *self._compute_in_ring(windows)
            return
        for first in range(0, len(windows), self._max_copied):
            some = windows[first : first + self._max_copied]
            yield some, *self._compute_from_copies(some)

    def _compute_in_ring(self, windows: range) -> tuple[Floats, Flags]:
        """Evenly spaced windows that touch or overlap are read in place, and share what frames they can."""
        start_s = self.first_second + windows.start
        if self._series_goes_on_at != (start_s, windows.step):
            self._features.restart()
        self._series_goes_on_at = (start_s + len(windows) * windows.step, windows.step)
        start = self._margin + windows.start * self._settings.rate_hz
        with rows_in_place():
            return self._features.compute(self._ring.samples, start, len(windows), windows.step)

    def _compute_from_copies(self, windows: Sequence[int]) -> tuple[Floats, Flags]:
        """Copied end to end, any choice of windows goes through the features in one call."""
        length = self._settings.window_samples
        for place, window in enumerate(windows):
            source = self._margin + window * self._settings.rate_hz
            destination = self._margin + place * length
            self._copies[destination : destination + length] = self._ring.samples[source : source + length]
        self._series_goes_on_at = None
        self._features.restart()
        with rows_in_place():
            return self._features.compute(self._copies, self._margin, len(windows), self._settings.window_s)

    def drop(self, count: int) -> None:
        """Forget the oldest windows."""
        self._ring.drop(count * self._settings.rate_hz)
        del self._dead_by_held_second[:count]
        self.first_second += count


def window_batch_s(settings: FeatureSettings, source_rate_hz: int) -> int:
    """The seconds that go through fastest at a time."""
    by_frames = _MAX_BATCH_FRAMES // settings.frames
    by_samples = _MAX_BATCH_SAMPLES // max(source_rate_hz, settings.rate_hz)
    return max(1, min(_MAX_BATCH_S, by_frames, by_samples))
