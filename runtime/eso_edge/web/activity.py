"""Bouts and effort by local day and hour, a fortnight at a time."""

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from datetime import date, timedelta
from typing import Any

from eso_edge.recorder.status.health import Health
from eso_edge.recorder.status.wording import local_moment
from eso_edge.store.card.rows import Span
from eso_edge.store.records import FAR_FUTURE_UTC, PLANNED, Cause, Selection
from eso_edge.store.schema import QUARTER_HOUR_S
from eso_edge.store.study import Study
from eso_edge.times import DAY_S
from eso_edge.web.local_days import LocalDays
from eso_edge.web.query import PageQuery

DAYS_SHOWN = 14
_MAX_GAPS_LISTED = 8
MIN_LISTED_GAP_S = 0.5
_HOURS_BEFORE_MIDNIGHT = (21, 22, 23)
_HOURS_AFTER_MIDNIGHT = (0, 1, 2)


@dataclass
class GridHour:
    """What happened while the clock showed one hour. The hour that autumn repeats holds both."""

    bouts: int = 0
    listening_s: float = 0
    off_schedule_s: float = 0
    gap_s: float = 0

    def add(self, cause: str, seconds: float) -> None:
        if cause == Cause.LISTENING:
            self.listening_s += seconds
        elif cause in PLANNED:
            self.off_schedule_s += seconds
        else:
            self.gap_s += seconds


@dataclass
class GridDay:
    """The 24 hours of one local day, from its start."""

    date: date
    hours: list[GridHour] = field(default_factory=lambda: [GridHour() for _ in range(24)])

    @property
    def bouts(self) -> int:
        return sum(hour.bouts for hour in self.hours)

    @property
    def listening_s(self) -> float:
        return sum(hour.listening_s for hour in self.hours)

    @property
    def is_blank(self) -> bool:
        return all(hour == GridHour() for hour in self.hours)


@dataclass(frozen=True)
class ActivityGrid:
    """Up to `DAYS_SHOWN` days, and the way to the others."""

    days: list[GridDay]
    """Newest first."""
    clock_hours: list[int]
    """What the clock shows in each of a day's hours."""
    gaps: list[Span]
    """The latest that the schedule did not plan, newest first."""
    gap_count: int
    earlier_day: date | None
    """The nearest day before these that has data."""
    later_day: date | None

    @property
    def max_bouts_per_hour(self) -> int:
        return max(hour.bouts for day in self.days for hour in day.hours)

    def listening_s(self, chosen: date, clock_hour: int | None) -> float:
        """In one of these days, or in one hour of it."""
        return sum(
            hour.listening_s
            for day in self.days
            for shown, hour in zip(self.clock_hours, day.hours, strict=True)
            if day.date == chosen and clock_hour in (None, shown)
        )

    @property
    def is_nocturnal(self) -> bool:
        """Whether midnight divides the calls, over a third of which lie within three hours of it."""
        before, after = (
            sum(day.hours[self.clock_hours.index(hour)].bouts for day in self.days for hour in hours)
            for hours in (_HOURS_BEFORE_MIDNIGHT, _HOURS_AFTER_MIDNIGHT)
        )
        return before > 0 and after > 0 and 3 * (before + after) > sum(day.bouts for day in self.days)

    def to_json(self) -> dict[str, Any]:
        return {
            "day_start_hour": self.clock_hours[0],
            "days": [_day_to_json(day) for day in self.days],
            "gaps": [gap.facts() for gap in self.gaps],
            "gap_count": self.gap_count,
            "earlier_day": self.earlier_day.isoformat() if self.earlier_day else None,
            "later_day": self.later_day.isoformat() if self.later_day else None,
        }


def _day_to_json(day: GridDay) -> dict[str, Any]:
    hours = [{name: round(value) for name, value in asdict(hour).items()} for hour in day.hours]
    return {"day": day.date.isoformat(), "hours": hours}


class _Fortnight:
    """The days up to `last_day`, to be filled in. It counts in quarter hours, which fit every zone."""

    def __init__(self, last_day: date, local_days: LocalDays) -> None:
        self.days = [GridDay(last_day - timedelta(days=back)) for back in range(DAYS_SHOWN)]
        self.since_utc = local_days.start_utc(self.days[-1].date)
        self.until_utc = local_days.start_utc(last_day, 24)
        days_by_date = {day.date: day for day in self.days}
        self._hours_by_quarter: dict[int, GridHour] = {}
        for quarter in range(_quarter_of(self.since_utc), _quarter_of(self.until_utc) + 1):
            utc = quarter * QUARTER_HOUR_S
            day = days_by_date.get(local_days.day_of(utc))
            hours_into_day = (local_moment(utc, local_days.zone).hour - local_days.start_hour) % 24
            self._hours_by_quarter[quarter] = day.hours[hours_into_day] if day else GridHour()

    def add_bouts(self, utc: float, bouts: int) -> None:
        self._hours_by_quarter[_quarter_of(utc)].bouts += bouts

    def add_span(self, span: Span) -> float:
        """Share a span out among its hours, and give the seconds of it that lie in these days."""
        start_utc = max(span.start_utc, self.since_utc)
        end_utc = min(span.end_utc, self.until_utc)
        reached_utc = start_utc
        while reached_utc < end_utc:
            quarter = _quarter_of(reached_utc)
            next_utc = min(end_utc, (quarter + 1) * QUARTER_HOUR_S)
            self._hours_by_quarter[quarter].add(span.cause, next_utc - reached_utc)
            reached_utc = next_utc
        return reached_utc - start_utc


