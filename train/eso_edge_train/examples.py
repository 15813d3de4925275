"""Sort the steps of a tape by what they can teach: calls, other sounds, background and rejected bouts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eso_edge.core.settings import Doubles, Floats
from eso_edge_train.marks import ABSENT, SOMEWHERE, UNKNOWN, Kinds, Marks
from eso_edge_train.spectrograms import Indices, Spectrogram
from eso_edge_train.stretches import Stretch
from eso_edge_train.tape import RecordedTape

# Steady noise peaks at about this level over a step. Louder steps are drawn up to 30 times as often.
_QUIET_PEAK_DB = 6
_BUSY_WEIGHTS = (0.5, 15)
# In the natural logarithm of power, so 8 dB.
_STANDING_OUT = 1.9
# A step of a sorted clip may hold its call if its log odds are this close to the clip's highest.
_NEAR_THE_BEST = 2.0


class WeightedSteps:
    """Steps of a tape, to draw from."""

    def __init__(self, steps: Indices, weights: Doubles | Floats | float = 1.0) -> None:
        self.steps = steps
        self._weights_so_far = np.cumsum(np.broadcast_to(weights, len(steps)), dtype=np.float64)

    @staticmethod
    def in_groups(groups: Sequence[Indices]) -> "WeightedSteps":
        """Each group is drawn by the root of its size.

        So a recording in which the species sings throughout does not drown those with one call.
        """
        sizes = np.array([len(group) for group in groups], np.intp)
        return WeightedSteps(np.concatenate([np.empty(0, np.intp), *groups]), np.repeat(sizes, sizes) ** -0.5)

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def total_weight(self) -> float:
        return float(self._weights_so_far[-1]) if len(self) else 0.0

    def draw(self, count: int, random: np.random.Generator) -> Indices:
        return self.steps[np.searchsorted(self._weights_so_far, self.total_weight * random.random(count))]


@dataclass(frozen=True, kw_only=True)
class Source:
    """The parts of one tape that a network may learn from."""

    tape: RecordedTape
    kinds: Kinds
    marks: Marks
    recordings: list[int]
    """Their places in the tape's lists."""
    may_hide_calls: bool = False
    """Whether its background is only presumed to lack the species."""

    @staticmethod
    def of(tape: RecordedTape, kinds: Kinds, marks: Marks) -> "Source":
        return Source(tape=tape, kinds=kinds, marks=marks, recordings=list(range(len(tape.places))))

    def only(self, stretches: Collection[Stretch]) -> "Source":
        wanted = set(stretches)
        spectrograms = self.tape.spectrograms
        return replace(
            self, recordings=[each for each in self.recordings if spectrograms[each].stretch in wanted]
        )

    @property
    def spectrograms(self) -> list[Spectrogram]:
        return [self.tape.spectrograms[each] for each in self.recordings]

    @cached_property
    def by_kind(self) -> list[WeightedSteps]:
        """The steps that hold each kind of sound, or may."""
        groups: list[list[Indices]] = [[] for _ in range(len(self.kinds))]
        for place in self._places:
            is_marked = self.marks[place] >= SOMEWHERE
            for kind in np.flatnonzero(is_marked.any(axis=0)):
                groups[kind].append(place.start + np.flatnonzero(is_marked[:, kind]))
        return [WeightedSteps.in_groups(of_kind) for of_kind in groups]

    @cached_property
    def background(self) -> WeightedSteps:
        """The steps that are known to lack some label, and not known to hold any."""
        return WeightedSteps(np.concatenate([np.empty(0, np.intp), *map(self._free_steps, self._places)]))

    @cached_property
    def quiet(self) -> WeightedSteps:
        """The background, mostly from recordings in which nothing is marked."""
        is_marked = np.zeros(self.tape.step_count, np.bool_)
        for place in self._places:
            is_marked[place] = (self.marks[place] >= SOMEWHERE).any()
        return WeightedSteps(self.background.steps, np.where(is_marked[self.background.steps], 0.05, 1))

    @cached_property
    def busy(self) -> WeightedSteps:
        """The background, mostly where something is heard."""
        if self.may_hide_calls:
            # Its loud moments may be just the calls, and a network would learn to ignore those.
            return self.background
        peaks_db = 10 * np.log10(self.tape.step_peaks[self.background.steps])
        return WeightedSteps(self.background.steps, np.clip(peaks_db - _QUIET_PEAK_DB, *_BUSY_WEIGHTS))

    @cached_property
    def rejected(self) -> WeightedSteps:
        stretches = (each.stretch for each in self.spectrograms)
        places = [
            place for place, each in zip(self._places, stretches, strict=True) if each.audio.is_rejected
        ]
        return WeightedSteps.in_groups([self._free_steps(place) for place in places])

    @property
    def sorted_clips(self) -> list[int]:
        """The recordings that hold a label somewhere."""
        label_count = len(self.kinds.labels)
        places = self.tape.places
        return [
            each for each in self.recordings if (self.marks[places[each], :label_count] == SOMEWHERE).any()
        ]

    def with_calls_located(self, clips: Sequence[int], logits: Sequence[Floats]) -> "Source":
        """Most of a sorted clip may lack its call, so only the steps that score highest stay marked.

        `logits` are (steps, labels) for each of the clips.
        """
        marks = self.marks.copy()
        for clip, of_clip in zip(clips, logits, strict=True):
            of_labels = marks[self.tape.places[clip], : len(self.kinds.labels)]
            candidates = np.where(of_labels == SOMEWHERE, of_clip, -np.inf)
            of_labels[(of_labels == SOMEWHERE) & (of_clip < candidates.max(axis=0) - _NEAR_THE_BEST)] = (
                UNKNOWN
            )
        return replace(self, marks=marks)

    @property
    def _places(self) -> list[slice]:
        return [self.tape.places[each] for each in self.recordings]

    def _free_steps(self, place: slice) -> Indices:
        of_labels = self.marks[place, : len(self.kinds.labels)]
        is_free = (of_labels.min(axis=1) == ABSENT) & (of_labels.max(axis=1) <= UNKNOWN)
        return np.asarray(place.start + np.flatnonzero(is_free & self.tape.live_steps[place]))


