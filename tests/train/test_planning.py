"""What is settled before any network learns. None of this needs torch."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eso_edge import EsoEdgeError
from eso_edge.core.mel import bands_hz, filterbank, heard_range_hz
from eso_edge.core.settings import Gene
from eso_edge_datasets.windows import LabelledScores
from eso_edge_train.calibration import calibrate, logit, sigmoid
from eso_edge_train.chance import auc_beyond_chance
from eso_edge_train.chromosomes import ChromosomeSpace, count_rows
from eso_edge_train.deadline import TimeBudget
from eso_edge_train.excerpts import choose_excerpts
from eso_edge_train.options import TrainingOptions
from eso_edge_train.preparation import make_plan
from eso_edge_train.resolution import only_bands, rows_of
from eso_edge_train.stretches import count_calls, total_s
from tests.train.datasets import annotated


def plan_for(recordings, listed=(), **options):
    return make_plan(recordings, set(listed), TrainingOptions(**options))


def minutes(files, sites=1, **options):
    calls_s = np.arange(3, 60, 10)
    return [annotated(f"{n}.wav", 60, calls_s, site=f"site{n % sites}", **options) for n in range(files)]


def seconds_of(stretches):
    return [(each.audio, second) for each in stretches for second in range(each.start_s, each.stop_s)]


@pytest.mark.parametrize(
    ("files", "sites", "by"), [(12, 4, "site"), (12, 2, "file"), (4, 1, "file"), (2, 1, "time")]
)
def test_validation_is_held_out_in_the_largest_units_that_leave_most_to_learn_from(files, sites, by):
    holdout = plan_for(minutes(files, sites)).holdout

    assert holdout.by == by
    assert 0.15 <= count_calls(holdout.validation) / (6 * files) <= 0.4
    if by == "site":
        sites_trained_on = {stretch.audio.recording.site for stretch in holdout.training}
        assert not sites_trained_on & {stretch.audio.recording.site for stretch in holdout.validation}


@given(st.lists(st.integers(1, 40), min_size=1, max_size=5), st.integers(0, 99))
def test_every_second_and_every_call_is_in_one_part(calls_by_file, seed):
    random = np.random.default_rng(seed)
    calls_by_file[0] += 12
    recordings = [
        annotated(f"{number}.wav", 9 * calls + 0.5, np.sort(random.uniform(0, 9 * calls - 1, calls)))
        for number, calls in enumerate(calls_by_file)
    ]

    holdout = plan_for(recordings, seed=seed).holdout

    uses = Counter(seconds_of(holdout.training) + seconds_of(holdout.validation))
    assert len(uses) == uses.total() == 9 * sum(calls_by_file)
    assert count_calls(holdout.training) + count_calls(holdout.validation) == sum(calls_by_file)


def test_a_validation_list_is_used_unless_it_holds_no_calls():
    recordings = [*minutes(4), annotated("quiet.wav", 60, [])]

    listed = plan_for(recordings, ["0.wav"])
    unusable = plan_for(recordings, ["quiet.wav"])

    assert [stretch.audio.recording.name for stretch in listed.holdout.validation] == ["0.wav"]
    assert count_calls(unusable.holdout.validation) >= 3
    assert "validation list" in unusable.notices[0]


def test_too_little_data_is_refused_with_what_to_annotate():
    with pytest.raises(EsoEdgeError, match=r"only 6 calls.*Annotate 30"):
        plan_for(minutes(1))
    with pytest.raises(EsoEdgeError, match="audio without the species"):
        plan_for([annotated("all-calls.wav", 60, np.arange(59))])


@pytest.mark.parametrize(
    ("rate_hz", "call_s", "band_hz", "window_s"),
    [
        (48_000, 6, (15, 80), 4),
        (44_100, 0.8, (120, 220), 2),
        (22_050, 2.5, (2000, 9000), 3),
        (16_000, 0, (0, 8000), 1),
        (48_000, 0.1, (7000, 7300), 1),
        (384_000, 0.008, (42_000, 75_000), 1),
    ],
    ids=["elephant", "bittern", "wren", "marks", "chip", "bat"],
)
def test_the_spectrogram_suits_the_calls(rate_hz, call_s, band_hz, window_s):
    recordings = [
        annotated(f"{n}.wav", 120, [5, 35, 65, 95], rate_hz=rate_hz, call_s=call_s, band_hz=band_hz)
        for n in range(4)
    ]

    whole = plan_for(recordings).features

    assert whole.window_s == window_s
    assert whole.rate_hz <= rate_hz
    assert whole.f_max_hz >= 0.9 * band_hz[1]
    assert filterbank(whole, whole.rows)[:, 2:].any(axis=1).all()
    call_rows = rows_of(band_hz, whole)
    assert len(call_rows) >= 3
    lean = only_bands(whole, (Gene(call_rows.start, 2),))
    assert 2 * heard_range_hz(lean)[1] < lean.rate_hz <= max(2.7 * heard_range_hz(lean)[1], 1000)
    assert lean.frames == whole.frames
    assert bands_hz(lean)[0][0] <= max(band_hz[0], whole.f_min_hz)


def test_options_override_each_choice():
    options = {"window_s": 3, "rate_hz": 6000, "frames_per_s": 50, "mel_rows": 40, "band_hz": (500, 900)}

    plan = plan_for(minutes(4), **options)

    features = plan.features
    assert (features.window_s, features.rate_hz, features.hop, features.n_mels) == (3, 6000, 120, 40)
    assert plan.band_hz == (500, 900)


def test_a_recording_whose_rate_cannot_hold_the_calls_is_named_and_left_out():
    recordings = [*minutes(4, rate_hz=48_000, band_hz=(5000, 7000)), annotated("phone.wav", 60, [])]

    plan = plan_for(recordings)

    assert plan.features.rate_hz == 48_000
    assert "phone.wav" in plan.notices[0]


def test_the_audio_that_is_read_stops_growing_with_the_hours():
    def seconds_read(hours):
        recordings = [annotated(f"{n}.wav", 3600, np.arange(5, 3600, 60)) for n in range(hours)]
        plan = plan_for(recordings)
        excerpts = choose_excerpts(
            plan.holdout.training, plan.holdout.validation, plan.features, 10, np.random.default_rng(0)
        )
        assert not set(seconds_of(excerpts.training)) & set(seconds_of(plan.holdout.validation))
        assert total_s(excerpts.to_scan) <= 10.1 * 3600
        return total_s(excerpts.training + excerpts.validation)

    assert seconds_read(40) <= 1.1 * seconds_read(12) <= 4 * 3600


@given(st.integers(24, 96), st.integers(0, 95), st.integers(1, 60), st.integers(0, 99))
def test_chromosomes_keep_to_their_space(mel_rows, first_row, height, seed):
    random = np.random.default_rng(seed)
    first_row %= mel_rows
    space = ChromosomeSpace.around(range(first_row, min(first_row + height, mel_rows)), mel_rows)
    family = [space.widest_band(random.random(mel_rows)), space.random(random)]
    for _ in range(20):
        family.append(space.child(family[-1], family[-2], random))

    for chromosome in family:
        rows = np.flatnonzero(space.mask(chromosome))
        assert len(rows) == count_rows(chromosome) <= mel_rows / 3
        assert len(rows) % 4 == 0
        assert set(rows) <= set(space.allowed)


def test_calibration_recovers_the_true_odds_from_overconfident_scores():
    random = np.random.default_rng(0)
    true_logits = random.normal(0, 2, 20_000)
    is_call = random.random(len(true_logits)) < sigmoid(true_logits)
    distorted = sigmoid(1.5 * true_logits - 1).astype(np.float32)

    calibration = calibrate(LabelledScores(positives=distorted[is_call], negatives=distorted[~is_call]))

    scores = calibration.of_probabilities(distorted)
    assert np.abs(scores / (4 - 3 * scores) - sigmoid(true_logits)).max() < 0.03


def test_where_calls_are_rare_a_window_at_the_threshold_is_as_likely_a_call_as_not():
    random = np.random.default_rng(0)
    true_logits = random.normal(-6, 3, 100_000)
    is_call = random.random(len(true_logits)) < sigmoid(true_logits)
    scores = sigmoid(true_logits + 3).astype(np.float32)

    calibration = calibrate(LabelledScores(positives=scores[is_call], negatives=scores[~is_call]))

    near_threshold = np.abs(logit(calibration.of_probabilities(scores)) - np.log(4)) < 0.3
    assert is_call[near_threshold].mean() == pytest.approx(0.5, abs=0.05)


def test_a_stage_skips_work_only_when_it_would_end_late():
    def steps_done(step_s):
        done = 0
        now_s = 0.0
        budget = TimeBudget(200, clock=lambda: now_s)
        deadline = budget.deadline(0.5)
        for step in range(1000):
            if not deadline.is_behind(step / 1000):
                now_s += step_s
                done += 1
        assert now_s <= 100 + step_s
        return done, budget.ran_short

    assert steps_done(0.09) == (1000, False)
    assert steps_done(0.5) == (200, True)


@pytest.mark.parametrize(("positives", "negatives"), [(3, 9), (3, 30), (8, 8), (15, 15), (20, 200)])
def test_a_coin_hardly_ever_passes_for_better_than_chance(positives, negatives):
    scores = np.random.default_rng(0).random((4000, positives + negatives))
    aucs = (scores[:, :positives, None] > scores[:, None, positives:]).mean(axis=(1, 2))

    needed = auc_beyond_chance(positives=positives, negatives=negatives)

    assert needed <= 1
    assert np.mean(aucs >= needed) < 0.01
