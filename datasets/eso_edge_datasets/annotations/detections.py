"""Read a detector's table row by row: BirdNET's, Kaleidoscope's, or any with times, a label and a score.

It has the columns of `table.py`. That reader holds all of a table's rows, and a detector writes millions.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from eso_edge.errors import EsoEdgeError
from eso_edge.files.tables import (
    Columns,
    Row,
    TableHeader,
    open_text,
    replace_bad_bytes,
    rows_under,
    top_lines,
)
from eso_edge_datasets.annotations.cell_values import find_decimal_mark, seconds
from eso_edge_datasets.annotations.raven import refuse_running_times
from eso_edge_datasets.annotations.table import end_of, find_box_header, recording_of
from eso_edge_datasets.annotations.verdict_columns import fraction

# The first that a table has gives the label. All of BirdNET's tables have the common name.
_NAME_COLUMNS = (
    *("common name", "label", "species", "auto id", "top1match", "scientific name"),
    *("species code", "class", "class name", "annotation", "tag"),
)
_SCORE_HEADINGS = ["confidence", "conf", "max probability", "probability", "prob", "match ratio"]
# BirdNET puts its confidence under TOP1DIST. Kaleidoscope has a distance there, and these columns too.
_OF_KALEIDOSCOPE: Columns = {"kaleidoscope's own": ["fmean", "top2dist", "auto id"]}
_BIRDNET_HEADINGS = (
    {"start (s)", "scientific name", "common name", "confidence"},
    {"begin time (s)", "common name", "species code", "confidence"},
    {"indir", "scientific name", "common name", "confidence"},
)
_ROWS_AT_A_TIME = 1000
# BirdNET writes this row into a Raven table that would otherwise be empty.
NO_CALL = "nocall"


class DetectorRow(NamedTuple):
    """One row. Its times count from the start of its own recording."""

    line: int
    file: str
    """Empty if the table does not say."""
    site: str
    start_s: float
    end_s: float
    names: tuple[str, ...]
    """The label, and then any other names that the table has for it."""
    score: float


@dataclass(frozen=True)
class DetectorTable:
    """A table whose header has been checked."""

    path: Path
    header: TableHeader
    name_columns: list[str]

    @property
    def detector(self) -> str | None:
        """The program that wrote it, if its name or its headings tell."""
        headings = {heading.casefold().replace("_", " ") for heading in self.header.headings}
        if "birdnet" in self.path.name.casefold() or any(marks <= headings for marks in _BIRDNET_HEADINGS):
            return "BirdNET"
        return "Kaleidoscope Pro" if "auto id" in self.header.places else None

    def rows(self) -> Iterator[DetectorRow]:
        """Raises `EsoEdgeError` at a row that cannot be read, and names its line."""
        files: set[str] = set()
        with open_text(self.path, keep_bad_bytes=True) as file:
            lines = (line if line.isascii() else replace_bad_bytes(line) for line in file)
            rows = rows_under(self.header, self.path, lines)
            while batch := list(islice(rows, _ROWS_AT_A_TIME)):
                find_decimal_mark(batch)
                found = [self._read(row) for row in batch]
                if "file_offset" not in self.header.places and "selection" in self.header.places:
                    files.update(row.file for row in found if row.file)
                    refuse_running_times(self.path, files)
                yield from found

    def _read(self, row: Row) -> DetectorRow:
        cells = row.cells
        start_s = seconds(row, "start_s")
        end_s = end_of(row)
        if "file_offset" in cells:
            # In a combined Raven table, the other times run on from one recording to the next.
            offset_s = seconds(row, "file_offset")
            start_s, end_s = offset_s, offset_s + end_s - start_s
        if not 0 <= start_s < end_s:
            raise row.error(f"a detection cannot run from {start_s:g} s to {end_s:g} s")
        score = fraction(cells["score"])
        if score is None:
            raise row.error(f"the score is {cells['score']!r}, but must be from 0 to 1, or a percentage")
        names = tuple([cells[column] for column in self.name_columns])
        if not names[0]:
            raise row.error(f"{self.name_columns[0]} is empty; choose another column with --label-column")
        if "\N{REPLACEMENT CHARACTER}" in names[0]:
            raise row.error(f"the label {names[0]} is not UTF-8 text; save the table again as UTF-8")
        file = recording_of(row)
        if file and cells.get("indir"):
            file = f"{cells['indir']}/{file}"
        return DetectorRow(row.line, file, cells.get("site", ""), start_s, end_s, names, score)


def open_detector_table(path: Path, label_column: str | None, score_column: str | None) -> DetectorTable:
    """Raises `HeaderNotFoundError` for a file without start times, and `EsoEdgeError` if it lacks more."""
    with open_text(path, keep_bad_bytes=True) as file:
        top = top_lines(file)
    names: Columns = {name: [] for name in (label_column, *_NAME_COLUMNS) if name}
    scores: Columns = {"chosen score": [score_column]} if score_column else {"score": _SCORE_HEADINGS}
    header = find_box_header(path, top, {**names, **scores, "top1dist": [], "indir": [], **_OF_KALEIDOSCOPE})
    places = header.places
    if "chosen score" in places:
        places["score"] = places.pop("chosen score")
    elif not score_column and "top1dist" in places and "kaleidoscope's own" not in places:
        places.setdefault("score", places["top1dist"])

    name_columns = [name for name in names if name in places]
    if "end_s" not in places and "duration_s" not in places:
        raise EsoEdgeError(f"{path}: found no column end_s or duration_s")
    if not name_columns or (label_column and label_column not in places):
        raise EsoEdgeError(f"{path}: found no column {label_column or 'label'}; name it with --label-column")
    if "score" not in places:
        raise EsoEdgeError(
            f"{path}: found no column {score_column or 'score or confidence'}; "
            "name one that runs from 0 to 1, and is highest for the surest, with --score-column"
        )
    return DetectorTable(path, header, name_columns)
