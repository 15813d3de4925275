"""A table of results, kept by column."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from eso_edge.files.tables import as_text

MISSING = "NA"
_ROWS_AT_A_TIME = 4096


@dataclass(frozen=True, eq=False)
class Table:
    """The same as a CSV file of `survey`. Iterating gives a dict for each row, with None for `NA`.

    `pandas.DataFrame(table.columns)` makes a data frame of it.
    """

    columns: dict[str, NDArray[Any]]

    @classmethod
    def stacked(cls, tables: Sequence["Table"]) -> "Table":
        """The rows of one or more tables that have the same columns."""
        names = tables[0].columns
        return cls({name: np.concatenate([table.columns[name] for table in tables]) for name in names})

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for block in self.blocks():
            for cells in zip(*(column.tolist() for column in block), strict=True):
                yield dict(zip(self.columns, cells, strict=True))

    def blocks(self) -> Iterator[list[NDArray[Any]]]:
        """The columns, a few thousand rows at a time."""
        for start in range(0, len(self), _ROWS_AT_A_TIME):
            yield [column[start : start + _ROWS_AT_A_TIME] for column in self.columns.values()]


def repeated(text: str, count: int) -> NDArray[np.object_]:
    """A column in which every cell is this one string."""
    column = np.empty(count, object)
    column.fill(text)
    return column


def write_csv(file: TextIO, parts: Iterable[Table]) -> None:
    """Write tables that have the same columns as one, with `NA` for None."""
    writer = csv.writer(file, lineterminator="\n")
    for number, table in enumerate(parts):
        if number == 0:
            writer.writerow(table.columns)
        for block in table.blocks():
            writer.writerows(zip(*map(_csv_cells, block), strict=True))


def _csv_cells(column: NDArray[Any]) -> list[Any]:
    cells: list[Any] = column.tolist()
    if column.dtype.kind == "f":
        return [int(cell) if cell.is_integer() else cell for cell in cells]
    if column.dtype.kind == "O":
        written = {cell: as_text(cell) for cell in set(cells)}
        written[None] = MISSING
        return [written[cell] for cell in cells]
    return cells
