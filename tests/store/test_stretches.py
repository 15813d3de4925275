"""The rule for verdicts: they are about stretches of a recording, and pass to the bouts of later replays."""

import os
import shutil
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eso_edge.store.study import Study
from eso_edge.store.verdicts import Chosen, Verdict, VerdictRow
from tests.store.archives import NOON, recording, write_archive


def replay(folder, stretches, label="whistler"):
    bouts = [(start_s, end_s - start_s, 0.9) for start_s, end_s in stretches]
    write_archive(folder, recording("x.wav", duration_s=600, bouts=bouts, label=label))


def judge(folder, verdicts):
    """Type a verdict for each of these stretches of the latest replay."""
    ids = {(bout.start_s, bout.end_s): bout.id for bout in Study([folder]).bouts()}
    with (folder / "verdicts.csv").open("a") as file:
        if not file.tell():
            file.write("id,verdict\n")
        file.writelines(f"{ids[stretch]},{verdict}\n" for stretch, verdict in verdicts.items())


def verdicts_now(*folders):
    study = Study(folders)
    return {(bout.start_s, bout.end_s): study.verdicts().of(bout.id) for bout in study.bouts()}


@pytest.mark.parametrize("second_folder", ["data", "data-2"])
@pytest.mark.parametrize(
    ("judged", "expected"),
    [
        ({(20, 30): "yes"}, {(0, 50): "yes"}),
        ({(20, 30): "yes"}, {(22, 33): "yes"}),
        ({(20, 30): "no"}, {(22, 25): "no"}),
        ({(20, 30): "no"}, {(0, 50): None}),
        ({(20, 30): "no", (32, 40): "no"}, {(20, 44): "no"}),
        ({(0, 40): "no", (44, 48): "yes"}, {(0, 48): "yes"}),
        ({(20, 30): "unsure"}, {(20, 30): "unsure"}),
        ({(20, 30): "unsure"}, {(20, 31): None}),
        ({(20, 24): "yes"}, {(20, 24): "yes", (22, 26): None}),
    ],
)
def test_a_verdict_passes_to_the_bouts_that_it_is_about(tmp_path, judged, expected, second_folder):
    replay(tmp_path / "data", judged)
    judge(tmp_path / "data", judged)

    replay(tmp_path / second_folder, expected)

    assert verdicts_now(tmp_path / "data", tmp_path / second_folder) == expected


def test_a_confirmed_stretch_that_no_bout_holds_goes_on_counting_once(tmp_path):
    for stretch in [(20, 40), (19, 41)]:
        replay(tmp_path, [stretch])
        judge(tmp_path, {stretch: "yes"})

    replay(tmp_path, [(22, 25)])

    assert verdicts_now(tmp_path) == {(20, 40): "yes", (22, 25): None}


def test_the_call_of_a_confirmed_stretch_is_not_in_its_rejected_part(tmp_path):
    replay(tmp_path, [(0, 48)])
    judge(tmp_path, {(0, 48): "yes"})
    replay(tmp_path, [(0, 40), (44, 48)])

    judge(tmp_path, {(0, 40): "no"})

    assert verdicts_now(tmp_path) == {(0, 40): "no", (44, 48): "yes"}


def test_a_verdict_is_about_one_label(tmp_path):
    replay(tmp_path, [(20, 30)])
    judge(tmp_path, {(20, 30): "yes"})

    replay(tmp_path, [(19, 30)])
    replay(tmp_path, [(18, 30)], label="owl")

    assert verdicts_now(tmp_path) == {(19, 30): "yes", (18, 30): None}


def test_a_verdict_passes_from_one_joined_file_to_the_next(tmp_path):
    def replay_series(first_bouts, second_bouts):
        second = recording("b.wav", NOON + timedelta(seconds=60), bouts=second_bouts, continues="a.wav")
        write_archive(tmp_path, recording("a.wav", bouts=first_bouts), second)

    replay_series([(59, 10, 0.9)], [])
    judge(tmp_path, {(59, 69): "yes"})

    replay_series([], [(1, 8, 0.9)])

    assert verdicts_now(tmp_path) == {(1, 9): "yes"}


