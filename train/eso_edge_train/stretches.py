"""Annotated recordings as training sees them: stretches of audio in which every call is known."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from eso_edge.audio.identity import file_checksum
from eso_edge.audio.reader import AudioFile
from eso_edge.core.settings import Doubles, Flags
from eso_edge.spans import SpanSet, spans_of
from eso_edge_datasets.annotations import Box
from eso_edge_datasets.recordings import Recording, refuse_late_boxes
from eso_edge_datasets.windows import label_windows

_REVIEWED_CONTEXT_S = 1
# An encoder or an editor may leave a clip this much longer than the whole seconds that were meant.
_SPARE_END_S = 0.1


@dataclass(frozen=True, kw_only=True, eq=False)
class AnnotatedAudio:
    """A recording that opens, with the calls in it. Each call and doubtful box has one label: its own."""

    recording: Recording
    channel: int | None
    rate_hz: int
    duration_s: float
    calls: list[Box]
    doubtful: Sequence[Box] = ()
    """Boxes that may be calls, and so are learned neither as calls nor as background."""
    non_calls: Sequence[Box] = ()
    """Boxes of other species and rejected ones, which make hard negatives."""
    notices: Sequence[str] = ()
    checksum: str = ""
    """The same for every copy of the recording, in any lossless format."""
    is_clip_of_call: bool = False
    reviewed_seconds: range | None = None
    """If it stands for one reviewed bout, the only part of the file of which anything is known."""
    reviewed_label: str | None = None
    """If it stands for one reviewed bout, the only label of which anything is known."""

    @property
    def whole_s(self) -> int:
        """The seconds to learn from. A clip's call may lie at its very end, so its last second is kept."""
        if self.is_clip_of_call:
            return math.ceil(self.duration_s - _SPARE_END_S)
        return int(self.duration_s)

    @property
    def identity(self) -> str:
        return self.checksum or self.recording.name

    @property
    def is_reviewed(self) -> bool:
        return self.reviewed_seconds is not None

    @property
    def is_rejected(self) -> bool:
        return self.is_reviewed and not self.calls

    @cached_property
    def call_spans(self) -> Doubles:
        return spans_of(self.calls)

    @cached_property
    def doubtful_spans(self) -> Doubles:
        return spans_of(self.doubtful)

    def with_only(self, labels: Collection[str]) -> "AnnotatedAudio":
        """The recording as these labels see it, to which the others' calls are other sounds."""
        return replace(
            self,
            calls=[box for box in self.calls if box.shown_label in labels],
            doubtful=[box for box in self.doubtful if box.shown_label in labels],
            non_calls=[*self.non_calls, *(box for box in self.calls if box.shown_label not in labels)],
        )

    def for_label(self, label: str) -> "AnnotatedAudio":
        """As `with_only`, and the same object each time."""
        if label not in self._by_label:
            self._by_label[label] = self.with_only([label])
        return self._by_label[label]

    @cached_property
    def _by_label(self) -> dict[str, "AnnotatedAudio"]:
        return {}

    def open(self) -> AudioFile:
        return AudioFile(self.recording.audio, self.channel)


@dataclass(frozen=True)
class Stretch:
    """Whole seconds of a recording. Whatever in them is neither a call nor doubtful is background."""

    audio: AnnotatedAudio
    start_s: int
    stop_s: int

    @property
    def duration_s(self) -> int:
        return self.stop_s - self.start_s

    @property
    def seconds(self) -> range:
        return range(self.start_s, self.stop_s)

    @property
    def seconds_heard(self) -> range:
        """A reviewed bout may be a second long, so it is heard with some of the audio around it."""
        context_s = _REVIEWED_CONTEXT_S if self.audio.is_reviewed else 0
        return range(max(0, self.start_s - context_s), min(self.stop_s + context_s, self.audio.whole_s))

    def tells_of(self, label: str) -> bool:
        return self.audio.reviewed_label in (None, label)

    def for_label(self, label: str) -> "Stretch":
        return replace(self, audio=self.audio.for_label(label))

    @cached_property
    def touching_calls(self) -> Doubles:
        """The calls that reach into it, in seconds from its start."""
        return self.touching(self.audio.call_spans)

    @cached_property
    def touching_doubtful(self) -> Doubles:
        return self.touching(self.audio.doubtful_spans)

    @cached_property
    def calls(self) -> Doubles:
        """The calls that count as its own, and as no other stretch's: those whose middle it holds."""
        return np.asarray(self.touching_calls[self._is_own_call])

    @cached_property
    def not_counted(self) -> Doubles:
        """Where a bout is neither a hit nor a false alarm: on doubtful boxes and its neighbours' calls."""
        return np.concatenate([self.touching_doubtful, self.touching_calls[~self._is_own_call]])

    @property
    def _is_own_call(self) -> Flags:
        last_middle_s = self.audio.whole_s - self.start_s - 0.5
        middles_s = np.minimum(self.touching_calls.mean(axis=1), last_middle_s)
        return np.asarray((middles_s >= 0) & (middles_s < self.duration_s))

    def touching(self, spans: Doubles) -> Doubles:
        """Those of the recording's spans that reach into it, in seconds from its start."""
        spans = spans - self.start_s
        return np.asarray(spans[(spans[:, 1] >= 0) & (spans[:, 0] < self.duration_s)])

    def label_windows(
        self, starts_s: NDArray[np.number], window_s: int, dead: Flags | None = None
    ) -> NDArray[np.int8]:
        """For windows that start this many seconds into it."""
        return label_windows(starts_s, window_s, self.touching_calls, dead, self.touching_doubtful)

    def outside(self, seconds: Iterable[range]) -> list["Stretch"]:
        """Its parts that these leave free. A clip or a bout is labelled as a whole, so it is never cut."""
        parts = SpanSet.of_ranges([self.seconds]).without(SpanSet.of_ranges(seconds)).ranges()
        if self.audio.recording.is_sorted_clip and parts != [self.seconds]:
            return []
        return [Stretch(self.audio, part.start, part.stop) for part in parts]

    def pieces(self, piece_s: int, window_s: int) -> list["Stretch"]:
        """Parts in each of which `piece_s` seconds of windows start. They overlap, so none is lost."""
        last_start_s = self.stop_s - window_s
        if last_start_s < self.start_s:
            return []
        starts_s = range(self.start_s, max(last_start_s, self.start_s + 1), piece_s)
        return [
            Stretch(self.audio, start, min(start + piece_s + window_s, self.stop_s)) for start in starts_s
        ]


