"""Score only the windows that can matter to a bout.

A bout needs `min_windows` positive windows in a row, so it cannot hide between two negative windows that
lie that far apart. Only *probes* are scored at first, and then each window beside a positive one, until
every run has its two ends. With `min_windows` 3:

    window    0  1  2  3  4  5  6  7  8  9  10 11 12
    probes    -        -        +        -        -
    then                     -     +
    then                              +
    skipped      .  .     .                 .  .

The bouts are exactly those of scoring every window. A recording's first and last windows are probes too,
so that a run which goes on in another piece of the recording is scored whole.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from eso_edge.core.settings import BoutRules, FeatureSettings, Flags, Floats
from eso_edge.core.windows import HeldWindows, ScoredWindows

Backend = Callable[[Floats], Floats]
"""From images (windows, channels, rows, frames) to each window's presence probability."""

# Any stride up to `min_windows` is exact. A longer one than this saves little, and holds more audio.
_MAX_STRIDE = 5
# Running a CNN of the paper's size on a window takes about as long as computing this many frames.
_FRAMES_PER_CNN_RUN = 20


def stride_for(rules: BoutRules) -> int:
    """The longest distance from one probe to the next, in windows."""
    return min(rules.min_windows, _MAX_STRIDE)


class WindowScorer:
    """Scores a recording's complete windows, with probes at most `stride` apart. A stride of 1 skips none."""

    lag_s = 0
    """A window needs no seconds after its own."""

    def __init__(
        self, settings: FeatureSettings, backend: Backend, batch_s: int, threshold: float, stride: int
    ) -> None:
        cutter = HeldWindows(settings, batch_s, stride)
        self._cutter = cutter
        self._window_s = settings.window_s
        self._backend = backend
        self._threshold = threshold
        self._stride = stride
        self._frames_per_window = settings.frames
        # Closer probes can be cheaper, where they share frames.
        self._cheapest_stride = min(
            range(1, stride + 1),
            key=lambda step_s: (cutter.new_frames(step_s) + _FRAMES_PER_CNN_RUN) / step_s,
        )
        self.restart(0)

    def restart(self, first_second: int) -> None:
        self._cutter.restart(first_second)
        # A run may have begun before the first window.
        self._follows_positive = True
        self._all_images_are_cheaper = self._stride == 1

    def take_in(self, samples: Floats, dead: Flags) -> None:
        self._cutter.take_in(samples, dead)

    @property
    def next_score_s(self) -> int:
        """How far the whole seconds must reach before another window is scored."""
        return self._cutter.first_second + self._next_probe + self._window_s

    @property
    def _next_probe(self) -> int:
        """The window by which another must be scored, counted from the cutter's oldest."""
        return 0 if self._follows_positive else self._stride - 1

    @property
    def prefers_more_windows(self) -> bool:
        """Whether to wait for another batch of audio, so that the probes alone fill a batch of images."""
        if self._all_images_are_cheaper:
            return False
        batch_s = self._cutter.batch_s
        return self._cutter.complete_count + batch_s <= self._cheapest_stride * batch_s

    def score(self, has_ended: bool) -> list[ScoredWindows]:
        """Decide the windows of the model's one label up to the last probe. The rest wait."""
        return [self._score(has_ended)]

    def _score(self, has_ended: bool) -> ScoredWindows:
        cutter = self._cutter
        count = cutter.complete_count
        if count == 0 or (count <= self._next_probe and not has_ended):
            return ScoredWindows(cutter.first_second, np.empty(0, np.float32), np.empty(0, np.bool_))
        # Live audio comes a few windows at a time. Its cost is in waking up, so its probes stay far apart.
        is_live = count <= self._stride and not has_ended
        stride = self._stride if is_live else self._cheapest_stride
        first_probe = 0 if self._follows_positive else stride - 1
        probes = range(first_probe, count, stride)
        if self._all_images_are_cheaper:
            return self._score_from_all_images(probes)
        return self._score_from_chosen_images(probes, has_ended)

    def _score_from_all_images(self, probes: range) -> ScoredWindows:
        batch = self._cutter.cut_all()
        if self._stride == 1:
            probabilities = self._backend(batch.images)
            probabilities[batch.dead] = 0
            return ScoredWindows(batch.first_second, probabilities, batch.dead)

        def score_windows(windows: Sequence[int]) -> None:
            probabilities[windows] = self._backend(batch.images[windows])

        probabilities = _unscored(batch.dead)
        self._probe(_with_last(probes), probabilities, score_windows)
        return ScoredWindows(batch.first_second, probabilities, batch.dead)

    def _score_from_chosen_images(self, probes: range, has_ended: bool) -> ScoredWindows:
        cutter = self._cutter
        first_second = cutter.first_second
        dead = cutter.dead_windows()
        probabilities = _unscored(dead)

        def score_windows(windows: Sequence[int]) -> None:
            for some, images, has_no_range in cutter.images_of(windows):
                probabilities[some] = np.where(has_no_range, 0, self._backend(images))
                dead[some] = has_no_range

        decided_count = self._probe(_with_last(probes) if has_ended else probes, probabilities, score_windows)
        cutter.drop(decided_count)
        return ScoredWindows(first_second, probabilities[:decided_count], dead[:decided_count])

    def _probe(
        self, probes: Sequence[int], probabilities: Floats, score_windows: Callable[[Sequence[int]], None]
    ) -> int:
        """Score the probes, and then around the positive ones. Give the number of windows now decided."""
        # A range is passed on as it is, since evenly spaced windows are cheaper.
        live_probes = [probe for probe in probes if probabilities[probe] != 0]
        if len(live_probes) == len(probes):
            score_windows(probes)
        elif live_probes:
            score_windows(live_probes)

        neighbour_count = 0
        while neighbours := self._unscored_beside_positive(probabilities):
            score_windows(neighbours)
            neighbour_count += len(neighbours)

        is_positive = self._are_positive(probabilities)
        last_decided = probes[-1]
        while is_positive[last_decided] and last_decided + 1 < len(probabilities):
            last_decided += 1
        decided_count = last_decided + 1
        self._follows_positive = bool(is_positive[last_decided])

        # Calls come in spells, so these windows are the best guide to the next.
        probe_frames = len(probes) * self._cutter.new_frames(self._cheapest_stride)
        chosen_frames = probe_frames + neighbour_count * self._frames_per_window
        self._all_images_are_cheaper = chosen_frames >= decided_count * self._cutter.new_frames(step_s=1)
        return decided_count

    def _are_positive(self, probabilities: Floats) -> Flags:
        """In float64, as the bout rules compare."""
        return probabilities.astype(np.float64) > self._threshold

    def _unscored_beside_positive(self, probabilities: Floats) -> list[int]:
        positives = np.flatnonzero(self._are_positive(probabilities)).tolist()
        beside = {window + side for window in positives for side in (-1, 1)}
        return [
            window
            for window in sorted(beside)
            if 0 <= window < len(probabilities) and math.isnan(probabilities[window])
        ]


def _with_last(probes: range) -> Sequence[int]:
    """The probes, and the last of the windows that they run through."""
    last = probes.stop - 1
    return probes if last in probes else [*probes, last]


def _unscored(dead: Flags) -> Floats:
    """NaN for each window, but 0 for a dead one, which needs no score."""
    return np.where(dead, np.float32(0), np.float32(np.nan))
