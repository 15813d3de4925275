import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing

import numpy as np
import pytest

from eso_edge.store.bout_audio import MissingAudioError, read_bout_audio
from eso_edge.store.study import Study
from tests.replay.conftest import add_chunk, replay_in_pieces, spans, table
from tests.signals import RATE_HZ, calls

EAST = "archive/east/20250510_060000.wav"
WEST = "archive/west/may/20250510_060000.wav"


@pytest.fixture
def archive(save, tmp_path):
    save(EAST)
    save(WEST, calls(seed=301))
    return tmp_path / "archive"


@pytest.fixture
def keep(replay, tmp_path):
    """Replay into the folder `data`, and give the outcome."""

    def run(*words):
        outcome = replay(*words, "--data-dir", tmp_path / "data")
        assert outcome.status == 0, outcome.err
        return outcome

    return run


@pytest.fixture
def kept(tmp_path):
    """What the folder `data` holds, or another: its bouts by ID, and its seconds by site and cause."""

    def read(folder=tmp_path / "data"):
        study = Study([folder])
        bouts = {bout.id: (bout.place.site, bout.start_time, bout.duration_s) for bout in study.bouts()}
        assert len(bouts) == len(list(study.bouts()))
        seconds = Counter()
        for span in study.effort():
            seconds[span.place.site, span.cause] += span.duration_s
        return bouts, seconds

    return read


def test_detections_gives_what_replay_printed(archive, keep, kept, cli, tmp_path):
    outcome = keep("archive", "--timezone", "UTC+10")
    assert "holds 6 bouts in 2 recordings from 2 sites (east, west)" in outcome.err
    printed = [row | {"file": str(tmp_path / row["file"])} for row in table(outcome.out)]
    exported = [{name: row[name] for name in printed[0]} for row in table(cli("detections", "data").out)]
    assert exported == sorted(printed, key=lambda row: row["start_time"])
    assert kept()[1] == {("east", "listening"): 60, ("west", "listening"): 60}
    assert Study([tmp_path / "data"]).timezone_name(tmp_path / "data") == "UTC+10:00"
    assert [path.name for path in (tmp_path / "data").iterdir() if "sqlite3" not in path.name] == []


def test_running_again_in_any_way_changes_nothing(archive, keep, kept, monkeypatch, tmp_path):
    keep("archive", "--timezone", "UTC", "--scores", "scores.csv")
    first = kept()
    shutil.copytree(archive, "backup")
    add_chunk(tmp_path / EAST, b"guan", b"GUANO|Version: 1.0\nNote: checked")
    for words in (
        ["archive/east", "archive/west"],
        ["archive/west/may"],
        [EAST],
        ["archive", "--label", "WHISTLER"],
    ):
        keep(*words)
        assert kept() == first, words
    keep("--from-scores", "scores.csv")
    assert kept() == first
    monkeypatch.chdir(archive / "east")
    keep(".")
    keep("--from-scores", tmp_path / "scores.csv")
    assert kept() == first
    assert all(bout.path.is_file() for bout in Study([tmp_path / "data"]).bouts())
    keep(tmp_path / "backup" / "west")
    assert kept() == first


@pytest.mark.parametrize(
    ("folders", "site"),
    [(["20250510", "20250511"], "pond"), (["2025-05-10/east", "2025-05-11/east"], "east")],
)
def test_a_recorders_daily_folders_are_no_sites(keep, kept, save, folders, site):
    for day, folder in enumerate(folders):
        save(f"pond/{folder}/2025051{day}_060000.wav", calls(seed=300 + day))

    keep("pond")

    assert kept()[1] == {(site, "listening"): 120}


def test_more_recordings_are_added_to_their_sites(archive, keep, kept, save):
    keep("archive")
    first_bouts, _seconds = kept()
    save("archive/north/20250511_060000.wav", calls(seed=302))
    keep("archive/north")
    bouts, seconds = kept()
    assert first_bouts.items() < bouts.items()
    assert seconds == {(site, "listening"): 60 for site in ("east", "west", "north")}


def test_the_archive_can_be_named(archive, keep, kept, replay):
    keep("archive/west", "--archive", "archive")
    assert kept()[1] == {("west", "listening"): 60}
    assert replay("archive", "--archive", "archive/west", "--data-dir", "data").status == 2


def test_a_moved_archive_is_found_by_an_option_or_a_rerun(archive, keep, kept, cli, tmp_path):
    keep("archive")
    first = kept()
    archive.rename("disk")
    with pytest.raises(MissingAudioError):
        read_bout_audio(next(Study([tmp_path / "data"]).bouts()))
    rows = table(cli("detections", "data", "--archive", "disk").out)
    assert [(tmp_path / row["file"]).is_file() for row in rows] == [True] * 6
    keep("disk")
    assert kept() == first
    assert all(read_bout_audio(bout).samples.any() for bout in Study([tmp_path / "data"]).bouts())


def test_a_recording_that_grew_or_was_converted_counts_once(keep, kept, save, tmp_path):
    save(EAST, calls(120)[: 60 * RATE_HZ])
    keep("archive")
    first_bouts, _seconds = kept()
    save(EAST, calls(120))
    keep("archive")
    grown = kept()
    assert first_bouts.items() < grown[0].items()
    assert grown[1] == {("east", "listening"): 120}
    (tmp_path / EAST).unlink()
    save(EAST.replace(".wav", ".flac"), calls(120))
    keep("archive")
    assert kept() == grown


