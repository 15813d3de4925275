"""The page's times, which are those of `survey`, and its nights and days without audio."""

import csv
import re
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from eso_edge.store.records import StoredModel
from eso_edge.times import parse_time, parse_zone
from eso_edge_survey import survey
from tests.store.archives import write_archive
from tests.store.folders import bout, span, write_folder
from tests.survey.studies import HOUR_S, card, file_at
from tests.web.test_data_folders import client_of


def archive_in(folder, zones, *files):
    """As if `replay` had been given these zones for these sites."""
    write_archive(folder, *files)
    with closing(sqlite3.connect(folder / "recorder.sqlite3")) as connection, connection:
        for site, zone in zones.items():
            connection.execute(
                "UPDATE places SET timezone = ? WHERE CAST(subfolder AS TEXT) = ?", [zone, site]
            )
    return folder


def times_on(page):
    return re.findall(r"<time [^>]*>([^<]*)</time>", page.text)


def grid(client, day, **choice):
    """The seconds and bouts of each hour that has some."""
    answer = client.get("/api/activity", query_string={"day": day, **choice}).json
    return {
        (each["day"], (answer["day_start_hour"] + passed) % 24): (hour["listening_s"], hour["bouts"])
        for each in answer["days"]
        for passed, hour in enumerate(each["hours"])
        if hour["listening_s"]
    }


@pytest.fixture
def autumn(tmp_path):
    """The second file lies in the hour that Berlin repeats, and so is stored without a zone."""
    return archive_in(
        tmp_path / "data",
        {"ridge": "Europe/Berlin"},
        file_at("ridge/a.wav", "2025-10-25 23:30+02", 600, [5]),
        file_at("ridge/b.wav", "2025-10-26 02:30", 600, [5]),
        file_at("ridge/c.wav", "2025-10-26 02:10+01", 600, [5]),
        file_at("ridge/d.wav", "2025-10-26 23:55", 600, [5, 400]),
    )


def test_a_recording_without_a_zone_stands_among_the_others(autumn):
    client = client_of(autumn)
    page = client.get("/")
    assert "Times in Europe/Berlin" in page.text
    assert times_on(page) == [
        "27 Oct 2025, 00:01:40 CET",
        "26 Oct 2025, 23:55:05 CET",
        "26 Oct 2025, 02:10:05 CET",
        "26 Oct 2025, 02:30:05 CEST",
        "25 Oct 2025, 23:30:05 CEST",
    ]
    assert len(times_on(client.get("/?day=2025-10-26&hour=2"))) == 2

    starts = []
    before = ""
    while before is not None:
        answer = client.get("/api/bouts", query_string={"limit": 1, "before": before}).json
        starts += [each["start_time"][11:] for each in answer["bouts"]]
        before = answer["before"]
    assert starts == ["23:01:40Z", "22:55:05Z", "01:10:05Z", "00:30:05Z", "21:30:05Z"]


def test_a_days_downloads_hold_that_day_with_the_stored_times(autumn):
    def rows(name):
        return list(
            csv.DictReader(client_of(autumn).get(f"/download/{name}?day=2025-10-27").text.splitlines())
        )

    assert [row["start_time"] for row in rows("bouts.csv")] == ["2025-10-27T00:01:40"]
    assert [(row["start_time"], row["duration_s"]) for row in rows("effort.csv")] == [
        ("2025-10-27T00:00:00", "300.0")
    ]


@pytest.mark.parametrize("given", [None, "America/New_York"])
@pytest.mark.parametrize("day_start_hour", [0, 12])
def test_the_grid_is_surveys_table_of_hours(tmp_path, given, day_start_hour):
    # The ridge's clock stays on winter time, the pond's goes forward, and the shed's zone is unknown.
    data = archive_in(
        tmp_path / "data",
        {"ridge": "Europe/Berlin", "pond": "Europe/Berlin"},
        *(file_at(f"ridge/{hour}.wav", f"2025-03-30 0{hour}:00", HOUR_S, [5]) for hour in (1, 2, 3)),
        file_at("ridge/later.wav", "2025-04-02 23:30", 600, [5]),
        file_at("pond/a.wav", "2025-03-30 01:00", 3 * HOUR_S, [2.5 * HOUR_S]),
        file_at("pond/b.wav", "2025-03-31 22:50Z", HOUR_S, [5, 900]),
        file_at("shed/a.wav", "2025-04-01 23:40", HOUR_S, [5, 2000]),
    )
    seconds = Counter()
    bouts = Counter()
    for row in survey(data, timezone=given, day_start_hour=day_start_hour).by_site_hour:
        seconds[row["date"], row["hour"]] += row["listened_s"]
        bouts[row["date"], row["hour"]] += row["bouts"]

    client = client_of(data, zone=given and parse_zone(given), day_start_hour=day_start_hour)
    assert grid(client, "2025-04-01") == {key: (seconds[key], bouts[key]) for key in seconds}


