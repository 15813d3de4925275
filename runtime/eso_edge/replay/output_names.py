"""Name each recording's own outputs, in folders like the archive's."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from eso_edge.audio.reader import STANDARD_INPUT


class OutputNames:
    """Names the files that belong to one recording each: its table and its clips.

    `paths` are what the user named, and `names` the recordings found there.
    """

    def __init__(self, paths: Sequence[str], names: Sequence[str]) -> None:
        folders = {path if path.is_dir() else path.parent for path in map(_absolute, paths)}
        # Paths on two drives of Windows have no folder in common.
        is_on_one_drive = len({folder.drive.casefold() for folder in folders}) == 1
        self._root = Path(os.path.commonpath(list(folders))) if is_on_one_drive else None
        stem_counts = Counter(map(_stem_key, names))
        self._shared_stems = {stem for stem, count in stem_counts.items() if count > 1}

    def path_for(self, name: str, folder: Path, suffix: str) -> Path:
        """`a.wav` gives `a` + suffix, but keeps its extension if there is also an `a.flac`."""
        if name == STANDARD_INPUT:
            return folder / f"stdin{suffix}"
        relative = self._relative(_absolute(name))
        stem = relative.name if _stem_key(name) in self._shared_stems else relative.stem
        return folder / relative.parent / f"{stem}{suffix}"

    def _relative(self, path: Path) -> Path:
        if self._root is not None:
            return path.relative_to(self._root)
        drive_folder = path.drive.replace(":", "").strip("\\")
        return drive_folder / path.relative_to(path.anchor)


def _absolute(name: str) -> Path:
    """Without `..`, so that no output can land outside its folder. Links are left as they are."""
    return Path(os.path.abspath(name))  # noqa: PTH100


def _stem_key(name: str) -> str:
    """The same for two recordings whose outputs would get one name, also where case is ignored."""
    path = _absolute(name)
    return str(path.parent / path.stem).casefold()
