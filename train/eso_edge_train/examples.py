"""Sort the windows on the tapes by what they can teach: calls, background, other species and busy moments."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eso_edge.core.settings import Doubles, FeatureSettings, Flags
from eso_edge.spans import spans_of
from eso_edge_datasets.windows import NEGATIVE, POSITIVE, label_windows
from eso_edge_train.spectrograms import Frames, Spectrogram, frames_per_s
from eso_edge_train.stretches import Stretch
from eso_edge_train.tape import RecordedTape

# Windows without a call start this many frames apart. Their pace varies, so they need no finer step.
_BACKGROUND_STEP = 8
# Steady noise peaks at about this level over four frames. Louder moments are drawn up to 30 times as often.
_QUIET_PEAK_DB = 9
_BUSY_WEIGHTS = (0.5, 15)
_FRAMES_IN_A_MOMENT = 4
# In the natural logarithm of power, so 8 dB.
_STANDING_OUT = 1.9


class WindowGroups:
    """Groups of windows, such as one for each recording. A group is drawn by the root of its size.

    So a recording in which the species sings throughout does not drown those with one call.
    """

    def __init__(self, groups: Sequence[Frames]) -> None:
        self.groups = [group for group in groups if len(group)]
        self._sizes = np.array([len(group) for group in self.groups], np.intp)
        self._firsts = np.cumsum(self._sizes) - self._sizes
        self._weights_so_far = np.cumsum(np.sqrt(self._sizes))
        self.starts: Frames = np.concatenate([np.empty(0, np.intp), *self.groups])

    def __len__(self) -> int:
        return len(self.groups)

    def draw_groups(self, count: int, random: np.random.Generator) -> Frames:
        return _draw_weighted(self._weights_so_far, count, random)

    def draw_from(self, groups: Frames, random: np.random.Generator) -> Frames:
        return np.asarray(self.starts[self._firsts[groups] + random.integers(self._sizes[groups])])

    def draw(self, count: int, random: np.random.Generator) -> Frames:
        return self.draw_from(self.draw_groups(count, random), random)


class Background:
    """Windows on one tape that hold no call."""

    def __init__(self, tape: RecordedTape, starts: Frames, frames: int) -> None:
        self.tape = tape
        self.starts = starts
        whole_moments = tape.power[: len(tape.power) - len(tape.power) % _FRAMES_IN_A_MOMENT]
        moments = whole_moments.reshape(-1, _FRAMES_IN_A_MOMENT, tape.power.shape[1]).mean(axis=1)
        peaks = moments.max(axis=1)
        first_moments = -(-starts // _FRAMES_IN_A_MOMENT)
        peaks_by_window = sliding_window_view(peaks, max(1, frames // _FRAMES_IN_A_MOMENT - 1))[first_moments]
        loudest_moments = first_moments + peaks_by_window.argmax(axis=1)
        weights = np.clip(10 * np.log10(peaks[loudest_moments]) - _QUIET_PEAK_DB, *_BUSY_WEIGHTS)
        self._weights_so_far = np.cumsum(weights, dtype=np.float64)
        self._loudest_rows = moments.argmax(axis=1)[loudest_moments]

    def draw(self, count: int, random: np.random.Generator) -> Frames:
        return self.starts[random.integers(len(self.starts), size=count)]

    def draw_busy(self, count: int, random: np.random.Generator) -> tuple[Frames, Frames]:
        """Mostly windows in which something is heard, and for each the row in which that is loudest."""
        chosen = _draw_weighted(self._weights_so_far, count, random)
        return self.starts[chosen], self._loudest_rows[chosen]


def _draw_weighted(weights_so_far: Doubles, count: int, random: np.random.Generator) -> Frames:
    return np.asarray(np.searchsorted(weights_so_far, weights_so_far[-1] * random.random(count)))


@dataclass(frozen=True, kw_only=True)
class Examples:
    """The windows that one network may learn from, by the frames at which they start on their tape."""

    tape: RecordedTape
    calls: WindowGroups
    """A group for each stretch with boxes."""
    clips_with_a_call: WindowGroups
    """A group for each sorted clip or confirmed bout, of which only some windows may hold the call."""
    other_sounds: WindowGroups
    """A group for each other label."""
    rejected_bouts: WindowGroups
    backgrounds: list[Background]
    """That of the annotated audio comes first."""
    likely_calls: WindowGroups = field(default_factory=lambda: WindowGroups([]))
    """In unlabelled audio, which has a tape of its own."""
    likely_calls_tape: RecordedTape | None = None

    @property
    def has_calls_and_background(self) -> bool:
        return bool(self.calls or self.clips_with_a_call) and bool(len(self.backgrounds[0].starts))

    def with_background(self, background: Background) -> "Examples":
        if not len(background.starts):
            return self
        return replace(self, backgrounds=[*self.backgrounds, background])

    def with_unlabelled(
        self,
        tape: RecordedTape,
        features: FeatureSettings,
        *,
        is_background: Sequence[Flags],
        is_call: Sequence[Flags],
    ) -> "Examples":
        """For each of the tape's spectrograms, there is a flag for the window at each second."""
        background = []
        calls = []
        for (first, spectrogram), free, calling in zip(
            tape.spectrograms, is_background, is_call, strict=True
        ):
            background.append(first + _windows_within(spectrogram, free, features)[::_BACKGROUND_STEP])
            calls.append(first + _windows_within(spectrogram, calling, features))
        with_calls = replace(self, likely_calls=WindowGroups(calls), likely_calls_tape=tape)
        return with_calls.with_background(Background(tape, WindowGroups(background).starts, features.frames))


