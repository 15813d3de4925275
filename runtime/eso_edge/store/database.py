"""Open the database file, for writing or only for reading."""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from eso_edge.errors import EsoEdgeError
from eso_edge.store.rows import DAMAGED_FILES, SCHEMA, SCHEMA_VERSION


def is_damage(error: Exception) -> bool:
    """Python gives SQLITE_CORRUPT and SQLITE_NOTADB the base class, and other faults a subclass."""
    return type(error) is sqlite3.DatabaseError or str(error).startswith(
        ("no such table", "unsupported file")
    )


def has_tables(connection: sqlite3.Connection, path: Path) -> bool:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > SCHEMA_VERSION:
        raise EsoEdgeError(
            f"{path}: has schema version {version}, newer than the {SCHEMA_VERSION} that this eso-edge "
            "reads; upgrade eso-edge"
        )
    if version < 1 and connection.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise sqlite3.DatabaseError("it has no schema version")
    return bool(version > 0)


def open_for_writing(path: Path, stopping: Callable[[], bool]) -> sqlite3.Connection:
    """Every commit is on the card before it returns. Damage anywhere in the file raises at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path, timeout=0.25)
    try:
        is_new = not has_tables(connection, path)
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -256;"
            "PRAGMA wal_autocheckpoint = 250; PRAGMA journal_size_limit = 2000000; PRAGMA temp_store = MEMORY"
        )
        if is_new:
            connection.executescript(f"BEGIN; {SCHEMA} COMMIT")
        connection.set_progress_handler(stopping, 1000)
        (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
        connection.set_progress_handler(None, 0)
        if verdict != "ok":
            raise sqlite3.DatabaseError(verdict.splitlines()[-1])
    except BaseException as error:
        if isinstance(error, sqlite3.Error) and is_damage(error):
            set_aside(path)  # First, as closing would take its write-ahead log away.
        connection.close()
        raise
    return connection


def set_aside(path: Path) -> None:
    stamp = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.urandom(2).hex()}"
    kept = path.with_name(DAMAGED_FILES.replace("*", stamp))
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{kept}{suffix}")


def open_for_reading(path: Path) -> sqlite3.Connection:
    # With no log beside it and no way to make one, as on a card mounted read-only, nobody is writing.
    is_still = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro&immutable={is_still:d}", uri=True)
