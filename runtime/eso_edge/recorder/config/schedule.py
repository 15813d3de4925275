"""The config's `schedule` and `location` sections. `timetable.py` turns them into times."""

import re
from dataclasses import dataclass
from typing import Annotated

from eso_edge.core.ranges import Range
from eso_edge.files.schema import nearest
from eso_edge.sun import SunEvent
from eso_edge.times import DAY_S

_CLOCK_TIME = re.compile(r"(?P<hours>\d{1,2})[:.h](?P<minutes>[0-5]\d)(?::00)?")
_SUN_TIME = re.compile(
    r"(?P<event>sunrise|sunset)"
    r"(?:(?P<sign>[+-])(?=\d)(?:(?P<hours>\d{1,2}(?:\.\d+)?)h)?(?:(?P<minutes>\d{1,3})m(?:in)?)?)?"
)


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
