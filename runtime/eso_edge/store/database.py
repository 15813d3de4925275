"""Open the database file, for writing or only for reading, and set a damaged one aside."""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from eso_edge.store.folders import SET_ASIDE_PATTERN
from eso_edge.store.schema import migrate, schema_version

_WRITER_SETTINGS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;  -- A commit is on the card before it returns.
    PRAGMA cache_size = -256;  -- In kB.
    PRAGMA wal_autocheckpoint = 250;  -- In pages.
    PRAGMA journal_size_limit = 2000000;
    PRAGMA temp_store = MEMORY;
"""
_WRITER_LOCK_TIMEOUT_S = 0.25
_INSTRUCTIONS_BETWEEN_STOP_CHECKS = 1000
_FILE_SYSTEM_WITHOUT_LOCKS = "win32-none" if os.name == "nt" else "unix-none"


def is_damage(error: BaseException) -> bool:
    """Whether the file's content is at fault, and not the card or a lock."""
    # Python gives SQLITE_CORRUPT and SQLITE_NOTADB the base class, and other faults a subclass.
    if type(error) is sqlite3.DatabaseError:
        return True
    return isinstance(error, sqlite3.Error) and str(error).startswith(("no such table", "unsupported file"))


def open_for_writing(path: Path, stopping: Callable[[], bool]) -> sqlite3.Connection:
    """Check the whole file, and bring it up to today's schema. A damaged one is set aside, and raises."""
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path, timeout=_WRITER_LOCK_TIMEOUT_S)
    try:
        version = schema_version(connection, path)
        connection.executescript(_WRITER_SETTINGS)
        _check_integrity(connection, stopping)
        migrate(connection, version)
    except BaseException as error:
        if is_damage(error):
            set_aside(path, connection)
        connection.close()
        raise
    return connection


def _check_integrity(connection: sqlite3.Connection, stopping: Callable[[], bool]) -> None:
    connection.set_progress_handler(stopping, _INSTRUCTIONS_BETWEEN_STOP_CHECKS)
    verdict = connection.execute("PRAGMA quick_check(1)").fetchone()[0]
    connection.set_progress_handler(None, 0)
    if verdict != "ok":
        raise sqlite3.DatabaseError(verdict.splitlines()[-1])


def set_aside(path: Path, connection: sqlite3.Connection) -> None:
    """Rename a database and its write-ahead log, so that a new one can begin."""
    # Closing would change the file and delete its log. But Windows renames no file that is open.
    if os.name == "nt":
        connection.close()
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    new_path = path.with_name(SET_ASIDE_PATTERN.replace("*", f"{now}-{os.urandom(2).hex()}"))
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{new_path}{suffix}")


def new_connection() -> sqlite3.Connection:
    """An empty database to attach others to. What does not fit in its cache goes to a file without a name."""
    return sqlite3.connect("", uri=True, isolation_level=None, check_same_thread=False)


def attach_for_reading(connection: sqlite3.Connection, path: Path, name: str) -> None:
    """Attach a database without changing it, while a daemon writes it or on a read-only card."""
    uri = _read_only_uri(path)
    try:
        connection.execute(f"ATTACH ? AS {name}", [uri])
        return
    except sqlite3.OperationalError as error:
        if not str(error).startswith(("unable to open", "attempt to write a readonly")):
            raise
    # SQLite could not make the -shm file, which a running daemon would have made. So nobody is writing.
    if not Path(f"{path}-wal").exists():
        connection.execute(f"ATTACH ? AS {name}", [f"{uri}&immutable=1"])
        return
    # The newest rows are in the log. In exclusive mode SQLite indexes it in memory, and not in a -shm file.
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    try:
        connection.execute(f"ATTACH ? AS {name}", [f"{uri}&vfs={_FILE_SYSTEM_WITHOUT_LOCKS}"])
    finally:
        connection.execute("PRAGMA locking_mode = NORMAL")


def _read_only_uri(path: Path) -> str:
    # SQLite takes the server of a Windows share as part of the path, behind an empty host.
    location = path.absolute().as_uri().removeprefix("file:")
    if not location.startswith("///"):
        location = f"//{location}"
    return f"file:{location}?mode=ro"


def storable(name: str) -> str | bytes:
    """A file name for SQLite, which takes one that is not UTF-8 only as bytes. `os.fsdecode` reverses it."""
    try:
        name.encode("utf-8")
    except UnicodeEncodeError:
        return os.fsencode(name)
    return name