def test_other_rules_replace_the_bouts_and_keep_the_verdicts(archive, keep, kept, cli, tmp_path):
    keep("archive")
    first = kept()
    rows = "".join(f"{bout_id},yes\n" for bout_id in first[0])
    (tmp_path / "data" / "verdicts.csv").write_text(f"id,verdict\n{rows}")

    assert "replace" in keep("archive", "--threshold", "0.5").err
    assert [row["verdict"] for row in table(cli("detections", "data").out)] == ["yes"] * 6
    keep("archive", "--merge-gap", "60")
    assert [row["verdict"] for row in table(cli("detections", "data").out)] == ["yes", "yes"]
    assert "goes on counting 6 confirmed bouts" in keep("archive", "--min-windows", "30").err
    assert kept() == first
    assert "still counts in 1 recording" in keep("archive/east").err
    keep("archive")
    assert kept() == first


def test_two_models_of_one_label_and_pipes_are_refused(archive, cli, replay, example_models, tmp_path):
    outcome = cli("replay", example_models, "archive", "--data-dir", "data")
    assert outcome.status == 2
    assert f"name one bundle, as in `eso-edge replay {example_models / 'eso'} ...`" in outcome.err
    assert replay("-", "--data-dir", "data").status == 2
    assert replay("archive", "--data-dir", EAST).status == 2
    assert not (tmp_path / "data").exists()


def test_undated_recordings_get_advice_that_mends_them(keep, save, cli, tmp_path):
    save("archive/east/notes.wav", calls())
    assert "name them like 20250501_060000.wav" in keep("archive").err
    assert "name such files like 20250501_060000.wav" in cli("survey", "data", "-o", "results").err

    (tmp_path / "archive/east/notes.wav").rename(tmp_path / "archive/east/20250501_060000.wav")
    outcome = keep("archive")

    assert "name them like" not in outcome.err
    assert "holds 3 bouts in 1 recording" in outcome.err
    assert cli("survey", "data", "-o", "results").status == 0


def test_dead_time_and_short_files_are_gaps_and_undated_bouts_can_be_played(keep, kept, save, tmp_path):
    samples = np.concatenate([calls(), np.zeros(20 * RATE_HZ, np.int16)])
    save("archive/east/notes.wav", samples)
    save("archive/east/short.wav", calls()[: 3 * RATE_HZ])
    keep("archive")
    assert kept()[1] == {
        ("east", "listening"): 60,
        ("east", "no signal"): 20,
        ("east", "too short for a bout"): 3,
    }
    bout = next(Study([tmp_path / "data"]).bouts())
    assert bout.start_time is None
    start = round(bout.start_s * RATE_HZ)
    audio = read_bout_audio(bout, context_s=0).samples
    np.testing.assert_array_equal(audio * 32768, samples[start : start + round(bout.duration_s * RATE_HZ)])


def test_a_bout_across_joined_files_counts_once_however_they_are_replayed(keep, kept, save, clean_spans):
    samples = calls()
    cut_s = int(clean_spans[1][0]) + 1
    save(EAST, samples[: cut_s * RATE_HZ])
    later = f"archive/east/20250510_0600{cut_s:02}.wav"
    save(later, samples[cut_s * RATE_HZ :])
    keep(later, "--archive", "archive")
    keep("archive")
    whole = kept()
    assert len(whole[0]) == 3
    assert whole[1] == {("east", "listening"): 60}
    for words in ([EAST], [later], [later, "--threshold", "0.79"]):
        keep(*words)
        assert kept() == whole, words


def test_workers_and_saved_scores_give_the_same_folder(archive, keep, kept, replay, example_models, tmp_path):
    keep("archive", "--scores", "scores.csv")
    assert replay_in_pieces(example_models / "eso", "archive", "--jobs", 2, "--data-dir", "parallel") == 0
    assert kept(tmp_path / "parallel") == kept()
    archive.rename("unplugged")
    assert len(spans(replay("--from-scores", "scores.csv", "--data-dir", "saved").out)) == 6
    assert kept(tmp_path / "saved") == kept()
    assert replay("unplugged", "--data-dir", "saved").status == 0
    assert kept(tmp_path / "saved") == kept()


def test_a_file_that_fails_keeps_its_earlier_results(archive, keep, kept, replay, tmp_path):
    keep("archive")
    first = kept()
    (tmp_path / EAST).write_bytes(b"")
    assert replay("archive", "--data-dir", "data").status == 1
    assert kept() == first


@pytest.mark.skipif(sys.platform == "win32", reason="no daemon runs on Windows")
def test_a_folder_that_a_daemon_holds_is_refused(archive, replay, tmp_path):
    from eso_edge.recorder.status.status_socket import StatusSocket

    with closing(StatusSocket(tmp_path / "data")):
        outcome = replay("archive", "--data-dir", "data")
    assert (outcome.status, "listen" in outcome.err) == (1, True)
    assert list((tmp_path / "data").iterdir()) == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
def test_a_killed_run_leaves_a_sound_folder_that_a_rerun_completes(
    archive, keep, kept, example_models, tmp_path
):
    keep("archive/east", "--archive", "archive")
    before = kept()
    # The run cannot end, since nobody reads its table.
    os.mkfifo("bouts.csv")
    words = [
        "replay",
        example_models / "eso",
        "archive",
        "--data-dir",
        "data",
        "-o",
        "bouts.csv",
        "--jobs",
        "1",
    ]
    with subprocess.Popen([sys.executable, "-m", "eso_edge", *words]) as process:
        while not (tmp_path / "data" / "recorder.sqlite3-wal").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
    assert before[0].items() <= kept()[0].items()
    keep("archive")
    assert len(kept()[0]) == 6
