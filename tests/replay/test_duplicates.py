"""Nothing counts twice."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import resample_poly

from tests.optional import needs_symlinks
from tests.replay.conftest import table
from tests.signals import RATE_HZ, calls, noise


def files_with_bouts(outcome):
    return sorted({Path(row["file"]).as_posix() for row in table(outcome.out)})


@pytest.mark.parametrize(
    ("original", "duplicate", "make"),
    [
        ("z/a.wav", "backup/z/a.wav", shutil.copy),
        ("a.wav", "a - Copy.wav", shutil.copy),
        ("a.wav", "renamed.wav", shutil.copy),
        ("20230101_060000Z.wav", "20230101_160000+1000.wav", shutil.copy),
        ("20230101_060000.wav", "20230101_060000+1000.wav", shutil.copy),
        ("20230101_060000.wav", "0_pond_20230101_060000.wav", shutil.copy),
        pytest.param("z.wav", "a.wav", os.symlink, marks=needs_symlinks),
        ("z_20230101_060000.wav", "latest.wav", os.link),
    ],
)
def test_a_copy_or_a_link_counts_once(replay, save, original, duplicate, make):
    path = save(f"card/{original}")
    save(path.with_name("other.wav"), noise(5, RATE_HZ))
    Path("card", duplicate).parent.mkdir(parents=True, exist_ok=True)
    make(path, Path("card", duplicate))

    outcome = replay("card")

    assert (outcome.status, files_with_bouts(outcome)) == (0, [f"card/{original}"])
    assert f"{Path('card', duplicate)} (the same as {Path('card', original)})" in outcome.err
    assert "2 recordings scored, 1 skipped" in outcome.err


def test_files_of_one_name_that_differ_in_one_sample_both_count(replay, save):
    other = calls()
    other[-1] += 1
    save("card/east/20230101_060000.wav")
    save("card/west/20230101_060000.wav", other)

    assert len(files_with_bouts(replay("card"))) == 2


def test_the_same_bytes_at_another_time_are_another_recording(replay, save):
    os.link(save("card/20230101_060000.wav"), "card/20230101_070000.wav")

    assert len(files_with_bouts(replay("card"))) == 2


def test_our_own_clips_are_left_out_unless_they_are_all_there_is(replay, save):
    save("card/a.wav")
    replay("card", "--clips", "card/clips", "--merge-gap", "0.5")
    save("card/data/clips/000000/000000001_20260301_053000Z_whistler_785a1527cd8eb898.flac")
    background = "card/data/background/000000/000000001_20260301_053000Z_pond.flac"
    save(background, calls(seed=301))

    outcome = replay("card")

    assert files_with_bouts(outcome) == ["card/a.wav", background]
    assert "skipped 4 clips" in outcome.err
    assert "3 recordings scored" in replay("card/clips").err


@pytest.mark.parametrize(
    ("original", "copy"),
    [
        ("a.WAV", "a.flac"),
        ("long name.wav", "b.flac"),
        ("a.flac", "other.aiff"),
        ("wav/a.wav", "flac/a.flac"),
        ("a.WAV", "a.mp3"),
        ("a.flac", "a.ogg"),
        ("wav/north/a.wav", "mp3/north/a.mp3"),
    ],
)
def test_a_copy_in_another_format_counts_once(replay, save, original, copy):
    save(f"card/{original}")
    save(f"card/{copy}")

    outcome = replay("card")

    assert files_with_bouts(outcome) == [f"card/{original}"]
    assert "1 recording scored, 1 skipped" in outcome.err


@pytest.mark.parametrize(
    ("name", "samples"),
    [
        ("west/a.flac", calls(seed=301)),
        ("west/a.mp3", calls(seed=301)),
        ("east/a.mp3", calls(seed=301)),
        ("east/a.mp3", calls()[: 50 * RATE_HZ]),
        ("east/a.flac", calls(seed=301)),
    ],
)
def test_another_recording_of_the_same_name_in_another_format_counts(replay, save, name, samples):
    save("card/east/a.wav")
    save(f"card/{name}", samples)

    assert len(files_with_bouts(replay("card"))) == 2


def test_an_mp3_at_another_rate_and_with_a_delay_is_a_copy(replay, save):
    save("card/a.wav")
    resampled = resample_poly(calls() / 32768, 44_100, RATE_HZ)
    save("card/a.mp3", np.concatenate([np.zeros(1105), resampled]), 44_100)

    assert "1 recording scored, 1 skipped" in replay("card").err


def test_two_recorders_that_heard_the_same_loud_sound_both_count(replay, save):
    loud = 8000 * np.sin(2 * np.pi * 900 * np.arange(20 * RATE_HZ) / RATE_HZ)
    for seed, name in enumerate(["card/a.wav", "card/a.mp3"]):
        save(name, (loud + noise(20, RATE_HZ, seed)).astype(np.int16))

    assert "2 recordings scored, 0 skipped" in replay("card").err


def test_a_copy_without_a_time_is_matched_with_the_file_that_has_its_samples(replay, save):
    edited = calls()
    edited[-1] += 1
    save("card/20230101_060000.wav")
    save("card/20230101_070000.wav", edited)
    save("card/best.flac", edited)

    outcome = replay("card")

    assert f"best.flac (the same as {Path('card/20230101_070000.wav')})" in outcome.err
    assert "2 recordings scored, 1 skipped" in outcome.err


def test_forgetting_recordings_needs_a_data_folder(replay, save):
    assert replay(save("a.wav"), "--forget-missing").status == 2
