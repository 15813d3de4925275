"""Hold spectrograms end to end in one array, and cut crops from it at any pitch and pace."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from eso_edge.core.settings import FeatureSettings, Flags, Floats
from eso_edge_train.resolution import CROP_FRAMES, frames_per_step
from eso_edge_train.spectrograms import Indices, Spectrogram

# In steady noise, this quantile of a row's power is about two thirds of its mean. Calls hardly move it.
_QUIET_QUANTILE = 0.3
_MEAN_OVER_QUIET = 1.5
_MIN_POWER = 1e-14
# Spare steps lie at each end. Rows that are asked for past one edge of a frame come from the next frame.
_SPARE_STEPS = 2


class Tape:
    """Mel power as (frames, rows), in units of the background's level in each row.

    A model takes each row less its running level, so those units change no score. They let a sound be moved
    to other rows, or laid over another recording, and keep its height above the background.
    """

    def __init__(self, frames: int, features: FeatureSettings) -> None:
        self.frames_per_step = frames_per_step(features)
        spare_frames = _SPARE_STEPS * self.frames_per_step
        self.power: Floats = np.ones((frames + 2 * spare_frames, features.n_mels), np.float32)
        self.live: Flags = np.zeros(len(self.power), np.bool_)
        self._splices = [spare_frames]
        self._splice_array = np.array(self._splices)

    @property
    def step_count(self) -> int:
        return len(self.power) // self.frames_per_step

    def append(self, power: Floats, live: Flags | bool = True) -> int:
        """Add whole steps, and give the step at which they start. No crop will reach past their ends."""
        first = self._splices[-1]
        self.power[first : first + len(power)] = power
        self.live[first : first + len(power)] = live
        self._splices.append(first + len(power))
        return first // self.frames_per_step

    def frames_of(self, steps: Indices, off_centre: ArrayLike = 0, paces: ArrayLike = 1) -> Indices:
        """For each crop, its frames on the tape. Where its recording is too short, it gets a dead frame.

        A crop holds its step, `off_centre` times its length from its middle, and runs `paces` times as fast.
        """
        if len(self._splice_array) < len(self._splices):
            self._splice_array = np.array(self._splices)
        held = (steps[:, None] + 0.5) * self.frames_per_step
        piece = np.searchsorted(self._splice_array, held, "right")
        first = self._splice_array[piece - 1]
        stop = self._splice_array[piece]

        length = np.reshape(paces, (-1, 1)) * CROP_FRAMES
        start = held + (np.reshape(off_centre, (-1, 1)) - 0.5) * length
        start = np.clip(start, np.minimum(first, stop - length), np.maximum(first, stop - length))
        frames = (start + length * (np.arange(CROP_FRAMES) + 0.5) / CROP_FRAMES).astype(np.intp)
        return np.where((frames >= first) & (frames < stop), frames, 1)

    def cut(self, frames: Indices, rows: range, shifts: ArrayLike = 0) -> Floats:
        """Crops as (crops, frames, rows), with 0 in dead frames. Each takes its rows from `shifts` higher."""
        runs_of_rows = sliding_window_view(self.power.ravel(), len(rows))
        power = runs_of_rows[frames * self.power.shape[1] + rows.start + np.reshape(shifts, (-1, 1))]
        power[~self.live[frames]] = 0
        return np.asarray(power)


class RecordedTape(Tape):
    """A tape with room for `duration_s` of recordings, which knows where each of them lies."""

    def __init__(self, duration_s: int, features: FeatureSettings) -> None:
        super().__init__(duration_s * features.frames_per_s, features)
        self.features = features
        self.spectrograms: list[Spectrogram] = []
        """The tape holds their power."""
        self.places: list[slice] = []
        """The steps of each spectrogram."""

    @property
    def live_steps(self) -> Flags:
        return self.live[self.frames_per_step // 2 :: self.frames_per_step]

    @cached_property
    def step_peaks(self) -> Floats:
        """The mean power of each step's loudest row, once everything is recorded."""
        return np.asarray(self._step_means.max(axis=1))

    @cached_property
    def loudest_rows(self) -> Indices:
        return np.asarray(self._step_means.argmax(axis=1))

    @property
    def _step_means(self) -> Floats:
        return np.asarray(self.power.reshape(self.step_count, self.frames_per_step, -1).mean(axis=1))

    def record(self, spectrogram: Spectrogram) -> None:
        power = np.maximum(spectrogram.power, np.float32(_MIN_POWER))
        live = spectrogram.live_frames(self.features)
        if live.any():
            power /= _MEAN_OVER_QUIET * np.quantile(power[live][::2], _QUIET_QUANTILE, axis=0)
        power[~live] = 1
        first_step = self.append(power, live)
        first = first_step * self.frames_per_step
        self.spectrograms.append(replace(spectrogram, power=self.power[first : first + len(power)]))
        self.places.append(slice(first_step, first_step + len(power) // self.frames_per_step))
