"""Match the single calls that a model gives with the boxes that a person drew."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from eso_edge.core.settings import Doubles
from eso_edge.spans import NO_SPANS, TOLERANCE_S, touch_any
from eso_edge_datasets.counting import share

MINIMUM_SHARE = 0.5
"""A call and a box match if they share this much of the time that either covers."""


class CallCounts(NamedTuple):
    """The calls that a model gave, the boxes, and the pairs of them. They add up over recordings."""

    calls: int = 0
    boxes: int = 0
    matched: int = 0

    @staticmethod
    def total(parts: "Iterable[CallCounts]") -> "CallCounts":
        return CallCounts(*(sum(column) for column in zip(*parts, strict=True)))

    @property
    def f1(self) -> float | None:
        return share(2 * self.matched, self.calls + self.boxes)

    def figures(self) -> dict[str, float | None]:
        """The counts and their ratios, under the names that JSON and CSV files give them."""
        return {
            "found": self.calls,
            "boxes": self.boxes,
            "matched": self.matched,
            "precision": share(self.matched, self.calls),
            "recall": share(self.matched, self.boxes),
            "f1": self.f1,
        }


def match_calls(calls: Doubles, boxes: Doubles, doubtful: Doubles = NO_SPANS) -> CallCounts:
    """All are rows of (start_s, end_s). The calls are in order and do not overlap, as a model gives them.

    Each call matches one box at most. A call that matches none is not counted if it touches a `doubtful` one.

    >>> match_calls(np.array([[1.0, 2.0], [5.0, 9.0]]), np.array([[1.2, 2.1], [5.0, 6.0]]))
    CallCounts(calls=2, boxes=2, matched=1)
    """
    is_matched = np.zeros(len(calls), np.bool_)
    if len(calls):
        # A call that shares half of a box holds its middle.
        holders = np.searchsorted(calls[:, 1], boxes.mean(axis=1) - TOLERANCE_S).clip(max=len(calls) - 1)
        pairs = np.stack([calls[holders], boxes])
        shared_s = pairs[..., 1].min(axis=0) - pairs[..., 0].max(axis=0)
        covered_s = pairs[..., 1].max(axis=0) - pairs[..., 0].min(axis=0)
        is_matched[holders[shared_s >= MINIMUM_SHARE * covered_s - TOLERANCE_S]] = True
    is_counted = is_matched | ~touch_any(calls, doubtful)
    return CallCounts(calls=int(is_counted.sum()), boxes=len(boxes), matched=int(is_matched.sum()))
