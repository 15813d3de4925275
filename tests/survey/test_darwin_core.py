"""The Darwin Core archive, as an independent library reads it."""

import math
from zipfile import ZipFile

import pytest
from dwca.read import DwCAReader
from hypothesis import given
from hypothesis import strategies as st

from eso_edge_survey.darwin_core.archive import round_position
from eso_edge_survey.sites import Position
from tests.survey.studies import card, write

SITE = "Nest tree at Smith's Creek"


@pytest.fixture
def publish(cli, tmp_path):
    spans = [("2025-05-10 20:00+10", 8), *((f"2025-05-{day} 20:00+10", 1) for day in (12, 13, 14))]
    bouts = {"a": "2025-05-10 21:00+10", "b": "2025-05-11 02:00+10", "c": "2025-05-11 03:00+10"}
    data = card(
        tmp_path / "secret-card",
        "unit-77",
        spans,
        bouts | {"d": "2025-05-12 20:30+10", "e": "2025-05-14 20:30+10"},
    )
    write(data / "verdicts.csv", "id,verdict,reviewer", "a,yes,me", "b,yes,me", "c,no,me", "e,no,me")
    sites = write(
        tmp_path / "sites.csv",
        "site,recorder,latitude,longitude,timezone,country",
        f"{SITE},unit-77,-27.43219,152.96871,Australia/Brisbane,au",
    )

    def run(*options):
        name = ["--scientific-name", "Ninox boobook"]
        outcome = cli("survey", data, "--sites", sites, "-o", tmp_path / "out", *name, *options)
        assert outcome.status == 0, outcome.err
        return tmp_path / "out" / "darwin_core.zip", outcome.err

    return run


def terms(row):
    return {term.rpartition("/")[2]: value for term, value in row.data.items()}


def test_it_reads_back_with_what_gbif_requires(publish):
    path, messages = publish(
        "--day-start-hour", 12, "--creator", "A & B", "--email", "a@example.org", "--license", "cc-by"
    )
    with DwCAReader(str(path)) as archive:
        assert archive.descriptor.core.type == "http://rs.tdwg.org/dwc/terms/Event"
        first = archive.rows[0]
        found = [terms(row) for row in first.extensions]
        assert not any(archive.orphaned_extension_rows().values())
        dataset = archive.metadata.find("dataset")

    event = terms(first)
    assert event["eventID"] == "site-1:2025-05-10:whistler"
    assert event["eventDate"] == "2025-05-10/2025-05-11"
    assert (event["sampleSizeValue"], event["sampleSizeUnit"]) == ("28800.0", "second")
    assert "acoustic" in event["samplingProtocol"]
    assert (event["decimalLatitude"], event["decimalLongitude"]) == ("-27.4", "153.0")
    assert (event["coordinateUncertaintyInMeters"], event["countryCode"]) == ("7500", "AU")
    assert [row["eventDate"] for row in found] == ["2025-05-10T21:00:00+10:00", "2025-05-11T02:00:00+10:00"]
    assert len({row["occurrenceID"] for row in found}) == 2
    assert {(row["scientificName"], row["basisOfRecord"]) for row in found} == {
        ("Ninox boobook", "MachineObservation")
    }
    for role in ("creator", "metadataProvider", "contact"):
        assert dataset.findtext(f"{role}/organizationName") == "A & B"
    assert "/licenses/by/4.0/" in dataset.find("intellectualRights/para/ulink").get("url")
    assert "GBIF" not in messages


@pytest.mark.parametrize(
    ("options", "absent_days", "left_out"), [([], ["13", "14"], 1), (["--min-effort-minutes", 61], [], 3)]
)
def test_only_true_non_detections_are_absent_or_lack_a_presence(publish, options, absent_days, left_out):
    # The 12th has an unreviewed bout, the 13th none, and the 14th a rejected one.
    path, messages = publish(*options)
    with DwCAReader(str(path)) as archive:
        statuses = {
            terms(event)["eventDate"][-2:]: [terms(row)["occurrenceStatus"] for row in event.extensions]
            for event in archive.rows
        }
    assert statuses == {"10": ["present"], "11": ["present"]} | {day: ["absent"] for day in absent_days}
    assert f"leaves out {left_out} day" in messages


def test_nothing_gives_the_place_away(publish):
    path, messages = publish()
    with ZipFile(path) as archive:
        text = "".join(archive.read(name).decode() for name in archive.namelist())
    for secret in ("27.43", "152.9", "Smith", "unit-77", "secret-card"):
        assert secret not in text
    for other in path.parent.glob("*.*"):
        assert b"27.43" not in other.read_bytes()
    assert "--creator, --email, --license" in messages


def test_exact_coordinates_on_request(publish):
    path, _ = publish("--exact-coordinates")
    with DwCAReader(str(path)) as archive:
        event = terms(archive.rows[0])
    assert (event["decimalLatitude"], event["decimalLongitude"]) == ("-27.43219", "152.96871")
    assert event["locality"] == SITE
    assert "This map shows exact coordinates" in (path.parent / "report.html").read_text(encoding="utf-8")


@given(st.floats(-90, 90), st.floats(-180, 180))
def test_the_true_position_lies_within_the_stated_uncertainty(latitude, longitude):
    rounded = round_position(Position(latitude=latitude, longitude=longitude))
    here, there = math.radians(latitude), math.radians(rounded.position.latitude)
    across = math.sin(math.radians(longitude - rounded.position.longitude) / 2) ** 2
    haversine = math.sin((here - there) / 2) ** 2 + math.cos(here) * math.cos(there) * across
    assert 2 * 6_371_000 * math.asin(math.sqrt(haversine)) <= rounded.uncertainty_m
    assert 5000 < rounded.uncertainty_m < 10_000
