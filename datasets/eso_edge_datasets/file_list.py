"""Read one of ESO's lists of recordings, such as `DataFiles/test.txt`."""

from dataclasses import dataclass
from pathlib import Path

from eso_edge.files.cells import SEPARATORS, split_line
from eso_edge.files.tables import open_text
from eso_edge.names import folded
from eso_edge_datasets.names import AudioIndex, only_one, parse_name

_HEADINGS = ("file", "files", "filename", "file name", "file_name", "name", "recording")
# A comment, and the line with which Excel notes its separator.
_NOT_A_NAME = ("#", "sep=")
# What a spreadsheet puts around a column of names.
_WRAPPING = ' \t\r\n\xa0\x1a",;'


@dataclass(frozen=True, kw_only=True)
class FileList:
    """The recordings that a list names, each once and in its order, and the lines that name none."""

    recordings: list[Path]
    missing: list[str]


def read_file_list(path: Path, index: AudioIndex) -> FileList:
    """Each line has one name, perhaps beside other columns. A heading and comments are passed over."""
    with open_text(path) as file:
        lines = [line.strip(_WRAPPING) for line in file]

    recordings: list[Path] = []
    missing = []
    for line in filter(None, lines):
        cells = [cell for separator in SEPARATORS for cell in split_line(line, separator)]
        in_cells = {_recording_called(cell, path, index) for cell in cells} - {None}
        audio = _recording_called(line, path, index)
        if audio is None and len(in_cells) == 1:
            audio = in_cells.pop()

        is_heading = not recordings and any(folded(cell) in _HEADINGS for cell in cells)
        if audio is not None:
            recordings.append(audio)
        elif not is_heading and not line.startswith(_NOT_A_NAME):
            missing.append(line)
    return FileList(recordings=list(dict.fromkeys(recordings)), missing=missing)


def _recording_called(text: str, file_list: Path, index: AudioIndex) -> Path | None:
    name = parse_name(text)
    candidates = index.in_folders(name, name.folders)
    if not candidates and name.is_absolute and not index.is_site_here(name.folders):
        candidates = index.in_any_folder(name)  # The path is another computer's.
    return only_one(candidates, file_list, text)
