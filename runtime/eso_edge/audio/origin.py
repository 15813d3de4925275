"""Work out when a recording started, and on which recorder, from its metadata and its name."""

import os
import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timezone, tzinfo

from eso_edge.audio.name_times import TimePattern, time_in_name
from eso_edge.console import some_of
from eso_edge.times import CLOCK_PATTERN, DATE_PATTERN, OFFSET_PATTERN, datetime_from_match

_TIMESTAMP = re.compile(rf"{DATE_PATTERN}[T ]{CLOCK_PATTERN} ?(?P<zone>Z|{OFFSET_PATTERN})?")
_AUDIOMOTH_TIME = re.compile(
    rf"Recorded at {CLOCK_PATTERN} (?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{{4}}) "
    rf"\((?P<zone>UTC(?:{OFFSET_PATTERN})?)\)"
)
_AUDIOMOTH_SERIAL = re.compile(r"AudioMoth ([0-9A-F]{16})")
# The tags in which recorders state a start time, the most trusted first.
_RECORDER_TIMES = {
    "guano:Timestamp": _TIMESTAMP,
    "wamd:Timestamp": _TIMESTAMP,
    "vorbis:RECORDINGSTART": _TIMESTAMP,
    "ICMT": _AUDIOMOTH_TIME,
}
# An editor writes the time of its export here, so even a name is trusted more.
_LAST_RESORT_TIMES = {"bext:Timestamp": _TIMESTAMP}
_SERIAL_TAGS = ("guano:Serial", "wamd:Serial", "vorbis:SENSORUID")
_YEARS_OF_A_SET_CLOCK = range(1971, 2200)
_DATE_IN_FOLDER = re.compile(r"(?<![0-9A-Za-z])(?:19|20)\d\d(?:[-_./\\]?\d\d){1,2}(?!\d)")
# Frontier Labs' recorders put each new GPS position into the name.
_COORDINATE_IN_NAME = re.compile(r"\d\.\d+")


@dataclass(frozen=True, slots=True)
class ClockOptions:
    """What the user says about the recorders' clocks."""

    default_zone: tzinfo | None = None
    """The zone of the times that state none."""
    forced_zone: tzinfo | None = None
    """The zone of every time, whatever it states."""
    pattern: TimePattern | None = None


@dataclass(frozen=True, slots=True)
class Origin:
    """When and by what a recording was made, as far as that is known."""

    start_time: datetime | None = None
    """Without a zone where none is known."""
    recorder: str = ""
    """Its serial number."""
    rest_of_name: str = ""
    """If the name holds a time, what else it holds."""
    notice: str | None = None
    stated_time: datetime | None = None
    """The start time as the file itself gives it, before the user's zone is put on it."""


_NO_OPTIONS = ClockOptions()


def read_origin(name: str, tags: Mapping[str, str], options: ClockOptions = _NO_OPTIONS) -> Origin:
    """The most trusted time that a recording's tags and name give, or none."""
    named = options.pattern.read(name) if options.pattern else None
    named = named or time_in_name(name)
    readings = list(_readings(tags, _RECORDER_TIMES))
    if named:
        readings.append(named.time)
    readings += _readings(tags, _LAST_RESORT_TIMES)
    if not readings:
        return Origin(recorder=_serial(tags))

    start_time = readings[0]
    if start_time.year not in _YEARS_OF_A_SET_CLOCK:
        notice = f"its clock was never set ({start_time.year}), so it has no start time"
        return Origin(recorder=_serial(tags), notice=notice)
    # A less trusted source may know the zone of the same reading of the clock.
    for time in readings[1:]:
        if not start_time.tzinfo and abs(time.replace(tzinfo=None) - start_time).total_seconds() < 1:
            start_time = start_time.replace(tzinfo=time.tzinfo)
    origin = Origin(
        start_time=start_time,
        recorder=_serial(tags),
        rest_of_name=named.rest_of_name if named else "",
        stated_time=start_time,
    )
    return with_users_zone(origin, options)


