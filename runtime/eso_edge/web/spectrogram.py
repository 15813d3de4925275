"""Pictures of sound: a clip on the mel rows of the model that heard it, or samples on a linear axis."""

import math
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

from eso_edge.audio.reader import AudioFile
from eso_edge.core.mel import filterbank, heard_range_hz
from eso_edge.core.settings import FeatureSettings
from eso_edge.web.pictures import linear_top_hz

_COLUMNS = 480
# A seek in a FLAC takes about as long as decoding this many frames, so nearer columns are read together.
_FRAMES_DECODED_IN_A_SEEK = 20_000
_NEAR_COLUMNS_PER_READ = 24
_LINEAR_COLUMNS = 1000
_LINEAR_ROWS = 256
_LINEAR_FRAME_LENGTH = 320
_MAX_FRAMES_PER_COLUMN = 8
_MAX_FRAME_S = 0.08
_FRAME_MULTIPLE = 64  # For a fast FFT.
_MAX_RANGE_DB = 45
_MIN_RANGE_DB = 15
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
        at_clip_rate = replace(
            features,
            rate_hz=audio.rate_hz,
            n_fft=frame_length,
            hop=frame_length,
            window_s=1,
            scaled_by="spectrogram",
        )
    frames -= frames.mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(frames * np.hanning(frame_length))) ** 2
    filters = filterbank(at_clip_rate, list(range(features.n_mels)))
    decibels = 10 * np.log10(filters @ power.T + _SILENT_POWER)
    return _encode(_brightness(decibels, decibels)[::-1])


def linear_spectrogram_png(
    samples: NDArray[np.float32], rate_hz: int, features: FeatureSettings | None
) -> bytes:
    """A column shows the loudest of its frames, so that a short call in a long bout is not missed."""
    top_hz = linear_top_hz(features)
    is_silent = samples == 0
    narrow = np.pad(_resampled(samples, rate_hz, 2 * top_hz), _LINEAR_FRAME_LENGTH // 2)
    frames_per_column = 1 + 2 * len(narrow) // (_LINEAR_COLUMNS * _LINEAR_FRAME_LENGTH)
    frames_per_column = min(frames_per_column, _MAX_FRAMES_PER_COLUMN)
    starts = np.linspace(0, len(narrow) - _LINEAR_FRAME_LENGTH, _LINEAR_COLUMNS * frames_per_column)
    frames = sliding_window_view(narrow, _LINEAR_FRAME_LENGTH)[starts.astype(int)]
    spectra = np.fft.rfft(frames * np.hanning(_LINEAR_FRAME_LENGTH), 2 * _LINEAR_ROWS)
    power = np.abs(spectra[:, 1:]) ** 2
    power = power.reshape(_LINEAR_COLUMNS, frames_per_column, _LINEAR_ROWS).max(axis=1)
    decibels = 10 * np.log10(power.T + _SILENT_POWER)

    # The contrast suits what the model hears, and not the wind below it or the silent padding.
    low_hz, high_hz = heard_range_hz(features) if features else (0, top_hz)
    low_row = min(_LINEAR_ROWS - 1, int(low_hz / top_hz * _LINEAR_ROWS))
    high_row = math.ceil(high_hz / top_hz * _LINEAR_ROWS)
    has_sound = ~is_silent[np.linspace(0, len(samples) - 1, _LINEAR_COLUMNS).astype(int)]
    telling = decibels[low_row:high_row, has_sound] if has_sound.any() else np.zeros(1)
    return _encode(_brightness(decibels, telling)[::-1])


def _resampled(samples: NDArray[np.float32], rate_hz: int, new_rate_hz: int) -> NDArray[np.float64]:
    """By cutting off the spectrum, which is exact enough for a picture."""
    whole_s = math.ceil(len(samples) / rate_hz)
    resampled = np.fft.irfft(np.fft.rfft(samples, whole_s * rate_hz), whole_s * new_rate_hz)
    return resampled[: round(len(samples) * new_rate_hz / rate_hz)]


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


def _brightness(decibels: NDArray[np.float64], telling: NDArray[np.float64]) -> NDArray[np.float64]:
    """From 0 to 1, by the range of the `telling` cells: their background goes dark, their peak white."""
    top_db = telling.max()
    background_db = np.percentile(telling, _BACKGROUND_PERCENTILE)
    range_db = np.clip(top_db - background_db, _MIN_RANGE_DB, _MAX_RANGE_DB)
    brightness: NDArray[np.float64] = np.clip(1 - (top_db - decibels) / range_db, 0, 1)
    return brightness


def _encode(brightness: NDArray[np.float64]) -> bytes:
    shades = (brightness * (_SHADES - 1)).astype(np.uint8)
    image = Image.fromarray(shades * np.uint8(256 // _SHADES))
    image.putpalette(_palette())
    png = BytesIO()
    image.save(png, "PNG", compress_level=3)
    return png.getvalue()


def _palette() -> bytes:
    """256 colours that run through `_COLOURS`."""
    stops = np.linspace(0, 255, len(_COLOURS))
    channels = [np.interp(np.arange(256), stops, channel) for channel in np.transpose(_COLOURS)]
    return np.transpose(channels).astype(np.uint8).tobytes()
