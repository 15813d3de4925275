"""Sites against dates: the hours listened, and the bouts an hour."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import QuadMesh
from matplotlib.colors import Colormap, ListedColormap, Normalize, PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox
from numpy.typing import NDArray

from eso_edge.local_time import day_from_number, day_number
from eso_edge.report.figures import NARROW_INCHES, WIDE_INCHES, ResponsivePicture, data_uri
from eso_edge.spans import HOUR_MS, Integers
from eso_edge_survey.counts import DetectionCounts, per_hour
from eso_edge_survey.report.site_map import NO_EFFORT, plain_name

# More rows than this would be taller than a picture can be, so only some are named.
_MAX_NAMED_ROWS = 150
_MAX_ROOMY_ROWS = 25
_MAX_DAYS_WITH_LINES = 45
# From the top: the title, the key of colours, its numbers, and the dates above and below the grid.
_TITLE_INCHES = 0.25
_KEY_INCHES = 0.1
_KEY_NUMBERS_INCHES = 0.3
_DATES_INCHES = 0.45
# Half a date may stick out at each side.
_SIDE_INCHES = 0.27


@dataclass(frozen=True, kw_only=True, eq=False)
class Calendar:
    """Matrices of sites by days."""

    site_names: list[str]
    days: range
    listened_ms: Integers
    standing_bouts: Integers

    @classmethod
    def of(cls, counts: DetectionCounts, days: range) -> "Calendar":
        return cls(
            site_names=list(counts.by_site.index),
            days=days,
            listened_ms=counts.matrix("listened_ms", days),
            standing_bouts=counts.matrix("standing", days),
        )

    def effort_picture(self) -> ResponsivePicture:
        hours = np.where(self.listened_ms > 0, self.listened_ms / HOUR_MS, np.nan)
        highest = float(np.nanmax(hours, initial=0)) or 1.0
        # Even a minute of effort stands out from none.
        colours = ListedColormap(colormaps["Blues"](np.linspace(0.3, 0.9, 128)))
        return self._picture(hours, colours, Normalize(0, highest), "Hours listened in a day")

    def rate_picture(self) -> ResponsivePicture:
        rates = per_hour(self.standing_bouts, self.listened_ms)
        # One bout in a few seconds of audio must not set the scale for all.
        highest = float(np.percentile(rates[rates > 0], 99, method="higher")) if (rates > 0).any() else 1.0
        colours = ListedColormap(colormaps["YlOrRd"](np.linspace(0.12, 1, 128))).with_extremes(under="white")
        return self._picture(
            np.where(rates == 0, -1, rates), colours, PowerNorm(0.5, 0, highest), "Bouts an hour"
        )

    def _picture(
        self, values: NDArray[np.float64], colours: Colormap, scale: Normalize, title: str
    ) -> ResponsivePicture:
        rows = len(self.site_names)
        is_tall = rows > _MAX_ROOMY_ROWS
        grid_inches = (0.125 if is_tall else 0.24) * min(rows, _MAX_NAMED_ROWS)
        # The sizes are fixed, since matplotlib's own layout takes a second for a hundred names.
        key_inches = _DATES_INCHES + grid_inches + (_DATES_INCHES if is_tall else 0) + _KEY_NUMBERS_INCHES
        figure = Figure(figsize=(WIDE_INCHES, key_inches + _KEY_INCHES + _TITLE_INCHES))
        FigureCanvasAgg(figure)  # Without a canvas, one is made for each name that is measured.
        key = figure.add_axes((0, 0, 1, 1))
        axes = figure.add_axes((0, 0, 1, 1))

        mesh = self._draw_grid(axes, values, colours.with_extremes(bad=NO_EFFORT), scale)
        axes.tick_params(axis="x", labelsize=9, labeltop=is_tall, top=is_tall)
        names_inches = self._name_rows(axes, font_points=7.5 if is_tall else 9)
        figure.colorbar(mesh, cax=key, orientation="horizontal", ticks=MaxNLocator(4), format="{x:,g}")
        key.set_title(title, fontsize=9, loc="left")
        key.tick_params(labelsize=8)

        def at_width(inches: float, most_dates: int) -> str:
            figure.set_figwidth(inches)
            left = max(names_inches, _SIDE_INCHES)
            width = inches - left - _SIDE_INCHES
            to_shares = figure.dpi_scale_trans + figure.transFigure.inverted()
            key.set_position(Bbox.from_bounds(left, key_inches, width, _KEY_INCHES).transformed(to_shares))
            axes.set_position(
                Bbox.from_bounds(left, _DATES_INCHES, width, grid_inches).transformed(to_shares)
            )
            axes.set_xticks(*_date_ticks(self.days, most_dates))
            return data_uri(figure)

        return ResponsivePicture(wide=at_width(WIDE_INCHES, 12), narrow=at_width(NARROW_INCHES, 4))

    def _draw_grid(
        self, axes: Axes, values: NDArray[np.float64], colours: Colormap, scale: Normalize
    ) -> QuadMesh:
        rows = len(self.site_names)
        # A day's cell is centred on its date's tick.
        day_edges = np.arange(self.days.start, self.days.stop + 1) - 0.5
        mesh = axes.pcolormesh(day_edges, np.arange(rows + 1), values, cmap=colours, norm=scale)
        axes.hlines(np.arange(1, rows), day_edges[0], day_edges[-1], color="#eef0f3", linewidth=0.8)
        if len(self.days) <= _MAX_DAYS_WITH_LINES:
            axes.vlines(day_edges[1:-1], 0, rows, color="#eef0f3", linewidth=0.8)
        axes.set(xlim=(day_edges[0], day_edges[-1]), ylim=(rows, 0), yticks=[])
        for spine in axes.spines.values():
            spine.set_color(NO_EFFORT)
        return mesh

    def _name_rows(self, axes: Axes, font_points: float) -> float:
        """Write the sites' names left of the grid, and give the inches that they need."""
        rows = len(self.site_names)
        widest_pixels = 0.0
        for row in range(0, rows, math.ceil(rows / _MAX_NAMED_ROWS)):
            name = axes.text(
                self.days.start - 0.5,
                row + 0.5,
                f"{plain_name(self.site_names[row])} ",
                fontsize=font_points,
                horizontalalignment="right",
                verticalalignment="center_baseline",
            )
            widest_pixels = max(widest_pixels, name.get_window_extent().width)
        # Text comes out a little wider or narrower at the resolution of the saved picture.
        return 1.15 * widest_pixels / axes.figure.dpi


def _date_ticks(days: range, maximum: int) -> tuple[list[int], list[str]]:
    """The places and texts of some days, or else of some months' starts."""
    dates = [day_from_number(number) for number in days]
    candidates = [day for day in dates if day.day == 1]
    has_months = len(candidates) >= 3
    if not has_months:
        candidates = dates
    shown = candidates[:: math.ceil(len(candidates) / maximum)]
    places = [day_number(day) for day in shown]
    if not has_months:
        return places, [f"{day.day} {day:%b}" for day in shown]
    return places, [f"{day:%b}\n{day.year}" for day in shown]
