"""Local hours and days for whole arrays of times, across changes of summer time.

A local hour is numbered by the clock on the wall, from midnight on 1 January 1970. So the hour that summer
time skips has no time in it, and the one that it repeats has two hours.
"""

from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from functools import cache
from itertools import pairwise

import numpy as np

from eso_edge.spans import DAY_MS, HOUR_MS, SECOND_MS, Integers
from eso_edge.times import DAY_S

_FIRST_DAY = date(1970, 1, 1)
# Zones are probed in blocks of days, so that sites can share the answers.
_BLOCK_DAYS = 64
_MARGIN_MS = 2 * DAY_MS


def day_number(day: date) -> int:
    return (day - _FIRST_DAY).days


def day_from_number(number: int) -> date:
    return _FIRST_DAY + timedelta(days=int(number))


def survey_days(local_hours: Integers, day_start_hour: int) -> Integers:
    """The number of the day to which each hour belongs. A day is named by the date on which it starts."""
    return (local_hours - day_start_hour) // 24


@dataclass(frozen=True, eq=False)
class ZoneOffsets:
    """A zone's offsets from UTC over some period: `offsets_ms[n]` holds until `changes_ms[n]`."""

    changes_ms: Integers
    offsets_ms: Integers

    @classmethod
    def between(cls, zone: tzinfo, first_ms: int, last_ms: int) -> "ZoneOffsets":
        first_block = (first_ms - _MARGIN_MS) // (_BLOCK_DAYS * DAY_MS)
        last_block = (last_ms + _MARGIN_MS) // (_BLOCK_DAYS * DAY_MS)
        changes_s = [each for block in range(first_block, last_block + 1) for each in _changes_s(zone, block)]
        offsets_s = [_offset_s(zone, utc) for utc in (first_block * _BLOCK_DAYS * DAY_S, *changes_s)]
        return cls(np.array(changes_s, np.int64) * SECOND_MS, np.array(offsets_s, np.int64) * SECOND_MS)

    @classmethod
    def around(cls, zone: tzinfo, times_ms: Integers) -> "ZoneOffsets":
        """Over the period in which these times lie."""
        if len(times_ms) == 0:
            return cls.between(zone, 0, 0)
        return cls.between(zone, int(times_ms.min()), int(times_ms.max()))

    def changes_on_the_wall(self, first_ms: int, last_ms: int) -> bool:
        """Whether the clocks change between these two of their readings."""
        readings_ms = self.changes_ms + self.offsets_ms[:-1]
        return bool(np.any((readings_ms > first_ms) & (readings_ms < last_ms)))

    def at(self, utc_ms: Integers) -> Integers:
        return self.offsets_ms[np.searchsorted(self.changes_ms, utc_ms, side="right")]

    def at_wall_clock(self, wall_ms: Integers) -> Integers:
        """The offset while the clock shows these times. In a skipped or repeated hour, the earlier one."""
        larger_offsets_ms = np.maximum(self.offsets_ms[:-1], self.offsets_ms[1:])
        return self.offsets_ms[np.searchsorted(self.changes_ms + larger_offsets_ms, wall_ms, side="right")]

    def local_hours(self, utc_ms: Integers) -> Integers:
        return (utc_ms + self.at(utc_ms)) // HOUR_MS

    def hour_edges_ms(self, first_ms: int, last_ms: int) -> Integers:
        """`first_ms`, `last_ms`, and each moment between at which an hour begins or the clocks change."""
        changes_ms = self.changes_ms[(self.changes_ms > first_ms) & (self.changes_ms < last_ms)]
        limits_ms = np.concatenate([[first_ms], changes_ms, [last_ms]])
        edges_ms = [limits_ms]
        for (start_ms, end_ms), offset_ms in zip(pairwise(limits_ms), self.at(limits_ms), strict=False):
            to_next_hour_ms = -(start_ms + offset_ms) % HOUR_MS
            edges_ms.append(np.arange(start_ms + to_next_hour_ms, end_ms, HOUR_MS))
        return np.unique(np.concatenate(edges_ms))


def _offset_s(zone: tzinfo, utc: int) -> int:
    # Windows has no times before 1970, when no recorder listened either.
    offset = datetime.fromtimestamp(max(utc, DAY_S), zone).utcoffset() or timedelta()
    return int(offset.total_seconds())


@cache
def _changes_s(zone: tzinfo, block: int) -> tuple[int, ...]:
    """The seconds at which the zone's offset changes. It never does so twice in a day."""
    changes_s = []
    for day in range(block * _BLOCK_DAYS, (block + 1) * _BLOCK_DAYS):
        before = day * DAY_S
        after = before + DAY_S
        old_offset_s = _offset_s(zone, before)
        if _offset_s(zone, after) == old_offset_s:
            continue
        while after - before > 1:
            middle = (before + after) // 2
            if _offset_s(zone, middle) == old_offset_s:
                before = middle
            else:
                after = middle
        changes_s.append(after)
    return tuple(changes_s)
