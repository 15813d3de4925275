"""JSON Lines, one bout or call an object. What is unknown is null."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from eso_edge.formats.rows import Detection, Source, SourceWriter, row


@contextmanager
def writer(file: TextIO, columns: Sequence[str]) -> Iterator[SourceWriter]:
    def write(_offset_s: float, source: Source, detections: Iterable[Detection]) -> None:
        for detection in detections:
            cells = row(source, detection, columns)
            known = {name: None if cell == "" else cell for name, cell in cells.items()}
            file.write(json.dumps(known, ensure_ascii=False) + "\n")

    yield write
