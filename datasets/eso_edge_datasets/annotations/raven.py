"""What is particular to Raven's selection tables: several views, and recordings laid end to end."""

import re
from bisect import bisect_right
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from eso_edge.errors import EsoEdgeError
from eso_edge.files.tables import Row
from eso_edge.names import folded
from eso_edge_datasets.annotations.box import Box
from eso_edge_datasets.annotations.cell_values import seconds

# Raven rounds File Offset (s) to 0.1 ms, so times that differ by less than this are the same.
_ROUNDING_S = 1e-3
# Raven names a table after the first recording that was open.
_DEFAULT_TABLE_NAME = re.compile(r"(?P<first_recording>.+)\.table\.\d+\.selections\.txt")


def once_a_selection(rows: list[Row], label_columns: Sequence[str]) -> list[Row]:
    """The first row of each selection, with the channels of all. Raven has one for each view and channel."""
    if "selection" not in rows[0].cells:
        return rows
    identifying = ["selection", "file", "start_s", "end_s", *label_columns]
    first_rows: dict[object, Row] = {}
    for row in rows:
        identity = tuple(row.cells.get(column) for column in identifying)
        first = first_rows.setdefault(identity if row.cells["selection"] else row.line, row)
        if first is not row and "channel" in row.cells:
            first.cells["channel"] += f" {row.cells['channel']}"
    return list(first_rows.values())


def within_recordings(rows: list[Row], boxes: list[Box]) -> list[Box]:
    """The rows' boxes with times from the start of their own recording, not of the whole sequence."""
    boxes = [_with_end_file(row, box) for row, box in zip(rows, boxes, strict=True)]
    if "file_offset" not in rows[0].cells:
        if "selection" in rows[0].cells:
            refuse_running_times(rows[0].path, {box.file for box in boxes if box.file})
        return boxes

    file_starts_s = [_file_start_s(row, box) for row, box in zip(rows, boxes, strict=True)]
    sequence = _RecordingSequence(boxes, file_starts_s)
    moved = []
    for row, box, file_start_s in zip(rows, boxes, file_starts_s, strict=True):
        ends_where_it_starts = bool(row.cells.get("end_file")) and not box.end_file
        placed = box if ends_where_it_starts else sequence.with_end(box)
        if file_start_s:
            start_s = seconds(row, "file_offset")
            placed = replace(placed, start_s=start_s, end_s=round(start_s + box.end_s - box.start_s, 9))
        moved.append(placed)
    return moved


class _RecordingSequence:
    """Where each recording that has a selection starts, on the time axis of the whole table."""

    def __init__(self, boxes: list[Box], file_starts_s: list[float]) -> None:
        start_by_file = {box.file: start_s for box, start_s in zip(boxes, file_starts_s, strict=True)}
        self._files = sorted(start_by_file, key=start_by_file.__getitem__)
        self._starts_s = sorted(start_by_file.values())
        # Tables that were pasted together have no one axis, and tell nothing of what follows what.
        self._is_one_axis = all(
            self._files[self._place_at(box.start_s + _ROUNDING_S)] == box.file for box in boxes
        )

    def with_end(self, box: Box) -> Box:
        """The box, with the later recording that it reaches into and how far, if it does."""
        place = self._place_at(box.end_s - _ROUNDING_S)
        file = self._files[place]
        if not self._is_one_axis or self._starts_s[place] <= box.start_s or file == box.file:
            return box
        if box.end_file and not _is_same_file(box.end_file, file):
            return box
        return replace(box, end_file=file, end_in_end_file_s=round(box.end_s - self._starts_s[place], 9))

    def _place_at(self, time_s: float) -> int:
        return max(0, bisect_right(self._starts_s, time_s) - 1)


def _file_start_s(row: Row, box: Box) -> float:
    """Where the row's recording starts in the sequence."""
    if not row.cells["file_offset"]:
        raise row.error("File Offset (s) is empty, so its time within the recording is unknown")
    offset_s = seconds(row, "file_offset")
    if offset_s < 0:
        raise row.error(f"File Offset (s) is {offset_s:g}, which is before its recording starts")
    file_start_s = box.start_s - offset_s
    if abs(file_start_s) <= _ROUNDING_S:
        return 0.0
    if not box.file:
        raise row.error(
            "lies in a later recording than the first, but does not say which; "
            "add the measurement Begin File in Raven, and save it again"
        )
    return file_start_s


def _with_end_file(row: Row, box: Box) -> Box:
    end_file = row.cells.get("end_file", "")
    if not end_file or not box.file or _is_same_file(end_file, box.file):
        return box
    # Beside Begin Path, a bare End File is in the same folder.
    if PureWindowsPath(end_file).name == end_file:
        end_file = str(PureWindowsPath(box.file).parent / end_file)
    return replace(box, end_file=end_file)


def _is_same_file(first: str, second: str) -> bool:
    """One may be a path and the other a bare name. Windows paths take either kind of slash."""
    return folded(PureWindowsPath(first).name) == folded(PureWindowsPath(second).name)


def refuse_running_times(path: Path, files: Collection[str]) -> None:
    """Without File Offset (s), only the times in a sequence's first recording are its own."""
    default_name = _DEFAULT_TABLE_NAME.fullmatch(folded(path.name))
    starts_elsewhere = default_name is not None and any(
        default_name["first_recording"] not in (folded(file.stem), folded(file.name))
        for file in map(PureWindowsPath, files)
    )
    if len(files) > 1 or starts_elsewhere:
        raise EsoEdgeError(
            f"{path}: its times may run on through several recordings; "
            "add the measurement File Offset (s) in Raven, and save it again"
        )
