"""Read tables as people save them, and write tables that are safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from eso_edge.errors import EsoEdgeError
from eso_edge.files.numbers import parse_number

HEADER_WITHIN_LINES = 50
_SEPARATORS = ",\t;|"
# A cell that a spreadsheet would run, or one that already looks like our escape of such a cell.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")

Columns = Mapping[str, Sequence[str]]
"""For each column, the other headings that it may have, best first."""


@dataclass(frozen=True, slots=True)
class Row:
    """One row's cells, stripped, under the column names that the caller asked for."""

    path: Path
    line: int
    cells: dict[str, str]

    def error(self, cause: str) -> EsoEdgeError:
        return EsoEdgeError(f"{self.path}, line {self.line}: {cause}")

    def number(self, column: str) -> float:
        """The cell as a finite number, written with a decimal point or a decimal comma."""
        text = self.cells[column]
        value = parse_number(text, decimal_comma=True)
        if value is None:
            raise self.error(f"{column} is {text!r}, but must be a plain number such as 1234.5")
        return value


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a text file that a person saved."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError as error:
        raise EsoEdgeError(f"{path}: is not UTF-8 text; save it again as UTF-8") from error


def read_table(
    path: Path, required: Columns, optional: Columns | None = None, *, others: bool = False
) -> Iterator[Row]:
    """Yield the rows under the first line that has all the required headings.

    The separator is whichever makes that line a header. Headings match whatever their letter case,
    spaces and punctuation. Empty rows and repeats of the header are skipped. An optional column
    that the file lacks is absent from `Row.cells`. With `others`, the remaining columns are there
    too, under their own headings.
    """
    with open_text(path) as file:
        top = list(islice(file, HEADER_WITHIN_LINES))
        try:
            header_line, separator, places = _find_header(path, top, required, optional or {})
            reader = csv.reader(chain(top[header_line - 1 :], file), delimiter=separator, strict=False)
            header = next(reader)
            if others:
                places = {
                    name.strip(): n for n, name in enumerate(header) if n not in places.values()
                } | places
            for cells in reader:
                if cells == header or not "".join(cells).strip():
                    continue
                cells += [""] * (len(header) - len(cells))
                named = {name: unescape(cells[place].strip()) for name, place in places.items()}
                row = Row(path, header_line - 1 + reader.line_num, named)
                if len(cells) > len(header) and "".join(cells[len(header) :]).strip():
                    raise row.error(f"has more cells than the header; quote cells that hold {separator!r}")
                yield row
        except csv.Error as error:
            raise EsoEdgeError(f"{path}: is not a table ({error})") from error


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).casefold()


def _find_header(
    path: Path, lines: list[str], required: Columns, optional: Columns
) -> tuple[int, str, dict[str, int]]:
    fewest_missing = list(required)
    for number, line in enumerate(lines, 1):
        for separator in _SEPARATORS:
            keys = [_key(cell) for cell in next(csv.reader([line], delimiter=separator), [])]
            found = {
                name: matches[0]
                for name, aliases in {**required, **optional}.items()
                if (matches := [key for key in map(_key, (name, *aliases)) if key in keys])
            }
            missing = [name for name in required if name not in found]
            if not missing:
                if twice := [name for name, key in found.items() if keys.count(key) > 1]:
                    raise EsoEdgeError(f"{path}, line {number}: two columns are called {twice[0]}")
                return number, separator, {name: keys.index(key) for name, key in found.items()}
            fewest_missing = min(fewest_missing, missing, key=len)
    raise EsoEdgeError(
        f"{path}: found no column {', '.join(fewest_missing)}; "
        f"the table needs a header with {', '.join(required)}"
    )


def unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run. `read_table` takes it off again."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def table_writer(
    file: TextIO, header: Sequence[str], separator: str = ","
) -> Callable[[Iterable[object]], object]:
    """Write the header, and give a function that writes one row. Pass negative numbers as numbers."""
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    writer.writerow(header)
    return lambda row: writer.writerow(map(as_text, row))
