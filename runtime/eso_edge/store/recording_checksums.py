"""Recognise a recording wherever it has moved, without reading all of it."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from eso_edge.audio.riff import read_wave

_SAMPLES = 32
_SAMPLE_BYTES = 1024
# Past any header, and the silence with which some recorders start.
_OPENING_START_BYTES = 1 << 16
_CHECKSUM_BYTES = 8


@dataclass(frozen=True, slots=True)
class RecordingChecksums:
    """Of a WAV, both cover only the audio, so that they outlast a change of its tags."""

    content: str
    """Of its length, and of samples from its start to its end."""
    opening: str
    """Of one sample near its start, which stays the same while it grows."""


def read_checksums(path: str | Path) -> RecordingChecksums:
    """Raises `OSError`, or `ValueError` for a WAV whose header is past repair."""
    with open(path, "rb", buffering=_SAMPLE_BYTES) as file:  # noqa: PTH123 (Path is slow by the million)
        audio = _audio_bytes(file)
        content = hashlib.blake2b(str(len(audio)).encode(), digest_size=_CHECKSUM_BYTES)
        for start in audio[:: max(_SAMPLE_BYTES, len(audio) // _SAMPLES)]:
            content.update(_read_sample(file, start, audio))
        opening_start = audio.start + min(_OPENING_START_BYTES, len(audio) // 2)
        opening = hashlib.blake2b(_read_sample(file, opening_start, audio), digest_size=_CHECKSUM_BYTES)
    return RecordingChecksums(content=content.hexdigest(), opening=opening.hexdigest())


def checksums_if_readable(name: str) -> RecordingChecksums | None:
    """None for what is missing or damaged, and for a pipe, which can be read only once."""
    if not os.path.isfile(name):  # noqa: PTH113 (it never raises)
        return None
    try:
        return read_checksums(name)
    except (OSError, ValueError):
        return None


def _audio_bytes(file: BinaryIO) -> range:
    wave = read_wave(file)
    if wave and wave.data_bytes is not None:
        return range(wave.data_start, wave.data_start + wave.data_bytes)
    return range(os.fstat(file.fileno()).st_size)


def _read_sample(file: BinaryIO, start: int, audio: range) -> bytes:
    file.seek(start)
    return file.read(min(_SAMPLE_BYTES, audio.stop - start))
