"""Audacity label tracks: start, end and label, with no header."""

import csv
import re
from pathlib import Path

from eso_edge.errors import EsoEdgeError
from eso_edge.files.tables import Row, open_text, unescape

_TIME = r'"?-?\d[\d.,:\xa0]*(?:[eE][-+]?\d+)?(?: ?s)?"?'
# Tabs, or whatever a spreadsheet or a typist has put in their place.
_SEPARATORS = "\t;|, "


def label_rows(path: Path) -> list[Row] | None:
    """The labels as rows of a table, or None if the file does not begin with a label."""
    with open_text(path) as file:
        lines = ((number, line.strip()) for number, line in enumerate(file, 1))
        filled = (entry for entry in lines if entry[1].strip(_SEPARATORS + '"\x1a'))
        first = next(filled, None)
        if first is None:
            return []
        separator = next((mark for mark in _SEPARATORS if _begins_with_times(first[1], mark)), None)
        if separator is None:
            return None
        rows: list[Row] = []
        for number, line in (first, *filled):
            cells = _split(path, line, separator)
            if cells[0] == "\\" and rows:
                rows[-1].cells.update(zip(("low_hz", "high_hz"), cells[1:], strict=False))
                continue
            start, end, *words = (*cells, "")
            label = unescape(separator.join(words).strip(separator + " "))
            rows.append(Row(path, number, {"start_s": start, "end_s": end, "label": label}))
            if separator == "," and len(words) > 2 and all(cell.isdigit() for cell in cells[:4]):
                raise rows[-1].error("commas mark both decimals and columns; save it with tabs")
    return rows


def _begins_with_times(line: str, separator: str) -> bool:
    cells = [cell for cell in line[:200].split(separator) if cell.strip()]
    is_time = [bool(re.fullmatch(_TIME, cell.strip())) for cell in cells[:2]]
    # A first label with a spoilt start is still a label, so that the message can name the cell.
    return is_time == [True, True] or (separator == "\t" and len(cells) == 3 and is_time[1])


def _split(path: Path, line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error as error:
        raise EsoEdgeError(f"{path}: is not a label track ({error})") from error
