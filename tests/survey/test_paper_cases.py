"""Cases whose answers were worked out on paper."""

import shutil

import pytest

from eso_edge.errors import EsoEdgeError
from eso_edge.times import parse_time
from eso_edge_survey import survey
from tests.store.archives import write_archive
from tests.store.folders import bout, span, write_folder
from tests.survey.studies import HOUR_S, card, cells, days, file_at, history, hours, left_out, write


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def sites(tmp_path):
    return lambda *lines: write(tmp_path / "sites.csv", *lines)


def test_a_file_across_local_midnight(data, sites):
    # 13:50 UTC is 23:50 in Brisbane. The second bout starts a second before midnight, and the third on it.
    write_archive(data, file_at("ridge/a.wav", "2025-05-10 13:50Z", 1800, [12, 596, 600, 1700]))
    table = sites("site,timezone", "ridge,Australia/Brisbane")

    results = survey(data, table)
    assert days(results) == [("ridge", "2025-05-10", 600, 2), ("ridge", "2025-05-11", 1200, 2)]
    assert hours(results) == [("2025-05-10", 23, 600, 2), ("2025-05-11", 0, 1200, 2)]

    nights = survey(data, table, day_start_hour=12)
    assert days(nights) == [("ridge", "2025-05-10", 1800, 4)]
    assert hours(nights) == [("2025-05-10", 23, 600, 2), ("2025-05-10", 0, 1200, 2)]


def test_a_zone_of_three_quarters_of_an_hour(data):
    write_archive(data, file_at("ridge/a.wav", "2025-05-10 18:00Z", HOUR_S, [899, 905]))
    results = survey(data, timezone="Asia/Kathmandu")
    assert hours(results) == [("2025-05-10", 23, 900, 1), ("2025-05-11", 0, 2700, 1)]


def test_summer_time_gives_days_of_23_and_25_hours(data):
    spans = [("2025-03-29 23:00Z", 24), ("2025-10-25 22:00Z", 26)]
    bouts = {"summer": "2025-10-26 00:30Z", "winter": "2025-10-26 01:30Z", "late": "2025-10-26 22:59Z"}
    results = survey(card(data, "ridge", spans, bouts, timezone="Europe/Berlin"))

    assert days(results) == [
        ("ridge", "2025-03-30", 23 * HOUR_S, 0),
        ("ridge", "2025-03-31", HOUR_S, 0),
        ("ridge", "2025-10-26", 25 * HOUR_S, 3),
        ("ridge", "2025-10-27", HOUR_S, 0),
    ]
    assert [hour for date, hour, *_ in hours(results) if date == "2025-03-30"][:3] == [0, 1, 3]
    assert ("2025-10-26", 2, 2 * HOUR_S, 2) in hours(results)


def test_a_clock_without_a_zone_is_read_once_for_a_file(data, sites):
    # Three hours from 01:00 end at 05:00, as the clocks go forward meanwhile.
    write_archive(data, file_at("ridge/a.wav", "2025-03-30 01:00", 3 * HOUR_S, [2.5 * HOUR_S]))
    results = survey(data, sites("site,timezone", "ridge,Europe/Berlin"))
    assert hours(results) == [
        ("2025-03-30", 1, 3600, 0),
        ("2025-03-30", 3, 3600, 0),
        ("2025-03-30", 4, 3600, 1),
    ]
    assert any("clock_timezone" in notice for notice in results.notices)


def test_a_clock_that_stays_on_winter_time(data, sites):
    write_archive(data, file_at("ridge/a.wav", "2025-07-01 23:30", 600, [5]))
    results = survey(data, sites("site,timezone,clock_timezone", "ridge,Europe/Berlin,UTC+1"))
    assert hours(results) == [("2025-07-02", 0, 600, 1)]


BERLIN = ("site,timezone", "ridge,Europe/Berlin", "pond,Europe/Berlin")


def notices_on_clocks(results):
    return [notice for notice in results.notices if "summer time" in notice]


