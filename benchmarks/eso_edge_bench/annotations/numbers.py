"""Times and frequencies, as people type them and spreadsheets format them."""

import re
from collections.abc import Sequence

from eso_edge.files.tables import Row

TIME_COLUMNS = ("start_s", "end_s", "duration_s", "file_offset")
_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)")
# Groups of thousands are unmistakable if spaces divide them, or if a different decimal mark follows.
_GROUPED = re.compile(
    r"\d{1,3}(?:([\s'])\d{3})+(?:[.,]\d+)?|\d{1,3}(?:(,)\d{3})+\.\d+|\d{1,3}(?:(\.)\d{3})+,\d+"
)


def number(row: Row, column: str) -> float:
    text = row.cells[column]
    if grouped := _GROUPED.fullmatch(text):
        return float(text.replace("".join(grouped.groups("")), "").replace(",", "."))
    return row.number(column)


def seconds(row: Row, column: str) -> float:
    """A number, with or without `s`; or minutes and seconds as in 1:05.5, with or without hours."""
    if clock := _CLOCK.fullmatch(row.cells[column]):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    row.cells[column] = re.sub(r"(?<=\d)\s?s$", "", row.cells[column])
    return number(row, column)


def refuse_doubtful_marks(rows: Sequence[Row]) -> None:
    """`1,200` beside `950` or `9.5` may be twenty minutes, unless other times show a decimal comma."""
    times = [(row, text) for row in rows for column in TIME_COLUMNS if (text := row.cells.get(column))]
    for mark, doubt in ((",", r"[\d.]+"), (".", r"\d+,\d+")):
        marked = [(row, text) for row, text in times if mark in text and not _GROUPED.fullmatch(text)]
        could_be_thousands = all(re.fullmatch(rf"[1-9]\d?\d?[{mark}]\d{{3}}", text) for _, text in marked)
        if marked and could_be_thousands and any(re.fullmatch(doubt, text) for _, text in times):
            row, text = marked[0]
            raise row.error(f"{text} could be a decimal or thousands; write times like 1200.5")
