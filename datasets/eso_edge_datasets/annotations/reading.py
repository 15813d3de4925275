"""Choose the reader for an annotation file."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from eso_edge.errors import EsoEdgeError
from eso_edge_datasets.annotations.audacity import is_label_track, read_label_track
from eso_edge_datasets.annotations.box import Box
from eso_edge_datasets.annotations.jsonl import has_file_key, read_jsonl
from eso_edge_datasets.annotations.svl import read_svl
from eso_edge_datasets.annotations.table import names_recordings, read_box_table

SUFFIXES = (".svl", ".txt", ".csv", ".tsv", ".jsonl")
MAX_ANNOTATION_BYTES = 256 << 20


def read_annotations(
    path: Path, label_column: str | None = None, *, labels: Collection[str] = (), needs_labels: bool = True
) -> list[Box]:
    """All of a file's boxes, in its own order, or an error that names the line that cannot be read.

    `labels` are the wanted species, for a table that has a column for each. Without `needs_labels`, it
    is no error that a table's labels are under an unknown heading.
    """
    _refuse_if_too_large(path)
    if path.suffix.lower() == ".svl":
        boxes = read_svl(path)
    elif path.suffix.lower() == ".jsonl":
        boxes = read_jsonl(path)
    elif is_label_track(path):
        boxes = read_label_track(path)
    else:
        boxes = read_box_table(path, label_column, labels, needs_labels=needs_labels)
    if any(box.verdict and box.confidence is not None for box in boxes):
        # Somebody has reviewed a detector's table, and did not get to the rows without a verdict.
        boxes = [
            box if box.verdict or box.confidence is None else replace(box, verdict="unsure") for box in boxes
        ]
    return boxes


def has_file_column(path: Path) -> bool:
    """Whether the file is a table of boxes that says which recording each is in. Only its top is read."""
    if path.suffix.lower() == ".svl":
        return False
    if path.suffix.lower() == ".jsonl":
        return has_file_key(path)
    return names_recordings(path)


def _refuse_if_too_large(path: Path) -> None:
    if path.stat().st_size > MAX_ANNOTATION_BYTES:
        raise EsoEdgeError(f"{path}: is larger than the limit of {MAX_ANNOTATION_BYTES >> 20} MiB")
