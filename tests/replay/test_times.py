import shutil
import struct
from pathlib import Path

import pytest

from eso_edge.audio.name_times import TimePattern
from eso_edge.audio.origin import ClockOptions, read_origin
from eso_edge.audio.tags import read_wav_tags
from eso_edge.times import iso_time, parse_zone
from tests.replay.conftest import add_chunk, messages, read_rows, table
from tests.signals import calls


def start(name="notes.wav", zone=None, guan="", pattern=None, **tags):
    tags |= read_wav_tags(b"guan", guan.encode())
    options = ClockOptions(
        default_zone=parse_zone(zone) if zone else None, pattern=TimePattern(pattern) if pattern else None
    )
    return iso_time(read_origin(name, tags, options).start_time)


def comment(zone, by="by AudioMoth 24526B065D325963", date="14/12/2020"):
    return f"Recorded at 19:22:55 {date} ({zone}) {by} at medium gain while battery was 4.1V."


@pytest.mark.parametrize("by", ["by AudioMoth 24526B065D325963", "during deployment 94FB1B208DA5AC2B"])
@pytest.mark.parametrize(
    ("zone", "expected"),
    [
        ("UTC-5", "2020-12-15T00:22:55Z"),
        ("UTC", "2020-12-14T19:22:55Z"),
        ("UTC+5:30", "2020-12-14T13:52:55Z"),
        ("UTC-3:30", "2020-12-14T22:52:55Z"),
    ],
)
def test_audiomoth_comments(zone, by, expected):
    assert start(ICMT=comment(zone, by)) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("20220607_023200.WAV", "2022-06-07T02:32:00"),
        ("SMM01_20230625_211402.wav", "2023-06-25T21:14:02"),
        ("SM3_0+1_20230625$211402.wav", "2023-06-25T21:14:02"),
        ("20230625_091402PM.wav", "2023-06-25T21:14:02"),
        ("Memo 2023-06-25 at 10.14.02\u202fpm.wav", "2023-06-25T22:14:02"),
        ("2023-06-25_12-14-02_AM.wav", "2023-06-25T00:14:02"),
        ("2023-06-25_12-14-02_PM_UTC+2.wav", "2023-06-25T10:14:02Z"),
        ("20230625_211402_AM.wav", "2023-06-25T21:14:02"),
        ("20230625_091402_PM3.wav", "2023-06-25T09:14:02"),
        ("5E92B380.WAV", "2020-04-12T06:21:52Z"),
        ("20210617T080000+1000_Site.flac", "2021-06-16T22:00:00Z"),
        ("20210617T080000-0300.flac", "2021-06-17T11:00:00Z"),
        ("20210617_080000-0900.flac", "2021-06-17T08:00:00"),
        ("2020-05-20-21-30-00-UTC.wav", "2020-05-20T21:30:00Z"),
        ("site_702775_20201222_180530_30_0.wav", "2020-12-22T18:05:30"),
        ("S20240815T091156.982648+1000_E20240815T101156.1+1000_-12.3+78.9.wav", "2024-08-14T23:11:56.982Z"),
        ("pond_20220301T084017.774Z.wav", "2022-03-01T08:40:17.774Z"),
        ("SwiftOne_20220719_000000_-0400.wav", "2022-07-19T04:00:00Z"),
        ("SwiftOne_20220719_000000(-0400).wav", "2022-07-19T04:00:00Z"),
        ("SWIFT_20220719_010000_Z.wav", "2022-07-19T01:00:00Z"),
        ("20091219_235959+10.wav", "2009-12-19T13:59:59Z"),
        ("20091219_235959_+0530.wav", "2009-12-19T18:29:59Z"),
        ("20091219_120000_UTC-3.wav", "2009-12-19T15:00:00Z"),
        ("2009-12-19T12_00_00-03_30.wav", "2009-12-19T15:30:00Z"),
        ("20180226_040000_-12.345+152.9.wav", "2018-02-26T04:00:00"),
        ("X_20121204_234600_+13-090.wav", "2012-12-04T23:46:00"),
        ("X_20121204_234600_-0930+14700.wav", "2012-12-04T23:46:00"),
        ("X_20121204_234600+10-27.5+153.0.wav", "2012-12-04T13:46:00Z"),
        ("20180517_010348.5AFCD4F4.WAV", "2018-05-17T01:03:48"),
        ("20180517_010348.5pm.wav", "2018-05-17T13:03:48.500"),
        ("20180226_040000_Zebra.wav", "2018-02-26T04:00:00"),
        ("20180226_040000-01.wav", "2018-02-26T04:00:00"),
        ("2023-01_20230625_211402.wav", "2023-06-25T21:14:02"),
        ("2023_01_20230625_211402.wav", "2023-06-25T21:14:02"),
        ("1234.181204100002.wav", "2018-12-04T10:00:02"),
        ("55000_2024-11-27_T16-47-33.wav", "2024-11-27T16:47:33"),
        ("2022-07-08-birdnet-14:26:11.wav", "2022-07-08T14:26:11"),
        ("2022-07-08 14h26m11s.wav", "2022-07-08T14:26:11"),
        ("20220708142611.wav", "2022-07-08T14:26:11"),
        ("61234561.wav", ""),
        ("200507-224636.wav", ""),
        ("notes.wav", ""),
        ("20220607.wav", ""),
        ("20221345_023200.wav", ""),
        ("20220607_023200/a.wav", ""),
    ],
)
def test_names(name, expected):
    assert start(name) == expected


