"""The intervals by which a threshold is planned."""

import numpy as np
import pytest
from scipy import stats

from eso_edge.confidence import poisson_interval
from eso_edge_datasets.counting import Counts
from eso_edge_datasets.planning import outlook


@pytest.mark.parametrize("count", [1, 3, 20, 500])
def test_the_interval_of_a_count_is_close_to_the_exact_one(count):
    exact = (stats.chi2.ppf(0.025, 2 * count) / 2, stats.chi2.ppf(0.975, 2 * count + 2) / 2)
    assert poisson_interval(count) == pytest.approx(exact, rel=0.01, abs=0.02)


def test_a_test_without_errors_does_not_pass_for_certainty():
    expected = outlook([Counts(calls=10, calls_found=10)], [3600])
    assert (expected.share_found.value, expected.false_alarms_a_night.value) == (1, 0)
    assert expected.share_found.low < 0.7
    assert expected.false_alarms_a_night.high == pytest.approx(12 * 3.69, rel=0.01)


def test_errors_in_one_file_are_less_certain_than_as_many_in_all():
    spread = outlook([Counts(fp=5, calls=10, calls_found=9)] * 10, [600] * 10)
    clustered = outlook([Counts(fp=50, calls=10)] + [Counts(calls=10, calls_found=10)] * 9, [600] * 10)
    assert clustered.false_alarms_a_night.value == spread.false_alarms_a_night.value == pytest.approx(360)
    assert clustered.false_alarms_a_night.high > 2 * spread.false_alarms_a_night.high
    assert clustered.share_found.low < spread.share_found.low


def test_what_a_test_cannot_show_is_unknown():
    assert outlook([Counts(fp=1)], [60]).share_found is None
    assert outlook([Counts(calls=1)], [0]).false_alarms_a_night is None


def test_the_intervals_cover_the_truth_where_files_differ():
    random = np.random.default_rng(0)
    covered = []
    for _ in range(100):
        found = random.binomial(5, random.beta(4, 1, 30))
        alarms = random.poisson(random.exponential(2, 30))
        files = [Counts(fp=fp, calls=5, calls_found=hits) for fp, hits in zip(alarms, found, strict=True)]
        expected = outlook(files, [3600] * 30)
        share, nightly = expected.share_found, expected.false_alarms_a_night
        covered.append((share.low <= 0.8 <= share.high, nightly.low <= 24 <= nightly.high))
    assert np.mean(covered, axis=0).min() >= 0.9
