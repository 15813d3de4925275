"""From window probabilities to bouts."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count

from eso_edge.core.settings import BoutRules


@dataclass(frozen=True, slots=True)
class Bout:
    """A run of positive windows, from the start of the first to the end of the last."""

    start_s: float
    end_s: float
    windows: int
    max_probability: float
    mean_probability: float
    peak_s: float | None = field(default=None, repr=False, compare=False)
    """From its start to the middle of its highest window."""


class BoutTracker:
    """Follows consecutive windows, one a second, in constant memory."""

    def __init__(self, rules: BoutRules, window_s: int) -> None:
        self._rules = rules
        self._window_s = window_s
        # The present run of positive windows, which may be too short for a bout as yet.
        self._windows = 0
        self._start_s = 0.0
        self._max_probability = 0.0
        self._probability_sum = 0.0
        self._windows_before_peak = 0

    @property
    def open_bout(self) -> Bout | None:
        """The bout in progress, as far as it has got, once it has enough windows."""
        if self._windows < self._rules.min_windows:
            return None
        last_start_s = self._start_s + self._windows - 1
        return Bout(
            start_s=self._start_s,
            end_s=last_start_s + self._window_s,
            windows=self._windows,
            max_probability=self._max_probability,
            mean_probability=self._probability_sum / self._windows,
            peak_s=self._windows_before_peak + self._window_s / 2,
        )

    def push(self, starts_s: Iterable[float], probabilities: Iterable[float]) -> list[Bout]:
        """Take the next windows, and give the bouts that they close."""
        closed = []
        threshold = self._rules.threshold
        for start_s, probability in zip(starts_s, probabilities, strict=False):
            if probability > threshold:
                if self._windows == 0:
                    self._start_s = float(start_s)
                    self._max_probability = 0.0
                    self._probability_sum = 0.0
                if probability > self._max_probability:
                    self._max_probability = probability
                    self._windows_before_peak = self._windows
                self._windows += 1
                self._probability_sum += probability
            elif self._windows:
                closed += self.close()
        return closed

    def close(self) -> list[Bout]:
        """End the run of windows, at a gap or at the end of the audio."""
        bout = self.open_bout
        self._windows = 0
        return [bout] if bout else []


def find_bouts(probabilities: Iterable[float], rules: BoutRules, window_s: int) -> list[Bout]:
    """The bouts of a whole recording, whose windows start at 0, 1, 2, ... seconds.

    >>> (bout,) = find_bouts([0.1, 0.9, 0.9, 0.9, 0.2, 0.9], BoutRules(0.8, min_windows=3), window_s=4)
    >>> bout.start_s, bout.end_s, bout.windows
    (1.0, 7.0, 3)
    """
    tracker = BoutTracker(rules, window_s)
    return tracker.push(count(), probabilities) + tracker.close()


def merge_bouts(bouts: Iterable[Bout], gap_s: float) -> list[Bout]:
    """Join bouts, given in order, that overlap or lie at most `gap_s` apart. Only positive windows count."""
    merged: list[Bout] = []
    for bout in bouts:
        if merged and bout.start_s - merged[-1].end_s <= gap_s:
            merged[-1] = _joined(merged[-1], bout)
        else:
            merged.append(bout)
    return merged


def _joined(first: Bout, second: Bout) -> Bout:
    windows = first.windows + second.windows
    probability_sum = first.mean_probability * first.windows + second.mean_probability * second.windows
    higher = max(first, second, key=lambda bout: bout.max_probability)
    return Bout(
        start_s=first.start_s,
        end_s=second.end_s,
        windows=windows,
        max_probability=higher.max_probability,
        mean_probability=probability_sum / windows,
        peak_s=higher.peak_s and higher.start_s - first.start_s + higher.peak_s,
    )
