"""Count one recording's hits and misses under many bout rules at once.

The counts are those that `judge` gives for each rule. Judging five hundred rules one by one would take
longer than scoring the audio, so the thresholds are laid side by side, as the rows of one table:

    probabilities    .1  .6  .9  .9  .2  .7
    above 0.5         .   x   x   x   .   x      two runs: 3 windows from 1 s, and 1 window from 5 s
    above 0.8         .   .   x   x   .   .      one run: 2 windows from 2 s

A `min_windows` then only chooses which of the runs are bouts.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from eso_edge.core.settings import BoutRules, Doubles, Flags, Floats
from eso_edge.spans import NO_SPANS, TOLERANCE_S, Integers, longer_than, midpoints, touch_any, window_spans
from eso_edge_datasets.counting import Counts, ScoringRules, judge, true_and_false_positives

# The table is cut into pieces of this many cells, so that a long recording takes little memory.
_MAX_CELLS = 200_000


def sweep(
    probabilities: Floats,
    duration_s: float,
    calls: Doubles,
    rules: ScoringRules,
    doubtful: Doubles = NO_SPANS,
    *,
    thresholds: Sequence[float],
    min_windows: Sequence[int],
) -> Integers:
    """The fields of `Counts`, in an array indexed by `min_windows`, threshold and field."""
    scores = probabilities.astype(np.float64)
    # Thresholds with no score between them give the same counts.
    negative_windows = np.sort(scores).searchsorted(thresholds, "right")
    _, first_of_each, position = np.unique(negative_windows, return_index=True, return_inverse=True)
    distinct = np.array(thresholds, np.float64)[first_of_each]

    rows_at_once = max(1, _MAX_CELLS // max(1, len(scores), len(calls)))
    pieces = []
    for first in range(0, len(distinct), rows_at_once):
        some_thresholds = distinct[first : first + rows_at_once]
        if rules.counting == "eso":
            piece = _count_as_package(
                probabilities, duration_s, calls, doubtful, rules, some_thresholds, min_windows
            )
        else:
            piece = _count_all_at_once(scores, calls, doubtful, rules, some_thresholds, min_windows)
        pieces.append(piece)
    return np.concatenate(pieces, axis=1)[:, position]


@dataclass(frozen=True)
class _Runs:
    """The runs of positive windows in a table, in the order of their rows and then of their starts."""

    row_count: int
    row: Integers
    start_s: Integers
    end_s: Integers
    windows: Integers

    @staticmethod
    def find(positive: Flags, window_s: int) -> "_Runs":
        steps = np.diff(positive.astype(np.int8), axis=1, prepend=np.int8(0), append=np.int8(0))
        row, first = np.nonzero(steps == 1)
        _, stop = np.nonzero(steps == -1)
        return _Runs(len(positive), row, start_s=first, end_s=stop - 1 + window_s, windows=stop - first)

    @property
    def spans(self) -> Doubles:
        return np.column_stack([self.start_s, self.end_s]).astype(np.float64)

    def where(self, keep: Flags) -> "_Runs":
        return _Runs(self.row_count, self.row[keep], self.start_s[keep], self.end_s[keep], self.windows[keep])

    def sum_by_row(self, values: Integers | Flags | None = None) -> Integers:
        """Without `values`, the number of runs in each row."""
        return np.bincount(self.row, values, self.row_count).astype(np.int64)

    def count_touched(self, spans: Doubles, depth_s: float = 0) -> Integers:
        """For each row, the number of spans for which `touch_any(spans, that row's runs, depth_s)` holds."""
        if not len(spans) or not len(self.row):
            return np.zeros(self.row_count, np.int64)
        # Runs start and end on whole seconds, so the rows can be laid end to end with no rounding.
        row_length_s = int(self.end_s.max()) + 1
        row_start_s = np.arange(self.row_count)[:, None] * row_length_s
        starts_s = self.row * row_length_s + self.start_s
        ends_s = self.row * row_length_s + self.end_s
        must_start_before_s = np.ceil(spans[:, 1] - depth_s - TOLERANCE_S).clip(0, row_length_s - 1)
        must_end_after_s = np.floor(spans[:, 0] + depth_s + TOLERANCE_S).clip(0, row_length_s - 1)
        started = starts_s.searchsorted(row_start_s + must_start_before_s.astype(np.int64), "left")
        ended = ends_s.searchsorted(row_start_s + must_end_after_s.astype(np.int64), "right")
        return np.asarray(np.sum(started > ended, axis=1))


def _count_all_at_once(
    scores: Doubles,
    calls: Doubles,
    doubtful: Doubles,
    rules: ScoringRules,
    thresholds: Doubles,
    min_windows: Sequence[int],
) -> Integers:
    minimum_overlap_s = rules.minimum_overlap_s
    positive = scores > thresholds[:, None]
    runs = _Runs.find(positive, rules.window_s)
    is_true, is_false = true_and_false_positives(runs.spans, calls, doubtful, minimum_overlap_s)
    can_overlap_enough = longer_than(runs.spans, minimum_overlap_s)
    is_long_call = longer_than(calls, minimum_overlap_s)
    short_calls_middles = midpoints(calls[~is_long_call])

    back_to_back_s = np.arange(0, len(scores), rules.window_s)
    has_call = touch_any(window_spans(back_to_back_s, rules.window_s), np.concatenate([calls, doubtful]))
    true_negatives = np.sum(~positive[:, back_to_back_s[~has_call]], axis=1)

    counts = np.empty((len(min_windows), len(thresholds), len(Counts._fields)), np.int64)
    for index, minimum in enumerate(min_windows):
        is_bout = runs.windows >= minimum
        bouts = runs.where(is_bout)
        long_enough = runs.where(is_bout & can_overlap_enough)
        long_calls_found = long_enough.count_touched(calls[is_long_call], minimum_overlap_s)
        calls_found = long_calls_found + bouts.count_touched(short_calls_middles)
        if rules.counting == "calls":
            hits = calls_found
            misses = len(calls) - calls_found
        else:
            hits = runs.sum_by_row(is_bout & is_true)
            misses = len(calls) - bouts.count_touched(calls)
        columns = {
            "tp": hits,
            "fp": runs.sum_by_row(is_bout & is_false),
            "fn": misses,
            "tn": true_negatives,
            "calls": len(calls),
            "calls_found": calls_found,
            "windows": len(scores),
            "windows_in_bouts": bouts.sum_by_row(bouts.windows),
        }
        for position, field in enumerate(Counts._fields):
            counts[index, :, position] = columns[field]
    return counts


def _count_as_package(
    probabilities: Floats,
    duration_s: float,
    calls: Doubles,
    doubtful: Doubles,
    rules: ScoringRules,
    thresholds: Doubles,
    min_windows: Sequence[int],
) -> Integers:
    """The package's counts depend on nothing but the bouts, so each distinct set of them is judged once."""
    counts = np.empty((len(min_windows), len(thresholds), len(Counts._fields)), np.int64)
    runs = _Runs.find(probabilities.astype(np.float64) > thresholds[:, None], rules.window_s)
    judged: dict[tuple[bytes, bool], Counts] = {}
    for row, threshold in enumerate(thresholds.tolist()):
        row_runs = runs.where(runs.row == row)
        spans = row_runs.spans
        for index, minimum in enumerate(min_windows):
            # The package may drop the last window, and with it a last bout that was only just long enough.
            last_is_shortest = row_runs.windows[-1:].tolist() == [minimum]
            key = (spans[row_runs.windows >= minimum].tobytes(), last_is_shortest)
            if key not in judged:
                these_rules = replace(rules, bouts=BoutRules(threshold, minimum))
                judged[key] = judge(probabilities, duration_s, calls, these_rules, doubtful).counts
            counts[index, row] = judged[key]
    return counts
