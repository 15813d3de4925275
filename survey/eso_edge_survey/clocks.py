"""Each site's time zone, and what a recorder's clock showed at each true time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from itertools import pairwise

import numpy as np

from eso_edge.console import some_of
from eso_edge.spans import Integers, SpanSet, to_ms
from eso_edge_survey.local_time import ZoneOffsets
from eso_edge_survey.reading import Source, Timing
from eso_edge_survey.sites import Deployment, Site

# Before this, a clock was never set. After the other, it is broken.
_FIRST_PLAUSIBLE_UTC = 31_536_000
_LAST_PLAUSIBLE_UTC = 7_258_118_400
_HOW_TO_GIVE_A_ZONE = "give `timezone` in the sites table, or --timezone"


@dataclass(frozen=True)
class SiteZone:
    """The zone of a site's days and hours."""

    zone: tzinfo
    has_true_times: bool = True
    """False if a clock's zone is unknown. Its readings then stand as if they were in UTC."""

    @property
    def name(self) -> str:
        return str(self.zone) if self.has_true_times else "recorder's clock"


def choose_zones(
    sites: Sequence[Site], deployments_by_source: dict[Source, list[Deployment]], default: tzinfo | None
) -> tuple[dict[str, SiteZone], list[str]]:
    """The zone for each site's name, and notices on the sites for which none is known.

    The sites table comes first, then `default`, and then the one zone that the site's data folders have.
    """
    pairs_by_site = defaultdict(list)
    for source, deployments in deployments_by_source.items():
        for deployment in deployments:
            pairs_by_site[deployment.site.name].append((source, deployment))

    zones = {}
    in_utc = []
    on_their_clocks = []
    for site in sites:
        pairs = pairs_by_site[site.name]
        stored_zones = {source.zone for source, _ in pairs if source.zone}
        stored_zone = stored_zones.pop() if len(stored_zones) == 1 else None
        if zone := site.zone or default or stored_zone:
            zones[site.name] = SiteZone(zone)
            continue
        timings = {Timing.UTC if row.clock_zone else source.timing for source, row in pairs}
        if Timing.UTC in timings:
            in_utc.append(site.name)
        if Timing.WALL_CLOCK in timings:
            on_their_clocks.append(site.name)
        zones[site.name] = SiteZone(timezone.utc, has_true_times=Timing.WALL_CLOCK not in timings)

    notices = []
    if names := some_of(sorted(in_utc)):
        notices.append(
            f"no time zone is known for {names}, so days and hours are in UTC; {_HOW_TO_GIVE_A_ZONE}"
        )
    if names := some_of(sorted(on_their_clocks)):
        notices.append(
            f"no time zone is known for {names}, so days and hours are those of the recorders' clocks, "
            f"and there is no sunrise or sunset; {_HOW_TO_GIVE_A_ZONE}"
        )
    return zones, notices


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
