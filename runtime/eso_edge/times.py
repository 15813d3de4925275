"""Read and write times and time zones."""

import re
import time
from collections.abc import Mapping
from datetime import datetime, timedelta, timezone, tzinfo

DAY_S = 86_400
OFFSET_PATTERN = r"(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?"

_AGO = re.compile(r"(\d{1,6}(?:\.\d+)?) ?([smhd])")
_UNIT_S = {"s": 1, "m": 60, "h": 3600, "d": DAY_S}
_DATE = re.compile(
    r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[T ](\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?)?"
    r" ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?",
    re.IGNORECASE,
)


def iso_time(moment: datetime | None) -> str:
    """ISO 8601: in UTC with a Z, or without a zone where it is unknown."""
    if moment is None:
        return ""
    if moment.tzinfo:
        moment = moment.astimezone(timezone.utc)
    text = moment.isoformat(timespec="milliseconds" if moment.microsecond >= 1000 else "seconds")
    return text.replace("+00:00", "Z")


def utc_text(utc: float) -> str:
    moment = datetime.fromtimestamp(round(utc, 3), timezone.utc)
    return iso_time(moment)


def zone_of_offset(parts: Mapping[str, str | None]) -> timezone:
    """The zone that the groups of `OFFSET_PATTERN` give."""
    offset = timedelta(hours=int(parts["hours"] or 0), minutes=int(parts["minutes"] or 0))
    return timezone(-offset if parts["sign"] == "-" else offset)


def parse_zone(text: str) -> tzinfo:
    """A zone such as `Australia/Brisbane`, `UTC` or `UTC+5:30`. Raises `ValueError`."""
    if text and (fixed := re.fullmatch(rf"(?:UTC|GMT|Z)?(?:{OFFSET_PATTERN})?", text, re.IGNORECASE)):
        return zone_of_offset(fixed.groupdict())
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return ZoneInfo(text)
    except (ZoneInfoNotFoundError, OSError) as error:
        raise ValueError(text) from error


def parse_time(text: str) -> float:
    """Seconds since 1970. A time that names no zone is in UTC. Raises `ValueError`."""
    if ago := _AGO.fullmatch(text.strip()):
        return time.time() - float(ago[1]) * _UNIT_S[ago[2]]
    try:
        if parts := _DATE.fullmatch(text.strip()):
            year, month, day, hour, minute = (int(part or 0) for part in parts.groups()[:5])
            moment = datetime(year, month, day, hour, minute, tzinfo=parse_zone(parts[7] or "Z"))
            return (moment + timedelta(seconds=float(parts[6] or 0))).timestamp()
    except (ValueError, OverflowError):
        pass
    raise ValueError(
        f"{text!r} is no time; write it as 2026-03-01, 2026-03-01T05:30+08:00, or 24h for a day ago"
    )
