"""The headings under which Raven, Kaleidoscope, warbleR, crowsetta, BirdNET and people keep a box's parts."""

from collections.abc import Sequence
from pathlib import Path

from eso_edge.files.tables import Columns, HeaderNotFoundError, TableHeader, find_header, open_text, top_lines

LABEL_COLUMNS = (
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
    # Only crowsetta's tables have this.
    "annot_path": [],
    # Only the tables that a replay writes have these: its bouts, and its scores.
    "max_probability": [],
    "probability": [],
}

# Kaleidoscope's OFFSET is a box's start. Everywhere else, the offset is its end.
_KALEIDOSCOPE: Columns = {"start_s": ["offset"], "duration_s": ["duration"], "file": ["in file"]}
_KALEIDOSCOPE_MARK: Columns = {"in file": []}


def find_box_header(path: Path, lines: Sequence[str], label_columns: Sequence[str]) -> TableHeader:
    """The header among a table's top lines, with the place of each known column that it has."""
    labels: Columns = {name: [] for name in label_columns}
    try:
        return find_header(path, lines, _START, {**_OTHER_COLUMNS, **labels})
    except HeaderNotFoundError as not_found:
        try:
            return find_header(path, lines, {**_KALEIDOSCOPE, **_KALEIDOSCOPE_MARK}, {"folder": [], **labels})
        except HeaderNotFoundError:
            raise not_found from None


def names_recordings(path: Path) -> bool:
    """Whether the file has a header with a start time and a file column, and is not a table of scores."""
    with open_text(path, keep_bad_bytes=True) as file:
        lines = top_lines(file)
    try:
        columns = find_box_header(path, lines, []).places
    except HeaderNotFoundError:
        return False
    is_score_table = "probability" in columns and "end_s" not in columns and "duration_s" not in columns
    return "file" in columns and not is_score_table