def sort_windows(tape: RecordedTape, stretches: Collection[Stretch], features: FeatureSettings) -> Examples:
    """The examples in those of the tape's stretches that are named."""
    calls: list[Frames] = []
    clips: list[Frames] = []
    background = []
    rejected = []
    by_other_label: dict[str, list[Frames]] = defaultdict(list)
    wanted = set(stretches)
    for first, spectrogram in tape.spectrograms:
        stretch = spectrogram.stretch
        if stretch not in wanted:
            continue
        starts = spectrogram.starts(features, step=1)
        starts_s = starts / frames_per_s(features)
        labels = stretch.label_windows(starts_s, features.window_s, spectrogram.is_dead(starts, features))
        (clips if stretch.audio.recording.is_sorted_clip else calls).append(
            first + starts[labels == POSITIVE]
        )

        free = np.flatnonzero(labels == NEGATIVE)[::_BACKGROUND_STEP]
        background.append(first + starts[free])
        if stretch.audio.is_rejected:
            rejected.append(background[-1])
        for label, spans in _other_sounds(stretch).items():
            holds_it = label_windows(starts_s[free], features.window_s, spans) == POSITIVE
            by_other_label[label].append(background[-1][holds_it])
    return Examples(
        tape=tape,
        calls=WindowGroups(calls),
        clips_with_a_call=WindowGroups(clips),
        other_sounds=WindowGroups([np.concatenate(groups) for groups in by_other_label.values()]),
        rejected_bouts=WindowGroups(rejected),
        backgrounds=[Background(tape, WindowGroups(background).starts, features.frames)],
    )


def _other_sounds(stretch: Stretch) -> dict[str, Doubles]:
    boxes_by_label = defaultdict(list)
    for box in stretch.audio.non_calls:
        if box.start_s < stretch.stop_s and box.end_s >= stretch.start_s:
            boxes_by_label[box.shown_label].append(box)
    return {label: stretch.touching(spans_of(boxes)) for label, boxes in boxes_by_label.items()}


def _windows_within(spectrogram: Spectrogram, flags: Flags, features: FeatureSettings) -> Frames:
    """The live windows that start at a flagged second, or between two of them."""
    starts = spectrogram.starts(features, step=1)
    per_s = frames_per_s(features)
    is_within = flags[starts // per_s] & flags[-(-starts // per_s)]
    return np.asarray(starts[is_within & ~spectrogram.is_dead(starts, features)])


def where_calls_stand_out(tape: RecordedTape, features: FeatureSettings) -> Doubles:
    """For each row, how much of the calls' sound it has, beyond what it has without them.

    Each stretch has one vote, so a loud neighbour in one of them cannot draw the band to itself.
    """
    per_s = frames_per_s(features)
    during_calls = []
    between_calls = []
    for first, spectrogram in tape.spectrograms:
        excess = np.maximum(np.log(spectrogram.power) - _STANDING_OUT, 0) ** 2
        is_live = np.repeat(~spectrogram.dead_seconds, per_s)[: len(excess)]
        in_a_call = tape.in_a_call[first : first + len(excess)]
        during, between = excess[in_a_call & is_live], excess[~in_a_call & is_live]
        has_room = len(between) > per_s // 2
        if has_room:
            between_calls.append(between.mean(axis=0))
        if len(during):
            during_calls.append((during.mean(axis=0), between_calls[-1] if has_room else None))

    usual = np.median(between_calls, axis=0) if between_calls else 0
    votes = np.zeros(features.n_mels)
    for with_calls, without_calls in during_calls:
        gained = np.maximum(with_calls - (usual if without_calls is None else without_calls), 0)
        votes += np.sqrt(gained / max(gained.sum(), 1e-9))
    return votes