def test_a_clock_that_records_through_the_skipped_hour_did_not_change(data, sites):
    # The ridge's clock shows 02:00, which Berlin skips. The pond's goes forward.
    write_archive(
        data,
        *(
            file_at(f"ridge/2025-03-30/{h}.wav", f"2025-03-30 0{h}:00", HOUR_S, [5], recorder="A")
            for h in (1, 2, 3)
        ),
        file_at("ridge/2025-07-01/a.wav", "2025-07-01 23:30", 600, [5], recorder="A"),
        *(file_at(f"pond/{h}.wav", f"2025-03-30 0{h}:00", HOUR_S + 2, recorder="B") for h in (1, 3)),
    )
    results = survey(data, sites(*BERLIN))
    assert hours(results) == [
        ("2025-03-30", 1, 3600, 1),
        ("2025-03-30", 3, 3600, 1),
        ("2025-03-30", 4, 3600, 1),
        ("2025-07-02", 0, 600, 1),
        ("2025-03-30", 1, 3600, 0),
        ("2025-03-30", 3, 3600, 0),
        ("2025-03-30", 4, 2, 0),
    ]
    stayed, followed = notices_on_clocks(results)
    assert stayed.startswith("recordings at ridge (UTC+01:00) state no zone and run through the hour")
    assert followed.startswith("recordings at pond state no zone and span a change")


@pytest.mark.parametrize(("second_start", "stayed"), [("03:00", True), ("04:00", False)])
def test_long_files_show_whether_the_clock_changed(data, sites, second_start, stayed):
    write_archive(
        data,
        file_at("ridge/2025-03-30/a.wav", "2025-03-30 01:00", 2 * HOUR_S),
        file_at("ridge/2025-03-30/b.wav", f"2025-03-30 {second_start}", HOUR_S),
        file_at("ridge/2025-07-01/a.wav", "2025-07-01 06:00", HOUR_S),
    )
    results = survey(data, sites(*BERLIN))
    assert [hour for _, hour, *_ in hours(results)] == [1, 3, 4, 7 if stayed else 6]
    (notice,) = notices_on_clocks(results)
    assert ("did not change" in notice) == stayed


def test_a_slow_clock_that_went_forward_is_not_taken_for_one_that_stayed(data, sites):
    starts = ["2025-03-30 01:58", "2025-07-01 06:00"]
    write_archive(data, *(file_at(f"ridge/{n}.wav", start, 60) for n, start in enumerate(starts)))
    results = survey(data, sites("site,timezone,clock_offset_s", "ridge,Europe/Berlin,300"))
    assert hours(results) == [("2025-03-30", 3, 60, 0), ("2025-07-01", 6, 60, 0)]


def test_without_any_zone_the_clock_stands_and_it_is_said(data):
    write_archive(
        data, file_at("ridge/a.wav", "2025-07-01 23:30", 600), file_at("pond/a.wav", "2025-07-01 23:30+10")
    )
    results = survey(data)
    assert cells(results.by_site_hour, "site", "hour") == [("pond", 13), ("pond", 14), ("ridge", 23)]
    assert cells(results.by_site, "site", "timezone") == [("pond", "UTC"), ("ridge", "recorder's clock")]
    assert sum("no time zone is known" in notice for notice in results.notices) == 2


def test_a_dead_microphone_is_no_absence(data):
    write_archive(
        data,
        file_at("ridge/1.wav", "2025-05-10 06:00Z", 600, [20], dead=[(100, 250)]),
        file_at("ridge/2.wav", "2025-05-11 06:00Z", 600, dead=[(0, 600)]),
        file_at("ridge/4.wav", "2025-05-13 06:00Z", 600),
        file_at("pond/1.wav", "2025-05-10 06:00Z", 600, dead=[(0, 600)]),
    )
    results = survey(data)
    assert days(results) == [("ridge", "2025-05-10", 350, 1), ("ridge", "2025-05-13", 600, 0)]
    assert history(results) == {"pond": [None] * 4, "ridge": [1, None, None, 0]}
    assert cells(results.by_site, "site", "first_date", "listened_s", "fault_s", "bouts") == [
        ("pond", None, 0, 600, None),
        ("ridge", "2025-05-10", 950, 850, 1),
    ]
    assert "these sites have no live audio: pond" in results.notices


