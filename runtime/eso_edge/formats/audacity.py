"""An Audacity label track, with each label's frequency range on a line of its own."""

from collections.abc import Sequence
from typing import TextIO

from eso_edge.files.tables import as_text
from eso_edge.formats.rows import DetectionsBySource, end_to_end, one_line


def write(file: TextIO, by_source: DetectionsBySource, _extra_columns: Sequence[str]) -> None:
    for offset_s, source, detections in end_to_end(by_source):
        for detection in detections:
            start_s = offset_s + detection.bout.start_s
            end_s = offset_s + detection.bout.end_s
            low_hz, high_hz = detection.band_within(source)
            label = as_text(one_line(detection.label))
            file.write(f"{start_s:.6f}\t{end_s:.6f}\t{label}\n")
            file.write(f"\\\t{low_hz:.6f}\t{high_hz:.6f}\n")
