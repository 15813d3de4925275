"""Find a model's worst misses and false alarms on the validation audio."""

from dataclasses import dataclass

from eso_edge.report.sounds import Example
from eso_edge_datasets.counting import probabilities_over
from eso_edge_train.stretches import AnnotatedAudio
from eso_edge_train.validation import Validation


@dataclass(frozen=True, kw_only=True)
class Event:
    """A call or a bout, with the highest probability of the windows that touch it."""

    audio: AnnotatedAudio
    start_s: float
    end_s: float
    probability: float

    def as_example(self) -> Example:
        boxes = [box for box in self.audio.non_calls if box.start_s < self.end_s and box.end_s > self.start_s]
        return Example(
            audio=self.audio.recording.audio,
            channel=self.audio.channel,
            name=self.audio.recording.name,
            start_s=self.start_s,
            end_s=self.end_s,
            probability=self.probability,
            other_labels=sorted({label for box in boxes for label in box.labels}),
        )


@dataclass(frozen=True, kw_only=True)
class Outcomes:
    """What a model made of the validation audio. Each list begins with its most extreme case."""

    found: list[Event]
    missed: list[Event]
    false_alarms: list[Event]


def find_outcomes(validation: Validation) -> Outcomes:
    window_s = validation.window_s
    found: list[Event] = []
    missed: list[Event] = []
    false_alarms = []
    for scored, judgement in zip(validation.scored, validation.judgements, strict=True):
        stretch = scored.stretch
        for (start_s, end_s), is_found in zip(stretch.calls.tolist(), judgement.found, strict=True):
            touching = probabilities_over(scored.probabilities, start_s, end_s, window_s)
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
