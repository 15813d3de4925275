"""Count one recording's hits and misses. `evaluate`, `bench` and `train` all count with `judge`.

There are three countings. Under `calls`, the default, each call is either a hit or a miss. The other two
are the paper's: `documented` as ESO's documentation has it, where hits are bouts, and `eso` as its code does.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eso_edge.bundle.manifest import Manifest
from eso_edge.core.bouts import Bout, find_bouts
from eso_edge.core.settings import BoutRules, Doubles, Flags, Floats
from eso_edge.spans import (
    NO_SPANS,
    longer_than,
    midpoints,
    overlap_any,
    spans_of,
    touch_any,
    window_spans,
)

Counting = Literal["calls", "documented", "eso"]


def share(part: float, whole: float) -> float | None:
    """`part / whole`, where 0 / 0 is undefined and not zero."""
    if not whole:
        return None
    return part / whole


class Counts(NamedTuple):
    """True and false positives and negatives, with what they were counted among. They add up over files."""

    tp: int = 0
    fp: int = 0
    fn: int = 0
    tn: int = 0
    calls: int = 0
    calls_found: int = 0
    """Calls that qualify with any bout, whatever the counting."""
    windows: int = 0
    windows_in_bouts: int = 0

    @staticmethod
    def total(parts: "Iterable[Counts]") -> "Counts":
        sums = [sum(column) for column in zip(*parts, strict=True)]
        return Counts(*sums)

    @property
    def precision(self) -> float | None:
        return share(self.tp, self.tp + self.fp)

    @property
    def recall(self) -> float | None:
        return share(self.tp, self.tp + self.fn)

    @property
    def f1(self) -> float | None:
        return share(2 * self.tp, 2 * self.tp + self.fp + self.fn)

    @property
    def share_of_calls_found(self) -> float | None:
        return share(self.calls_found, self.calls)

    @property
    def share_in_bouts(self) -> float | None:
        return share(self.windows_in_bouts, self.windows)

    def figures(self) -> dict[str, float | None]:
        """The counts and their ratios, under the names that JSON and CSV files give them."""
        return self._asdict() | {
            "precision": self.precision,
            "recall": self.recall,
            "f1": self.f1,
            "share_of_calls_found": self.share_of_calls_found,
            "share_in_bouts": self.share_in_bouts,
        }


@dataclass(frozen=True)
class ScoringRules:
    """How probabilities become bouts, and how those are matched with calls."""

    bouts: BoutRules
    window_s: int
    overlap: float
    counting: Counting = "calls"

    @classmethod
    def for_model(
        cls, manifest: Manifest, overlap: float | None = None, counting: Counting = "calls"
    ) -> "ScoringRules":
        """A bundle's own bout rules. Without an `overlap`, the paper's for its window."""
        window_s = manifest.features.window_s
        if overlap is None:
            overlap = default_overlap(window_s)
        return cls(manifest.rules, window_s, overlap, counting)

    @property
    def minimum_overlap_s(self) -> float:
        """A bout and a call qualify if they overlap by more than this."""
        return self.overlap * self.window_s


def default_overlap(window_s: int) -> float:
    """The paper's share of a window by which a bout must overlap a call."""
    if window_s == 1:
        return 0.1
    return 0.25


@dataclass(frozen=True)
class Judgement:
    """One recording's counts, and the bouts and calls behind them."""

    counts: Counts
    false_alarms: list[Bout]
    false_negative: Flags
    """For each call."""
    found: Flags
    """For each call, whether it qualifies with any bout."""


