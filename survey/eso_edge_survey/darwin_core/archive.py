"""Write the zip."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TextIO
from zipfile import ZIP_DEFLATED, ZipFile

from eso_edge.console import some_of
from eso_edge.files.tables import as_text
from eso_edge_survey.darwin_core.publication import LICENSE_URLS, Publication
from eso_edge_survey.darwin_core.rows import EVENT_TERMS, OCCURRENCE_TERMS, Terms, events, occurrences
from eso_edge_survey.local_time import day_from_number
from eso_edge_survey.methods import methods_paragraph
from eso_edge_survey.results import Survey
from eso_edge_survey.templates import load_template


def write_archive(path: Path, survey: Survey, publication: Publication) -> None:
    labels = [survey.labels[label] for label in publication.scientific_names]
    all_counts = [counts for results in labels for counts in results.site_counts]
    public_ids = survey.public_ids
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        with _table(archive, "event.txt", EVENT_TERMS) as file:
            for counts in all_counts:
                _write_rows(
                    file, EVENT_TERMS, events(counts, public_ids[counts.record.site.name], publication)
                )
        with _table(archive, "occurrence.txt", OCCURRENCE_TERMS) as file:
            for counts in all_counts:
                rows = occurrences(counts, public_ids[counts.record.site.name], publication)
                _write_rows(file, OCCURRENCE_TERMS, rows)
        descriptor = load_template("darwin_core/meta.xml").render(
            event_terms=EVENT_TERMS, occurrence_terms=OCCURRENCE_TERMS
        )
        archive.writestr("meta.xml", descriptor)
        metadata = load_template("darwin_core/eml.xml").render(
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
        if survey.labels[label].totals.confirmed == 0:
            yield f"{label}: no bout is confirmed, so the Darwin Core archive has no occurrence of it"


@contextmanager
def _table(archive: ZipFile, name: str, terms: Sequence[str]) -> Iterator[TextIO]:
    with io.TextIOWrapper(archive.open(name, "w"), encoding="utf-8", errors="replace", newline="") as file:
        file.write("\t".join(terms) + "\n")
        yield file


def _write_rows(file: TextIO, terms: Sequence[str], rows: Iterable[Terms]) -> None:
    for row in rows:
        # The archive's tables have no quotes, so a cell can hold no tab or line break.
        cells = (" ".join(str(as_text(row.get(term, ""))).split()) for term in terms)
        file.write("\t".join(cells) + "\n")
