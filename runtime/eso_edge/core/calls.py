"""From the scores of a streaming model's steps to single calls."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from eso_edge.core.bouts import Bout
from eso_edge.core.settings import CallRules, Floats


@dataclass(frozen=True, slots=True)
class Call:
    """One call, from the start of its first step to the end of its last."""

    start_s: float
    end_s: float
    probability: float
    """The highest score of its steps."""
    trigger_s: float = field(default=math.nan, repr=False, compare=False)
    """Where it first rises above the threshold, which decides the bout that it belongs to."""


class _Run(NamedTuple):
    """Steps above the edge, by their numbers."""

    first: int
    last: int
    highest: float
    first_above_threshold: float
    """Infinite if there is none."""


class CallTracker:
    """Follows one label's consecutive steps, in constant memory. The first step starts at `start_s`."""

    def __init__(self, rules: CallRules, threshold: float, steps_per_s: int, start_s: float = 0) -> None:
        self._threshold = threshold
        self._edge = min(rules.edge, threshold)
        self._max_gap_steps = math.floor(round(rules.gap_s * steps_per_s, 6))
        self._steps_per_s = steps_per_s
        self._start_s = start_s
        self._step_count = 0
        self._open_run: _Run | None = None

    @property
    def settled_s(self) -> float:
        """The calls that start before this time have all been given."""
        return self._time_s(self._open_run.first if self._open_run else self._step_count)

    def push(self, scores: Floats) -> list[Call]:
        """Take the next steps, and give the calls that they close. A score of NaN is no call."""
        closed = []
        for run in self._runs(scores):
            earlier = self._open_run
            if earlier and run.first - earlier.last - 1 <= self._max_gap_steps:
                trigger = min(earlier.first_above_threshold, run.first_above_threshold)
                run = _Run(earlier.first, run.last, max(earlier.highest, run.highest), trigger)
            else:
                closed += self.close()
            self._open_run = run
        self._step_count += len(scores)
        if self._open_run and self._step_count - self._open_run.last - 1 > self._max_gap_steps:
            closed += self.close()
        return closed

    def close(self) -> list[Call]:
        """End the open call, at a gap or at the end of the audio."""
        run = self._open_run
        self._open_run = None
        if run is None or run.highest <= self._threshold:
            return []
        trigger_s = self._time_s(run.first_above_threshold)
        return [Call(self._time_s(run.first), self._time_s(run.last + 1), run.highest, trigger_s)]

    def _runs(self, scores: Floats) -> Iterable[_Run]:
        doubles = scores.astype(np.float64)  # As the bout rules compare.
        (above,) = (doubles > self._edge).nonzero()
        if not len(above):
            return ()
        high_scores = doubles[above]
        steps = above + self._step_count
        (before_breaks,) = (above[1:] - above[:-1] > 1).nonzero()
        starts = [0, *(before_breaks + 1).tolist()]
        return map(
            _Run,
            steps[starts].tolist(),
            steps[[*before_breaks.tolist(), -1]].tolist(),
            np.maximum.reduceat(high_scores, starts).tolist(),
            np.minimum.reduceat(np.where(high_scores > self._threshold, steps, np.inf), starts).tolist(),
        )

    def _time_s(self, step: float) -> float:
        return (self._start_s * self._steps_per_s + step) / self._steps_per_s


class HeldCalls:
    """Keeps one label's calls until their bout is known. That is the bout that covers a call's trigger."""

    def __init__(self) -> None:
        self._calls: deque[Call] = deque()

    def add(self, calls: Iterable[Call]) -> None:
        self._calls.extend(calls)

    def within(self, bout: Bout) -> Iterator[Call]:
        return (call for call in self._calls if bout.start_s <= call.trigger_s < bout.end_s)

    def take_for(self, bout: Bout) -> list[Call]:
        """Bouts must come in order, each once the calls are settled as far as its end."""
        return [call for call in self.take_before(bout.end_s) if call.trigger_s >= bout.start_s]

    def take_before(self, stop_s: float) -> list[Call]:
        taken = []
        while self._calls and self._calls[0].trigger_s < stop_s:
            taken.append(self._calls.popleft())
        return taken


def find_calls(scores: Floats, rules: CallRules, threshold: float, steps_per_s: int) -> list[Call]:
    """The calls of a whole recording, from one label's score at each step.

    >>> scores = np.array([0.1, 0.6, 0.9, 0.2, 0.7, 0.1, 0.1, 0.7])
    >>> find_calls(scores, CallRules(edge=0.5, gap_s=0.1), threshold=0.8, steps_per_s=10)
    [Call(start_s=0.1, end_s=0.5, probability=0.9)]
    """
    tracker = CallTracker(rules, threshold, steps_per_s)
    return tracker.push(scores) + tracker.close()
