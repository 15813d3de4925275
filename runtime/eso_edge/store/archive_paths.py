"""Keep an archive's path in a data folder, and find the archive again after it has moved."""

import os
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

StoredText = str | bytes


def storable(name: str) -> StoredText:
    """A file name for SQLite, which takes one that is not UTF-8 only as bytes. `os.fsdecode` reverses it."""
    try:
        name.encode("utf-8")
    except UnicodeEncodeError:
        return os.fsencode(name)
    return name


def relative_path(archive: Path, data_folder: Path) -> StoredText | None:
    """None if they are on different drives of Windows."""
    try:
        return storable(Path(os.path.relpath(archive, data_folder.resolve())).as_posix())
    except ValueError:
        return None


def locate_archive(
    path: str, relative: str | None, data_folder: Path, moved_to: Sequence[Path], some_files: Sequence[str]
) -> Path:
    """The first folder that holds any of `some_files`, or else the path under which it was replayed."""
    # This reads the paths of every system, since the archive may have been replayed on another.
    name = PureWindowsPath(path).name
    candidates = [folder.absolute() / below for folder in moved_to for below in (name, "")]
    if relative is not None:
        candidates.append(Path(os.path.normpath(data_folder.resolve() / relative)))
    for candidate in candidates:
        if any(os.path.isfile(candidate / file) for file in some_files):  # noqa: PTH113 (it never raises)
            return candidate
    return Path(path)
