"""Pictures of sound: a clip on the mel rows of the model that heard it, or samples on a linear axis."""

import math
from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

from eso_edge.audio.reader import AudioFile
from eso_edge.core.mel import filterbank
from eso_edge.core.settings import FeatureSettings
from eso_edge.store.bout_audio import BoutAudio
from eso_edge.web.pictures import Band

_COLUMNS = 480
# A seek in a FLAC takes about as long as decoding this many frames, so nearer columns are read together.
_FRAMES_DECODED_IN_A_SEEK = 20_000
_NEAR_COLUMNS_PER_READ = 24
_LARGE_SIZE = (1000, 256)
_SMALL_SIZE = (400, 128)
_FRAME_PER_ROW = 1.25
_MIN_FRAME_LENGTH = 8
_MAX_FRAMES = 32_000
_SEARCH_COLUMNS_PER_S = 4
_SEARCH_ROWS = 64
_RUMBLE_PEAKS_BELOW_HZ = 300
_COLUMNS_FOR_NOISE = 100
_MAX_FRAME_S = 0.08
_FRAME_MULTIPLE = 64  # For a fast FFT.
_MAX_RANGE_DB = 45
_MIN_RANGE_DB = 25
_BACKGROUND_PERCENTILE = 25
_SILENT_POWER = 1e-10
_SHADES = 64  # Of the palette's 256, for a smaller file.
_COLOURS = [(12, 14, 28), (50, 28, 96), (140, 44, 118), (226, 92, 80), (253, 190, 108), (255, 252, 214)]


def spectrogram_png(clip: Path, features: FeatureSettings) -> bytes:
    """Of a long clip it reads one frame a column, so its time and memory are bounded."""
    with AudioFile(str(clip)) as audio:
        frame_s = min(_MAX_FRAME_S, features.n_fft / features.rate_hz)
        frame_length = _FRAME_MULTIPLE * max(1, round(frame_s * audio.rate_hz / _FRAME_MULTIPLE))
        frames = _read_frames(audio, frame_length)
        at_clip_rate = FeatureSettings(
            rate_hz=audio.rate_hz,
            window_s=1,
            n_fft=frame_length,
            hop=frame_length,
            n_mels=features.n_mels,
            f_min_hz=features.f_min_hz,
            f_max_hz=features.f_max_hz,
            genes=features.genes,
        )
    frames -= frames.mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(frames * np.hanning(frame_length))) ** 2
    filters = filterbank(at_clip_rate, list(range(features.n_mels)))
    decibels = 10 * np.log10(filters @ power.T + _SILENT_POWER)
    return _encode(_brightness(decibels, decibels)[::-1])


def linear_spectrogram_png(
    audio: BoutAudio, shown_hz: Band, heard_hz: Band, contrast: float = 1.0, is_small: bool = False
) -> bytes:
    """More `contrast` brightens the faint sounds. `heard_hz` is where the model listens."""
    columns, rows = _SMALL_SIZE if is_small else _LARGE_SIZE
    decibels = _linear_decibels(audio, shown_hz, columns, rows)
    row_hz = np.linspace(*shown_hz, rows)

    # The shades suit what the model hears, and not the wind below it or the silent padding.
    is_heard = (row_hz >= heard_hz[0]) & (row_hz <= heard_hz[1])
    has_sound = audio.samples[np.linspace(0, len(audio.samples) - 1, columns).astype(int)] != 0
    if not has_sound.any():
        return _encode(np.zeros_like(decibels))
    decibels -= _rumble_db(decibels[:, has_sound], row_hz)[:, None]
    telling = decibels[is_heard if is_heard.any() else slice(None)][:, has_sound]
    return _encode(_brightness(decibels, telling, contrast)[::-1])


def most_prominent_s(audio: BoutAudio, band_hz: Band) -> float:
    """The middle of the second in which some pitch stands out most from its own usual level."""
    duration_s = len(audio.samples) / audio.rate_hz
    columns = max(1, round(duration_s * _SEARCH_COLUMNS_PER_S))
    decibels = _linear_decibels(audio, band_hz, columns, _SEARCH_ROWS)
    excess_db = (decibels - np.median(decibels, axis=1, keepdims=True)).max(axis=0)
    by_second = np.convolve(excess_db, np.ones(_SEARCH_COLUMNS_PER_S), "same")
    return float(np.argmax(by_second) / columns * duration_s)


def shifted_band(samples: NDArray[np.float32], rate_hz: int, band_hz: Band) -> NDArray[np.float32]:
    """The sound of this band alone, moved down to start at 0 Hz, at a rate of twice its width.

    It cuts the band out of the spectrum, which is exact enough to see and to hear.
    """
    low_hz, high_hz = map(round, band_hz)
    whole_s = math.ceil(len(samples) / rate_hz)
    spectrum = np.fft.rfft(samples, whole_s * rate_hz)[whole_s * low_hz : whole_s * high_hz + 1]
    new_rate_hz = 2 * (high_hz - low_hz)
    shifted = np.fft.irfft(np.append(spectrum, np.complex64(0)), whole_s * new_rate_hz) * (
        new_rate_hz / rate_hz
    )
    return shifted[: round(len(samples) * new_rate_hz / rate_hz)].astype(np.float32)


