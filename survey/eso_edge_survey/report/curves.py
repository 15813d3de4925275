"""The small plots: activity through the day and around the sun, and precision against score."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes

from eso_edge.report.figures import data_uri
from eso_edge.review.precision import points_to_plot, score_text
from eso_edge_survey.activity import ActivityCurve
from eso_edge_survey.report.figures import BLUE, GREY, NO_EFFORT, ORANGE, figure_of, small_plot
from eso_edge_survey.verification import Verification

# More labels collide when the scores need six decimals.
_SCORE_TICKS = 3


def highest_rate_of(curves: Iterable[ActivityCurve]) -> float:
    """The plots share one scale, so that a stray bout at dawn does not look like a chorus."""
    return max(float(np.nanmax(curve.bouts_per_hour, initial=0)) for curve in curves) or 1.0


def draw_time_of_day(curve: ActivityCurve, highest_rate: float) -> str:
    axes = _activity_bars(curve, highest_rate)
    hours = curve.edges_h[::6]
    axes.set_xticks(hours, [f"{hour % 24:02.0f}:00" for hour in hours])
    axes.set_xlabel("Time of day")
    return data_uri(figure_of(axes))


def draw_around_sun(curve: ActivityCurve, event: str, highest_rate: float) -> str:
    axes = _activity_bars(curve, highest_rate)
    axes.axvline(0, color="#1c2430", linewidth=1)
    hours = curve.edges_h[::4]
    axes.set_xticks(hours, [f"{hour:+g} h" if hour else event.capitalize() for hour in hours])
    axes.set_xlabel(f"Before and after {event}")
    return data_uri(figure_of(axes))


def _activity_bars(curve: ActivityCurve, highest_rate: float) -> Axes:
    axes = small_plot()
    width_h = curve.edges_h[1] - curve.edges_h[0]
    rates = curve.bouts_per_hour
    axes.bar(curve.edges_h[:-1] + width_h / 2, np.nan_to_num(rates), 0.88 * width_h, color=ORANGE)
    for start_h in curve.edges_h[:-1][np.isnan(rates)]:
        axes.axvspan(start_h, start_h + width_h, color=NO_EFFORT, linewidth=0)
    axes.set(
        xlim=(curve.edges_h[0], curve.edges_h[-1]), ylim=(0, 1.08 * highest_rate), ylabel="Bouts an hour"
    )
    return axes


def draw_precision(verification: Verification) -> str | None:
    """None without verdicts. Thresholds stand at even steps, since a model's scores crowd near 1."""
    if not verification.precision_curve:
        return None
    chosen = verification.chosen_point
    points = points_to_plot(verification.precision_curve, chosen)
    places = np.arange(len(points))
    axes = small_plot()
    lows = [point.low for point in points]
    highs = [point.high for point in points]
    axes.vlines(places, lows, highs, color=BLUE, alpha=0.25, linewidth=7)
    precisions = np.array([point.precision for point in points], np.float64)
    axes.plot(places, precisions, color=BLUE, marker="o", markersize=3.5, clip_on=False)
    if chosen and verification.rule.target_precision:
        axes.axhline(verification.rule.target_precision, color=GREY, linestyle=":")
        axes.axvline(points.index(chosen), color=ORANGE)
    ticks = np.unique(np.linspace(0, len(points) - 1, _SCORE_TICKS).round().astype(int))
    axes.set_xticks(ticks, [score_text(points[place].threshold) for place in ticks], fontsize=9)
    axes.set(xlim=(-0.6, len(points) - 0.4), ylim=(0, 1.03), xlabel="Lowest score kept", ylabel="True calls")
    axes.yaxis.set_major_formatter("{x:.0%}")
    return data_uri(figure_of(axes))
