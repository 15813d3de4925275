"""Run a query over all the data folders of a study, as if they were one database.

Folders that may share rows are joined by `merge.py`. The others are read in place, one after another.
SQLite does all the sorting, so memory stays flat.
"""

import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from eso_edge.errors import EsoEdgeError
from eso_edge.store.archive.places import ArchivePlace, read_places
from eso_edge.store.database import new_connection
from eso_edge.store.merge import NUMBERS_PER_FOLDER, merge_folders
from eso_edge.store.records import Place
from eso_edge.store.sites import card_place, linked_groups, name_sites
from eso_edge.store.views import DataFolder, explaining_faults, open_folder

_RECORDERS = """
    SELECT DISTINCT recorder FROM card_effort
    UNION ALL SELECT * FROM (SELECT recorder FROM card_bouts LIMIT 1)"""

_Group = tuple[DataFolder, ...]
"""Folders that may share rows."""


class StudyDatabase:
    """The connections behind a `Study`, whose arguments it takes."""

    def __init__(self, paths: Sequence[Path], archives: Sequence[Path], keeps_going: bool) -> None:
        self.faults: dict[Path, str] = {}
        self._archives = archives
        self._keeps_going = keeps_going
        self._lock = threading.RLock()
        self._connections: dict[_Group, sqlite3.Connection] = {}
        self._places_by_folder: dict[Path, dict[int, ArchivePlace]] = {}
        self.close = weakref.finalize(self, _close_all, self._connections)
        self._groups = self._open_groups(paths)
        self.folders = {folder.number: folder for group in self._groups for folder in group}

    def _open_groups(self, paths: Sequence[Path]) -> list[_Group]:
        """Archives may share recordings, and cards may be copies if their recorders have one name."""
        if len(paths) == 1:
            with self._noting_faults(paths[0]):
                connection, only_folder = open_folder(paths[0])
                self._connections[(only_folder,)] = connection
            return list(self._connections)
        kinds_by_folder: dict[DataFolder, list[str | None]] = {}
        for path in paths:
            with self._noting_faults(path), explaining_faults(path):
                connection, folder = open_folder(path)
                with closing(connection):
                    recorders = [name for (name,) in connection.execute(_RECORDERS)]
                    self._read_places(connection, folder)
                kinds_by_folder[folder] = recorders + [None] * folder.has_recordings
        # The first folder's rows keep their numbers, so an archive that is read in place comes first.
        folders = sorted(kinds_by_folder, key=lambda folder: not folder.has_recordings)
        first_of_kind: dict[str | None, int] = {}
        links = [
            (first_of_kind.setdefault(kind, number), number)
            for number, folder in enumerate(folders)
            for kind in kinds_by_folder[folder]
        ]
        groups = linked_groups(range(len(folders)), links)
        return [tuple(replace(folders[number], number=number) for number in group) for group in groups]

    @contextmanager
    def _connection(self, group: _Group) -> Iterator[sqlite3.Connection]:
        """A merged group stays open. One folder among many does not, since open files are limited."""
        with self._lock:
            if len(group) > 1 and group not in self._connections:
                places = {number: each.place for number, each in self._archive_places.items()}
                self._connections[group] = merge_folders(group, places, self._noting_faults)
        with explaining_faults(group[0].path):
            if group in self._connections:
                yield self._connections[group]
            else:
                with closing(open_folder(group[0].path, group[0].number)[0]) as connection:
                    yield connection

    @contextmanager
    def _noting_faults(self, folder: Path) -> Iterator[None]:
        try:
            yield
        except (EsoEdgeError, OSError) as error:
            if not self._keeps_going:
                raise
            self.faults[folder] = str(error)

    def add_function(self, name: str, function: Callable[[Any], Any]) -> None:
        """Let queries call a function of one value. It is for a study of one folder."""
        (connection,) = self._connections.values()
        connection.create_function(name, 1, function, deterministic=True)

    def rows(
        self, query: str, values: dict[str, Any] | None = None, order: str = "", only_archives: bool = False
    ) -> Iterator[Any]:
        """The rows of a query in all groups. `order` may name only columns that the query gives."""
        groups = [group for group in self._groups if group[0].has_recordings or not only_archives]
        if order and len(groups) > 1:
            yield from self._sorted_rows(query, values, order)
            return
        for group in groups:
            with self._noting_faults(group[0].path), self._connection(group) as connection:
                ordered = f"SELECT * FROM ({query}) ORDER BY {order}" if order else query
                yield from connection.execute(ordered, values or {})

    def _sorted_rows(self, query: str, values: dict[str, Any] | None, order: str) -> Iterator[Any]:
        with closing(new_connection()) as sorter:
            sorter.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")
            for group in self._groups:
                with self._noting_faults(group[0].path), self._connection(group) as connection:
                    rows = connection.execute(query, values or {})
                    columns = [column[0] for column in rows.description]
                    sorter.execute(f"CREATE TABLE IF NOT EXISTS rows ({', '.join(columns)})")
                    sorter.executemany(f"INSERT INTO rows VALUES ({', '.join('?' * len(columns))})", rows)
            if sorter.execute("SELECT 1 FROM sqlite_master").fetchone():
                yield from sorter.execute(f"SELECT * FROM rows ORDER BY {order}")

    def _read_places(self, connection: sqlite3.Connection, folder: DataFolder) -> None:
        if folder.has_recordings:
            self._places_by_folder[folder.path] = read_places(
                connection, folder.path, folder.version, self._archives
            )

    @cached_property
    def _archive_places(self) -> dict[int, ArchivePlace]:
        places: dict[int, ArchivePlace] = {}
        for folder in self.folders.values():
            if folder.has_recordings:
                if folder.path not in self._places_by_folder:
                    with self._connection((folder,)) as connection:
                        self._read_places(connection, folder)
                offset = folder.number * NUMBERS_PER_FOLDER
                places |= {
                    offset + number: place for number, place in self._places_by_folder[folder.path].items()
                }
        return places

    @cached_property
    def _named_places(self) -> tuple["_Places", list[str]]:
        merged = []
        for group in self._groups:
            if len(group) > 1:
                with self._connection(group) as connection:
                    merged.append(connection)
        places, notices = name_sites(self._archive_places, self.folders, merged)
        return _Places(places, self.folders), notices

    @property
    def places(self) -> "_Places":
        """The place of each row, by its columns `place` and `recorder`."""
        return self._named_places[0]

    @property
    def site_notices(self) -> list[str]:
        return self._named_places[1]

    def archives_connection(self) -> AbstractContextManager[sqlite3.Connection]:
        """The one that has all the study's recordings."""
        return self._connection(self._groups[0])


class _Places(dict[tuple[int, str | None], Place]):
    """Each place by its number and, on a card, its recorder's name. Those of a lone card come as needed."""

    def __init__(self, known: dict[tuple[int, str | None], Place], folders: dict[int, DataFolder]) -> None:
        super().__init__(known)
        self._folders = folders

    def __missing__(self, key: tuple[int, str | None]) -> Place:
        number, recorder = key
        if recorder is None:
            raise EsoEdgeError("a replay has added to the data folder while it was read; try again")
        self[key] = card_place([self._folders[number]], recorder, site=recorder)
        return self[key]


def _close_all(connections: dict[_Group, sqlite3.Connection]) -> None:
    for connection in connections.values():
        connection.close()
