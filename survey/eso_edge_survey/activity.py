"""Bouts an hour against the time of day, and against sunrise and sunset."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eso_edge.sun import SunEvent, sun_utc
from eso_edge_survey.count_tables import SiteCounts
from eso_edge_survey.counts import ms_between
from eso_edge_survey.intervals import DAY_MS, HOUR_MS, Integers, to_ms
from eso_edge_survey.local_time import day_from_number
from eso_edge_survey.sites.records import Position

HOURS_AROUND_SUN = 4
_STEPS_PER_HOUR = 2
# On a polar day or night, the two events coincide.
_MIN_DAY_OR_NIGHT_MS = 60_000


@dataclass(frozen=True, kw_only=True, eq=False)
class ActivityCurve:
    """Effort and standing bouts between each edge and the next."""

    edges_h: NDArray[np.float64]
    listened_ms: Integers
    bouts: Integers

    @property
    def bouts_per_hour(self) -> NDArray[np.float64]:
        return per_hour(self.bouts, self.listened_ms)


def per_hour(bouts: Integers, listened_ms: Integers) -> NDArray[np.float64]:
    """NaN where there was no effort."""
    rates = np.full(listened_ms.shape, np.nan)
    np.divide(bouts * float(HOUR_MS), listened_ms, out=rates, where=listened_ms > 0)
    return rates


def by_time_of_day(label_counts: Sequence[SiteCounts], day_start_hour: int) -> ActivityCurve:
    listened_ms = np.zeros(24, np.int64)
    bouts = np.zeros(24, np.int64)
    for counts in label_counts:
        places = (counts.hourly.periods - day_start_hour) % 24
        np.add.at(listened_ms, places, counts.hourly.listened_ms)
        np.add.at(bouts, places, counts.hourly.standing)
    return ActivityCurve(edges_h=np.arange(25.0) + day_start_hour, listened_ms=listened_ms, bouts=bouts)


def around_the_sun(label_counts: Sequence[SiteCounts]) -> dict[SunEvent, ActivityCurve]:
    """Each site goes by its own sun. Those without a position are left out, as are polar days and nights."""
    edges_h = np.linspace(-HOURS_AROUND_SUN, HOURS_AROUND_SUN, 2 * HOURS_AROUND_SUN * _STEPS_PER_HOUR + 1)
    curves: dict[SunEvent, ActivityCurve] = {}
    for event in ("sunrise", "sunset"):
        zeros = np.zeros(len(edges_h) - 1, np.int64)
        curves[event] = ActivityCurve(edges_h=edges_h, listened_ms=zeros, bouts=zeros.copy())
    for counts in label_counts:
        record = counts.record
        if record.site.position is None or not record.has_true_times:
            continue
        is_standing = counts.rule.is_detection(record.bouts) | counts.rule.is_undecided(record.bouts)
        starts_ms = np.sort(record.bouts.starts_ms[is_standing])
        # The days beside those with effort have a sunset or sunrise that may reach into it.
        days = np.unique(counts.daily.periods[:, None] + np.arange(-2, 3))
        for event, events_ms in _sun_ms(record.site.position, days).items():
            edges_ms = events_ms[:, None] + to_ms(edges_h * 3600)
            curves[event].listened_ms[:] += ms_between(record.listening, edges_ms).sum(axis=0)
            curves[event].bouts[:] += np.diff(np.searchsorted(starts_ms, edges_ms)).sum(axis=0)
    return curves


def _sun_ms(position: Position, day_numbers: Integers) -> dict[SunEvent, Integers]:
    days = [day_from_number(number) for number in day_numbers]
    sunrises_ms = to_ms([sun_utc("sunrise", day, position.latitude, position.longitude) for day in days])
    sunsets_ms = to_ms([sun_utc("sunset", day, position.latitude, position.longitude) for day in days])
    daylight_ms = sunsets_ms - sunrises_ms
    has_both = (daylight_ms > _MIN_DAY_OR_NIGHT_MS) & (daylight_ms < DAY_MS - _MIN_DAY_OR_NIGHT_MS)
    return {"sunrise": sunrises_ms[has_both], "sunset": sunsets_ms[has_both]}
