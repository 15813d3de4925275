"""Windows are 4 s long and a bout needs two, so a bout and a call must share more than 1 s."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eso_edge.core.bouts import find_bouts
from eso_edge.core.settings import BoutRules
from eso_edge.spans import NO_SPANS, overlap_any
from eso_edge_datasets.counting import Counts, ScoringRules, judge
from eso_edge_datasets.sweep import sweep


def count(positive, calls, counting="documented", duration_s=24):
    probabilities = np.zeros(int(duration_s) - 3, np.float32)
    probabilities[list(positive)] = 1
    rules = ScoringRules(BoutRules(0.8, 2), 4, 0.25, counting)
    return judge(probabilities, duration_s, np.array(calls, float).reshape(-1, 2), rules).counts


# 24 s hold the back-to-back windows 0, 4, 8, 12, 16 and 20. Positives at 4 and 5 make a bout of 4-9 s.
@pytest.mark.parametrize(
    ("positive", "calls", "tp_fp_fn_tn", "found"),
    [
        pytest.param([], [], (0, 0, 0, 6), 0, id="nothing"),
        pytest.param([4, 5], [(5, 7)], (1, 0, 0, 5), 1, id="a hit"),
        pytest.param([4, 5], [], (0, 1, 0, 5), 0, id="a false alarm takes window 4, but 8 is negative"),
        pytest.param([], [(7, 9)], (0, 0, 1, 4), 0, id="a miss touches two windows"),
        pytest.param([4], [], (0, 0, 0, 5), 0, id="a lone positive is neither bout nor negative"),
        pytest.param([4, 5], [(8, 11)], (0, 1, 0, 4), 0, id="exactly 1 s only touches: counted nowhere"),
        pytest.param([4, 5], [(9, 11)], (0, 1, 1, 4), 0, id="a call that starts where the bout ends"),
        pytest.param([4, 5], [(5, 5.5)], (1, 0, 0, 5), 1, id="a short call inside a bout"),
        pytest.param([4, 5], [(8.4, 9.4)], (1, 0, 0, 4), 1, id="more than half of a short call"),
        pytest.param([4, 5], [(8.5, 9.5)], (0, 1, 0, 4), 0, id="exactly half of a short call"),
        pytest.param(range(12), [(1, 3), (6, 8), (12, 14)], (1, 0, 0, 2), 3, id="one bout, three calls"),
        pytest.param([0, 1, 3, 4], [(2, 7)], (2, 0, 0, 4), 1, id="two bouts, one call"),
        pytest.param([19, 20], [(21, 23)], (1, 0, 0, 5), 1, id="the last window counts"),
    ],
)
def test_documented_counting_as_worked_out_on_paper(positive, calls, tp_fp_fn_tn, found):
    counts = count(positive, calls)
    assert (counts[:4], counts.calls_found) == (tp_fp_fn_tn, found)


def test_a_bout_on_a_doubtful_box_is_neither_true_nor_false():
    rules = ScoringRules(BoutRules(0.8, 2), 4, 0.25)
    scores = np.array([1, 1, 0, 0, 0, 0], np.float32)
    assert judge(scores, 9, NO_SPANS, rules, np.array([[0.0, 3.0]])).counts[:3] == (0, 0, 0)


@pytest.mark.parametrize(
    ("positive", "calls", "tp_fp_fn"),
    [
        pytest.param([4, 5], [(5, 5.2), (6, 6.2), (7, 7.2), (15, 15.2)], (3, 0, 1), id="one box a note"),
        pytest.param([0, 1, 3, 4], [(2, 7)], (1, 0, 0), id="two bouts, one call"),
        pytest.param([4, 5], [(8, 11)], (0, 1, 1), id="a call that is touched too briefly is a miss"),
    ],
)
def test_by_default_every_call_is_a_hit_or_a_miss(positive, calls, tp_fp_fn):
    assert ScoringRules(BoutRules(0.8, 2), 4, 0.25).counting == "calls"
    assert count(positive, calls, "calls")[:3] == tp_fp_fn


def test_the_package_misses_a_call_late_in_a_long_bout():
    counts = count([*range(10), 16, 17], [(1, 3), (10, 12)], "eso")
    assert (counts[:3], counts.calls_found) == ((1, 1, 1), 2)


def test_the_package_never_counts_a_short_call():
    assert count([4, 5], [(5, 5.5)], "eso")[:3] == (0, 1, 1)


def test_the_package_drops_only_a_window_that_ends_exactly_at_the_end():
    assert count([19, 20], [(21, 23)], "eso").tp == 0
    assert count([19, 20], [(21, 23)], "eso", duration_s=24.5).tp == 1


def test_a_tie_for_nearest_goes_to_the_first_in_the_file():
    before, inside = (2, 3), (6, 8)
    assert count([4, 5], [before, inside], "eso").fp == 1
    assert count([4, 5], [inside, before], "eso").fp == 0


def test_rounding_does_not_make_an_equal_overlap_greater():
    assert not overlap_any(np.array([[2.9, 5]]), np.array([[2.0, 3]]), 0.1)[0]


def test_zero_over_zero_is_undefined():
    figures = Counts(fn=2, calls=2).figures()
    assert (figures["precision"], figures["recall"], figures["f1"]) == (None, 0, 0)
    assert Counts(tn=5).figures()["f1"] is None


recordings = st.tuples(
    st.lists(st.sampled_from([0.0, 0.5, 0.9, 1.0]), min_size=10, max_size=40),
    st.lists(st.tuples(st.integers(0, 160), st.integers(1, 40)), max_size=8),
)


def arrays(recording):
    scores, quarters = recording
    calls = np.array([(start / 4, (start + length) / 4) for start, length in quarters]).reshape(-1, 2)
    return np.array(scores, np.float32), len(scores) + 3, calls


@given(recordings)
def test_documented_counting_agrees_with_comparing_every_pair(recording):
    scores, duration_s, calls = arrays(recording)
    rules = ScoringRules(BoutRules(0.8, 1), 4, 0.25, "documented")
    bouts = [(bout.start_s, bout.end_s) for bout in find_bouts(scores, rules.bouts, 4)]

    def shares(span, others, least_s):
        return any(min(span[1], end) - max(span[0], start) > least_s for start, end in others)

    def needed_s(call):
        length_s = call[1] - call[0]
        return 1 if length_s > 1 else length_s / 2

    tp = sum(any(shares(bout, [call], needed_s(call)) for call in calls) for bout in bouts)
    found = sum(shares(call, bouts, needed_s(call)) for call in calls)
    assert judge(scores, duration_s, calls, rules).counts.calls_found == found
    fn = sum(not shares(call, bouts, 0) for call in calls)
    tn = sum(scores[s] <= 0.8 and not shares((s, s + 4), calls, 0) for s in range(0, len(scores), 4))
    assert judge(scores, duration_s, calls, rules).counts[:4] == (tp, len(bouts) - tp, fn, tn)


@settings(max_examples=150)
@given(
    recordings,
    st.sampled_from(["calls", "documented", "eso"]),
    st.sampled_from([0, 0.1, 0.25, 1]),
    st.booleans(),
)
def test_the_sweep_equals_judging_under_each_rule(recording, counting, overlap, count_all):
    scores, duration_s, calls = arrays(recording)
    is_sure = (np.arange(len(calls)) % 2 == 0) | count_all
    calls, doubtful = calls[is_sure], calls[~is_sure]
    thresholds = [0, 0.2, 0.49, 0.5, 0.7, 0.95, 1]

    def rules(threshold, min_windows):
        return ScoringRules(BoutRules(threshold, min_windows), 4, overlap, counting)

    expected = [
        [list(judge(scores, duration_s, calls, rules(at, minimum), doubtful).counts) for at in thresholds]
        for minimum in (1, 3, 2)
    ]
    swept = sweep(
        scores, duration_s, calls, rules(0.8, 2), doubtful, thresholds=thresholds, min_windows=(1, 3, 2)
    )
    assert swept.tolist() == expected


@pytest.mark.parametrize("windows", [0, 30_000])
def test_the_sweep_takes_a_recording_with_no_windows_or_with_hours_of_them(windows):
    scores = np.random.default_rng(0).random(windows, np.float32)
    calls = np.array([[1, 2.5], [900.2, 900.4], [29_000, 29_010]])
    rules = ScoringRules(BoutRules(0.8, 2), 4, 0.25)
    thresholds = [step / 10 for step in range(10)]
    swept = sweep(scores, windows + 3, calls, rules, thresholds=thresholds, min_windows=[2])
    assert swept[0, 8].tolist() == list(judge(scores, windows + 3, calls, rules).counts)
