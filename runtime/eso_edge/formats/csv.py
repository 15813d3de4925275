"""Comma-separated values, one bout a row."""

from collections.abc import Sequence
from typing import TextIO

from eso_edge.files.tables import table_writer
from eso_edge.formats.rows import COLUMNS, DetectionsBySource, row


def write(file: TextIO, by_source: DetectionsBySource, extra_columns: Sequence[str]) -> None:
    write_row = table_writer(file, [*COLUMNS, *extra_columns])
    for source, detections in by_source:
        for detection in detections:
            write_row(row(source, detection, extra_columns).values())
