"""ESO's lists of recordings, such as `DataFiles/test.txt`."""

import re
from pathlib import Path

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.files.tables import open_text
from eso_edge_bench.annotations.box import folded
from eso_edge_bench.dataset.names import AudioIndex

_HEADINGS = ("file", "files", "filename", "file name", "file_name", "name", "recording")
# What a spreadsheet puts around a column of names.
_WRAPPING = ' \t\r\n\xa0\x1a",;'


def read_file_list(path: Path, index: AudioIndex, *, must_be_whole: bool = True) -> list[Path]:
    """The recordings, each once, in the list's order. One that is missing would skew every figure."""
    with open_text(path) as file:
        names = [name for line in file if (name := line.strip(_WRAPPING))]
    found = {name: index.named(name, path) or _in_a_row(name, path, index) for name in names}
    missing = [
        name
        for name, audio in found.items()
        if audio is None
        and not name.startswith(("#", "sep="))
        and folded(re.split("[,;\t]", name)[0]) not in _HEADINGS
    ]
    if missing and must_be_whole:
        raise EsoEdgeError(
            f"{path}: Audio has no recording called {some_of(repr(name[:100]) for name in missing)}; "
            "the list needs one name a line"
        )
    return [audio for audio in dict.fromkeys(found.values()) if audio]


def _in_a_row(line: str, path: Path, index: AudioIndex) -> Path | None:
    """The one recording in a row that has other columns too, such as remarks."""
    found = {index.named(cell.strip(_WRAPPING), path) for cell in re.split("[,;\t]", line)} - {None}
    return found.pop() if len(found) == 1 else None
