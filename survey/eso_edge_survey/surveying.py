"""Carry out a survey. `_survey_folders` takes a bout from its data folder to the detection history."""

from collections.abc import Iterable, Iterator
from datetime import date, tzinfo
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from eso_edge.console import counted, some_of
from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge.local_time import ZoneOffsets, day_from_number, day_number
from eso_edge.spans import DAY_MS, HOUR_MS
from eso_edge.store.folders import find_data_folders
from eso_edge.store.records import ModelRecord, model_record
from eso_edge.store.study import Study
from eso_edge.times import parse_day
from eso_edge_survey.counts import count_detections, find_occupancy
from eso_edge_survey.detections import each_call_once, mark_detections, verify
from eso_edge_survey.options import SurveyOptions
from eso_edge_survey.placement import Placement, place_at_sites
from eso_edge_survey.reading import StudyRecords, read_study
from eso_edge_survey.results import LabelResults, Survey
from eso_edge_survey.sites import Site, SitesFile, read_sites
from eso_edge_survey.table import Table
from eso_edge_survey.typed_values import parse_typed_zone

MAX_YEARS = 40
# Western China is the farthest from its sun, by a little over 3 hours.
_MAX_HOURS_FROM_SUN = 4
_SUSPICIOUS_PAUSE_DAYS = 2 * 366

AnyPath = str | PathLike[str]


def survey(
    data: AnyPath | Iterable[AnyPath],
    sites: AnyPath | None = None,
    *,
    label: str | None = None,
    timezone: str | tzinfo | None = None,
    first_day: str | date | None = None,
    last_day: str | date | None = None,
    day_start_hour: int = 0,
    occasion_days: int = 1,
    min_effort_minutes: float = 0.0,
    precision: float | None = None,
    verdicts: AnyPath | None = None,
    archives: Iterable[AnyPath] = (),
) -> Survey:
    """The tables of `eso-edge survey`, for one or many data folders. Nothing is written or printed.

    The arguments are the command's options. Bad input raises `EsoEdgeError`.
    """
    try:
        options = SurveyOptions(
            label=label,
            timezone=parse_typed_zone(timezone) if isinstance(timezone, str) else timezone,
            first_day=parse_day(first_day) if isinstance(first_day, str) else first_day,
            last_day=parse_day(last_day) if isinstance(last_day, str) else last_day,
            day_start_hour=day_start_hour,
            occasion_days=occasion_days,
            min_effort_minutes=min_effort_minutes,
            precision=precision,
            verdicts=None if verdicts is None else Path(verdicts),
            archives=tuple(map(Path, archives)),
        )
    except ValueError as error:
        raise UsageError(str(error)) from None
    paths = [data] if isinstance(data, str | PathLike) else data
    folders = [folder for path in paths for folder in find_data_folders(Path(path))]
    if not folders:
        raise UsageError("name at least one data folder")
    sites_file = None if sites is None else read_sites(Path(sites))
    return _survey_folders(folders, sites_file, options)


def _survey_folders(folders: list[Path], sites_file: SitesFile | None, options: SurveyOptions) -> Survey:
    # Each bout is a row of a data frame. It has its verdict, and then gets its site and true time.
    with Study(folders, options.archives, options.verdicts) as study:
        records = read_study(study, options.label)
    placed = place_at_sites(records, sites_file, options)

    verifications = {}
    bouts = {}
    counts = {}
    for label, effort in placed.effort.items():
        verifications[label] = verify(label, records, options.precision)
        bouts[label] = mark_detections(each_call_once(placed.bouts[label]), verifications[label])
        counts[label] = count_detections(bouts[label], effort, placed.zones, options.day_start_hour)
    if all(each.daily.empty for each in counts.values()):
        causes = "".join(f"; {notice}" for notice in [*placed.notices, *records.notices])
        raise EsoEdgeError(f"{some_of(folders)}: no live audio has both a site and a time{causes}")

    # The histories of all labels have the same occasions.
    site_days = pd.concat([each.daily[["site", "day"]] for each in counts.values()], ignore_index=True)
    days = _study_days(site_days, options.first_day)
    labels = {
        label: LabelResults(
            label=label,
            verification=verifications[label],
            models=_models_of(bouts[label], records),
            bouts=bouts[label],
            repeated_bouts=len(placed.bouts[label]) - len(bouts[label]),
            effort=effort,
            counts=counts[label],
            occupancy=find_occupancy(counts[label], days, options),
        )
        for label, effort in placed.effort.items()
    }

    notices = [*(sites_file.notices if sites_file else []), *records.notices, *placed.notices]
    for label, results in labels.items():
        notices += [f"{label}: {caution}" for caution in _about_label(results)]
    notices += _about_longitudes(placed, days)
    notices += _about_long_pauses(site_days)
    return Survey(
        options=options,
        sites=placed.sites,
        zones=placed.zones,
        days=days,
        labels=labels,
        left_out=Table(placed.left_out),
        notices=notices,
    )


