"""Work out when a schedule listens, at a place and in a time zone."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo

from eso_edge.recorder.config.schedule import DailyWindow, Location, ScheduleConfig, TimeOfDay
from eso_edge.sun import sun_utc
from eso_edge.times import DAY_S

_HOUR_S = 3600
_USUAL_TIME_S = {None: 0, "sunrise": 6 * _HOUR_S, "sunset": 18 * _HOUR_S}
_SMALL_HOURS_END_S = 3 * _HOUR_S
_NEAR_MISS_S = _HOUR_S
_DAYS_THROUGH_A_YEAR = [date(2025, month, 21) for month in range(1, 13)]
# With offsets from the sun, a day's window can begin or end this many days from it.
_WINDOW_REACH_DAYS = 2
_SEARCH_AHEAD_S = 370 * DAY_S


@dataclass(frozen=True, order=True)
class Period:
    """A stretch of time, in seconds since 1970."""

    start_utc: float
    end_utc: float


class Timetable:
    """A schedule at a place. A `zone` of None is the system's."""

    def __init__(self, schedule: ScheduleConfig, location: Location | None, zone: tzinfo | None) -> None:
        self._schedule = schedule
        self._location = location
        self._zone = zone
        self._overnight = {window for window in schedule.windows if self._ends_next_day(window)}
        # The daemon asks every second, so the last answer is kept for as long as it holds.
        self._answer_holds = Period(math.inf, -math.inf)
        self._is_open = False

    def at(self, utc: float) -> tuple[bool, float]:
        """Whether to listen at this time, and until when that holds: for ever, if it never opens."""
        if not self._answer_holds.start_utc <= utc < self._answer_holds.end_utc:
            period = self._next_listening_period(utc)
            self._is_open = period.start_utc <= utc
            until_utc = period.end_utc if self._is_open else period.start_utc
            self._answer_holds = Period(utc, until_utc)
        return self._is_open, self._answer_holds.end_utc

    def windows_on(self, day: date) -> list[Period]:
        """The windows that start on this local day, in order."""
        periods = []
        for window in self._schedule.windows:
            end_day = day + timedelta(days=1) if window in self._overnight else day
            period = Period(self._utc(window.start, day), self._utc(window.end, end_day))
            if period.start_utc < period.end_utc:
                periods.append(period)
        return sorted(periods)

    def listening_s(self, start_utc: float, end_utc: float) -> float:
        """The seconds of listening between two times. Windows that overlap count once."""
        duty = self._schedule.duty
        total_s = 0.0
        counted_until_utc = start_utc
        for period in sorted(self._windows_between(start_utc, end_utc)):
            from_utc = max(period.start_utc, counted_until_utc)
            to_utc = min(period.end_utc, end_utc)
            if to_utc <= from_utc:
                continue
            counted_until_utc = to_utc
            if duty:
                total_s += duty.listening_s_until(to_utc) - duty.listening_s_until(from_utc)
            else:
                total_s += to_utc - from_utc
        return total_s

    def _next_listening_period(self, utc: float) -> Period:
        """The period that holds this time, or else the next one."""
        # The long search is only for schedules that rest for a season, or for ever.
        for ahead_s in (DAY_S, _SEARCH_AHEAD_S):
            windows = self._windows_between(utc, utc + ahead_s)
            parts = (self._first_part(window, utc) for window in windows)
            periods = [part for part in parts if part.start_utc < min(part.end_utc, utc + ahead_s)]
            if periods:
                return min(periods)
        return Period(math.inf, math.inf)

    def _first_part(self, window: Period, utc: float) -> Period:
        """The first part of a window, from this time on, in which the duty cycle listens. It may be empty."""
        start_utc = max(window.start_utc, utc)
        duty = self._schedule.duty
        if not duty:
            return Period(start_utc, window.end_utc)
        start_utc = duty.next_listening_utc(start_utc)
        cycle_start_utc = start_utc // duty.every_s * duty.every_s
        return Period(start_utc, min(window.end_utc, cycle_start_utc + duty.listen_s))

    def _windows_between(self, start_utc: float, end_utc: float) -> Iterator[Period]:
        """All windows that reach into this range, and a few beside it."""
        if not self._schedule.windows:
            yield Period(-math.inf, math.inf)
            return
        first_day = datetime.fromtimestamp(start_utc, self._zone).date()
        day_count = math.ceil((end_utc - start_utc) / DAY_S) + 1
        for days in range(-_WINDOW_REACH_DAYS, day_count + _WINDOW_REACH_DAYS):
            yield from self.windows_on(first_day + timedelta(days=days))

    def _ends_next_day(self, window: DailyWindow) -> bool:
        """Whether a window runs overnight. It does so on all days or on none.

        Between the sun and the clock, an end before the start can mean two things: `04:00` to `sunrise`
        is just empty when the sun rises at 03:30, but `22:00` to `sunrise` runs overnight.
        """
        start = window.start
        end = window.end
        usually_ends_first = _usual_time_s(end) <= _usual_time_s(start)
        if (start.event is None) == (end.event is None):
            return usually_ends_first
        if end.event is None and end.offset_s <= _SMALL_HOURS_END_S and usually_ends_first:
            return True
        longest_s = max(self._utc(end, day) - self._utc(start, day) for day in _DAYS_THROUGH_A_YEAR)
        return longest_s < -_NEAR_MISS_S

    def _utc(self, time_of_day: TimeOfDay, day: date) -> float:
        midnight = datetime.combine(day, time(), self._zone)
        if time_of_day.event is None:
            return (midnight + timedelta(seconds=time_of_day.offset_s)).timestamp()
        assert self._location
        longitude = self._location.longitude
        # Beside the date line, as in Samoa, the civil date is a day off the solar one.
        civil_noon_utc = midnight.timestamp() + DAY_S / 2
        solar_noon_utc = (day - date(1970, 1, 1)).days * DAY_S + DAY_S * (0.5 - longitude / 360)
        solar_day = day + timedelta(days=round((civil_noon_utc - solar_noon_utc) / DAY_S))
        event_utc = sun_utc(time_of_day.event, solar_day, self._location.latitude, longitude)
        return event_utc + time_of_day.offset_s


def _usual_time_s(time_of_day: TimeOfDay) -> int:
    """Seconds after midnight, on a day when the sun is up from 06:00 to 18:00."""
    return _USUAL_TIME_S[time_of_day.event] + time_of_day.offset_s
