"""The power of chosen FFT bins, for many frames at once, in buffers that are made once."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from eso_edge.core.settings import Floats

Bins = NDArray[np.intp]

# Numpy's FFT does this many frames side by side. A remainder costs more than zeros to fill up.
_FRAMES_PER_VECTOR = 4
_FFT_TAKES_OUT = np.lib.NumpyVersion(np.__version__) >= "2.0.0"


def hann_taper(length: int, gain: int) -> Floats:
    """A periodic Hann taper. The gain undoes the forward norm, the only one that numpy does in float32."""
    return (gain * np.hanning(length + 1)[:-1]).astype(np.float32)


class FramePower:
    """Transforms tapered frames of up to `max_length` samples, and `max_samples` in all."""

    def __init__(self, bins: Bins, max_samples: int, max_length: int) -> None:
        self._bin_count = len(bins)
        # A spectrum holds a real and an imaginary part for each bin. Each run of neighbouring bins is
        # one slice of it, and goes to one slice of the squares.
        run_starts = np.flatnonzero(np.diff(bins, prepend=-2) > 1).tolist()
        self._runs = [
            (slice(2 * bins[first], 2 * bins[stop - 1] + 2), slice(2 * first, 2 * stop))
            for first, stop in pairwise([*run_starts, len(bins)])
        ]
        # A spectrum has up to a quarter more numbers than its frame.
        size = (max_samples + (_FRAMES_PER_VECTOR - 1) * max_length) * 3 // 2
        self._frames: Floats = np.zeros(size, np.float32)
        self._spectra: Floats = np.zeros(size, np.float32)

    def room_for(self, windows: int, frames: int, length: int) -> Floats:
        """The place in which to put tapered frames for `compute`."""
        return self._frames[: windows * frames * length].reshape(windows, frames, length)

    def spectra_of(self, tapered: Floats) -> Floats:
        """For each frame, the real and imaginary part of each bin. `tapered` is from `room_for`."""
        length = tapered.shape[-1]
        frame_count = tapered.size // length
        padded_count = frame_count + -frame_count % _FRAMES_PER_VECTOR
        frames = self._frames[: padded_count * length].reshape(padded_count, length)
        frames[frame_count:] = 0

        parts_per_frame = 2 * (length // 2 + 1)
        parts = self._spectra[: padded_count * parts_per_frame].reshape(padded_count, parts_per_frame)
        if _FFT_TAKES_OUT:
            np.fft.rfft(frames, norm="forward", out=parts.view(np.complex64))
        else:
            parts.view(np.complex64)[:] = np.fft.rfft(frames, norm="forward")
        return parts[:frame_count]

    def compute(self, tapered: Floats, out: Floats) -> None:
        """Fill `out`, which has the bins of one frame after another."""
        parts = self.spectra_of(tapered)
        frame_count = len(parts)
        # The frames are done with, and their place is still in the cache.
        squares = self._frames[: 2 * out.size]
        squares_by_frame = squares.reshape(frame_count, 2 * self._bin_count)
        for in_spectrum, in_squares in self._runs:
            np.square(parts[:, in_spectrum], out=squares_by_frame[:, in_squares])
        np.add(squares[::2], squares[1::2], out=out.reshape(-1))