def whole(audio: AnnotatedAudio) -> Stretch:
    """All that is known of it."""
    if audio.reviewed_seconds is not None:
        return Stretch(audio, audio.reviewed_seconds.start, audio.reviewed_seconds.stop)
    return Stretch(audio, 0, audio.whole_s)


def for_label(stretches: Iterable[Stretch], label: str) -> list[Stretch]:
    """Those that tell of a label, as it sees them."""
    return [stretch.for_label(label) for stretch in stretches if stretch.tells_of(label)]


def total_s(stretches: Iterable[Stretch]) -> int:
    return sum(stretch.duration_s for stretch in stretches)


def count_calls(stretches: Iterable[Stretch]) -> int:
    return sum(len(stretch.calls) for stretch in stretches)


def by_recording(stretches: Iterable[Stretch]) -> Iterator[list[Stretch]]:
    """Each recording's stretches, in order of time."""
    ordered = sorted(stretches, key=lambda stretch: (stretch.audio.recording.name, stretch.start_s))
    for _, group in groupby(ordered, key=lambda stretch: stretch.audio):
        yield list(group)


def joined(stretches: Iterable[Stretch]) -> list[Stretch]:
    """The same audio, each second of it once: stretches that meet or overlap become one."""
    merged: list[Stretch] = []
    for first, *others in by_recording(stretches):
        merged.append(first)
        for stretch in others:
            if stretch.start_s <= merged[-1].stop_s:
                merged[-1] = replace(merged[-1], stop_s=max(merged[-1].stop_s, stretch.stop_s))
            else:
                merged.append(stretch)
    return merged


def without(stretches: Iterable[Stretch], removed: Iterable[Stretch], window_s: int) -> list[Stretch]:
    """What is left of the stretches, in any copy of their recordings, as far as it still holds a window."""
    removed_seconds: dict[str, list[range]] = defaultdict(list)
    for stretch in removed:
        removed_seconds[stretch.audio.identity].append(stretch.seconds)
    parts = [
        part for stretch in stretches for part in stretch.outside(removed_seconds[stretch.audio.identity])
    ]
    return [part for part in parts if part.duration_s >= window_s]


def sample(stretches: Sequence[Stretch], maximum_s: float, random: np.random.Generator) -> list[Stretch]:
    """A random choice of these stretches that lasts about `maximum_s`, or all if they are shorter."""
    chosen = []
    chosen_s = 0
    for index in random.permutation(len(stretches)):
        if chosen_s >= maximum_s:
            break
        chosen.append(stretches[index])
        chosen_s += stretches[index].duration_s
    return chosen


def open_recording(recording: Recording, calls: list[Box], channel: int | None) -> AnnotatedAudio:
    """Raises `EsoEdgeError` if it is not audio, or if its annotations cannot be its own."""
    with AudioFile(recording.audio, channel) as file:
        frames = file.true_frames()
        if frames is None:
            frames = sum(len(block) for block in file.blocks(file.rate_hz))
    duration_s = frames / file.rate_hz
    refuse_late_boxes(recording, duration_s)
    return AnnotatedAudio(
        recording=recording,
        channel=channel,
        rate_hz=file.rate_hz,
        duration_s=duration_s,
        calls=calls,
        is_clip_of_call=recording.is_sorted_clip and bool(calls),
        notices=file.notices,
        checksum=file_checksum(recording.audio) or recording.name,
    )
