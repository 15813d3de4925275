"""Dates, degrees and time zones, as people type them and spreadsheets save them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from enum import Enum
from functools import cache
from zoneinfo import available_timezones

from eso_edge.files.tables import Row
from eso_edge.numbers import parse_number
from eso_edge.times import parse_datetime, parse_zone

# What R and spreadsheets write for no value. Names are exempt, and NA is also Namibia.
_NO_VALUE = ("", "na", "nan", "n/a", "#n/a", "-")
_DECIMALS_OR_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NAMES = _MONTHS.split()
_YEARS = range(1971, 2200)
_HOW_TO_WRITE = "write it as 2025-05-10 or 2025-05-10 18:30"

_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH_NAME = r"(?P<month>[a-z]{3,9})"
_GAP = r"[-/., ]+"
_PLAIN_FORMS = [
    re.compile(r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)"),
    re.compile(r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)"),
    # No country puts the month first between dots.
    re.compile(r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})"),
    re.compile(rf"{_DAY}[-/., ]*{_MONTH_NAME}[-/., ]*(?P<year>\d{{4}}|\d\d)"),
    re.compile(rf"{_MONTH_NAME}{_GAP}{_DAY}{_GAP}(?P<year>\d{{4}})"),
    re.compile(rf"(?P<year>\d{{4}}){_GAP}{_MONTH_NAME}{_GAP}{_DAY}"),
]
_EITHER_ORDER = re.compile(r"(?P<first>\d\d?)[-/](?P<second>\d\d?)[-/](?P<year>\d{4})")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+")
_CLOCK = re.compile(
    r"(?:t|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>am|pm)? ?(?P<zone>\S*)$"
)

_NUMBER = r"\d+(?:[.,]\d+)?"
_SECONDS = rf"(?P<seconds>{_NUMBER})[\"'\u201d\u2033]*"
_MINUTES = rf"(?P<minutes>{_NUMBER})(?:['\u2019\u2032 ] ?(?:{_SECONDS})?)?"
_DEGREES = rf"(?P<degrees>{_NUMBER})(?:[°º ] ?(?:{_MINUTES})?)?"
_ANGLE = re.compile(rf"(?P<before>[-+NSEW]?) ?{_DEGREES} ?(?P<after>[NSEW]?)")


def typed_cell(row: Row, column: str) -> str:
    """Empty if the table lacks the column, or the cell stands for no value."""
    text = row.cells.get(column, "")
    return "" if text.lower() in _NO_VALUE else text


def may_be_thousands(text: str) -> bool:
    """Whether it is like `3,600` or `3.600`, which mean different numbers in different countries."""
    return bool(_DECIMALS_OR_THOUSANDS.fullmatch(text))


class DateOrder(Enum):
    """How a table writes dates such as 01/02/2025."""

    DAY_FIRST = "day first"
    MONTH_FIRST = "month first"


@dataclass(frozen=True, kw_only=True)
class TypedMoment:
    """A date, perhaps with a time and a zone. Without a time, it stands for the whole day."""

    moment: datetime
    has_time: bool

    def first_utc(self, zone: tzinfo) -> float:
        return self.moment.replace(tzinfo=self.moment.tzinfo or zone).timestamp()

    def last_utc(self, zone: tzinfo) -> float:
        last = self.moment if self.has_time else self.moment + timedelta(days=1)
        return last.replace(tzinfo=last.tzinfo or zone).timestamp()


def proven_order(texts: Iterable[str]) -> DateOrder | None:
    """The order that some of a table's dates prove, as 25/02/2025 does, if none contradicts it."""
    orders = {_own_order(_split(text)[0]) for text in texts} - {None}
    return orders.pop() if len(orders) == 1 else None


def looks_like_a_date(text: str) -> bool:
    """Also one that is ambiguous, or has a year of two digits. A plain number is none."""
    date_text = _split(text)[0]
    if re.fullmatch(r"\d\d?([-/.])\d\d?\1\d\d(?:\d\d)?", date_text):
        return True
    try:
        parse_typed_moment(text)
    except ValueError:
        return False
    return not text.isdigit()


