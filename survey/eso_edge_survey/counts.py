"""Add up one label's effort and bouts: by local hour, day and site, and into its detection history."""

from dataclasses import dataclass
from datetime import tzinfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eso_edge.clocks import SiteZone
from eso_edge.core.settings import Flags
from eso_edge.local_time import ZoneOffsets, survey_days
from eso_edge.spans import HOUR_MS, Integers, to_ms
from eso_edge_survey.occasions import Occasions
from eso_edge_survey.options import SurveyOptions
from eso_edge_survey.placement import Effort

BOUT_COUNTS = ["bouts", "confirmed", "rejected", "detections", "undecided"]
_BOUT_SUMS = [*BOUT_COUNTS, "standing", "detected_calls"]
_SUMS = ["listened_ms", *_BOUT_SUMS]


@dataclass(frozen=True, kw_only=True, eq=False)
class DetectionCounts:
    """One label's `listened_ms`, `BOUT_COUNTS`, `standing` bouts and `detected_calls`, by site and time."""

    hourly: pd.DataFrame
    """A row for each `site` and `local_hour` that has effort or bouts, with its `day`."""
    daily: pd.DataFrame
    """A row for each `site` and `day` that has effort or bouts. Its `days` is 1 if it has effort."""
    by_site: pd.DataFrame
    """A row for every site, by its name, with `days`, `fault_ms`, and `first_day` and `last_day` or NaN."""

    def total(self, column: str) -> int:
        """The sum of a column over all sites."""
        return int(self.by_site[column].sum())

    def matrix(self, column: str, occasions: Occasions) -> Integers:
        """The sums of a column, with every site in rows and every occasion in columns."""
        sites = np.asarray(self.daily["site"].cat.codes, np.int64)
        return occasions.sums(sites, self.daily["day"].to_numpy(), self.daily[column].to_numpy())


def count_detections(
    bouts: pd.DataFrame, effort: dict[str, Effort], zones: dict[str, SiteZone], day_start_hour: int
) -> DetectionCounts:
    """A bout counts in the hour in which it starts."""
    bouts_by_hour = (
        bouts.assign(bouts=1, detected_calls=bouts["call_count"].fillna(0) * bouts["detections"])
        .groupby(["site", "local_hour"], observed=True)[_BOUT_SUMS]
        .sum()
    )
    effort_by_hour = pd.concat(
        {site: _listened_ms_by_hour(each, zones[site].zone) for site, each in effort.items()}, names=["site"]
    ).reset_index()
    effort_by_hour["site"] = effort_by_hour["site"].astype(bouts["site"].dtype)
    hourly = effort_by_hour.merge(bouts_by_hour.reset_index(), how="outer", on=["site", "local_hour"])
    hourly = hourly.sort_values(["site", "local_hour"], ignore_index=True)
    for column in _SUMS:
        hourly[column] = hourly[column].fillna(0).astype(np.int64)
    hourly["day"] = survey_days(hourly["local_hour"].to_numpy(), day_start_hour)

    daily = hourly.groupby(["site", "day"], observed=True)[_SUMS].sum().reset_index()
    daily["days"] = (daily["listened_ms"] > 0).astype(np.int64)

    sites = daily.groupby("site", observed=False)
    by_site = sites[["days", *_SUMS]].sum().assign(first_day=sites["day"].min(), last_day=sites["day"].max())
    by_site["fault_ms"] = [effort[site].fault_ms if site in effort else 0 for site in by_site.index]
    return DetectionCounts(hourly=hourly, daily=daily, by_site=by_site)


def _listened_ms_by_hour(effort: Effort, zone: tzinfo) -> "pd.Series[int]":
    first_ms = min((int(microphone.starts[0]) for microphone in effort.listening), default=0)
    last_ms = max((int(microphone.ends[-1]) for microphone in effort.listening), default=0)
    offsets = ZoneOffsets.between(zone, first_ms, last_ms)
    edges_ms = offsets.hour_edges_ms(first_ms, last_ms)
    hours = pd.Index(offsets.local_hours(edges_ms[:-1]), name="local_hour")
    listened_ms = pd.Series(effort.listened_ms_between(edges_ms), hours, name="listened_ms")
    # The hour that the end of summer time repeats comes twice.
    return listened_ms[listened_ms > 0].groupby("local_hour").sum()


def per_hour(bouts: Integers, listened_ms: Integers) -> NDArray[np.float64]:
    """NaN where there was no effort."""
    rates = np.full(listened_ms.shape, np.nan)
    np.divide(bouts * float(HOUR_MS), listened_ms, out=rates, where=listened_ms > 0)
    return rates


@dataclass(frozen=True, kw_only=True, eq=False)
class Occupancy:
    """Matrices of sites by occasions. No cell has two of the flags, and one with none had no effort."""

    listened_ms: Integers
    detections: Integers
    undecided: Integers
    is_detected: Flags
    is_undetected: Flags
    is_undecided: Flags
    """It has bouts that wait for a verdict, and no detection."""
    is_too_short: Flags
    """It has some effort, but less than the minimum."""

    @property
    def is_known(self) -> Flags:
        """Where the history is not `NA`."""
        return self.is_detected | self.is_undetected

    @property
    def is_fully_counted(self) -> Flags:
        """Where the counts are not `NA`. A bout that waits for a verdict could still raise its count."""
        return self.is_known & np.equal(self.undecided, 0)

    @property
    def sites_with_detection(self) -> int:
        return int(self.is_detected.any(axis=1).sum())

    @property
    def sites_with_effort(self) -> int:
        return int(self.listened_ms.any(axis=1).sum())


def find_occupancy(counts: DetectionCounts, occasions: Occasions, options: SurveyOptions) -> Occupancy:
    listened_ms = counts.matrix("listened_ms", occasions)
    detections = counts.matrix("detections", occasions)
    undecided = counts.matrix("undecided", occasions)
    has_detection = detections > 0
    has_undecided = undecided > 0
    # A short occasion is dropped even if it has a detection. Keeping only those would inflate detectability.
    has_enough = (listened_ms > 0) & (listened_ms >= to_ms(options.min_effort_minutes * 60))
    return Occupancy(
        listened_ms=listened_ms,
        detections=detections,
        undecided=undecided,
        is_detected=has_enough & has_detection,
        is_undetected=has_enough & ~has_detection & ~has_undecided,
        is_undecided=has_enough & ~has_detection & has_undecided,
        is_too_short=(listened_ms > 0) & ~has_enough,
    )
