"""Read a table of scores that is still as eso-edge wrote it, many rows at a time.

There the rows of one file and model follow one another, and differ only in their two numbers.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eso_edge.core.settings import Doubles
from eso_edge.files.cells import split_line
from eso_edge.files.tables import Row, has_bad_bytes, unescape

_LINE = re.compile(rb'(?P<before>(?:"(?:[^"]|"")*"|[^,"]*),)(?P<pair>[^,"]+,[^,"\r\n]+)(?P<after>[^"]*)')
_REQUIRED_HEADINGS = 3
_BYTES_PER_BLOCK = 1 << 18
# With fewer rows to a run, as in a table that was sorted by score, reading row by row is quicker.
_MIN_MEAN_ROWS_PER_RUN = 4
_RUNS_BEFORE_JUDGING = 1000
# Only what the subtraction of two starts can round away.
_STEP_TOLERANCE_S = 1e-8


class EditedTableError(Exception):
    """The table needs the general reader, which also names any line that is wrong."""


class ScoreRun(NamedTuple):
    """The rows of consecutive windows that agree in all but `start_s` and `probability`."""

    row: Row
    """Has the cells that they agree in."""
    start_s: float
    probabilities: Doubles


def read_score_runs(path: Path, columns: Sequence[str]) -> Iterator[ScoreRun]:
    """`columns` start with the file and the two numbers. The table may lack the last ones."""
    # Only the first line of each kind is turned into text.
    with path.open("rb", buffering=_BYTES_PER_BLOCK) as file:
        headings = file.readline(_BYTES_PER_BLOCK).decode("utf-8-sig", "replace").rstrip("\r\n").split(",")
        if len(headings) < _REQUIRED_HEADINGS or headings != list(columns[: len(headings)]):
            raise EditedTableError
        run_count = 0
        row_count = 0
        while lines := file.readlines(_BYTES_PER_BLOCK):
            pairs, first_of_each_kind = _number_pairs(lines)
            rows_by_first_pair = {
                index: _as_row(path, 2 + row_count + index, lines[index], headings)
                for index in first_of_each_kind
            }
            yield from _runs(rows_by_first_pair, pairs)
            run_count += len(rows_by_first_pair)
            row_count += len(pairs)
            if run_count > _RUNS_BEFORE_JUDGING and row_count < run_count * _MIN_MEAN_ROWS_PER_RUN:
                raise EditedTableError


def _number_pairs(lines: list[bytes]) -> tuple[list[bytes], list[int]]:
    """The two numbers of each line as text, and the lines whose other cells differ from the line before."""
    pairs: list[bytes] = []
    first_of_each_kind = []
    before = b""
    after = b""
    other_length = -1
    for line in lines:
        pair = line.removeprefix(before).removesuffix(after)
        if len(line) - len(pair) != other_length:
            match = _LINE.fullmatch(line)
            if match is None:
                raise EditedTableError
            before, pair, after = match.groups()
            other_length = len(before) + len(after)
            first_of_each_kind.append(len(pairs))
        pairs.append(pair)
    return pairs, first_of_each_kind


def _as_row(path: Path, line_number: int, line: bytes, headings: list[str]) -> Row:
    text = line.decode(errors="surrogateescape")
    cells = split_line(text, ",")
    if len(cells) != len(headings) or has_bad_bytes(text):
        raise EditedTableError
    if "'" in text:
        cells = list(map(unescape, cells))
    return Row(path, line_number, dict(zip(headings, cells, strict=True)))


def _runs(rows_by_first_pair: dict[int, Row], pairs: list[bytes]) -> Iterator[ScoreRun]:
    """A run ends where the other cells change, and where a window is missing."""
    starts_s, probabilities = _parse_pairs(pairs)
    if not np.isfinite(starts_s).all() or not 0 <= probabilities.min() <= probabilities.max() <= 1:
        raise EditedTableError
    after_gaps = np.flatnonzero(np.abs(np.diff(starts_s) - 1) > _STEP_TOLERANCE_S) + 1
    row = rows_by_first_pair[0]
    for first, stop in pairwise(sorted({*rows_by_first_pair, *after_gaps.tolist(), len(pairs)})):
        row = rows_by_first_pair.get(first, row)
        yield ScoreRun(row, float(starts_s[first]), probabilities[first:stop])


def _parse_pairs(pairs: list[bytes]) -> Doubles:
    """The first numbers of all pairs, and the second ones."""
    try:
        numbers = np.loadtxt(pairs, delimiter=",", comments=None, ndmin=2)
    except ValueError:
        raise EditedTableError from None
    if numbers.shape != (len(pairs), 2):
        raise EditedTableError
    return numbers.T
