"""`sites.csv` as people type it."""

import pytest

from eso_edge.errors import EsoEdgeError
from eso_edge_survey.sites import read_sites
from tests.survey.studies import write

HEADER = "site,latitude,longitude,timezone,recorder,start,end,clock_offset_s"
ROW = "Creek,-27.5,153.25,Australia/Brisbane,u7,2025-05-10 18:30,2025-06-20,1.5"


def facts(path):
    (row,) = read_sites(path).deployments
    return row.site, row.recorder, row.start, row.end, row.clock_offset_s


@pytest.mark.parametrize(
    "lines",
    [
        [
            HEADER.replace(",", ";"),
            "Creek;-27,5;153,25;Australia/Brisbane;u7;10.05.2025 18:30;20.06.2025;1,5",
        ],
        ["\ufeffOwl survey, 2025", "", HEADER.upper(), ",,,,,,,", ROW.replace("Brisbane", "BRISBANE"), ""],
        [HEADER.replace(",", "\t"), ROW.replace(",", " \t")],
        [HEADER, "Creek,27°30'S,E 153 15 0,australia/brisbane,u7,10/05/2025 18:30,20/06/2025,1.5"],
        [HEADER, "Creek,27.5 S,+153.25°,Australia/Brisbane,u7,5/10/2025 6:30:00 PM,6/20/2025,+1.5"],
        [HEADER, 'Creek,−27.5,153.25,Australia/Brisbane,u7,10-May-25 18:30,"Friday, June 20th, 2025",1.5'],
        [
            "Site name,Lat,Long,Time zone,Serial,Start date,Start time,End date,End time,Clock offset (s)",
            "Creek,-27.5,153.25,Australia/Brisbane,u7,2025/5/10,18:30,20250620,NA,1.5",
        ],
    ],
)
def test_other_spellings_give_the_clean_files_result(tmp_path, lines):
    assert facts(write(tmp_path / "typed.csv", *lines)) == facts(write(tmp_path / "clean.csv", HEADER, ROW))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["site,start", "a,01/02/2025"], "line 2: start '01/02/2025' is ambiguous"),
        (["site,start,end", "a,13/01/2025,01/14/2025", "b,01/02/2025,"], "line 3: .* is ambiguous"),
        (["site,start", "a,10/05/25"], "line 2: .*year of four digits"),
        (["site,start", "a,45787"], "line 2: start '45787'"),
        (["site,end", "a,2025-02-30"], "line 2: end '2025-02-30' is no date"),
        (["site,start,end", "a,2025-02-10,2025-02-09"], "line 2: end must lie after start"),
        (["site,lat,lon", "a,153.0,-27.5"], "line 2: latitude is '153.0'"),
        (["site,lat,lon", "a,27.5 E,153"], "line 2: latitude is"),
        (["site,lat,lon", "a,-27.5,"], "line 2: longitude is ''"),
        (["site,lat,lon", "a,1,2", "A,1,3"], "line 3: gives A another position than line 2"),
        (["site,timezone", "a,AEST"], "line 2: timezone 'AEST' is no time zone"),
        (["site,timezone", "a,UTC+99"], "line 2: timezone 'UTC.99' is no time zone"),
        (["site;clock_offset_s", "a;3,600"], "line 2: .*decimal or thousands"),
        (["site,clock_offset_s", "a,1h"], "line 2: clock_offset_s is '1h'"),
        (["site,folder", ",north"], "line 2: has no site"),
        (["site,folder"], "has no site under its header"),
        (["place,folder", "a,b"], "found no column site"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, lines, message):
    with pytest.raises(EsoEdgeError, match=rf"sites\.csv.*{message}"):
        read_sites(write(tmp_path / "sites.csv", *lines))


def test_a_misspelt_heading_is_named(tmp_path):
    sites = read_sites(write(tmp_path / "sites.csv", "site,timzone,habitat", "a,UTC,forest"))
    assert sites.notices == ["sites.csv: these columns are not used: timzone, habitat"]
