"""Read a table with a header and one box a row: a Raven selection table, a CSV file, and their like."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path, PureWindowsPath

from eso_edge.audio.search import AUDIO_SUFFIXES
from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.files.tables import (
    Columns,
    HeaderNotFoundError,
    Row,
    TableHeader,
    find_header,
    open_text,
    replace_bad_bytes,
    rows_under,
    top_lines,
)
from eso_edge.names import folded
from eso_edge_datasets.annotations.box import Box
from eso_edge_datasets.annotations.cell_values import band_hz, find_decimal_mark, seconds
from eso_edge_datasets.annotations.raven import once_a_selection, within_recordings
from eso_edge_datasets.annotations.verdict_columns import VerdictColumns, find_verdict_columns

_UNITS = ("s", "sec", "seconds")
# Headings of columns that hold words, but not labels.
_NOT_LABELS = re.compile(
    r"view|channel|indir|id|index|(begin|end) .*|.*(note|comment|remark).*", re.IGNORECASE
)
_CHANNEL = re.compile(r"\b\d{1,3}\b")
_STARTS_WITH_LETTER = re.compile(r"[^\W\d]")
# How R and Python write an empty cell.
_NO_VALUE = ("NA", "NaN", "None")
# Unknown columns are kept under their headings after this, so that none can hide a known column.
_UNKNOWN = "unknown: "

# The headings that Raven, Kaleidoscope, warbleR, crowsetta, BirdNET and people use.
_LABEL_COLUMNS = (
    "label",
    "annotation",
    "species",
    "species code",
    "common name",
    "scientific name",
    "class",
    "tag",
    "tags",
    "manual id",
)


def read_box_table(
    path: Path, label_column: str | None, labels: Collection[str], *, needs_labels: bool
) -> list[Box]:
    """A box for every row. The labels are in `label_column`, or else under the usual headings."""
    label_columns = [label_column] if label_column else list(_LABEL_COLUMNS)
    with open_text(path, keep_bad_bytes=True) as file:
        top = top_lines(file)
        header = _with_unknown_columns(find_box_header(path, top, {name: [] for name in label_columns}))
        lines = map(replace_bad_bytes, chain(top, file))
        rows = [row for row in rows_under(header, path, lines) if not _is_row_of_units(row)]
    if not rows:
        return []
    if "end_s" not in header.places and "duration_s" not in header.places:
        raise EsoEdgeError(f"{path}: found no column end_s or duration_s")
    if label_column and label_column not in header.places:
        raise EsoEdgeError(f"{path}: found no column {label_column}")

    if "file" not in header.places:
        _refuse_recordings_under_other_headings(rows)

    if "annot_path" in header.places and not label_column:
        label_columns.remove("annotation")  # crowsetta numbers its annotation files there.
    label_columns = [column for column in label_columns if any(row.cells.get(column) for row in rows)]
    unknown = {
        column: column.removeprefix(_UNKNOWN) for column in header.places if column.startswith(_UNKNOWN)
    }
    verdict_columns = find_verdict_columns(rows, unknown, labels)
    if needs_labels and not label_columns and not label_column and not verdict_columns.species:
        _refuse_labels_under_other_headings(rows, unknown, verdict_columns, labels)

    rows = once_a_selection(rows, label_columns)
    decimal_mark = find_decimal_mark(rows)
    # A table that has a channel 0 does not count its channels as we do.
    has_channels = "channel" in header.places and not any(0 in _channels(row) for row in rows)
    boxes = [
        verdict_columns.applied_to(_box(row, label_columns, decimal_mark, has_channels), row) for row in rows
    ]
    return within_recordings(rows, boxes)


def _with_unknown_columns(header: TableHeader) -> TableHeader:
    """Also ask for the columns that may hold labels under a heading that we do not know."""
    unknown = {
        _UNKNOWN + replace_bad_bytes(heading): place
        for place, heading in enumerate(header.headings)
        if place not in header.places.values() and not _NOT_LABELS.fullmatch(heading)
    }
    return replace(header, places=header.places | unknown)


def _is_row_of_units(row: Row) -> bool:
    """A row that says `s` where its times would be holds no box."""
    times = [row.cells[column] for column in ("start_s", "end_s", "duration_s") if column in row.cells]
    return all(time.strip("()[]").casefold() in _UNITS for time in times)


def _refuse_labels_under_other_headings(
    rows: list[Row], headings: Mapping[str, str], verdict_columns: VerdictColumns, labels: Collection[str]
) -> None:
    """Read without its labels, a table would make every species' box a call."""
    suspects = []
    for column, heading in headings.items():
        has_words = any(_is_word(row.cells[column]) for row in rows)
        may_be_a_species = column in verdict_columns.unread or folded(heading) in map(folded, labels)
        if column not in verdict_columns and (has_words or may_be_a_species):
            suspects.append(heading or "a column without a heading")
    if suspects:
        raise EsoEdgeError(
            f"{rows[0].path}: no usual column has labels, but they may be in {some_of(suspects)}; "
            "choose with --label-column, name a species' column of 1 and 0 with --label, "
            "or take every box for a call with --any-label"
        )


