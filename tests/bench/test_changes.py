"""Intervals, and what may be said of one model against another."""

import numpy as np
import pytest

from eso_edge_bench.scoring.changes import estimate
from eso_edge_datasets.counting import Counts
from eso_edge_datasets.windows import LabelledScores, auc, average_precision


def files_of(skill, count=20, seed=0):
    """Scores whose positives lie `skill` standard deviations above the negatives."""
    random = np.random.default_rng(seed)
    return [LabelledScores(random.normal(skill, size=8), random.normal(size=40)) for _ in range(count)]


REFERENCE = [Counts(tp=10 + 7 * n, fn=150 - 7 * n) for n in range(20)]
STEADY_GAIN = [Counts(tp=counts.tp + 1, fn=counts.fn - 1) for counts in REFERENCE]


def test_the_interval_of_f1_is_binomial_where_each_file_is_all_right_or_all_wrong():
    (estimates,) = estimate([[Counts(tp=1)] * 70 + [Counts(fp=1, fn=1)] * 30], [files_of(1, 100)])
    assert estimates.f1.interval == pytest.approx((0.61, 0.79), abs=0.011)


@pytest.mark.parametrize(("name", "figure"), [("auc", auc), ("average_precision", average_precision)])
def test_binned_intervals_agree_with_ranking_each_resample_anew(name, figure):
    files = files_of(1.5)
    draws = np.random.default_rng(1).integers(20, size=(1000, 20))
    resampled = [figure(LabelledScores.join([files[index] for index in draw])) for draw in draws]
    (estimates,) = estimate([REFERENCE], [files])
    assert getattr(estimates, name).interval == pytest.approx(np.percentile(resampled, [2.5, 97.5]), abs=0.01)


def test_a_small_steady_gain_shows_because_files_are_paired():
    reference, gained = estimate([REFERENCE, STEADY_GAIN], [files_of(1), files_of(1.1)])
    assert gained.f1.interval[0] < reference.f1.interval[1]
    assert gained.f1.change.reading == gained.auc.change.reading == "better"
    _, lost = estimate([STEADY_GAIN, REFERENCE], [files_of(1.1), files_of(1)])
    assert lost.f1.change.reading == "worse"


@pytest.mark.parametrize("skill", [0, 1])
def test_no_model_is_better_on_f1_alone(skill):
    _, gained = estimate([REFERENCE, STEADY_GAIN], [files_of(1), files_of(skill)])
    assert gained.f1.change.reading == "higher F1 alone"


def test_a_gain_in_one_file_is_noise_and_few_files_tell_nothing():
    reference = [Counts(tp=1, fn=9)] * 20
    _, lucky = estimate([reference, [Counts(tp=10), *reference[1:]]], [files_of(1), files_of(2)])
    assert lucky.f1.change.reading == "within noise"
    _, few = estimate([reference[:3], [Counts(tp=10)] * 3], [files_of(1, 3), files_of(3, 3)])
    assert few.f1.change.reading == few.auc.change.reading == "too few files to tell"
    (alone,) = estimate([reference[:1]], [files_of(1, 1)])
    assert alone.f1.interval is alone.auc.interval is None
