"""Raven selection tables and CSV files: a header, and a box a row."""

import re
from collections.abc import Sequence
from pathlib import Path

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.files.tables import Row, read_table
from eso_edge_bench.annotations.box import Box
from eso_edge_bench.annotations.numbers import number, refuse_doubtful_marks, seconds


def _in_seconds(*names: str) -> tuple[str, ...]:
    """`start_s` comes before `start_time`, which may be a time of day."""
    return tuple(f"{name} {unit}" for unit in ("s", "sec", "secs", "seconds", "") for name in names)


_START = _in_seconds("start", "begin time", "start time", "begin", "onset", "t min", "from")
_COLUMNS = {
    "end_s": _in_seconds("end", "end time", "stop", "stop time", "offset", "t max", "to"),
    "duration_s": _in_seconds("duration", "delta time", "length"),
    "file": (
        "begin path",
        "begin file",
        "filename",
        "filepath",
        "path",
        "recording",
        "audio file",
        "in file",
    ),
    "file_offset": ("file offset (s)",),
    "low_hz": ("low freq (Hz)", "low freq", "low f"),
    "high_hz": ("high freq (Hz)", "high freq", "high f"),
    **dict.fromkeys(("selection", "max_probability"), ()),
}
_LABELS = (
    *("label", "annotation", "species", "species code", "common name", "scientific name"),
    *("class", "tag", "tags", "manual id"),
)
_TOTALS = ("total", "totals", "grand total")
_NOT_LABELS = re.compile(r"view|channel|(begin|end) .*|.*(note|comment|remark).*", re.IGNORECASE)


def read_boxes(path: Path, label_column: str | None) -> list[Box]:
    label_names = (label_column,) if label_column else _LABELS
    rows = list(read_table(path, {"start_s": _START}, _COLUMNS | dict.fromkeys(label_names, ()), others=True))
    rows = [row for row in rows if is_a_box(row)]
    if not rows:
        return []
    if not {"end_s", "duration_s"} & rows[0].cells.keys():
        raise EsoEdgeError(f"{path}: found no column end_s or duration_s")
    if label_column and label_column not in rows[0].cells:
        raise EsoEdgeError(f"{path}: found no column {label_column}")
    _refuse_running_times(rows)
    filled = [name for name in label_names if any(row.cells.get(name) for row in rows)]
    return boxes_from_rows(_once_a_selection(rows), filled or (label_column or _only_text_column(rows),))


def boxes_from_rows(rows: Sequence[Row], label_names: Sequence[str] = ("label",)) -> list[Box]:
    refuse_doubtful_marks(rows)
    return [_box(row, label_names) for row in rows]


def is_a_box(row: Row) -> bool:
    """Not a row of units under the header, nor one of totals at the foot."""
    is_units = row.cells["start_s"].strip("()[]").casefold() in ("s", "sec", "seconds")
    return not is_units and not any(cell.rstrip(":").casefold() in _TOTALS for cell in row.cells.values())


def _once_a_selection(rows: list[Row]) -> list[Row]:
    """Raven lists a selection once for each view and channel."""
    if "selection" not in rows[0].cells:
        return rows
    unique: dict[object, Row] = {}
    for row in rows:
        place = tuple(row.cells.get(name) for name in ("file", "start_s", "end_s"))
        unique.setdefault((row.cells["selection"] or row.line, place), row)
    return list(unique.values())


def _refuse_running_times(rows: list[Row]) -> None:
    columns = rows[0].cells
    is_raven_sequence = "selection" in columns and len({row.cells.get("file") for row in rows}) > 1
    if is_raven_sequence and "file_offset" not in columns:
        raise EsoEdgeError(
            f"{rows[0].path}: its times run on through several recordings; "
            "add the measurement File Offset (s) in Raven, and save it again"
        )


def _only_text_column(rows: list[Row]) -> str:
    """Where no usual heading has labels, they are in the one other column of words, if there is one."""
    names = [
        name
        for name in rows[0].cells
        if name not in ("start_s", *_COLUMNS)
        and not _NOT_LABELS.fullmatch(name)
        and any(re.match(r"[^\W\d]", row.cells[name]) for row in rows)
    ]
    if len(names) > 1:
        raise EsoEdgeError(
            f"{rows[0].path}: the labels may be in any of {some_of(names)}; choose with --label-column"
        )
    return names[0] if names else "label"


def _band_hz(row: Row) -> tuple[float, float] | None:
    """It only draws boxes, so a band that cannot be read does not stop an evaluation."""
    try:
        low_hz, high_hz = number(row, "low_hz"), number(row, "high_hz")
    except (KeyError, EsoEdgeError):
        return None
    return (low_hz, high_hz) if 0 <= low_hz < high_hz else None


def _box(row: Row, label_names: Sequence[str]) -> Box:
    cells, start_s = row.cells, seconds(row, "start_s")
    end_s = seconds(row, "end_s") if "end_s" in cells else start_s + seconds(row, "duration_s")
    # Raven rounds the offset to 0.1 ms, so one that agrees with the start is the poorer figure.
    if cells.get("file_offset") and abs((offset_s := seconds(row, "file_offset")) - start_s) > 1e-3:
        start_s, end_s = offset_s, round(offset_s + end_s - start_s, 9)
    labels = tuple(cells[name] for name in label_names if cells.get(name))
    try:
        return Box(start_s, end_s, labels, _band_hz(row), cells.get("file", ""), "max_probability" in cells)
    except ValueError as error:
        raise row.error(str(error)) from None
