"""The small plots: activity through the day and around the sun, and precision against score."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from eso_edge.local_time import day_from_number
from eso_edge.report.figures import BLUE, GREY, ORANGE, data_uri, new_plot
from eso_edge.review.precision import points_to_plot, score_text
from eso_edge.spans import DAY_MS, Integers, to_ms
from eso_edge.sun import SunEvent, sun_utc
from eso_edge_survey.counts import per_hour
from eso_edge_survey.detections import Verification
from eso_edge_survey.report.calendars import NO_EFFORT
from eso_edge_survey.results import LabelResults, Survey
from eso_edge_survey.sites import Position

HOURS_AROUND_SUN = 4
_STEPS_PER_HOUR = 2
# On a polar day or night, the two events coincide.
_MIN_DAY_OR_NIGHT_MS = 60_000
# More labels collide when the scores need six decimals.
_SCORE_TICKS = 3


@dataclass(frozen=True, kw_only=True, eq=False)
class ActivityCurve:
    """Effort and standing bouts between each edge and the next."""

    edges_h: NDArray[np.float64]
    listened_ms: Integers
    bouts: Integers

    @property
    def bouts_per_hour(self) -> NDArray[np.float64]:
        return per_hour(self.bouts, self.listened_ms)


def by_time_of_day(results: LabelResults, day_start_hour: int) -> ActivityCurve:
    hourly = results.counts.hourly
    hours_into_day = (hourly["local_hour"] - day_start_hour) % 24
    listened_ms = hourly["listened_ms"].groupby(hours_into_day).sum().reindex(range(24), fill_value=0)
    bouts = hourly["standing"].groupby(hours_into_day).sum().reindex(range(24), fill_value=0)
    return ActivityCurve(
        edges_h=np.arange(25.0) + day_start_hour, listened_ms=listened_ms.to_numpy(), bouts=bouts.to_numpy()
    )


def around_the_sun(survey: Survey, results: LabelResults) -> dict[SunEvent, ActivityCurve]:
    """Each site goes by its own sun. Those without a position are left out, as are polar days and nights."""
    edges_h = np.linspace(-HOURS_AROUND_SUN, HOURS_AROUND_SUN, 2 * HOURS_AROUND_SUN * _STEPS_PER_HOUR + 1)
    curves: dict[SunEvent, ActivityCurve] = {}
    for event in ("sunrise", "sunset"):
        zeros = np.zeros(len(edges_h) - 1, np.int64)
        curves[event] = ActivityCurve(edges_h=edges_h, listened_ms=zeros, bouts=zeros.copy())

    standing = results.bouts.loc[results.bouts["standing"], ["site", "start_ms"]]
    starts_ms_by_site = dict(iter(standing.groupby("site", observed=True)["start_ms"]))
    days_by_site = dict(iter(results.counts.daily.groupby("site", observed=True)["day"]))
    for site in survey.sites:
        if (
            site.position is None
            or site.name not in days_by_site
            or not survey.zones[site.name].has_true_times
        ):
            continue
        starts_ms = np.sort(starts_ms_by_site.get(site.name, []))
        # The days beside those with effort have a sunset or sunrise that may reach into it.
        days = np.unique(days_by_site[site.name].to_numpy()[:, None] + np.arange(-2, 3))
        for event, events_ms in _sun_ms(site.position, days).items():
            edges_ms = events_ms[:, None] + to_ms(edges_h * 3600)
            curves[event].listened_ms[:] += (
                results.effort[site.name].listened_ms_between(edges_ms).sum(axis=0)
            )
            curves[event].bouts[:] += np.diff(np.searchsorted(starts_ms, edges_ms)).sum(axis=0)
    return curves


def _sun_ms(position: Position, day_numbers: Integers) -> dict[SunEvent, Integers]:
    days = [day_from_number(number) for number in day_numbers]
    sunrises_ms = to_ms([sun_utc("sunrise", day, position.latitude, position.longitude) for day in days])
    sunsets_ms = to_ms([sun_utc("sunset", day, position.latitude, position.longitude) for day in days])
    daylight_ms = sunsets_ms - sunrises_ms
    has_both = (daylight_ms > _MIN_DAY_OR_NIGHT_MS) & (daylight_ms < DAY_MS - _MIN_DAY_OR_NIGHT_MS)
    return {"sunrise": sunrises_ms[has_both], "sunset": sunsets_ms[has_both]}


def highest_rate_of(curves: Iterable[ActivityCurve]) -> float:
    """The plots share one scale, so that a stray bout at dawn does not look like a chorus."""
    return max(float(np.nanmax(curve.bouts_per_hour, initial=0)) for curve in curves) or 1.0


def draw_time_of_day(curve: ActivityCurve, highest_rate: float) -> str:
    figure, axes = _activity_bars(curve, highest_rate)
    hours = curve.edges_h[::6]
    axes.set_xticks(hours, [f"{hour % 24:02.0f}:00" for hour in hours])
    axes.set_xlabel("Time of day")
    return data_uri(figure)


def draw_around_sun(curve: ActivityCurve, event: str, highest_rate: float) -> str:
    figure, axes = _activity_bars(curve, highest_rate)
    axes.axvline(0, color="#1c2430", linewidth=1)
    hours = curve.edges_h[::4]
    axes.set_xticks(hours, [f"{hour:+g} h" if hour else event.capitalize() for hour in hours])
    axes.set_xlabel(f"Before and after {event}")
    return data_uri(figure)


def _activity_bars(curve: ActivityCurve, highest_rate: float) -> tuple[Figure, Axes]:
    figure, axes = new_plot()
    width_h = curve.edges_h[1] - curve.edges_h[0]
    rates = curve.bouts_per_hour
    axes.bar(curve.edges_h[:-1] + width_h / 2, np.nan_to_num(rates), 0.88 * width_h, color=ORANGE)
    for start_h in curve.edges_h[:-1][np.isnan(rates)]:
        axes.axvspan(start_h, start_h + width_h, color=NO_EFFORT, linewidth=0)
    axes.set(
        xlim=(curve.edges_h[0], curve.edges_h[-1]), ylim=(0, 1.08 * highest_rate), ylabel="Bouts an hour"
    )
    return figure, axes


def draw_precision(verification: Verification) -> str | None:
    """None without verdicts. Thresholds stand at even steps, since a model's scores crowd near 1."""
    if not verification.precision_curve:
        return None
    chosen = verification.chosen_point
    points = points_to_plot(verification.precision_curve, chosen)
    places = np.arange(len(points))
    figure, axes = new_plot()
    lows = [point.low for point in points]
    highs = [point.high for point in points]
    axes.vlines(places, lows, highs, color=BLUE, alpha=0.25, linewidth=7)
    precisions = np.array([point.precision for point in points], np.float64)
    axes.plot(places, precisions, color=BLUE, marker="o", markersize=3.5, clip_on=False)
    if chosen and verification.target_precision:
        axes.axhline(verification.target_precision, color=GREY, linestyle=":")
        axes.axvline(points.index(chosen), color=ORANGE)
    ticks = np.unique(np.linspace(0, len(points) - 1, _SCORE_TICKS).round().astype(int))
    axes.set_xticks(ticks, [score_text(points[place].threshold) for place in ticks], fontsize=9)
    axes.set(xlim=(-0.6, len(points) - 0.4), ylim=(0, 1.03), xlabel="Lowest score kept", ylabel="True calls")
    axes.yaxis.set_major_formatter("{x:.0%}")
    return data_uri(figure)
