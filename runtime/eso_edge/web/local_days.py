"""Days and hours in the page's time zone. A zone of None is the system's."""

import os
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from pathlib import Path

from eso_edge.recorder.status.wording import local_moment

UNKNOWN_ZONE = timezone(timedelta(0), "clock")
"""Shows times that are stored without a zone as the recorder's clock gave them."""


def day_of(utc: float, zone: tzinfo | None) -> date:
    return local_moment(utc, zone).date()


def hour_start_utc(day: date, hour: int, zone: tzinfo | None) -> float:
    """When the clock first shows this hour of this day. Hour 24 is the day's end."""
    return (datetime.combine(day, time(), zone) + timedelta(hours=hour)).timestamp()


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