def _linear_decibels(audio: BoutAudio, band_hz: Band, columns: int, rows: int) -> NDArray[np.float64]:
    """A column has the loudest of its frames, so that a short call in a long bout is not missed."""
    rate_hz = 2 * (band_hz[1] - band_hz[0])
    frame_length = max(_MIN_FRAME_LENGTH, min(round(_FRAME_PER_ROW * rows), round(_MAX_FRAME_S * rate_hz)))
    narrow = np.pad(shifted_band(audio.samples, audio.rate_hz, band_hz), frame_length // 2 + 1)
    frames_per_column = min(1 + 2 * len(narrow) // (columns * frame_length), _MAX_FRAMES // columns + 1)
    starts = np.linspace(0, len(narrow) - frame_length, columns * frames_per_column)
    frames = sliding_window_view(narrow, frame_length)[starts.astype(int)]
    frames *= np.hanning(frame_length).astype(np.float32)
    peaks = np.abs(np.fft.rfft(frames, 2 * rows)[:, 1:]).reshape(columns, frames_per_column, rows).max(axis=1)
    decibels: NDArray[np.float64] = 10 * np.log10(peaks.T**2 + _SILENT_POWER)
    return decibels


def _rumble_db(decibels: NDArray[np.float64], row_hz: NDArray[np.float64]) -> NDArray[np.float64]:
    """How far the noise of each row lies above that of most, where wind and traffic raise the low ones.

    That only ever falls with the pitch, so a steady call higher up is not taken for it.
    """
    noise_db = np.median(decibels[:, :: 1 + decibels.shape[1] // _COLUMNS_FOR_NOISE], axis=1)
    peak = int(np.argmax(noise_db[: 1 + np.count_nonzero(row_hz < _RUMBLE_PEAKS_BELOW_HZ)]))
    noise_db[peak:] = np.minimum.accumulate(noise_db[peak:])
    return np.maximum(0, noise_db - np.median(noise_db))


def _read_frames(audio: AudioFile, frame_length: int) -> NDArray[np.float32]:
    """One mono frame for each column, spread evenly over the clip."""
    frames = np.zeros((_COLUMNS, frame_length), np.float32)
    last_start = max(0, (audio.frames or 0) - frame_length)
    starts = np.linspace(0, last_start, _COLUMNS).astype(int)
    columns_per_read = _NEAR_COLUMNS_PER_READ if starts[1] < _FRAMES_DECODED_IN_A_SEEK else 1
    for first in range(0, _COLUMNS, columns_per_read):
        columns = slice(first, first + columns_per_read)
        start = int(starts[first])
        offsets = starts[columns] - start
        stretch = _read_mono(audio, start, int(offsets[-1]) + frame_length)
        frames[columns] = sliding_window_view(stretch, frame_length)[offsets]
    return frames


def _read_mono(audio: AudioFile, start: int, length: int) -> NDArray[np.float32]:
    """With zeros past the clip's end."""
    mono = np.zeros(length, np.float32)
    filled = 0
    for block in audio.blocks(length, start, start + length):
        mono[filled : filled + len(block)] = block.mean(axis=1, dtype=np.float32)
        filled += len(block)
    return mono


def _brightness(
    decibels: NDArray[np.float64], telling: NDArray[np.float64], contrast: float = 1.0
) -> NDArray[np.float64]:
    """From 0 to 1, by the range of the `telling` cells: their background goes dark, their peak white."""
    top_db = telling.max()
    background_db = np.percentile(telling, _BACKGROUND_PERCENTILE)
    black_db = max(background_db, top_db - _MAX_RANGE_DB * max(1.0, contrast))
    # Where nothing calls, the noise's own peaks must not go white.
    range_db = max(top_db - black_db, _MIN_RANGE_DB)
    brightness: NDArray[np.float64] = np.clip(contrast * (decibels - black_db) / range_db, 0, 1)
    return brightness


def _encode(brightness: NDArray[np.float64]) -> bytes:
    shades = (brightness * (_SHADES - 1)).astype(np.uint8)
    image = Image.fromarray(shades * np.uint8(256 // _SHADES))
    image.putpalette(_palette())
    png = BytesIO()
    image.save(png, "PNG", compress_level=1)
    return png.getvalue()


@cache
def _palette() -> bytes:
    """256 colours that run through `_COLOURS`."""
    stops = np.linspace(0, 255, len(_COLOURS))
    channels = [np.interp(np.arange(256), stops, channel) for channel in np.transpose(_COLOURS)]
    return np.transpose(channels).astype(np.uint8).tobytes()
