"""The tables of counts with effort: by site, by site and day, and by site and hour."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eso_edge_survey.counts import PeriodCounts, count_by_hour
from eso_edge_survey.detection_rule import DetectionRule
from eso_edge_survey.intervals import SECOND_MS
from eso_edge_survey.local_time import day_from_number, iso_days, survey_days
from eso_edge_survey.placement import SiteRecord
from eso_edge_survey.table import Table, repeated


@dataclass(frozen=True, kw_only=True, eq=False)
class SiteCounts:
    """One site's counts for one label."""

    record: SiteRecord
    rule: DetectionRule
    day_start_hour: int
    hourly: PeriodCounts
    daily: PeriodCounts

    @classmethod
    def of(cls, record: SiteRecord, rule: DetectionRule, day_start_hour: int) -> "SiteCounts":
        hourly = count_by_hour(record, rule)
        daily = hourly.regrouped(survey_days(hourly.periods, day_start_hour))
        return cls(record=record, rule=rule, day_start_hour=day_start_hour, hourly=hourly, daily=daily)

    def by_day(self) -> Table:
        return self._table(self.daily, {"date": iso_days(self.daily.periods)})

    def by_hour(self) -> Table:
        hours = self.hourly.periods
        return self._table(
            self.hourly, {"date": iso_days(survey_days(hours, self.day_start_hour)), "hour": hours % 24}
        )

    def _table(self, counts: PeriodCounts, when: dict[str, NDArray[Any]]) -> Table:
        rows = len(counts.periods)
        return Table(
            {
                "site": repeated(self.record.site.name, rows),
                **when,
                "label": repeated(self.record.label, rows),
                "listened_s": counts.listened_ms / SECOND_MS,
                "bouts": counts.bouts,
                "confirmed": counts.confirmed,
                "rejected": counts.rejected,
                "detections": counts.detections,
                "undecided": counts.undecided,
                "verification": repeated(self.rule.name, rows),
            }
        )


def by_site(all_counts: Sequence[SiteCounts], public_ids: dict[str, str]) -> Table:
    """Each site's totals for each label. `public_ids` are the sites' IDs in the Darwin Core archive."""
    rows = [_totals(counts, public_ids) for counts in all_counts if len(counts.daily.periods)]
    columns = {}
    for name, first_cell in rows[0].items():
        cells = [row[name] for row in rows]
        columns[name] = np.array(cells, object) if isinstance(first_cell, str) else np.array(cells)
    return Table(columns)


def _totals(counts: SiteCounts, public_ids: dict[str, str]) -> dict[str, object]:
    record = counts.record
    daily = counts.daily
    return {
        "site": record.site.name,
        "label": record.label,
        "timezone": record.zone_name,
        "first_date": day_from_number(daily.periods[0]).isoformat(),
        "last_date": day_from_number(daily.periods[-1]).isoformat(),
        "days": np.count_nonzero(daily.listened_ms),
        "listened_s": daily.listened_ms.sum() / SECOND_MS,
        "fault_s": record.fault_ms / SECOND_MS,
        "bouts": daily.bouts.sum(),
        "confirmed": daily.confirmed.sum(),
        "rejected": daily.rejected.sum(),
        "detections": daily.detections.sum(),
        "undecided": daily.undecided.sum(),
        "verification": counts.rule.name,
        "public_id": public_ids[record.site.name],
    }
