"""Apply the rule for recordings to those that a data folder has: which one is this, and when was it made?

`audio/identity.py` has the checksum. The same samples are the same recording if they have the same start
time, or if the earlier file is gone. A recording's zone stays until the user gives another.
"""

import math
import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from eso_edge.audio.identity import SAME_START_TOLERANCE_S, holds_recording, start_times_differ
from eso_edge.audio.name_times import time_in_name
from eso_edge.errors import EsoEdgeError
from eso_edge.store.records import moment_of, timestamp_of
from eso_edge.times import parse_zone

RECORDING_COLUMNS = """
    number, id, place, name, checksum, rate_hz, frames, added_utc, timestamp, has_zone, clock_s, zone,
    zone_from, is_from_pattern"""

ZoneSource = Literal["file", "user", "forced"]
"""The file stated it, or the user gave it with --timezone, or with --force-timezone."""

_LARGEST_OFFSET = timedelta(hours=14)
_OFFSET_STEP = timedelta(minutes=15)


@dataclass(frozen=True, slots=True)
class RecordingClock:
    """What a recorder's clock read when a recording began, and the zone that it kept."""

    reading: datetime | None = None
    zone: tzinfo | None = None
    zone_from: ZoneSource = "file"
    is_from_pattern: bool = False
    """Whether the user gave a --time-pattern to read it from the name."""

    @property
    def start_time(self) -> datetime | None:
        """It has no zone if that is unknown, or if the reading falls in a change of the clocks."""
        if self.reading is None:
            return None
        moment = self.reading.replace(tzinfo=self.zone)
        return moment if moment.utcoffset() == moment.replace(fold=1).utcoffset() else self.reading

    def updated(self, newer: "RecordingClock") -> "RecordingClock":
        """What is known after another look at the recording. What `newer` does not say stays as it was."""
        keeps_reading = self.reading is not None and not start_times_differ(self.reading, newer.reading)
        keeps_zone = newer.zone is None or (self.zone_from == "forced" and newer.zone_from == "file")
        with_reading = self if keeps_reading else newer
        with_zone = self if keeps_zone else newer
        return replace(with_reading, zone=with_zone.zone, zone_from=with_zone.zone_from)

    def cells(self) -> dict[str, object]:
        """Its columns in the table `recordings`."""
        start_time = self.start_time
        return {
            "timestamp": timestamp_of(start_time),
            "has_zone": start_time is not None and start_time.tzinfo is not None,
            "clock_s": timestamp_of(self.reading),
            "zone": str(self.zone) if self.zone else None,
            "zone_from": self.zone_from,
            "is_from_pattern": self.is_from_pattern,
        }


@dataclass(frozen=True, slots=True)
class KnownRecording:
    """A recording as a data folder has it."""

    number: int
    id: str
    place: int
    path: Path
    checksum: str
    rate_hz: int
    frames: int
    start_time: datetime | None
    clock: RecordingClock | None
    """None where schema 2 stored only the `start_time`."""
    added_utc: float

    @classmethod
    def from_row(cls, cells: tuple[Any, ...], folder_of: Callable[[int], Path]) -> "KnownRecording":
        """`cells` are the `RECORDING_COLUMNS`, and `folder_of` gives a place's folder."""
        number, recording_id, place, name, checksum, rate_hz, frames, added_utc, *times = cells
        timestamp, has_zone, clock_s, zone_name, zone_from, is_from_pattern = times
        clock = None
        if zone_from is not None:
            clock = RecordingClock(
                moment_of(clock_s, has_zone=False), stored_zone(zone_name), zone_from, bool(is_from_pattern)
            )
        return cls(
            number=number,
            id=recording_id,
            place=place,
            path=folder_of(place) / os.fsdecode(name),
            checksum=checksum,
            rate_hz=rate_hz,
            frames=frames,
            start_time=clock.start_time if clock else moment_of(timestamp, has_zone),
            clock=clock,
            added_utc=added_utc,
        )

    def is_gone(self) -> bool:
        """Whether its file was deleted, moved, or overwritten with other audio."""
        return not holds_recording(self.path, self.checksum, self.frames)

    def known_clock(self, place_zone: tzinfo | None, stated_time: datetime | None = None) -> RecordingClock:
        """Its clock. For schema 2, the zone follows from the start time and the reading that gave it.

        `stated_time` is what the file says now, if it still has its name.
        """
        start_time = self.start_time
        if self.clock or start_time is None or start_time.tzinfo is None:
            return self.clock or RecordingClock(start_time)
        named = time_in_name(self.path.name)
        stated_time = stated_time or (named.time if named else None)
        zone = place_zone or timezone.utc
        if stated_time:
            offset = stated_time.replace(tzinfo=timezone.utc) - start_time
            offset = round(offset / _OFFSET_STEP) * _OFFSET_STEP
            if abs(offset) <= _LARGEST_OFFSET and start_time.astimezone(zone).utcoffset() != offset:
                zone = timezone(offset)
        local_time = start_time.astimezone(zone)
        zone_from: ZoneSource = "user"
        if stated_time and stated_time.tzinfo:
            zone_from = "file" if stated_time == start_time else "forced"
        return RecordingClock(local_time.replace(tzinfo=None), zone, zone_from)


