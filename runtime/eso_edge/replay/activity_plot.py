"""Draw bouts by date and hour."""

import math
from datetime import date, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from eso_edge.core.settings import Doubles
from eso_edge.replay.hourly_counts import HourlyCounts, ModelHours

_MAX_PAUSE_DRAWN_DAYS = 14
_MAX_DATE_LABELS = 16


def plot_activity(counts: HourlyCounts, path: Path) -> None:
    """Colour is a rate, so that hours that were recorded in part compare with whole ones."""
    models = list(counts.by_model.values())
    columns = _columns_of_days(sorted({day for hours in models for day, _ in hours.live_s}))
    colours = colormaps["viridis"].with_extremes(bad="0.92")
    figure = Figure(figsize=(10, 1 + 3.5 * len(models)), layout="constrained")
    panels = figure.subplots(len(models), sharex=True, squeeze=False)[:, 0]
    for axes, hours in zip(panels, models, strict=True):
        rates = _bouts_per_hour(hours, columns)
        mesh = axes.pcolormesh(rates, cmap=colours, vmin=0, vmax=max(1, np.nan_to_num(rates).max()))
        figure.colorbar(mesh, ax=axes, label="bouts per hour of live audio")
        axes.set_title(f"{hours.title}; grey has no live audio", loc="left", parse_math=False)
        axes.set(ylabel=f"hour ({', '.join(sorted(counts.zone_names))})", yticks=range(0, 25, 3))

    days_per_label = math.ceil(len(columns) / _MAX_DATE_LABELS)
    labelled_days = list(columns)[::days_per_label]
    centres = [columns[day] + 0.5 for day in labelled_days]
    panels[-1].set_xticks(centres, [str(day) for day in labelled_days], rotation=45, ha="right")
    figure.savefig(path, format="png", dpi=130)


def _columns_of_days(days: list[date]) -> dict[date, int]:
    """A column for every day, but a long pause between deployments shrinks to one empty column."""
    columns = {days[0]: 0}
    for before, day in pairwise(days):
        days_apart = (day - before).days
        if days_apart - 1 > _MAX_PAUSE_DRAWN_DAYS:
            columns[day] = columns[before] + 2
            continue
        for step in range(1, days_apart + 1):
            columns[before + timedelta(days=step)] = columns[before] + step
    return columns


def _bouts_per_hour(hours: ModelHours, columns: dict[date, int]) -> Doubles:
    """Hours by days, with NaN where there is no live audio."""
    rates = np.full((24, max(columns.values()) + 1), np.nan)
    for (day, hour), live_s in hours.live_s.items():
        rates[hour, columns[day]] = hours.bouts[day, hour] * 3600 / live_s
    return rates
