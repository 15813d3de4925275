"""A Raven selection table."""

from collections.abc import Sequence
from itertools import count
from typing import TextIO

from eso_edge.files.tables import table_writer
from eso_edge.formats.rows import DetectionsBySource, end_to_end, one_line, row

_RAVEN_COLUMNS = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"),
    *("Begin File", "Begin Path", "File Offset (s)", "Annotation"),
)
# Raven matches headings whatever their case, and has a Channel of its own.
_OUR_COLUMNS = {
    **{
        name: name
        for name in ("start_time", "windows", "max_probability", "mean_probability", "recorder", "model")
    },
    "channel": "scored_channel",
}


def write(file: TextIO, findings: DetectionsBySource, extra_columns: Sequence[str]) -> None:
    write_row = table_writer(file, [*_RAVEN_COLUMNS, *_OUR_COLUMNS.values(), *extra_columns], "\t")
    selections = count(1)
    for offset_s, source, detections in end_to_end(findings):
        names = (source.path.name, str(source.path.absolute())) if source.path else (source.file, source.file)
        for detection in detections:
            bout, ours = detection.bout, row(source, detection, extra_columns)
            cells = (
                *(next(selections), "Spectrogram 1", source.channel or 1),
                *(
                    round(offset_s + bout.start_s, 6),
                    round(offset_s + bout.end_s, 6),
                    *detection.band_within(source),
                ),
                *(*names, ours["start_s"], detection.label),
                *(ours[name] for name in (*_OUR_COLUMNS, *extra_columns)),
            )
            write_row(one_line(cell) if isinstance(cell, str) else cell for cell in cells)
