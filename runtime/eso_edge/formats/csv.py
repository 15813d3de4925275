"""Comma-separated values, one bout or call a row."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from eso_edge.files.tables import table_writer
from eso_edge.formats.rows import Detection, Source, SourceWriter, row


@contextmanager
def writer(file: TextIO, columns: Sequence[str]) -> Iterator[SourceWriter]:
    write_row = table_writer(file, columns)

    def write(_offset_s: float, source: Source, detections: Iterable[Detection]) -> None:
        for detection in detections:
            write_row(row(source, detection, columns).values())

    yield write
