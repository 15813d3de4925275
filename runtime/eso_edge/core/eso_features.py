"""From windows of samples to the CNN's input, exactly as the `eso` package makes it.

The package computes a window's whole mel spectrogram in decibels, scales it to 0-1 by its minimum and
maximum, and keeps the genes' rows. So of all the other rows, only those two numbers matter, and each
frame is reduced to one *column* of logarithms of power:

    row 0 .. n-1   the genes' mel rows, in the CNN's order
    row -3         the minimum of all mel rows
    row -2         the maximum of all mel rows
    row -1         the total of the FFT bins under the mel filters
"""

import math

import numpy as np
from numpy.typing import NDArray

from eso_edge.core.mel import MelProduct, filterbank
from eso_edge.core.settings import FeatureSettings, Flags, Floats
from eso_edge.core.spectra import Spectra

_MINIMUM_ROW = -3
_MAXIMUM_ROW = -2
_TOTAL_ROW = -1
_SUMMARY_ROW_COUNT = 3
_GENE_ROWS = slice(-_SUMMARY_ROW_COUNT)

# Librosa's floor, and its range of 80 dB below the maximum. Scaling cancels the logarithm's base.
_MIN_POWER = np.float32(1e-10)
_MAX_LOG_RANGE = np.float32(math.log(1e8))

# Float32 rounds every bin by a share of the frame's whole sound, so a loud cicada above the mel filters
# can drown their faintest cell, which sets the scale. Both limits were found by comparing with float64:
# scores stay within about 1e-4 unless the whole sound is
_MAX_POWER_OVER_BANDS = 30  # 15 dB above all that the filters hear, and also
_MAX_POWER_OVER_FAINTEST_CELL = 6e6  # 68 dB above that cell.
# Filters that cover more of the spectrum than this leave no room for such a sound.
_MAX_SHARE_OF_BINS_TO_DROWN = 0.98
_HANN_MEAN_SQUARE = 3 / 8


