"""What a request's address asks for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

from eso_edge.clocks import StudyClocks
from eso_edge.numbers import parse_number
from eso_edge.store.records import FAR_FUTURE_UTC, FAR_PAST_UTC, Selection, StudyBout
from eso_edge.store.study import Study
from eso_edge.store.tables import UNREVIEWED
from eso_edge.times import parse_day, parse_time
from eso_edge.web.local_days import LocalDays

VERDICT_FILTERS = ("yes", "no", "unsure", UNREVIEWED)
DEFAULT_LIMIT = 12
MAX_LIMIT = 1000
_MAX_DIGITS = 9
_NO_LIMIT = -1


@dataclass(frozen=True)
class Bookmark:
    """The last bout of a page, after which the next page goes on."""

    start_utc: float
    bout_id: str

    def __str__(self) -> str:
        return f"{self.start_utc!r}_{self.bout_id}"


@dataclass(frozen=True)
class BoutPage:
    """Some bouts, newest first."""

    bouts: list[StudyBout]
    before: str | None
    """What to ask for to get the next, older ones. None if there are none."""


@dataclass(frozen=True)
class PageQuery:
    """The day, hour, label and page that were chosen."""

    selection: Selection
    days: LocalDays
    day: date | None
    hour: int | None
    limit: int
    before: Bookmark | None
    verdict: str | None
    """One of `VERDICT_FILTERS`."""

    def count_bouts(self, study: Study) -> int:
        return len(study.latest_bouts(self.selection, _NO_LIMIT, verdict=self.verdict))

    def read_bouts(self, study: Study, clocks: StudyClocks) -> BoutPage:
        selection = self.selection
        before_id = ""
        if self.before and self.before.start_utc < selection.until_utc:
            selection = replace(selection, until_utc=self.before.start_utc)
            before_id = self.before.bout_id
        bouts = study.latest_bouts(selection, self.limit + 1, before_id, self.verdict)
        if len(bouts) <= self.limit:
            return BoutPage(bouts, before=None)
        last = bouts[self.limit - 1]
        return BoutPage(bouts[: self.limit], before=str(Bookmark(clocks.shifted_utc(last), last.id)))


def parse_query(arguments: Mapping[str, str], days: LocalDays, site: str | None = None) -> PageQuery:
    """`days` hold unless the address starts them at another hour. Raises `ValueError`, for the user."""
    if start_hour := arguments.get("day_start_hour"):
        days = replace(days, start_hour=_parse_whole_number("day_start_hour", start_hour, 0, 23))
    since_utc = parse_time(arguments["since"]) if arguments.get("since") else FAR_PAST_UTC
    until_utc = parse_time(arguments["until"]) if arguments.get("until") else FAR_FUTURE_UTC
    day = None
    hour = None
    if arguments.get("day"):
        day = parse_day(arguments["day"])
        since_utc = days.start_utc(day)
        until_utc = days.start_utc(day, 24)
        if arguments.get("hour"):
            hour = _parse_whole_number("hour", arguments["hour"], 0, 23)
            since_utc = days.start_utc(day, days.hours.index(hour))
            until_utc = days.start_utc(day, days.hours.index(hour) + 1)
    return PageQuery(
        selection=Selection(
            since_utc=since_utc, until_utc=until_utc, label=arguments.get("label") or None, site=site
        ),
        days=days,
        day=day,
        hour=hour,
        limit=_parse_whole_number("limit", arguments.get("limit") or str(DEFAULT_LIMIT), 1, MAX_LIMIT),
        before=_parse_bookmark(arguments["before"]) if arguments.get("before") else None,
        verdict=_parse_verdict(arguments["verdict"]) if arguments.get("verdict") else None,
    )


def _parse_verdict(text: str) -> str:
    if text.lower() not in VERDICT_FILTERS:
        raise ValueError(f"verdict must be one of {', '.join(VERDICT_FILTERS)}")
    return text.lower()


def _parse_whole_number(name: str, text: str, minimum: int, maximum: int) -> int:
    if not (text.isdecimal() and len(text) <= _MAX_DIGITS and minimum <= int(text) <= maximum):
        raise ValueError(f"{name} must be a whole number from {minimum} to {maximum}")
    return int(text)


def _parse_bookmark(text: str) -> Bookmark:
    start, _, bout_id = text.partition("_")
    start_utc = parse_number(start)
    if start_utc is None:
        raise ValueError("before must be a value that an earlier answer gave")
    return Bookmark(start_utc, bout_id)
