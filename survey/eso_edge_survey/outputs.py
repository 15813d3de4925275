"""Write a survey's files into a folder, all of them or none."""

from collections.abc import Collection, Iterator
from pathlib import Path

from eso_edge.files.atomic import open_for_text
from eso_edge.files.csv_output import open_for_csv
from eso_edge.files.results import OutputGuard
from eso_edge.names import file_names_for
from eso_edge_survey.darwin_core.archive import write_archive
from eso_edge_survey.darwin_core.publication import Publication
from eso_edge_survey.report.page import render_report
from eso_edge_survey.results import Survey
from eso_edge_survey.table import Table

REPORT_NAME = "report.html"
ARCHIVE_NAME = "darwin_core.zip"
UNVERIFIED_NAME = "UNVERIFIED.txt"
# Each is the table of that name in `Survey`.
_TABLES = (
    "by_site",
    "by_site_day",
    "by_site_hour",
    "long_history",
    "occasion_dates",
    "site_covariates",
    "left_out",
)
_TABLES_FOR_EACH_LABEL = ("history", "counts", "call_counts", "effort_hours")
ALWAYS_WRITTEN = (*(f"{name}.csv" for name in _TABLES), REPORT_NAME)

_SOMETIMES_WRITTEN = (
    *(f"{name}*.csv" for name in _TABLES_FOR_EACH_LABEL),
    "sites_by_species.csv",
    "call_rates.csv",
    ARCHIVE_NAME,
    UNVERIFIED_NAME,
)


def write_outputs(survey: Survey, folder: Path, publication: Publication, guard: OutputGuard) -> None:
    """An earlier survey's untouched files that this one does not write are deleted, as they would mislead."""
    with guard.folder(folder, _SOMETIMES_WRITTEN) as staged:
        for name in _TABLES:
            _write_table(staged / f"{name}.csv", getattr(survey, name))
        suffixes = _file_suffixes(survey.labels)
        for name in _TABLES_FOR_EACH_LABEL:
            for label, table in getattr(survey, name).items():
                _write_table(staged / f"{name}{suffixes[label]}.csv", table)
        if len(survey.labels) > 1:
            _write_table(staged / "sites_by_species.csv", survey.sites_by_species)
        if len(survey.call_rates):
            _write_table(staged / "call_rates.csv", survey.call_rates)
        if warnings := list(_unverified_warnings(survey, suffixes)):
            _write_text(staged / UNVERIFIED_NAME, "".join(warnings))
        if publication.scientific_names:
            write_archive(staged / ARCHIVE_NAME, survey, publication)
        _write_text(staged / REPORT_NAME, render_report(survey, publication))


def _file_suffixes(labels: Collection[str]) -> dict[str, str]:
    """What follows `history` in the name of each label's file. It is empty for a single label."""
    if len(labels) == 1:
        return dict.fromkeys(labels, "")
    return {label: f"_{name.lower()}" for label, name in file_names_for(labels).items()}


def _unverified_warnings(survey: Survey, suffixes: dict[str, str]) -> Iterator[str]:
    """What the word in a history's heading means."""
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