def _quarter_of(utc: float) -> int:
    return int(utc // QUARTER_HOUR_S)


def read_activity(study: Study, query: PageQuery, health: Health, is_deployed: bool) -> ActivityGrid:
    """The fortnight that holds the query's day. A recorder that `is_deployed` ought to be running now."""
    site = query.selection.site
    newest_utc = _newest_utc(study, site, health.running)
    last_day = query.days.day_of(newest_utc)
    if query.day:
        # By whole fortnights, so that choosing a day in the grid does not move the grid.
        fortnights_back = (last_day - query.day).days // DAYS_SHOWN
        last_day -= timedelta(days=fortnights_back * DAYS_SHOWN)

    fortnight = _Fortnight(last_day, query.days)
    selection = Selection(fortnight.since_utc, fortnight.until_utc, query.selection.label, site)
    for utc, bouts in study.quarter_hour_counts(selection):
        fortnight.add_bouts(utc, bouts)
    gaps = []
    for span in _spans(study, selection):
        seconds = fortnight.add_span(span)
        if span.cause not in PLANNED and seconds >= MIN_LISTED_GAP_S:
            gaps.append(span)
    if (is_deployed or health.running) and (unsaved := _unsaved_span(study, health, newest_utc)):
        fortnight.add_span(unsaved)

    earlier_utc = study.nearest_start(fortnight.since_utc, is_later=False, site=site)
    later_utc = study.nearest_start(fortnight.until_utc, is_later=True, site=site)
    if later_utc is None and newest_utc >= fortnight.until_utc:
        later_utc = newest_utc
    return ActivityGrid(
        days=_without_blank_ends(fortnight.days, keep=query.day),
        clock_hours=query.days.hours,
        gaps=gaps[::-1][:_MAX_GAPS_LISTED],
        gap_count=len(gaps),
        earlier_day=None if earlier_utc is None else query.days.day_of(earlier_utc),
        later_day=None if later_utc is None else query.days.day_of(later_utc),
    )


def _spans(study: Study, selection: Selection) -> Iterator[Span]:
    """A recording has spans for each label. The first speaks for the others, so no hour counts twice."""
    first_labels: dict[object, str | None] = {}
    starts_with_label = None
    for span in study.spans(selection):
        # A card's span names no label, and its recorder may have had other models at the time.
        if span.label is None and selection.label and span.cause == Cause.LISTENING:
            if starts_with_label is None:
                starts_with_label = {each.timestamp for each in study.effort(selection)}
            if span.timestamp not in starts_with_label:
                continue
        if (
            span.timestamp is not None
            and first_labels.setdefault((span.place, span.file), span.label) == span.label
        ):
            yield Span(
                start_utc=span.timestamp + span.shift_s,
                id=span.id or "",
                duration_s=span.duration_s,
                cause=span.cause,
                detail=span.detail or "",
                recorder=span.place.site if span.file else span.place.recorder,
                clock_synced=span.clock_synced is None or span.clock_synced,
                uncorrected_utc=span.timestamp - span.clock_corrected_s if span.clock_corrected_s else None,
            )


def _newest_utc(study: Study, site: str | None, is_running: bool) -> float:
    """The moment at which the page opens: the end of the data, but near now while the daemon runs."""
    now_utc = time.time()
    horizon_utc = now_utc + (DAYS_SHOWN - 2) * DAY_S if is_running else FAR_FUTURE_UTC
    moments_utc = [now_utc] if is_running else []
    # The latest by time, since the clock may have been behind at the last start.
    latest_start_utc = study.nearest_start(horizon_utc, is_later=False, site=site)
    if latest_start_utc is not None:
        moments_utc.append(latest_start_utc)
        for span in _spans(study, Selection(latest_start_utc, horizon_utc, site=site)):
            moments_utc.append(min(span.end_utc, horizon_utc))
    return max(moments_utc, default=now_utc)


def _unsaved_span(study: Study, health: Health, newest_utc: float) -> Span | None:
    """The time up to now that the database does not hold yet."""
    last = study.last_span()
    if last is None:
        return None
    if health.daemon:
        return replace(last, start_utc=last.end_utc, duration_s=time.time() - last.end_utc)
    start_utc = last.end_utc if health.running else newest_utc
    return replace(last, start_utc=start_utc, duration_s=time.time() - start_utc, cause=Cause.STOPPED)


def _without_blank_ends(days: list[GridDay], keep: date | None) -> list[GridDay]:
    filled = [index for index, day in enumerate(days) if not day.is_blank or day.date == keep]
    return days[filled[0] : filled[-1] + 1] if filled else days[:1]
