"""What the report says of each site."""

from dataclasses import dataclass
from enum import Enum

from eso_edge.spans import HOUR_MS
from eso_edge_survey.results import LabelResults, Survey
from eso_edge_survey.sites import Site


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
    days: int
    listened_ms: int
    fault_ms: int
    bouts: int
    confirmed: int
    rejected: int
    standing_bouts: int

    @property
    def bouts_per_hour(self) -> float | None:
        return self.standing_bouts * HOUR_MS / self.listened_ms if self.listened_ms else None


def site_rows(survey: Survey, results: LabelResults) -> list[SiteRow]:
    rows = []
    for place, totals in enumerate(results.counts.by_site.to_dict("records")):
        row = SiteRow(
            site=survey.sites[place],
            finding=_finding(results, place, is_confirmed=totals["confirmed"] > 0),
            days=totals["days"],
            listened_ms=totals["listened_ms"],
            fault_ms=totals["fault_ms"],
            bouts=totals["bouts"],
            confirmed=totals["confirmed"],
            rejected=totals["rejected"],
            standing_bouts=totals["standing"],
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
