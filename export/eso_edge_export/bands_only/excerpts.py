"""Read short excerpts of the recordings into memory, and make new audio from them.

The exact model can answer for any audio, so excerpts are cut at random offsets and mixed with
each other. That stretches a few minutes of audio a long way.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from eso_edge.audio.reader import AudioFile
from eso_edge.core.intake import mix_to_mono
from eso_edge.core.settings import Floats
from eso_edge_export.bands_only.decisions import Decisions

_MAXIMUM_SAMPLES_HELD = 2**26
_WINDOWS_PER_EXCERPT = 8
_SHARE_MIXED = 0.6
_MIXED_LEVEL_DB = (-24, 0)


@dataclass(frozen=True, kw_only=True)
class AudioExcerpt:
    """A few windows of a recording, in mono."""

    samples: Floats
    rate_hz: int
    has_call: bool
    """As the exact model has it."""


@dataclass(frozen=True, order=True, kw_only=True)
class _Place:
    """Where an excerpt could be cut."""

    recording_index: int
    start_s: int
    has_call: bool


def read_excerpts(
    recordings: Sequence[Decisions], window_s: int, random: np.random.Generator
) -> list[AudioExcerpt]:
    """As much of the audio as the memory limit allows, and half of it with calls if there are enough."""
    duration_s = _WINDOWS_PER_EXCERPT + window_s
    highest_rate_hz = max(recording.rate_hz for recording in recordings)
    maximum_of_each_kind = max(1, _MAXIMUM_SAMPLES_HELD // (2 * duration_s * highest_rate_hz))
    places = _places(recordings)
    chosen = []
    for has_call in (True, False):
        of_kind = [place for place in places if place.has_call == has_call]
        chosen += [of_kind[index] for index in random.permutation(len(of_kind))[:maximum_of_each_kind]]

    excerpts = []
    for index, of_recording in groupby(sorted(chosen), key=lambda place: place.recording_index):
        with AudioFile(recordings[index].path) as audio:
            for place in of_recording:
                samples = _read_mono(audio, place.start_s, place.start_s + duration_s)
                excerpts.append(AudioExcerpt(samples=samples, rate_hz=audio.rate_hz, has_call=place.has_call))
    return excerpts


def varied_samples(
    excerpt: AudioExcerpt, others: Sequence[AudioExcerpt], window_s: int, random: np.random.Generator
) -> Floats:
    """The excerpt from up to a second later on, and more often than not with another beneath it."""
    latest_start = min(excerpt.rate_hz, len(excerpt.samples) - window_s * excerpt.rate_hz)
    samples = excerpt.samples[random.integers(latest_start + 1) :]
    other = others[int(random.integers(len(others)))]
    can_be_mixed = other.rate_hz == excerpt.rate_hz and other.samples.std() > 0
    if random.random() >= _SHARE_MIXED or not can_be_mixed:
        return samples
    gain = samples.std() / other.samples.std() * 10 ** (random.uniform(*_MIXED_LEVEL_DB) / 20)
    shifted = np.roll(other.samples, random.integers(len(other.samples)))
    return np.asarray(samples + np.float32(gain) * np.resize(shifted, len(samples)))


def _places(recordings: Sequence[Decisions]) -> list[_Place]:
    places = []
    for index, recording in enumerate(recordings):
        for start_s in range(0, len(recording.positive), _WINDOWS_PER_EXCERPT):
            windows = slice(start_s, start_s + _WINDOWS_PER_EXCERPT)
            if recording.live[windows].any():
                has_call = bool(recording.positive[windows].any())
                places.append(_Place(recording_index=index, start_s=start_s, has_call=has_call))
    return places


def _read_mono(audio: AudioFile, start_s: int, stop_s: int) -> Floats:
    parts = []
    for block in audio.blocks(audio.rate_hz, start_s * audio.rate_hz, stop_s * audio.rate_hz):
        mono = np.empty(len(block), np.float32)
        mix_to_mono(block, mono)
        parts.append(mono)
    return np.nan_to_num(np.concatenate(parts), posinf=0, neginf=0)
