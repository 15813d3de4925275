"""Choose the sample rate and the spectrogram's resolution from the annotated calls."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from eso_edge.core.mel import corners_hz, filterbank, heard_range_hz
from eso_edge.core.resampler import MAX_BAND_SHARE_OF_RATE
from eso_edge.core.settings import MAX_RATE_HZ, MIN_RATE_HZ, FeatureSettings, Gene, StepSettings
from eso_edge.errors import UsageError
from eso_edge_datasets.annotations import Box
from eso_edge_train.options import MINIMUM_MEL_ROWS, Band, TrainingOptions
from eso_edge_train.stretches import AnnotatedAudio

_USUAL_MEL_ROWS = 64
_MAXIMUM_MEL_ROWS = 96
_ROWS_ACROSS_A_CALL = 16

# Times are counted in frames, so that a model of slow, low calls hears further than one of bats.
CROP_FRAMES = 192
"""The length of an example."""
USUAL_FRAMES_PER_STEP = 8
_LEVEL_FRAMES = 88

# The baseline hears up to four octaves above the calls, and nearly up to its Nyquist frequency.
_HIGHEST_RATE_OVER_CALLS = 32
_TOP_SHARE_OF_RATE = 0.47
_WIDEST_RANGE = 200
# Rates on this grid have short resampling filters from all the usual source rates.
_RATE_GRID_HZ = 200
_QUICK_FFT_SIZES = sorted(
    2**twos * 3**threes * 5**fives for twos in range(16) for threes in range(4) for fives in range(5)
)


def band_of_all(bands: Collection[Band | None]) -> Band | None:
    """The frequencies that hold every label's calls, if each label's are known."""
    known = [band for band in bands if band]
    if not known or len(known) < len(bands):
        return None
    return min(low_hz for low_hz, _ in known), max(high_hz for _, high_hz in known)


def call_band(calls: Sequence[Box]) -> Band | None:
    """The frequencies that hold most calls, if most boxes give any. A few careless boxes do not widen it."""
    bands = np.array([call.band_hz for call in calls if call.band_hz and call.band_hz[1] > call.band_hz[0]])
    if not len(bands) or len(bands) < len(calls) / 2:
        return None
    return float(np.percentile(bands[:, 0], 10)), float(np.percentile(bands[:, 1], 90))


def frames_per_step(features: FeatureSettings) -> int:
    return features.frames_per_s // features.steps_per_s


def minimum_source_rate_hz(recordings: Sequence[AnnotatedAudio], band: Band | None) -> int:
    """Recordings below this rate cannot hold the calls, or would narrow the spectrogram for all others."""
    rates_hz = [audio.rate_hz for audio in recordings if audio.calls]
    if band:
        return min(math.ceil(2 * band[1]), int(np.percentile(rates_hz, 50, method="lower")))
    return int(np.percentile(rates_hz, 10, method="lower"))


def whole_spectrogram(
    calls: Sequence[Box], band: Band | None, source_rate_hz: int, options: TrainingOptions
) -> FeatureSettings:
    """The baseline's features. A chromosome picks its bands from their rows."""
    frames_per_s = options.frames_per_s or _choose_frames_per_s(calls, band)
    rate_hz = options.rate_hz or _choose_rate_hz(source_rate_hz, band, frames_per_s)
    if rate_hz % frames_per_s:
        raise UsageError(f"--rate {rate_hz} is no multiple of the {frames_per_s} frames a second")
    hop = rate_hz // frames_per_s
    f_max_hz = round(_TOP_SHARE_OF_RATE * rate_hz)
    f_min_hz = f_max_hz / _WIDEST_RANGE
    if band:
        if band[0] >= f_max_hz:
            raise UsageError(
                f"the calls lie above {band[0]:.0f} Hz, which a rate of {rate_hz} Hz cannot hold"
            )
        f_min_hz = min(f_min_hz, band[0] / 2)
    try:
        features = FeatureSettings(
            rate_hz=rate_hz,
            window_s=options.window_s,
            n_fft=2 * hop,
            hop=hop,
            n_mels=_USUAL_MEL_ROWS,
            f_min_hz=round(max(f_min_hz, frames_per_s / 2)),
            f_max_hz=f_max_hz,
            genes=(Gene(0, _USUAL_MEL_ROWS),),
            scaled_by="running_level",
            resampler="short",
            steps=StepSettings(
                frames_per_step=math.gcd(frames_per_s, USUAL_FRAMES_PER_STEP),
                level_s=round(_LEVEL_FRAMES / frames_per_s, 3),
            ),
        )
        return _with_mel_rows(features, band, options.mel_rows)
    except ValueError as error:
        raise UsageError(f"these settings make no spectrogram: {error}") from error


