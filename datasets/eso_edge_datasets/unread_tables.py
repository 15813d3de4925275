"""Refuse a table that seems to hold the boxes of some recordings, but under headings that we do not know.

Passing over it would leave those recordings out, or take them to hold no calls.
"""

import re
from collections.abc import Collection, Iterable
from functools import cache
from itertools import chain
from pathlib import Path

from eso_edge.errors import EsoEdgeError
from eso_edge.files.cells import SEPARATORS, split_line
from eso_edge.files.tables import open_text, top_lines
from eso_edge.names import folded
from eso_edge_datasets.names import parse_name

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_TIME = re.compile(r"[\d:.,]*\d")
# Headings of tables that have a row for a whole recording: our own results, and lists of deployments.
_NOT_OF_BOXES = re.compile(r"\b(bundle|model|lat|latitude|sample[ _]?rate)\b", re.IGNORECASE)


def refuse_unread_tables(unused: Iterable[Path], unannotated: Collection[Path]) -> None:
    """`unused` are the files that gave no boxes, and `unannotated` the recordings that got none."""
    stems = {folded(audio.stem) for audio in unannotated}
    if not stems:
        return
    for path in unused:
        if path.suffix.lower() in _TABLE_SUFFIXES:
            _refuse_rows_about(stems, path)


def _refuse_rows_about(stems: Collection[str], path: Path) -> None:
    @cache
    def names_one(cell: str) -> bool:
        return parse_name(cell).stem in stems

    with open_text(path, keep_bad_bytes=True) as file:
        top = top_lines(file)
        if top and _NOT_OF_BOXES.search(top[0]):
            return
        for line_number, line in enumerate(chain(top, file), 1):
            for separator in SEPARATORS:
                cells = [cell.strip() for cell in split_line(line, separator)]
                words = [cell for cell in cells if not _TIME.fullmatch(cell)]
                has_start_and_end = len(cells) - len(words) >= 2
                if has_start_and_end and (name := next(filter(names_one, words), None)):
                    raise EsoEdgeError(
                        f"{path}, line {line_number}: seems to annotate {name}, but no header above it has "
                        "the columns file and start_s; call the columns file, start_s and end_s, with times "
                        "in seconds, or move the table out of the dataset if it holds no annotations"
                    )
