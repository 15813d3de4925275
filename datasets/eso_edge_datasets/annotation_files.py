"""Find the files in a dataset's folder that may hold annotations."""

import os
from fnmatch import fnmatch
from pathlib import Path

from eso_edge_datasets.annotations import SUFFIXES

REVIEW_SUFFIXES = {"misses": ".misses.selections.txt", "false_alarms": ".false-alarms.selections.txt"}
"""How the lists that an evaluation writes end. They are never read as annotations."""

# These are found only so that the user can be told how to convert them.
_SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
# Hidden files, the lock files of an open spreadsheet, and what macOS adds to a zip file.
_IGNORED_PREFIXES = (".", "~$", "__MACOSX")


def find_annotation_files(folder: Path, pattern: str) -> list[Path]:
    """The files named like `pattern`, in order. Linked folders are searched too, each once."""
    found = []
    searched: set[Path] = set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        real_parent = Path(parent).resolve()
        if real_parent in searched:
            subfolders.clear()
            continue
        searched.add(real_parent)
        subfolders[:] = sorted(name for name in subfolders if _may_hold_annotations(name))
        found += [Path(parent, name) for name in names if _is_annotation_name(name, pattern)]
    return sorted(path for path in found if path.is_file())


def is_spreadsheet(path: Path) -> bool:
    return path.suffix.lower() in _SPREADSHEET_SUFFIXES


def _may_hold_annotations(folder_name: str) -> bool:
    return not folder_name.startswith(_IGNORED_PREFIXES) and folder_name.casefold() != "datafiles"


def _is_annotation_name(name: str, pattern: str) -> bool:
    if name.startswith(_IGNORED_PREFIXES) or name.endswith(tuple(REVIEW_SUFFIXES.values())):
        return False
    return name.lower().endswith(SUFFIXES + _SPREADSHEET_SUFFIXES) and fnmatch(
        name.casefold(), pattern.casefold()
    )
