"""Each site's time zone, and the true time of recordings that state none. `survey` and the pages share this.

A site's zone is the one that the user gives, or else the one that its data folders have. A clock that
states no zone is taken to follow its site's, unless its recordings prove that it ignored summer time.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache
from itertools import pairwise

import numpy as np

from eso_edge.local_time import ZoneOffsets
from eso_edge.spans import SECOND_MS, Integers, SpanSet, to_ms
from eso_edge.store.records import Place, StudyBout, StudyEffort
from eso_edge.store.study import Study
from eso_edge.times import parse_zone

UNKNOWN_ZONE = timezone(timedelta(0), "clock")
"""Shows times that are stored without a zone as the recorder's clock gave them."""

# Before this, a clock was never set. After the other, it is broken.
_FIRST_PLAUSIBLE_UTC = 31_536_000
_LAST_PLAUSIBLE_UTC = 7_258_118_400


@dataclass(frozen=True)
class SiteZone:
    """The zone of a site's days and hours."""

    zone: tzinfo
    has_true_times: bool = True
    """False if a clock's zone is unknown. Its readings then stand as if they were in UTC."""

    @property
    def name(self) -> str:
        return str(self.zone) if self.has_true_times else "recorder's clock"


def stored_zones(study: Study, places: Iterable[Place]) -> dict[Place, tzinfo | None]:
    """The local zone of each place, if its data folder knows it."""
    zone_name_of = cache(study.timezone_name)
    zones = {}
    for place in places:
        # Recorders are set to UTC all over the world, so that says nothing of the local zone.
        own_name = None if place.timezone_name == "UTC" else place.timezone_name
        name = zone_name_of(place.data_folder) or own_name
        zones[place] = parse_zone(name) if name else None
    return zones


def known_zone(given: tzinfo | None, stored: Iterable[tzinfo | None]) -> tzinfo | None:
    """A site's zone: the one that was given, or else the only one that is stored for its places."""
    distinct = set(stored) - {None}
    return given or (distinct.pop() if len(distinct) == 1 else None)


@dataclass(frozen=True, kw_only=True)
class Clock:
    """A recorder's clock during one deployment. Its readings are counted from 1970, as if they were UTC."""

    offset_s: float
    """Added to its readings to make them right."""
    zone: tzinfo | None
    """None if its times are stored in UTC."""

    def readings_between(self, start_utc: float, end_utc: float) -> SpanSet:
        """What it showed between these true times, in milliseconds."""
        return SpanSet.covering(to_ms(self._reading_s(start_utc)), to_ms(self._reading_s(end_utc)))

    def plausible_readings(self) -> SpanSet:
        return self.readings_between(_FIRST_PLAUSIBLE_UTC, _LAST_PLAUSIBLE_UTC)

    def corrections_ms(self, recording_starts_ms: Integers) -> Integers:
        """What to add to the times in each recording to have UTC.

        A clock is read once for a recording, so the zone's offset at that moment holds throughout it.
        """
        offset_ms = to_ms(self.offset_s)
        if self.zone is None or len(recording_starts_ms) == 0:
            return offset_ms
        wall_ms = recording_starts_ms + offset_ms
        return offset_ms - ZoneOffsets.around(self.zone, wall_ms).at_wall_clock(wall_ms)

    def _reading_s(self, utc: float) -> float:
        zone_offset = timedelta()
        if self.zone and _FIRST_PLAUSIBLE_UTC <= utc <= _LAST_PLAUSIBLE_UTC:
            zone_offset = datetime.fromtimestamp(utc, self.zone).utcoffset() or zone_offset
        return utc + zone_offset.total_seconds() - self.offset_s


