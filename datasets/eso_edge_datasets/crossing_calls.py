"""Divide a call that runs from one recording into the next, as a Raven selection can."""

from dataclasses import replace
from pathlib import Path

from eso_edge.errors import EsoEdgeError
from eso_edge_datasets.annotations import Box
from eso_edge_datasets.durations import duration_s

# Programs differ a little over the length of a compressed recording.
_LENGTH_TOLERANCE_S = 0.5


def divide_call(box: Box, table: Path, first: Path | None, second: Path | None) -> tuple[Box, Box]:
    """The box's part in the recording where it starts, and its part in the one where it ends.

    `first` and `second` are those recordings, or None for one that is absent or may not be opened.
    """
    first_length_s = duration_s(first) if first else None
    second_length_s = duration_s(second) if second else None
    if box.end_in_end_file_s is not None:
        rest_s = box.end_in_end_file_s
    elif first_length_s is not None:
        rest_s = max(0.0, box.end_s - first_length_s)
    else:
        # Where the first recording ends is unknown, so all of the call may lie in the second.
        rest_s = box.end_s - box.start_s
        second_length_s = None
    cut_s = max(box.start_s, box.end_s - rest_s)

    if _runs_past(cut_s, first_length_s) or _runs_past(rest_s, second_length_s):
        raise EsoEdgeError(
            f"{table}: the selection at {box.start_s:g} s in {box.file} runs through more than two "
            "recordings; divide it"
        )
    call_id = f"{table}: {box.file} from {box.start_s} s to {box.end_s} s"
    first_part = replace(box, end_s=cut_s, call_id=call_id)
    second_part = replace(box, start_s=0.0, end_s=rest_s, call_id=call_id, continued=True)
    return first_part, second_part


def _runs_past(end_s: float, length_s: float | None) -> bool:
    return length_s is not None and end_s > length_s + _LENGTH_TOLERANCE_S
