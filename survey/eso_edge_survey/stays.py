"""A deployment as one source's clock saw it: which of its times belong there, and what they are in UTC."""

from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta, tzinfo

import numpy as np

from eso_edge_survey.bouts import Bouts
from eso_edge_survey.intervals import Integers, Intervals, to_ms
from eso_edge_survey.local_time import ZoneOffsets
from eso_edge_survey.options import SurveyOptions
from eso_edge_survey.sites.records import Deployment
from eso_edge_survey.sources import Heard, Spans

# Before this, a clock was never set. After the other, it is broken.
_FIRST_PLAUSIBLE_UTC = 31_536_000
_LAST_PLAUSIBLE_UTC = 7_258_118_400


@dataclass(frozen=True, kw_only=True)
class Stay:
    """Turns a source's own times into true ones, for one deployment."""

    deployment: Deployment
    site_zone: tzinfo
    clock_zone: tzinfo | None
    """None if the source's times are in UTC."""

    def deployed(self) -> Intervals:
        """The deployment's dates, in the source's own time."""
        deployment = self.deployment
        return self._own_time(deployment.start_utc(self.site_zone), deployment.end_utc(self.site_zone))

    def plausible(self) -> Intervals:
        return self._own_time(_FIRST_PLAUSIBLE_UTC, _LAST_PLAUSIBLE_UTC)

    def chosen_days(self, options: SurveyOptions) -> Intervals:
        day_start = time(options.day_start_hour)
        start_utc = -np.inf
        end_utc = np.inf
        if options.first_day:
            start_utc = datetime.combine(options.first_day, day_start, self.site_zone).timestamp()
        if options.last_day:
            next_day = options.last_day + timedelta(days=1)
            end_utc = datetime.combine(next_day, day_start, self.site_zone).timestamp()
        return self._own_time(start_utc, end_utc)

    def true_spans(self, spans: Spans, within: Intervals) -> tuple[Integers, Integers]:
        """The starts and ends in UTC of what lies `within` these times of the source's own."""
        starts_ms = [np.empty(0, np.int64)]
        ends_ms = [np.empty(0, np.int64)]
        for first_ms, last_ms in zip(within.starts_ms, within.ends_ms, strict=True):
            is_inside = (spans.starts_ms < last_ms) & (spans.ends_ms > first_ms)
            corrections_ms = self._corrections_ms(spans.recording_starts_ms[is_inside])
            starts_ms.append(np.maximum(spans.starts_ms[is_inside], first_ms) + corrections_ms)
            ends_ms.append(np.minimum(spans.ends_ms[is_inside], last_ms) + corrections_ms)
        return np.concatenate(starts_ms), np.concatenate(ends_ms)

    def true_bouts(self, heard: Heard, within: Intervals) -> Bouts:
        """In UTC, the bouts that start `within` these times of the source's own."""
        is_inside = within.contains(heard.bouts.starts_ms)
        bouts = heard.bouts.selected(is_inside)
        corrections_ms = self._corrections_ms(heard.bout_recording_starts_ms[is_inside])
        return replace(
            bouts, starts_ms=bouts.starts_ms + corrections_ms, ends_ms=bouts.ends_ms + corrections_ms
        )

    def _corrections_ms(self, recording_starts_ms: Integers) -> Integers:
        offset_ms = to_ms(self.deployment.clock_offset_s)
        if self.clock_zone is None or len(recording_starts_ms) == 0:
            return offset_ms
        wall_ms = recording_starts_ms + offset_ms
        offsets = ZoneOffsets.between(self.clock_zone, int(wall_ms.min()), int(wall_ms.max()))
        return offset_ms - offsets.at_wall_clock(wall_ms)

    def _own_time(self, start_utc: float, end_utc: float) -> Intervals:
        return Intervals.covering(to_ms(self._clock_reading(start_utc)), to_ms(self._clock_reading(end_utc)))

    def _clock_reading(self, utc: float) -> float:
        zone_offset = timedelta()
        if self.clock_zone and _FIRST_PLAUSIBLE_UTC <= utc <= _LAST_PLAUSIBLE_UTC:
            zone_offset = datetime.fromtimestamp(utc, self.clock_zone).utcoffset() or zone_offset
        return utc + zone_offset.total_seconds() - self.deployment.clock_offset_s
