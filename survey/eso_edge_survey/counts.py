"""Effort and bouts of one site and label, added up by the local hour or day."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eso_edge_survey.bouts import VerdictCode
from eso_edge_survey.detection_rule import DetectionRule
from eso_edge_survey.intervals import Integers, Intervals
from eso_edge_survey.local_time import ZoneOffsets
from eso_edge_survey.placement import SiteRecord

BoutCounts = NDArray[np.int32]


@dataclass(frozen=True, kw_only=True, eq=False)
class PeriodCounts:
    """Arrays with an entry for each period that has effort or bouts, in the order of time."""

    periods: Integers
    """The numbers of the hours, days or occasions."""
    listened_ms: Integers
    bouts: BoutCounts
    confirmed: BoutCounts
    rejected: BoutCounts
    detections: BoutCounts
    undecided: BoutCounts

    def regrouped(self, longer_periods: Integers) -> "PeriodCounts":
        """The sums over longer periods, given the one in which each present period lies."""
        periods, firsts = np.unique(longer_periods, return_index=True)
        sums: dict[str, Any] = {}
        for field in fields(self):
            if field.name != "periods":
                values = getattr(self, field.name)
                sums[field.name] = np.add.reduceat(values, firsts, dtype=values.dtype)
        return PeriodCounts(periods=periods, **sums)

    @property
    def standing(self) -> BoutCounts:
        """The bouts that nothing speaks against. Rates use these, since only a sample is ever confirmed."""
        return self.detections + self.undecided


def count_by_hour(record: SiteRecord, rule: DetectionRule) -> PeriodCounts:
    """A bout counts in the hour in which it starts."""
    bouts = record.bouts
    first_ms, last_ms = record.extent_ms
    offsets = ZoneOffsets.between(record.zone, first_ms, last_ms)
    edges_ms = offsets.hour_edges_ms(first_ms, last_ms)
    listened_ms = ms_between(record.listening, edges_ms)
    effort_hours = offsets.local_hours(edges_ms[:-1])[listened_ms > 0]
    bout_hours = offsets.local_hours(bouts.starts_ms)
    hours = np.union1d(effort_hours, bout_hours)

    hourly_ms = np.zeros(len(hours), np.int64)
    np.add.at(hourly_ms, np.searchsorted(hours, effort_hours), listened_ms[listened_ms > 0])
    bout_places = np.searchsorted(hours, bout_hours)

    def count(places: Integers) -> BoutCounts:
        return np.bincount(places, minlength=len(hours)).astype(np.int32)

    return PeriodCounts(
        periods=hours,
        listened_ms=hourly_ms,
        bouts=count(bout_places),
        confirmed=count(bout_places[bouts.verdicts == VerdictCode.YES]),
        rejected=count(bout_places[bouts.verdicts == VerdictCode.NO]),
        detections=count(bout_places[rule.is_detection(bouts)]),
        undecided=count(bout_places[rule.is_undecided(bouts)]),
    )


def ms_between(listening: list[Intervals], edges_ms: Integers) -> Integers:
    """The effort of all microphones from each edge to the next, along the last axis."""
    before_ms = np.zeros_like(edges_ms)
    for microphone in listening:
        before_ms += microphone.ms_before(edges_ms)
    return np.diff(before_ms)
