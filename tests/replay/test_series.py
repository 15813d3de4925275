"""One recording across many files."""

import shutil
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas
import pytest
import soundfile
from hypothesis import example, given
from hypothesis import strategies as st

from tests.replay.conftest import add_chunk, read_rows, replay_in_pieces, spans, table
from tests.signals import RATE_HZ, calls

AUDIO = calls()
MIDNIGHT = datetime(2023, 1, 2)


def write_cut(folder, cuts, start_time, precision):
    """Write AUDIO in files that end at these samples. Give the second at which each starts, by its name."""
    folder.mkdir()
    starts_s = {}
    for number, (start, stop) in enumerate(pairwise([0, *sorted(cuts), len(AUDIO)])):
        path = folder / f"{number:02}.wav"
        soundfile.write(path, AUDIO[start:stop], RATE_HZ)
        time = start_time + timedelta(seconds=start / RATE_HZ)
        add_chunk(path, b"guan", f"Timestamp: {time.isoformat(timespec=precision)}".encode())
        starts_s[str(path)] = start / RATE_HZ
    return starts_s


def bouts_in_whole(rows, starts_s):
    return [
        [
            starts_s[row["file"]] + float(row["start_s"]),
            starts_s[row["file"]] + float(row["end_s"]),
            int(row["windows"]),
            float(row["mean_probability"]),
        ]
        for row in rows
    ]


# Anywhere, and crowded into a bout, which gives files far shorter than a window.
any_sample = st.integers(1, len(AUDIO) - 1) | st.integers(27 * RATE_HZ, 30 * RATE_HZ)


@given(
    cuts=st.sets(any_sample, min_size=1, max_size=12),
    first_millisecond=st.integers(0, 999),
    precision=st.sampled_from(["seconds", "milliseconds"]),
    piece_s=st.sampled_from([7, 600]),
    rules=st.sampled_from([[], ["--merge-gap", "5"], ["--threshold", "0.001", "--min-windows", "1"]]),
)
@example(
    cuts={1, 26 * RATE_HZ, len(AUDIO) - 1}, first_millisecond=0, precision="seconds", piece_s=7, rules=[]
)
def test_any_cut_gives_the_bouts_of_one_file(
    example_models, tmp_path_factory, cuts, first_millisecond, precision, piece_s, rules
):
    folder = tmp_path_factory.mktemp("cut")
    start_time = MIDNIGHT - timedelta(seconds=30, milliseconds=first_millisecond)
    whole_starts_s = write_cut(folder / "whole", [], start_time, precision)
    starts_s = write_cut(folder / "card", cuts, start_time, precision)

    def replay(output, *words):
        replay_in_pieces(
            example_models, *words, *rules, "-o", folder / output, "--jobs", "1", piece_s=piece_s
        )
        return read_rows(folder / output)

    expected = bouts_in_whole(replay("whole.csv", folder / "whole"), whole_starts_s)
    found = replay("found.csv", folder / "card")
    dense = replay("dense.csv", folder / "card", "--scores", folder / "scores.csv")
    shutil.rmtree(folder / "card")
    saved = replay("saved.csv", "--from-scores", folder / "scores.csv")

    np.testing.assert_allclose(bouts_in_whole(found, starts_s), expected, atol=2e-4)
    np.testing.assert_allclose(bouts_in_whole(dense, starts_s), expected, atol=2e-4)
    assert saved == dense
    for row in found:
        later_starts_s = [start_s for start_s in starts_s.values() if start_s > starts_s[row["file"]]]
        assert 0 <= float(row["start_s"]) < min(later_starts_s, default=60) - starts_s[row["file"]]


@pytest.fixture
def halves(save):
    """Save a minute in two files, cut inside its second bout."""

    def write(first_name, second_name):
        return save(first_name, AUDIO[: 30 * RATE_HZ]), save(second_name, AUDIO[30 * RATE_HZ :])

    return write


def are_joined(outcome):
    return (28, 33) in spans(outcome.out)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("20230101_060000.wav", "20230101_060030.wav", True),
        ("20230101_060000.wav", "20230101_060030.flac", True),
        ("a/20230101/20230101_235930.wav", "a/20230102/20230102_000000.wav", True),
        ("a/2023/12/31/x_20231231_235930.wav", "a/2024/01/01/x_20240101_000000.wav", True),
        ("20230101T060000_-12.31+7.1.wav", "20230101T060030_-12.32+7.1.wav", True),
        ("20230101_060000.wav", "20230101_060031.wav", False),
        ("20230101_060000.wav", "20230101_060029.wav", False),
        ("20230101_060000.100.wav", "20230101_060030.600.wav", False),
        ("site1/20230101_060000.wav", "site2/20230101_060030.wav", False),
        ("SM1_20230101_060000.wav", "SM2_20230101_060030.wav", False),
        ("1.wav", "2.wav", False),
    ],
)
def test_only_gapless_files_of_one_recorder_are_joined(replay, halves, first, second, expected):
    halves(f"card/{first}", f"card/{second}")

    assert are_joined(replay("card")) == expected