def zone_that_stayed(zone: tzinfo, starts_ms: Integers, ends_ms: Integers) -> timezone | None:
    """The fixed zone of a clock whose recordings prove that it did not go forward with `zone`, or None.

    The times are the clock's reading at the start of each recording, and that plus its length.
    """
    offsets = ZoneOffsets.around(zone, starts_ms)
    for change_ms, (before_ms, after_ms) in zip(
        offsets.changes_ms, pairwise(offsets.offsets_ms), strict=True
    ):
        skipped_ms = after_ms - before_ms
        if skipped_ms <= 0:
            continue
        first_skipped_ms = change_ms + before_ms
        is_later = starts_ms >= first_skipped_ms
        starts_in_skipped_hour = np.any(starts_ms[is_later] < first_skipped_ms + skipped_ms)
        # After a recording that runs through that hour, a clock that went forward shows an hour's gap.
        last_end_ms = ends_ms[~is_later].max(initial=first_skipped_ms)
        goes_on_without_gap = np.any(abs(starts_ms[is_later] - last_end_ms) < skipped_ms / 2)
        if starts_in_skipped_hour or goes_on_without_gap:
            return timezone(timedelta(milliseconds=int(before_ms)))
    return None


class StudyClocks:
    """The times of a study's rows, as `survey` has them without a sites table.

    `given` is the user's zone for all sites. With a `site`, only the recordings of that one count.

        clocks = StudyClocks(study)
        local_times = [clocks.local_time(bout) for bout in study.bouts()]
    """

    def __init__(self, study: Study, given: tzinfo | None = None, site: str | None = None) -> None:
        self._given = given
        places = [place for place in study.archive_places() if site in (None, place.site)]
        zones_by_site = defaultdict(list)
        for place, zone in stored_zones(study, places).items():
            zones_by_site[place.site].append(zone)
        self._zones = {name: known_zone(given, zones) for name, zones in zones_by_site.items()}

        readings_by_clock = defaultdict(list)
        for number, place, reading_s, duration_s in study.clock_readings():
            if place.site in self._zones:
                clock_key = (place.recorder or place.site, self._zones[place.site])
                readings_by_clock[clock_key].append((number, reading_s, duration_s))

        commonest = Counter(filter(None, self._zones.values())).most_common(1)
        self.zone = given or (commonest[0][0] if commonest else None)
        """In which to show all sites together. None if no site's is known, and all times are in UTC."""
        if self.zone is None and readings_by_clock:
            self.zone = UNKNOWN_ZONE

        self.shifts_s: dict[int, float] = {}
        """What to add to each recording without a zone to have UTC. An unknown zone is taken for `zone`."""
        for (_name, zone), readings in readings_by_clock.items():
            if self.zone is not None and self.zone is not UNKNOWN_ZONE:
                self.shifts_s |= _shifts_s(readings, zone or self.zone)

    def zone_of(self, row: StudyBout | StudyEffort) -> tzinfo | None:
        """That of its site. If there is none, it is `UNKNOWN_ZONE` for a clock's reading, and else None."""
        place = row.place
        if place.archive is None:
            return self._given or (parse_zone(place.timezone_name) if place.timezone_name else None)
        return self._zones.get(place.site) or (None if row.has_zone else UNKNOWN_ZONE)

    def shifted_utc(self, row: StudyBout | StudyEffort) -> float:
        """The time by which the row stands among the others. It must have a timestamp."""
        assert row.timestamp is not None
        if row.has_zone or row.recording is None:
            return row.timestamp
        return row.timestamp + self.shifts_s.get(row.recording, 0)

    def local_time(self, row: StudyBout | StudyEffort) -> datetime | None:
        """Its start in its site's zone, or else in UTC. None if its recording has no time."""
        if row.timestamp is None:
            return None
        zone = self.zone_of(row)
        timestamp = row.timestamp if zone is UNKNOWN_ZONE else self.shifted_utc(row)
        return datetime.fromtimestamp(timestamp, zone or timezone.utc)


def _shifts_s(readings: list[tuple[int, float, float]], zone: tzinfo) -> dict[int, float]:
    """For the recordings of one clock, each given by its number, its reading and its seconds."""
    numbers, starts_s, durations_s = zip(*readings, strict=True)
    starts_ms = to_ms(starts_s)
    zone = zone_that_stayed(zone, starts_ms, starts_ms + to_ms(durations_s)) or zone
    corrections_ms = Clock(offset_s=0, zone=zone).corrections_ms(starts_ms)
    return dict(zip(numbers, (corrections_ms / SECOND_MS).tolist(), strict=True))