def parse_typed_moment(text: str, order: DateOrder | None = None) -> TypedMoment:
    """Raises `ValueError`, with the end of a sentence that begins with the text."""
    date_text, clock = _split(text)
    moment = parse_datetime(_year_first(date_text, order) + _clock_of_24_hours(clock))
    if moment is None or moment.year not in _YEARS:
        raise ValueError(f"is no date; {_HOW_TO_WRITE}")
    return TypedMoment(moment=moment, has_time=clock is not None)


def _split(text: str) -> tuple[str, re.Match[str] | None]:
    text = _WEEKDAY.sub("", " ".join(text.lower().split()))
    clock = _CLOCK.search(text)
    if clock is None:
        return text, None
    return text[: clock.start()], clock


def _own_order(date_text: str) -> DateOrder | None:
    match = _EITHER_ORDER.fullmatch(date_text)
    if match and int(match["first"]) > 12:
        return DateOrder.DAY_FIRST
    if match and int(match["second"]) > 12:
        return DateOrder.MONTH_FIRST
    return None


def _year_first(date_text: str, table_order: DateOrder | None) -> str:
    for form in _PLAIN_FORMS:
        if match := form.fullmatch(date_text):
            # Excel writes 10-May-25.
            year = match["year"] if len(match["year"]) == 4 else f"20{match['year']}"
            return f"{year}-{_month_number(match['month'])}-{match['day']}"
    match = _EITHER_ORDER.fullmatch(date_text)
    if match is None:
        raise ValueError(f"is no plain date with a year of four digits; {_HOW_TO_WRITE}")
    order = _own_order(date_text) or table_order
    if order is None and int(match["first"]) != int(match["second"]):
        raise ValueError(f"is ambiguous, since the day or the month could come first; {_HOW_TO_WRITE}")
    if order is DateOrder.MONTH_FIRST:
        return f"{match['year']}-{match['first']}-{match['second']}"
    return f"{match['year']}-{match['second']}-{match['first']}"


def _month_number(text: str) -> str:
    for number, name in enumerate(_MONTH_NAMES, 1):
        if name.startswith(text):
            return str(number)
    return text


def _clock_of_24_hours(clock: re.Match[str] | None) -> str:
    if clock is None:
        return ""
    hour = int(clock["hour"])
    if clock["half"] == "am" and hour == 12:
        hour = 0
    elif clock["half"] == "pm" and hour < 12:
        hour += 12
    return f" {hour}{clock['rest']}{clock['zone']}"


def parse_degrees(text: str, *, positive: str, negative: str) -> float | None:
    """Decimal degrees, from `-27.5`, `27,5 S` or `27°30'S`. None for anything else.

    `positive` and `negative` are the letters of the two hemispheres.
    """
    if (plain := parse_number(text, decimal_comma=True)) is not None:
        return plain
    match = _ANGLE.fullmatch(" ".join(text.upper().replace("−", "-").split()))
    if match is None:
        return None
    sign = match["before"] + match["after"]
    degrees = _number(match["degrees"])
    minutes = _number(match["minutes"])
    seconds = _number(match["seconds"])
    if minutes >= 60 or seconds >= 60 or (minutes and not degrees.is_integer()):
        return None
    angle = degrees + minutes / 60 + seconds / 3600
    if sign in ("", "+", positive):
        return angle
    if sign in ("-", negative, f"-{negative}"):
        return -angle
    return None


def _number(text: str | None) -> float:
    return parse_number(text or "0", decimal_comma=True) or 0.0


def parse_typed_zone(text: str) -> tzinfo:
    """A zone in any letter case, or hours from UTC whose plus a spreadsheet has dropped.

    Raises `ValueError`, with a message for the user.
    """
    typed = text.strip().replace("−", "-")
    if typed[:1].isdigit():
        typed = f"+{typed}"
    try:
        return parse_zone(_zone_names().get(typed.lower().replace(" ", "_"), typed.replace(" ", "")))
    except ValueError:
        raise ValueError(f"{text!r} is no time zone; write it as Australia/Brisbane or UTC+10") from None


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}
