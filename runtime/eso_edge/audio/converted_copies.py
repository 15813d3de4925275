"""Find the recordings that an archive holds in two formats, such as `a.wav` and `a.flac`."""

import os
import zlib
from array import array
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eso_edge.audio.duplicates import indices_of_equal_keys
from eso_edge.audio.joined import AudioFormat
from eso_edge.audio.reader import AudioFile
from eso_edge.core.intake import mix_to_mono
from eso_edge.errors import EsoEdgeError

# A lossy encoder pads both ends.
_MAX_LENGTH_DIFFERENCE_S = 0.5
_COMPARED_FRAMES = 4096
_LOSSY_SUFFIXES = (".mp3", ".ogg", ".oga", ".opus")


@dataclass(frozen=True)
class _Candidate:
    """A readable file whose name another has too, apart from the suffix."""

    name: str
    duration_s: float
    audio_format: AudioFormat
    checksum: int | None
    """Of a few of its samples. None for a lossy format, or for silence."""

    @property
    def keys(self) -> list[Hashable]:
        """A copy shares at least one of these."""
        folder = Path(self.name).absolute().parent
        if self.checksum is None:
            return [folder]
        return [folder, (self.duration_s, self.checksum)]


def find_converted_copies(names: Sequence[str]) -> dict[str, str]:
    """For each copy in another format, the name under which it counts: lossless first, and WAV before all.

    A copy has the same name and length. It lies in the same folder, or else has the very same samples,
    since the recorders of two sites give their files the same names and lengths too.
    """
    if len({_suffix(name) for name in names}) < 2:
        return {}
    originals: dict[str, str] = {}
    for indices in indices_of_equal_keys(array("q", (hash(_stem(name)) for name in names))):
        namesakes = [names[index] for index in indices]
        if len({_suffix(name) for name in namesakes}) > 1:
            originals.update(_copies_among(namesakes))
    return originals


def _copies_among(names: list[str]) -> Iterator[tuple[str, str]]:
    """Each name that repeats a preferred one, with that one."""
    kept: dict[Hashable, _Candidate] = {}
    for candidate in _read_candidates(sorted(names, key=_preference)):
        alike = [kept[key] for key in candidate.keys if key in kept]
        if original := next((other for other in alike if _is_copy(candidate, other)), None):
            yield candidate.name, original.name
            continue
        for key in candidate.keys:
            kept.setdefault(key, candidate)


def _is_copy(candidate: _Candidate, original: _Candidate) -> bool:
    can_compare = None not in (candidate.checksum, original.checksum)
    has_same_format = candidate.audio_format == original.audio_format
    if can_compare and has_same_format and candidate.checksum != original.checksum:
        return False
    has_same_length = abs(candidate.duration_s - original.duration_s) <= _MAX_LENGTH_DIFFERENCE_S
    return has_same_length and _suffix(candidate.name) != _suffix(original.name)


def _read_candidates(names: list[str]) -> Iterator[_Candidate]:
    """What cannot be read is left out here, and is reported when it is scored."""
    for name in filter(os.path.isfile, names):
        with suppress(EsoEdgeError), AudioFile(name) as audio:
            frames = audio.true_frames() or 0
            yield _Candidate(
                name=name,
                duration_s=frames / audio.rate_hz,
                audio_format=AudioFormat(audio.rate_hz, audio.channels, audio.bits),
                checksum=None if _suffix(name) in _LOSSY_SUFFIXES else _middle_checksum(audio, frames),
            )


def _middle_checksum(audio: AudioFile, frames: int) -> int | None:
    """None for silence, which different recordings have in common."""
    block = next(audio.blocks(_COMPARED_FRAMES, start=frames // 2), None)
    if block is None:
        return None
    mono = np.empty(len(block), np.float32)
    mix_to_mono(block, mono)
    if mono.min() == mono.max():
        return None
    return zlib.crc32(mono.tobytes())


def _preference(name: str) -> tuple[bool, bool]:
    """Converters drop the metadata that a recorder wrote into its WAV."""
    suffix = _suffix(name)
    return suffix in _LOSSY_SUFFIXES, suffix != ".wav"


def _suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()  # noqa: PTH122 (no Path is made)


def _stem(name: str) -> str:
    return os.path.splitext(os.path.basename(name))[0].casefold()  # noqa: PTH119, PTH122 (no Path is made)