def test_guano_comes_before_the_comment_and_the_comment_before_the_name():
    guano = "GUANO|Version: 1.0\nSerial: SMU01\nTimestamp: 2021-03-04 05:06:07.250-4:00\n"
    assert start("20220607_023200.WAV", guan=guano, ICMT=comment("UTC")) == "2021-03-04T09:06:07.250Z"
    assert start("20220607_023200.WAV", ICMT=comment("UTC")) == "2020-12-14T19:22:55Z"
    assert start(guan="Timestamp:2020-12-14T19:22:55", ICMT=comment("UTC-5")) == "2020-12-15T00:22:55Z"


def test_timezone_applies_only_where_the_file_states_none():
    assert start("20220607_023200.WAV", "Australia/Brisbane") == "2022-06-06T16:32:00Z"
    assert start("20220607_023200.WAV", "utc-3:30") == "2022-06-07T06:02:00Z"
    assert start(zone="Australia/Brisbane", ICMT=comment("UTC")) == "2020-12-14T19:22:55Z"


def test_an_hour_that_came_twice_is_not_guessed():
    origin = read_origin("20221030_013000.wav", {}, ClockOptions(parse_zone("Europe/London")))
    assert iso_time(origin.start_time) == "2022-10-30T01:30:00"
    assert "change of the clocks" in origin.notice


@pytest.mark.parametrize(
    ("name", "tags"),
    [
        ("19700101_000512.WAV", {}),
        ("00000A3C.WAV", {}),
        ("a.wav", {"ICMT": comment("UTC", date="01/01/1970")}),
    ],
)
def test_a_clock_that_was_never_set_gives_no_time(name, tags):
    origin = read_origin(name, tags)
    assert origin.start_time is None
    assert "never set" in origin.notice


def test_a_bout_after_midnight_is_on_the_next_day(replay, save, clean_spans):
    path = save("a.wav")
    guano = b"GUANO|Version:1.0\nTimestamp:2023-12-31T23:59:55Z\nSerial:SMM01\n "
    add_chunk(path, b"guan", guano)
    row = table(replay(path).out)[0]
    assert (row["start_time"], row["recorder"]) == (
        f"2024-01-01T00:00:{clean_spans[0][0] - 5:02.0f}Z",
        "SMM01",
    )


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../x", "", "UTC+99", "Europe"])
def test_an_unknown_zone_is_wrong_usage(replay, zone):
    outcome = replay("a.wav", "--timezone", zone)
    assert outcome.status == 2
    assert "is no zone" in outcome.err


@pytest.mark.parametrize(
    ("name", "pattern", "expected"),
    [
        ("pond_200507-224636_b.wav", "%y%m%d-%H%M%S", "2020-05-07T22:46:36"),
        ("200507-224636.wav", "%d%m%y-%H%M%S.wav", "2007-05-20T22:46:36"),
        ("card/2020-May-07/2246.wav", "%Y-%b-%d/%H%M", "2020-05-07T22:46:00"),
        ("2020_128_22+0100.wav", "%Y_%j_%H%z", "2020-05-07T21:00:00Z"),
        ("20220607_023200.wav", "%y%m%d-%H%M%S", "2022-06-07T02:32:00"),
        ("201307-224636.wav", "%y%m%d-%H%M%S", ""),
    ],
)
def test_a_pattern_reads_the_other_names(name, pattern, expected):
    assert start(name, pattern=pattern) == expected


@pytest.mark.parametrize("pattern", ["%H%M%S", "%Y%m%d", "%Y%m%d%H%Q", "%Y%m%d%H%H", "%Y%m%d%H%"])
def test_a_pattern_that_cannot_give_a_time_is_wrong_usage(replay, pattern):
    outcome = replay("a.wav", "--time-pattern", pattern)

    assert outcome.status == 2
    assert "is no pattern for a time" in outcome.err


def start_and_recorder(replay, path, *words):
    replay(path, "--summary", "s.csv", "--overwrite", *words)
    (row,) = read_rows("s.csv")
    return row["start_time"], row["recorder"]


