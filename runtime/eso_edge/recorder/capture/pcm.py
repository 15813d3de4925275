"""The raw little-endian PCM that a source writes: its formats, its first bytes and its level."""

import math
import re
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eso_edge.audio.pcm import decode_pcm
from eso_edge.audio.riff import read_wave
from eso_edge.console import counted
from eso_edge.errors import EsoEdgeError

Samples = NDArray[np.signedinteger[Any]]
"""Frames by channels."""

SAMPLE_BYTES = {"S16_LE": 2, "S24_3LE": 3, "S32_LE": 4, "S24_LE": 4, "FLOAT_LE": 4}
"""ALSA's names of the encodings that can be recorded, in the order in which they are tried."""

_FULL_SCALE_24_BITS = 2**23
_MINIMUM_DBFS = -150
# How the files begin that people try to play with `cat`.
_FILE_SIGNATURES = {
    "FLAC": rb"fLaC",
    "Ogg": rb"OggS",
    "MP3": rb"ID3[\x02-\x04]\x00|\xff[\xe2-\xfb].{11,38}(Xing|Info|VBRI)",
    "AIFF": rb"FORM....AIF",
    "MP4": rb"....ftyp",
    "Matroska": rb"\x1a\x45\xdf\xa3",
    "WavPack": rb"wvpk",
    "CAF": rb"caff",
    "Sun AU": rb"\.snd",
    "Wave64": rb"riff\x2e\x91",
}


class SourceError(EsoEdgeError):
    """No audio can be had just now."""


@dataclass(frozen=True)
class PcmFormat:
    """The rate, channels and encoding of a source."""

    rate_hz: int
    channels: int
    encoding: str = "S16_LE"

    def __str__(self) -> str:
        channels = "1 channel" if self.channels == 1 else f"{self.channels} channels"
        return f"{self.rate_hz} Hz, {channels}, {self.encoding}"

    @property
    def bits(self) -> int:
        """The bits that carry sound. No converter gives more than 24."""
        return min(24, 8 * SAMPLE_BYTES[self.encoding])

    @property
    def frame_bytes(self) -> int:
        return self.channels * SAMPLE_BYTES[self.encoding]

    @property
    def bytes_per_second(self) -> int:
        return self.rate_hz * self.frame_bytes

    def decode(self, data: bytes) -> Samples:
        """Whole frames as int16, or as int32 with the sound in its top bits."""
        if self.encoding == "FLOAT_LE":
            floats = np.nan_to_num(np.frombuffer(data, "<f4")).clip(-1, 1 - 1 / _FULL_SCALE_24_BITS)
            steps: Samples = np.rint(floats * _FULL_SCALE_24_BITS).astype(np.int32)
            return steps.reshape(-1, self.channels) << 8
        samples: Samples = decode_pcm(data, self.channels, SAMPLE_BYTES[self.encoding])
        if self.encoding == "S24_LE":  # The sound is in the low three of four bytes.
            return samples << 8
        return samples


def header_bytes(start: bytes, pcm: PcmFormat) -> int:
    """The length of the WAV header that `cat` or a plain `arecord` writes first, or 0.

    Raises `SourceError` if these first bytes show that what follows is not PCM in this format.
    """
    for name, signature in _FILE_SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            raise SourceError(
                f"the command writes {name}, but 16-bit PCM is needed; decode it, as in "
                f"`ffmpeg -i FILE -ac {pcm.channels} -ar {pcm.rate_hz} -f s16le -`, or use `eso-edge replay`"
            )
    try:
        wave = read_wave(BytesIO(start))
    except ValueError as error:
        raise SourceError(f"the command writes a WAV, but {error}; make it write raw PCM") from error
    if wave is None:
        return 0
    if (wave.rate_hz, wave.channels, wave.bits) != (pcm.rate_hz, pcm.channels, pcm.bits):
        raise SourceError(
            f"the command writes a WAV of {wave.rate_hz} Hz, {counted(wave.channels, 'channel')} and "
            f"{wave.bits} bits, but the config's source is {pcm}; "
            "a 16-bit WAV works once `rate` and `channels` match it"
        )
    return wave.data_start


def select_channel(samples: Samples, channel: int | None) -> Samples:
    """One channel, counted from 1, or all for None."""
    if channel is None:
        return samples
    return samples[:, channel - 1 : channel].copy()


@dataclass(frozen=True)
class Levels:
    """How loud some samples are, in decibels below full scale."""

    rms_dbfs: float
    """Without the DC offset."""
    peak_dbfs: float
    dc_offset_dbfs: float


def measure_levels(samples: Samples) -> Levels:
    """Each figure is that of the channel where it is highest."""
    values = samples.astype(np.float32) * np.float32(2.0 ** (1 - 8 * samples.itemsize))
    return Levels(
        rms_dbfs=_dbfs(values.std(axis=0).max()),
        peak_dbfs=_dbfs(np.abs(values).max()),
        dc_offset_dbfs=_dbfs(np.abs(values.mean(axis=0)).max()),
    )


def _dbfs(amplitude: float) -> float:
    if amplitude <= 0:
        return _MINIMUM_DBFS
    return round(max(_MINIMUM_DBFS, 20 * math.log10(amplitude)), 1)
