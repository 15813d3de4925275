"""The marks on a spectrogram: the bands that the model hears, the frequency axis and the bout."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eso_edge.core.mel import bands_hz, corners_hz, heard_range_hz
from eso_edge.core.settings import FeatureSettings

_MEL_TICKS_HZ = (500, 1000, 2000, 4000, 8000, 16_000, 32_000, 64_000)
_LINEAR_TICK_STEPS_HZ = (20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000, 50_000, 100_000)
_MAX_LINEAR_TICKS = 6
# A tick's text would be cut off nearer to the picture's edges.
_LOWEST_TICK_PERCENT = 8
_HIGHEST_TICK_PERCENT = 94
_MIN_TOP_HZ = 2000
_TOP_WITHOUT_MODEL_HZ = 12_000
_HIGHEST_RATE_FOR_BIRDS_HZ = 96_000

Band = tuple[float, float]
"""The lowest and the highest frequency, in hertz."""


@dataclass(frozen=True)
class BandMark:
    """A band that the model hears. Percentages are of the picture's height."""

    low_hz: int
    high_hz: int
    bottom_percent: float
    height_percent: float


@dataclass(frozen=True)
class FrequencyTick:
    """A label on the picture's frequency axis."""

    khz: float
    bottom_percent: float


@dataclass(frozen=True, kw_only=True)
class Picture:
    """A spectrogram's address, and what is drawn over it."""

    url: str
    duration_s: float
    bout_start_s: float
    bout_s: float
    bands: list[BandMark]
    ticks: list[FrequencyTick]
    calls: Sequence[tuple[float, float]] = ()
    """The start and the length of each single call, in seconds of the picture."""

    def percent_of(self, seconds: float) -> float:
        return round(100 * seconds / (self.duration_s or 1), 2)


def mel_bands(features: FeatureSettings) -> list[BandMark]:
    row_percent = 100 / features.n_mels
    return [
        BandMark(
            low_hz=round(low_hz),
            high_hz=round(high_hz),
            bottom_percent=round(gene.position * row_percent, 2),
            height_percent=round(gene.height * row_percent, 2),
        )
        for gene, (low_hz, high_hz) in zip(features.genes, bands_hz(features), strict=False)
    ]


def mel_ticks(features: FeatureSettings) -> list[FrequencyTick]:
    row_peaks_hz = corners_hz(features)[1:-1]
    row_centres_percent = (np.arange(features.n_mels) + 0.5) * 100 / features.n_mels
    percents = {hz: float(np.interp(hz, row_peaks_hz, row_centres_percent)) for hz in _MEL_TICKS_HZ}
    return _ticks_that_fit(percents)


def usual_band_hz(features: FeatureSettings | None) -> Band:
    """What a linear picture shows, as far as the model alone tells."""
    if features is None:
        return 0, _TOP_WITHOUT_MODEL_HZ
    return band_to_show_hz(heard_range_hz(features), features.rate_hz)


def band_to_show_hz(heard_hz: Band | None, rate_hz: int) -> Band:
    """It reaches well above what the model hears, since harmonics tell species apart."""
    if heard_hz:
        wanted_hz = 500 * math.ceil(1.5 * heard_hz[1] / 500)
        return 0, max(_MIN_TOP_HZ, min(rate_hz // 2, wanted_hz))
    is_for_bats = rate_hz > _HIGHEST_RATE_FOR_BIRDS_HZ
    return 0, rate_hz // 2 if is_for_bats else min(rate_hz // 2, _TOP_WITHOUT_MODEL_HZ)


def linear_bands(features: FeatureSettings | None, shown_hz: Band) -> list[BandMark]:
    percent_per_hz = 100 / (shown_hz[1] - shown_hz[0])
    return [
        BandMark(
            low_hz=band.low_hz,
            high_hz=band.high_hz,
            bottom_percent=round((band.low_hz - shown_hz[0]) * percent_per_hz, 2),
            height_percent=round((band.high_hz - band.low_hz) * percent_per_hz, 2),
        )
        for band in (mel_bands(features) if features else [])
    ]


def linear_ticks(shown_hz: Band) -> list[FrequencyTick]:
    low_hz, high_hz = map(round, shown_hz)
    width_hz = high_hz - low_hz
    step_hz = next((step for step in _LINEAR_TICK_STEPS_HZ if step * _MAX_LINEAR_TICKS >= width_hz), width_hz)
    ticks_hz = range(low_hz - low_hz % step_hz, high_hz, step_hz)
    return _ticks_that_fit({hz: 100 * (hz - low_hz) / width_hz for hz in ticks_hz})


def _ticks_that_fit(percent_by_hz: dict[int, float]) -> list[FrequencyTick]:
    return [
        FrequencyTick(khz=hz / 1000, bottom_percent=round(percent, 2))
        for hz, percent in percent_by_hz.items()
        if _LOWEST_TICK_PERCENT < percent < _HIGHEST_TICK_PERCENT
    ]
