"""What a folder's name says: the split that it holds, the kind of file that it holds, or a site."""

import re

from eso_edge.names import folded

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
