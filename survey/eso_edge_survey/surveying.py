"""Carry out a survey. `_survey_folders` takes a bout from its data folder to the detection history."""

from collections.abc import Iterable
from datetime import date, datetime, time, tzinfo
from os import PathLike
from pathlib import Path

import pandas as pd

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge.local_time import day_from_number, day_number
from eso_edge.review.missed_calls import estimate_missed_calls
from eso_edge.store.card.missing import missing_card_notices
from eso_edge.store.folders import find_data_folders
from eso_edge.store.records import ModelRecord, model_record
from eso_edge.store.study import Study
from eso_edge.times import parse_day
from eso_edge_survey import cautions
from eso_edge_survey.call_rates import estimate_call_rates
from eso_edge_survey.counts import count_detections, find_occupancy
from eso_edge_survey.detections import each_call_once, mark_detections, verify
from eso_edge_survey.occasions import Occasions
from eso_edge_survey.options import SurveyOptions
from eso_edge_survey.placement import place_at_sites
from eso_edge_survey.reading import StudyRecords, read_study
from eso_edge_survey.results import LabelResults, Survey
from eso_edge_survey.sites_table.positions import doubts_on_positions
from eso_edge_survey.sites_table.reading import SitesFile, read_sites
from eso_edge_survey.table import Table
from eso_edge_survey.typed_values import parse_typed_zone

MAX_YEARS = 40

AnyPath = str | PathLike[str]


def survey(
    data: AnyPath | Iterable[AnyPath],
    sites: AnyPath | None = None,
    *,
    epsg: int | None = None,
    label: str | None = None,
    timezone: str | tzinfo | None = None,
    first_day: str | date | None = None,
    last_day: str | date | None = None,
    day_start_hour: int = 0,
    occasion_days: int = 1,
    occasions_from: str = "calendar",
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
            occasions_from=occasions_from,
            min_effort_minutes=min_effort_minutes,
            precision=precision,
            verdicts=None if verdicts is None else Path(verdicts),
            archives=tuple(map(Path, archives)),
        )
    except ValueError as error:
        raise UsageError(str(error)) from None
    paths = [Path(path) for path in ([data] if isinstance(data, str | PathLike) else data)]
    folders = [folder for path in paths for folder in find_data_folders(path)]
    if not folders:
        raise UsageError("name at least one data folder")
    if epsg and sites is None:
        raise UsageError("--epsg is for the coordinates in a sites table, so it needs --sites")
    sites_file = None if sites is None else read_sites(Path(sites), epsg)
    results = _survey_folders(folders, sites_file, options)
    results.notices[:0] = missing_card_notices(paths)
    return results


def _survey_folders(folders: list[Path], sites_file: SitesFile | None, options: SurveyOptions) -> Survey:
    # Each bout is a row of a data frame. It has its verdict, and then gets its site and true time.
    with Study(folders, options.archives, options.verdicts) as study:
        records = read_study(study, options.label)
        missed_calls = {
            label: estimate_missed_calls(study, label) for label in records.effort["label"].unique()
        }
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
    by_deployment = Occasions.by_deployment(placed, options)
    occasions = by_deployment
    if options.occasions_from == "calendar":
        occasions = Occasions.by_calendar(len(placed.sites), days, options.occasion_days)
    models = {label: _models_of(bouts[label], records) for label in placed.effort}
    labels = {
        label: LabelResults(
            label=label,
            verification=verifications[label],
            models=models[label],
            bouts=bouts[label],
            repeated_bouts=len(placed.bouts[label]) - len(bouts[label]),
            effort=effort,
            counts=counts[label],
            occupancy=find_occupancy(counts[label], occasions, options),
            call_rates=estimate_call_rates(
                bouts[label], counts[label], verifications[label], models[label], options.day_start_hour
            ),
            missed_calls=missed_calls.get(label),
        )
        for label, effort in placed.effort.items()
    }

    notices = [*(sites_file.notices if sites_file else []), *records.notices, *placed.notices]
    notices += cautions.about_labels(labels)
    notices += cautions.about_occasions(labels, options)
    notices += cautions.about_empty_history(labels, occasions, by_deployment)
    zones = {name: each.zone for name, each in placed.zones.items()}
    notices += doubts_on_positions(placed.sites, zones, datetime.combine(day_from_number(days[0]), time(12)))
    notices += cautions.about_long_pauses(site_days)
    site_names = pd.DataFrame({"site": [site.name for site in placed.sites]})
    return Survey(
        options=options,
        sites=placed.sites,
        zones=placed.zones,
        days=days,
        occasions=occasions,
        labels=labels,
        site_covariates=Table(
            pd.concat([site_names, sites_file.covariates], axis=1) if sites_file else site_names
        ),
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