def judge(
    probabilities: Floats,
    duration_s: float,
    calls: Doubles,
    rules: ScoringRules,
    doubtful: Doubles = NO_SPANS,
) -> Judgement:
    """Match one recording's bouts with its calls.

    `probabilities` are those of the windows at 0, 1, 2, ... seconds. `calls` are rows of
    (start_s, end_s), in the order of the annotation file. `doubtful` are such rows too: they are never found
    or missed, and a bout on one of them alone is neither a true nor a false positive.
    """
    scores = probabilities.astype(np.float64)
    last_window_ends_the_file = len(scores) - 1 + rules.window_s == duration_s
    if rules.counting == "eso" and last_window_ends_the_file:
        scores = scores[:-1]
    bouts = find_bouts(scores.tolist(), rules.bouts, rules.window_s)
    bout_spans = spans_of(bouts)
    found = calls_that_qualify(calls, bout_spans, rules.minimum_overlap_s)
    if rules.counting == "eso":
        matches = _match_as_package(bout_spans, calls, doubtful, duration_s, rules)
    else:
        matches = _match_as_documented(bout_spans, calls, doubtful, scores, rules)
    if rules.counting == "calls":
        matches = replace(matches, true_positives=int(found.sum()), false_negative=~found)
    counts = Counts(
        tp=matches.true_positives,
        fp=int(matches.false_alarm.sum()),
        fn=int(matches.false_negative.sum()),
        tn=matches.true_negatives,
        calls=len(calls),
        calls_found=int(found.sum()),
        windows=len(scores),
        windows_in_bouts=sum(bout.windows for bout in bouts),
    )
    false_alarms = [bouts[index] for index in np.flatnonzero(matches.false_alarm)]
    return Judgement(
        counts=counts, false_alarms=false_alarms, false_negative=matches.false_negative, found=found
    )


def probabilities_over(probabilities: Floats, start_s: float, end_s: float, window_s: int) -> Floats:
    """Those of the windows that hear any of a call. They show how near a miss it was."""
    return probabilities[max(0, math.floor(start_s) - window_s + 1) : math.ceil(end_s)]


# A call no longer than the minimum overlap could never reach it. Such a short call qualifies with a
# bout that covers more than half of it, which is to say, with a bout that covers its middle.


def calls_that_qualify(calls: Doubles, bouts: Doubles, minimum_overlap_s: float) -> Flags:
    is_short = ~longer_than(calls, minimum_overlap_s)
    middle_is_covered = touch_any(midpoints(calls), bouts)
    return overlap_any(calls, bouts, minimum_overlap_s) | (is_short & middle_is_covered)


def bouts_that_qualify(bouts: Doubles, calls: Doubles, minimum_overlap_s: float) -> Flags:
    short_calls = calls[~longer_than(calls, minimum_overlap_s)]
    return overlap_any(bouts, calls, minimum_overlap_s) | touch_any(bouts, midpoints(short_calls))


def true_and_false_positives(
    bouts: Doubles, calls: Doubles, doubtful: Doubles, minimum_overlap_s: float
) -> tuple[Flags, Flags]:
    """For each bout. One that qualifies only with `doubtful` boxes is neither."""
    is_true = bouts_that_qualify(bouts, calls, minimum_overlap_s)
    if not len(doubtful):
        return is_true, ~is_true
    return is_true, ~is_true & ~bouts_that_qualify(bouts, doubtful, minimum_overlap_s)


@dataclass(frozen=True)
class _Matches:
    """What one way of counting makes of the bouts and calls."""

    true_positives: int
    true_negatives: int
    false_alarm: Flags
    """For each bout."""
    false_negative: Flags
    """For each call."""


def _match_as_documented(
    bouts: Doubles, calls: Doubles, doubtful: Doubles, scores: Doubles, rules: ScoringRules
) -> _Matches:
    is_true, is_false = true_and_false_positives(bouts, calls, doubtful, rules.minimum_overlap_s)
    back_to_back_s = np.arange(0, len(scores), rules.window_s)
    has_call = touch_any(window_spans(back_to_back_s, rules.window_s), np.concatenate([calls, doubtful]))
    is_negative = scores[back_to_back_s] <= rules.bouts.threshold
    return _Matches(
        true_positives=int(is_true.sum()),
        true_negatives=int(np.sum(is_negative & ~has_call)),
        false_alarm=is_false,
        false_negative=~touch_any(calls, bouts),
    )


def _match_as_package(
    bouts: Doubles, calls: Doubles, doubtful: Doubles, duration_s: float, rules: ScoringRules
) -> _Matches:
    is_hit = _overlap_nearest(calls, bouts, rules.minimum_overlap_s)
    windows = window_spans(np.arange(0, int(duration_s), rules.window_s), rules.window_s)
    marked = np.concatenate([calls, doubtful])
    has_call = overlap_any(windows, marked, 0)
    has_bout = _overlap_nearest(windows, bouts, rules.minimum_overlap_s)
    return _Matches(
        true_positives=int(is_hit.sum()),
        true_negatives=int(np.sum(~has_call & ~has_bout)),
        false_alarm=~_overlap_nearest(bouts, marked, rules.minimum_overlap_s),
        false_negative=~is_hit,
    )


def _overlap_nearest(spans: Doubles, others: Doubles, minimum_s: float) -> Flags:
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
