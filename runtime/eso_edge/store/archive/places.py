"""Where recordings lie: which folder is their archive, which is their site, and where they have moved."""

import os
import re
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePath, PureWindowsPath

from eso_edge.audio.identity import holds_recording
from eso_edge.errors import UsageError
from eso_edge.files.atomic import absolute
from eso_edge.files.tables import replace_bad_bytes
from eso_edge.store.records import Place

_DAY_FOLDER = re.compile(r"(?:19|20)\d\d([-_.]?)(?:0[1-9]|1[0-2])\1(?:0[1-9]|[12]\d|3[01])")
_FILES_TO_COMPARE = 5


@dataclass(frozen=True, slots=True)
class ArchiveFolder:
    """A folder of recordings, as an archive and the path below it."""

    archive: Path
    subfolder: str
    """With forward slashes. Empty for the archive itself."""

    @property
    def path(self) -> Path:
        return self.archive / self.subfolder


@dataclass(frozen=True, slots=True)
class ArchivePlace:
    """A place, and the folder that was its site when it was first replayed."""

    place: Place
    site_folder: str


def default_site(subfolder: str, recorder: str, archive: PurePath) -> tuple[str, str]:
    """The site's name and its folder: the archive's top folder, or else the recorder, or else the archive.

    A folder that is named for a day is passed over, since some recorders start one every day.

    >>> default_site("20250510/east/may", "", PurePath("/park"))
    ('east', '/park/east')
    """
    archive_parts = _without_days(archive.as_posix())
    if top_folders := _without_days(subfolder)[:1] if subfolder else []:
        return replace_bad_bytes(top_folders[0]), "/".join(archive_parts + top_folders)
    if recorder:
        return recorder, ""
    return replace_bad_bytes(archive.name or str(archive)), "/".join(archive_parts)


def _without_days(path: str) -> list[str]:
    return [folder for folder in path.split("/") if not _DAY_FOLDER.fullmatch(folder)]


def read_places(
    connection: sqlite3.Connection, data_folder: Path, version: int, moved_to: Sequence[Path]
) -> dict[int, ArchivePlace]:
    """The places that have recordings, each with its archive where that is now."""
    archives = {}
    for number, path, relative in connection.execute("SELECT * FROM archives").fetchall():
        replayed_as = os.fsdecode(path)
        candidates = possible_locations(replayed_as, moved_to)
        if relative is not None:
            candidates.append(absolute(data_folder.resolve() / os.fsdecode(relative)))
        location = find_archive(connection, number, candidates, replayed_as) or Path(replayed_as)
        # This reads the paths of every system, since the archive may have been replayed on another.
        archives[number] = (location, PureWindowsPath(replayed_as))
    query = f"""
        SELECT number, archive, subfolder, recorder, timezone, {"site_folder" if version >= 3 else "NULL"}
        FROM places WHERE EXISTS (SELECT 1 FROM recordings WHERE place = places.number)"""
    places = {}
    for number, archive, subfolder, recorder, timezone_name, first_folder in connection.execute(query):
        location, replayed_path = archives[archive]
        site, site_folder = default_site(os.fsdecode(subfolder), recorder, replayed_path)
        place = Place(
            data_folder=data_folder,
            recorder=recorder,
            site=site,
            archive=location,
            subfolder=os.fsdecode(subfolder),
            timezone_name=timezone_name,
        )
        places[number] = ArchivePlace(place, os.fsdecode(first_folder or site_folder))
    return places


def possible_locations(archive: str, folders: Iterable[Path]) -> list[Path]:
    """A folder that the user names may be the archive, or hold it."""
    name = PureWindowsPath(archive).name
    return [absolute(folder) / below for folder in folders for below in (name, "")]


def find_archive(
    connection: sqlite3.Connection, number: int, candidates: Iterable[Path], replayed_as: str
) -> Path | None:
    """The first of these folders that has one of the archive's recordings. Any of them may be deleted."""
    query = """
        SELECT subfolder, name, checksum, frames FROM places CROSS JOIN recordings ON place = places.number
        WHERE archive = ?"""
    for folder in filter(os.path.isdir, candidates):
        if folder == Path(replayed_as):
            return folder
        rows = connection.execute(query, [number])
        files = (
            (Path(folder, *map(os.fsdecode, names)), checksum, frames) for *names, checksum, frames in rows
        )
        present = (file for file in files if os.path.isfile(file[0]))  # noqa: PTH113 (it never raises)
        # Another archive's files may have the same names.
        if any(holds_recording(*file) for file in islice(present, _FILES_TO_COMPARE)):
            return folder
    return None


def relative_path(archive: Path, data_folder: Path) -> str | None:
    """None if they are on different drives of Windows."""
    try:
        return Path(os.path.relpath(archive, data_folder.resolve())).as_posix()
    except ValueError:
        return None


class ArchiveChooser:
    """Finds the archives of a run's recordings.

    An archive is the folder that the user `named`, or else follows from the run's `paths`. If a `known`
    archive holds those, it stays the archive, so that replaying one site does not change its name.
    """

    def __init__(self, paths: Sequence[str], named: Path | None, known: Iterable[Path]) -> None:
        self._is_named = named is not None
        self._known = set(known)
        self.given = _given_archives(paths)
        self._chosen: dict[Path, ArchiveFolder] = {}
        if named is not None:
            archive = absolute(named)
            for given in self.given:
                if not given.is_relative_to(archive):
                    raise UsageError(f"{given}: is not in {named}, which --archive names")
            self.given = {archive}
            self._known = set()

    def choose(self, folder: Path, last_seen: ArchiveFolder | None) -> ArchiveFolder:
        """`last_seen` is where an earlier run found this recording, which may show that its archive moved."""
        if last_seen and last_seen.subfolder and not self._is_named:
            parts = tuple(last_seen.subfolder.split("/"))
            if folder.parts[-len(parts) :] == parts:
                self._add_known(folder.parents[len(parts) - 1])
        if folder not in self._chosen:
            given = _nearest(self.given, folder) or folder
            archive = _nearest(self._known, given) or given
            subfolder = "/".join(folder.relative_to(archive).parts)
            self._chosen[folder] = ArchiveFolder(archive, subfolder)
        return self._chosen[folder]

    def _add_known(self, archive: Path) -> None:
        if archive not in self._known:
            self._known.add(archive)
            self._chosen.clear()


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
