"""When the microphone is open: clock windows, windows around the sun, and a duty cycle."""

import math
import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Annotated, Literal

from eso_edge.core.ranges import Range
from eso_edge.files.schema import nearest
from eso_edge.recorder.config.sun import sun_utc
from eso_edge.times import DAY_S

_CLOCK = re.compile(r"(\d{1,2})[:.h](\d\d)(?::00)?")
_SUN = re.compile(r"(sunrise|sunset)(?:([+-])(?=\d)(?:(\d{1,2}(?:\.\d+)?)h)?(?:(\d{1,3})m(?:in)?)?)?")
_USUAL_S = {None: 0, "sunrise": 6 * 3600, "sunset": 18 * 3600}
_SUN_STRAYS_S = 5 * 3600


@dataclass(frozen=True)
class Location:
    latitude: Annotated[float, Range(-90, 90)]
    longitude: Annotated[float, Range(-180, 180)]


@dataclass(frozen=True)
class Moment:
    """A time of day: so long after midnight, or after an event of the sun."""

    event: Literal["sunrise", "sunset"] | None
    offset_s: int

    @classmethod
    def from_text(cls, text: str) -> "Moment":
        plain = "".join(text.casefold().split()).replace("−", "-").replace("–", "-")
        if (clock := _CLOCK.fullmatch(plain)) and int(clock[2]) < 60:
            offset_s = int(clock[1]) * 3600 + int(clock[2]) * 60
            if offset_s <= DAY_S:
                return cls(None, offset_s)
        if sun := _SUN.fullmatch(plain):
            offset_s = round(float(sun[3] or 0) * 3600) + int(sun[4] or 0) * 60
            if offset_s <= DAY_S / 2:
                event: Literal["sunrise", "sunset"] = "sunrise" if sun[1] == "sunrise" else "sunset"
                return cls(event, -offset_s if sun[2] == "-" else offset_s)
        hint = f"; {nearest(plain, ['sunrise', 'sunset'])}" if plain.isalpha() else ""
        raise ValueError(f"must be a time such as 05:30, sunrise-30m or sunset+1h30m, not {text!r}{hint}")


@dataclass(frozen=True)
class Window:
    start: Moment
    end: Moment

    def __post_init__(self) -> None:
        if self.start == self.end:
            raise ValueError("starts when it ends; leave it out to listen all day")

    @property
    def ends_next_day(self) -> bool:
        """04:00 to sunrise is empty when the sun rises at 03:30, but 22:00 to sunrise runs overnight."""
        start_s, end_s = (_USUAL_S[moment.event] + moment.offset_s for moment in (self.start, self.end))
        is_mixed = (self.start.event is None) != (self.end.event is None)
        return end_s < start_s - _SUN_STRAYS_S if is_mixed else end_s <= start_s


@dataclass(frozen=True)
class Duty:
    listen_s: Annotated[int, Range(1, DAY_S)]
    every_s: Annotated[int, Range(2, DAY_S)]

    def __post_init__(self) -> None:
        if self.listen_s >= self.every_s:
            raise ValueError("listen_s must be less than every_s")


@dataclass(frozen=True)
class Schedule:
    windows: tuple[Window, ...] = ()
    duty: Duty | None = None

    @property
    def follows_the_sun(self) -> bool:
        return any(window.start.event or window.end.event for window in self.windows)


class Timetable:
    """A schedule at a place. A `zone` of None is the system's."""

    def __init__(self, schedule: Schedule, location: Location | None, zone: tzinfo | None) -> None:
        self._schedule, self._location, self._zone = schedule, location, zone
        self._known = (math.inf, -math.inf, False)

    def at(self, utc: float) -> tuple[bool, float]:
        """Whether to listen now, and until when that holds at least."""
        since, until, is_open = self._known
        if not since <= utc < until:
            is_open, until = self._in_windows(utc)
            if is_open and (duty := self._schedule.duty):
                cycle_start = utc // duty.every_s * duty.every_s
                is_open = utc < cycle_start + duty.listen_s
                until = min(until, cycle_start + (duty.listen_s if is_open else duty.every_s))
            self._known = (utc, until, is_open)
        return is_open, until

    def spans(self, day: date) -> list[tuple[float, float]]:
        """The start and end of each window that starts on this local day."""
        spans = (
            (self._utc(window.start, day), self._utc(window.end, day + timedelta(window.ends_next_day)))
            for window in self._schedule.windows
        )
        return sorted((start, end) for start, end in spans if start < end)

    def _in_windows(self, utc: float) -> tuple[bool, float]:
        if not self._schedule.windows:
            return True, math.inf
        today = datetime.fromtimestamp(utc, self._zone).date()
        spans = [span for days in range(-2, 3) for span in self.spans(today + timedelta(days))]
        ends = [end for start, end in spans if start <= utc < end]
        starts = [start for start, _ in spans if start > utc]
        return (True, max(ends)) if ends else (False, min([*starts, utc + DAY_S]))

    def _utc(self, moment: Moment, day: date) -> float:
        midnight = datetime.combine(day, time(), self._zone)
        if moment.event is None:
            return (midnight + timedelta(seconds=moment.offset_s)).timestamp()
        assert self._location
        latitude, longitude = self._location.latitude, self._location.longitude
        # Beside the date line, as in Samoa, the civil date is a day off the solar one.
        solar_noon_utc = (day - date(1970, 1, 1)).days * DAY_S + DAY_S * (0.5 - longitude / 360)
        day += timedelta(round((midnight.timestamp() + DAY_S / 2 - solar_noon_utc) / DAY_S))
        return sun_utc(moment.event, day, latitude, longitude) + moment.offset_s
