"""A clip's picture, on the mel rows of the model that heard it."""

from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from eso_edge.audio.reader import AudioFile
from eso_edge.core.mel import filterbank
from eso_edge.core.settings import FeatureSettings

_COLUMNS = 480
_MAX_FRAME_S = 0.08
_FRAME_MULTIPLE = 64  # For a fast FFT.
_MAX_RANGE_DB = 45
_MIN_RANGE_DB = 15
_BACKGROUND_PERCENTILE = 25
_SILENT_POWER = 1e-10
_SHADES = 64  # Of the palette's 256, for a smaller file.
_COLOURS = [(12, 14, 28), (50, 28, 96), (140, 44, 118), (226, 92, 80), (253, 190, 108), (255, 252, 214)]


def spectrogram_png(clip: Path, features: FeatureSettings) -> bytes:
    """Reads one frame a column, so a long clip takes no more time or memory than a short one."""
    with AudioFile(str(clip)) as audio:
        frame_s = min(_MAX_FRAME_S, features.n_fft / features.rate_hz)
        frame_length = _FRAME_MULTIPLE * max(1, round(frame_s * audio.rate_hz / _FRAME_MULTIPLE))
        frames = _read_frames(audio, frame_length)
        at_clip_rate = replace(
            features, rate_hz=audio.rate_hz, n_fft=frame_length, hop=frame_length, window_s=1
        )
    frames -= frames.mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(frames * np.hanning(frame_length))) ** 2
    filters = filterbank(at_clip_rate, list(range(features.n_mels)))
    decibels = 10 * np.log10(filters @ power.T + _SILENT_POWER)
    return _encode(_brightness(decibels)[::-1])


def _read_frames(audio: AudioFile, frame_length: int) -> NDArray[np.float32]:
    """One mono frame for each column, spread evenly over the clip."""
    frames = np.zeros((_COLUMNS, frame_length), np.float32)
    last_start = max(0, (audio.frames or 0) - frame_length)
    starts = np.linspace(0, last_start, _COLUMNS).astype(int).tolist()
    for frame, start in zip(frames, starts, strict=True):
        for block in audio.blocks(frame_length, start, start + frame_length):
            frame[: len(block)] = block.reshape(len(block), -1).mean(axis=1, dtype=np.float32)
    return frames


def _brightness(decibels: NDArray[np.float64]) -> NDArray[np.float64]:
    """From 0 to 1. The background goes dark, and a faint call still gets the whole range of colours."""
    top_db = decibels.max()
    background_db = np.percentile(decibels, _BACKGROUND_PERCENTILE)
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
