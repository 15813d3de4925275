"""`sites.csv` as people type it."""

import pytest

from eso_edge.errors import EsoEdgeError
from eso_edge_survey.sites_table.reading import read_sites
from tests.survey.studies import write

HEADER = "site,latitude,longitude,timezone,recorder,start,end,clock_offset_s"
ROW = "Creek,-27.5,153.25,Australia/Brisbane,u7,2025-05-10 18:30,2025-06-20,1.5"


def facts(path):
    (row,) = read_sites(path).deployments
    return row.site, row.recorder, row.period, row.clock_offset_s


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
        (["site,out,in", "a,1/5/25,3 May 2025"], "has dates under 'out', 'in', but no `start` and `end`"),
        (["site,start,pick-up", "a,2025-05-01,2025-05-09"], "has dates under 'pick-up', but no `end`"),
        (["site,Problem1_from,Problem1_to", "a,2025-05-03,2025-05-01"], "line 2: out_of_order1_to must lie"),
        (["site,x,y,epsg", "a,6967300,492600,32756"], "line 2: the position lies outside the area of EPSG"),
        (["site,x,y,epsg", "a,1,2,99999"], "line 2: EPSG has no coordinate system 99999"),
        (["site,x,y,epsg", "a,1,2,UTM 56"], "line 2: epsg is 'UTM 56'"),
        (["site,x,y,epsg", "a,1,,32756"], "line 2: has no northing"),
        (["site,folder", ",north"], "line 2: has no site"),
        (["site,folder"], "has no site under its header"),
        (["place,folder", "a,b"], "found no column site"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, lines, message):
    with pytest.raises(EsoEdgeError, match=rf"sites\.csv.*{message}"):
        read_sites(write(tmp_path / "sites.csv", *lines))


def test_other_columns_are_covariates_and_a_misspelt_heading_shows_among_them(tmp_path):
    lines = [
        "site;timzone;Habitat;elevation;plot;area;battery;empty",
        "a;UTC;Forest;-2,5;007;1.200;new;",
        "b;UTC;forest;NA;12;3;old;",
        "A;UTC;;-2,5;007;1.200;old;",
    ]
    sites = read_sites(write(tmp_path / "sites.csv", *lines))
    assert sites.covariates.astype(object).fillna("missing").to_dict("list") == {
        "timzone": ["UTC", "UTC"],
        "Habitat": ["Forest", "Forest"],
        "elevation": [-2.5, "missing"],
        "plot": ["007", "12"],
        "area": ["1.200", "3"],
    }
    kept, varying, doubtful = sites.notices
    assert (
        kept
        == "sites.csv: these columns are kept as site covariates: timzone, Habitat, elevation, plot, area"
    )
    assert varying.endswith("differ between the rows of one site: battery")
    assert doubtful.endswith("could be a decimal or thousands: area")


def test_coordinates_under_other_headings_are_no_covariates(tmp_path):
    lines = [
        "site;GPS fix;Lat_DD;Long_DD;UTM;long grass;slope;GPS elevation",
        "a;27°25'S 152°58'E;-27,4321;152,9687;56J 496906 6965651;0,35;0,1234;412",
    ]
    sites = read_sites(write(tmp_path / "sites.csv", *lines))
    assert list(sites.covariates) == ["long grass", "slope", "GPS elevation"]
    assert sites.notices[-1].endswith("position away: GPS fix, Lat_DD, Long_DD, UTM")


def test_a_covariate_in_another_encoding_costs_only_itself(tmp_path):
    (tmp_path / "sites.csv").write_bytes("site,habitat,height\na,forêt,3\n".encode("cp1252"))
    sites = read_sites(tmp_path / "sites.csv")
    assert list(sites.covariates) == ["height"]
    assert sites.notices[-1].endswith("not UTF-8 text: habitat")


def test_dates_that_are_no_deployment_need_empty_columns_beside_them(tmp_path):
    sites = read_sites(write(tmp_path / "sites.csv", "site,start,end,last burnt", "a,,,2019-11-08"))
    assert list(sites.covariates) == ["last burnt"]


@pytest.mark.parametrize(
    ("lines", "epsg", "expected"),
    [
        # A UTM zone has its middle meridian at 500 km east, and in the south the equator at 10,000 km north.
        (["Station,utm_y,utm_x", "a,10000000,500000"], 32756, (0, 153)),
        (["site;easting;northing;EPSG", "a;500000,0;0;EPSG:32633"], 32756, (0, 15)),
        # The origin of Europe's equal-area grid, whose official order has the northing first.
        (["site,x,y,crs", "a,4321000,3210000,3035"], None, (52, 10)),
    ],
)
def test_projected_coordinates(tmp_path, lines, epsg, expected):
    (site,) = read_sites(write(tmp_path / "sites.csv", *lines), epsg).sites
    assert (site.position.latitude, site.position.longitude) == pytest.approx(expected, abs=1e-5)


def test_projected_coordinates_without_their_system_are_named_and_not_passed_on(tmp_path):
    sites = read_sites(write(tmp_path / "sites.csv", "Station,utm_y,utm_x", "a,6967300,492600"))
    assert sites.sites[0].position is None
    assert list(sites.covariates) == []
    assert "--epsg" in sites.notices[0]


def test_two_fixes_of_one_site_may_differ_a_little(tmp_path):
    (site,) = read_sites(
        write(tmp_path / "sites.csv", "site,lat,lon", "a,-27.5,153", "a,-27.5003,153.0002")
    ).sites
    assert site.position.latitude == -27.5
