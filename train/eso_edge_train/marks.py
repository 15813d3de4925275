"""What is known of each kind of sound at each step of a tape.

A network learns the wanted labels, and beside them the other sounds that the annotations name. Telling those
apart teaches it what to listen for, though the bundle keeps none of their scores.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eso_edge_datasets.annotations import Box
from eso_edge_train.stretches import Stretch
from eso_edge_train.tape import RecordedTape

Marks = NDArray[np.int8]
"""One of the values below for each step and kind. Where sounds are mixed, the highest mark holds."""

ABSENT = 0
UNKNOWN = 1
SOMEWHERE = 2
"""At least one of these steps holds the sound, as in a sorted clip."""
PRESENT = 3

_MOST_OTHER_SOUNDS = 64


@dataclass(frozen=True)
class Kinds:
    """The sounds that a network scores, in the order of its outputs."""

    labels: tuple[str, ...]
    other_sounds: tuple[str, ...] = ()

    @staticmethod
    def of(labels: Sequence[str], stretches: Iterable[Stretch]) -> "Kinds":
        """With the other sounds that most recordings have."""
        recordings = dict.fromkeys(stretch.audio for stretch in stretches)
        counts = Counter(
            name for audio in recordings for name in sorted({box.shown_label for box in audio.non_calls})
        )
        return Kinds(tuple(labels), tuple(name for name, _ in counts.most_common(_MOST_OTHER_SOUNDS)))

    def __len__(self) -> int:
        return len(self.labels) + len(self.other_sounds)


def unknown_marks(tape: RecordedTape, kinds: Kinds) -> Marks:
    return np.full((tape.step_count, len(kinds)), UNKNOWN, np.int8)


def annotated_marks(tape: RecordedTape, kinds: Kinds) -> Marks:
    """As the boxes and the verdicts of the tape's recordings have it."""
    marks = unknown_marks(tape, kinds)
    for spectrogram, place in zip(tape.spectrograms, tape.places, strict=True):
        stretch = spectrogram.stretch
        per_s = tape.features.steps_per_s
        first = (stretch.start_s - stretch.seconds_heard.start) * per_s
        if stretch.audio.reviewed_label and stretch.audio.is_rejected:
            # With the audio around it, or the network would learn only to raise its false alarm a step later.
            marks[place, kinds.labels.index(stretch.audio.reviewed_label)] = ABSENT
        _mark(marks[place][first : first + stretch.duration_s * per_s], stretch, kinds, per_s)
    # So that a short crop adds nothing to the marks of the one that it is laid over.
    marks[~tape.live_steps] = ABSENT
    return marks


def _mark(marks: Marks, stretch: Stretch, kinds: Kinds, steps_per_s: int) -> None:
    def raise_to(mark: int, box: Box, kind: int) -> None:
        first = max(0, int((box.start_s - stretch.start_s) * steps_per_s))
        stop = max(first + 1, int(np.ceil((box.end_s - stretch.start_s) * steps_per_s)))
        np.maximum(marks[first:stop, kind], mark, out=marks[first:stop, kind])

    def touching(boxes: Iterable[Box]) -> list[Box]:
        return [box for box in boxes if box.start_s < stretch.stop_s and box.end_s >= stretch.start_s]

    audio = stretch.audio
    if audio.reviewed_label is None:
        marks[:] = ABSENT
    else:
        marks[:, kinds.labels.index(audio.reviewed_label)] = ABSENT
    for box in touching(audio.doubtful):
        raise_to(UNKNOWN, box, kinds.labels.index(box.shown_label))
    for box in touching(audio.calls):
        raise_to(SOMEWHERE if box.whole_clip else PRESENT, box, kinds.labels.index(box.shown_label))
    for box in touching(audio.non_calls):
        if box.shown_label in kinds.other_sounds:
            kind = len(kinds.labels) + kinds.other_sounds.index(box.shown_label)
            raise_to(SOMEWHERE if box.whole_clip else PRESENT, box, kind)
