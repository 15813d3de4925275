"""A run loses no results of an earlier one."""

import os
import shutil
from pathlib import Path

import pytest

from tests.replay.conftest import read_rows
from tests.signals import RATE_HZ, calls, noise

ALL_OUTPUTS = ["-o", "out/b.csv", "--scores", "out/s.csv", "--summary", "out/f.csv", "--clips", "out/clips"]
PER_FILE = ["--per-file", "-o", "out/tables"]


def results():
    return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}


@pytest.mark.parametrize("words", [[], ["--overwrite"]])
@pytest.mark.parametrize("mishap", ["unplugged", "unreadable"])
def test_a_run_that_read_nothing_replaces_nothing(replay, save, mishap, words):
    path = save("card/a.wav")
    replay("card", *ALL_OUTPUTS)
    before = results()
    if mishap == "unplugged":
        shutil.rmtree("card")
    else:
        path.write_bytes(b"")

    outcome = replay("card", *ALL_OUTPUTS, *words)

    assert outcome.status == 1
    assert results() == before


def test_a_run_that_lacks_some_inputs_keeps_the_fuller_results(replay, save):
    save("one/a.wav")
    save("two/b.wav", calls(seed=301))
    replay("one", "two", *ALL_OUTPUTS)
    before = results()
    shutil.rmtree("two")

    outcome = replay("one", "two", *ALL_OUTPUTS)

    assert outcome.status == 1
    assert "two: no such file or folder" in outcome.err
    assert results() == before


def test_the_results_of_a_run_that_read_nothing_stand_in_no_ones_way(replay, save):
    assert replay("card", *ALL_OUTPUTS).status == 1
    save("card/a.wav")

    assert replay("card", *ALL_OUTPUTS).status == 0


@pytest.mark.parametrize("outputs", [ALL_OUTPUTS, PER_FILE, ["--clips", "out/clips"]])
@pytest.mark.parametrize("second_card", ["B", "A"])
def test_results_of_other_recordings_need_overwrite(replay, save, outputs, second_card):
    save("A/b.wav")
    replay("A", *outputs)
    before = results()
    shutil.rmtree("A")
    save(f"{second_card}/a.wav", calls(seed=301))
    save(f"{second_card}/b.wav", calls(seed=302))

    outcome = replay(second_card, *outputs)

    assert outcome.status == 1
    assert "results of other recordings" in outcome.err
    assert results() == before
    assert replay(second_card, *outputs, "--overwrite").status == 0


@pytest.mark.parametrize("outputs", [["-o", "out/b.csv", "--summary", "out/f.csv"], PER_FILE])
def test_the_same_recordings_can_be_replayed_in_any_way(replay, save, outputs):
    save("card/b.wav")
    save("card/short.wav", noise(1, RATE_HZ))
    assert replay("card", *outputs).status == 0
    assert replay("card", *outputs, "--threshold", "0.5").status == 0
    save("card/a.wav", calls(seed=301))
    assert replay("card", *outputs, "--scores", "s.csv").status == 0
    assert replay("card", *outputs, "--from-scores", "s.csv", "--threshold", "0.6").status == 0
    assert replay(*outputs, "--from-scores", "s.csv", "--threshold", "0.7").status == 0
    Path("card").rename("unplugged")
    assert replay(*outputs, "--from-scores", "s.csv", "--threshold", "0.9").status == 0
    Path("unplugged").rename("card")
    assert replay("card", *outputs).status == 0


def test_saved_scores_without_their_audio_keep_the_index_of_clips(replay, save):
    save("card/a.wav")
    replay("card", *ALL_OUTPUTS)
    before = results()
    shutil.rmtree("card")

    outcome = replay("--from-scores", "out/s.csv", "-o", "out/b.csv", "--clips", "out/clips")

    assert (outcome.status, results()) == (1, before)
    assert "left as before" in outcome.err


def test_clips_in_the_archive_do_not_make_its_results_those_of_other_recordings(replay, save):
    save("card/a.wav")
    with_clips = ["--clips", "card/clips"]

    statuses = [replay("card", "-o", "b.csv", *words).status for words in (with_clips, [], with_clips)]

    assert statuses == [0, 0, 0]


def test_the_table_of_another_command_is_kept(cli, replay, save):
    save("card/20230101_060000.wav")
    replay("card", "--data-dir", "data")
    assert cli("detections", "data", "-o", "out/b.csv").status == 0
    before = results()

    outcome = replay("card", "-o", "out/b.csv")

    assert (outcome.status, results()) == (1, before)
    assert "eso-edge detections" in outcome.err


def test_the_results_of_another_label_are_kept(replay, save):
    replay(save("a.wav"), "-o", "out/b.csv")
    before = results()

    assert (replay("a.wav", "-o", "out/b.csv", "--label", "owl").status, results()) == (1, before)


def test_all_sites_replace_the_results_of_one_but_not_the_reverse(replay, save):
    save("card/east/a.wav")
    save("card/west/a.wav", calls(seed=301))

    statuses = [replay(path, *ALL_OUTPUTS).status for path in ("card/east", "card", "card/east")]

    assert statuses == [0, 0, 1]
    assert len(read_rows("out/f.csv")) == 2


@pytest.mark.parametrize("outputs", [ALL_OUTPUTS, PER_FILE])
@pytest.mark.parametrize("change", ["chmod", "touch", "a file grows", "a file is mended", "move"])
def test_results_are_replaced_after_a_change_to_the_archive(replay, save, outputs, change):
    save("card/20230101_060000.wav", calls()[: 40 * RATE_HZ])
    save("card/b.wav", calls(seed=301))
    if change == "a file is mended":
        Path("card/b.wav").write_bytes(b"not audio")
    replay("card", *outputs)
    before = results()
    for path in Path().rglob("*"):
        if change == "chmod":
            path.chmod(0o775)
        elif change == "touch":
            os.utime(path, (1e9, 1e9))
    if change == "a file grows":
        save("card/20230101_060000.wav")
    elif change == "a file is mended":
        save("card/b.wav", calls(seed=301))
    archive = Path("card").rename("moved" if change == "move" else "card")

    assert replay(archive, *outputs, "--threshold", "0.6").status == 0
    assert results() != before
