"""Follow one model's windows through a series: its bouts, and the seconds that it listened to."""

import itertools
import math
from functools import cache

import numpy as np

from eso_edge.bundle.manifest import Manifest
from eso_edge.core.bouts import Bout, BoutTracker, merge_bouts
from eso_edge.core.settings import BoutRules, Flags, Floats

# The tracker takes a list of Python's floats, which is eight times the size of the array.
_WINDOWS_PER_PUSH = 4096


class SeriesBouts:
    """Finds one model's bouts in a series, and holds each back until no later window can change it."""

    def __init__(self, manifest: Manifest, merge_gap_s: float | None) -> None:
        self._min_windows = manifest.rules.min_windows
        self._merge_gap_s = merge_gap_s
        # This tracker shows every run of positive windows, also one that is too short for a bout as yet.
        self._tracker = BoutTracker(_any_run(manifest.rules.threshold), manifest.features.window_s)
        self._bouts: list[Bout] = []
        self.next_window_s: float = 0

    @property
    def settled_s(self) -> float:
        """The bouts that start before this time are all known, and will not grow."""
        open_run = self._tracker.open_bout
        next_start_s = open_run.start_s if open_run else self.next_window_s
        if self._merge_gap_s is not None and self._bouts:
            last = self._bouts[-1]
            if next_start_s - last.end_s <= self._merge_gap_s:
                return last.start_s
        return next_start_s

    def push(self, first_s: float, probabilities: Floats) -> None:
        """Take consecutive windows. If some were left out before them, no bout spans those."""
        if first_s != self.next_window_s:
            self._keep(self._tracker.close())
        for done in range(0, len(probabilities), _WINDOWS_PER_PUSH):
            part = probabilities[done : done + _WINDOWS_PER_PUSH]
            self._keep(self._tracker.push(itertools.count(first_s + done), part.tolist()))
        self.next_window_s = first_s + len(probabilities)

    def end(self) -> None:
        """End the series, which settles every bout."""
        self._keep(self._tracker.close())
        self.next_window_s = math.inf

    def take_before(self, stop_s: float) -> list[Bout]:
        """Hand out the bouts that start before this time, which must be settled."""
        count = 0
        while count < len(self._bouts) and self._bouts[count].start_s < stop_s:
            count += 1
        taken = self._bouts[:count]
        del self._bouts[:count]
        return taken

    def _keep(self, runs: list[Bout]) -> None:
        if not runs:
            return
        bouts = [run for run in runs if run.windows >= self._min_windows]
        if self._merge_gap_s is None:
            self._bouts += bouts
        else:
            self._bouts[-1:] = merge_bouts(self._bouts[-1:] + bouts, self._merge_gap_s)


class SeriesCoverage:
    """Tells which seconds of a series' files lie under a window. A window can reach into the next files."""

    def __init__(self, window_s: int) -> None:
        self._window_s = window_s
        self._covered_until_s = 0

    def spans(self, seconds: range, counts: Flags) -> list[range]:
        """The covered spans of the next file's `seconds`. `counts` says which of its windows count."""
        spans = [range(seconds.start, self._covered_until_s)]
        for run in _runs(counts):
            start_s = seconds.start + run.start
            stop_s = seconds.start + run.stop - 1 + self._window_s
            if start_s <= spans[-1].stop:
                start_s = spans.pop().start
            spans.append(range(start_s, stop_s))
        self._covered_until_s = spans[-1].stop
        within_file = [range(span.start, min(span.stop, seconds.stop)) for span in spans]
        return [span for span in within_file if span]


@cache
def _any_run(threshold: float) -> BoutRules:
    return BoutRules(threshold, min_windows=1)


def _runs(flags: Flags) -> list[range]:
    """The indices of each run of true values."""
    true_count = np.count_nonzero(flags)
    if true_count == 0:
        return []
    if true_count == len(flags):
        return [range(true_count)]
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return [range(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]
