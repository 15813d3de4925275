"""Times, durations and sizes as `status` and the page write them."""

from datetime import datetime, timezone, tzinfo

_MAX_ZONE_ABBREVIATION = 5
_UNITS = (("d", 86_400, 1), ("h", 3600, 1), ("min", 60, 0))
"""Each unit's name, its seconds, and the decimals that are shown of it."""


def local_moment(utc: float, zone: tzinfo | None) -> datetime:
    """A zone of None is the system's."""
    return datetime.fromtimestamp(utc, timezone.utc).astimezone(zone)


def local_time_text(utc: float, zone: tzinfo | None, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    """A time with its zone's abbreviation or offset, which tells autumn's repeated hour apart."""
    moment = local_moment(utc, zone)
    abbreviation = moment.tzname() or ""
    if not (abbreviation.isalpha() and len(abbreviation) <= _MAX_ZONE_ABBREVIATION):
        offset = moment.strftime("%z")
        abbreviation = f"UTC{offset[:3]}:{offset[3:5]}"
    return f"{moment.strftime(pattern)} {abbreviation}"


def duration_text(seconds: float) -> str:
    for unit, unit_s, decimals in _UNITS:
        if seconds >= 1.5 * unit_s:
            return f"{round(seconds / unit_s, decimals):g} {unit}"
    return f"{seconds:.0f} s"


def size_text(megabytes: float) -> str:
    if megabytes >= 1000:
        return f"{megabytes / 1000:.1f} GB"
    return f"{megabytes:.0f} MB"
