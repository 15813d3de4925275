"""A label's detection history, and the effort that goes with it: sites in rows, occasions in columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eso_edge_survey.count_tables import SiteCounts
from eso_edge_survey.intervals import HOUR_MS, Integers, to_ms
from eso_edge_survey.local_time import iso_days
from eso_edge_survey.options import SurveyOptions
from eso_edge_survey.table import Table

Flags = NDArray[np.bool_]

# A millisecond of effort still shows.
_HOUR_DECIMALS = 7


@dataclass(frozen=True, kw_only=True, eq=False)
class Occupancy:
    """Matrices of sites by occasions. No cell has two of the flags, and one with none had no effort."""

    site_names: list[str]
    first_days: Integers
    listened_ms: Integers
    is_detected: Flags
    is_undetected: Flags
    is_undecided: Flags
    """It has bouts that wait for a verdict, and no detection."""
    is_too_short: Flags
    """It has some effort, but less than the minimum."""

    @property
    def sites_with_detection(self) -> int:
        return int(self.is_detected.any(axis=1).sum())

    @property
    def sites_with_effort(self) -> int:
        return int(self.listened_ms.any(axis=1).sum())

    def history(self) -> Table:
        cells = np.full(self.listened_ms.shape, None, object)
        cells[self.is_detected] = 1
        cells[self.is_undetected] = 0
        return self._table(cells)

    def effort_hours(self) -> Table:
        return self._table(np.round(self.listened_ms / HOUR_MS, _HOUR_DECIMALS))

    def _table(self, cells: NDArray[Any]) -> Table:
        occasions = dict(zip(iso_days(self.first_days), cells.T, strict=True))
        return Table({"site": np.array(self.site_names, object), **occasions})


def find_occupancy(
    label_counts: Sequence[SiteCounts], site_names: list[str], days: range, options: SurveyOptions
) -> Occupancy:
    """The first occasion starts on the first of `days`, and the last one may be short."""
    first_days = np.arange(days.start, days.stop, options.occasion_days)
    shape = (len(site_names), len(first_days))
    listened_ms = np.zeros(shape, np.int64)
    has_detection = np.zeros(shape, bool)
    has_undecided = np.zeros(shape, bool)
    rows = {name: row for row, name in enumerate(site_names)}
    for counts in label_counts:
        occasions = counts.daily.regrouped((counts.daily.periods - days.start) // options.occasion_days)
        cells = (rows[counts.record.site.name], occasions.periods)
        listened_ms[cells] = occasions.listened_ms
        has_detection[cells] = occasions.detections > 0
        has_undecided[cells] = occasions.undecided > 0

    # A short occasion is dropped even if it has a detection. Keeping only those would inflate detectability.
    has_enough = (listened_ms > 0) & (listened_ms >= to_ms(options.min_effort_minutes * 60))
    return Occupancy(
        site_names=site_names,
        first_days=first_days,
        listened_ms=listened_ms,
        is_detected=has_enough & has_detection,
        is_undetected=has_enough & ~has_detection & ~has_undecided,
        is_undecided=has_enough & ~has_detection & has_undecided,
        is_too_short=(listened_ms > 0) & ~has_enough,
    )
