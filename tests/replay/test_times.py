import struct

import pytest

from eso_edge.audio.origin import read_origin
from eso_edge.times import iso_time, parse_zone
from tests.replay.conftest import table


def start(name="notes.wav", zone=None, **tags):
    return iso_time(read_origin(name, tags, zone and parse_zone(zone)).start_time)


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
        ("5E92B380.WAV", "2020-04-12T06:21:52Z"),
        ("20210617T080000+1000_Site.flac", "2021-06-16T22:00:00Z"),
        ("20210617T080000-0300.flac", "2021-06-17T11:00:00Z"),
        ("20210617_080000-0900.flac", "2021-06-17T08:00:00"),
        ("2020-05-20-21-30-00-UTC.wav", "2020-05-20T21:30:00Z"),
        ("site_702775_20201222_180530_30_0.wav", "2020-12-22T18:05:30"),
        *(
            (name, "")
            for name in ("notes.wav", "20220607.wav", "20221345_023200.wav", "20220607_023200/a.wav")
        ),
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
    origin = read_origin("20221030_013000.wav", {}, parse_zone("Europe/London"))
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
    path.write_bytes(path.read_bytes() + b"guan" + struct.pack("<I", len(guano)) + guano)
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
