"""Write bouts or calls in the formats that ecologists' tools read. One module a format, with a `writer`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Literal, TextIO

if TYPE_CHECKING:
    from eso_edge.formats.rows import Detection, DetectionsBySource, Source

Table = Literal["bouts", "calls"]

SUFFIXES = {
    "csv": ".bouts.csv",
    "jsonl": ".bouts.jsonl",
    "raven": ".bouts.selections.txt",
    "audacity": ".bouts.labels.txt",
    "svl": ".bouts.svl",
}
"""Each format, and how its files of bouts end when there is one for each recording."""


def suffix_of(format_name: str, table: Table) -> str:
    return SUFFIXES[format_name].replace("bouts", table)


@contextmanager
def detections_writer(
    file: TextIO, format_name: str, extra_columns: Sequence[str] = (), table: Table = "bouts"
) -> Iterator[Callable[["Source", Iterable["Detection"]], None]]:
    """Give a function that writes one source's detections. Formats with a time axis lay sources end to end.

    `extra_columns` are keys of `Detection.extra`, for the formats that have columns.
    """
    # Loaded here, so that listing the formats in a command's help needs no numpy.
    from eso_edge.formats.rows import CALL_COLUMNS, COLUMNS

    module = import_module(f"eso_edge.formats.{format_name}")
    columns = [*(CALL_COLUMNS if table == "calls" else COLUMNS), *extra_columns]
    offset_s = 0.0
    with module.writer(file, columns) as write:

        def write_next(source: "Source", detections: Iterable["Detection"]) -> None:
            nonlocal offset_s
            write(offset_s, source, detections)
            offset_s += source.duration_s

        yield write_next


def write_detections(
    file: TextIO,
    format_name: str,
    by_source: "DetectionsBySource",
    extra_columns: Sequence[str] = (),
    table: Table = "bouts",
) -> None:
    """Write the detections as they arrive."""
    with detections_writer(file, format_name, extra_columns, table) as write:
        for source, detections in by_source:
            write(source, detections)
