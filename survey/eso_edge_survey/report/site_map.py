"""What the report says of each site, and a map of that: to scale, and without tiles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray

from eso_edge.report.figures import BLUE, GREY, ORANGE, data_uri
from eso_edge.spans import HOUR_MS
from eso_edge_survey.results import LabelResults, Survey
from eso_edge_survey.sites import Site

NO_EFFORT = "#d5d9df"
"""The colour of sites and times without audio, in every picture."""

_MAX_NAME_LENGTH = 18
_KM_PER_DEGREE = 111.2
_MIN_WIDTH_KM = 1.0
_NAME_POINTS = 8
_DOT_RADIUS_PIXELS = 4
# Above, below, right and left of its dot. The name's lower left corner lies so many points from the dot,
# and then such shares of the name's own width and height.
_PLACES_FOR_A_NAME = [
    ((0, 6), (-0.5, 0)),
    ((0, -7), (-0.5, -1)),
    ((7, 0), (0, -0.5)),
    ((-7, 0), (-1, -0.5)),
]


class Finding(Enum):
    """What a site's row of the detection history comes to."""

    CONFIRMED = "Confirmed"
    UNVERIFIED = "Unverified"
    UNDECIDED = "Needs review"
    UNDETECTED = "Not detected"
    NO_EFFORT = "Too little audio"


_FILLS = {
    Finding.CONFIRMED: ORANGE,
    Finding.UNVERIFIED: "#f3c969",
    Finding.UNDECIDED: "#f3c969",
    Finding.UNDETECTED: "white",
    Finding.NO_EFFORT: NO_EFFORT,
}
_OUTLINES = {
    Finding.CONFIRMED: "white",
    Finding.UNVERIFIED: "#8a6100",
    Finding.UNDECIDED: "#8a6100",
    Finding.UNDETECTED: BLUE,
    Finding.NO_EFFORT: GREY,
}


@dataclass(frozen=True, kw_only=True)
class SiteRow:
    """One site's totals."""

    site: Site
    finding: Finding
    days: int
    listened_ms: int
    fault_ms: int
    bouts: int
    confirmed: int
    rejected: int
    standing_bouts: int

    @property
    def bouts_per_hour(self) -> float | None:
        return self.standing_bouts * HOUR_MS / self.listened_ms if self.listened_ms else None


def site_rows(survey: Survey, results: LabelResults) -> list[SiteRow]:
    rows = []
    for place, totals in enumerate(results.counts.by_site.to_dict("records")):
        row = SiteRow(
            site=survey.sites[place],
            finding=_finding(results, place, is_confirmed=totals["confirmed"] > 0),
            days=totals["days"],
            listened_ms=totals["listened_ms"],
            fault_ms=totals["fault_ms"],
            bouts=totals["bouts"],
            confirmed=totals["confirmed"],
            rejected=totals["rejected"],
            standing_bouts=totals["standing"],
        )
        rows.append(row)
    return rows


def _finding(results: LabelResults, place: int, is_confirmed: bool) -> Finding:
    occupancy = results.occupancy
    if occupancy.is_detected[place].any():
        return Finding.CONFIRMED if is_confirmed else Finding.UNVERIFIED
    if occupancy.is_undecided[place].any():
        return Finding.UNDECIDED
    if occupancy.is_undetected[place].any():
        return Finding.UNDETECTED
    return Finding.NO_EFFORT


