"""Fill the report's template. The pictures go inside the page, and users' text stays text."""

import warnings
from dataclasses import dataclass

import numpy as np

from eso_edge.report.page import stylesheet
from eso_edge.review.precision import score_text
from eso_edge_survey.activity import around_the_sun, by_time_of_day
from eso_edge_survey.darwin_core.publication import Publication
from eso_edge_survey.local_time import day_from_number
from eso_edge_survey.methods import methods_paragraph
from eso_edge_survey.report.calendars import Calendar
from eso_edge_survey.report.curves import draw_around_sun, draw_precision, draw_time_of_day, highest_rate_of
from eso_edge_survey.report.figures import ResponsivePicture
from eso_edge_survey.report.site_map import draw_site_map
from eso_edge_survey.report.site_rows import Finding, SiteRow, site_rows
from eso_edge_survey.results import LabelResults, Survey
from eso_edge_survey.templates import load_template


@dataclass(frozen=True, kw_only=True)
class _Section:
    """The part of the page about one label."""

    results: LabelResults
    rows: list[SiteRow]
    site_map: str | None
    effort: ResponsivePicture | None
    """None if it is the same as the label's before."""
    rates: ResponsivePicture
    time_of_day: str
    around_sun: dict[str, str]
    precision: str | None
    methods: str


def render_report(survey: Survey, publication: Publication, file_suffixes: dict[str, str]) -> str:
    with warnings.catch_warnings():
        # A script that the pictures' font lacks still shows in the page's table of sites.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        sections = _sections(survey, publication)
    records = [counts.record for counts in survey.site_counts]
    return load_template("report/report.html").render(
        stylesheet=stylesheet(),
        survey=survey,
        publication=publication,
        sections=sections,
        file_suffixes=file_suffixes,
        first_day=day_from_number(survey.days[0]),
        last_day=day_from_number(survey.days[-1]),
        zone_names=sorted({record.zone_name for record in records}),
        Finding=Finding,
        score_text=score_text,
    )


def _sections(survey: Survey, publication: Publication) -> list[_Section]:
    sections = []
    previous = None
    for results in survey.labels.values():
        calendar = Calendar.of(results, survey.days)
        has_same_effort = previous is not None and np.array_equal(calendar.listened_ms, previous.listened_ms)
        previous = calendar
        rows = site_rows(survey, results)
        sun_curves = around_the_sun(results.site_counts)
        day_curve = by_time_of_day(results.site_counts, survey.options.day_start_hour)
        highest_rate = highest_rate_of([day_curve, *sun_curves.values()])
        section = _Section(
            results=results,
            rows=rows,
            site_map=draw_site_map(rows, publication.has_exact_coordinates),
            effort=None if has_same_effort else calendar.effort_picture(),
            rates=calendar.rate_picture(),
            time_of_day=draw_time_of_day(day_curve, highest_rate),
            around_sun={
                event: draw_around_sun(curve, event, highest_rate)
                for event, curve in sun_curves.items()
                if curve.listened_ms.any()
            },
            precision=draw_precision(results.verification),
            methods=methods_paragraph(survey, results),
        )
        sections.append(section)
    return sections
