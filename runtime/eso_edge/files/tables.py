"""Read tables as people save them, and write tables that are safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from eso_edge.errors import EsoEdgeError
from eso_edge.files.cells import SEPARATORS, DoubtfulQuoteError, find_separator, split_line, split_rows
from eso_edge.numbers import parse_number

HEADER_WITHIN_LINES = 50

# A cell that a spreadsheet would run, or one that already looks like our escape of such a cell.
_FORMULA_STARTS = frozenset("'=+-@\t\r")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
# One that needs neither that escape nor quotes.
_PLAIN_CELL = re.compile(r'[\w/.][^,"\r\n]*')
# What Python's "surrogateescape" puts in place of each byte that is not UTF-8.
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_SAVE_AS_UTF8 = "is not UTF-8 text; save it again as UTF-8"

Columns = Mapping[str, Sequence[str]]
"""For each column, the other headings that it may have, best first."""


class HeaderNotFoundError(EsoEdgeError):
    """No line near the top of the file has the required headings."""


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a table: its cells, stripped, under the column names that the caller asked for."""

    path: Path
    line: int
    cells: dict[str, str]

    def error(self, cause: str) -> EsoEdgeError:
        """An error that names this row's file and line."""
        return EsoEdgeError(f"{self.path}, line {self.line}: {cause}")

    def number(self, column: str) -> float:
        """The cell as a finite number, written with a decimal point or a decimal comma."""
        text = self.cells[column]
        value = parse_number(text, decimal_comma=True)
        if value is None:
            raise self.error(f"{column} is {text!r}, but must be a plain number such as 1234.5")
        return value


@dataclass(frozen=True, kw_only=True)
class TableHeader:
    """The line of a table that names its columns."""

    line: int
    separator: str
    headings: list[str]
    places: dict[str, int]
    """Where each column is that the caller asked for and the table has."""


@contextmanager
def open_text(path: Path, *, keep_bad_bytes: bool = False) -> Iterator[TextIO]:
    """Open a UTF-8 text file that a person saved.

    With `keep_bad_bytes`, accents in another encoding are no error, so that a file can be read where
    they do not matter. Pass what does matter through `has_bad_bytes` or `replace_bad_bytes`.
    """
    errors = "surrogateescape" if keep_bad_bytes else "strict"
    try:
        with path.open(encoding="utf-8-sig", errors=errors, newline="") as file:
            yield file
    except UnicodeDecodeError as error:
        raise EsoEdgeError(f"{path}: {_SAVE_AS_UTF8}") from error


def has_bad_bytes(text: str) -> bool:
    """Whether this part of a file was not UTF-8."""
    return not text.isascii() and _UNDECODED_BYTE.search(text) is not None


def replace_bad_bytes(text: str) -> str:
    """The text with U+FFFD, the replacement character, for each byte that was not UTF-8."""
    return _UNDECODED_BYTE.sub("\N{REPLACEMENT CHARACTER}", text)


def read_table(path: Path, required: Columns, optional: Columns | None = None) -> Iterator[Row]:
    """Yield the rows under the first line that has all the required headings.

    The separator is whichever makes that line a header. Headings match whatever their letter case,
    spaces and punctuation. Empty rows and repeats of the header are skipped. An optional column
    that the file lacks is absent from `Row.cells`. Only the columns asked for need to be UTF-8.
    """
    with open_text(path, keep_bad_bytes=True) as file:
        top = top_lines(file)
        header = find_header(path, top, required, optional or {})
        for row in rows_under(header, path, chain(top, file)):
            if has_bad_bytes("".join(row.cells.values())):
                raise row.error(_SAVE_AS_UTF8)
            yield row


def top_lines(file: TextIO) -> list[str]:
    """Read the lines among which a header may be. A file of two-byte characters, or no text, is refused."""
    lines = list(islice(file, HEADER_WITHIN_LINES))
    if lines and "\0" in lines[0]:
        raise EsoEdgeError(f"{file.name}: {_SAVE_AS_UTF8} (in Excel, as 'CSV UTF-8' and not 'Unicode Text')")
    return lines


