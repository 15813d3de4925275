"""Keep a data folder's tables of archives and places true while a replay runs."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path, PureWindowsPath

from eso_edge.store.archive.places import (
    ArchiveChooser,
    ArchiveFolder,
    default_site,
    find_archive,
    possible_locations,
    read_places,
    relative_path,
)
from eso_edge.store.database import storable
from eso_edge.store.schema import SCHEMA_VERSION


@dataclass
class PlaceRow:
    """A row of the table `places`."""

    folder: ArchiveFolder
    recorder: str
    site: str
    site_folder: str
    timezone_name: str | None


class PlaceTable:
    """The places of an open database. The caller commits.

    `paths` are what the user asked to replay, `archive` is the folder that they named as the archive, and
    `shown_zone` the zone in which they want to see times.
    """

    def __init__(
        self,
        connection: sqlite3.Connection,
        data_folder: Path,
        paths: Sequence[str],
        archive: Path | None = None,
        shown_zone: tzinfo | None = None,
    ) -> None:
        self.rows: dict[int, PlaceRow] = {}
        self.by_folder: dict[Path, list[int]] = defaultdict(list)
        self.by_site: dict[tuple[Path, str], list[int]] = defaultdict(list)
        """The places of each site, by its archive and its name."""
        self.visited_archives: set[Path] = set()
        self._connection = connection
        self._data_folder = data_folder
        self._shown_zone = shown_zone
        self._follow_moved_archives(ArchiveChooser(paths, archive, known=()).given)
        for number, each in read_places(connection, data_folder, SCHEMA_VERSION, moved_to=()).items():
            place = each.place
            assert place.archive is not None
            folder = ArchiveFolder(place.archive, place.subfolder)
            self._note(
                number, PlaceRow(folder, place.recorder, place.site, each.site_folder, place.timezone_name)
            )
        self._earlier_site_folders = {place.site_folder for place in self.rows.values()}
        with_sites = {place.folder.archive for place in self.rows.values() if place.folder.subfolder}
        self.archives = ArchiveChooser(paths, archive, known=with_sites)

    def visited(self) -> list[int]:
        """The places of the archives that this run has come to."""
        return [
            number for number, place in self.rows.items() if place.folder.archive in self.visited_archives
        ]

    def show_zone(self, number: int, earlier_zone: tzinfo | None, zone: tzinfo | None) -> None:
        """A place's times are shown in its clock's zone, unless the user has ever asked for another."""
        place = self.rows[number]
        if self._shown_zone:
            self._change(number, timezone_name=str(self._shown_zone))
        elif zone and place.timezone_name in (None, str(earlier_zone)):
            self._change(number, timezone_name=str(zone))

    def carry_over(self, earlier: PlaceRow, number: int) -> None:
        """A site that moves to a new folder of its name is still that site, and keeps its zone."""
        place = self.rows[number]
        if place.timezone_name is None:
            self._change(number, timezone_name=earlier.timezone_name)
        if place.site == earlier.site and place.site_folder not in self._earlier_site_folders:
            for each in self.by_site[place.folder.archive, place.site]:
                self._change(each, site_folder=earlier.site_folder)

    def _change(self, number: int, **changes: str | None) -> None:
        place = self.rows[number]
        if any(getattr(place, name) != value for name, value in changes.items()):
            vars(place).update(changes)
            statement = "UPDATE places SET timezone = ?, site_folder = ? WHERE number = ?"
            self._connection.execute(statement, [place.timezone_name, storable(place.site_folder), number])

    def number_of(self, folder: ArchiveFolder, recorder: str) -> int:
        self.visited_archives.add(folder.archive)
        for number in self.by_folder[folder.path]:
            if (self.rows[number].folder, self.rows[number].recorder) == (folder, recorder):
                return number
        site, site_folder = default_site(folder.subfolder, recorder, PureWindowsPath(folder.archive))
        place = PlaceRow(folder, recorder, site, site_folder, timezone_name=None)
        if siblings := self.by_site[folder.archive, site]:
            place.site_folder = self.rows[siblings[-1]].site_folder
        cells = [self._archive_number(folder.archive), storable(folder.subfolder), recorder]
        statement = "REPLACE INTO places VALUES (NULL, ?, ?, ?, NULL, ?)"
        cursor = self._connection.execute(statement, [*cells, storable(place.site_folder)])
        assert cursor.lastrowid is not None
        self._note(cursor.lastrowid, place)
        return cursor.lastrowid

    def _note(self, number: int, place: PlaceRow) -> None:
        self.rows[number] = place
        self.by_folder[place.folder.path].append(number)
        self.by_site[place.folder.archive, place.site].append(number)

    def _archive_number(self, archive: Path) -> int:
        cells = self._archive_cells(archive)
        self._connection.execute("INSERT OR IGNORE INTO archives VALUES (NULL, :path, :relative)", cells)
        query = "SELECT number FROM archives WHERE path = :path"
        number: int = self._connection.execute(query, cells).fetchone()[0]
        return number

    def _archive_cells(self, archive: Path) -> dict[str, object]:
        relative = relative_path(archive, self._data_folder)
        return {"path": storable(str(archive)), "relative": relative and storable(relative)}

    def _follow_moved_archives(self, given: set[Path]) -> None:
        """Point each archive at where it is now: beside the data folder, or in one of this run's folders."""
        places = read_places(self._connection, self._data_folder, SCHEMA_VERSION, moved_to=())
        statement = "UPDATE places SET site_folder = ? WHERE number = ? AND site_folder IS NULL"
        self._connection.executemany(
            statement, [(storable(each.site_folder), n) for n, each in places.items()]
        )
        archives = dict(self._connection.execute("SELECT number, archive FROM places"))
        locations = {archives[number]: each.place.archive for number, each in places.items()}
        for number, location in locations.items():
            assert location is not None
            if not location.is_dir():
                candidates = possible_locations(str(location), sorted(given))
                location = find_archive(self._connection, number, candidates, str(location)) or location
            statement = (
                "UPDATE OR IGNORE archives SET path = :path, relative_path = :relative WHERE number = :n"
            )
            self._connection.execute(statement, {**self._archive_cells(location), "n": number})