def only_bands(whole: FeatureSettings, genes: tuple[Gene, ...]) -> FeatureSettings:
    """The features that compute only these genes' rows, at the lowest rate that holds them."""
    bands = replace(whole, genes=genes)
    frames_per_s = whole.frames_per_s
    needed_hz = heard_range_hz(bands)[1] / MAX_BAND_SHARE_OF_RATE
    rates_hz = [rate_hz for rate_hz in _quick_rates_hz(frames_per_s) if needed_hz <= rate_hz < whole.rate_hz]
    if not rates_hz:
        return bands
    hop = rates_hz[0] // frames_per_s
    return replace(bands, rate_hz=rates_hz[0], hop=hop, n_fft=2 * hop)


def rows_of(band: Band, features: FeatureSettings) -> range:
    """The mel rows whose filters reach into a band."""
    corners = corners_hz(features)
    first = int(np.searchsorted(corners[2:], band[0], "right"))
    stop = int(np.searchsorted(corners[:-2], band[1]))
    return range(min(first, features.n_mels - 1), max(stop, 1))


def _choose_frames_per_s(calls: Sequence[Box], band: Band | None) -> int:
    """Short calls need frames close together, and low ones need long frames to tell their pitch."""
    if band and band[1] < 300:
        return 24
    if band and band[1] < 1000:
        return 40
    # A box of no length marks a call's time, and says nothing of how long it is.
    durations_s = [call.end_s - call.start_s for call in calls if call.end_s > call.start_s]
    if durations_s and np.median(durations_s) < 0.05:
        return 160
    return 80


def _quick_rates_hz(frames_per_s: int) -> list[int]:
    """In ascending order, the rates at which a frame is quick to transform."""
    rates_hz = (hop * frames_per_s for hop in _QUICK_FFT_SIZES if hop >= 4)
    return [rate for rate in rates_hz if rate % _RATE_GRID_HZ == 0 and MIN_RATE_HZ <= rate <= MAX_RATE_HZ]


def _choose_rate_hz(source_rate_hz: int, band: Band | None, frames_per_s: int) -> int:
    highest_hz: float = source_rate_hz
    if band:
        highest_hz = min(highest_hz, _HIGHEST_RATE_OVER_CALLS * band[1])
    rates_hz = _quick_rates_hz(frames_per_s)
    return max((rate_hz for rate_hz in rates_hz if rate_hz <= highest_hz), default=rates_hz[0])


def _with_mel_rows(features: FeatureSettings, band: Band | None, fixed_rows: int | None) -> FeatureSettings:
    """Enough rows to show a call's shape, and no row so narrow that it misses every bin of the FFT."""
    rows = fixed_rows or _USUAL_MEL_ROWS
    if band and not fixed_rows:
        wanted = _USUAL_MEL_ROWS * _ROWS_ACROSS_A_CALL // max(1, len(rows_of(band, features)))
        rows = int(np.clip(wanted // 4 * 4, _USUAL_MEL_ROWS, _MAXIMUM_MEL_ROWS))
    while rows >= MINIMUM_MEL_ROWS:
        features = replace(features, n_mels=rows, genes=(Gene(0, rows),))
        if filterbank(features, features.rows).any(axis=1).all():
            return features
        if fixed_rows:
            break
        rows -= 4
    raise ValueError("some mel rows would be empty; lower --mel-rows or --frames-per-second")
