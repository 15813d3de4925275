"""A Raven selection table."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import TextIO

from eso_edge.files.tables import table_writer
from eso_edge.formats.rows import Detection, Source, SourceWriter, one_line, row

_RAVEN_HEADINGS = (
    "Selection",
    "View",
    "Channel",
    "Begin Time (s)",
    "End Time (s)",
    "Low Freq (Hz)",
    "High Freq (Hz)",
    "Begin File",
    "Begin Path",
    "File Offset (s)",
    "Annotation",
)
_UNDER_RAVEN_HEADINGS = ("file", "start_s", "end_s", "label")
_OUR_COLUMNS = (
    "start_time",
    "windows",
    "max_probability",
    "mean_probability",
    "probability",
    "recorder",
    "model",
    "channel",
)
# Raven matches headings whatever their case, and has a Channel of its own.
_RENAMED_COLUMNS = {"channel": "scored_channel"}


@contextmanager
def writer(file: TextIO, columns: Sequence[str]) -> Iterator[SourceWriter]:
    our_columns = [column for column in _OUR_COLUMNS if column in columns]
    our_columns += [column for column in columns if column not in (*_OUR_COLUMNS, *_UNDER_RAVEN_HEADINGS)]
    our_headings = [_RENAMED_COLUMNS.get(column, column) for column in our_columns]
    write_row = table_writer(file, [*_RAVEN_HEADINGS, *our_headings], "\t")
    selections = count(1)

    def write(offset_s: float, source: Source, detections: Iterable[Detection]) -> None:
        file_name = source.path.name if source.path else source.file
        full_path = str(source.path.absolute()) if source.path else source.file
        for detection in detections:
            our_cells = row(source, detection, columns)
            low_hz, high_hz = detection.band_within(source)
            cells = [
                next(selections),
                "Spectrogram 1",
                source.channel or 1,
                round(offset_s + detection.bout.start_s, 6),
                round(offset_s + detection.bout.end_s, 6),
                low_hz,
                high_hz,
                file_name,
                full_path,
                our_cells["start_s"],
                detection.label,
            ]
            cells += [our_cells[column] for column in our_columns]
            write_row(one_line(cell) if isinstance(cell, str) else cell for cell in cells)

    yield write
