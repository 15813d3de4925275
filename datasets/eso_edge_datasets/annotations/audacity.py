"""Read an Audacity label track: start, end and label, with no header. BirdNET writes these too."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from eso_edge.files.cells import find_separator, split_line
from eso_edge.files.tables import Row, open_text, replace_bad_bytes, top_lines, unescape
from eso_edge.numbers import parse_number
from eso_edge_datasets.annotations.box import Box
from eso_edge_datasets.annotations.cell_values import band_hz, find_decimal_mark, parse_seconds, seconds

# Tabs, or whatever a spreadsheet or a typist has put in their place. The comma comes late, since it
# may be a decimal mark.
_SEPARATORS = "\t;|, "
# What an empty line may still hold, down to the end-of-file mark of old Windows programs.
_BLANK = _SEPARATORS + '"\x1a\r\n\xa0'
# Audacity starts the line that holds a label's frequencies with this.
_FREQUENCY_LINE = "\\"
_TABLE_ENDINGS = (".csv", ".tsv", ".selections.txt")


@dataclass(frozen=True, kw_only=True)
class _FirstLabel:
    """Where the labels begin, and how they are laid out."""

    line: int
    separator: str
    is_indented: bool


def is_label_track(path: Path) -> bool:
    """Whether the file begins with a label. Audacity saves a track without labels as an empty file."""
    with open_text(path, keep_bad_bytes=True) as file:
        lines = top_lines(file)
    if not any(line.strip(_BLANK) for line in lines):
        # A table without boxes would still have its header.
        return not path.name.lower().endswith(_TABLE_ENDINGS)
    return _find_first_label(lines) is not None


def read_label_track(path: Path) -> list[Box]:
    """The boxes of a file for which `is_label_track` holds."""
    with open_text(path, keep_bad_bytes=True) as file:
        top = top_lines(file)
        first = _find_first_label(top)
        if first is None:
            first = _FirstLabel(line=len(top) + 1, separator="\t", is_indented=False)
        rows = _rows(path, chain(top[first.line - 1 :], file), first)
    decimal_mark = find_decimal_mark(rows)
    return [_box(row, decimal_mark) for row in rows]


def _find_first_label(lines: list[str]) -> _FirstLabel | None:
    """Only titles may stand above it. A line of several cells is a header, and makes the file a table."""
    has_title = False
    for line_number, line in enumerate(lines, 1):
        text = line.strip(_BLANK)
        if not text:
            continue
        # Under a title, only tabs tell a label from a header's rows or from prose.
        separator = find_separator(line, _begins_with_times, "\t" if has_title else _SEPARATORS)
        if separator is not None:
            return _FirstLabel(line=line_number, separator=separator, is_indented=line[0].isspace())
        # A label whose start is spoilt is still a label, so that the error can name the cell.
        if find_separator(line, _has_end_time, "\t"):
            return _FirstLabel(line=line_number, separator="\t", is_indented=False)
        if "\t" in text or text[0].isdigit():
            return None
        has_title = True
    return None


def _begins_with_times(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return len(filled) >= 2 and parse_seconds(filled[0]) is not None and parse_seconds(filled[1]) is not None


def _has_end_time(cells: list[str]) -> bool:
    return len(cells) == 3 and parse_seconds(cells[1]) is not None


def _rows(path: Path, lines: Iterable[str], first: _FirstLabel) -> list[Row]:
    rows: list[Row] = []
    for line_number, line in enumerate(map(replace_bad_bytes, lines), first.line):
        if not line.strip(_BLANK):
            continue
        cells = split_line(line.lstrip() if first.is_indented else line, first.separator)
        if first.separator == " ":
            cells = [cell for cell in cells if cell]
        if cells[0] == _FREQUENCY_LINE and rows:
            rows[-1].cells.update(zip(("low_hz", "high_hz"), cells[1:], strict=False))
            continue
        row = Row(path=path, line=line_number, cells=_named_cells(cells, first.separator))
        if first.separator == "," and len(cells) > 3 and all(cell.isdigit() for cell in cells[:4]):
            raise row.error("commas mark both decimals and columns; save it with tabs")
        rows.append(row)
    return rows


def _named_cells(cells: list[str], separator: str) -> dict[str, str]:
    words = [cell for cell in cells[2:] if cell]
    named = {"start_s": cells[0], "end_s": cells[1] if len(cells) > 1 else ""}
    if separator != " " and len(words) > 1 and _is_confidence(words[-1]):
        named["confidence"] = words.pop()
    named["label"] = unescape(separator.join(words))
    return named


def _is_confidence(cell: str) -> bool:
    """A fraction such as 0.81. A whole number after a comma is part of a label, as in `gibbon,1`."""
    confidence = parse_number(cell, decimal_comma=True)
    return confidence is not None and 0 <= confidence <= 1 and not cell.isdigit()


def _box(row: Row, decimal_mark: str) -> Box:
    label = row.cells["label"]
    labels = [label] if label else []
    confidence = parse_number(row.cells.get("confidence", ""), decimal_comma=True)
    # BirdNET joins the scientific and the common name. Either one names the species.
    if confidence is not None and len(names := re.split(r"_|, ?", label, maxsplit=1)) == 2:
        labels += names
    try:
        return Box(
            start_s=seconds(row, "start_s"),
            end_s=seconds(row, "end_s"),
            labels=tuple(labels),
            band_hz=band_hz(row, decimal_mark),
            confidence=confidence,
        )
    except ValueError as error:
        raise row.error(str(error)) from None
