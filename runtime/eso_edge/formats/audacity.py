"""An Audacity label track, with each label's frequency range on a line of its own."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from eso_edge.files.tables import as_text
from eso_edge.formats.rows import Detection, Source, SourceWriter, one_line


@contextmanager
def writer(file: TextIO, _columns: Sequence[str]) -> Iterator[SourceWriter]:
    def write(offset_s: float, source: Source, detections: Iterable[Detection]) -> None:
        for detection in detections:
            start_s = offset_s + detection.bout.start_s
            end_s = offset_s + detection.bout.end_s
            low_hz, high_hz = detection.band_within(source)
            label = as_text(one_line(detection.label))
            file.write(f"{start_s:.6f}\t{end_s:.6f}\t{label}\n")
            file.write(f"\\\t{low_hz:.6f}\t{high_hz:.6f}\n")

    yield write
