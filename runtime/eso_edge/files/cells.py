"""Split the lines of a table into cells: find the separator, and take quotes as their writer meant them.

Spreadsheets quote a cell that holds the separator or a line break. Raven and people who type quote
nothing, so to them a quote is a ditto mark or an inch sign. Left to a CSV reader, such a quote would
take all the following rows into one cell.
"""

import csv
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

SEPARATORS = "\t,;|"
MAX_LINES_IN_A_CELL = 200


class DoubtfulQuoteError(ValueError):
    """Quotes enclose lines that may be one cell's text or rows of their own."""

    def __init__(self, line: int) -> None:
        super().__init__("a quote that opens here takes in what look like further rows; remove or close it")
        self.line = line


def find_separator(line: str, fits: Callable[[list[str]], bool], separators: str = SEPARATORS) -> str | None:
    """The first separator that splits the line into cells that fit, if any does.

    >>> find_separator("start;end", lambda cells: "end" in cells)
    ';'
    """
    for separator in separators:
        if fits(split_line(line, separator)):
            return separator
    return None


def split_line(line: str, separator: str) -> list[str]:
    """The cells of one line, without the spaces or quotes around them. A stray quote is ordinary text.

    >>> split_line('1, "owl, far"', ",")
    ['1', 'owl, far']
    >>> split_line('1,",owl', ",")
    ['1', '"', 'owl']
    """
    # Cells hardly ever hold a tab, so there quotes are not matched up in order to split.
    if '"' in line and separator != "\t":
        cells = _well_quoted_cells(line, separator)
        if cells is not None:
            return cells
    return [_unquoted(cell.strip()) for cell in line.split(separator)]


def split_rows(lines: Iterable[str], separator: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's line number and cells, from the header on. A quoted cell may span lines."""
    remaining = iter(lines)
    ahead: deque[str] = deque()
    line_number = first_line - 1
    header_width = 0
    while line := (ahead.popleft() if ahead else next(remaining, "")):
        line_number += 1
        if '"' not in line:
            yield line_number, list(map(str.strip, line.split(separator)))
        else:
            ahead.extend(islice(remaining, MAX_LINES_IN_A_CELL - len(ahead)))
            cells, further_lines = _row_with_quotes(line, ahead, separator, header_width)
            if (
                further_lines
                and header_width
                and _look_like_rows(line, further_lines, separator, header_width)
            ):
                raise DoubtfulQuoteError(line_number)
            yield line_number, cells
            line_number += len(further_lines)
        header_width = header_width or len(split_line(line, separator))


def _row_with_quotes(
    line: str, ahead: deque[str], separator: str, header_width: int
) -> tuple[list[str], list[str]]:
    """The cells of the row that starts in `line`, and the further lines that it took from `ahead`."""
    reader = csv.reader(chain([line], ahead), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        return split_line(line, separator), []
    if separator == "\t" and any("\t" in cell for cell in cells):
        # Tabs between quotes divide cells, unless the line would then be wider than the header.
        by_every_tab = split_line(line, separator)
        if reader.line_num > 1 or not any(by_every_tab[header_width:]) or not header_width:
            return by_every_tab, []
    further_lines = [ahead.popleft() for _ in range(reader.line_num - 1)]
    return [cell.strip() for cell in cells], further_lines


def _well_quoted_cells(line: str, separator: str) -> list[str] | None:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return None
    return [cell.strip() for cell in cells]


def _look_like_rows(first: str, others: list[str], separator: str, header_width: int) -> bool:
    def is_as_wide_as_header(line: str) -> bool:
        return line.count(separator) + 1 >= header_width

    return is_as_wide_as_header(first) and any(map(is_as_wide_as_header, others))


def _unquoted(cell: str) -> str:
    inner = cell[1:-1]
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in inner.replace('""', "")
    if is_quoted:
        return inner.replace('""', '"').strip()
    return cell
