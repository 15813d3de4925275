"""What a request's address asks for."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, tzinfo

from eso_edge.numbers import parse_number
from eso_edge.store.card.rows import BoutRow
from eso_edge.store.reader import FolderReader
from eso_edge.store.records import FAR_FUTURE_UTC, FAR_PAST_UTC, Selection
from eso_edge.store.tables import UNREVIEWED
from eso_edge.store.verdicts import Verdicts
from eso_edge.times import parse_day, parse_time
from eso_edge.web.local_days import hour_start_utc

VERDICT_FILTERS = ("yes", "no", "unsure", UNREVIEWED)
DEFAULT_LIMIT = 12
MAX_LIMIT = 1000
_MAX_DIGITS = 9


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

    rows: list[BoutRow]
    before: str | None
    """What to ask for to get the next, older ones. None if there are none."""


@dataclass(frozen=True)
class PageQuery:
    """The day, hour, label and page that were chosen."""

    selection: Selection
    day: date | None
    hour: int | None
    limit: int
    before: Bookmark | None
    verdict: str | None
    """One of `VERDICT_FILTERS`."""

    def read_bouts(self, reader: FolderReader, verdicts: Verdicts) -> BoutPage:
        selection = self.selection
        before_id = ""
        if self.before and self.before.start_utc < selection.until_utc:
            selection = replace(selection, until_utc=self.before.start_utc)
            before_id = self.before.bout_id
        if self.verdict:
            rows = _latest_with_verdict(reader, selection, self.limit + 1, before_id, self.verdict, verdicts)
        else:
            rows = reader.latest_bouts(selection, self.limit + 1, before_id)
        if len(rows) <= self.limit:
            return BoutPage(rows, before=None)
        shown = rows[: self.limit]
        return BoutPage(shown, before=str(Bookmark(shown[-1].start_utc, shown[-1].id)))


def _latest_with_verdict(
    reader: FolderReader, selection: Selection, limit: int, before_id: str, wanted: str, verdicts: Verdicts
) -> list[BoutRow]:
    """Like `FolderReader.latest_bouts`. SQLite does the search, since few of a million bouts may match."""
    ids = [row.id for row in list(verdicts.by_id.values()) if wanted in (UNREVIEWED, row.verdict)]
    labels = list(filter(selection.has_label, reader.totals()))
    query = """
        SELECT * FROM all_bouts
        WHERE start_utc >= ? AND start_utc <= ? AND (start_utc < ? OR id < ?)
        AND label IN (SELECT value FROM json_each(?)) AND (id IN (SELECT value FROM json_each(?))) = ?
        ORDER BY start_utc DESC, id DESC LIMIT ?"""
    place = [selection.since_utc, selection.until_utc, selection.until_utc, before_id]
    values = [*place, json.dumps(labels), json.dumps(ids), wanted != UNREVIEWED, limit]
    return [BoutRow(*cells) for cells in reader.query(query, values)]


def parse_query(arguments: Mapping[str, str], zone: tzinfo | None) -> PageQuery:
    """Raises `ValueError`, with a message for the user."""
    since_utc = parse_time(arguments["since"]) if arguments.get("since") else FAR_PAST_UTC
    until_utc = parse_time(arguments["until"]) if arguments.get("until") else FAR_FUTURE_UTC
    day = None
    hour = None
    if arguments.get("day"):
        day = parse_day(arguments["day"])
        since_utc = hour_start_utc(day, 0, zone)
        until_utc = hour_start_utc(day, 24, zone)
        if arguments.get("hour"):
            hour = _parse_whole_number("hour", arguments["hour"], 0, 23)
            since_utc = hour_start_utc(day, hour, zone)
            until_utc = hour_start_utc(day, hour + 1, zone)
    return PageQuery(
        selection=Selection(since_utc=since_utc, until_utc=until_utc, label=arguments.get("label") or None),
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