def _refuse_recordings_under_other_headings(rows: list[Row]) -> None:
    """Without a file column, every row goes to the recording that the table is named for."""
    table_name = folded(rows[0].path.name)
    for column in rows[0].cells:
        if not column.startswith(_UNKNOWN):
            continue
        for row in rows:
            cell = folded(row.cells[column])
            if not cell.endswith(tuple(AUDIO_SUFFIXES)):
                break
            if not table_name.startswith(PureWindowsPath(cell).stem):
                raise row.error(
                    f"the column {column.removeprefix(_UNKNOWN)!r} names another recording, "
                    f"{row.cells[column]}; call it file if it says where each box is, or else delete it"
                )


def _is_word(cell: str) -> bool:
    return cell not in _NO_VALUE and _STARTS_WITH_LETTER.match(cell) is not None


def recording_of(row: Row) -> str:
    file = row.cells.get("file", "")
    if file in _NO_VALUE:
        return ""
    folder = row.cells.get("folder")
    if file and folder and PureWindowsPath(file).name == file:
        return f"{folder}/{file}"
    return file


def _channels(row: Row) -> tuple[int, ...]:
    return tuple(sorted({int(number) for number in _CHANNEL.findall(row.cells.get("channel", ""))}))


def end_of(row: Row) -> float:
    if "end_s" in row.cells:
        return seconds(row, "end_s")
    return seconds(row, "start_s") + seconds(row, "duration_s")


def _box(row: Row, label_columns: Sequence[str], decimal_mark: str, has_channels: bool) -> Box:
    try:
        return Box(
            start_s=seconds(row, "start_s"),
            end_s=end_of(row),
            labels=tuple(row.cells[column] for column in label_columns if row.cells[column]),
            band_hz=band_hz(row, decimal_mark),
            file=recording_of(row),
            site=row.cells.get("site", ""),
            channels=_channels(row) if has_channels else (),
        )
    except ValueError as error:
        raise row.error(str(error)) from None


def _in_seconds(*names: str) -> list[str]:
    """Each name with each unit. `start_s` comes before `start_time`, which may be a time of day."""
    return [f"{name} {unit}" for unit in ("s", "sec", "secs", "seconds", "") for name in names]


_START: Columns = {
    "start_s": _in_seconds("start", "begin time", "start time", "begin", "onset", "t min", "from")
}
_OTHER_COLUMNS: Columns = {
    "end_s": _in_seconds("end", "end time", "stop", "stop time", "offset", "t max", "to"),
    "duration_s": _in_seconds("duration", "delta time", "length"),
    # A whole path comes before a bare name, because it also tells the site.
    "file": [
        "begin path",
        "filepath",
        "path",
        "notated path",
        "audio path",
        "begin file",
        "filename",
        "recording",
        "audio file",
        "audio filename",
        "sound file",
        "sound files",
        "wav file",
        "in file",
    ],
    "folder": [],
    "site": ["site id", "site name", "station", "location"],
    "end_file": ["end path"],
    "file_offset": ["file offset (s)"],
    "low_hz": ["low freq (Hz)", "low freq", "low f"],
    "high_hz": ["high freq (Hz)", "high freq", "high f"],
    "low_khz": ["low freq (kHz)", "bottom freq"],
    "high_khz": ["high freq (kHz)", "top freq"],
    "selection": [],
    "channel": [],
    # Only crowsetta's tables have this.
    "annot_path": [],
}

# Kaleidoscope's OFFSET is a box's start. Everywhere else, the offset is its end.
_KALEIDOSCOPE: Columns = {"start_s": ["offset"], "duration_s": ["duration"], "file": ["in file"]}
_KALEIDOSCOPE_MARK: Columns = {"in file": []}


def find_box_header(path: Path, lines: Sequence[str], more_columns: Columns) -> TableHeader:
    """The header among a table's top lines, with the place of each known column that it has."""
    try:
        return find_header(path, lines, _START, {**_OTHER_COLUMNS, **more_columns})
    except HeaderNotFoundError as not_found:
        try:
            return find_header(
                path, lines, {**_KALEIDOSCOPE, **_KALEIDOSCOPE_MARK}, {"folder": [], **more_columns}
            )
        except HeaderNotFoundError:
            raise not_found from None


def names_recordings(path: Path) -> bool:
    """Whether the file has a header with a start time and a file column, and is not a table of scores."""
    with open_text(path, keep_bad_bytes=True) as file:
        lines = top_lines(file)
    try:
        columns = find_box_header(path, lines, {"probability": []}).places
    except HeaderNotFoundError:
        return False
    is_score_table = "probability" in columns and "end_s" not in columns and "duration_s" not in columns
    return "file" in columns and not is_score_table
