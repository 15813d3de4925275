"""Write files and folders so that they appear whole or not at all."""

import glob
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from eso_edge.errors import EsoEdgeError

PARTIAL_SUFFIX = ".partial"

# Windows renames no file that is open. A virus scanner or the search index opens each new one for a moment.
_RENAME_RETRY_DELAYS_S = (0.01, 0.05, 0.2, 0.5, 1.0)


class FileInUseError(EsoEdgeError):
    """Windows would not let a file be replaced."""


def _rename(source: Path, destination: Path) -> None:
    """Give `source` the name `destination`, in place of any file that has it."""
    if sys.platform != "win32":
        source.replace(destination)
        return
    for delay_s in _RENAME_RETRY_DELAYS_S:
        try:
            source.replace(destination)
        except PermissionError:
            time.sleep(delay_s)
        else:
            return
    raise FileInUseError(
        f"{destination}: is open in another program, such as Excel, or is write-protected; "
        "close it, or choose another name"
    )


def check_not_in_use(path: Path) -> None:
    """Refuse a file that Windows would not let be replaced just now."""
    if sys.platform == "win32" and path.is_file():
        target = path.resolve()
        _rename(target, target)


def _hidden_sibling(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name[:50]}.{os.urandom(4).hex()}{suffix}")


def _sync(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Give a temporary file name to write to. It becomes `path` if the block succeeds."""
    if path.is_dir():
        raise EsoEdgeError(f"{path}: is a folder, but a file name is needed")
    if path.exists() and not path.is_file():
        yield path  # Renaming over /dev/null or a pipe would destroy it.
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = _hidden_sibling(target, PARTIAL_SUFFIX)
    try:
        yield partial
        _sync(partial)
        _rename(partial, target)
    except OSError as error:
        if error.filename == str(partial):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def open_for_text(path: Path) -> TextIO:
    """UTF-8, with line ends as written. A file name that is not valid text is escaped."""
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


def remove_partial_files(path: Path) -> None:
    """Delete what a killed process left of its attempts at `path`. None may be writing it now."""
    for partial in path.parent.glob(f".{glob.escape(path.name[:50])}.????????{PARTIAL_SUFFIX}"):
        partial.unlink()


def absolute(path: str | Path) -> Path:
    """Without `..`. Links are not followed, since a link's name may be a site's."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def nearest_existing(path: Path) -> Path:
    """`path` itself if it exists, or else the nearest of its parents that does."""
    absolute = path.absolute()
    return next(each for each in (absolute, *absolute.parents) if each.exists())


@contextmanager
def staging_folder(folder: Path) -> Iterator[Path]:
    """Give an empty, hidden folder on the same disk as `folder`. It is deleted afterwards."""
    staged = _hidden_sibling(nearest_existing(folder) / "results", PARTIAL_SUFFIX)
    staged.mkdir()
    try:
        yield staged
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def move_into(staged: Path, folder: Path) -> None:
    """Move every file of `staged` to its place in `folder`. A folder that is new appears whole."""
    for file in staged.rglob("*"):
        if file.is_file():
            _sync(file)
    _move(staged, folder)


def _move(source: Path, destination: Path) -> None:
    if source.is_dir() and destination.is_dir():
        for entry in sorted(source.iterdir()):
            _move(entry, destination / entry.name)
    else:
        destination.parent.mkdir(parents=True, exist_ok=True)
        _rename(source, destination)