def find_header(path: Path, lines: Sequence[str], required: Columns, optional: Columns) -> TableHeader:
    """The first of the lines that has all the required headings."""
    required_keys = _keys_by_column(required)

    def missing_from(headings: list[str]) -> list[str]:
        keys = set(map(_heading_key, headings))
        return [column for column, accepted in required_keys.items() if keys.isdisjoint(accepted)]

    for line_number, line in enumerate(lines, 1):
        separator = _header_separator(line, lambda headings: not missing_from(headings))
        if separator is not None:
            headings = split_line(line, separator)
            places = _places(f"{path}, line {line_number}", headings, {**required, **optional})
            return TableHeader(line=line_number, separator=separator, headings=headings, places=places)

    near_misses = [missing_from(split_line(line, separator)) for line in lines for separator in SEPARATORS]
    missing = min(near_misses, key=len, default=list(required))
    raise HeaderNotFoundError(
        f"{path}: found no column {', '.join(missing)}; the table needs a header with {', '.join(required)}"
    )


def rows_under(header: TableHeader, path: Path, lines: Iterable[str]) -> Iterator[Row]:
    """Yield the rows below the header. `lines` are all the file's lines, from its first."""
    rows = split_rows(islice(lines, header.line - 1, None), header.separator, header.line)
    try:
        _, headings = next(rows)
        width = len(headings)
        places = list(header.places.items())
        for line_number, cells in rows:
            text = "".join(cells)
            if not text or cells == headings:
                continue
            if len(cells) < width:
                cells += [""] * (width - len(cells))
            if "'" in text:
                cells[:] = map(unescape, cells)
            row = Row(path, line_number, {column: cells[place] for column, place in places})
            if len(cells) > width and any(cells[width:]):
                raise row.error(f"has more cells than the header; quote cells that hold {header.separator!r}")
            yield row
    except DoubtfulQuoteError as error:
        raise EsoEdgeError(f"{path}, line {error.line}: {error}") from error


def _header_separator(line: str, fits: Callable[[list[str]], bool]) -> str | None:
    """A header of one column fits any separator that it lacks, and is taken to be comma-separated."""
    in_the_line = "".join(separator for separator in SEPARATORS if separator in line)
    return find_separator(line, fits, in_the_line + ",")


@lru_cache(maxsize=1024)  # A dataset may have thousands of tables with the same headings.
def _heading_key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).casefold()


def _keys_by_column(columns: Columns) -> dict[str, list[str]]:
    return {
        column: [_heading_key(heading) for heading in (column, *other_headings)]
        for column, other_headings in columns.items()
    }


def _places(where: str, headings: list[str], columns: Columns) -> dict[str, int]:
    keys = [_heading_key(heading) for heading in headings]
    places = {}
    for column, accepted in _keys_by_column(columns).items():
        best = next((key for key in accepted if key in keys), None)
        if best is None:
            continue
        if keys.count(best) > 1:
            raise EsoEdgeError(f"{where}: two columns are called {column}")
        places[column] = keys.index(best)
    return places


def unescape(cell: str) -> str:
    """Take off the apostrophe that `as_text` put on."""
    if cell.startswith("'") and _FORMULA.match(cell):
        return cell[1:]
    return cell


def as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run. `read_table` takes it off again."""
    if isinstance(cell, str) and _FORMULA.match(cell):
        return f"'{cell}"
    return cell


def csv_cell(cell: object) -> str:
    """One cell as `table_writer` writes it between commas, for writers that join millions themselves.

    >>> csv_cell(None), csv_cell(1.5), csv_cell("a,b"), csv_cell("=a")
    ('', '1.5', '"a,b"', "'=a")
    """
    if not isinstance(cell, str):
        return "" if cell is None else str(cell)
    if _PLAIN_CELL.fullmatch(cell):
        return cell
    line = io.StringIO()
    csv.writer(line).writerow([as_text(cell), ""])
    return line.getvalue().removesuffix(",\r\n")


def table_writer(
    file: TextIO, header: Sequence[str], separator: str = ","
) -> Callable[[Iterable[object]], object]:
    """Write the header, and give a function that writes one row. Pass negative numbers as numbers."""
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    writer.writerow(header)

    def write_row(cells: Iterable[object]) -> None:
        # Few cells could be a formula, and a look at their first character spares the others a call.
        writer.writerow(
            [
                as_text(cell) if isinstance(cell, str) and cell[:1] in _FORMULA_STARTS else cell
                for cell in cells
            ]
        )

    return write_row
