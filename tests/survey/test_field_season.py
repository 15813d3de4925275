"""Sites that were recorded on different days, other programs' deployment tables, and several species."""

import pytest

from eso_edge.store.study import Study
from eso_edge_survey import survey
from tests.store.archives import write_archive
from tests.survey.studies import HOUR_S, card, cells, file_at, history, left_out, read_csv, write


@pytest.fixture
def sites(tmp_path):
    return lambda *lines: write(tmp_path / "sites.csv", *lines)


def matrix(table):
    return {row.pop("site"): list(row.values()) for row in table}


@pytest.fixture
def staggered(tmp_path):
    """The ridge has three days in May. The pond has two in September, and two in October."""
    bouts_by_day = {"ridge/05-01": [5, 20], "ridge/05-02": [], "ridge/05-04": [5]}
    bouts_by_day |= {"pond/09-10": [], "pond/09-11": [5], "pond/10-20": [], "pond/10-21": []}
    files = (
        file_at(f"{day}.wav", f"2025-{day[-5:]} 06:00Z", HOUR_S, bouts) for day, bouts in bouts_by_day.items()
    )
    return write_archive(tmp_path / "data", *files)


def test_occasions_count_from_each_deployments_start(staggered, sites):
    table = sites(
        "site,start,end", "ridge,,", "pond,2025-09-09,2025-09-30", "pond,2025-10-20,", "gully,2025-05-01,"
    )
    results = survey(staggered, table, occasions_from="deployment", occasion_days=2)

    assert list(results.history["whistler"].frame) == ["site", "1", "2", "3"]
    assert history(results) == {"ridge": [1, 1, None], "pond": [0, 1, 0], "gully": [None] * 3}
    assert matrix(results.counts["whistler"]) == {
        "ridge": [2, 1, None],
        "pond": [0, 1, 0],
        "gully": [None] * 3,
    }
    assert matrix(results.effort_hours["whistler"]) == {
        "ridge": [2, 1, 0],
        "pond": [1, 1, 2],
        "gully": [0] * 3,
    }
    assert matrix(results.occasion_dates) == {
        "ridge": ["2025-05-01", "2025-05-03", None],
        "pond": ["2025-09-09", "2025-09-11", "2025-10-20"],
        "gully": [None] * 3,
    }
    assert not any("--occasions-from" in notice for notice in results.notices)


def test_a_mostly_empty_calendar_history_gets_advice_only_if_that_helps(staggered, tmp_path):
    (advice,) = [notice for notice in survey(staggered).notices if "--occasions-from deployment" in notice]
    assert advice.startswith("341 of the history's 348 cells have no audio")
    assert advice.endswith("42 occasions in place of 174")

    weekly = card(tmp_path / "card", "ridge", [(f"2025-05-{day:02} 06:00Z", 1) for day in (1, 8, 15)])
    assert not any("--occasions-from" in notice for notice in survey(weekly).notices)


def test_a_change_of_cards_does_not_split_a_night(tmp_path, sites):
    data = card(tmp_path / "data", "ridge", [("2025-05-01 00:00Z", 96)], timezone="UTC")
    table = sites("site,start,end", "ridge,2025-05-01 14:00,2025-05-03 09:00", "ridge,2025-05-03 09:10,")
    results = survey(data, table, occasions_from="deployment", day_start_hour=12)
    assert matrix(results.occasion_dates) == {"ridge": [f"2025-05-0{day}" for day in (1, 2, 3, 4)]}


DEPLOYMENT_TABLES = {
    "camtrapR": [
        "Station,utm_y,utm_x,Setup_date,Retrieval_date,Problem1_from,Problem1_to,Problem2_from,Problem2_to",
        "pond,6967300,492600,11/05/2025,15/05/2025,13/05/2025,13/05/2025,NA,NA",
    ],
    "ARUtools": [
        "site_id,aru_id,date_time_start,date_time_end",
        "pond,BARLT1,2025-05-11 00:00:00,2025-05-12 18:00:00",
        "pond,BARLT2,2025-05-13 18:00:00,2025-05-15 18:00:00",
    ],
    "Camtrap DP": [
        "deploymentID,locationID,locationName,deploymentStart,deploymentEnd,cameraID",
        "d1,e2,pond,2025-05-11T05:00:00+10:00,2025-05-12T07:00:00+10:00,",
        "d2,e2,pond,2025-05-14T05:00:00+10:00,2025-05-15T07:00:00+10:00,",
    ],
    "Camtrap DP, filed by deployment": [
        "deploymentID,locationID,locationName,deploymentStart,deploymentEnd,problem from,problem to",
        "pond,e2,,2025-05-11T05:00:00+10:00,2025-05-15T07:00:00+10:00,2025-05-13 05:00,2025-05-13 08:00",
    ],
    "a field sheet": [
        "Site ; Date deployed ; Time deployed ; Date recovered ; Problem from",
        "pond ; 10.05.2025 ; 14:30 ; 12.05.2025 ; ",
        "pond ; 14.05.2025 ; 05:00 ; 20.05.2025 ; 16.05.2025",
    ],
}


