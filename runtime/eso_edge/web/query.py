"""What a request's address asks for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, tzinfo

from eso_edge.store.reader import FOR_EVER_S, Reader, Selection
from eso_edge.store.rows import BoutRow
from eso_edge.times import parse_time
from eso_edge.web.activity import local_utc

PAGE_BOUTS, MOST_BOUTS = 12, 1000


@dataclass(frozen=True)
class Query:
    selection: Selection
    day: date | None
    hour: int | None
    limit: int
    before: tuple[float, str] | None
    """The start and ID of the last bout of the page before."""

    def bouts(self, reader: Reader) -> tuple[list[BoutRow], str | None]:
        """One page, newest first, and the `before` of the next if there is one."""
        until_utc, before_id = min(self.before or (FOR_EVER_S, ""), (self.selection.until_utc, ""))
        rows = reader.latest_bouts(replace(self.selection, until_utc=until_utc), self.limit + 1, before_id)
        last = rows[self.limit - 1] if len(rows) > self.limit else None
        return rows[: self.limit], f"{last.start_utc!r}_{last.id}" if last else None


def _whole(name: str, text: str, least: int, most: int) -> int:
    if not (text.isdecimal() and len(text) < 10 and least <= int(text) <= most):
        raise ValueError(f"{name} must be a whole number from {least} to {most}")
    return int(text)


def parse_query(arguments: Mapping[str, str], zone: tzinfo | None) -> Query:
    """Raises `ValueError`, with a message for the user."""
    since_utc = parse_time(text) if (text := arguments.get("since")) else -FOR_EVER_S
    until_utc = parse_time(text) if (text := arguments.get("until")) else FOR_EVER_S
    day = hour = before = None
    if text := arguments.get("day"):
        day = date.fromisoformat(text)
        if not 1900 < day.year < 3000:
            raise ValueError("day must be a date such as 2026-03-01")
        hour = _whole("hour", text, 0, 23) if (text := arguments.get("hour")) else None
        since_utc = local_utc(day, zone, hour or 0)
        until_utc = local_utc(day, zone, 24 if hour is None else hour + 1)
    if text := arguments.get("before"):
        start, _, bout_id = text.partition("_")
        before = (float(start), bout_id)
    limit = _whole("limit", arguments.get("limit") or str(PAGE_BOUTS), 1, MOST_BOUTS)
    return Query(Selection(since_utc, until_utc, arguments.get("label") or None), day, hour, limit, before)
