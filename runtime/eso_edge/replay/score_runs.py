"""Read a table of scores that is still as eso-edge wrote it, many rows at a time.

There the rows of one file and model follow one another, and differ only in their two numbers.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eso_edge.core.settings import Doubles
from eso_edge.files.cells import split_line
from eso_edge.files.tables import Row, has_bad_bytes, open_text, unescape

_LINE = re.compile(r'(?P<before>(?:"(?:[^"]|"")*"|[^,"]*),)[^,"]+,[^,"\r\n]+(?P<after>[^"]*)')
_REQUIRED_HEADINGS = 3
_MAX_ROWS_PER_RUN = 1 << 16
# With fewer rows to a run, as in a table that was sorted by score, reading row by row is quicker.
_MIN_MEAN_ROWS_PER_RUN = 4
_RUNS_BEFORE_JUDGING = 1000


class EditedTableError(Exception):
    """The table needs the general reader, which also names any line that is wrong."""


@dataclass(frozen=True, slots=True)
class ScoreRun:
    """Consecutive rows that agree in all but `start_s` and `probability`."""

    first_row: Row
    starts_s: Doubles
    probabilities: Doubles


def read_score_runs(path: Path, columns: Sequence[str]) -> Iterator[ScoreRun]:
    """`columns` start with the file and the two numbers. The table may lack the last ones."""
    with open_text(path, keep_bad_bytes=True) as file:
        headings = file.readline().rstrip("\r\n").split(",")
        if len(headings) < _REQUIRED_HEADINGS or headings != list(columns[: len(headings)]):
            raise EditedTableError
        runs = 0
        rows = 0
        line = file.readline()
        while line:
            first_row, before, after = _first_of_run(path, rows + 2, line, headings)
            numbers = slice(len(before), -len(after) or None)
            pairs = [line[numbers]]
            for line in file:
                if not (line.endswith(after) and line.startswith(before)) or len(pairs) == _MAX_ROWS_PER_RUN:
                    break
                pairs.append(line[numbers])
            else:
                line = ""
            starts_s, probabilities = _parse_pairs(pairs)
            yield ScoreRun(first_row, starts_s, probabilities)
            runs += 1
            rows += len(pairs)
            if runs > _RUNS_BEFORE_JUDGING and rows < runs * _MIN_MEAN_ROWS_PER_RUN:
                raise EditedTableError


def _first_of_run(path: Path, line_number: int, line: str, headings: list[str]) -> tuple[Row, str, str]:
    """The line as a row, and its text before and after the two numbers."""
    match = _LINE.fullmatch(line)
    cells = split_line(line, ",")
    if match is None or len(cells) != len(headings) or has_bad_bytes(line):
        raise EditedTableError
    if "'" in line:
        cells = list(map(unescape, cells))
    return Row(path, line_number, dict(zip(headings, cells, strict=True))), match["before"], match["after"]


def _parse_pairs(pairs: list[str]) -> Doubles:
    """The first numbers of all pairs, and the second ones."""
    try:
        numbers = np.loadtxt(pairs, delimiter=",", comments=None, ndmin=2)
    except ValueError:
        raise EditedTableError from None
    if numbers.shape != (len(pairs), 2):
        raise EditedTableError
    return numbers.T
