"""The Slaney mel scale, its triangular filters, and their product with power spectra."""

from functools import lru_cache

import numpy as np

from eso_edge.core.fft import Bins
from eso_edge.core.settings import Doubles, FeatureSettings, Floats

# The scale is linear up to its knee. Above that, 27 mels make a factor of 6.4.
_KNEE_HZ = 1000.0
_KNEE_MEL = 15.0
_LOG_STEP_PER_MEL = np.log(6.4) / 27

_ROWS_PER_BLOCK = 8


def _to_mel(frequency_hz: float) -> float:
    if frequency_hz < _KNEE_HZ:
        return frequency_hz * _KNEE_MEL / _KNEE_HZ
    return float(_KNEE_MEL + np.log(frequency_hz / _KNEE_HZ) / _LOG_STEP_PER_MEL)


def corners_hz(settings: FeatureSettings) -> Doubles:
    """Filter `n` rises from corner `n`, peaks at `n + 1` and ends at `n + 2`."""
    mels = np.linspace(_to_mel(settings.f_min_hz), _to_mel(settings.f_max_hz), settings.n_mels + 2)
    below_knee_hz = mels * _KNEE_HZ / _KNEE_MEL
    above_knee_hz = _KNEE_HZ * np.exp(_LOG_STEP_PER_MEL * (mels - _KNEE_MEL))
    return np.where(mels < _KNEE_MEL, below_knee_hz, above_knee_hz)


def bands_hz(settings: FeatureSettings) -> list[tuple[float, float]]:
    """The lowest and highest frequency that each gene hears."""
    corners = corners_hz(settings).tolist()
    return [(corners[gene.position], corners[gene.position + gene.height + 1]) for gene in settings.genes]


@lru_cache
def heard_range_hz(settings: FeatureSettings) -> tuple[float, float]:
    """From the bottom of the lowest gene to the top of the highest."""
    bands = bands_hz(settings)
    return min(low for low, _ in bands), max(high for _, high in bands)


def filterbank(settings: FeatureSettings, rows: list[int]) -> Doubles:
    """The filters of these rows, each of unit area: one weight for each FFT bin."""
    corners = corners_hz(settings)[:, None]
    low_hz = corners[:-2][rows]
    peak_hz = corners[1:-1][rows]
    high_hz = corners[2:][rows]
    bins_hz = np.arange(settings.n_fft // 2 + 1) * (settings.rate_hz / settings.n_fft)
    rising = (bins_hz - low_hz) / (peak_hz - low_hz)
    falling = (high_hz - bins_hz) / (high_hz - peak_hz)
    triangles = np.maximum(np.minimum(rising, falling), 0)
    return np.asarray(triangles * 2 / (high_hz - low_hz))


class MelProduct:
    """Applies a filterbank. A few neighbouring filters cover few bins, so it goes in narrow blocks."""

    def __init__(self, filters: Doubles, takes_all_bins: bool = False) -> None:
        self.bins = np.arange(filters.shape[1]) if takes_all_bins else _weighted_bins(filters)
        """The FFT bins that it is to be given."""
        self._blocks: list[tuple[slice, slice, Floats]] = []
        for first_row in range(0, len(filters), _ROWS_PER_BLOCK):
            rows = slice(first_row, first_row + _ROWS_PER_BLOCK)
            weights = filters[rows, self.bins]
            weighted = _weighted_bins(weights)
            columns = slice(weighted[0], weighted[-1] + 1)
            self._blocks.append((rows, columns, weights[:, columns].astype(np.float32)))

    def apply(self, power: Floats, out: Floats) -> None:
        """From `power` (frames, needed bins) to `out` (mel rows, frames)."""
        for rows, columns, weights in self._blocks:
            np.matmul(weights, power[:, columns].T, out=out[rows])


def _weighted_bins(filters: Doubles) -> Bins:
    """The bins that any filter weighs, or just the first if every filter is empty."""
    weighted = np.flatnonzero(filters.any(axis=0))
    if len(weighted) == 0:
        return np.zeros(1, np.intp)
    return weighted
