"""Days and hours in the page's time zone. A zone of None is the system's."""

import os
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from pathlib import Path

from eso_edge.clocks import UNKNOWN_ZONE
from eso_edge.recorder.status.wording import local_moment


@dataclass(frozen=True)
class LocalDays:
    """Days that start at one hour of the clock. Each is named by the date on which it starts."""

    zone: tzinfo | None
    start_hour: int = 0

    @property
    def hours(self) -> list[int]:
        """What the clock shows, from a day's first hour to its last."""
        return [(self.start_hour + passed) % 24 for passed in range(24)]

    def day_of(self, utc: float) -> date:
        return (local_moment(utc, self.zone).replace(tzinfo=None) - timedelta(hours=self.start_hour)).date()

    def start_utc(self, day: date, hours_into_day: int = 0) -> float:
        """When the clock first shows that hour of this day. After 24 hours the day ends."""
        start = datetime.combine(day, time(self.start_hour), self.zone)
        return (start + timedelta(hours=hours_into_day)).timestamp()


def zone_name(zone: tzinfo | None) -> str:
    """Such as `Europe/Berlin` or `UTC+05:30`."""
    if zone is UNKNOWN_ZONE:
        return "the recordings' own clock time, whose zone is unknown"
    if zone is not None:
        return str(zone)
    # Linux and macOS name their zone by a link into a folder called zoneinfo.
    linked_name = str(Path("/etc/localtime").resolve()).partition("zoneinfo/")[2]
    name = os.environ.get("TZ") or linked_name or "the server's time zone"
    return name.removeprefix(":").removeprefix("Etc/")
