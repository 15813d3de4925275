"""Write a survey's files into a folder, all of them or none."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from eso_edge.files.atomic import open_for_text
from eso_edge.files.csv_output import open_for_csv
from eso_edge.files.results import OutputGuard
from eso_edge_survey.darwin_core.archive import write_archive
from eso_edge_survey.darwin_core.publication import Publication
from eso_edge_survey.report.page import render_report
from eso_edge_survey.results import Survey
from eso_edge_survey.table import Table

REPORT_NAME = "report.html"
ARCHIVE_NAME = "darwin_core.zip"
UNVERIFIED_NAME = "UNVERIFIED.txt"
ALWAYS_WRITTEN = ("by_site.csv", "by_site_day.csv", "by_site_hour.csv", "left_out.csv", REPORT_NAME)

_SOMETIMES_WRITTEN = ("history*.csv", "effort_hours*.csv", ARCHIVE_NAME, UNVERIFIED_NAME)
_MAX_LABEL_IN_NAME = 60


def write_outputs(survey: Survey, folder: Path, publication: Publication, guard: OutputGuard) -> None:
    """An earlier survey's untouched files that this one does not write are deleted, as they would mislead."""
    with guard.folder(folder, _SOMETIMES_WRITTEN) as staged:
        _write_table(staged / "by_site.csv", survey.by_site)
        _write_table(staged / "by_site_day.csv", survey.by_site_day)
        _write_table(staged / "by_site_hour.csv", survey.by_site_hour)
        _write_table(staged / "left_out.csv", survey.left_out)
        suffixes = _file_suffixes(survey.labels)
        for label, suffix in suffixes.items():
            _write_table(staged / f"history{suffix}.csv", survey.history[label])
            _write_table(staged / f"effort_hours{suffix}.csv", survey.effort_hours[label])
        if warnings := list(_unverified_warnings(survey, suffixes)):
            _write_text(staged / UNVERIFIED_NAME, "".join(warnings))
        if publication.scientific_names:
            write_archive(staged / ARCHIVE_NAME, survey, publication)
        _write_text(staged / REPORT_NAME, render_report(survey, publication, suffixes))


def _file_suffixes(labels: Iterable[str]) -> dict[str, str]:
    """Nothing for a single label. Otherwise a name that every file system takes, and tells apart."""
    suffixes: dict[str, str] = {}
    for label in labels:
        stem = re.sub(r"[^\w-]+", "_", label.lower())[:_MAX_LABEL_IN_NAME]
        suffix = f"_{stem}"
        while suffix in suffixes.values():
            suffix += "_"
        suffixes[label] = suffix
    if len(suffixes) == 1:
        return dict.fromkeys(suffixes, "")
    return suffixes


def _unverified_warnings(survey: Survey, suffixes: dict[str, str]) -> Iterator[str]:
    """A history has no room for a remark, since programs read it as a matrix."""
    for label, results in survey.labels.items():
        if not results.is_verified:
            yield (
                f"history{suffixes[label]}.csv is unverified. No bout of {label} has been reviewed, so a 1 "
                "may be a false detection. Run `eso-edge review`, and then `eso-edge survey` again.\n"
            )


def _write_table(path: Path, table: Table) -> None:
    with open_for_csv(path) as file:
        table.write_csv(file)


def _write_text(path: Path, text: str) -> None:
    with open_for_text(path) as file:
        file.write(text)