def test_each_bout_is_shown_in_its_own_sites_zone(tmp_path):
    data = archive_in(
        tmp_path / "data",
        {"ridge": "Australia/Brisbane", "pond": "Australia/Perth"},
        file_at("ridge/a.wav", "2025-05-01 05:00+10", 60, [0]),
        file_at("pond/a.wav", "2025-05-02 05:00", 60, [0]),
        file_at("shed/a.wav", "2025-05-03 05:00", 60, [0]),
    )
    client = client_of(data)
    assert [text[-14:].strip() for text in times_on(client.get("/"))] == [
        "05:00:00 clock",
        "05:00:00 AWST",
        "05:00:00 AEST",
    ]
    last_heard = [row["last_heard"] for row in client.get("/api/recorders").json["recorders"]]
    assert last_heard == ["2025-05-01T21:01:00Z", "2025-04-30T19:01:00Z", "2025-05-03T05:01:00"]


def test_a_nights_calls_are_one_row_and_a_dawns_keep_their_date(tmp_path):
    owls = {"dusk": "2025-05-10 22:30Z", "late": "2025-05-11 01:30Z"}
    client = client_of(card(tmp_path / "owl", "ridge", [("2025-05-10 18:00Z", 12)], owls, timezone="UTC"))

    (night,) = re.findall(r'<th class="day" scope="row">\s*<a href="([^"#]*)', client.get("/").text)
    night = client.get(night.replace("&amp;", "&"))
    assert "Bouts in the night of 10 May 2025" in night.text
    assert len(times_on(night)) == 2
    download = re.search(r'href="(/download/bouts.csv[^"]*)', night.text)[1].replace("&amp;", "&")
    assert len(client.get(download).text.splitlines()) == 3
    assert times_on(client.get("/?day=2025-05-10&hour=1&day_start_hour=12")) == ["11 May 2025, 01:30:00 UTC"]
    # An address that says nothing else means the calendar's day.
    assert len(times_on(client.get("/?day=2025-05-10"))) == 1

    larks = {"dawn": "2025-05-11 04:30Z"}
    client = client_of(card(tmp_path / "lark", "ridge", [("2025-05-11 04:00Z", 2)], larks, timezone="UTC"))
    assert 'href="/?day=2025-05-11#bouts"' in client.get("/").text


def test_a_day_without_audio_is_not_a_day_without_calls(tmp_path):
    spans = [("2025-05-10 06:00Z", 1), ("2025-05-11 06:00Z", 1, "no signal"), ("2025-05-13 06:00Z", 1)]
    client = client_of(card(tmp_path / "card", "ridge", spans, timezone="UTC"))

    page = client.get("/").text
    assert re.findall(r'<td class="sum"[^>]*>(?:<span class="wide">)?([^<]*)', page) == ["0", "–", "–", "0"]
    assert "0 bouts, listened 0 s" not in page
    for choice in ("day=2025-05-11", "day=2025-05-12", "day=2024-01-01", "day=2025-05-10&hour=7"):
        assert "There is no audio of this time" in client.get(f"/?{choice}").text
    assert "No bouts in this time" in client.get("/?day=2025-05-10&hour=6").text


def test_a_species_that_was_added_later_has_no_audio_before(tmp_path):
    frog = StoredModel("a", "frog", "{}")
    owl = StoredModel("b", "owl", "{}")
    write_folder(tmp_path, span("first", parse_time("2025-05-10 06:00Z")), timezone="UTC", models=[frog])
    write_folder(tmp_path, span("then", parse_time("2025-05-11 06:00Z")), timezone="UTC", models=[frog, owl])
    client = client_of(tmp_path)
    assert len(grid(client, "2025-05-10", label="frog")) == 2
    assert list(grid(client, "2025-05-10", label="owl")) == [("2025-05-11", 6)]


def test_choosing_a_species_keeps_the_hour_and_a_long_list_has_its_total(tmp_path):
    dawn_utc = parse_time("2025-05-10 06:00Z")
    rows = [bout(f"b{number}", dawn_utc + number, label="frog" if number else "owl") for number in range(30)]
    client = client_of(write_folder(tmp_path, *rows, span("s", dawn_utc), timezone="UTC"))

    page = client.get("/?day=2025-05-10&hour=6").text
    assert "<b>30 bouts</b>, 12 at a time" in page
    frog = re.search(r'href="([^"]*)"[^>]*>frog', page)[1].replace("&amp;", "&")
    assert frog == "/?day=2025-05-10&hour=6&label=frog"
    assert "<b>29 bouts</b>" in client.get(frog).text
