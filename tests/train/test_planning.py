"""What is settled before any network learns. None of this needs torch."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from eso_edge import EsoEdgeError
from eso_edge.audio.identity import file_checksum
from eso_edge.core.mel import bands_hz, filterbank, heard_range_hz
from eso_edge.core.settings import Gene
from eso_edge_datasets.annotations import Box
from eso_edge_datasets.windows import LabelledScores, auc
from eso_edge_train.calibration import THRESHOLD_LOGIT, calibrate
from eso_edge_train.chromosomes import ChromosomeSpace, count_rows
from eso_edge_train.excerpts import choose_unlabelled, find_unlabelled
from eso_edge_train.folds import auc_beyond_chance, top_ranks_beat_chance
from eso_edge_train.options import TrainingOptions
from eso_edge_train.preparation import make_plan
from eso_edge_train.resolution import only_bands, rows_of
from eso_edge_train.stretches import count_calls, for_label, total_s
from eso_edge_train.time_budget import TimeBudget
from tests.train.datasets import LABEL, annotated


def plan_for(recordings, labels=(LABEL,), has_unlabelled=False, **options):
    return make_plan(recordings, labels, TrainingOptions(**options), has_unlabelled=has_unlabelled)


def with_calls_of(label, audio, calls_s):
    return replace(audio, calls=audio.calls + [Box(start_s, start_s + 1, (label,)) for start_s in calls_s])


def minutes(files, sites=1, **options):
    calls_s = np.arange(3, 60, 10)
    return [annotated(f"{n}.wav", 60, calls_s, site=f"site{n % sites}", **options) for n in range(files)]


def seconds_of(stretches):
    return [(each.audio, second) for each in stretches for second in range(each.start_s, each.stop_s)]


@pytest.mark.parametrize(
    ("files", "sites", "by"), [(12, 4, "site"), (12, 2, "file"), (4, 1, "file"), (2, 1, "time")]
)
def test_folds_are_made_of_the_largest_units_that_give_each_a_fair_share(files, sites, by):
    folds = plan_for(minutes(files, sites)).folds

    assert folds.by == by
    assert all(0.15 <= count_calls(part) / (6 * files) <= 0.5 for part in folds.parts)
    if by == "site":
        for fold, part in enumerate(folds.parts):
            sites_trained_on = {stretch.audio.recording.site for stretch in folds.without(fold)}
            assert not sites_trained_on & {stretch.audio.recording.site for stretch in part}


@given(st.lists(st.integers(1, 40), min_size=1, max_size=5), st.integers(0, 99))
def test_every_second_and_every_call_is_in_one_fold(calls_by_file, seed):
    random = np.random.default_rng(seed)
    calls_by_file[0] += 12
    recordings = [
        annotated(f"{number}.wav", 9 * calls + 0.5, np.sort(random.uniform(0, 9 * calls - 1, calls)))
        for number, calls in enumerate(calls_by_file)
    ]

    folds = plan_for(recordings, seed=seed).folds

    uses = Counter(seconds_of(folds.stretches))
    assert len(uses) == uses.total() == 9 * sum(calls_by_file)
    assert count_calls(folds.stretches) == sum(calls_by_file)


def test_too_little_data_is_refused_with_what_to_annotate():
    with pytest.raises(EsoEdgeError, match=r"only 6 calls.*Annotate 30.*--unlabelled"):
        plan_for(minutes(1))
    with pytest.raises(EsoEdgeError, match="audio without the species"):
        plan_for([annotated("all-calls.wav", 60, np.arange(59))])


def test_a_few_examples_are_planned_unchecked_if_there_is_an_archive():
    plan = plan_for([annotated(f"{n}.wav", 3, [0], call_s=3) for n in range(3)], has_unlabelled=True)

    assert (plan.labels, plan.checked, plan.from_few_examples) == ([LABEL], [], [LABEL])
    assert plan.lacks_background


def test_each_fold_has_its_share_of_a_rare_label_and_one_with_too_few_calls_stops_no_other():
    recordings = minutes(30)
    recordings[:3] = [with_calls_of("owl", audio, [5, 25, 45]) for audio in recordings[:3]]
    recordings[3] = with_calls_of("frog", recordings[3], [7])

    plan = plan_for(recordings, [LABEL, "owl", "frog"])

    assert plan.labels == plan.checked == [LABEL, "owl"]
    assert "only 1 call" in plan.refusals["frog"]
    assert [count_calls(for_label(part, "owl")) for part in plan.folds.parts] == [3, 3, 3]


def test_a_rare_label_keeps_all_its_calls_among_hours_of_a_common_one():
    recordings = [annotated(f"{n}.wav", 3600, np.arange(5, 3600, 10)) for n in range(8)]
    recordings[0] = with_calls_of("owl", recordings[0], np.arange(100, 3600, 350))

    held = plan_for(recordings, [LABEL, "owl"]).excerpts.held

    assert count_calls(for_label(held, "owl")) == 10
    assert total_s(held) < 2 * 3600


@pytest.mark.parametrize(
    ("rate_hz", "call_s", "band_hz", "steps_per_s"),
    [
        (48_000, 6, (15, 80), 3),
        (44_100, 0.8, (120, 220), 3),
        (22_050, 2.5, (2000, 9000), 10),
        (16_000, 0, (0, 8000), 10),
        (48_000, 0.1, (7000, 7300), 10),
        (384_000, 0.008, (42_000, 75_000), 20),
    ],
    ids=["elephant", "bittern", "wren", "marks", "chip", "bat"],
)
def test_the_spectrogram_suits_the_calls(rate_hz, call_s, band_hz, steps_per_s):
    recordings = [
        annotated(f"{n}.wav", 120, [5, 35, 65, 95], rate_hz=rate_hz, call_s=call_s, band_hz=band_hz)
        for n in range(4)
    ]

    whole = plan_for(recordings).features

    assert whole.steps_per_s == steps_per_s
    assert whole.rate_hz <= rate_hz
    assert whole.f_max_hz >= 0.9 * band_hz[1]
    assert filterbank(whole, whole.rows)[:, 2:].any(axis=1).all()
    call_rows = rows_of(band_hz, whole)
    assert len(call_rows) >= 3
    lean = only_bands(whole, (Gene(call_rows.start, 2),))
    # At 80 frames a second, the quick rates start at 1200 Hz, and lie up to a third apart.
    assert 2 * heard_range_hz(lean)[1] < lean.rate_hz <= max(2.4 * 4 / 3 * heard_range_hz(lean)[1], 1200)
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


def test_background_at_lower_rates_than_calls_without_frequencies_is_kept():
    calls = [annotated(f"song{n}.wav", 4, [0], call_s=4, rate_hz=48_000) for n in range(12)]
    others = [
        annotated(f"other{n}.wav", 4, [], rate_hz=rate_hz) for n, rate_hz in enumerate([22_050, 44_100] * 6)
    ]

    plan = plan_for(calls + others)

    assert len(plan.folds.stretches) == 24
    assert not plan.notices
    assert 22_050 < plan.features.rate_hz <= 44_100


def test_unlabelled_audio_is_bounded_spread_and_opened_no_further_than_needed(tmp_path):
    random = np.random.default_rng(0)
    for number in range(30):
        soundfile.write(tmp_path / f"{number}.wav", random.normal(0, 0.1, 100_000), 1000)
    features = plan_for(minutes(4)).features
    known = {file_checksum(tmp_path / "3.wav")}

    def chosen(paths):
        return choose_unlabelled(paths, known, None, features, 0.5, np.random.default_rng(0))

    paths = find_unlabelled([tmp_path])
    stretches = chosen(paths).stretches
    assert 700 <= total_s(stretches) <= 740
    assert {each.audio.recording.audio.stem for each in stretches} == {str(n) for n in range(30)} - {"3"}

    for number in range(30, 300):
        soundfile.write(tmp_path / f"{number}.wav", random.normal(0, 0.1, 10_000), 1000)
    (tmp_path / "broken").mkdir()
    for number in range(300):
        (tmp_path / "broken" / f"{number}.wav").write_text("not audio")
    many = chosen(find_unlabelled([tmp_path]))
    assert total_s(many.stretches) <= 740
    assert 0 < len(many.failures) < 150


def test_the_audio_that_is_read_stops_growing_with_the_hours():
    def seconds_read(hours):
        recordings = [annotated(f"{n}.wav", 3600, np.arange(5, 3600, 60)) for n in range(hours)]
        excerpts = plan_for(recordings).excerpts
        assert total_s(excerpts.to_scan) <= 10.1 * 3600
        return total_s(excerpts.held)

    assert seconds_read(40) <= 1.1 * seconds_read(12) <= 2 * 3600


@given(st.integers(24, 96), st.integers(0, 95), st.integers(1, 60), st.integers(0, 99))
def test_chromosomes_keep_to_their_space(mel_rows, first_row, height, seed):
    random = np.random.default_rng(seed)
    first_row %= mel_rows
    space = ChromosomeSpace.around(range(first_row, min(first_row + height, mel_rows)), mel_rows)
    family = [space.first_band(random.random(mel_rows)), space.random(random)]
    for _ in range(20):
        family.append(space.child(family[-1], family[-2], random))

    for chromosome in family:
        rows = np.flatnonzero(space.mask(chromosome))
        assert len(rows) == count_rows(chromosome) <= max(16, 0.75 * mel_rows + 0.5)
        assert len(rows) % 8 == 0
        assert set(rows) <= set(space.allowed)


@pytest.mark.parametrize("confidence", [1, 5, 40])
def test_calls_can_be_ranked_by_their_rounded_scores_however_sure_the_network_is(confidence):
    of_calls = confidence * np.random.default_rng(0).normal(5, 1.5, 300).astype(np.float32)

    calibration = calibrate(of_calls, -2 * of_calls)

    assert calibration.scores(np.array([THRESHOLD_LOGIT])) == pytest.approx(0.8)
    as_a_table_has_them = np.round(calibration.scores(of_calls), 4)
    assert as_a_table_has_them.max() < 0.9995
    assert len(set(as_a_table_has_them)) > 200


def test_background_scores_low_though_the_network_knows_its_few_calls_by_heart():
    of_background = np.random.default_rng(0).normal(-5, 1, 300).astype(np.float32)

    scores = calibrate(np.float32([19, 20, 21]), of_background).scores(of_background)

    assert np.median(scores) == pytest.approx(0.3, abs=0.001)
    assert np.mean(scores > 0.5) < 0.02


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
    at_the_top = [
        top_ranks_beat_chance(
            LabelledScores(*np.split(each, [positives])), positives=positives, negatives=negatives
        )
        for each in scores
    ]

    assert needed <= 1
    assert np.mean((aucs >= needed) | at_the_top) < 0.01


def test_a_model_that_knows_a_third_of_the_calls_well_is_no_coin():
    scores = LabelledScores(
        positives=np.append(np.linspace(0, 0.9, 14), np.full(6, 2)), negatives=np.linspace(0, 1, 500)
    )

    assert auc(scores) < auc_beyond_chance(positives=20, negatives=500)
    assert top_ranks_beat_chance(scores, positives=20, negatives=500)
