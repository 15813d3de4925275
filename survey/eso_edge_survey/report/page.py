"""Fill the report's template. The pictures go inside the page, and users' text stays text."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from eso_edge.local_time import day_from_number
from eso_edge.report.page import load_template
from eso_edge.review.precision import score_text
from eso_edge.spans import SECOND_MS
from eso_edge_survey.darwin_core.publication import Publication
from eso_edge_survey.methods import methods_paragraph
from eso_edge_survey.report.calendars import Calendar, effort_calendar, rate_calendar
from eso_edge_survey.report.curves import (
    around_the_sun,
    by_time_of_day,
    draw_around_sun,
    draw_precision,
    draw_time_of_day,
    highest_rate_of,
)
from eso_edge_survey.report.site_map import SIZE, lay_out_map
from eso_edge_survey.report.site_rows import Finding, SiteRow, site_rows
from eso_edge_survey.results import LabelResults, Survey
from eso_edge_survey.wording import duration, long_date

MAX_SECTIONS = 30
"""An import can bring hundreds of labels, and each section takes about a second to draw."""


def _rate_text(rate: float | None) -> str:
    if rate is None or math.isnan(rate):
        return "–"
    return f"{rate:,.0f}" if rate >= 10 else f"{float(f'{rate:.2g}'):f}".rstrip("0").rstrip(".")


_FILTERS: dict[str, Callable[..., str]] = {
    "long_date": long_date,
    "ms_as_duration": lambda milliseconds: duration(milliseconds / SECOND_MS),
    "rate": _rate_text,
}


@dataclass(frozen=True, kw_only=True)
class _Section:
    """The part of the page about one label."""

    results: LabelResults
    rows: list[SiteRow]
    effort: Calendar
    rates: Calendar
    time_of_day: str
    around_sun: dict[str, str]
    precision: str | None
    methods: str


def render_report(survey: Survey, publication: Publication) -> str:
    most_bouts_first = sorted(survey.labels.values(), key=lambda results: -results.counts.total("standing"))
    shown = {results.label for results in most_bouts_first[:MAX_SECTIONS]}
    zone_names = {survey.zones[site].name for results in survey.labels.values() for site in results.effort}
    return load_template("eso_edge_survey", "report/report.html", _FILTERS).render(
        survey=survey,
        publication=publication,
        sections=[_section(survey, results) for label, results in survey.labels.items() if label in shown],
        site_map=lay_out_map(survey.sites),
        map_size=SIZE,
        first_day=day_from_number(survey.days[0]),
        last_day=day_from_number(survey.days[-1]),
        zone_names=sorted(zone_names),
        Finding=Finding,
        score_text=score_text,
    )


def _section(survey: Survey, results: LabelResults) -> _Section:
    sun_curves = around_the_sun(survey, results)
    day_curve = by_time_of_day(results, survey.options.day_start_hour)
    highest_rate = highest_rate_of([day_curve, *sun_curves.values()])
    return _Section(
        results=results,
        rows=site_rows(survey, results),
        effort=effort_calendar(results.counts, survey.days),
        rates=rate_calendar(results.counts, survey.days),
        time_of_day=draw_time_of_day(day_curve, highest_rate),
        around_sun={
            event: draw_around_sun(curve, event, highest_rate)
            for event, curve in sun_curves.items()
            if curve.listened_ms.any()
        },
        precision=draw_precision(results.verification),
        methods=methods_paragraph(survey, results),
    )
