"""Write detections in the formats that ecologists' tools read. One module a format, each with `write`."""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from eso_edge.formats.rows import DetectionsBySource

SUFFIXES = {
    "csv": ".bouts.csv",
    "jsonl": ".bouts.jsonl",
    "raven": ".bouts.selections.txt",
    "audacity": ".bouts.labels.txt",
    "svl": ".bouts.svl",
}
"""Each format, and how its files end when there is one for each recording."""


def write_detections(
    file: TextIO, format_name: str, by_source: "DetectionsBySource", extra_columns: Sequence[str] = ()
) -> None:
    """Write the detections as they arrive. Formats with a time axis lay the sources end to end.

    `extra_columns` are keys of `Detection.extra`, for the formats that have columns.
    """
    # Loaded here, so that listing the formats in a command's help needs no numpy.
    module = import_module(f"eso_edge.formats.{format_name}")
    module.write(file, by_source, extra_columns)
