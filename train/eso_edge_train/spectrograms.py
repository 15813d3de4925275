"""Compute the mel power of stretches of audio with the runtime's own code, and cut windows from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from eso_edge.audio.reader import AudioFile
from eso_edge.core.intake import Intake
from eso_edge.core.row_mean_features import MelPower, subtract_row_means, take_logarithm
from eso_edge.core.settings import FeatureSettings, Flags, Floats
from eso_edge.errors import EsoEdgeError
from eso_edge_train.stretches import Stretch, by_recording

# Read around a stretch, so that decoders and filters have settled where it starts and ends.
_LEAD_S = 1
_BATCH_S = 8

Frames = NDArray[np.intp]


def frames_per_s(features: FeatureSettings) -> int:
    return features.rate_hz // features.hop


def to_images(power: Floats, rows: Frames) -> Floats:
    """The CNN's input for these rows of windows of mel power, which are (windows, frames, rows)."""
    images = np.ascontiguousarray(power.transpose(0, 2, 1)[:, rows])
    take_logarithm(images)
    subtract_row_means(images, out=images)
    return images[:, None]


@dataclass(frozen=True, kw_only=True)
class Spectrogram:
    """The power of one stretch in all mel rows, as (frames, rows). It serves any window and genes."""

    stretch: Stretch
    power: Floats
    dead_seconds: Flags
    """Silent, broken, or past the damage in a file."""

    @property
    def longest_live_s(self) -> int:
        dead = np.flatnonzero(np.concatenate([[True], self.dead_seconds, [True]]))
        return int(np.diff(dead).max()) - 1

    def starts(self, features: FeatureSettings, step: int) -> Frames:
        """The first frames of its windows, `step` frames apart."""
        last_start_s = self.stretch.duration_s - features.window_s
        return np.arange(0, last_start_s * frames_per_s(features) + 1, step)

    def is_dead(self, starts: Frames, features: FeatureSettings) -> Flags:
        """For each window, whether any of its audio is dead."""
        first_s = starts // frames_per_s(features)
        stop_s = -(-starts // frames_per_s(features)) + features.window_s
        dead_before = np.append(0, np.cumsum(self.dead_seconds))
        return np.asarray(dead_before[stop_s] > dead_before[first_s])

    def images(self, starts: Frames, features: FeatureSettings) -> Floats:
        return to_images(self.power[starts[:, None] + np.arange(features.frames)], np.array(features.rows))


class SpectrogramReader:
    """Reads stretches, each recording from start to end, and remembers the damage that it met."""

    def __init__(self) -> None:
        self.damage: dict[str, str] = {}
        """By the recording's name."""

    def read(self, stretches: Sequence[Stretch], features: FeatureSettings) -> Iterator[Spectrogram]:
        """One for each stretch, by recording and time."""
        mel_power = MelPower(features, max_frames=_BATCH_S * frames_per_s(features))
        intake_for = lru_cache(maxsize=4)(Intake)
        for group in by_recording(stretches):
            with group[0].audio.open() as file:
                intake = intake_for(features, file.rate_hz, file.bits, _BATCH_S)
                for stretch in group:
                    yield self._read_stretch(file, stretch, features, intake, mel_power)

    def _read_stretch(
        self,
        file: AudioFile,
        stretch: Stretch,
        features: FeatureSettings,
        intake: Intake,
        mel_power: MelPower,
    ) -> Spectrogram:
        first_s = max(0, stretch.start_s - _LEAD_S)
        stop_s = stretch.stop_s + _LEAD_S
        per_s = frames_per_s(features)
        power = np.zeros((len(features.rows), (stop_s - first_s) * per_s), np.float32)
        dead_seconds = np.ones(stop_s - first_s, np.bool_)

        # The samples of frames that straddle two batches wait at the front of the buffer.
        samples = np.empty(features.n_fft + _BATCH_S * features.rate_hz + intake.overrun, np.float32)
        waiting = 0
        frames_done = 0
        for ready_s in self._ready_seconds(file, stretch, intake, range(first_s, stop_s)):
            seconds_done = intake.first_second - first_s
            dead_seconds[seconds_done : seconds_done + ready_s] = intake.take(ready_s, samples[waiting:])
            held = waiting + ready_s * features.rate_hz
            count = (held - features.n_fft) // features.hop + 1
            mel_power.compute(samples, 0, power[:, frames_done : frames_done + count])
            frames_done += count
            waiting = held - count * features.hop
            samples[:waiting] = samples[held - waiting : held]

        lead_s = stretch.start_s - first_s
        frame_count = (stretch.duration_s - features.window_s) * per_s + features.frames
        return Spectrogram(
            stretch=stretch,
            power=np.ascontiguousarray(power[:, lead_s * per_s : lead_s * per_s + frame_count].T),
            dead_seconds=dead_seconds[lead_s : lead_s + stretch.duration_s],
        )

    def _ready_seconds(
        self, file: AudioFile, stretch: Stretch, intake: Intake, seconds: range
    ) -> Iterator[int]:
        intake.restart(seconds.start)
        for start_s, end_s in file.padding_s():
            intake.mark_padding(range(round(start_s * file.rate_hz), round(end_s * file.rate_hz)))
        try:
            for block in file.blocks(file.rate_hz, seconds.start * file.rate_hz, seconds.stop * file.rate_hz):
                yield from intake.push(block)
        except EsoEdgeError as error:
            self.damage.setdefault(stretch.audio.recording.name, str(error))
        yield from intake.flush()