class EsoFeatures:
    """Turns evenly spaced windows into images of the genes' rows.

    Windows that lie a whole number of hops apart have their frames at the same places. If they also
    overlap, the later one copies the inner columns that they share, and computes only the rest:

        earlier   [ edges | inner: a b c d e f | edges ]
        later               [ edges | inner: c d e f g h | edges ]
                                             copied  new
    """

    def __init__(self, settings: FeatureSettings, max_windows: int) -> None:
        self._settings = settings
        if settings.scaled_by == "genes":
            mel_rows = sorted(set(settings.rows))
        else:
            mel_rows = list(range(settings.n_mels))
        self._gene_places = np.searchsorted(mel_rows, settings.rows)
        filters = filterbank(settings, mel_rows)
        self._has_empty_filter = not filters.any(axis=1).all()
        self._mel_product = MelProduct(filters)
        self._bin_count = len(self._mel_product.bins)
        share_of_bins = self._bin_count / (settings.n_fft / 2)
        self._may_drown = settings.scaled_by == "spectrogram" and share_of_bins < _MAX_SHARE_OF_BINS_TO_DROWN
        self._spectra = Spectra(settings, self._mel_product.bins, max_windows)
        self.margin = self._spectra.margin

        # The fewest seconds that are a whole number of hops.
        self._period_s = settings.hop // math.gcd(settings.hop, settings.rate_hz)
        self._windows_seen = 0

        max_frames = max_windows * settings.frames
        self._mel_row_count = len(mel_rows)
        self._column_height = len(settings.rows) + _SUMMARY_ROW_COUNT
        self._ones = np.ones(self._bin_count, np.float32)
        self._power = np.empty(max_frames * self._bin_count, np.float32)
        self._mel = np.empty(max_frames * self._mel_row_count, np.float32)
        self._new_columns = np.empty(max_frames * self._column_height, np.float32)
        # The last windows of the batch before come first, to be copied from.
        window_slots = self._windows_back(step_s=1) + max_windows
        self._columns = np.zeros((window_slots, self._column_height, settings.frames), np.float32)
        self._images = np.empty((max_windows, len(settings.rows), settings.frames), np.float32)

    def restart(self) -> None:
        self._windows_seen = 0

    def new_frames(self, step_s: int) -> int:
        """The frames that are computed for each of a series of windows `step_s` apart."""
        return self._new_inner_count(step_s) + len(self._spectra.edges)

    def compute(self, samples: Floats, start: int, count: int, step_s: int) -> tuple[Floats, Flags]:
        """The images of `count` windows `step_s` apart from `samples[start]` on, and which have no range.

        They continue the series of the call before, unless `restart` was called. The next call
        overwrites the images.
        """
        step = step_s * self._settings.rate_hz
        windows_back = self._windows_back(step_s)
        columns = self._columns[windows_back : windows_back + count]
        # The first windows of a series have none to copy from.
        first_sharing = min(count, max(0, windows_back - self._windows_seen))
        self._fill(samples, start, step_s, columns[:first_sharing], len(self._spectra.inner))
        sharing_start = start + first_sharing * step
        self._fill(samples, sharing_start, step_s, columns[first_sharing:], self._new_inner_count(step_s))
        if windows_back:
            self._copy_shared_columns(range(first_sharing, count), step_s)
        self._windows_seen += count

        for window in self._drowned_windows(samples, start, step_s, columns).tolist():
            window_start = start + window * step
            window_samples = samples[window_start : window_start + self._settings.window_samples]
            columns[window] = self._reduce_to_columns(self._spectra.of_window_in_float64(window_samples))
        return self._scale(columns)

    def _new_inner_count(self, step_s: int) -> int:
        hops_back = math.lcm(self._period_s, step_s) * self._settings.rate_hz // self._settings.hop
        return min(len(self._spectra.inner), hops_back)

    def _windows_back(self, step_s: int) -> int:
        """How far back in the series the window lies that one copies from, or 0 if there is none."""
        if self._new_inner_count(step_s) == len(self._spectra.inner):
            return 0
        return math.lcm(self._period_s, step_s) // step_s

    def _fill(self, samples: Floats, start: int, step_s: int, columns: Floats, inner_count: int) -> None:
        """Compute the columns of each window's edge frames, and of its last `inner_count` inner frames."""
        window_count = len(columns)
        if window_count == 0:
            return
        spectra = self._spectra
        # One array has the inner frames of all windows and then their edge frames, for one mel product.
        first_edge = window_count * inner_count
        frame_count = first_edge + window_count * len(spectra.edges)
        power = self._power[: frame_count * self._bin_count].reshape(frame_count, self._bin_count)
        spectra.of_inner(
            samples, start, step_s, power[:first_edge].reshape(window_count, inner_count, self._bin_count)
        )
        spectra.of_edges(
            samples, start, step_s, power[first_edge:].reshape(window_count, -1, self._bin_count)
        )

        new = self._reduce_to_columns(power)
        by_row = columns.transpose(1, 0, 2)
        inner_frames = slice(spectra.inner.stop - inner_count, spectra.inner.stop)
        by_row[:, :, inner_frames] = new[:, :first_edge].reshape(len(new), window_count, inner_count)
        by_row[:, :, spectra.edges] = new[:, first_edge:].reshape(len(new), window_count, -1)

    def _copy_shared_columns(self, windows: range, step_s: int) -> None:
        inner = self._spectra.inner
        new_count = self._new_inner_count(step_s)
        windows_back = self._windows_back(step_s)
        in_later_window = slice(inner.start, inner.stop - new_count)
        in_earlier_window = slice(inner.start + new_count, inner.stop)
        for window in windows:
            earlier = self._columns[window]
            later = self._columns[window + windows_back]
            later[:, in_later_window] = earlier[:, in_earlier_window]
        self._columns[:windows_back] = self._columns[windows.stop : windows.stop + windows_back]

    def _reduce_to_columns(self, power: Floats) -> Floats:
        """From power (frames, bins) to columns (rows, frames)."""
        frame_count = len(power)
        mel = self._mel[: self._mel_row_count * frame_count].reshape(-1, frame_count)
        self._mel_product.apply(power, out=mel)

        columns = self._new_columns[: self._column_height * frame_count].reshape(-1, frame_count)
        # With any other mode, numpy takes the rows through a buffer.
        mel.take(self._gene_places, axis=0, out=columns[_GENE_ROWS], mode="clip")
        if self._has_empty_filter:
            columns[_MINIMUM_ROW] = 0
        else:
            mel.min(axis=0, out=columns[_MINIMUM_ROW])
        mel.max(axis=0, out=columns[_MAXIMUM_ROW])
        if self._may_drown:
            np.matmul(power, self._ones, out=columns[_TOTAL_ROW])
        else:
            columns[_TOTAL_ROW] = 1
        np.clip(columns, _MIN_POWER, np.inf, out=columns)
        np.log(columns, out=columns)
        return columns

    def _drowned_windows(self, samples: Floats, start: int, step_s: int, columns: Floats) -> NDArray[np.intp]:
        """The windows for which float32 is too coarse."""
        if len(columns) == 0 or not self._may_drown:
            return np.empty(0, np.intp)
        settings = self._settings
        second_count = (len(columns) - 1) * step_s + settings.window_s
        by_second = samples[start : start + second_count * settings.rate_hz].reshape(-1, 1, settings.rate_hz)
        energy_by_second = (by_second @ by_second.transpose(0, 2, 1)).ravel()
        energy_by_window = np.convolve(energy_by_second, np.ones(settings.window_s), "valid")[::step_s]
        # By Parseval's theorem, this is a frame's mean power over all its bins together.
        whole_power = energy_by_window / settings.window_samples * (_HANN_MEAN_SQUARE * settings.n_fft**2 / 2)

        power_in_bands = np.exp(columns[:, _TOTAL_ROW]).mean(axis=1)
        is_loud_outside = whole_power > _MAX_POWER_OVER_BANDS * power_in_bands
        # Mel filters have unit area, so a cell is a power per hertz.
        whole_power_per_hz = whole_power / (settings.rate_hz / 2)
        faintest_cell, _ = _log_power_range(columns)
        has_faint_cell = whole_power_per_hz > _MAX_POWER_OVER_FAINTEST_CELL * np.exp(faintest_cell)
        return np.flatnonzero(is_loud_outside & has_faint_cell)

    def _scale(self, columns: Floats) -> tuple[Floats, Flags]:
        bottom, top = _log_power_range(columns)
        has_no_range = top == bottom
        span = np.where(has_no_range, np.float32(1), top - bottom)
        images = self._images[: len(columns)]
        np.subtract(columns[:, _GENE_ROWS], bottom[:, None, None], out=images)
        np.multiply(images, (1 / span)[:, None, None], out=images)
        np.clip(images, np.float32(0), np.float32(1), out=images)
        return images.reshape(len(images), *self._settings.input_shape), has_no_range


def _log_power_range(columns: Floats) -> tuple[Floats, Floats]:
    """The log power that each window's image shows as 0, and as 1."""
    top = columns[:, _MAXIMUM_ROW].max(axis=1)
    bottom = np.maximum(columns[:, _MINIMUM_ROW].min(axis=1), top - _MAX_LOG_RANGE)
    return bottom, top
