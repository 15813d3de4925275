"""JSON Lines, one bout an object. What is unknown is null."""

import json
from collections.abc import Sequence
from typing import TextIO

from eso_edge.formats.rows import DetectionsBySource, row


def write(file: TextIO, by_source: DetectionsBySource, extra_columns: Sequence[str]) -> None:
    for source, detections in by_source:
        for detection in detections:
            cells = row(source, detection, extra_columns)
            known = {name: None if cell == "" else cell for name, cell in cells.items()}
            file.write(json.dumps(known, ensure_ascii=False) + "\n")
