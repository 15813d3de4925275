"""Compare stretches of time, in O(n log n). A set of spans is an array of rows (start_s, end_s)."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from eso_edge.core.settings import Doubles, Flags

# Times are compared to a nanosecond, so that 3 - 2.9 is not more than 0.1.
TOLERANCE_S = 1e-9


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


def overlap_nearest(spans: Doubles, others: Doubles, minimum_s: float) -> Flags:
    """For each span, whether it shares more than `minimum_s` with the other whose start is nearest.

    This is the `eso` package's comparison, so it has no tolerance.
    """
    if not len(others):
        return np.zeros(len(spans), np.bool_)
    nearest = others[_nearest(spans[:, 0], others[:, 0])]
    shared_s = np.minimum(spans[:, 1], nearest[:, 1]) - np.maximum(spans[:, 0], nearest[:, 0])
    return shared_s > minimum_s


def _nearest(times_s: Doubles, starts_s: Doubles) -> NDArray[np.intp]:
    """For each time, the index of the nearest start. A tie goes to the lowest index."""
    ordered_s, first_index = np.unique(starts_s, return_index=True)
    position = np.searchsorted(ordered_s, times_s)
    earlier = first_index[np.maximum(position - 1, 0)]
    later = first_index[np.minimum(position, len(ordered_s) - 1)]
    to_earlier_s = np.abs(starts_s[earlier] - times_s)
    to_later_s = np.abs(starts_s[later] - times_s)
    earlier_wins_tie = (to_earlier_s == to_later_s) & (earlier < later)
    return np.where((to_earlier_s < to_later_s) | earlier_wins_tie, earlier, later)
