"""The names inside a data folder, and the search for data folders."""

from pathlib import Path

from eso_edge.errors import EsoEdgeError
from eso_edge.store.clips import BACKGROUND_FOLDER

DATABASE_NAME = "recorder.sqlite3"
SET_ASIDE_PATTERN = "recorder.damaged-*.sqlite3"
CLIPS_FOLDER = "clips"
VERDICTS_NAME = "verdicts.csv"
MAX_SEARCH_DEPTH = 3
# Deleted data folders lie in $RECYCLE.BIN and .Trashes.
_HIDDEN_PREFIXES = (".", "$", "__MACOSX")


def set_aside_databases(folder: Path) -> list[Path]:
    """The damaged databases that the recorder has set aside, oldest first."""
    return sorted(folder.glob(SET_ASIDE_PATTERN))


def is_data_folder(folder: Path) -> bool:
    return (folder / DATABASE_NAME).is_file() or bool(set_aside_databases(folder))


def find_data_folders(path: Path) -> list[Path]:
    """The data folders at `path` and up to `MAX_SEARCH_DEPTH` levels below it. There is at least one.

    `path` may also be a data folder's database.
    """
    if path.is_file() and path.name == DATABASE_NAME:
        return [path.parent]
    if not path.is_dir():
        raise EsoEdgeError(f"{path}: no such folder")
    found = _search(path, MAX_SEARCH_DEPTH)
    if not found:
        raise EsoEdgeError(
            f"{path}: holds no {DATABASE_NAME}; `eso-edge listen` or `replay --data-dir` makes it"
        )
    return found


def _search(folder: Path, levels_left: int) -> list[Path]:
    found = []
    try:
        if is_data_folder(folder):
            found.append(folder)
        if levels_left == 0:
            return found
        children = sorted(child for child in folder.iterdir() if child.is_dir())
    except PermissionError:
        # A card's root has folders such as lost+found, which only the system may enter.
        return found
    for child in children:
        is_clips_folder = folder in found and child.name == CLIPS_FOLDER
        if not is_clips_folder and not child.name.startswith(_HIDDEN_PREFIXES):
            found += _search(child, levels_left - 1)
    return found


def belongs_to_data_folder(path: Path, folder: Path) -> bool:
    """Whether this is, or would be, one of the data folder's databases, verdicts or recordings."""
    path = path.resolve()
    folder = folder.resolve()
    is_database = path.parent == folder and ".sqlite3" in path.name
    is_recording = any(path.is_relative_to(folder / name) for name in (CLIPS_FOLDER, BACKGROUND_FOLDER))
    return is_database or is_recording or path == folder / VERDICTS_NAME
