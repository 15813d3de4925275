"""When a recording started, and on which recorder: from GUANO, AudioMoth's comment or its name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import PurePath

from eso_edge.times import parse_zone

OFFSET_PATTERN = r"(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?"

_FRACTION = r"(?P<fraction>\.\d+)?"
_CLOCK = rf"(?P<hour>\d\d?):(?P<minute>\d\d):(?P<second>\d\d){_FRACTION}"
_GUANO = re.compile(
    rf"^[ \t]*Timestamp[ \t]*:[ \t]*(?P<year>\d{{4}})-(?P<month>\d\d)-(?P<day>\d\d)[T ]"
    rf"{_CLOCK} ?(?:(?P<utc>Z)|{OFFSET_PATTERN})?",
    re.MULTILINE,
)
_AUDIOMOTH = re.compile(
    rf"Recorded at {_CLOCK} (?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{{4}}) "
    rf"\((?P<utc>UTC)(?:{OFFSET_PATTERN})?\)"
)
_NAME = re.compile(
    r"(?<!\d)(?P<year>(?:19|20)\d\d)[-_]?(?P<month>[01]\d)[-_]?(?P<day>[0-3]\d)[-_T $]?"
    r"(?P<hour>[0-2]\d)[-_:.]?(?P<minute>[0-5]\d)[-_:.]?(?P<second>[0-5]\d)(?!\d)"
    # Only ISO's own form states an offset with a minus: elsewhere that is a counter or an end time.
    r"(?:(?P<utc>Z\b|Z_|[-_]?UTC(?![+-]?\d))|(?P<sign>\+|(?<=T\d{6})-)(?P<hours>[01]\d):?(?P<minutes>00|30|45)(?!\d))?"
)
# Early AudioMoths named a file by its Unix time: from 2016 on, or just past 1970 if never set.
_HEXADECIMAL_NAME = re.compile(r"(?:5[7-9A-F]|6[0-9A-F]|00)[0-9A-F]{6}", re.IGNORECASE)
_SERIAL = re.compile(r"^[ \t]*Serial[ \t]*:[ \t]*(\S.*?)\s*$", re.MULTILINE)
_AUDIOMOTH_ID = re.compile(r"AudioMoth ([0-9A-F]{16})")
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


@dataclass(frozen=True, slots=True)
class Origin:
    start_time: datetime | None
    """Without a zone where none is known."""
    recorder: str
    notice: str | None = None


def read_origin(name: str, tags: Mapping[str, str], zone: tzinfo | None = None) -> Origin:
    """`zone` applies only to a time that states none."""
    guano, comment = tags.get("guan", ""), tags.get("ICMT", "")
    named = _SERIAL.search(guano) or _AUDIOMOTH_ID.search(f"{comment} {tags.get('IART', '')}")
    recorder = named[1] if named else ""
    stem = PurePath(name).stem
    matches = (_GUANO.search(guano), _AUDIOMOTH.search(comment), _NAME.search(stem))
    times = [time for match in matches if match and (time := _time(match.groupdict()))]
    if _HEXADECIMAL_NAME.fullmatch(stem):
        times.append(_EPOCH + timedelta(seconds=int(stem, 16)))
    if not times:
        return Origin(None, recorder)
    # A lesser source may know the zone of the same clock reading.
    start = next((time for time in times if time.tzinfo and time.replace(tzinfo=None) == times[0]), times[0])
    if not 1970 < start.year < 2200:
        return Origin(None, recorder, f"its clock was never set ({start.year}), so it has no start time")
    if start.tzinfo or zone is None:
        return Origin(start, recorder)
    local = start.replace(tzinfo=zone)
    if local.utcoffset() != local.replace(fold=1).utcoffset():
        cause = f"{start:%H:%M} fell in a change of the clocks in {zone}, so its time has no zone"
        return Origin(start, recorder, f"{cause}; give a fixed --timezone such as UTC+1")
    return Origin(local, recorder)


def _time(parts: Mapping[str, str]) -> datetime | None:
    year, month, day, hour, minute, second = (
        int(parts[name]) for name in ("year", "month", "day", "hour", "minute", "second")
    )
    try:
        offset = f"{parts['sign'] or '+'}{parts['hours'] or 0}:{parts['minutes'] or '00'}"
        zone = parse_zone(offset) if parts["utc"] or parts["sign"] else None
        return datetime(year, month, day, hour, minute, second, tzinfo=zone) + timedelta(
            seconds=float(parts.get("fraction") or 0)
        )
    except (ValueError, OverflowError):
        return None