def test_a_reviewer_can_take_back_a_confirmation_that_was_passed_on(tmp_path):
    replay(tmp_path, [(20, 30)])
    judge(tmp_path, {(20, 30): "yes"})
    replay(tmp_path, [(18, 32)])
    study = Study([tmp_path])
    (bout,) = study.bouts()
    assert study.verdicts().by_id[bout.id].chosen is Chosen.ALL

    study.add_verdict(bout, VerdictRow(id=bout.id, verdict=Verdict.NO))

    assert study.verdicts().of(bout.id) is Verdict.NO
    assert verdicts_now(tmp_path) == {(18, 32): "no"}


def stretches_from(edges):
    edges = sorted(edges)
    return list(zip(edges[::2], edges[1::2], strict=False))


@given(
    st.lists(st.sets(st.integers(0, 30), max_size=8).map(stretches_from), min_size=1, max_size=5),
    st.randoms(use_true_random=False),
)
def test_true_verdicts_never_lose_a_call_or_an_id(tmp_path_factory, replays, random):
    folder = tmp_path_factory.mktemp("data")
    calls_s = [random.randrange(30) + 0.5 for _ in range(3)]
    confirmed = []
    all_ids = set()
    for stretches in replays:
        replay(folder, stretches)
        chosen = [stretch for stretch in stretches if random.random() < 0.7]
        with_call = [each for each in chosen if any(each[0] < call_s < each[1] for call_s in calls_s)]
        judge(folder, {stretch: "yes" if stretch in with_call else "no" for stretch in chosen})
        confirmed += with_call
        all_ids.update(bout.id for bout in Study([folder]).bouts())

        now = verdicts_now(folder)
        assert now.keys() >= set(stretches)
        yeses = [stretch for stretch, verdict in now.items() if verdict == "yes"]
        for start_s, end_s in confirmed:
            assert any(start_s < yes_end_s and yes_start_s < end_s for yes_start_s, yes_end_s in yeses)
    assert {bout.id for bout in Study([folder]).bouts(with_replaced=True)} == all_ids


def test_a_verdict_that_is_overruled_is_named(tmp_path):
    replay(tmp_path, [(20, 24)])
    judge(tmp_path, {(20, 24): "yes"})
    replay(tmp_path, [(0, 40)])

    judge(tmp_path, {(0, 40): "no"})

    assert verdicts_now(tmp_path) == {(0, 40): "yes"}
    assert "whatever its own verdict" in Study([tmp_path]).verdict_notices()[0]


def test_joined_files_that_change_places_lose_no_confirmation(tmp_path):
    later = NOON + timedelta(seconds=60)
    write_archive(
        tmp_path, recording("a.wav", bouts=[(9, 5, 0.9)]), recording("b.wav", later, continues="a.wav")
    )
    judge(tmp_path, {(9, 14): "yes"})

    write_archive(tmp_path, recording("b.wav"), recording("a.wav", later, continues="b.wav"))

    assert verdicts_now(tmp_path) == {(9, 14): "yes"}


@pytest.mark.parametrize("backup", ["a backup", "old"])
@pytest.mark.parametrize(("typed", "expected"), [("no", "no"), ("", None)])
def test_a_backup_brings_back_no_verdict_that_was_edited_since(tmp_path, backup, typed, expected):
    data = tmp_path / "data"
    replay(data, [(20, 30)])
    study = Study([data])
    (bout,) = study.bouts()
    study.add_verdict(bout, VerdictRow(id=bout.id, verdict=Verdict.YES, reviewed_at="2026-03-01T05:00:00Z"))
    os.utime(data / "verdicts.csv", (1000, 1000))
    shutil.copytree(data, tmp_path / backup)

    (data / "verdicts.csv").write_text((data / "verdicts.csv").read_text().replace("yes", typed))

    assert verdicts_now(data, tmp_path / backup) == {(20, 30): expected}
