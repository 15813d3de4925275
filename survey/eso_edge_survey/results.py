"""What a survey found: the tables, and all that the report and the Darwin Core archive are made from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from eso_edge.clocks import SiteZone
from eso_edge.spans import HOUR_MS, SECOND_MS
from eso_edge.store.records import ModelRecord
from eso_edge_survey.counts import BOUT_COUNTS, DetectionCounts, Occupancy
from eso_edge_survey.detections import Verification
from eso_edge_survey.options import SurveyOptions
from eso_edge_survey.placement import Effort
from eso_edge_survey.sites import Site
from eso_edge_survey.table import Table, iso_days

# A millisecond of effort still shows.
_HOUR_DECIMALS = 7


@dataclass(frozen=True, kw_only=True, eq=False)
class LabelResults:
    """All results for one label."""

    label: str
    verification: Verification
    models: list[ModelRecord]
    bouts: pd.DataFrame
    """Those that the tables count, each with its site, true time, verdict and flags."""
    repeated_bouts: int
    """How many more were found, but are the same calls."""
    effort: dict[str, Effort]
    """For the name of each site that has audio or bouts."""
    counts: DetectionCounts
    occupancy: Occupancy

    @property
    def is_verified(self) -> bool:
        return self.verification.has_verdicts


@dataclass(frozen=True, kw_only=True, eq=False)
class Survey:
    """A study's results. Each table is the same as the CSV file of its name."""

    options: SurveyOptions
    sites: list[Site]
    zones: dict[str, SiteZone]
    """For each site's name."""
    days: range
    """The numbers of the days from the first occasion's start to the last one's end."""
    labels: dict[str, LabelResults]
    left_out: Table
    notices: list[str]
    """What the command prints, such as the recorders that match no site."""

    @property
    def public_ids(self) -> dict[str, str]:
        """For each site's name, an ID that says nothing of where it is."""
        return {site.name: f"site-{number}" for number, site in enumerate(self.sites, 1)}

    @cached_property
    def by_site(self) -> Table:
        rows = self._stacked([each.counts.by_site.dropna().reset_index() for each in self.labels.values()])
        public_ids = self.public_ids
        rows = rows.assign(
            timezone=[self.zones[site].name for site in rows["site"]],
            first_date=iso_days(rows["first_day"]),
            last_date=iso_days(rows["last_day"]),
            fault_s=rows["fault_ms"] / SECOND_MS,
            public_id=[public_ids[site] for site in rows["site"]],
        )
        effort = ["timezone", "first_date", "last_date", "days", "listened_s", "fault_s"]
        return Table(rows[["site", "label", *effort, *BOUT_COUNTS, "verification", "public_id"]])

    @cached_property
    def by_site_day(self) -> Table:
        rows = self._stacked([each.counts.daily for each in self.labels.values()])
        rows["date"] = iso_days(rows["day"])
        return Table(rows[["site", "date", "label", "listened_s", *BOUT_COUNTS, "verification"]])

    @cached_property
    def by_site_hour(self) -> Table:
        rows = self._stacked([each.counts.hourly for each in self.labels.values()])
        rows["date"] = iso_days(rows["day"])
        rows["hour"] = rows["local_hour"] % 24
        return Table(rows[["site", "date", "hour", "label", "listened_s", *BOUT_COUNTS, "verification"]])

    @cached_property
    def history(self) -> dict[str, Table]:
        """For each label."""
        tables = {}
        for label, results in self.labels.items():
            occupancy = results.occupancy
            cells = np.select([occupancy.is_detected, occupancy.is_undetected], [1, 0], np.nan)
            tables[label] = self._by_occasion(pd.DataFrame(cells).astype("Int8"), occupancy)
        return tables

    @cached_property
    def effort_hours(self) -> dict[str, Table]:
        """For each label."""
        tables = {}
        for label, results in self.labels.items():
            hours = np.round(results.occupancy.listened_ms / HOUR_MS, _HOUR_DECIMALS)
            tables[label] = self._by_occasion(pd.DataFrame(hours), results.occupancy)
        return tables

    def _stacked(self, counts_by_label: list[pd.DataFrame]) -> pd.DataFrame:
        """Each label's counts under the last one's, with the columns that all tables of counts share."""
        parts = [
            counts.assign(label=results.label, verification=results.verification.name)
            for results, counts in zip(self.labels.values(), counts_by_label, strict=True)
            if not counts.empty
        ]
        rows = pd.concat(parts, ignore_index=True)
        rows["listened_s"] = rows["listened_ms"] / SECOND_MS
        return rows

    def _by_occasion(self, cells: pd.DataFrame, occupancy: Occupancy) -> Table:
        sites = pd.DataFrame({"site": [site.name for site in self.sites]})
        return Table(pd.concat([sites, cells.set_axis(list(iso_days(occupancy.first_days)), axis=1)], axis=1))