def with_users_zone(origin: Origin, options: ClockOptions) -> Origin:
    """Put the clock's reading in the zone that the user gives, unless the file's own zone stands."""
    start_time = origin.start_time
    if start_time is None:
        return origin
    zone = options.forced_zone
    if zone is None and start_time.tzinfo is None:
        zone = options.default_zone
    if zone is None:
        return origin
    local_time = start_time.replace(tzinfo=zone)
    if local_time.utcoffset() == local_time.replace(fold=1).utcoffset():
        return replace(origin, start_time=local_time)
    notice = (
        f"{start_time:%H:%M} fell in a change of the clocks in {zone}, so its time has no zone; "
        "give a fixed zone such as UTC+1"
    )
    return replace(origin, start_time=start_time.replace(tzinfo=None), notice=notice)


def recorder_of(name: str, origin: Origin) -> Hashable:
    """What one recorder's files share: its serial number, or else their folder and name without dates."""
    if origin.recorder:
        return origin.recorder
    # Some recorders start a new folder every day.
    folder = _DATE_IN_FOLDER.sub("", os.path.dirname(os.path.abspath(name)))  # noqa: PTH100, PTH120 (no Path is made)
    return folder, _COORDINATE_IN_NAME.sub("", origin.rest_of_name)


def zone_of_unchanged_clock(reading: datetime | None, zone: tzinfo | None) -> tzinfo | None:
    """The offset from before the change, if this reading lies in the hour that the zone skips in spring."""
    if reading is None:
        return None
    before = reading.replace(tzinfo=zone).utcoffset()
    after = reading.replace(tzinfo=zone, fold=1).utcoffset()
    return None if before is None or after is None or before >= after else timezone(before)


class RecorderClocks:
    """The user's word on the clocks, corrected for the recorders that prove to have ignored summer time.

    A file that starts in the hour that spring skips shows that its recorder's clock did not change. All of
    that recorder's files then take the offset from before the change. `note` every file first.
    """

    def __init__(self, options: ClockOptions) -> None:
        self.options = options
        self._unchanged: dict[Hashable, ClockOptions] = {}
        self._proofs: list[str] = []

    def note(self, name: str, origin: Origin) -> None:
        """Take a file's origin, as `read_origin` gives it under these options."""
        zone = self.options.forced_zone or self.options.default_zone
        if zone is None or origin.start_time is None or origin.start_time.tzinfo:
            return
        fixed_zone = zone_of_unchanged_clock(origin.start_time, zone)
        recorder = recorder_of(name, origin)
        if fixed_zone is None or recorder in self._unchanged:
            return
        forced_zone = fixed_zone if self.options.forced_zone else None
        self._unchanged[recorder] = ClockOptions(default_zone=fixed_zone, forced_zone=forced_zone)
        self._proofs.append(f"{name} ({fixed_zone})")

    def notice(self) -> str | None:
        if not self._proofs:
            return None
        zone = self.options.forced_zone or self.options.default_zone
        return (
            f"a recorder that starts a file in the hour that {zone} skips has not changed its clock, "
            f"so all its files keep the offset from before: {some_of(self._proofs)}"
        )

    def corrected(self, name: str, origin: Origin) -> Origin:
        options = self._unchanged.get(recorder_of(name, origin)) if self._unchanged else None
        if options is None or origin.stated_time is None:
            return origin
        return with_users_zone(replace(origin, start_time=origin.stated_time, notice=None), options)


def _readings(tags: Mapping[str, str], patterns: Mapping[str, re.Pattern[str]]) -> Iterator[datetime]:
    for key, pattern in patterns.items():
        if key in tags and (match := pattern.search(tags[key])) and (time := datetime_from_match(match)):
            yield time


def _serial(tags: Mapping[str, str]) -> str:
    for key in _SERIAL_TAGS:
        if tags.get(key):
            return tags[key]
    for key in ("ICMT", "IART"):
        if key in tags and (match := _AUDIOMOTH_SERIAL.search(tags[key])):
            return match[1]
    return ""
