"""Span arithmetic, against plain sets of whole numbers."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from eso_edge.spans import SpanSet, to_ms

some_ranges = st.lists(st.builds(range, st.integers(-20, 20), st.integers(-20, 20)), max_size=8)


def moments(ranges):
    return {moment for each in ranges for moment in each}


@given(some_ranges, some_ranges)
def test_a_span_set_behaves_as_the_set_of_its_moments(first, second):
    ours, theirs = SpanSet.of_ranges(first), SpanSet.of_ranges(second)
    assert ours.length == len(moments(first))
    assert moments(ours.without(theirs).ranges()) == moments(first) - moments(second)
    assert moments(ours.intersection(theirs).ranges()) == moments(first) & moments(second)
    assert moments(SpanSet.union([ours, theirs]).ranges()) == moments(first) | moments(second)
    times = np.arange(-25, 25)
    assert set(times[ours.contains(times)]) == moments(first)


def test_spans_that_touch_become_one():
    assert SpanSet.of_ranges([range(2, 5), range(2)]).ranges() == [range(5)]


def test_an_endless_span_covers_all_time():
    endless = SpanSet.covering(to_ms(-np.inf), to_ms(np.inf))
    assert SpanSet.always().without(endless).is_empty