class SameSamples:
    """The known recordings that have one checksum. There may be thousands, if they are all silence."""

    def __init__(self, recordings: Iterable[KnownRecording]) -> None:
        self._untaken: dict[int, KnownRecording] = {}
        self._by_path: dict[Path, KnownRecording] = {}
        self._by_second: dict[int | None, list[KnownRecording]] = defaultdict(list)
        for recording in recordings:
            self._untaken[recording.number] = recording
            self._by_path[recording.path] = recording
            if recording.start_time is None:
                self._by_second[None].append(recording)
            for second in _seconds_of(recording.start_time):
                self._by_second[second].append(recording)

    def take(
        self,
        path: Path,
        start_time: datetime | None,
        is_copy: Callable[[KnownRecording], bool] = lambda _known: True,
        is_gone: Callable[[], bool] = lambda: False,
    ) -> KnownRecording | None:
        """The recording that this file is, if it is one of them. No recording is given twice.

        `is_copy` has the last word on one that has this start time and another path. `is_gone` tells
        whether this file is the one that is gone.
        """

        def candidates() -> Iterator[KnownRecording]:
            if path in self._by_path:
                yield self._by_path[path]
            for known in self._starting_near(start_time):
                if not start_times_differ(known.start_time, start_time) and is_copy(known):
                    yield known
            while self._gone:
                yield self._gone.popleft()
            if self._untaken and is_gone():
                yield next(iter(self._untaken.values()))

        for known in candidates():
            if self._untaken.pop(known.number, None):
                return known
        return None

    def _starting_near(self, start_time: datetime | None) -> Iterator[KnownRecording]:
        if start_time is None:
            yield from self._untaken.values()
            return
        reach_s = math.ceil(SAME_START_TOLERANCE_S)
        for second in _seconds_of(start_time):
            for near in range(second - reach_s, second + reach_s + 1):
                yield from self._by_second.get(near, ())
        yield from self._by_second.get(None, ())

    @cached_property
    def _gone(self) -> deque[KnownRecording]:
        return deque(recording for recording in self._untaken.values() if recording.is_gone())


def stored_zone(name: str | None) -> tzinfo | None:
    if name is None:
        return None
    try:
        return parse_zone(name)
    except ValueError:
        raise EsoEdgeError(f"this computer does not know the time zone {name}; install tzdata") from None


def _seconds_of(start_time: datetime | None) -> set[int]:
    """The second of the moment, and that of the clock's reading."""
    if start_time is None:
        return set()
    forms = (
        start_time.replace(tzinfo=start_time.tzinfo or timezone.utc),
        start_time.replace(tzinfo=timezone.utc),
    )
    return {math.floor(form.timestamp()) for form in forms}