@dataclass(frozen=True, kw_only=True)
class Examples:
    """All that one network learns from."""

    annotated: Source
    scanned: Source | None = None
    """Of hours of annotated audio without calls, the pieces that most resemble them."""
    unlabelled: Source | None = None

    @property
    def backgrounds(self) -> list[Source]:
        return [
            source
            for source in (self.annotated, self.scanned, self.unlabelled)
            if source and source.background
        ]

    @property
    def has_calls_and_background(self) -> bool:
        return any(self.annotated.by_kind[: len(self.annotated.kinds.labels)]) and bool(self.backgrounds)


def where_calls_stand_out(source: Source) -> Doubles:
    """For each label and row, the share of the calls' sound that the row has, beyond what it has without.

    Each stretch has one vote, so a loud neighbour in one of them cannot draw the band to itself.
    """
    tape = source.tape
    label_count = len(source.kinds.labels)
    gains: list[list[tuple[Floats, Floats | None]]] = [[] for _ in range(label_count)]
    backgrounds = []
    for recording in source.recordings:
        place = tape.places[recording]
        by_frame = np.maximum(np.log(tape.spectrograms[recording].power) - _STANDING_OUT, 0) ** 2
        excess = by_frame.reshape(-1, tape.frames_per_step, by_frame.shape[1]).mean(axis=1)
        in_a_call = source.marks[place, :label_count] >= SOMEWHERE
        between = excess[~in_a_call.any(axis=1) & tape.live_steps[place]]
        without_calls = None
        if len(between) > tape.features.steps_per_s // 2:
            without_calls = between.mean(axis=0)
            backgrounds.append(without_calls)
        for label in np.flatnonzero(in_a_call.any(axis=0)).tolist():
            gains[label].append((excess[in_a_call[:, label]].mean(axis=0), without_calls))

    usual = np.median(backgrounds, axis=0) if backgrounds else 0
    votes = np.zeros((label_count, tape.features.n_mels))
    for label, of_label in enumerate(gains):
        for with_calls, without_calls in of_label:
            gained = np.maximum(with_calls - (usual if without_calls is None else without_calls), 0)
            votes[label] += np.sqrt(gained / max(gained.sum(), 1e-9))
    return np.asarray(votes**2 / np.maximum((votes**2).sum(axis=1, keepdims=True), 1e-9))