@pytest.mark.parametrize(("serials", "expected"), [("AA", True), ("AB", False)])
def test_the_serial_number_decides_whatever_the_folder_and_order(replay, halves, serials, expected):
    paths = halves("card/z/20230101_060000.wav", "card/a/20230101_060030.wav")
    for path, serial in zip(paths, serials, strict=True):
        add_chunk(path, b"guan", f"Serial: {serial}".encode())

    assert are_joined(replay("card")) == expected


def test_the_files_of_two_recorders_may_alternate(replay, halves):
    for number, site in enumerate(("east", "west")):
        for path in halves(f"card/20230101_060000_{site}.wav", f"card/20230101_060030_{site}.wav"):
            path.write_bytes(path.read_bytes()[:-2] + bytes([number, 0]))  # Or one would be a copy.

    assert spans(replay("card").out).count((28, 33)) == 2


def test_an_option_keeps_files_apart(replay, halves):
    first, second = halves("card/20230101_060000.wav", "card/20230101_060030.wav")
    apart = spans(replay(first).out) + spans(replay(second).out)

    assert spans(replay("card", "--separate-files").out) == apart
    assert spans(replay("card", "--scores", "s.csv").out) != apart
    assert replay("--from-scores", "s.csv", "--separate-files").status == 2


@pytest.mark.parametrize("words", [[], ["--clip-sample", "9"], ["--from-scores", "s.csv"]])
def test_a_clip_crosses_into_the_files_around_it(replay, clean_spans, words):
    cuts = [round(second * RATE_HZ) for second in (24.5, 25.5, 28.25, 28.5, 34.5, 57.5)]
    write_cut(Path("card"), cuts, MIDNIGHT, "seconds")
    replay("card", "--scores", "s.csv")

    assert replay("card", "--clips", "clips", "--clip-margin", "3", *words).status == 0

    for row, (start_s, end_s) in zip(read_rows("clips/clips.csv"), clean_spans, strict=True):
        clip, _ = soundfile.read(Path("clips", row["clip"]), dtype="int16")
        np.testing.assert_array_equal(clip, AUDIO[int(start_s - 3) * RATE_HZ : int(end_s + 3) * RATE_HZ])


def test_effort_and_offsets_add_up_to_those_of_one_file(replay, clean_spans):
    write_cut(Path("card"), [100, 27 * RATE_HZ + 5, 27 * RATE_HZ + 9, 59 * RATE_HZ], MIDNIGHT, "seconds")

    raven = replay("card", "--format", "raven", "--summary", "direct.csv", "--scores", "s.csv").out
    pandas.read_csv("s.csv").sort_values("probability").round({"start_s": 3}).to_csv(
        "sorted.csv", index=False
    )
    replay("--from-scores", "sorted.csv", "--summary", "saved.csv")

    rows = read_rows("direct.csv")
    assert [
        (float(row["Begin Time (s)"]), float(row["End Time (s)"])) for row in table(raven, "\t")
    ] == clean_spans
    assert {row["status"] for row in rows} == {"ok"}
    assert sum(int(row["live_s"]) for row in rows) == 60
    assert [row["continues"] for row in rows] == ["", *(row["file"] for row in rows[:-1])]
    assert read_rows("saved.csv") == rows


def test_a_file_that_fails_within_a_series_shifts_no_other(replay, save, clean_spans):
    marker = np.array([1] + [-1] * 31 + [0] * 224, np.int16)
    triggered = AUDIO[10 * RATE_HZ : 20 * RATE_HZ].copy()
    triggered[RATE_HZ : RATE_HZ + len(marker)] = marker
    save("card/20230101_060000T.wav", AUDIO[: 10 * RATE_HZ])
    save("card/20230101_060010T.wav", triggered)
    save("card/20230101_060020T.wav", AUDIO[20 * RATE_HZ :])

    outcome = replay("card", "--summary", "s.csv")

    assert [row["status"] for row in read_rows("s.csv")] == ["ok", "failed", "ok"]
    assert spans(outcome.out) == [(start_s - 20, end_s - 20) for start_s, end_s in clean_spans[1:]]


def test_the_padding_between_mp3s_is_no_dropout(replay, save):
    for second in (0, 30):
        path = save(f"card/20230101_0600{second:02}.mp3", AUDIO[second * RATE_HZ : (second + 30) * RATE_HZ])
        # Without its first packet, a decoder cannot know that there is padding to cut off.
        content = path.read_bytes()
        path.write_bytes(content[content.index(content[:2], content.index(b"Xing") + 200) :])

    replay("card", "--summary", "s.csv")

    rows = read_rows("s.csv")
    assert [row["dead_s"] for row in rows] == ["0", "0"]
    assert rows[1]["continues"] == rows[0]["file"]
