"""Hold spectrograms end to end in one array, and cut windows from it at any pitch and pace."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from eso_edge.core.settings import FeatureSettings, Flags, Floats
from eso_edge_train.spectrograms import Frames, Spectrogram, frames_per_s

# In steady noise, this quantile of a row's power is about two thirds of its mean. Calls hardly move it.
_QUIET_QUANTILE = 0.3
_MEAN_OVER_QUIET = 1.5
_MIN_POWER = 1e-14
_CALL_MARGINS_S = np.array([-0.05, 0.1])


class Tape:
    """Mel power as (frames, rows), in units of the background's level in each row.

    A model takes each row less its own mean, so those units change no image. They let a sound be moved to
    other rows, or laid over another recording, and keep its height above the background.
    """

    def __init__(self, frames: int, rows: int) -> None:
        # A spare frame lies at each end. Rows that are asked for past one edge come from the other.
        self.power: Floats = np.ones((frames + 2, rows), np.float32)
        self._splices = [1]
        self._splice_array = np.array(self._splices)

    def append(self, power: Floats, breaks: Iterable[int] = ()) -> int:
        """Give the frame at which it starts. No window will reach past its ends, or across `breaks`."""
        first = self._splices[-1]
        self.power[first : first + len(power)] = power
        self._splices += [first + frame for frame in (*breaks, len(power))]
        return first

    def frames_of(self, starts: Frames, frames: int, paces: ArrayLike = 1) -> Frames:
        """For each window that starts here and runs `paces` times as fast, its frames on the tape."""
        if len(self._splice_array) < len(self._splices):
            self._splice_array = np.array(self._splices)
        middle = (frames - 1) / 2
        offsets = middle + np.reshape(paces, (-1, 1)) * (np.arange(frames) - middle)
        wanted = starts[:, None] + np.rint(offsets).astype(np.intp)

        # A quick window that runs out of sound turns back.
        piece = np.searchsorted(self._splice_array, starts[:, None], "right")
        first = self._splice_array[piece - 1]
        last = self._splice_array[piece] - 1
        wanted = first + np.abs(wanted - first)
        return np.asarray(np.maximum(last - np.abs(last - wanted), first))

    def cut(self, frames: Frames, rows: range, shifts: ArrayLike = 0) -> Floats:
        """Windows as (windows, frames, rows). Each takes its rows from `shifts` rows higher up."""
        runs_of_rows = sliding_window_view(self.power.ravel(), len(rows))
        return np.asarray(
            runs_of_rows[frames * self.power.shape[1] + rows.start + np.reshape(shifts, (-1, 1))]
        )


class RecordedTape(Tape):
    """A tape with room for `duration_s` of recordings, which knows where each of them lies."""

    def __init__(self, duration_s: int, features: FeatureSettings) -> None:
        self._frames_per_s = frames_per_s(features)
        super().__init__(duration_s * self._frames_per_s, features.n_mels)
        self.in_a_call: Flags = np.zeros(len(self.power), np.bool_)
        """For each frame, whether a call or a doubtful box covers it, with a margin for the echo."""
        self.spectrograms: list[tuple[int, Spectrogram]] = []
        """Each with its first frame on the tape, which now holds its power."""

    def record(self, spectrogram: Spectrogram) -> None:
        power = np.maximum(spectrogram.power, np.float32(_MIN_POWER))
        is_live = np.repeat(~spectrogram.dead_seconds, self._frames_per_s)[: len(power)]
        if is_live.any():
            power /= _MEAN_OVER_QUIET * np.quantile(power[is_live][::2], _QUIET_QUANTILE, axis=0)
        power[~is_live] = 1
        changes = 1 + np.flatnonzero(np.diff(is_live))
        first = self.append(power, breaks=changes.tolist())
        stretch = spectrogram.stretch
        spans_s = np.concatenate([stretch.touching_calls, stretch.touching_doubtful]) + _CALL_MARGINS_S
        for start, stop in np.clip(spans_s * self._frames_per_s, 0, len(power)).astype(np.intp):
            self.in_a_call[first + start : first + stop] = True
        self.spectrograms.append((first, replace(spectrogram, power=self.power[first : first + len(power)])))
