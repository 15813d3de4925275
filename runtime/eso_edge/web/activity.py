"""Bouts and effort, by local day and hour."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta, tzinfo

from eso_edge.store.reader import Reader, Selection
from eso_edge.store.rows import PLANNED, QUARTER_S, Cause, Span

DAYS = 14
_MOST_GAPS = 8
_SHORTEST_GAP_S = 0.5


@dataclass
class Hour:
    bouts: int = 0
    listening_s: float = 0
    off_schedule_s: float = 0
    gap_s: float = 0


@dataclass
class Day:
    date: date
    hours: list[Hour] = field(default_factory=lambda: [Hour() for _ in range(24)])

    @property
    def bouts(self) -> int:
        return sum(hour.bouts for hour in self.hours)

    @property
    def listening_s(self) -> float:
        return sum(hour.listening_s for hour in self.hours)

    @property
    def is_blank(self) -> bool:
        return all(hour == Hour() for hour in self.hours)


@dataclass
class Activity:
    days: list[Day]
    """Newest first."""
    gaps: list[Span]
    """The latest that the schedule did not plan, newest first."""
    gap_count: int


def local_utc(day: date, zone: tzinfo | None, hours: int = 0) -> float:
    return (datetime.combine(day, time(), zone) + timedelta(hours=hours)).timestamp()


def activity_of(
    reader: Reader, last_day: date, zone: tzinfo | None, labels: Iterable[str], present: Span | None
) -> Activity:
    """`present` is the time since the last span was saved."""
    days = {day: Day(day) for day in (last_day - timedelta(back) for back in range(DAYS))}
    since_utc, until_utc = local_utc(min(days), zone), local_utc(last_day, zone, 24)
    quarters = range(int(since_utc // QUARTER_S), int(until_utc // QUARTER_S) + 1)
    moments = {quarter: datetime.fromtimestamp(quarter * QUARTER_S, zone) for quarter in quarters}
    hours = {
        quarter: days[moment.date()].hours[moment.hour] if moment.date() in days else Hour()
        for quarter, moment in moments.items()
    }
    for label in labels:
        for start_utc, bouts in reader.tally(label, since_utc, until_utc):
            hours[int(start_utc // QUARTER_S)].bouts += bouts
    gaps = []
    for span in (*reader.effort(Selection(since_utc, until_utc)), *([present] if present else [])):
        start_utc, end_utc = max(span.start_utc, since_utc), min(span.end_utc, until_utc)
        if span.cause not in PLANNED and end_utc - start_utc >= _SHORTEST_GAP_S and span is not present:
            gaps.append(span)
        while start_utc < end_utc:
            quarter = int(start_utc // QUARTER_S)
            seconds = min(end_utc, (quarter + 1) * QUARTER_S) - start_utc
            if span.cause == Cause.LISTENING:
                hours[quarter].listening_s += seconds
            elif span.cause in PLANNED:
                hours[quarter].off_schedule_s += seconds
            else:
                hours[quarter].gap_s += seconds
            start_utc = (quarter + 1) * QUARTER_S
    shown = list(days.values())
    while len(shown) > 1 and shown[-1].is_blank:
        shown.pop()
    return Activity(shown, gaps[::-1][:_MOST_GAPS], len(gaps))
