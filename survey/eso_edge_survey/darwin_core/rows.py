"""The archive's rows: an event for each site, day and label, and an occurrence for each confirmed bout."""

import uuid
from collections.abc import Iterator
from datetime import datetime, timedelta

from eso_edge.console import counted
from eso_edge.times import iso_time
from eso_edge_survey.bouts import VerdictCode
from eso_edge_survey.count_tables import SiteCounts
from eso_edge_survey.darwin_core.publication import Publication
from eso_edge_survey.darwin_core.rounding import round_position
from eso_edge_survey.intervals import SECOND_MS
from eso_edge_survey.local_time import ZoneOffsets, day_from_number, survey_days
from eso_edge_survey.sites.records import Site

Terms = dict[str, object]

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


def events(counts: SiteCounts, public_id: str, publication: Publication) -> Iterator[Terms]:
    daily = counts.daily
    name = publication.scientific_names[counts.record.label]
    location = _location(counts.record.site, publication.has_exact_coordinates)
    is_open = daily.bouts > daily.confirmed + daily.rejected
    for place, day in enumerate(daily.periods.tolist()):
        event_date = day_from_number(day).isoformat()
        if counts.day_start_hour:
            event_date += f"/{day_from_number(day + 1)}"
        remarks = ""
        if not counts.rule.has_verdicts:
            remarks = "Unverified: no bout was reviewed, so this event shows neither presence nor absence."
        elif is_open[place]:
            open_bouts = int(daily.bouts[place] - daily.confirmed[place] - daily.rejected[place])
            remarks = (
                f"Unverified, and so not listed: {counted(open_bouts, 'bout')}. Do not infer an absence."
            )
        yield {
            "eventID": _event_id(counts, public_id, day),
            "eventDate": event_date,
            "samplingProtocol": f"passive acoustic monitoring, with automatic detection of {name}",
            "sampleSizeValue": int(daily.listened_ms[place]) / SECOND_MS,
            "sampleSizeUnit": "second",
            "eventRemarks": remarks,
            "locationID": public_id,
            **location,
        }


def occurrences(counts: SiteCounts, public_id: str, publication: Publication) -> Iterator[Terms]:
    record = counts.record
    confirmed = record.bouts.selected(record.bouts.verdicts == VerdictCode.YES)
    offsets = ZoneOffsets.between(record.zone, *record.extent_ms)
    days = survey_days(offsets.local_hours(confirmed.starts_ms), counts.day_start_hour)
    for place, day in enumerate(days.tolist()):
        start = datetime.fromtimestamp(confirmed.starts_ms[place] // SECOND_MS, record.zone)
        if not record.has_true_times:
            start = start.replace(tzinfo=None)
        length = timedelta(milliseconds=int(confirmed.ends_ms[place] - confirmed.starts_ms[place]))
        yield {
            "eventID": _event_id(counts, public_id, day),
            "occurrenceID": uuid.uuid5(_OCCURRENCE_NAMESPACE, confirmed.ids[place].decode()).urn,
            "basisOfRecord": "MachineObservation",
            "occurrenceStatus": "present",
            "scientificName": publication.scientific_names[record.label],
            "kingdom": "Animalia",
            "eventDate": iso_time(start, record.zone),
            "organismQuantity": 1,
            "organismQuantityType": "bouts of calling",
            "identificationVerificationStatus": "verified",
            "identificationRemarks": (
                f"A bout of {length.total_seconds():g} s, detected automatically with a score of "
                f"{confirmed.scores[place]:.3f} and confirmed on review."
            ),
        }


def _event_id(counts: SiteCounts, public_id: str, day: int) -> str:
    return f"{public_id}:{day_from_number(day)}:{counts.record.label}"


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
