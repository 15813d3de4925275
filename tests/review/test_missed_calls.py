"""The sample of audio outside the bouts, and the estimate of missed calls against simulated truth."""

from datetime import timedelta

import numpy as np
import pytest
import soundfile

from eso_edge.review.missed_calls import estimate_missed_calls
from eso_edge.review.outside import OutsideAudio
from eso_edge.store.study import Study
from eso_edge.store.verdicts import Verdicts
from tests.review.simulated_misses import SCENES, simulate
from tests.store.archives import NOON, recording, write_archive
from tests.store.folders import NOON_UTC, bout, span, write_folder


def archive_of(folder, *recordings):
    """The files are there, though they hold nothing."""
    for path, *_facts in recordings:
        (folder / "archive" / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / "archive" / path).touch()
    return write_archive(folder / "data", *recordings)


def stretches_of(data, label="whistler"):
    study = Study([data])
    return list(OutsideAudio(study, label, list(study.bouts())).in_random_order(Verdicts()))


def places(stretches):
    return sorted((each.file, each.start_s) for each in stretches)


def test_every_live_stretch_that_no_bout_touches_comes_once(tmp_path):
    data = archive_of(
        tmp_path,
        recording("north/a.wav", NOON, 20, bouts=[(4, 1, 0.9), (17, 7, 0.9)], dead=[(11, 1)]),
        recording("north/b.wav", NOON + timedelta(seconds=20), 13, continues="north/a.wav"),
        recording("north/c.wav", NOON + timedelta(hours=1), 6, label="owl"),
    )
    stretches = stretches_of(data)
    assert places(stretches) == [("a.wav", 0), ("a.wav", 6), ("a.wav", 12), ("b.wav", 6), ("b.wav", 9)]
    outside = OutsideAudio(Study([data]), "whistler")
    assert [outside.stretch(each.id) for each in stretches] == stretches
    assert outside.stretch(stretches_of(data, "owl")[0].id) is None


def test_added_recordings_fall_in_between_and_another_model_gets_another_order(tmp_path):
    first = recording("north/a.wav", NOON, 300)
    order = [each.id for each in stretches_of(archive_of(tmp_path, first))]
    longer = stretches_of(archive_of(tmp_path, recording("north/b.wav", NOON + timedelta(days=1), 900)))
    assert [each.id for each in longer if each.file == "a.wav"] == order
    assert 15 <= sum(each.file == "a.wav" for each in longer[:100]) <= 35

    again = stretches_of(archive_of(tmp_path, recording("north/a.wav", NOON, 300, model="new")))
    new_order = [each.id for each in again if each.file == "a.wav"]
    assert sorted(new_order) == sorted(order)
    assert new_order != order


@pytest.mark.parametrize("clock_set_by_s", [0, 5000])
def test_a_card_offers_its_background_recordings_outside_its_bouts(tmp_path, clock_set_by_s):
    moved = {"uncorrected_utc": NOON_UTC} if clock_set_by_s else {}
    start_utc = NOON_UTC + clock_set_by_s
    card = write_folder(tmp_path / "card", span("s", start_utc, 600, **moved), bout("b", start_utc + 67.5))
    name = "000000/000000001_20260301_120100Z_ridge.flac"
    (card / "background" / name).parent.mkdir(parents=True)
    soundfile.write(card / "background" / name, np.random.default_rng(0).normal(0, 0.1, 20 * 8000), 8000)
    stretches = stretches_of(card)
    assert places(stretches) == [(name, 0), (name, 3), (name, 15)]
    assert {each.timestamp - each.start_s for each in stretches} == {start_utc + 60}
    assert stretches[0].path == card / "background" / name


def test_the_estimate_needs_an_unbroken_sample_and_the_precision(tmp_path):
    data = archive_of(tmp_path, recording("north/a.wav", NOON, 300, bouts=[(0, 30, 0.9), (30, 30, 0.8)]))
    assert estimate_missed_calls(Study([data]), "whistler") is None
    stretches = stretches_of(data)
    rows = [f"{each.id},{'yes' if number < 4 else 'no'}" for number, each in enumerate(stretches[:50])]
    del rows[40]
    (data / "verdicts.csv").write_text("\n".join(["id,verdict", *rows, ""]))
    missed = estimate_missed_calls(Study([data]), "Whistler")
    assert (missed.checked, missed.with_call, missed.share) == (40, 4, None)

    with (data / "verdicts.csv").open("a") as file:
        file.writelines(f"{each.id},{int(each.score > 0.85)}\n" for each in Study([data]).bouts())
    study = Study([data])
    missed = estimate_missed_calls(study, "whistler")
    assert missed.share == pytest.approx(9 / (9 + 10))  # A tenth of the 90 stretches outside the true bout.
    assert "missed an estimated 47 %" in missed.sentence()
    assert study.verdict_notices() == []


def test_recordings_that_are_gone_are_passed_over_quickly(tmp_path):
    days = [recording(f"north/{day}.wav", NOON + timedelta(days=day), 80_000) for day in range(100)]
    assert stretches_of(write_archive(tmp_path / "data", *days)) == []


def test_the_interval_covers_the_truth_and_the_estimate_is_near_it(tmp_path):
    covered = []
    for number, scene in enumerate(SCENES):
        trials = [simulate(tmp_path / f"{number}-{seed}", scene, seed) for seed in range(12)]
        covered += [missed.low <= truth.of_stretches <= missed.high for missed, truth in trials]
        assert abs(np.mean([missed.share - truth.of_stretches for missed, truth in trials])) < 0.06
        assert np.mean([missed.high - missed.low for missed, _truth in trials]) < 0.5
    assert np.mean(covered) >= 0.95
