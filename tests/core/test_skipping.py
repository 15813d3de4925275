"""A stream that skips windows gives exactly the bouts of one that scores them all."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eso_edge import Detector, Result
from eso_edge.core.settings import BoutRules, FeatureSettings, Gene
from eso_edge.core.stream import LabelModel, Stream
from tests.signals import RATE_HZ, calls, noise

SMALL_RATE_HZ = 2000
AUDIO = noise(70, SMALL_RATE_HZ)


def erratic_network(images):
    """Its answers wander from 0 to 1 with the image, so that runs of all lengths occur."""
    return (0.5 + 0.5 * np.sin(40 * images[:, :, :, 2:-2].std(axis=(1, 2, 3)))).astype(np.float32)


def through(stream, samples, cuts, gaps, in_batches):
    results = []
    for index, block in enumerate(np.split(samples, sorted(cuts))):
        results.append(stream.push(block, whole_batches=index in in_batches))
        if index in gaps:
            results.append(stream.gap(1.5))
    return Result.join([*results, stream.end()])


@settings(max_examples=150)
@given(
    window_s=st.integers(1, 6),
    hop=st.sampled_from([50, 64, 160]),
    scaled_by=st.sampled_from(["spectrogram", "row_means"]),
    threshold=st.sampled_from([0, 0.05, 0.3, 0.6, 0.9, 1]),
    min_windows=st.integers(1, 8),
    cuts=st.lists(st.integers(0, len(AUDIO)), max_size=60),
    gaps=st.sets(st.integers(0, 10), max_size=3),
    in_batches=st.sets(st.integers(0, 60), max_size=30),
    dropout=st.integers(0, len(AUDIO) + 20_000),
)
def test_any_rules_blocks_and_gaps_give_the_same_bouts(
    window_s, hop, scaled_by, threshold, min_windows, cuts, gaps, in_batches, dropout
):
    hop = 50 if scaled_by == "row_means" else hop
    features = FeatureSettings(
        SMALL_RATE_HZ, window_s, 128, hop, 8, 50, 900, (Gene(2, 3),), scaled_by=scaled_by
    )
    rules = BoutRules(threshold, min_windows)
    samples = AUDIO.copy()
    samples[dropout : dropout + 300] = 0
    every, some = (
        through(
            Stream(LabelModel(features, rules, erratic_network), SMALL_RATE_HZ, None, bouts_only),
            samples,
            cuts,
            gaps,
            in_batches,
        )
        for bouts_only in (False, True)
    )

    assert [(bout.start_s, bout.end_s) for bout in some.bouts] == [
        (bout.start_s, bout.end_s) for bout in every.bouts
    ]
    assert some.dead_seconds == every.dead_seconds
    np.testing.assert_array_equal(some.start_s, every.start_s)
    np.testing.assert_array_equal(some.dead, every.dead)
    scored = np.isfinite(some.probabilities)
    np.testing.assert_allclose(some.probabilities[scored], every.probabilities[scored], atol=1e-4)


@pytest.fixture(scope="module")
def detector(example_models):
    return Detector(example_models / "eso")


def test_two_quiet_windows_in_three_are_skipped_but_never_the_first_or_last(detector):
    probabilities = detector.detect(calls(23, seed=200), RATE_HZ, bouts_only=True).probabilities
    assert np.flatnonzero(np.isfinite(probabilities)).tolist() == [0, 3, 6, 9, 12, 15, 18, 21]

    probabilities = detector.detect(calls(22, seed=200), RATE_HZ, bouts_only=True).probabilities
    assert np.isfinite(probabilities[-1])


@pytest.mark.parametrize(("positive", "also_scored"), [([6], [5, 7]), ([6, 7], [5, 7, 8]), ([7, 8], [])])
def test_only_the_windows_beside_a_positive_one_are_scored_too(positive, also_scored):
    features = FeatureSettings(SMALL_RATE_HZ, 1, 128, 64, 8, 50, 900, (Gene(2, 3),))
    seconds = AUDIO[: 13 * SMALL_RATE_HZ].reshape(13, -1).copy()
    seconds[positive, : SMALL_RATE_HZ // 2] //= 50

    def starts_quietly(images):
        rise = (images[..., -12:] - images[..., :12]).mean(axis=(1, 2, 3))
        return np.where(rise > 0.2, np.float32(0.9), np.float32(0.1))

    stream = Stream(
        LabelModel(features, BoutRules(0.8, 3), starts_quietly), SMALL_RATE_HZ, None, bouts_only=True
    )
    probabilities = Result.join([stream.push(seconds.ravel()), stream.end()]).probabilities

    assert np.flatnonzero(np.isfinite(probabilities)).tolist() == sorted([0, 3, 6, 9, 12, *also_scored])


def test_a_bout_closes_as_promptly_and_the_next_score_is_announced(detector):
    samples = calls(60)
    skipping = detector.stream(RATE_HZ, bouts_only=True)
    scoring_all = detector.stream(RATE_HZ)
    closed = 0
    for block in np.split(samples, 240):
        due_s = skipping.next_score_s
        result = skipping.push(block)
        assert (len(result.probabilities) > 0) == (skipping.position_s >= due_s)
        assert [bout.start_s for bout in result.bouts] == [
            bout.start_s for bout in scoring_all.push(block).bouts
        ]
        closed += len(result.bouts)
    assert closed >= 2
