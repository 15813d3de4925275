"""Carry out a survey: read the data folders, place their rows at sites, and count."""

from collections.abc import Iterable, Sequence
from datetime import date, tzinfo
from os import PathLike
from pathlib import Path

import numpy as np

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge.store.folders import find_data_folders
from eso_edge.store.merge_report import MergeReport
from eso_edge.store.records import ModelRecord, Selection, model_record
from eso_edge.store.study import Study
from eso_edge.store.verdicts import read_verdicts, verdict_files
from eso_edge.times import parse_day
from eso_edge_survey.cautions import about_folders, cautions_about, unmatched_verdicts
from eso_edge_survey.count_tables import SiteCounts
from eso_edge_survey.local_time import day_from_number, day_number
from eso_edge_survey.occupancy import find_occupancy
from eso_edge_survey.options import SurveyOptions
from eso_edge_survey.placement import Placement
from eso_edge_survey.reading import StudyReader
from eso_edge_survey.results import LabelResults, Survey
from eso_edge_survey.sites.sites_file import read_sites
from eso_edge_survey.sites.zones import parse_typed_zone
from eso_edge_survey.verification import NO_VERIFICATION, verify

MAX_YEARS = 40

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
    return _survey_folders(folders, None if sites is None else Path(sites), options)


def _survey_folders(folders: list[Path], sites_path: Path | None, options: SurveyOptions) -> Survey:
    sites_file = read_sites(sites_path) if sites_path else None
    merge_report = MergeReport(raises_faults=True)
    study = Study(folders, options.archives, report=merge_report)
    if options.label and not any(map(Selection(label=options.label).has_label, study.labels())):
        known = some_of(study.labels(), 20)
        raise EsoEdgeError(f"no model has the label {options.label!r}; the labels are {known}")
    files_of_verdicts = verdict_files(study.folders, options.verdicts)

    reader = StudyReader(study, options.label)
    verdicts = read_verdicts(files_of_verdicts, reader.bout_ids())
    notices = [*(sites_file.notices if sites_file else []), *verdicts.notices]
    if options.label is None:
        notices += unmatched_verdicts(verdicts, reader.bout_ids())
    verifications = {
        label: verify(label, reader.bouts_of(label), verdicts, options.precision)
        for label in reader.labels_with_bouts()
    }
    reader.attach_verdicts(verdicts)
    reader.read_effort()
    notices += about_folders(merge_report, has_sites_file=sites_file is not None)

    placement = Placement(reader.sources(), sites_file, options)
    for heard in reader.take_heard():
        placement.add(heard)
    counts_by_label: dict[str, list[SiteCounts]] = {}
    for record in placement.take_records():
        rule = verifications.get(record.label, NO_VERIFICATION).rule
        counts_by_label.setdefault(record.label, []).append(
            SiteCounts.of(record, rule, options.day_start_hour)
        )
    all_counts = [counts for label_counts in counts_by_label.values() for counts in label_counts]
    if not any(len(counts.daily.periods) for counts in all_counts):
        causes = "".join(f"; {notice}" for notice in placement.notices())
        raise EsoEdgeError(f"{some_of(folders)}: no live audio has both a site and a time{causes}")

    days = _study_days(all_counts, options)
    site_names = [site.name for site in placement.sites]
    labels = {}
    for label, label_counts in sorted(counts_by_label.items()):
        labels[label] = LabelResults(
            label=label,
            verification=verifications.get(label, NO_VERIFICATION),
            models=_models_of(label_counts, reader.model_ids, study),
            site_counts=label_counts,
            occupancy=find_occupancy(label_counts, site_names, days, options),
        )
    return Survey(
        options=options,
        sites=placement.sites,
        days=days,
        labels=labels,
        left_out=placement.left_out.table(),
        notices=[*notices, *placement.notices(), *cautions_about(list(labels.values()))],
    )


def _study_days(all_counts: Sequence[SiteCounts], options: SurveyOptions) -> range:
    heard = [counts for counts in all_counts if len(counts.daily.periods)]
    earliest = min(heard, key=lambda counts: int(counts.daily.periods[0]))
    latest = max(heard, key=lambda counts: int(counts.daily.periods[-1]))
    first_day = day_number(options.first_day) if options.first_day else int(earliest.daily.periods[0])
    days = range(first_day, int(latest.daily.periods[-1]) + 1)
    if len(days) > MAX_YEARS * 366:
        raise EsoEdgeError(
            f"the study runs from {day_from_number(days[0])} ({earliest.record.site.name}) to "
            f"{day_from_number(days[-1])} ({latest.record.site.name}), which is over {MAX_YEARS} years; "
            "if a clock was wrong, give `start` and `end` in the sites table, or --first-day and --last-day"
        )
    return days


def _models_of(label_counts: Sequence[SiteCounts], model_ids: list[str], study: Study) -> list[ModelRecord]:
    """The models whose bouts count. If there is no bout, a study of one label still knows its models."""
    known = study.models()
    numbers = np.unique(np.concatenate([counts.record.bouts.models for counts in label_counts]))
    used_ids = [model_ids[number] for number in numbers]
    if not used_ids and len(study.labels()) == 1:
        used_ids = list(known)
    return [known.get(model_id) or model_record(model_id, None) for model_id in sorted(used_ids)]
