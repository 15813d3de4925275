"""Sites against dates: the hours listened, and the bouts an hour."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap, ListedColormap, Normalize, PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from eso_edge.report.figures import NARROW_INCHES, WIDE_INCHES, ResponsivePicture, data_uri
from eso_edge.spans import HOUR_MS, Integers
from eso_edge_survey.counts import DetectionCounts, per_hour
from eso_edge_survey.local_time import day_from_number, day_number
from eso_edge_survey.report.site_map import NO_EFFORT, plain_name

# More rows than this would be taller than a picture can be, so only some are named.
_MAX_NAMED_ROWS = 150
_MAX_DAYS_WITH_LINES = 45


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
        colours = colours.with_extremes(bad=NO_EFFORT)
        return ResponsivePicture(
            wide=data_uri(self._figure(values, colours, scale, title, WIDE_INCHES)),
            narrow=data_uri(self._figure(values, colours, scale, title, NARROW_INCHES)),
        )

    def _figure(
        self,
        values: NDArray[np.float64],
        colours: Colormap,
        scale: Normalize,
        title: str,
        width_inches: float,
    ) -> Figure:
        rows = len(self.site_names)
        row_inches = 0.24 if rows <= 25 else 0.125
        grid_inches = row_inches * min(rows, _MAX_NAMED_ROWS)
        figure = Figure(figsize=(width_inches, grid_inches + 1.1), layout="constrained")
        key, axes = figure.subplots(2, height_ratios=[0.1, grid_inches])
        # A day's cell is centred on its date's tick.
        day_edges = np.arange(self.days.start, self.days.stop + 1) - 0.5
        mesh = axes.pcolormesh(day_edges, np.arange(rows + 1), values, cmap=colours, norm=scale)
        axes.hlines(np.arange(1, rows), day_edges[0], day_edges[-1], color="#eef0f3", linewidth=0.8)
        if len(self.days) <= _MAX_DAYS_WITH_LINES:
            axes.vlines(day_edges[1:-1], 0, rows, color="#eef0f3", linewidth=0.8)
        step = math.ceil(rows / _MAX_NAMED_ROWS)
        axes.set_yticks(
            np.arange(0, rows, step) + 0.5, [plain_name(name) for name in self.site_names[::step]]
        )
        axes.set(xlim=(day_edges[0], day_edges[-1]), ylim=(rows, 0))
        axes.tick_params(axis="y", length=0, labelsize=9 if rows <= 25 else 7.5)
        axes.tick_params(axis="x", labelsize=9, labeltop=rows > 25, top=rows > 25)
        for spine in axes.spines.values():
            spine.set_color(NO_EFFORT)

        axes.set_xticks(*_date_ticks(self.days, 12 if width_inches == WIDE_INCHES else 4))

        bar = figure.colorbar(mesh, cax=key, orientation="horizontal", ticks=MaxNLocator(4), format="{x:,g}")
        bar.ax.set_title(title, fontsize=9, loc="left")
        bar.ax.tick_params(labelsize=8)
        return figure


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