def draw_site_map(rows: Sequence[SiteRow], shows_coordinates: bool) -> str | None:
    """None if no site has a position."""
    placed = [row for row in rows if row.site.position]
    positions = [row.site.position for row in rows if row.site.position]
    if not positions:
        return None
    latitudes = np.array([position.latitude for position in positions])
    longitudes = np.array([position.longitude for position in positions])
    if np.ptp(longitudes) > 180:
        longitudes %= 360  # The sites lie on both sides of the date line.
    middle_latitude = (latitudes.min() + latitudes.max()) / 2
    km_per_longitude = _KM_PER_DEGREE * max(0.01, math.cos(math.radians(middle_latitude)))
    width_km = 1.4 * max(
        _MIN_WIDTH_KM, np.ptp(latitudes) * _KM_PER_DEGREE, np.ptp(longitudes) * km_per_longitude
    )

    figure = Figure(figsize=(4.4, 4.4))
    FigureCanvasAgg(figure)  # Without a canvas, one is made for each name that is measured.
    axes = figure.add_axes((0.16, 0.1, 0.82, 0.82) if shows_coordinates else (0.005, 0.005, 0.99, 0.99))
    axes.set(
        xlim=_limits(longitudes, width_km / km_per_longitude),
        ylim=_limits(latitudes, width_km / _KM_PER_DEGREE),
        facecolor="#f5f7f9",
    )
    for spine in axes.spines.values():
        spine.set_color(NO_EFFORT)
    if shows_coordinates:
        axes.locator_params(nbins=4)
        axes.tick_params(labelsize=8)
        axes.xaxis.set_major_formatter(lambda degrees, _: f"{(degrees + 180) % 360 - 180:.6g}°")
        axes.yaxis.set_major_formatter("{x:.6g}°")
        axes.grid(color="white")
        axes.set_axisbelow(True)
    else:
        axes.set(xticks=[], yticks=[])
    axes.scatter(
        longitudes,
        latitudes,
        s=70 if len(placed) <= 40 else 34,
        facecolors=[_FILLS[row.finding] for row in placed],
        edgecolors=[_OUTLINES[row.finding] for row in placed],
        linewidths=1.1,
    )
    _name_sites(axes, [row.site.name for row in placed], np.column_stack([longitudes, latitudes]))
    _draw_scale(axes, width_km)
    return data_uri(figure)


def _limits(degrees: NDArray[np.float64], width_degrees: float) -> tuple[float, float]:
    middle = (degrees.min() + degrees.max()) / 2
    return middle - width_degrees / 2, middle + width_degrees / 2


def _name_sites(axes: Axes, names: Sequence[str], points: NDArray[np.float64]) -> None:
    """Put each name beside its dot. One that would cover another name or a dot is left out."""
    pixels_per_point = axes.figure.dpi / 72
    dots = axes.transData.transform(points)
    # Rows of left, bottom, right and top, in pixels.
    taken = np.hstack([dots - _DOT_RADIUS_PIXELS, dots + _DOT_RADIUS_PIXELS])
    for name, dot in zip(names, dots, strict=True):
        text = axes.text(0, 0, plain_name(name), fontsize=_NAME_POINTS, verticalalignment="bottom")
        size = np.array(text.get_window_extent().size)
        for offset_points, shares_of_size in _PLACES_FOR_A_NAME:
            low = dot + np.multiply(offset_points, pixels_per_point) + size * shares_of_size
            high = low + size
            is_on_the_map = axes.bbox.x0 < low[0] and high[0] < axes.bbox.x1
            is_covered = np.all((taken[:, :2] < high) & (taken[:, 2:] > low), axis=1)
            if is_on_the_map and not is_covered.any():
                text.set_position(tuple(axes.transData.inverted().transform(low)))
                taken = np.vstack([taken, [*low, *high]])
                break
        else:
            text.remove()


def _draw_scale(axes: Axes, width_km: float) -> None:
    power = 10 ** math.floor(math.log10(width_km / 4))
    length_km = max(step * power for step in (1, 2, 5) if step * power <= width_km / 4)
    text = f"{length_km:,g} km" if length_km >= 1 else f"{length_km * 1000:g} m"
    axes.plot([0.04, 0.04 + length_km / width_km], [0.035, 0.035], color="#1c2430", transform=axes.transAxes)
    axes.text(0.04, 0.05, text, fontsize=9, transform=axes.transAxes)
    axes.text(0.96, 0.96, "↑ N", fontsize=9, ha="right", va="top", transform=axes.transAxes)


def plain_name(name: str) -> str:
    """A site's name for a picture. Between two dollar signs, matplotlib would read a formula."""
    if len(name) > _MAX_NAME_LENGTH:
        half = _MAX_NAME_LENGTH // 2
        name = f"{name[: half - 1]}…{name[-half:]}"
    return name.encode(errors="replace").decode().replace("$", r"\$")
