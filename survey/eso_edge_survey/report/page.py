"""Fill the report's template. The pictures go inside the page, and users' text stays text."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eso_edge.local_time import day_from_number
from eso_edge.report.figures import ResponsivePicture
from eso_edge.report.page import load_template
from eso_edge.review.precision import score_text
from eso_edge.spans import SECOND_MS
from eso_edge_survey.darwin_core.publication import Publication
from eso_edge_survey.methods import methods_paragraph
from eso_edge_survey.report.calendars import Calendar
from eso_edge_survey.report.curves import (
    around_the_sun,
    by_time_of_day,
    draw_around_sun,
    draw_precision,
    draw_time_of_day,
    highest_rate_of,
)
from eso_edge_survey.report.site_map import Finding, SiteRow, draw_site_map, site_rows
from eso_edge_survey.results import LabelResults, Survey
from eso_edge_survey.wording import duration, long_date

_FILTERS: dict[str, Callable[..., str]] = {
    "long_date": long_date,
    "ms_as_duration": lambda milliseconds: duration(milliseconds / SECOND_MS),
}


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
    zone_names = {survey.zones[site].name for results in survey.labels.values() for site in results.effort}
    return load_template("eso_edge_survey", "report/report.html", _FILTERS).render(
        survey=survey,
        publication=publication,
        sections=sections,
        file_suffixes=file_suffixes,
        first_day=day_from_number(survey.days[0]),
        last_day=day_from_number(survey.days[-1]),
        zone_names=sorted(zone_names),
        Finding=Finding,
        score_text=score_text,
    )


def _sections(survey: Survey, publication: Publication) -> list[_Section]:
    sections = []
    previous = None
    for results in survey.labels.values():
        calendar = Calendar.of(results.counts, survey.days)
        has_same_effort = previous is not None and np.array_equal(calendar.listened_ms, previous.listened_ms)
        previous = calendar
        rows = site_rows(survey, results)
        sun_curves = around_the_sun(survey, results)
        day_curve = by_time_of_day(results, survey.options.day_start_hour)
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
