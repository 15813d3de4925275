"""Write the zip: an event for each site, day and label whose outcome is known.

It has an occurrence for each confirmed bout, or else one that says `absent`. A day that has neither is left
out, since readers of such archives take an event without an occurrence for an absence.
"""

import io
import math
import uuid
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache
from pathlib import Path
from typing import TextIO
from zipfile import ZIP_DEFLATED, ZipFile

import pandas as pd

from eso_edge.console import counted, some_of
from eso_edge.files.tables import as_text
from eso_edge.local_time import day_from_number, survey_days
from eso_edge.report.page import load_template
from eso_edge.spans import SECOND_MS, to_ms
from eso_edge.times import iso_time
from eso_edge_survey.darwin_core.publication import LICENSE_URLS, Publication
from eso_edge_survey.methods import methods_paragraph
from eso_edge_survey.results import LabelResults, Survey
from eso_edge_survey.sites import Position, Site

Terms = dict[str, Hashable]

EVENT_TERMS = (
    "eventID",
    "eventDate",
    "samplingProtocol",
    "sampleSizeValue",
    "sampleSizeUnit",
    "eventRemarks",
    "locationID",
    "locality",
    "countryCode",
    "decimalLatitude",
    "decimalLongitude",
    "geodeticDatum",
    "coordinateUncertaintyInMeters",
    "dataGeneralizations",
    "informationWithheld",
)
OCCURRENCE_TERMS = (
    "eventID",
    "occurrenceID",
    "basisOfRecord",
    "occurrenceStatus",
    "scientificName",
    "kingdom",
    "eventDate",
    "organismQuantity",
    "organismQuantityType",
    "identificationVerificationStatus",
    "identificationRemarks",
)
_OCCURRENCE_NAMESPACE = uuid.UUID("6f1d0c1e-52b7-4c0e-9a55-3d1b7e0a8c42")

# Most cells are the same as in the row before.
_REMEMBERED_CELLS = 256

_STEP_DEGREES = 0.1
# The longest degree on the ellipsoid, so that the uncertainty is never understated.
_METRES_PER_DEGREE = 111_700
_MAX_TENTHS_OF_LONGITUDE = 100


def write_archive(path: Path, survey: Survey, publication: Publication) -> None:
    labels = [survey.labels[label] for label in publication.scientific_names]
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        with _table(archive, "event.txt", EVENT_TERMS) as file:
            for results in labels:
                _write_rows(file, EVENT_TERMS, _events(survey, results, publication))
        with _table(archive, "occurrence.txt", OCCURRENCE_TERMS) as file:
            for results in labels:
                _write_rows(file, OCCURRENCE_TERMS, _occurrences(survey, results, publication))
                _write_rows(file, OCCURRENCE_TERMS, _absences(survey, results, publication))
        descriptor = load_template("eso_edge_survey", "darwin_core/meta.xml", {}).render(
            event_terms=EVENT_TERMS, occurrence_terms=OCCURRENCE_TERMS
        )
        archive.writestr("meta.xml", descriptor)
        metadata = load_template("eso_edge_survey", "darwin_core/eml.xml", {}).render(
            publication=publication,
            license_url=LICENSE_URLS.get(publication.license),
            is_unverified=not any(results.is_verified for results in labels),
            first_day=day_from_number(survey.days[0]),
            last_day=day_from_number(survey.days[-1]),
            today=date.today(),
            methods=[methods_paragraph(survey, results) for results in labels],
        )
        archive.writestr("eml.xml", metadata)