def test_a_cards_gaps_are_no_effort(data):
    spans = [
        ("2025-05-10 06:00Z", 1),
        ("2025-05-10 07:00Z", 23, "off schedule"),
        ("2025-05-11 06:00Z", 24, "no signal"),
        ("2025-05-12 06:00Z", 0.5),
    ]
    results = survey(card(data, "ridge", spans, {"a": "2025-05-10 06:10Z"}))
    assert days(results) == [("ridge", "2025-05-10", 3600, 1), ("ridge", "2025-05-12", 1800, 0)]
    assert history(results) == {"ridge": [1, None, 0]}
    assert cells(results.by_site, "fault_s") == [(24 * HOUR_S,)]


@pytest.fixture
def moved(data):
    """On from 10 May, 00:00 to 13 May, 00:00 in Brisbane. Its bouts are at 06:00, 11:00, 18:00 and 06:00."""
    bouts = {
        "a": "2025-05-10 06:00+10",
        "in the car": "2025-05-11 11:00+10",
        "c": "2025-05-11 18:00+10",
        "d": "2025-05-12 06:00+10",
    }
    return card(data, "unit7", [("2025-05-10 00:00+10", 72)], bouts, timezone="Australia/Brisbane")


def test_a_moved_recorder(moved, sites):
    table = sites(
        "site,recorder,start,end",
        "ridge,unit7,2025-05-10 02:00,2025-05-11 10:00",
        "pond,UNIT7,2025-05-11 12:30,2025-05-12",
        "gully,unit8,,",
    )
    results = survey(moved, table)
    assert days(results) == [
        ("ridge", "2025-05-10", 22 * HOUR_S, 1),
        ("ridge", "2025-05-11", 10 * HOUR_S, 0),
        ("pond", "2025-05-11", 11.5 * HOUR_S, 1),
        ("pond", "2025-05-12", 24 * HOUR_S, 1),
    ]
    assert history(results) == {"ridge": [1, 0, None], "pond": [None, 1, 1], "gully": [None] * 3}
    assert left_out(results) == [("outside the deployment", "unit7", 4.5 * HOUR_S, 1)]
    assert "these sites have no live audio: gully" in results.notices


def test_the_day_of_a_move_without_times_goes_to_neither_site(moved, sites):
    results = survey(
        moved, sites("site,recorder,start,end", "ridge,unit7,,2025-05-11", "pond,unit7,2025-05-11,")
    )
    assert days(results) == [("ridge", "2025-05-10", 24 * HOUR_S, 1), ("pond", "2025-05-12", 24 * HOUR_S, 1)]
    assert left_out(results) == [("in two deployments", "unit7", 24 * HOUR_S, 2)]


def test_a_recorder_cannot_be_at_two_sites(moved, sites):
    with pytest.raises(EsoEdgeError, match=r"sites\.csv, lines 2 and 3: both are about unit7"):
        survey(moved, sites("site,recorder", "ridge,unit7", "pond,unit7"))


def test_rows_of_one_site_may_overlap(moved, sites):
    results = survey(moved, sites("site,recorder,end", "ridge,unit7,2025-05-11", "Ridge,unit7,"))
    assert cells(results.by_site, "site", "listened_s", "bouts") == [("ridge", 72 * HOUR_S, 4)]


def test_chosen_days(moved):
    results = survey(moved, first_day="2025-05-11", last_day="2025-05-11", day_start_hour=12)
    assert days(results) == [("unit7", "2025-05-11", 24 * HOUR_S, 2)]
    assert left_out(results) == [("outside the chosen days", "unit7", 48 * HOUR_S, 2)]


def test_a_wrong_clock_is_corrected_before_the_deployments_dates_apply(data, sites):
    # The clock is 90 minutes fast, so the file began at 23:00 on the 9th.
    write_archive(data, file_at("ridge/a.wav", "2025-05-10 00:30Z", 2 * HOUR_S, [60, 4000]))
    results = survey(data, sites("site,timezone,clock_offset_s", "ridge,UTC,-5400"))
    assert hours(results) == [("2025-05-09", 23, 3600, 1), ("2025-05-10", 0, 3600, 1)]

    results = survey(data, sites("site,timezone,clock_offset_s,start", "ridge,UTC,-5400,2025-05-10"))
    assert hours(results) == [("2025-05-10", 0, 3600, 1)]
    assert left_out(results) == [("outside the deployment", "ridge", 3600, 1)]


