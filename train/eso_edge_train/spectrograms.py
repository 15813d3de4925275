"""Compute the mel power of stretches of audio with the runtime's own code, and a network's input from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from eso_edge.audio.reader import AudioFile
from eso_edge.core.intake import Intake
from eso_edge.core.row_mean_features import MelPower, take_logarithm
from eso_edge.core.running_level import frame_lead, less_running_level, live_frames
from eso_edge.core.settings import FeatureSettings, Flags, Floats
from eso_edge.errors import EsoEdgeError
from eso_edge_train.stretches import Stretch, by_recording

# Read around a stretch, so that decoders and filters have settled where it starts and ends.
_LEAD_S = 1
_BATCH_S = 8

Indices = NDArray[np.intp]


def network_input(power: Floats, live: Flags, rows: Sequence[int], features: FeatureSettings) -> Floats:
    """From mel power (..., frames, rows) to some of its rows as a network gets them: (..., rows, frames)."""
    log_power = np.ascontiguousarray(power.swapaxes(-1, -2)[..., rows, :])
    take_logarithm(log_power)
    return less_running_level(log_power, live, features)


@dataclass(frozen=True, kw_only=True)
class Spectrogram:
    """The power of a stretch's `seconds_heard` in all mel rows, as (frames, rows). It serves any genes."""

    stretch: Stretch
    power: Floats
    live_seconds: Flags
    """Those that are not silent, broken, or past the damage in a file."""

    def live_frames(self, features: FeatureSettings) -> Flags:
        """Those of the live seconds, but for the silence that fills out a clip's last second."""
        live = live_frames(self.live_seconds, features)
        starts_s = self.stretch.seconds_heard.start + np.arange(len(live)) / features.frames_per_s
        return live & (starts_s < self.stretch.audio.duration_s)

    def network_input(self, features: FeatureSettings) -> Floats:
        return network_input(self.power, self.live_frames(features), features.rows, features)


class SpectrogramReader:
    """Reads stretches, each recording from start to end, and remembers the damage that it met."""

    def __init__(self) -> None:
        self.damage: dict[str, str] = {}
        """By the recording's name."""

    def read(self, stretches: Sequence[Stretch], features: FeatureSettings) -> Iterator[Spectrogram]:
        """One for each stretch, by recording and time."""
        mel_power = MelPower(features, max_frames=_BATCH_S * features.frames_per_s)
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
        wanted = stretch.seconds_heard
        read = range(max(0, wanted.start - _LEAD_S), wanted.stop + _LEAD_S)
        per_s = features.frames_per_s
        power = np.zeros((len(features.rows), len(read) * per_s), np.float32)
        dead_seconds = np.ones(len(read), np.bool_)

        # The samples of frames that straddle two batches wait at the front of the buffer.
        samples = np.zeros(features.n_fft + _BATCH_S * features.rate_hz + intake.overrun, np.float32)
        waiting = frame_lead(features)
        frames_done = 0
        for ready_s in self._ready_seconds(file, stretch, intake, read):
            seconds_done = intake.first_second - read.start
            dead_seconds[seconds_done : seconds_done + ready_s] = intake.take(ready_s, samples[waiting:])
            held = waiting + ready_s * features.rate_hz
            count = (held - features.n_fft) // features.hop + 1
            mel_power.compute(samples, 0, power[:, frames_done : frames_done + count])
            frames_done += count
            waiting = held - count * features.hop
            samples[:waiting] = samples[held - waiting : held]

        first_s = wanted.start - read.start
        stop_s = wanted.stop - read.start
        return Spectrogram(
            stretch=stretch,
            power=np.ascontiguousarray(power[:, first_s * per_s : stop_s * per_s].T),
            live_seconds=~dead_seconds[first_s:stop_s],
        )

    def _ready_seconds(
        self, file: AudioFile, stretch: Stretch, intake: Intake, seconds: range
    ) -> Iterator[int]:
        intake.restart(seconds.start)
        for start_s, end_s in file.padding_s():
            intake.mark_padding(range(round(start_s * file.rate_hz), round(end_s * file.rate_hz)))
        audio = stretch.audio
        filling = range(
            round(audio.duration_s * file.rate_hz), min(audio.whole_s, seconds.stop) * file.rate_hz
        )
        if filling:
            intake.mark_padding(filling)
        try:
            for block in file.blocks(file.rate_hz, seconds.start * file.rate_hz, seconds.stop * file.rate_hz):
                yield from intake.push(block)
            yield from intake.push(np.zeros(len(filling), np.float32))
        except EsoEdgeError as error:
            self.damage.setdefault(stretch.audio.recording.name, str(error))
        yield from intake.flush()