def _study_days(site_days: pd.DataFrame, first_day: date | None) -> range:
    """From the chosen first day, or else the first with effort or bouts, to the last with either."""
    earliest = site_days.iloc[site_days["day"].argmin()]
    latest = site_days.iloc[site_days["day"].argmax()]
    days = range(day_number(first_day) if first_day else earliest["day"], latest["day"] + 1)
    if len(days) > MAX_YEARS * 366:
        raise EsoEdgeError(
            f"the study runs from {day_from_number(days[0])} ({earliest['site']}) to "
            f"{day_from_number(days[-1])} ({latest['site']}), which is over {MAX_YEARS} years; "
            "if a clock was wrong, give `start` and `end` in the sites table, or --first-day and --last-day"
        )
    return days


def _models_of(bouts: pd.DataFrame, records: StudyRecords) -> list[ModelRecord]:
    """The models whose bouts count. If there is no bout, a study of one label still knows its models."""
    used_ids = list(bouts["model"].unique())
    if not used_ids and records.has_one_label:
        used_ids = list(records.models)
    return [records.models.get(model_id) or model_record(model_id, None) for model_id in sorted(used_ids)]


def _about_label(results: LabelResults) -> Iterator[str]:
    """Cautions about results that were computed, but may not mean what they seem to."""
    if not results.is_verified:
        yield (
            "unverified, since no bout has a verdict; every bout counts as a detection, false or not, "
            "until `eso-edge review` has been run"
        )
    if undecided := int(results.occupancy.is_undecided.sum()):
        yield f"the history has NA for {counted(undecided, 'occasion')} whose bouts wait for a verdict"
    if too_short := int(results.occupancy.is_too_short.sum()):
        yield f"the history has NA for {counted(too_short, 'occasion')} below the minimum effort"
    if results.verification.chosen_point and results.verification.caveat:
        yield results.verification.caveat
    if len(results.models) > 1:
        yield f"its bouts are from several models: {some_of(model.id for model in results.models)}"
    if results.repeated_bouts:
        repeated = counted(results.repeated_bouts, "bout")
        yield f"left out {repeated} that overlapping files or two models found again"


def _about_longitudes(placed: Placement, days: range) -> Iterator[str]:
    recorded = {name for by_site in placed.effort.values() for name in by_site}
    misplaced = [
        site.name for site in placed.sites if site.name in recorded and _is_far_from_zone(site, days)
    ]
    if misplaced:
        yield (
            f"the longitude of {some_of(sorted(misplaced))} lies far from its time zone; "
            "check the sign, and that latitude and longitude are not swapped"
        )


def _is_far_from_zone(site: Site, days: range) -> bool:
    # People choose UTC on purpose, anywhere.
    if site.position is None or site.zone is None or str(site.zone) == "UTC":
        return False
    start_ms = days.start * DAY_MS
    offset_h = ZoneOffsets.between(site.zone, start_ms, start_ms).offsets_ms[0] / HOUR_MS
    from_sun_h = (offset_h - site.position.longitude / 15 + 12) % 24 - 12
    return bool(abs(from_sun_h) > _MAX_HOURS_FROM_SUN)


def _about_long_pauses(site_days: pd.DataFrame) -> Iterator[str]:
    """A clock that lost its power often starts again in 2000."""
    days = np.unique(site_days["day"])
    for place in np.flatnonzero(np.diff(days) > _SUSPICIOUS_PAUSE_DAYS):
        before = day_from_number(days[place])
        after = day_from_number(days[place + 1])
        yield (
            f"there is no audio between {before} and {after}; "
            "if a clock was wrong, give `start`, `end` or `clock_offset_s` in the sites table"
        )
