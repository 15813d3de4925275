"""What a survey found: the tables, and all that the report and the Darwin Core archive are made from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eso_edge.clocks import SiteZone
from eso_edge.core.settings import Flags
from eso_edge.review.missed_calls import MissedCalls
from eso_edge.spans import HOUR_MS, SECOND_MS, Integers
from eso_edge.store.records import ModelRecord
from eso_edge_survey.call_rates import RATE_COLUMNS
from eso_edge_survey.counts import BOUT_COUNTS, DetectionCounts, Occupancy
from eso_edge_survey.detections import Verification
from eso_edge_survey.occasions import NO_OCCASION, Occasions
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
    call_rates: pd.DataFrame | None
    """None unless all its models give single calls."""
    missed_calls: MissedCalls | None

    @property
    def is_verified(self) -> bool:
        return self.verification.has_verdicts

    @property
    def doubt_about_absences(self) -> str | None:
        """Why a 0 in the history may say more of the model than of the species."""
        if self.bouts.empty:
            return "the model found no bout at all, so it may be unable to detect the species"
        if any(model.facts.is_unchecked for model in self.models):
            return "the model had too few examples to be tested, so it may miss most calls"
        return None


@dataclass(frozen=True, kw_only=True, eq=False)
class Survey:
    """A study's results. Each table is the same as the CSV file of its name."""

    options: SurveyOptions
    sites: list[Site]
    zones: dict[str, SiteZone]
    """For each site's name."""
    days: range
    """The numbers of the study's days, from its first to its last."""
    occasions: Occasions
    labels: dict[str, LabelResults]
    site_covariates: Table
    left_out: Table
    notices: list[str]
    """What the command prints, such as the recorders that match no site."""

    @property
    def public_ids(self) -> dict[str, str]:
        """For each site's name, an ID that says nothing of where it is."""
        return {site.name: f"site-{number}" for number, site in enumerate(self.sites, 1)}

    @cached_property
    def by_site(self) -> Table:
        rows = self._stacked([each.counts.by_site.reset_index() for each in self.labels.values()])
        public_ids = self.public_ids
        rows = rows.assign(
            timezone=[self.zones[site].name for site in rows["site"]],
            first_date=iso_days(rows["first_day"]),
            last_date=iso_days(rows["last_day"]),
            fault_s=rows["fault_ms"] / SECOND_MS,
            public_id=[public_ids[site] for site in rows["site"]],
        )
        # Without audio, the number of bouts is unknown and not 0.
        rows[BOUT_COUNTS] = rows[BOUT_COUNTS].astype("Int64").mask(rows["first_day"].isna(), axis=0)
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
        return {
            label: self._matrix(each.occupancy.is_detected.astype(np.int64), each.occupancy.is_known, each)
            for label, each in self.labels.items()
        }

    @cached_property
    def counts(self) -> dict[str, Table]:
        """For each label, its detections in each cell of the history."""
        return {
            label: self._matrix(each.occupancy.detections, each.occupancy.is_fully_counted, each)
            for label, each in self.labels.items()
        }

    @cached_property
    def call_counts(self) -> dict[str, Table]:
        """For each label whose models give single calls, those of its detections."""
        return {
            label: self._matrix(
                results.counts.matrix("detected_calls", self.occasions),
                results.occupancy.is_fully_counted,
                results,
            )
            for label, results in self.labels.items()
            if results.call_rates is not None
        }

    @cached_property
    def effort_hours(self) -> dict[str, Table]:
        """For each label."""
        return {
            label: Table(self._by_occasion(_hours(results.occupancy.listened_ms)))
            for label, results in self.labels.items()
        }

    @cached_property
    def occasion_dates(self) -> Table:
        first_days = self.occasions.first_days
        dates = iso_days(np.where(first_days == NO_OCCASION, np.nan, first_days).ravel())
        return Table(self._by_occasion(np.asarray(dates, object).reshape(first_days.shape)))

    @cached_property
    def long_history(self) -> Table:
        """A row for each label, site and occasion that has effort."""
        site_type = pd.CategoricalDtype([site.name for site in self.sites])
        parts = []
        for results in self.labels.values():
            occupancy = results.occupancy
            cells = np.nonzero(occupancy.listened_ms)
            is_known = occupancy.is_known[cells]
            is_counted = occupancy.is_fully_counted[cells]
            calls = results.counts.matrix("detected_calls", self.occasions)[cells]
            columns = {
                "site": pd.Series(site_type.categories[cells[0]], dtype=site_type),
                "occasion": cells[1] + 1,
                "day": self.occasions.first_days[cells],
                "listened_ms": occupancy.listened_ms[cells],
                "detected": _or_missing(occupancy.is_detected[cells].astype(np.int64), is_known),
                "detections": _or_missing(occupancy.detections[cells], is_counted),
                "undecided": occupancy.undecided[cells],
                "calls": _or_missing(calls, is_counted & (results.call_rates is not None)),
            }
            parts.append(pd.DataFrame(columns))
        rows = self._stacked(parts)
        rows = rows.assign(date=iso_days(rows["day"]), effort_hours=_hours(rows["listened_ms"].to_numpy()))
        counts = ["detected", "detections", "undecided", "calls"]
        return Table(rows[["site", "label", "occasion", "date", "effort_hours", *counts, "verification"]])

    @cached_property
    def sites_by_species(self) -> Table:
        """The detections in each site's history. It has `NA` where it cannot tell that there are none."""
        columns: dict[str, Any] = {"site": [site.name for site in self.sites]}
        unverified = set()
        for label, results in self.labels.items():
            occupancy = results.occupancy
            detections = (occupancy.detections * occupancy.is_detected).sum(axis=1)
            is_none = occupancy.is_undetected.any(axis=1) & ~occupancy.is_undecided.any(axis=1)
            heading = "site (label)" if label == "site" else label
            columns[heading] = _or_missing(detections, (detections > 0) | is_none)
            if not results.is_verified:
                unverified.add(heading)
        return Table(pd.DataFrame(columns), frozenset(unverified))

    @cached_property
    def call_rates(self) -> Table:
        """It has rows only for the labels whose models give single calls."""
        columns = ["site", "label", "listened_s", *RATE_COLUMNS, "verification"]
        parts = [pd.DataFrame(each.call_rates) for each in self.labels.values()]
        if all(part.empty for part in parts):
            return Table(pd.DataFrame(columns=columns))
        return Table(self._stacked(parts)[columns])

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

    def _matrix(self, cells: Integers, is_known: Flags, results: LabelResults) -> Table:
        """A table of sites by occasions, with `NA` in the cells that are not known."""
        columns = [
            _or_missing(column, is_there) for column, is_there in zip(cells.T, is_known.T, strict=True)
        ]
        return Table(
            self._by_occasion(dict(enumerate(columns))), frozenset([] if results.is_verified else ["site"])
        )

    def _by_occasion(self, cells: Any) -> pd.DataFrame:
        """Occasions are named by their dates if all sites share those, and else by their numbers."""
        if self.options.occasions_from == "calendar":
            headings = list(iso_days(self.occasions.first_days[0]))
        else:
            headings = [str(number) for number in range(1, self.occasions.count + 1)]
        sites = pd.DataFrame({"site": [site.name for site in self.sites]})
        return pd.concat([sites, pd.DataFrame(cells).set_axis(headings, axis=1)], axis=1)


def _hours(listened_ms: Integers) -> NDArray[np.float64]:
    return np.round(listened_ms / HOUR_MS, _HOUR_DECIMALS)


def _or_missing(counts: Integers, is_known: Flags) -> pd.arrays.IntegerArray:
    return pd.arrays.IntegerArray(np.ascontiguousarray(counts), ~is_known)
