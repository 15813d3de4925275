"""A Raven selection table."""

from collections.abc import Sequence
from typing import TextIO

from eso_edge.files.tables import table_writer
from eso_edge.formats.rows import DetectionsBySource, end_to_end, one_line, row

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
_OUR_COLUMNS = (
    "start_time",
    "windows",
    "max_probability",
    "mean_probability",
    "recorder",
    "model",
    "channel",
)
# Raven matches headings whatever their case, and has a Channel of its own.
_RENAMED_COLUMNS = {"channel": "scored_channel"}


def write(file: TextIO, by_source: DetectionsBySource, extra_columns: Sequence[str]) -> None:
    our_columns = [*_OUR_COLUMNS, *extra_columns]
    our_headings = [_RENAMED_COLUMNS.get(column, column) for column in our_columns]
    write_row = table_writer(file, [*_RAVEN_HEADINGS, *our_headings], "\t")
    selection = 0
    for offset_s, source, detections in end_to_end(by_source):
        file_name = source.path.name if source.path else source.file
        full_path = str(source.path.absolute()) if source.path else source.file
        for detection in detections:
            selection += 1
            our_cells = row(source, detection, extra_columns)
            low_hz, high_hz = detection.band_within(source)
            cells = [
                selection,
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