def test_a_clock_that_began_in_2000(data, sites):
    write_archive(data, file_at("ridge/a.wav", "2000-01-01 00:00", 600, [5]))
    offset_s = parse_time("2025-07-01 06:00") - parse_time("2000-01-01 00:00")
    results = survey(data, sites("site,timezone,clock_offset_s", f"ridge,Europe/Berlin,{offset_s}"))
    assert hours(results) == [("2025-07-01", 6, 600, 1)]


def test_audio_without_a_time_or_a_site_is_counted(data, sites, tmp_path):
    write_archive(
        data,
        file_at("ridge/a.wav", "2025-05-10 06:00Z", 600),
        file_at("ridge/notes.wav", "", 70, [5]),
        file_at("ridge/more notes.wav", "", 30, [5]),
        file_at("shed/a.wav", "2025-05-10 06:00Z", 200, [5], recorder="24E1"),
    )
    unset = card(tmp_path / "card", "ridge", [("1970-01-01 00:10Z", 1)], {"a": "1970-01-01 00:20Z"})
    results = survey([data, unset], sites("site", "ridge"))
    assert days(results) == [("ridge", "2025-05-10", 600, 0)]
    assert left_out(results) == [("no site", "shed (24E1)", 200, 1), ("no time", "ridge", 3700, 3)]
    assert any("match no row of the sites table: shed (24E1)" in notice for notice in results.notices)


def test_two_recorders_at_one_site_add_up(data):
    write_archive(
        data,
        file_at("ridge/a.wav", "2025-05-10 06:00Z", 600, [20], recorder="one"),
        file_at("ridge/b.wav", "2025-05-10 06:05Z", 600, [20, 40], recorder="two"),
    )
    assert days(survey(data)) == [("ridge", "2025-05-10", 1200, 3)]


def test_files_at_one_time_that_name_no_recorder_add_up(data):
    write_archive(
        data,
        file_at("ridge/SMM01.wav", "2025-05-10 06:00Z", 600, [20]),
        file_at("ridge/SMM02.wav", "2025-05-10 06:00Z", 60, [20]),
        file_at("ridge/SMM03.wav", "2025-05-10 06:00Z", 300, dead=[(100, 50)]),
    )
    assert days(survey(data)) == [("ridge", "2025-05-10", 910, 2)]


def test_overlapping_files_of_one_recorder_count_once(data):
    # The call at 06:06:40 is in both files.
    write_archive(
        data,
        file_at("ridge/a.wav", "2025-05-10 06:00Z", 600, [20, 22, 400], recorder="one"),
        file_at("ridge/b.wav", "2025-05-10 06:05Z", 600, [100.5, 500], recorder="one"),
    )
    results = survey(data)
    assert days(results) == [("ridge", "2025-05-10", 900, 4)]
    assert any("left out 1 bout that" in notice for notice in results.notices)


def test_a_card_beside_its_backup_counts_once_and_its_namesake_too(data, sites):
    card(data / "north", "raspberrypi", [("2025-05-10 06:00Z", 1)], {"a": "2025-05-10 06:10Z"})
    card(data / "south", "raspberrypi", [("2025-05-10 06:00Z", 2)], {"b": "2025-05-10 06:10Z"})
    shutil.copytree(data / "north", data / "backup" / "north")
    results = survey(data, sites("site,folder", "N,north", "S,south"))
    assert any("raspberrypi (north), raspberrypi (south)" in notice for notice in results.notices)
    assert days(results) == [("N", "2025-05-10", 3600, 1), ("S", "2025-05-10", 7200, 1)]


@pytest.mark.parametrize("order", [("backup", "cards"), ("cards", "backup")])
@pytest.mark.parametrize("folder", ["north", "backup"])
def test_a_folder_matches_any_copy_of_a_card_in_any_order(tmp_path, sites, order, folder):
    north = card(
        tmp_path / "cards" / "north", "unit7", [("2025-05-10 06:00Z", 1)], {"a": "2025-05-10 06:10Z"}
    )
    shutil.copytree(north, tmp_path / "backup" / "monday")
    results = survey([tmp_path / name for name in order], sites("site,folder", f"Ridge,{folder}"))
    assert days(results) == [("Ridge", "2025-05-10", 3600, 1)]
    assert left_out(results) == []


