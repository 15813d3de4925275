"""Power spectra of the frames of consecutive windows, framed as librosa frames them.

Frame n is centred on sample `n * hop` of its window, so the first and last few hang over the window's
ends, where they must see zeros. They are the *edge* frames; the rest are *inner* frames.

                |<----------------- window ----------------->|
    edge     [000---)                                    [---000)
    edge        [------)                              [------)
    inner          [------)   . . .                [------)
             ^^^                                             ^^^
             the margin: read from the ring, but under a taper of zero

An inner frame is the same in every window that holds it, and may be computed at a lower rate. Frames
that lie within that rate's filter of an end count as edge frames too.
"""

from collections.abc import Iterator

import numpy as np

from eso_edge.core.fft import Bins, FramePower, hann_taper
from eso_edge.core.narrowing import plan_narrowing
from eso_edge.core.ring import strided
from eso_edge.core.settings import FeatureSettings, Floats

# Large calls spread Python's cost. Live audio comes a few windows at a time, and there memory counts more.
_SAMPLES_PER_FFT_CALL = 1 << 18
_SAMPLES_PER_LIVE_FFT_CALL = 1 << 16
_MAX_LIVE_WINDOWS = 2
# Larger arrays would come fresh from the system for every call, which takes as long as their FFT.
_SAMPLES_PER_FLOAT64_FFT_CALL = 1 << 14


class Spectra:
    """Computes the power in `bins` of a window's inner frames, and of its edge frames."""

    def __init__(self, settings: FeatureSettings, bins: Bins, max_windows: int) -> None:
        self._settings = settings
        self._bins = bins
        n_fft = settings.n_fft
        self._narrowing = plan_narrowing(settings, bin_count=int(bins[-1]) + 1)

        self.margin = n_fft
        """The samples that must be readable before the first window and after the last."""
        filter_reach = 0
        self._inner_rate_hz = settings.rate_hz
        self._inner_hop = settings.hop
        self._inner_length = n_fft
        if self._narrowing:
            self.margin += self._narrowing.fir.overrun
            filter_reach = self._narrowing.fir.reach
            self._inner_rate_hz = int(settings.rate_hz * self._narrowing.ratio)
            self._inner_hop = int(settings.hop * self._narrowing.ratio)
            self._inner_length = int(n_fft * self._narrowing.ratio)
            max_narrowed_samples = (max_windows + 1) * settings.window_s * self._inner_rate_hz
            self._narrowed: Floats = np.zeros(max_narrowed_samples + self.margin, np.float32)

        frame_starts = np.arange(settings.frames) * settings.hop - n_fft // 2
        too_early = int(np.sum(frame_starts < filter_reach))
        end_in_time = int(np.sum(frame_starts + n_fft + filter_reach <= settings.window_samples))
        self.inner = range(too_early, max(too_early, end_in_time))
        self.edges = [*range(self.inner.start), *range(self.inner.stop, settings.frames)]

        self._inner_taper = hann_taper(self._inner_length, gain=n_fft)
        self._float64_taper = np.hanning(n_fft + 1)[:-1]
        edge_samples = frame_starts[self.edges, None] + np.arange(n_fft)
        in_window = (edge_samples >= 0) & (edge_samples < settings.window_samples)
        self._edge_tapers = hann_taper(n_fft, gain=n_fft) * in_window

        max_inner_samples = max(_SAMPLES_PER_FFT_CALL, self._inner_length)
        max_edge_samples = max_windows * len(self.edges) * n_fft
        self._frame_power = FramePower(bins, max(max_inner_samples, max_edge_samples), max_length=n_fft)

    def of_edges(self, samples: Floats, start: int, step_s: int, out: Floats) -> None:
        """Fill `out` (windows, edge frames, bins) for windows `step_s` apart, from `samples[start]` on."""
        settings = self._settings
        window_count, edge_count, _ = out.shape
        tapered = self._frame_power.room_for(window_count, edge_count, settings.n_fft)
        leading = slice(self.inner.start)
        trailing = slice(self.inner.start, None)
        for first_frame, edges in ((0, leading), (self.inner.stop, trailing)):
            destination = tapered[:, edges]
            if destination.size:
                steps = (step_s * settings.rate_hz, settings.hop, 1)
                frames = strided(samples, self._frame_start(start, first_frame), destination.shape, steps)
                np.multiply(frames, self._edge_tapers[edges], out=destination)
        self._frame_power.compute(tapered, out)

    def of_inner(self, samples: Floats, start: int, step_s: int, out: Floats) -> None:
        """Fill `out` (windows, frames, bins) with as many of each window's last inner frames as it takes."""
        window_count, frame_count, _ = out.shape
        if frame_count == 0:
            return
        length = self._inner_length
        window_step = step_s * self._inner_rate_hz
        start = self._frame_start(start, self.inner.stop - frame_count)
        if self._narrowing:
            last_frame_start = (window_count - 1) * window_step + (frame_count - 1) * self._inner_hop
            self._narrowing.fir.apply(samples, start, count=last_frame_start + length, out=self._narrowed)
            samples = self._narrowed
            start = 0
        steps = (window_step, self._inner_hop, 1)
        frames = strided(samples, start, (window_count, frame_count, length), steps)

        for part in _parts_for_one_call(window_count, frame_count, length):
            tapered = self._frame_power.room_for(*frames[part].shape)
            np.multiply(frames[part], self._inner_taper, out=tapered)
            self._frame_power.compute(tapered, out[part])

    def of_window_in_float64(self, window: Floats) -> Floats:
        """The power (frames, bins) of one window, computed plainly. It is several times slower."""
        settings = self._settings
        padded = np.pad(window, settings.n_fft // 2)
        frames = strided(padded, 0, (settings.frames, settings.n_fft), (settings.hop, 1))
        power = np.empty((settings.frames, len(self._bins)), np.float32)
        frames_per_call = max(1, _SAMPLES_PER_FLOAT64_FFT_CALL // settings.n_fft)
        for first in range(0, settings.frames, frames_per_call):
            part = slice(first, first + frames_per_call)
            spectrum = np.fft.rfft(frames[part] * self._float64_taper).take(self._bins, axis=1)
            power[part] = spectrum.real**2 + spectrum.imag**2
        return power

    def _frame_start(self, window_start: int, frame: int) -> int:
        return window_start + frame * self._settings.hop - self._settings.n_fft // 2


def _parts_for_one_call(window_count: int, frame_count: int, length: int) -> Iterator[tuple[slice, slice]]:
    """Slices of windows and of frames: several whole windows if they are small, or else parts of one."""
    samples_per_call = _SAMPLES_PER_FFT_CALL
    if window_count <= _MAX_LIVE_WINDOWS:
        samples_per_call = _SAMPLES_PER_LIVE_FFT_CALL
    frames_per_call = max(1, samples_per_call // length)
    windows_per_call = max(1, frames_per_call // frame_count)
    for window in range(0, window_count, windows_per_call):
        for frame in range(0, frame_count, frames_per_call):
            yield slice(window, window + windows_per_call), slice(frame, frame + frames_per_call)
