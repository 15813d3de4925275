"""Divide each site's days into occasions, which are the columns of a detection history."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from eso_edge.local_time import day_number, survey_days
from eso_edge.spans import Integers
from eso_edge_survey.options import SurveyOptions
from eso_edge_survey.placement import Placement

NO_OCCASION = -1
# More than the number of any day, so that one number can stand for a site and a day.
_DAYS_PER_SITE = 1_000_000


@dataclass(frozen=True, eq=False)
class Occasions:
    """All labels share these."""

    first_days: Integers
    """Sites by occasions. A site that has fewer than others ends with `NO_OCCASION`."""

    @classmethod
    def by_calendar(cls, site_count: int, days: range, occasion_days: int) -> "Occasions":
        """All sites have the same. The first starts on the first of `days`, and the last may be short."""
        return cls(np.tile(np.array(days[::occasion_days], np.int64), (site_count, 1)))

    @classmethod
    def by_deployment(cls, placed: Placement, options: SurveyOptions) -> "Occasions":
        """Each deployment starts an occasion. A site's next one goes on without the time between."""
        deployed = _deployed_days(placed, options)
        rows = [
            [day for days in deployed.get(site.name, []) for day in days[:: options.occasion_days]]
            for site in placed.sites
        ]
        first_days = np.full((len(rows), max(map(len, rows))), NO_OCCASION, np.int64)
        for site_days, row in zip(first_days, rows, strict=True):
            site_days[: len(row)] = row
        return cls(first_days)

    @property
    def count(self) -> int:
        return int(self.first_days.shape[1])

    def sums(self, sites: Integers, days: Integers, values: Integers) -> Integers:
        """Add each value to the occasion of its site, which is given by its row, and its day."""
        cells = np.flatnonzero(self.first_days != NO_OCCASION)
        cell_starts = cells // self.count * _DAYS_PER_SITE + self.first_days.flat[cells]
        places = np.searchsorted(cell_starts, sites * _DAYS_PER_SITE + days, side="right") - 1
        sums = np.zeros(self.first_days.size, np.int64)
        np.add.at(sums, cells[places], values)
        return sums.reshape(self.first_days.shape)


def _deployed_days(placed: Placement, options: SurveyOptions) -> Mapping[str, list[range]]:
    """For each site, from each deployment's start to its last day with audio. Those that overlap are one."""
    ranges_by_site = defaultdict(list)
    for deployment, hours in placed.hours_with_audio.items():
        first_day, last_day = survey_days(np.array(hours), options.day_start_hour).tolist()
        if start := deployment.period.start:
            first_day = min(first_day, day_number(start.moment.date()))
        if options.first_day:
            first_day = max(first_day, day_number(options.first_day))
        ranges_by_site[deployment.site.name].append(range(first_day, last_day + 1))

    joined: dict[str, list[range]] = defaultdict(list)
    for site, ranges in ranges_by_site.items():
        for days in sorted(ranges, key=lambda each: each.start):
            if joined[site] and days.start < joined[site][-1].stop:
                earlier = joined[site].pop()
                days = range(earlier.start, max(earlier.stop, days.stop))
            joined[site].append(days)
    return joined
