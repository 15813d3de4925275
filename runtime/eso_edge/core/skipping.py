"""Score only the windows that can matter to a bout.

A bout needs `min_windows` positive windows in a row, so it cannot hide between two negative windows that
lie that far apart. Only *probes* are scored at first, and then the windows on both sides of a positive one.
With `min_windows` 3:

    window    0  1  2  3  4  5  6  7  8  9  10 11 12
    probes    -        -        +        -        -
    then                  -  +     +  -
    skipped      .  .                       .  .

The bouts are exactly those of scoring every window. A recording's first and last windows are probes too,
so that a run which goes on in another piece of the recording is scored whole.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from eso_edge.core.settings import BoutRules, FeatureSettings, Flags, Floats
from eso_edge.core.windows import WindowCutter

Backend = Callable[[Floats], Floats]
"""From images (windows, channels, rows, frames) to each window's presence probability."""

# Any stride up to `min_windows` is exact. A longer one than this saves little, and holds more audio.
_MAX_STRIDE = 5


def stride_for(rules: BoutRules) -> int:
    """The distance from one probe to the next, in windows."""
    return min(rules.min_windows, _MAX_STRIDE)


@dataclass(frozen=True, slots=True)
class ScoredWindows:
    """Consecutive windows, one a second. One that was skipped has the probability NaN."""

    first_second: int
    probabilities: Floats
    dead: Flags


class WindowScorer:
    """Scores a cutter's complete windows, with a probe at every `stride`. A stride of 1 skips none."""

    def __init__(
        self, cutter: WindowCutter, backend: Backend, settings: FeatureSettings, threshold: float, stride: int
    ) -> None:
        self._cutter = cutter
        self._backend = backend
        self._threshold = threshold
        self._stride = stride
        self._share_of_frames_when_consecutive = cutter.new_frames_per_window / settings.frames
        self.restart()

    def restart(self) -> None:
        # A run may have begun before the first window.
        self._follows_positive = True
        self._share_scored = 1 / self._stride

    @property
    def next_probe(self) -> int:
        """The next window that must be scored, counted from the cutter's oldest."""
        return 0 if self._follows_positive else self._stride - 1

    def score(self, has_ended: bool) -> ScoredWindows:
        """Decide the windows up to the last probe, and drop them from the cutter. The rest wait."""
        cutter = self._cutter
        count = cutter.complete_count
        probes = list(range(self.next_probe, count, self._stride))
        if count == 0 or not (probes or has_ended):
            return ScoredWindows(cutter.first_second, np.empty(0, np.float32), np.empty(0, np.bool_))
        # Consecutive windows share frames, so computing all images can be cheaper than computing some.
        if self._share_scored >= self._share_of_frames_when_consecutive:
            return self._score_from_all_images(probes)
        return self._score_from_chosen_images(probes, has_ended)

    def _score_from_all_images(self, probes: list[int]) -> ScoredWindows:
        batch = self._cutter.cut_all()
        if self._stride == 1:
            probabilities = self._backend(batch.images)
            probabilities[batch.dead] = 0
            return ScoredWindows(batch.first_second, probabilities, batch.dead)

        def score_windows(windows: Sequence[int]) -> None:
            probabilities[windows] = self._backend(batch.images[windows])

        probabilities = _unscored(batch.dead)
        self._probe(sorted({*probes, len(probabilities) - 1}), probabilities, score_windows)
        return ScoredWindows(batch.first_second, probabilities, batch.dead)

    def _score_from_chosen_images(self, probes: list[int], has_ended: bool) -> ScoredWindows:
        cutter = self._cutter
        first_second = cutter.first_second
        dead = cutter.dead_windows()
        probabilities = _unscored(dead)

        def score_windows(windows: Sequence[int]) -> None:
            for some, images, has_no_range in cutter.images_of(windows):
                probabilities[some] = np.where(has_no_range, 0, self._backend(images))
                dead[some] = has_no_range

        if has_ended:
            probes = sorted({*probes, len(probabilities) - 1})
        decided_count = self._probe(probes, probabilities, score_windows)
        cutter.drop(decided_count)
        return ScoredWindows(first_second, probabilities[:decided_count], dead[:decided_count])

    def _probe(
        self, probes: list[int], probabilities: Floats, score_windows: Callable[[Sequence[int]], None]
    ) -> int:
        """Score the probes, and then around the positive ones. Give the number of windows now decided."""

        def score_unless_dead(windows: list[int]) -> None:
            if live := [window for window in windows if probabilities[window] != 0]:
                score_windows(live)

        def is_positive(window: int) -> bool:
            return float(probabilities[window]) > self._threshold

        score_unless_dead(probes)
        neighbours: list[int] = []
        for before, probe in pairwise([-1, *probes]):
            if is_positive(probe) or (before >= 0 and is_positive(before)):
                neighbours += range(before + 1, probe)
        decided_count = probes[-1] + 1
        if is_positive(probes[-1]):
            neighbours += range(decided_count, len(probabilities))
            decided_count = len(probabilities)
        score_unless_dead(neighbours)

        self._follows_positive = is_positive(decided_count - 1)
        self._share_scored = (len(probes) + len(neighbours)) / decided_count
        return decided_count


def _unscored(dead: Flags) -> Floats:
    """NaN for each window, but 0 for a dead one, which needs no score."""
    return np.where(dead, np.float32(0), np.float32(np.nan))
