"""Find the folders among cards that hold no data, as when a card was never copied or never written."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from eso_edge.console import some_of
from eso_edge.store.folders import find_data_folders, is_data_folder

_NO_CARDS = (".", "$", "__MACOSX", "lost+found", "System Volume Information")
_MAX_NAMES = 20


def missing_card_notices(paths: Iterable[Path]) -> list[str]:
    """A sentence for the user, if a folder beside the data folders under these paths holds none."""
    missing = sorted({folder for path in paths if path.is_dir() for folder in _without_data(path)})
    if not missing:
        return []
    return [f"these folders hold no recorder's data, and are left out: {some_of(missing, _MAX_NAMES)}"]


def _without_data(path: Path) -> Iterator[Path]:
    """Beside several cards, any folder may be a card. Beside one, only a folder without files counts."""
    children_with_data: dict[Path, set[Path]] = defaultdict(set)
    for folder in find_data_folders(path):
        while folder != path:
            children_with_data[folder.parent].add(folder)
            folder = folder.parent
    for parent, with_data in children_with_data.items():
        if is_data_folder(parent):
            continue
        for child in parent.iterdir():
            if child in with_data or not child.is_dir() or child.name.startswith(_NO_CARDS):
                continue
            if len(with_data) > 1 or (parent == path and not _has_files(child)):
                yield child


def _has_files(folder: Path) -> bool:
    return any(files for _folder, _children, files in os.walk(folder))
