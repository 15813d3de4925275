"""Read and write dates, times and time zones. No other module parses them."""

import re
import time
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone, tzinfo

DAY_S = 86_400

# Parts of patterns for `datetime_from_match`.
DATE_PATTERN = r"(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)"
CLOCK_PATTERN = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>\.\d+)?)?"
OFFSET_PATTERN = r"[+-]\d\d?(?::?\d\d)?"

_DATE = re.compile(DATE_PATTERN)
_DATE_AND_TIME = re.compile(
    rf"{DATE_PATTERN}(?:[T ]{CLOCK_PATTERN})? ?(?P<zone>Z|UTC|{OFFSET_PATTERN})?", re.IGNORECASE
)
_FIXED_ZONE = re.compile(
    r"(?:UTC|GMT|Z)?(?:(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?)?", re.IGNORECASE
)
_TIME_AGO = re.compile(r"(?P<count>\d{1,6}(?:\.\d+)?) ?(?P<unit>[smhd])")
_SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3600, "d": DAY_S}
# Any zone can show these years, on any system.
_PLAUSIBLE_YEARS = range(1901, 3000)


def iso_time(moment: datetime | None, zone: tzinfo | None = None) -> str:
    """A moment in ISO 8601, in `zone` or else in UTC. One whose own zone is unknown is written without any.

    >>> iso_time(parse_datetime("2026-03-01 05:30+08:00"))
    '2026-02-28T21:30:00Z'
    >>> iso_time(parse_datetime("2026-03-01 05:30Z"), parse_zone("UTC+8"))
    '2026-03-01T13:30:00+08:00'
    """
    if moment is None:
        return ""
    if moment.tzinfo:
        moment = moment.astimezone(zone or timezone.utc)
    precision = "milliseconds" if moment.microsecond >= 1000 else "seconds"
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")


def utc_text(utc: float) -> str:
    """Seconds since 1970 in ISO 8601, to the millisecond."""
    return iso_time(datetime.fromtimestamp(round(utc, 3), timezone.utc))


def parse_zone(text: str) -> tzinfo:
    """A zone such as `Australia/Brisbane`, `UTC`, `UTC+5:30` or `-0400`. Raises `ValueError`."""
    fixed = _FIXED_ZONE.fullmatch(text)
    if text and fixed:
        offset = timedelta(hours=int(fixed["hours"] or 0), minutes=int(fixed["minutes"] or 0))
        return timezone(-offset if fixed["sign"] == "-" else offset)

    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError  # Slow to import, and seldom needed.

    try:
        return ZoneInfo(text)
    except (ZoneInfoNotFoundError, OSError) as error:
        raise ValueError(text) from error


def datetime_from_match(match: re.Match[str]) -> datetime | None:
    """The moment that a pattern's named groups give, or None if the calendar has no such moment.

    `year`, `month` and `day` are required. `hour`, `minute`, `second`, `fraction` and `zone` are optional.
    """
    parts = match.groupdict()
    try:
        whole_seconds = datetime(
            year=int(parts["year"]),
            month=int(parts["month"]),
            day=int(parts["day"]),
            hour=int(parts.get("hour") or 0),
            minute=int(parts.get("minute") or 0),
            second=int(parts.get("second") or 0),
            tzinfo=parse_zone(parts["zone"]) if parts.get("zone") else None,
        )
        return whole_seconds + timedelta(seconds=float(parts.get("fraction") or 0))
    except (ValueError, OverflowError):
        return None


def parse_datetime(text: str) -> datetime | None:
    """A date, year first, with an optional time and zone. None if the text is anything else."""
    match = _DATE_AND_TIME.fullmatch(text.strip())
    return datetime_from_match(match) if match else None


def parse_day(text: str) -> date:
    """A day such as `2026-03-01`. Raises `ValueError`, with a message for the user."""
    match = _DATE.fullmatch(text.strip())
    midnight = datetime_from_match(match) if match else None
    if midnight is None or midnight.year not in _PLAUSIBLE_YEARS:
        raise ValueError(f"{text!r} is no day; write it as 2026-03-01")
    return midnight.date()


def parse_time(text: str, zone: tzinfo = timezone.utc) -> float:
    """Seconds since 1970, from a date, a date and time, or an age such as `24h`.

    A time that names no zone is in `zone`. Raises `ValueError`, with a message for the user.
    """
    if ago := _TIME_AGO.fullmatch(text.strip()):
        return time.time() - float(ago["count"]) * _SECONDS_PER_UNIT[ago["unit"]]
    if moment := parse_datetime(text):
        with suppress(OverflowError):
            return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
    raise ValueError(
        f"{text!r} is no time; write it as 2026-03-01, 2026-03-01T05:30+08:00, or 24h for a day ago"
    )
