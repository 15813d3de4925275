"""The config's `schedule` and `location` sections, and the times at which they listen."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Annotated

from eso_edge.core.ranges import Range
from eso_edge.files.schema import nearest
from eso_edge.sun import SunEvent, sun_utc
from eso_edge.times import DAY_S

_CLOCK_TIME = re.compile(r"(?P<hours>\d{1,2})[:.h](?P<minutes>[0-5]\d)(?::00)?")
_SUN_TIME = re.compile(
    r"(?P<event>sunrise|sunset)"
    r"(?:(?P<sign>[+-])(?=\d)(?:(?P<hours>\d{1,2}(?:\.\d+)?)h)?(?:(?P<minutes>\d{1,3})m(?:in)?)?)?"
)

_HOUR_S = 3600
_USUAL_TIME_S = {None: 0, "sunrise": 6 * _HOUR_S, "sunset": 18 * _HOUR_S}
_SMALL_HOURS_END_S = 3 * _HOUR_S
_NEAR_MISS_S = _HOUR_S
_DAYS_THROUGH_A_YEAR = [date(2025, month, 21) for month in range(1, 13)]
# With offsets from the sun, a day's window can begin or end this many days from it.
_WINDOW_REACH_DAYS = 2
_SEARCH_AHEAD_S = 370 * DAY_S


@dataclass(frozen=True)
class Location:
    """A place, in degrees north and east."""

    latitude: Annotated[float, Range(-90, 90)]
    longitude: Annotated[float, Range(-180, 180)]


@dataclass(frozen=True)
class TimeOfDay:
    """So many seconds after sunrise or sunset or, without an event, after midnight."""

    event: SunEvent | None
    offset_s: int

    @classmethod
    def from_text(cls, text: str) -> "TimeOfDay":
        plain = "".join(text.casefold().split()).replace("−", "-").replace("–", "-")
        clock = _CLOCK_TIME.fullmatch(plain)
        if clock and _seconds(clock) <= DAY_S:
            return cls(event=None, offset_s=_seconds(clock))
        sun = _SUN_TIME.fullmatch(plain)
        if sun and _seconds(sun) <= DAY_S / 2:
            event: SunEvent = "sunrise" if sun["event"] == "sunrise" else "sunset"
            sign = -1 if sun["sign"] == "-" else 1
            return cls(event=event, offset_s=sign * _seconds(sun))
        message = f"must be a time such as 05:30, sunrise-30m or sunset+1h30m, not {text!r}"
        if plain.isalpha():
            message += f"; {nearest(plain, ['sunrise', 'sunset'])}"
        raise ValueError(message)


def _seconds(match: re.Match[str]) -> int:
    return round(float(match["hours"] or 0) * 3600) + int(match["minutes"] or 0) * 60


@dataclass(frozen=True)
class DailyWindow:
    """A part of each day in which to listen."""

    start: TimeOfDay
    end: TimeOfDay

    def __post_init__(self) -> None:
        if self.start == self.end:
            raise ValueError("starts when it ends; leave it out to listen all day")


@dataclass(frozen=True)
class DutyCycle:
    """Listen for the first `listen_s` of every `every_s`, counted from 1970 in UTC."""

    listen_s: Annotated[int, Range(1, DAY_S)]
    every_s: Annotated[int, Range(2, DAY_S)]

    def __post_init__(self) -> None:
        if self.listen_s >= self.every_s:
            raise ValueError("listen_s must be less than every_s")

    def listening_s_until(self, utc: float) -> float:
        """The seconds of listening from 1970 to this time."""
        cycles, into_cycle_s = divmod(utc, self.every_s)
        return cycles * self.listen_s + min(into_cycle_s, self.listen_s)

    def next_listening_utc(self, utc: float) -> float:
        """This time itself, or else the start of the next cycle."""
        if utc % self.every_s < self.listen_s:
            return utc
        return (utc // self.every_s + 1) * self.every_s


@dataclass(frozen=True)
class ScheduleConfig:
    """When the microphone is open. Without windows, that is all day."""

    windows: tuple[DailyWindow, ...] = ()
    duty: DutyCycle | None = None

    @property
    def follows_the_sun(self) -> bool:
        return any(window.start.event or window.end.event for window in self.windows)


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