def test_a_song_meters_chunk_gives_time_and_serial(replay, save):
    entries = [(0, b"\1\0"), (1, b"SM4"), (2, b"S4A00007"), (5, b"2021-03-04 05:06:07-04:00")]
    content = b"".join(struct.pack("<HI", kind, len(value)) + value for kind, value in entries)
    add_chunk(save("a.wav"), b"wamd", content)

    assert start_and_recorder(replay, "a.wav") == ("2021-03-04T09:06:07Z", "S4A00007")


def test_a_broadcast_chunk_gives_the_time_unless_the_name_does(replay, save):
    for name in ("a.wav", "20200101_060000.wav"):
        add_chunk(save(name), b"bext", bytes(320) + b"2021:03:0405-06-07" + bytes(264))

    assert start_and_recorder(replay, "a.wav") == ("2021-03-04T05:06:07", "")
    assert start_and_recorder(replay, "20200101_060000.wav") == ("2020-01-01T06:00:00", "")


def test_a_flacs_comments_give_time_and_serial(replay, save):
    path = save("a.flac")
    texts = [b"Frontier Labs", b"RecordingStart=2021-03-04T05:06:07+0930", b"SensorUid=000042"]
    writer, *comments = (struct.pack("<I", len(text)) + text for text in texts)
    block = writer + struct.pack("<I", len(comments)) + b"".join(comments)
    content = path.read_bytes()
    old_size = int.from_bytes(content[43:46], "big")
    path.write_bytes(content[:43] + len(block).to_bytes(3, "big") + block + content[46 + old_size :])

    assert start_and_recorder(replay, "a.flac") == ("2021-03-03T19:36:07Z", "000042")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("wamd/renamed.wav", ("2019-01-01T18:48:02.010Z", "S4A00001")),
        ("bext/STE-000.wav", ("2023-11-05T17:54:35", "")),
        ("flac-frontier-tags", ("2019-06-06T23:59:35Z", "000010")),
    ],
)
def test_the_shared_recorders_times(shared, replay, name, expected):
    assert start_and_recorder(replay, shared / "cases" / name) == expected


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--timezone", "UTC+10"], "2023-01-01T06:00:00Z"),
        (["--show-timezone", "Australia/Brisbane"], "2023-01-01T16:00:00+10:00"),
        (["--force-timezone", "UTC+10"], "2022-12-31T20:00:00Z"),
        (["--force-timezone", "UTC+10", "--show-timezone", "UTC+10"], "2023-01-01T06:00:00+10:00"),
    ],
)
def test_the_clocks_zone_and_the_zone_shown_are_set_apart(replay, save, words, expected):
    assert start_and_recorder(replay, save("20230101_060000Z.wav"), *words)[0] == expected


def test_saved_scores_keep_their_times_without_the_archive(replay, save):
    add_chunk(save("card/20230101_060000.wav"), b"guan", b"Timestamp: 2023-01-01T06:00:00Z\nSerial: 007")
    words = ["--timezone", "UTC+10"]
    first = replay("card", "--scores", "s.csv", *words).out
    shutil.rmtree("card")

    assert replay("--from-scores", "s.csv", *words).out == first
    assert replay("--from-scores", "s.csv").out == first
    corrected = table(replay("--from-scores", "s.csv", "--force-timezone", "UTC+1").out)
    assert corrected[0]["start_time"].startswith("2023-01-01T05:00")
    assert not Path("card").exists()


@pytest.mark.parametrize("option", ["--timezone", "--force-timezone"])
@pytest.mark.parametrize("source", [["card"], ["--from-scores", "s.csv"], ["card", "--from-scores", "s.csv"]])
def test_a_clock_that_records_through_the_skipped_hour_stays_on_winter_time(replay, save, option, source):
    names = ["winter/20250330_013000", "winter/20250330_023000", "winter/20250330_024500"]
    names += ["winter/20250330_033000", "winter/20251026_023000", "summer/20250330_033000"]
    for seed, name in enumerate(names):
        save(f"card/{name}.wav", calls(10, seed=seed))
    replay("card", "--scores", "s.csv")

    outcome = replay(*source, option, "Europe/Berlin", "--summary", "f.csv")

    assert [row["start_time"] for row in read_rows("f.csv")] == [
        "2025-03-30T01:30:00Z",
        "2025-03-30T00:30:00Z",
        "2025-03-30T01:30:00Z",
        "2025-03-30T01:45:00Z",
        "2025-03-30T02:30:00Z",
        "2025-10-26T01:30:00Z",
    ]
    (notice,) = messages(outcome)
    assert "20250330_023000.wav (UTC+01:00)" in notice


def test_the_repeated_hour_proves_nothing_about_a_clock(replay, save):
    path = save("20251026_023000.wav")

    assert start_and_recorder(replay, path, "--timezone", "Europe/Berlin")[0] == "2025-10-26T02:30:00"
