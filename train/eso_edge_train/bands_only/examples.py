"""Make the examples to tune on: the lean features of some audio, and the exact model's answer.

The exact model can answer for any audio, so excerpts are cut at random offsets and mixed with
each other. That stretches a few minutes of audio a long way.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, groupby

import numpy as np

from eso_edge import Detector
from eso_edge.audio.reader import AudioFile
from eso_edge.console import progress
from eso_edge.core.intake import mix_to_mono
from eso_edge.core.settings import FeatureSettings, Flags, Floats
from eso_edge.core.windows import WindowCutter
from eso_edge_train.bands_only.agreement import Decisions

_MAXIMUM_SAMPLES_HELD = 2**26
_WINDOWS_PER_EXCERPT = 8
_SHARE_MIXED = 0.6
_MIXED_LEVEL_DB = (-24, 0)
_MAXIMUM_IMAGE_VALUES = 2**27


@dataclass(frozen=True)
class ScoredImages:
    """Images, as (windows, channels, rows, frames), and the probability that each should get."""

    images: Floats
    targets: Floats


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


def make_examples(
    recordings: Sequence[Decisions],
    exact: Detector,
    lean: FeatureSettings,
    maximum_windows: int,
    random: np.random.Generator,
) -> ScoredImages:
    """Images, made by the runtime's own code, and the probability that each should get."""
    excerpts = read_excerpts(recordings, lean.window_s, random)
    with_calls = [excerpt for excerpt in excerpts if excerpt.has_call]
    without_calls = [excerpt for excerpt in excerpts if not excerpt.has_call]
    kinds = [kind for kind in (with_calls, without_calls) if kind]
    cutter_for = lru_cache(maxsize=8)(WindowCutter)

    total = min(maximum_windows, _MAXIMUM_IMAGE_VALUES // math.prod(lean.input_shape))
    images = np.empty((total, *lean.input_shape), np.float32)
    targets = np.empty(total, np.float32)
    count = 0
    with progress(total, " windows", "cutting") as advance:
        # A draw gives several windows, unless they are dead, so this many draws are more than enough.
        for draw in range(total):
            kind = kinds[draw % len(kinds)]
            excerpt = kind[random.integers(len(kind))]
            samples = varied_samples(excerpt, excerpts, lean.window_s, random)
            exact_images, dead = _cut(cutter_for(exact.manifest.features, excerpt.rate_hz), samples)
            lean_images, _ = _cut(cutter_for(lean, excerpt.rate_hz), samples)

            kept = np.flatnonzero(~dead)[: total - count]
            images[count : count + len(kept)] = lean_images[kept]
            targets[count : count + len(kept)] = exact.network(exact_images)[kept]
            count += len(kept)
            advance(len(kept))
            if count == total:
                break
    return ScoredImages(images=images[:count], targets=targets[:count])


def _cut(cutter: WindowCutter, samples: Floats) -> tuple[Floats, Flags]:
    """The image of each window, and whether it is dead."""
    cutter.restart()
    images = []
    dead = []
    for batch in chain(cutter.push(samples), cutter.flush()):
        images.append(batch.images.copy())
        dead.append(batch.dead)
    return np.concatenate(images), np.concatenate(dead)
