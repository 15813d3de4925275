"""Which recording is this? The first of the four rules in docs/records.md.

A recording is known by its rate, its length and a checksum of decoded samples. Its name, its tags and its
lossless format do not matter. The same samples are the same recording, unless their start times differ
and both files exist.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eso_edge.audio.byte_checksums import byte_checksums, is_byte_checksum
from eso_edge.audio.reader import AudioFile, DamagedAudioError
from eso_edge.blake2 import blake2b
from eso_edge.core.settings import Floats
from eso_edge.errors import EsoEdgeError

SAME_START_TOLERANCE_S = 1.0
"""A name gives a start time to the second, and a tag may give it more finely."""

_CHECKSUM_BYTES = 12
_EXCERPT_FRAMES = 2048
_EXCERPT_PLACES = (0.25, 0.5, 0.75)
_BLOCK_FRAMES = 1 << 16
_LOSSY_SUFFIXES = (".mp3", ".ogg", ".oga", ".opus")
# An MP3 must be read from its start to find a place in it, so a lossy file's excerpts lie in its opening.
_LOSSY_OPENING_S = 10
_SAMPLES_PER_PEAK = 64


def is_lossy(name: str) -> bool:
    return name.lower().endswith(_LOSSY_SUFFIXES)


def sample_checksum(audio: AudioFile, frames: int) -> str:
    """The checksum of a recording's first `frames`. It must be open with all its channels.

    The noise of a microphone makes three short excerpts enough. Where one of them is silent, they
    prove nothing, and the whole recording is read.
    """
    reach = min(frames, _LOSSY_OPENING_S * audio.rate_hz) if is_lossy(audio.name) else frames
    excerpts: list[Floats] = []
    for place in _EXCERPT_PLACES:
        start = int(place * reach)
        excerpts += _samples(audio, start, min(frames, start + _EXCERPT_FRAMES))
    has_silence = not excerpts or any(map(_is_constant, excerpts))
    checksum = blake2b(f"{audio.rate_hz} {frames}".encode(), digest_size=_CHECKSUM_BYTES)
    for samples in _samples(audio, 0, frames) if has_silence else excerpts:
        checksum.update(_peak_places(samples) if is_lossy(audio.name) else samples.tobytes())
    return checksum.hexdigest()


def file_checksum(path: str | Path, frames: int | None = None) -> str | None:
    """The checksum of a file's recording, or of its first `frames`. None if it cannot be read."""
    # A pipe can be read only once, so it is not opened.
    if not os.path.isfile(path):  # noqa: PTH113 (it never raises)
        return None
    try:
        with AudioFile(path) as audio:
            return sample_checksum(audio, frames or audio.true_frames() or 0)
    except EsoEdgeError:
        return None


def checksums_of(path: str | Path) -> set[str]:
    """Every checksum under which stored data may know this file: today's, and those that 0.2.0 stored."""
    checksum = file_checksum(path)
    if checksum is None:
        return set()
    return {checksum, *byte_checksums(path)}


def holds_recording(path: str | Path, checksum: str, frames: int) -> bool:
    """Whether this file is still the recording that had this checksum and length. It may have grown since."""
    if is_byte_checksum(checksum):
        return checksum in byte_checksums(path, frames)
    return checksum == file_checksum(path, frames) or checksum == file_checksum(path)


def start_times_differ(start: datetime | None, other: datetime | None) -> bool:
    """False if either is unknown, or if they are the same moment or the same reading of a clock.

    A converter drops the tag that gave the zone, and leaves the clock's reading in the name.
    """
    if start is None or other is None:
        return False
    differences = [start.replace(tzinfo=None) - other.replace(tzinfo=None)]
    if start.tzinfo and other.tzinfo:
        differences.append(start - other)
    return all(abs(difference.total_seconds()) >= SAME_START_TOLERANCE_S for difference in differences)


def have_same_samples(path: str | Path, other_path: str | Path) -> bool:
    """Compare two files throughout. A checksum covers only excerpts, which an edited copy may share."""
    with suppress(OSError):
        if os.path.samefile(path, other_path):  # noqa: PTH121 (no Path is made)
            return True
    checksum = whole_checksum(path)
    return checksum is not None and checksum == whole_checksum(other_path)


def whole_checksum(path: str | Path) -> str | None:
    """A checksum of every sample, to compare many files with one reading of each. None if unreadable."""
    checksum = blake2b()
    try:
        with AudioFile(path) as audio:
            for samples in _samples(audio, 0, None):
                checksum.update(samples.tobytes())
    except EsoEdgeError:
        return None
    return checksum.hexdigest()


def _samples(audio: AudioFile, start: int, stop: int | None) -> Iterator[Floats]:
    """Blocks of floats with full scale 1. They have the same sizes whatever the format's decoder gives."""
    block_samples = _BLOCK_FRAMES * audio.channels
    waiting = np.empty(0, np.float32)
    with suppress(DamagedAudioError):  # Silence stands in for the damage.
        for block in audio.blocks(_BLOCK_FRAMES, start, stop):
            samples = _full_scale(block).ravel()
            waiting = np.concatenate([waiting, samples]) if len(waiting) else samples
            if len(waiting) >= block_samples:
                yield waiting[:block_samples]
                waiting = waiting[block_samples:]
    if len(waiting):
        yield waiting


def _is_constant(samples: Floats) -> bool:
    return bool(samples[0] == samples[-1] and samples.min() == samples.max())


def _full_scale(block: NDArray[Any]) -> Floats:
    scale = 2.0 ** (1 - 8 * block.itemsize) if block.dtype.kind == "i" else 1.0
    samples = block.astype(np.float32)
    samples *= np.float32(scale)
    return samples


def _peak_places(samples: Floats) -> bytes:
    """Lossy decoders round differently on other processors, but they put the peaks in the same places."""
    whole = len(samples) - len(samples) % _SAMPLES_PER_PEAK
    return bytes(samples[:whole].reshape(-1, _SAMPLES_PER_PEAK).argmax(axis=1).astype(np.uint8))
