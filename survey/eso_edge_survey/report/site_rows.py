"""What the report says of each site, for one label."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from eso_edge_survey.intervals import HOUR_MS
from eso_edge_survey.results import LabelResults, Survey
from eso_edge_survey.sites.records import Site


class Finding(Enum):
    """What a site's row of the detection history comes to."""

    CONFIRMED = "Confirmed"
    UNVERIFIED = "Unverified"
    UNDECIDED = "Needs review"
    UNDETECTED = "Not detected"
    NO_EFFORT = "Too little audio"


@dataclass(frozen=True, kw_only=True)
class SiteRow:
    """One site's totals."""

    site: Site
    finding: Finding
    days: int = 0
    listened_ms: int = 0
    fault_ms: int = 0
    bouts: int = 0
    confirmed: int = 0
    rejected: int = 0
    standing_bouts: int = 0

    @property
    def bouts_per_hour(self) -> float | None:
        return self.standing_bouts * HOUR_MS / self.listened_ms if self.listened_ms else None


def site_rows(survey: Survey, results: LabelResults) -> list[SiteRow]:
    counts_by_site = {counts.record.site: counts for counts in results.site_counts}
    rows = []
    for place, site in enumerate(survey.sites):
        counts = counts_by_site.get(site)
        if counts is None:
            rows.append(SiteRow(site=site, finding=Finding.NO_EFFORT))
            continue
        daily = counts.daily
        row = SiteRow(
            site=site,
            finding=_finding(results, place, is_confirmed=bool(daily.confirmed.any())),
            days=int(np.count_nonzero(daily.listened_ms)),
            listened_ms=int(daily.listened_ms.sum()),
            fault_ms=counts.record.fault_ms,
            bouts=int(daily.bouts.sum()),
            confirmed=int(daily.confirmed.sum()),
            rejected=int(daily.rejected.sum()),
            standing_bouts=int(daily.standing.sum()),
        )
        rows.append(row)
    return rows


def _finding(results: LabelResults, place: int, is_confirmed: bool) -> Finding:
    occupancy = results.occupancy
    if occupancy.is_detected[place].any():
        return Finding.CONFIRMED if is_confirmed else Finding.UNVERIFIED
    if occupancy.is_undecided[place].any():
        return Finding.UNDECIDED
    if occupancy.is_undetected[place].any():
        return Finding.UNDETECTED
    return Finding.NO_EFFORT
