"""The plot beside `--summary`: count each model's bouts and live seconds by day and hour, and draw them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np

from eso_edge.core.settings import Doubles
from eso_edge.errors import EsoEdgeError, needs_extra
from eso_edge.formats.rows import Source
from eso_edge.replay.bouts import RecordingResult, ReplayModel

_MAX_PAUSE_DRAWN_DAYS = 14
_MAX_DATE_LABELS = 16

DayAndHour = tuple[date, int]


@dataclass
class ModelHours:
    """One model's bouts, and the seconds of live audio that it scored, in each hour."""

    title: str
    bouts: Counter[DayAndHour] = field(default_factory=Counter)
    live_s: Counter[DayAndHour] = field(default_factory=Counter)


class HourlyCounts:
    """Counts in the zone that is shown, or else on the recorder's clock, since animals keep local hours."""

    def __init__(self, models: Sequence[ReplayModel]) -> None:
        self.by_model = {
            model.model_id: ModelHours(title=f"{model.manifest.label} ({model.model_id})") for model in models
        }
        self.zone_names: set[str] = set()

    def add(self, result: RecordingResult) -> None:
        source = result.source
        if source.start_time is None or result.header.error:
            return
        for each in result.by_model:
            hours = self.by_model[each.model.model_id]
            for bout in each.bouts:
                clock = self._clock(source, bout.start_s)
                hours.bouts[clock.date(), clock.hour] += 1
            for span in each.live_spans:
                self._add_live_seconds(hours, source, result.header.seconds_into_file(span.start), len(span))

    def _add_live_seconds(self, hours: ModelHours, source: Source, start_s: float, seconds: int) -> None:
        done = 0
        while done < seconds:
            clock = self._clock(source, start_s + done)
            left_in_hour = 3600 - 60 * clock.minute - clock.second
            hours.live_s[clock.date(), clock.hour] += min(left_in_hour, seconds - done)
            done += left_in_hour

    def _clock(self, source: Source, offset_s: float) -> datetime:
        moment = source.time_at(offset_s)
        assert moment is not None and source.start_time is not None
        if moment.tzinfo is None:
            self.zone_names.add("recorder's clock")
            return moment
        zone = source.shown_zone or source.start_time.tzinfo
        self.zone_names.add(str(zone))
        return moment.astimezone(zone)


def reason_not_to_plot(counts: HourlyCounts) -> str | None:
    if not any(hours.live_s for hours in counts.by_model.values()):
        return "no recording with live audio has a start time"
    try:
        with needs_extra("plot"):
            import matplotlib  # noqa: F401 (only to see that it is there)
    except EsoEdgeError as error:
        return str(error)
    return None


def plot_activity(counts: HourlyCounts, path: Path) -> None:
    """Colour is a rate, so that hours that were recorded in part compare with whole ones."""
    from matplotlib import colormaps
    from matplotlib.figure import Figure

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
