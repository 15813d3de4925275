"""A table of results, as Python gives it and as its CSV file holds it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TextIO

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from eso_edge.files.tables import as_text
from eso_edge.local_time import day_from_number

MISSING = "NA"
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


@dataclass(frozen=True, eq=False)
class Table:
    """The same as a CSV file of `survey`. Iterating gives a dict for each row, with None for `NA`."""

    frame: pd.DataFrame
    unverified: frozenset[str] = frozenset()
    """The headings after which the file says `(unverified)`, since a matrix has no column for a remark."""

    @property
    def columns(self) -> dict[str, NDArray[Any]]:
        """An array for each heading."""
        return {str(heading): _as_array(column) for heading, column in self.frame.items()}

    def __len__(self) -> int:
        return len(self.frame)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        columns = self.columns
        for cells in zip(*(column.tolist() for column in columns.values()), strict=True):
            yield dict(zip(columns, cells, strict=True))

    def write_csv(self, file: TextIO) -> None:
        """A large study has a million rows but few distinct cells, so each of those is formatted once."""
        headings = (
            f"{each} (unverified)" if each in self.unverified else each for each in self.frame.columns
        )
        file.write(",".join(map(_as_text, headings)) + "\n")
        columns = [_as_texts(column) for _, column in self.frame.items()]
        file.writelines(",".join(cells) + "\n" for cells in zip(*columns, strict=True))


def iso_days(day_numbers: ArrayLike) -> "pd.Categorical[str]":
    """Texts such as `2025-05-10`. A day that is NaN stays missing."""
    places, distinct = pd.factorize(np.asarray(day_numbers), sort=True)
    return pd.Categorical.from_codes(
        places, pd.Index([day_from_number(each).isoformat() for each in distinct])
    )


def _as_array(column: "pd.Series[Any]") -> NDArray[Any]:
    if isinstance(column.dtype, np.dtype) and not column.hasnans:
        return column.to_numpy()
    return np.where(column.isna(), np.array(None), column.astype(object))


def _as_texts(column: "pd.Series[Any]") -> NDArray[np.object_]:
    codes, values = column.factorize()
    # A missing cell has the code -1, which picks the last text.
    texts = np.array([*map(_as_text, values.tolist()), MISSING], object)
    return texts.take(codes)


def _as_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    text = str(as_text(cell))
    if _NEEDS_QUOTES.search(text):
        return '"' + text.replace('"', '""') + '"'
    return text