def what_is_missing(survey: Survey, publication: Publication) -> Iterator[str]:
    """Notices of what GBIF asks for, and the archive lacks."""
    details = {
        "--creator": publication.creator,
        "--email": publication.email,
        "--license": publication.license,
    }
    if missing := [option for option, value in details.items() if not value]:
        yield f"GBIF needs a creator, contact and licence; give {', '.join(missing)}, or add them in its IPT"
    if names := [site.name for site in survey.sites if site.position is None]:
        yield f"the Darwin Core archive has no coordinates for {some_of(names)}"
    if names := [site.name for site in survey.sites if not site.country_code]:
        yield f"GBIF asks for a country code; give `country` in the sites table for {some_of(names)}"
    if labels := [label for label in survey.labels if label not in publication.scientific_names]:
        yield f"the Darwin Core archive leaves out {some_of(labels)}, for lack of a scientific name"
    for label in publication.scientific_names:
        results = survey.labels[label]
        if results.counts.total("confirmed") == 0:
            yield f"{label}: no bout is confirmed, so the Darwin Core archive has no presence of it"
        if unknown := len(results.counts.daily) - len(_known_days(survey, results)):
            yield (
                f"{label}: the Darwin Core archive leaves out {counted(unknown, 'day')} at a site, "
                "with no confirmed bout but unreviewed ones or too little effort"
            )


def _known_days(survey: Survey, results: LabelResults) -> pd.DataFrame:
    """The days with a confirmed bout, and those with enough effort and no bout but rejected ones."""
    daily = results.counts.daily
    least_ms = to_ms(60 * survey.options.min_effort_minutes / survey.options.occasion_days)
    is_absent = (daily["bouts"] == daily["rejected"]) & (daily["listened_ms"] >= max(1, int(least_ms)))
    return daily[(daily["confirmed"] > 0) | is_absent]


@contextmanager
def _table(archive: ZipFile, name: str, terms: Sequence[str]) -> Iterator[TextIO]:
    with io.TextIOWrapper(archive.open(name, "w"), encoding="utf-8", errors="replace", newline="") as file:
        file.write("\t".join(terms) + "\n")
        yield file


def _write_rows(file: TextIO, terms: Sequence[str], rows: Iterable[Terms]) -> None:
    for row in rows:
        file.write("\t".join([_cell(row.get(term, "")) for term in terms]) + "\n")


@lru_cache(_REMEMBERED_CELLS, typed=True)
def _cell(value: Hashable) -> str:
    """The archive's tables have no quotes, so a cell can hold no tab or line break."""
    return " ".join(str(as_text(value)).split())


def _events(survey: Survey, results: LabelResults, publication: Publication) -> Iterator[Terms]:
    name = publication.scientific_names[results.label]
    public_ids = survey.public_ids
    locations = {site.name: _location(site, publication.has_exact_coordinates) for site in survey.sites}
    for row in _known_days(survey, results).to_dict("records"):
        public_id = public_ids[row["site"]]
        remarks = ""
        if open_bouts := row["bouts"] - row["confirmed"] - row["rejected"]:
            remarks = f"Unverified, and so not listed: {counted(open_bouts, 'more bout')}."
        yield {
            "eventID": _event_id(public_id, row["day"], results.label),
            "eventDate": _event_date(survey, row["day"]),
            "samplingProtocol": f"passive acoustic monitoring, with automatic detection of {name}",
            "sampleSizeValue": row["listened_ms"] / SECOND_MS,
            "sampleSizeUnit": "second",
            "eventRemarks": remarks,
            "locationID": public_id,
            **locations[row["site"]],
        }