def test_the_sites_table_pools_folders_that_are_kept_apart(data, sites, tmp_path):
    write_archive(data, file_at("site1/a.wav", "2025-05-10 06:00Z", 600, [20]), archive=tmp_path / "may")
    write_archive(data, file_at("site1/b.wav", "2025-06-10 06:00Z", 300), archive=tmp_path / "june")
    assert days(survey(data)) == [
        ("site1 (june)", "2025-06-10", 300, 0),
        ("site1 (may)", "2025-05-10", 600, 1),
    ]

    pooled = [("Ridge", "2025-05-10", 600, 1), ("Ridge", "2025-06-10", 300, 0)]
    assert days(survey(data, sites("site,folder", "Ridge,may/site1", "Ridge,june/site1"))) == pooled
    assert days(survey(data, sites("site,folder", "Ridge,site1"))) == pooled
    with pytest.raises(EsoEdgeError, match=r"match no row of the sites table.*kept apart"):
        survey(data, sites("site", "site1"))


def test_two_models_of_one_label_count_a_call_once(data):
    start_utc = parse_time("2025-05-10 06:00Z")
    write_folder(
        data,
        span("one hour", start_utc, HOUR_S),
        bout("both-old", start_utc + 10, model="old", max_probability=0.7),
        bout("both-new", start_utc + 13, model="new"),
        bout("only-old", start_utc + 100, model="old"),
        bout("only-new", start_utc + 200, model="new"),
    )
    write(data / "verdicts.csv", "id,verdict", "both-old,yes")
    results = survey(data)
    assert cells(results.by_site_day, "listened_s", "bouts", "confirmed") == [(3600, 3, 1)]
    assert "whistler: its bouts are from several models: new, old" in results.notices


def test_a_confirmed_bout_is_never_lost_to_another_call(data):
    # A long bout of the new model links two confirmed calls, on either side of midnight.
    midnight_utc = parse_time("2025-05-11 00:00Z")
    write_folder(
        data,
        span("two hours", midnight_utc - HOUR_S, 2 * HOUR_S),
        bout("before", midnight_utc - 30, model="old", max_probability=0.7),
        bout("long", midnight_utc - 29, model="new", duration_s=60),
        bout("after", midnight_utc + 30, model="new"),
        bout("after-again", midnight_utc + 30, model="old", max_probability=0.7),
    )
    write(data / "verdicts.csv", "id,verdict", "before,yes", "after,yes", "after-again,yes")
    results = survey(data)
    assert cells(results.by_site_day, "bouts", "confirmed") == [(1, 1), (1, 1)]
    assert history(results) == {"ridge": [1, 1]}


def test_a_second_replay_replaces_the_first(data, tmp_path):
    write_archive(data, file_at("ridge/a.wav", "2025-05-10 06:00Z", 600, [20, 90]))
    later = write_archive(
        tmp_path / "later", file_at("ridge/a.wav", "2025-05-10 06:00Z", 600, [300], model="new")
    )
    assert days(survey([data, later])) == [("ridge", "2025-05-10", 600, 1)]


def test_each_label_has_its_own_effort(data):
    write_archive(
        data,
        file_at("ridge/a.wav", "2025-05-10 06:00Z", 600, [20]),
        file_at("ridge/b.wav", "2025-05-11 06:00Z", 600),
        file_at("ridge/b.wav", "2025-05-11 06:00Z", 600, label="owl"),
    )
    results = survey(data)
    assert history(results, "owl") == {"ridge": [None, 0]}
    assert history(results, "whistler") == {"ridge": [1, 0]}
    assert list(survey(data, label="OWL").history) == ["owl"]


def test_the_closest_folder_wins(data, sites):
    paths = ["1/2/a.wav", "2/1/a.wav", "2/pond/a.wav", "x/card 9/a.wav"]
    write_archive(data, *(file_at(path, "2025-05-10 06:00Z", 10 * n) for n, path in enumerate(paths, 1)))
    results = survey(data, sites("site,folder", "one,1", "two,2/", "pond,2\\Pond", "nine,card 9"))
    assert cells(results.by_site, "site", "listened_s") == [
        ("one", 10),
        ("two", 20),
        ("pond", 30),
        ("nine", 40),
    ]
