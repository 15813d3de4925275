"""Arithmetic on spans of time, in O(n log n).

Spans that keep their identity, such as bouts or an annotation's boxes, are an array of rows
(start_s, end_s). The functions here say which of them meet others.

Where only the time that is covered matters, such as all that a microphone listened to, spans are
merged into a `SpanSet`. It counts in whole units, so its sums are exact.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eso_edge.core.settings import Doubles, Flags

Integers = NDArray[np.int64]

NO_SPANS: Doubles = np.empty((0, 2))

SECOND_MS = 1000
HOUR_MS = 3600 * SECOND_MS
DAY_MS = 24 * HOUR_MS
# Times in seconds are compared to a nanosecond, so that 3 - 2.9 is not more than 0.1.
TOLERANCE_S = 1e-9
# Beyond any recording in any unit, and far from overflowing.
_ENDLESS = 10**16


class Timed(Protocol):
    """Anything with a start and an end, such as a bout or an annotation's box."""

    @property
    def start_s(self) -> float: ...

    @property
    def end_s(self) -> float: ...


def spans_of(things: Iterable[Timed]) -> Doubles:
    rows = [(thing.start_s, thing.end_s) for thing in things]
    return np.array(rows, np.float64).reshape(-1, 2)


def window_spans(starts_s: NDArray[np.number], window_s: float) -> Doubles:
    return np.asarray(starts_s[:, None] + np.array([0, window_s], np.float64))


def midpoints(spans: Doubles) -> Doubles:
    """The middle of each span, as a span of no length."""
    return (spans + spans[:, ::-1]) / 2


def longer_than(spans: Doubles, minimum_s: float) -> Flags:
    return spans[:, 1] - spans[:, 0] > minimum_s + TOLERANCE_S


def touch_any(spans: Doubles, others: Doubles, depth_s: float = 0) -> Flags:
    """For each span: does another start `depth_s` before its end, and end `depth_s` after its start?"""
    # Most short recordings have no call or no bout, and numpy takes as long for none as for a few.
    if not len(spans) or not len(others):
        return np.zeros(len(spans), np.bool_)
    others = others[np.argsort(others[:, 0])]
    # Element n is the latest end among the n others that start first.
    latest_end_s = np.maximum.accumulate(np.append(-np.inf, others[:, 1]))
    started = np.searchsorted(others[:, 0], spans[:, 1] - depth_s - TOLERANCE_S)
    return np.asarray(latest_end_s[started] > spans[:, 0] + depth_s + TOLERANCE_S)


def overlap_any(spans: Doubles, others: Doubles, minimum_s: float) -> Flags:
    """For each span, whether it shares more than `minimum_s` with any other."""
    if not len(spans) or not len(others):
        return np.zeros(len(spans), np.bool_)
    long_enough = others[longer_than(others, minimum_s)]
    return longer_than(spans, minimum_s) & touch_any(spans, long_enough, minimum_s)


def to_ms(seconds: ArrayLike) -> Integers:
    """To the nearest millisecond. An infinite time becomes one beyond any recording."""
    milliseconds = np.asarray(seconds, np.float64) * SECOND_MS
    return np.asarray(np.rint(np.clip(milliseconds, -_ENDLESS, _ENDLESS)), np.int64)


@dataclass(frozen=True, eq=False)
class SpanSet:
    """Spans that are in order and do not touch. Each holds its start, and not its end.

    Times are whole numbers of one unit, such as milliseconds, seconds or samples.

    >>> listened = SpanSet.covering(starts=[4, 0, 20], ends=[10, 5, 30])
    >>> listened.without(SpanSet.of_ranges([range(2, 4), range(8, 25)])).ranges()
    [range(0, 2), range(4, 8), range(25, 30)]
    >>> listened.length
    20
    """

    starts: Integers
    ends: Integers

    @classmethod
    def covering(cls, starts: ArrayLike, ends: ArrayLike) -> "SpanSet":
        """The time that any of these spans covers. They may overlap, and be in any order."""
        starts = np.atleast_1d(np.asarray(starts, np.int64))
        ends = np.atleast_1d(np.asarray(ends, np.int64))
        has_length = ends > starts
        starts = np.sort(starts[has_length])
        ends = np.sort(ends[has_length])
        if len(starts) == 0:
            return cls(starts, ends)
        # Where the first n spans have all ended before another starts, there is a gap.
        is_gap = starts[1:] > ends[:-1]
        return cls(starts[np.append(True, is_gap)], ends[np.append(is_gap, True)])

    @classmethod
    def of_ranges(cls, ranges: Iterable[range]) -> "SpanSet":
        rows = np.array([(each.start, each.stop) for each in ranges], np.int64).reshape(-1, 2)
        return cls.covering(rows[:, 0], rows[:, 1])

    @classmethod
    def layers(cls, starts: Integers, ends: Integers) -> list["SpanSet"]:
        """Sets that together hold each moment as many times as these spans do."""
        starts = np.sort(starts)
        ends = np.sort(ends)
        open_at_each_start = np.arange(1, len(starts) + 1) - np.searchsorted(ends, starts, side="right")
        depth = int(open_at_each_start.max(initial=1))
        return [cls.covering(starts[layer::depth], ends[layer::depth]) for layer in range(depth)]

    @classmethod
    def always(cls) -> "SpanSet":
        return cls.covering(-_ENDLESS, _ENDLESS)

    @classmethod
    def union(cls, sets: Sequence["SpanSet"]) -> "SpanSet":
        if len(sets) == 1:
            return sets[0]
        if not sets:
            return cls.covering([], [])
        starts = np.concatenate([each.starts for each in sets])
        ends = np.concatenate([each.ends for each in sets])
        return cls.covering(starts, ends)

    @property
    def length(self) -> int:
        """How much time the set covers."""
        return int((self.ends - self.starts).sum())

    @property
    def is_empty(self) -> bool:
        return len(self.starts) == 0

    def ranges(self) -> list[range]:
        return [
            range(start, end) for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        ]

    def shifted(self, by: int) -> "SpanSet":
        return SpanSet(self.starts + by, self.ends + by)

    def intersection(self, other: "SpanSet") -> "SpanSet":
        starts = np.sort(np.concatenate([self.starts, other.starts]))
        ends = np.sort(np.concatenate([self.ends, other.ends]))
        # Two spans are open from a start until the end before its own.
        return SpanSet.covering(starts[1:], ends[:-1])

    def without(self, other: "SpanSet") -> "SpanSet":
        if other.is_empty:
            return self
        gap_starts = np.append(-_ENDLESS, other.ends)
        gap_ends = np.append(other.starts, _ENDLESS)
        return self.intersection(SpanSet.covering(gap_starts, gap_ends))

    def contains(self, times: Integers) -> Flags:
        started = np.searchsorted(self.starts, times, side="right")
        ended = np.searchsorted(self.ends, times, side="right")
        return np.asarray(started > ended)

    def length_before(self, times: Integers) -> Integers:
        """How much of the set lies before each time. Differences of this give its length in any period."""
        length_of_first = np.append(0, np.cumsum(self.ends - self.starts))
        ended = np.searchsorted(self.ends, times, side="right")
        next_start = np.append(self.starts, _ENDLESS)[ended]
        return np.asarray(length_of_first[ended] + np.maximum(times - next_start, 0))