@pytest.mark.parametrize("lines", DEPLOYMENT_TABLES.values(), ids=DEPLOYMENT_TABLES)
def test_audio_outside_another_programs_deployments_does_not_count(tmp_path, sites, lines):
    files = (file_at(f"pond/{day}.wav", f"2025-05-{day} 06:00", 600, [5]) for day in range(10, 17))
    results = survey(write_archive(tmp_path / "data", *files), sites(*lines))
    assert cells(results.by_site_hour, "date", "hour") == [(f"2025-05-{day}", 6) for day in (11, 12, 14, 15)]
    assert sum(bouts for *_, bouts in left_out(results)) == 3
    assert list(results.site_covariates.frame) == ["site"]


def test_a_period_out_of_order_is_named_and_is_no_absence(tmp_path, sites):
    data = card(
        tmp_path / "data", "unit7", [("2025-05-10 00:00Z", 72)], {"a": "2025-05-11 06:00Z"}, timezone="UTC"
    )
    results = survey(
        data, sites("site,aru_id,Problem1_from,Problem1_to", "ridge,unit7,2025-05-11,2025-05-11")
    )
    assert history(results) == {"ridge": [0, None, 0]}
    assert left_out(results) == [("out of order", "unit7", 24 * HOUR_S, 1)]


@pytest.mark.parametrize(
    ("row", "doubt"),
    [
        ("-27.4,152.9,UTC-10", "its time zone"),
        ("27.4,152.9,Australia/Brisbane", "far from"),
        ("-27.4,-152.9,Australia/Brisbane", "its time zone"),
        ("27.4,152.9,UTC+10", "the other sites"),
        ("-16.9,145.8,Australia/Brisbane", None),
        ("1.9,-157.4,Pacific/Kiritimati", None),
        ("52.9,173.2,America/Adak", None),
        ("39.5,76.0,Asia/Shanghai", None),
    ],
)
def test_a_position_that_fits_neither_its_zone_nor_the_others_is_named(staggered, sites, row, doubt):
    others = ["ridge,-27.43,152.96,UTC+10", "gully,-27.38,152.99,UTC+10"]
    results = survey(staggered, sites("site,lat,lon,timezone", f"pond,{row}", *others))
    doubts = [notice for notice in results.notices if notice.startswith("the position of")]
    assert [doubt in notice and "of pond lies" in notice for notice in doubts] == [True] * bool(doubt)


def test_several_species_by_site_and_in_long_form(cli, tmp_path, sites):
    bouts = {("ridge", "owl"): [5, 20], ("pond", "owl"): [5], ("ridge", "frog"): [], ("pond", "frog"): [5]}
    data = write_archive(
        tmp_path / "data",
        *(
            file_at(f"{site}/a.wav", "2025-05-10 06:00Z", 1800, at, label=label)
            for (site, label), at in bouts.items()
        ),
        file_at("ridge/b.wav", "2025-05-12 06:00Z", label="owl"),
    )
    at_the_ridge = [bout.id for bout in Study([data]).bouts() if bout.place.site == "ridge"]
    write(data / "verdicts.csv", "id,verdict", *(f"'{bout_id},yes" for bout_id in at_the_ridge))
    table = sites("site,habitat", "ridge,forest", "pond,", "gully,=field")
    out = tmp_path / "out"
    assert cli("survey", data, "--sites", table, "-o", out).status == 0

    def lines(name):
        return (out / name).read_text().splitlines()

    assert lines("sites_by_species.csv") == [
        "site,frog (unverified),owl",
        "ridge,0,2",
        "pond,1,NA",
        "gully,NA,NA",
    ]
    assert lines("long_history.csv") == [
        "site,label,occasion,date,effort_hours,detected,detections,undecided,calls,verification",
        "ridge,frog,1,2025-05-10,0.5,0,0,0,NA,unverified",
        "pond,frog,1,2025-05-10,0.5,1,1,0,NA,unverified",
        "ridge,owl,1,2025-05-10,0.5,1,2,0,NA,confirmed",
        "ridge,owl,3,2025-05-12,1,0,0,0,NA,confirmed",
        "pond,owl,1,2025-05-10,0.5,NA,NA,1,NA,confirmed",
    ]
    assert lines("site_covariates.csv") == ["site,habitat", "ridge,forest", "pond,NA", "gully,'=field"]
    assert lines("counts_owl.csv")[:2] == ["site,2025-05-10,2025-05-11,2025-05-12", "ridge,2,NA,0"]
    assert lines("counts_frog.csv")[0].startswith("site (unverified),")
    assert [row["bouts"] for row in read_csv(out / "by_site.csv") if row["site"] == "gully"] == ["NA", "NA"]
    assert not (out / "call_rates.csv").exists()
