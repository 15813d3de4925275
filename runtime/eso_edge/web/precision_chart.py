"""Where to draw a precision curve. All places are percentages, from the top left of the plot."""

from dataclasses import dataclass

from eso_edge.review.precision import PrecisionCurve, PrecisionPoint, ThresholdAdvice, points_to_plot


@dataclass(frozen=True, kw_only=True)
class ChartColumn:
    """One threshold: its estimate and its interval."""

    point: PrecisionPoint
    x: float
    y: float | None
    y_low: float
    y_high: float
    is_advised: bool


def chart_columns(curve: PrecisionCurve, advice: ThresholdAdvice) -> list[ChartColumn]:
    """From the lowest threshold up. They are spaced evenly, since most scores may be near 1."""
    points = points_to_plot(curve.points, advice.point)
    return [
        ChartColumn(
            point=point,
            x=round(100 * (number + 0.5) / len(points), 2),
            y=None if point.precision is None else _from_top(point.precision),
            y_low=_from_top(point.low),
            y_high=_from_top(point.high),
            is_advised=point is advice.point,
        )
        for number, point in enumerate(points)
    ]


def _from_top(precision: float) -> float:
    return round(100 * (1 - precision), 2)
