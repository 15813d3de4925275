"""Decide which folder is a recording's archive, since the folders directly in it are the sites."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from eso_edge.errors import UsageError


@dataclass(frozen=True, slots=True)
class ArchiveFolder:
    """A folder of recordings, as an archive and the path below it."""

    archive: Path
    subfolder: str
    """With forward slashes. Empty for the archive itself."""

    @property
    def path(self) -> Path:
        return self.archive / self.subfolder


class ArchiveChooser:
    """Finds the archives of a run's recordings.

    An archive is the folder that the user `named`, or else follows from the run's `paths`. If a `known`
    archive holds those, it stays the archive, so that replaying one site does not change its name.
    """

    def __init__(self, paths: Sequence[str], named: Path | None, known: Iterable[Path]) -> None:
        self._is_named = named is not None
        self._known = set(known)
        self._given = _given_archives(paths)
        self._chosen: dict[Path, ArchiveFolder] = {}
        if named is not None:
            archive = absolute(named)
            for given in self._given:
                if not given.is_relative_to(archive):
                    raise UsageError(f"{given}: is not in {named}, which --archive names")
            self._given = {archive}
            self._known = set()

    def choose(self, folder: Path, last_seen: ArchiveFolder | None) -> ArchiveFolder:
        """`last_seen` is where an earlier run found this recording, which may show that its archive moved."""
        if last_seen and last_seen.subfolder and not self._is_named:
            parts = tuple(last_seen.subfolder.split("/"))
            if folder.parts[-len(parts) :] == parts:
                self._add_known(folder.parents[len(parts) - 1])
        if folder not in self._chosen:
            given = _nearest(self._given, folder) or folder
            archive = _nearest(self._known, given) or given
            subfolder = "/".join(folder.relative_to(archive).parts)
            self._chosen[folder] = ArchiveFolder(archive, subfolder)
        return self._chosen[folder]

    def _add_known(self, archive: Path) -> None:
        if archive not in self._known:
            self._known.add(archive)
            self._chosen.clear()


def absolute(path: str | Path) -> Path:
    """Links are not followed, since a link's name may be the site's."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _given_archives(paths: Sequence[str]) -> set[Path]:
    """One folder is the archive. So is the one above several, as `archive/*` or `archive/*/*.wav` gives."""
    folders = set()
    folders_of_files = set()
    for path in map(absolute, paths):
        if path.is_dir():
            folders.add(path)
        else:
            folders_of_files.add(path.parent)
    if len({folder.parent for folder in folders}) == 1 and len(folders) > 1:
        folders = {folders.pop().parent}
    if len({folder.anchor for folder in folders_of_files}) == 1:
        folders_of_files = {Path(os.path.commonpath(folders_of_files))}
    return folders | folders_of_files


def _nearest(archives: set[Path], folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if each in archives), None)