def _occurrences(survey: Survey, results: LabelResults, publication: Publication) -> Iterator[Terms]:
    public_ids = survey.public_ids
    confirmed = results.bouts[results.bouts["confirmed"]].sort_values(["site", "start_ms"])
    confirmed["day"] = survey_days(confirmed["local_hour"].to_numpy(), survey.options.day_start_hour)
    for bout in confirmed.to_dict("records"):
        site_zone = survey.zones[bout["site"]]
        start = datetime.fromtimestamp(bout["start_ms"] // SECOND_MS, site_zone.zone)
        if not site_zone.has_true_times:
            start = start.replace(tzinfo=None)
        duration_s = (bout["end_ms"] - bout["start_ms"]) / SECOND_MS
        yield {
            "eventID": _event_id(public_ids[bout["site"]], bout["day"], results.label),
            "occurrenceID": uuid.uuid5(_OCCURRENCE_NAMESPACE, bout["id"]).urn,
            "basisOfRecord": "MachineObservation",
            "occurrenceStatus": "present",
            "scientificName": publication.scientific_names[results.label],
            "kingdom": "Animalia",
            "eventDate": iso_time(start, site_zone.zone),
            "organismQuantity": 1,
            "organismQuantityType": "bouts of calling",
            "identificationVerificationStatus": "verified",
            "identificationRemarks": (
                f"A bout of {duration_s:g} s, detected automatically with a score of "
                f"{bout['score']:.3f} and confirmed on review."
            ),
        }


def _absences(survey: Survey, results: LabelResults, publication: Publication) -> Iterator[Terms]:
    public_ids = survey.public_ids
    days = _known_days(survey, results)
    for row in days[days["confirmed"] == 0].to_dict("records"):
        event_id = _event_id(public_ids[row["site"]], row["day"], results.label)
        remarks = "The detector found no call. It may miss some, and the species may have been silent."
        if row["rejected"]:
            remarks = f"The detector found {counted(row['rejected'], 'bout')}, and review rejected all."
        yield {
            "eventID": event_id,
            "occurrenceID": uuid.uuid5(_OCCURRENCE_NAMESPACE, event_id).urn,
            "basisOfRecord": "MachineObservation",
            "occurrenceStatus": "absent",
            "scientificName": publication.scientific_names[results.label],
            "kingdom": "Animalia",
            "eventDate": _event_date(survey, row["day"]),
            "organismQuantity": 0,
            "organismQuantityType": "bouts of calling",
            "identificationRemarks": remarks,
        }


def _event_date(survey: Survey, day: int) -> str:
    if survey.options.day_start_hour:
        return f"{day_from_number(day)}/{day_from_number(day + 1)}"
    return day_from_number(day).isoformat()


def _event_id(public_id: str, day: int, label: str) -> str:
    return f"{public_id}:{day_from_number(day)}:{label}"


def _location(site: Site, is_exact: bool) -> Terms:
    """A site's name can give its place away as well as its coordinates do."""
    terms: Terms = {"countryCode": site.country_code}
    position = site.position
    if is_exact:
        terms["locality"] = site.name
    else:
        terms["informationWithheld"] = "The site's name and exact position are withheld."
    if position and not is_exact:
        rounded = round_position(position)
        position = rounded.position
        terms["coordinateUncertaintyInMeters"] = rounded.uncertainty_m
        terms["dataGeneralizations"] = "Coordinates are rounded to a grid of about 10 km."
    if position:
        terms["decimalLatitude"] = round(position.latitude, 7)
        terms["decimalLongitude"] = round(position.longitude, 7)
        terms["geodeticDatum"] = "WGS84"
    return terms


@dataclass(frozen=True, kw_only=True)
class RoundedPosition:
    """The centre of a grid cell. Every position in the cell gives the same values."""

    position: Position
    uncertainty_m: int
    """From the centre to the farthest corner."""


def round_position(exact: Position) -> RoundedPosition:
    """To 0.1°, about 10 km, so that a published record leads nobody to a rare animal.

    From 60° towards the poles, where degrees of longitude are short, they are rounded to a multiple of that.
    """
    latitude = _rounded(exact.latitude, _STEP_DEGREES)
    tenths = min(_MAX_TENTHS_OF_LONGITUDE, int(1 / math.cos(math.radians(latitude))))
    longitude_step = tenths * _STEP_DEGREES
    longitude = max(-180.0, min(180.0, _rounded(exact.longitude, longitude_step)))
    widest_latitude = max(0.0, abs(latitude) - _STEP_DEGREES / 2)
    half_width_degrees = longitude_step / 2 * math.cos(math.radians(widest_latitude))
    corner_m = math.hypot(_STEP_DEGREES / 2, half_width_degrees) * _METRES_PER_DEGREE
    return RoundedPosition(
        position=Position(latitude=latitude, longitude=longitude),
        uncertainty_m=100 * math.ceil(corner_m / 100),
    )


def _rounded(degrees: float, step: float) -> float:
    return round(round(degrees / step) * step, 1)
