"""Sets of time, such as all that one microphone listened to. Whole milliseconds keep their sums exact."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Integers = NDArray[np.int64]

SECOND_MS = 1000
HOUR_MS = 3600 * SECOND_MS
DAY_MS = 24 * HOUR_MS
# Beyond any recording, and far from overflowing.
_ENDLESS_S = 1e13


def to_ms(seconds: ArrayLike) -> Integers:
    bounded_s = np.clip(np.asarray(seconds, np.float64), -_ENDLESS_S, _ENDLESS_S)
    return np.asarray(np.rint(bounded_s * SECOND_MS), np.int64)


@dataclass(frozen=True, eq=False)
class Intervals:
    """Stretches of time that are in order and do not touch. Each holds its start, and not its end."""

    starts_ms: Integers
    ends_ms: Integers

    @classmethod
    def covering(cls, starts_ms: ArrayLike, ends_ms: ArrayLike) -> "Intervals":
        """The time that any of these stretches covers. They may overlap, and be in any order."""
        starts = np.atleast_1d(np.asarray(starts_ms, np.int64))
        ends = np.atleast_1d(np.asarray(ends_ms, np.int64))
        has_length = ends > starts
        starts = np.sort(starts[has_length])
        ends = np.sort(ends[has_length])
        if len(starts) == 0:
            return cls(starts, ends)
        # Where the first n stretches have all ended before another starts, there is a gap.
        is_gap = starts[1:] > ends[:-1]
        return cls(starts[np.append(True, is_gap)], ends[np.append(is_gap, True)])

    @classmethod
    def layers(cls, starts_ms: Integers, ends_ms: Integers) -> list["Intervals"]:
        """Sets that together hold each moment as many times as these stretches do."""
        starts = np.sort(starts_ms)
        ends = np.sort(ends_ms)
        open_at_each_start = np.arange(1, len(starts) + 1) - np.searchsorted(ends, starts, side="right")
        depth = int(open_at_each_start.max(initial=1))
        return [cls.covering(starts[layer::depth], ends[layer::depth]) for layer in range(depth)]

    @classmethod
    def always(cls) -> "Intervals":
        return cls.covering(to_ms(-np.inf), to_ms(np.inf))

    @classmethod
    def union(cls, sets: Sequence["Intervals"]) -> "Intervals":
        if len(sets) == 1:
            return sets[0]
        if not sets:
            return cls.covering([], [])
        starts = np.concatenate([each.starts_ms for each in sets])
        ends = np.concatenate([each.ends_ms for each in sets])
        return cls.covering(starts, ends)

    @property
    def total_ms(self) -> int:
        return int((self.ends_ms - self.starts_ms).sum())

    @property
    def is_empty(self) -> bool:
        return len(self.starts_ms) == 0

    def shifted(self, by_ms: int) -> "Intervals":
        return Intervals(self.starts_ms + by_ms, self.ends_ms + by_ms)

    def intersection(self, other: "Intervals") -> "Intervals":
        starts = np.sort(np.concatenate([self.starts_ms, other.starts_ms]))
        ends = np.sort(np.concatenate([self.ends_ms, other.ends_ms]))
        # Two stretches are open from a start until the end before its own.
        return Intervals.covering(starts[1:], ends[:-1])

    def without(self, other: "Intervals") -> "Intervals":
        if other.is_empty:
            return self
        gap_starts = np.append(to_ms(-np.inf), other.ends_ms)
        gap_ends = np.append(other.starts_ms, to_ms(np.inf))
        return self.intersection(Intervals.covering(gap_starts, gap_ends))

    def contains(self, times_ms: Integers) -> NDArray[np.bool_]:
        started = np.searchsorted(self.starts_ms, times_ms, side="right")
        ended = np.searchsorted(self.ends_ms, times_ms, side="right")
        return np.asarray(started > ended)

    def ms_within(self, other: "Intervals") -> int:
        return int((self.ms_before(other.ends_ms) - self.ms_before(other.starts_ms)).sum())

    def ms_before(self, times_ms: Integers) -> Integers:
        """How much of the set lies before each time. Differences of this give the effort in any period."""
        whole_ms = np.append(0, np.cumsum(self.ends_ms - self.starts_ms))
        ended = np.searchsorted(self.ends_ms, times_ms, side="right")
        next_start_ms = np.append(self.starts_ms, to_ms(np.inf))[ended]
        return np.asarray(whole_ms[ended] + np.maximum(times_ms - next_start_ms, 0))
