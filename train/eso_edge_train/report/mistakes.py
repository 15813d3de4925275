"""Find a model's worst misses and false alarms on the validation audio, and cut out their sound."""

import math
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from eso_edge.audio.riff import wav_header
from eso_edge.core.intake import mix_to_mono
from eso_edge.core.settings import Floats
from eso_edge.errors import EsoEdgeError
from eso_edge_train.stretches import AnnotatedAudio
from eso_edge_train.validation import ValidatedModel

_CONTEXT_S = 1
_LONGEST_SOUND_S = 6
# Browsers play nothing faster, and people hear nothing higher. Faster audio is played slowed.
_HIGHEST_PLAYED_RATE_HZ = 96_000
_SLOWED_BY = 10


@dataclass(frozen=True, kw_only=True)
class Event:
    """A call or a bout, with the highest probability of the windows that touch it."""

    audio: AnnotatedAudio
    start_s: float
    end_s: float
    probability: float

    @property
    def other_labels(self) -> list[str]:
        """The labels of the other boxes that it overlaps."""
        boxes = [
            box
            for box in self.audio.recording.boxes
            if box.start_s < self.end_s and box.end_s > self.start_s and box not in self.audio.calls
        ]
        return sorted({label for box in boxes for label in box.labels})


@dataclass(frozen=True, kw_only=True)
class Outcomes:
    """What a model made of the validation audio. Each list begins with its most extreme case."""

    found: list[Event]
    missed: list[Event]
    false_alarms: list[Event]


def find_outcomes(model: ValidatedModel) -> Outcomes:
    window_s = model.features.window_s
    found: list[Event] = []
    missed: list[Event] = []
    false_alarms = []
    for scored, judgement in zip(model.scored, model.judgements, strict=True):
        stretch = scored.stretch
        for (start_s, end_s), is_found in zip(stretch.calls.tolist(), judgement.found, strict=True):
            touching = scored.probabilities[max(0, math.floor(start_s) - window_s + 1) : math.ceil(end_s)]
            call = Event(
                audio=stretch.audio,
                start_s=stretch.start_s + start_s,
                end_s=stretch.start_s + end_s,
                probability=float(touching.max(initial=0)),
            )
            if is_found:
                found.append(call)
            else:
                missed.append(call)
        for bout in judgement.false_alarms:
            false_alarms.append(
                Event(
                    audio=stretch.audio,
                    start_s=stretch.start_s + bout.start_s,
                    end_s=stretch.start_s + bout.end_s,
                    probability=bout.max_probability,
                )
            )
    return Outcomes(
        found=sorted(found, key=lambda event: -event.probability),
        missed=sorted(missed, key=lambda event: event.probability),
        false_alarms=sorted(false_alarms, key=lambda event: -event.probability),
    )


@dataclass(frozen=True, kw_only=True)
class Sound:
    """The audio around an event, in mono."""

    samples: Floats
    rate_hz: int
    start_s: float

    @property
    def slowed_by(self) -> int:
        return _SLOWED_BY if self.rate_hz > _HIGHEST_PLAYED_RATE_HZ else 1

    def data_uri(self) -> str:
        """A WAV file for the `src` of an `<audio>`, made loud enough to hear."""
        peak = float(np.abs(self.samples).max(initial=1e-9))
        content = np.rint(self.samples * (30_000 / peak)).astype("<i2").tobytes()
        header = wav_header(self.rate_hz // self.slowed_by, 1, 2, len(content))
        return f"data:audio/wav;base64,{b64encode(header + content).decode()}"


def read_sound(event: Event) -> Sound:
    start_s = max(0, event.start_s - _CONTEXT_S)
    stop_s = min(event.end_s + _CONTEXT_S, start_s + _LONGEST_SOUND_S, event.audio.duration_s)
    rate_hz = event.audio.rate_hz
    first = int(start_s * rate_hz)
    samples = np.zeros(int(stop_s * rate_hz) - first, np.float32)
    filled = 0
    # Damage has been reported already, and is left silent here.
    with event.audio.open() as file, suppress(EsoEdgeError):
        for block in file.blocks(rate_hz, first, first + len(samples)):
            mix_to_mono(block, samples[filled : filled + len(block)])
            filled += len(block)
    samples = np.nan_to_num(samples, posinf=0, neginf=0)
    return Sound(samples=samples - samples.mean(), rate_hz=rate_hz, start_s=start_s)
