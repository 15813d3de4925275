"""Find where a dataset's folder keeps its audio, annotations and lists. No file is opened here.

A folder's name may say which split it holds, which kind of file it holds, or a site.
"""

import os
import re
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from eso_edge.audio.search import find_audio
from eso_edge.errors import EsoEdgeError
from eso_edge.names import folded
from eso_edge_datasets.annotations import SUFFIXES

REVIEW_SUFFIXES = {"misses": ".misses.selections.txt", "false_alarms": ".false-alarms.selections.txt"}
"""How the lists that an evaluation writes end. They are never read as annotations."""

# These are found only so that the user can be told how to convert them.
_SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
# Hidden files, the lock files of an open spreadsheet, and what macOS adds to a zip file.
_IGNORED_PREFIXES = (".", "~$", "__MACOSX")

Folders = tuple[str, ...]
"""The names of the folders that a file lies in, outermost first."""

TRAIN = "train"
VALIDATION = "validation"
TEST = "test"

_SPLIT_SPELLINGS = {
    "train": TRAIN,
    "training": TRAIN,
    "validation": VALIDATION,
    "valid": VALIDATION,
    "val": VALIDATION,
    "test": TEST,
    "testing": TEST,
}
# With or without a plural s, alone or together, as in `wav_files` and `Raven selection tables`.
_KINDS_OF_FILE = {
    "audio",
    "data",
    "file",
    "flac",
    "mp3",
    "recording",
    "sound",
    "wav",
    "annotation",
    "audacity",
    "csv",
    "label",
    "raven",
    "selection",
    "svl",
    "table",
}


@dataclass(frozen=True, kw_only=True)
class Layout:
    """ESO's `Audio`, `Annotations` and `DataFiles`, or one folder that holds audio and annotations alike."""

    folder: Path
    audio_folder: Path
    annotation_folder: Path
    audio_files: list[Path]
    list_files: list[Path]
    """ESO's lists of recordings, such as `DataFiles/test.txt`."""

    def name_of(self, audio: Path) -> str:
        """The recording's path within the dataset."""
        return audio.relative_to(self.audio_folder).as_posix()

    def folders_of(self, audio: Path) -> tuple[str, ...]:
        """The names of the folders between the dataset and the recording, outermost first."""
        return audio.relative_to(self.audio_folder).parts[:-1]


def find_layout(folder: Path) -> Layout:
    """A folder has ESO's layout if it holds `DataFiles`, in any letter case."""
    if not folder.exists():
        raise EsoEdgeError(f"{folder}: no such folder")
    if not folder.is_dir():
        raise EsoEdgeError(f"{folder}: is not a folder")

    subfolders = _subfolders(folder)
    audio_folder = folder
    annotation_folder = folder
    list_files = []
    if "datafiles" in subfolders:
        audio_folder = subfolders.get("audio", folder)
        annotation_folder = subfolders.get("annotations", folder)
        list_files = sorted(subfolders["datafiles"].glob("[!.]*.[tT][xX][tT]"))

    audio_files = find_audio([audio_folder])
    if not audio_files:
        raise EsoEdgeError(f"{audio_folder}: holds no recordings")
    _refuse_inner_datasets(folder, audio_files)
    return Layout(
        folder=folder,
        audio_folder=audio_folder,
        annotation_folder=annotation_folder,
        audio_files=audio_files,
        list_files=list_files,
    )


def _subfolders(folder: Path) -> dict[str, Path]:
    return {path.name.casefold(): path for path in folder.iterdir() if path.is_dir()}


def _refuse_inner_datasets(folder: Path, audio_files: list[Path]) -> None:
    """Read from above, an ESO dataset would have its lists ignored, and its test data trained on."""
    audio_folders = {audio.parent for audio in audio_files}
    ancestors = {
        ancestor for audio_folder in audio_folders for ancestor in (audio_folder, *audio_folder.parents)
    }
    for ancestor in sorted(ancestors):
        is_inner_audio_folder = ancestor.name.casefold() == "audio" and folder in ancestor.parent.parents
        if is_inner_audio_folder and "datafiles" in _subfolders(ancestor.parent):
            raise EsoEdgeError(
                f"{folder}: holds {ancestor.parent}, a dataset with lists of its own; name that folder itself"
            )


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


def split_called(name: str) -> str | None:
    """The split that a folder or list of this name holds, if any."""
    return _SPLIT_SPELLINGS.get(folded(name))


def split_of_folders(folders: Folders) -> str | None:
    """The split of a file that lies in these folders. A test folder anywhere makes it test data."""
    splits = [split_called(folder) for folder in folders]
    for split in (TEST, VALIDATION, TRAIN):
        if split in splits:
            return split
    return None


def site_folders(folders: Folders) -> Folders:
    """The folders that may name a site, folded. They are the same for `audio/North` and `labels/north`.

    >>> site_folders(("train", "Audio", "North", "2024"))
    ('north', '2024')
    """
    names = (folded(folder) for folder in folders)
    return tuple(name for name in names if name not in _SPLIT_SPELLINGS and not _is_kind_of_file(name))


def _is_kind_of_file(name: str) -> bool:
    return all(word.removesuffix("s") in _KINDS_OF_FILE for word in re.split("[ _-]", name))
