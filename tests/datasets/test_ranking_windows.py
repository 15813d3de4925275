import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eso_edge_datasets.windows import (
    LabelledScores,
    auc,
    average_precision,
    clip_scores,
    label_windows,
    share_positive,
    window_scores,
)


def scores(positives, negatives):
    return LabelledScores(np.array(positives, np.float32), np.array(negatives, np.float32))


@given(st.lists(st.tuples(st.integers(0, 100), st.integers(1, 40)), max_size=6), st.integers(1, 4))
def test_labels_agree_with_comparing_every_window_with_every_call(tenths, window_s):
    def label(start):
        shared = [(min(start + 10 * window_s, at + size) - max(start, at), size) for at, size in tenths]
        if any(10 * overlap >= 6 * min(size, 10 * window_s) for overlap, size in shared):
            return 1
        return -1 if any(overlap > 0 for overlap, _ in shared) else 0

    calls = np.array([(at, at + size) for at, size in tenths]).reshape(-1, 2) / 10
    assert label_windows(np.arange(120) / 10, window_s, calls).tolist() == [label(n) for n in range(120)]


def test_dead_windows_are_no_easy_negatives():
    probabilities = np.array([0.5, 0, 0, 0.75], np.float32)
    labelled = window_scores(probabilities, 1, np.array([[0, 1.0]]), dead=probabilities == 0)
    assert auc(labelled) == 0


def test_a_clip_is_one_score_with_or_without_the_call():
    random = np.random.default_rng(0)
    clips = [clip_scores(random.random(8, np.float32), has_call=n % 2 == 0) for n in range(1000)]
    joined = LabelledScores.join(clips)
    assert len(joined.positives) == len(joined.negatives) == 500
    assert auc(joined) == pytest.approx(0.5, abs=0.05)


def test_random_scores_show_no_skill_where_clips_stand_beside_other_audio():
    random = np.random.default_rng(0)
    clips = [clip_scores(random.random(8, np.float32), has_call=True) for _ in range(500)]
    noise = window_scores(random.random(4000, np.float32), 1, np.empty((0, 2)), windows_per_score=8)
    assert auc(LabelledScores.join([*clips, noise])) == pytest.approx(0.5, abs=0.05)


def test_a_stretch_scores_its_highest_window_and_is_negative_only_if_it_touches_no_call():
    probabilities = np.arange(7, dtype=np.float32)
    labelled = window_scores(probabilities, 1, np.array([[1, 2.2]]), windows_per_score=2)
    assert (labelled.positives.tolist(), labelled.negatives.tolist()) == ([1], [5, 6])


tied_scores = st.lists(st.sampled_from([0, 0.25, 0.5, 1]), min_size=1, max_size=12)


@given(tied_scores, tied_scores)
def test_auc_and_average_precision_agree_with_their_definitions(positives, negatives):
    wins = [(p > n) + (p == n) / 2 for p in positives for n in negatives]
    precisions = [
        sum(s >= p for s in positives) / sum(s >= p for s in positives + negatives) for p in positives
    ]
    assert auc(scores(positives, negatives)) == pytest.approx(np.mean(wins))
    assert average_precision(scores(positives, negatives)) == pytest.approx(np.mean(precisions))


def test_a_constant_scores_what_chance_does():
    constant = scores([1] * 3, [1] * 9)
    assert auc(constant) == 0.5
    assert average_precision(constant) == share_positive(constant) == 0.25


def test_one_kind_of_window_cannot_be_ranked():
    assert auc(scores([1], [])) is None
    assert average_precision(scores([], [1])) is None
