"""Write files and folders so that they appear whole or not at all."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from eso_edge.errors import EsoEdgeError

PARTIAL_SUFFIX = ".partial"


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
        partial.replace(target)
    except OSError as error:
        if error.filename == str(partial):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def open_for_text(path: Path) -> TextIO:
    """UTF-8, with line ends as written. A file name that is not valid text is escaped."""
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


@contextmanager
def atomic_text(path: Path) -> Iterator[TextIO]:
    with atomic_path(path) as partial, open_for_text(partial) as file:
        yield file


def remove_partial_files(path: Path) -> None:
    """Delete what a killed process left of its attempts at `path`. None may be writing it now."""
    for partial in path.parent.glob(f".{glob.escape(path.name[:50])}.????????{PARTIAL_SUFFIX}"):
        partial.unlink()


@contextmanager
def staging_folder(folder: Path) -> Iterator[Path]:
    """Give an empty, hidden folder on the same disk as `folder`. It is deleted afterwards."""
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    staged = _hidden_sibling(nearest / "results", PARTIAL_SUFFIX)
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
        source.replace(destination)
