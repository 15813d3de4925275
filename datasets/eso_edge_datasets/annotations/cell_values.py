"""Read the times and frequencies in a table's cells."""

import re
from collections.abc import Sequence

from eso_edge.files.tables import Row
from eso_edge.numbers import parse_number

_TIME_COLUMNS = ("start_s", "end_s", "duration_s", "file_offset")
_BAND_COLUMNS = (("low_hz", "high_hz", 1), ("low_khz", "high_khz", 1000))

_CLOCK_TIME = re.compile(r"(?:(?P<hours>\d{1,4}):)?(?P<minutes>\d{1,4}):(?P<seconds>[0-5]\d(?:[.,]\d+)?)")
# 1,200 or 1.200: a little over one, or twelve hundred.
_DECIMAL_OR_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def parse_seconds(text: str) -> float | None:
    """A number, with or without `s`; or minutes and seconds, with or without hours.

    >>> parse_seconds("1:05,5"), parse_seconds("2.5 s"), parse_seconds("1,203.25")
    (65.5, 2.5, None)
    """
    clock = _CLOCK_TIME.fullmatch(text)
    if clock is None:
        return parse_number(text.removesuffix("s"), decimal_comma=True)
    whole_minutes = int(clock["hours"] or 0) * 60 + int(clock["minutes"])
    return whole_minutes * 60 + (parse_number(clock["seconds"], decimal_comma=True) or 0.0)


def seconds(row: Row, column: str) -> float:
    """The time in a cell, or an error that names the line."""
    text = row.cells[column]
    time_s = parse_seconds(text)
    if time_s is None:
        raise row.error(f"{column} is {text!r}, but must be a plain time such as 1234.5 or 20:34.5")
    return time_s


def find_decimal_mark(rows: Sequence[Row]) -> str:
    """The decimal mark of a table's times. One that might mark thousands instead is refused.

    `1,200` beside `950` or `9.5` may be twenty minutes, and so may `1.200` beside `9,5`.
    """
    times = [(row, text) for row in rows for column in _TIME_COLUMNS if (text := row.cells.get(column))]
    with_comma = [(row, text) for row, text in times if "," in text]
    if not with_comma:
        return "."
    if len(with_comma) < len(times):
        _refuse_if_all_doubtful(with_comma)
        _refuse_if_all_doubtful([(row, text) for row, text in times if "." in text])
    return ","


def _refuse_if_all_doubtful(times: list[tuple[Row, str]]) -> None:
    if times and all(_DECIMAL_OR_THOUSANDS.fullmatch(text) for _, text in times):
        row, text = times[0]
        raise row.error(f"{text} could be a decimal or thousands; write times like 1200.5")


def band_hz(row: Row, decimal_mark: str) -> tuple[float, float] | None:
    """The box's frequencies, or None if they are absent or not plain. The call counts either way."""
    for low_column, high_column, hz_per_unit in _BAND_COLUMNS:
        low = _frequency(row.cells.get(low_column, ""), decimal_mark)
        high = _frequency(row.cells.get(high_column, ""), decimal_mark)
        if low is not None and high is not None and 0 <= low < high:
            return low * hz_per_unit, high * hz_per_unit
    return None


def _frequency(text: str, decimal_mark: str) -> float | None:
    if not text or (decimal_mark not in text and _DECIMAL_OR_THOUSANDS.fullmatch(text)):
        return None
    return parse_number(text, decimal_comma=True)
