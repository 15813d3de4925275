"""Copy what can still be read of damaged databases into a sound one, so that readers can rely on it."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from shutil import rmtree
from typing import Any
from weakref import WeakValueDictionary, finalize

from eso_edge.errors import EsoEdgeError, describe
from eso_edge.store.card.rows import TIMED_ROW_CLASSES, TimedRow
from eso_edge.store.database import attach_for_reading, new_connection
from eso_edge.store.folders import DATABASE_NAME, set_aside_databases
from eso_edge.store.schema import NO_TABLES_YET, migrate, schema_version

_ADDED_IN_VERSION = {"uncorrected_utc": 2, "calls_json": 3, "peak_s": 3, "checked": 3, "facts": 3}


class Salvage:
    """A temporary database with those rows of the `damaged` ones that the `live` one lacks.

    It is deleted with this object. `faults` says which databases could not be read whole.
    """

    def __init__(self, live: Path, damaged: Sequence[Path]) -> None:
        from tempfile import mkdtemp  # The daemon reads its folder too, and has no memory to spare.

        folder = mkdtemp(prefix="eso-edge-")
        finalize(self, rmtree, folder, ignore_errors=True)
        self.path = Path(folder) / "salvage.sqlite3"
        self.faults: dict[Path, str] = {}
        with closing(sqlite3.connect(self.path)) as target:
            target.execute("PRAGMA synchronous = OFF")
            migrate(target, NO_TABLES_YET)
            with target:
                # Newest first, since a row that two of them hold is more complete in the later one.
                for path in reversed(damaged):
                    self._copy(path, target)
                with suppress(sqlite3.Error):
                    _delete_rows_also_in(live, target)

    def _copy(self, path: Path, target: sqlite3.Connection) -> None:
        try:
            with closing(new_connection()) as source:
                attach_for_reading(source, path, "damaged")
                version = schema_version(source, path, "damaged")
                if version == NO_TABLES_YET:
                    return
                for row_class in TIMED_ROW_CLASSES:
                    columns = stored_columns(row_class, version)
                    rows = self._readable_rows(path, source, row_class.TABLE, columns)
                    _insert(target, row_class.TABLE, columns, rows)
                columns = _stored(["id", "features", "facts"], version)
                _insert(target, "models", columns, self._readable_rows(path, source, "models", columns))
        except (sqlite3.Error, EsoEdgeError) as error:
            self.faults[path] = str(error)

    def _readable_rows(
        self, path: Path, source: sqlite3.Connection, table: str, columns: Sequence[str]
    ) -> Iterator[Any]:
        """The rows up to the first damage, and then from the end back to the last damage."""
        for direction in ("ASC", "DESC"):
            try:
                yield from source.execute(f"SELECT {', '.join(columns)} FROM {table} ORDER BY 1 {direction}")
            except sqlite3.Error as error:
                self.faults[path] = str(error)
            else:
                return


def stored_columns(row_class: type[TimedRow], version: int) -> list[str]:
    """The fields of a row class that a database of this schema version has."""
    return _stored(row_class.columns(), version)


def _stored(columns: Sequence[str], version: int) -> list[str]:
    return [name for name in columns if version >= _ADDED_IN_VERSION.get(name, 1)]


def _insert(target: sqlite3.Connection, table: str, columns: Sequence[str], rows: Iterator[Any]) -> None:
    placeholders = ", ".join("?" for _ in columns)
    target.executemany(f"INSERT OR IGNORE INTO {table} ({', '.join(columns)}) VALUES ({placeholders})", rows)


def _delete_rows_also_in(live: Path, target: sqlite3.Connection) -> None:
    """The bout and the span that were open at the time of the damage went on in the live database."""
    with closing(new_connection()) as source:
        attach_for_reading(source, live, "live")
        for row_class in TIMED_ROW_CLASSES:
            keys = source.execute(f"SELECT {', '.join(row_class.KEY)} FROM {row_class.TABLE}")
            has_key = " AND ".join(f"{name} = ?" for name in row_class.KEY)
            target.executemany(f"DELETE FROM {row_class.TABLE} WHERE {has_key}", keys)


_salvages_in_use: WeakValueDictionary[tuple[object, ...], Salvage] = WeakValueDictionary()


def salvage_of(folder: Path) -> Salvage | None:
    """The salvage of a data folder's set-aside databases, if it has any.

    It is made anew only when those change or nobody holds it, so a server should hold on to it.
    """
    live = folder / DATABASE_NAME
    damaged = set_aside_databases(folder)
    if not damaged:
        return None
    try:
        live_inode = live.stat().st_ino if live.exists() else None
        key = (live_inode, *((path.absolute(), path.stat().st_mtime_ns) for path in damaged))
        salvage = _salvages_in_use.get(key) or Salvage(live, damaged)
    except (OSError, sqlite3.Error) as error:
        raise EsoEdgeError(
            f"{damaged[-1]}: its rows cannot be copied to a temporary file ({describe(error)})"
        ) from error
    _salvages_in_use[key] = salvage
    return salvage
