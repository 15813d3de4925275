"""Copy data folders that may share rows into one temporary database, and leave each row in it once.

Of a card's row, the latest copy stays. A recording counts under its latest replay for each label, and the
bouts of its other replays become replaced ones, just as if all had been replayed into one folder.
"""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache, reduce
from itertools import groupby
from pathlib import Path

from eso_edge.audio.byte_checksums import byte_checksums, is_byte_checksum
from eso_edge.names import folded
from eso_edge.store.archive.recordings import (
    RECORDING_COLUMNS,
    KnownRecording,
    RecordingClock,
    SameSamples,
    stored_zone,
)
from eso_edge.store.database import new_connection
from eso_edge.store.records import REPLACED, Place
from eso_edge.store.schema import QUARTER_HOUR_S
from eso_edge.store.views import (
    DataFolder,
    attach_folder,
    card_queries,
    create_study_views,
    explaining_faults,
)

NUMBERS_PER_FOLDER = 1 << 32
"""Each folder's places and recordings get their numbers from a block of this size."""

_NUMBERED_COLUMNS = {
    "recordings": ("number", "place", "previous"),
    "replays": ("recording",),
    "recording_effort": ("recording",),
    "recording_bouts": ("recording",),
}
# A row keeps its first start when the clock is set, so that is the same in all its copies.
_CARD_ROW = "recorder, coalesce(uncorrected_utc, start_utc)"
_LATEST_FIRST = "spans_written DESC, duration_s DESC, uncorrected_utc IS NULL"
_CARD_TABLES = {
    "card_bouts": (f"{_CARD_ROW}, id", f"state = 'open', state = 'interrupted', {_LATEST_FIRST}"),
    "card_effort": (f"{_CARD_ROW}, id", _LATEST_FIRST),
    "footprint": (_CARD_ROW, _LATEST_FIRST),
}
"""For each, what the copies of a row have in common, and the order that puts the latest first."""


def merge_folders(
    folders: Sequence[DataFolder],
    places: Mapping[int, Place],
    noting_faults: Callable[[Path], AbstractContextManager[None]],
) -> sqlite3.Connection:
    """Give a connection with the views of `views.py`. `places` are those of the archives.

    Its table `shared_cards` says which two folders hold one card's rows, and `shared_places` which two
    places hold one recording.
    """
    connection = new_connection()
    connection.executescript("""
        PRAGMA synchronous = OFF;
        CREATE TABLE cards (place INTEGER PRIMARY KEY, spans_written);
        CREATE TABLE shared_cards (recorder, place, other_place, PRIMARY KEY (recorder, place, other_place));
        CREATE TABLE shared_places (place, other_place, PRIMARY KEY (place, other_place));
    """)
    for table, query in card_queries({}, 0).items():
        connection.execute(f"CREATE TABLE {table} AS {query}")
    for folder in folders:
        with noting_faults(folder.path), explaining_faults(folder.path):
            _copy_folder(connection, folder)
    has_recordings = bool(
        connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'recordings'").fetchone()
    )
    connection.execute("BEGIN")
    _remove_card_copies(connection)
    if has_recordings:
        _remove_recording_copies(connection, places)
    connection.execute("COMMIT")
    connection.execute("DROP TABLE card_tally")
    connection.execute(f"""
        CREATE TEMP VIEW card_tally AS
        SELECT place, label, CAST(start_utc / {QUARTER_HOUR_S} AS INTEGER) AS quarter, 1 AS bouts
        FROM card_bouts""")
    create_study_views(connection, has_recordings)
    return connection


def _copy_folder(connection: sqlite3.Connection, folder: DataFolder) -> None:
    """All of its rows, or none."""
    try:
        _version, queries = attach_folder(connection, folder.path, folder.salvage, folder.number)
        del queries["card_tally"]
        with connection:
            connection.execute("BEGIN")
            connection.execute("INSERT INTO cards VALUES (?, ?)", [folder.number, folder.spans_written])
            for table, query in queries.items():
                no_rows = f"SELECT * FROM ({query}) WHERE 0"
                connection.execute(f"CREATE TABLE IF NOT EXISTS main.{table} AS {no_rows}")
                columns = [cells[1] for cells in connection.execute(f"PRAGMA main.table_info({table})")]
                numbered = _NUMBERED_COLUMNS.get(table, ())
                offset = folder.number * NUMBERS_PER_FOLDER
                cells = [f"{name} + {offset}" if name in numbered else name for name in columns]
                connection.execute(f"INSERT INTO main.{table} SELECT {', '.join(cells)} FROM ({query})")
    finally:
        for database in ("live", "salvaged"):
            with suppress(sqlite3.OperationalError):  # It was not attached.
                connection.execute(f"DETACH {database}")


def _remove_card_copies(connection: sqlite3.Connection) -> None:
    for table, (same_row, latest_first) in _CARD_TABLES.items():
        connection.execute(f"""
            CREATE TABLE copies AS SELECT * FROM (
                SELECT {table}.rowid AS row, recorder, place, lag(place) OVER copies AS later_place
                FROM {table} JOIN cards USING (place)
                WINDOW copies AS (PARTITION BY {same_row} ORDER BY {latest_first}, place))
            WHERE later_place IS NOT NULL""")
        connection.execute(f"DELETE FROM {table} WHERE rowid IN (SELECT row FROM copies)")
        if table != "footprint":  # It has no ID, so it proves nothing.
            connection.execute(
                "INSERT OR IGNORE INTO shared_cards SELECT recorder, place, later_place FROM copies"
            )
        connection.execute("DROP TABLE copies")


def _remove_recording_copies(connection: sqlite3.Connection, places: Mapping[int, Place]) -> None:
    connection.create_function("folded", 1, folded)
    connection.execute("CREATE UNIQUE INDEX recordings_by_number ON recordings (number)")
    connection.execute("CREATE INDEX recordings_by_id ON recordings (id)")
    connection.execute("CREATE TABLE same (copy INTEGER PRIMARY KEY, original)")
    _share_checksums(connection, places)
    _share_checksums_of_grown_files(connection, places)
    for copies in _copies_of_each_recording(connection, places):
        _join_copies(connection, copies, places)
    original = "coalesce((SELECT original FROM same WHERE copy = recording), recording)"
    connection.execute(f"""
        CREATE TABLE outdated AS SELECT recording, label FROM (
            SELECT recording, label, row_number() OVER (
                PARTITION BY {original}, folded(label) ORDER BY replayed_utc DESC, recording) AS age
            FROM replays WHERE recording IN (SELECT copy FROM same))
        WHERE age > 1""")
    is_outdated = "(recording, label) IN (SELECT * FROM outdated)"
    for statement in (
        f"DELETE FROM replays WHERE {is_outdated}",
        f"UPDATE replays SET recording = {original} WHERE recording IN (SELECT copy FROM same)",
        f"DELETE FROM recording_effort WHERE {is_outdated}",
        f"UPDATE recording_bouts SET state = '{REPLACED}' WHERE {is_outdated}",
        f"UPDATE recording_effort SET recording = {original} WHERE recording IN (SELECT copy FROM same)",
        f"UPDATE recording_bouts SET recording = {original} WHERE recording IN (SELECT copy FROM same)",
        f"""DELETE FROM recording_bouts WHERE rowid IN (SELECT row FROM (
            SELECT rowid AS row, row_number() OVER (
                PARTITION BY recording, id ORDER BY state = '{REPLACED}') AS age
            FROM recording_bouts) WHERE age > 1)""",
        """UPDATE recordings SET previous = (SELECT original FROM same WHERE copy = previous)
            WHERE previous IN (SELECT copy FROM same)""",
        "DELETE FROM recordings WHERE number IN (SELECT copy FROM same WHERE copy != original)",
        "CREATE INDEX bouts_by_recording ON recording_bouts (recording)",
        "CREATE INDEX recordings_by_previous ON recordings (previous)",
    ):
        connection.execute(statement)


def _share_checksums(connection: sqlite3.Connection, places: Mapping[int, Place]) -> None:
    """Give one checksum to the rows of one recording, although release 0.2.0 stored another kind."""
    connection.create_function("is_byte_checksum", 1, is_byte_checksum)
    connection.execute("""
        UPDATE recordings SET checksum = (
            SELECT checksum FROM recordings AS copy WHERE copy.id = recordings.id
            ORDER BY is_byte_checksum(checksum), frames DESC, checksum)""")
    query = f"SELECT {RECORDING_COLUMNS} FROM recordings WHERE is_byte_checksum(checksum) = ?"
    if not connection.execute(query, [False]).fetchone():
        return
    earlier = {known.path: known for known in _known(connection.execute(query, [True]), places)}
    lengths = {known.frames for known in earlier.values()}
    changes = []
    for known in _known(connection.execute(query, [False]), places) if earlier else ():
        if known.frames in lengths:
            checksums = byte_checksums(known.path)
            if not checksums and known.path in earlier:
                checksums = {earlier[known.path].checksum}  # Its disk is not plugged in.
            changes += [(known.checksum, checksum) for checksum in checksums]
    connection.execute("CREATE INDEX recordings_by_checksum ON recordings (checksum)")
    connection.executemany("UPDATE recordings SET checksum = ? WHERE checksum = ?", changes)


def _share_checksums_of_grown_files(connection: sqlite3.Connection, places: Mapping[int, Place]) -> None:
    """One folder may have a recording as it was before its file grew."""
    query = f"""
        SELECT {RECORDING_COLUMNS} FROM recordings WHERE name IN (
            SELECT name FROM recordings GROUP BY name HAVING min(frames) < max(frames))
        ORDER BY frames DESC"""
    longest: dict[Path, KnownRecording] = {}
    for known in list(_known(connection.execute(query), places)):
        grown = longest.setdefault(known.path, known)
        if grown.frames > known.frames and not known.is_gone():
            statement = "UPDATE recordings SET checksum = ? WHERE number = ?"
            connection.execute(statement, [grown.checksum, known.number])


def _copies_of_each_recording(
    connection: sqlite3.Connection, places: Mapping[int, Place]
) -> Iterator[list[KnownRecording]]:
    """For each recording that several folders have, its rows in the order in which they were added."""
    connection.execute(f"""
        CREATE TABLE alike AS SELECT {RECORDING_COLUMNS} FROM recordings WHERE checksum IN (
            SELECT checksum FROM recordings GROUP BY checksum
            HAVING min(number) / {NUMBERS_PER_FOLDER} < max(number) / {NUMBERS_PER_FOLDER})
        ORDER BY checksum, number""")
    rows = _known(connection.execute("SELECT * FROM alike ORDER BY rowid"), places)
    for _checksum, alike in groupby(rows, key=lambda known: known.checksum):
        copies_by_id: dict[str, list[KnownRecording]] = defaultdict(list)
        for _folder, in_one_folder in groupby(alike, key=lambda known: known.number // NUMBERS_PER_FOLDER):
            recordings = list(in_one_folder)
            ids = {known.id for known in recordings}
            others = SameSamples(copies[0] for each, copies in copies_by_id.items() if each not in ids)
            for known in recordings:
                copies_by_id[_id_among(known, others, copies_by_id)].append(known)
        for copies in copies_by_id.values():
            if len(copies) > 1:
                yield sorted(copies, key=lambda known: known.added_utc)


def _id_among(known: KnownRecording, others: SameSamples, copies_by_id: Mapping[str, object]) -> str:
    if known.id in copies_by_id:
        return known.id
    same = others.take(known.path, known.start_time, is_gone=known.is_gone)
    return same.id if same else known.id


def _join_copies(
    connection: sqlite3.Connection, copies: list[KnownRecording], places: Mapping[int, Place]
) -> None:
    """It lies where its first file that still exists does, and has the time that was given last."""
    first = next((known for known in copies if os.path.isfile(known.path)), copies[0])  # noqa: PTH113
    original = max((known for known in copies if known.path == first.path), key=lambda known: known.frames)
    connection.executemany(
        "INSERT INTO same VALUES (?, ?)", [(known.number, original.number) for known in copies]
    )
    pairs = [(original.place, known.place) for known in copies]
    connection.executemany("INSERT OR IGNORE INTO shared_places VALUES (?, ?)", pairs)
    if len({known.start_time for known in copies}) > 1:
        query = "SELECT max(replayed_utc) FROM replays WHERE recording = ?"
        by_replay = sorted(copies, key=lambda known: connection.execute(query, [known.number]).fetchone())
        clocks = [known.known_clock(stored_zone(places[known.place].timezone_name)) for known in by_replay]
        clock = reduce(RecordingClock.updated, clocks)
        statement = (
            "UPDATE recordings SET timestamp = :timestamp, has_zone = :has_zone WHERE number = :number"
        )
        connection.execute(statement, {**clock.cells(), "number": original.number})


def _known(rows: sqlite3.Cursor, places: Mapping[int, Place]) -> Iterator[KnownRecording]:
    folder_of = cache(lambda place: places[place].audio_folder)
    return (KnownRecording.from_row(cells, folder_of) for cells in rows)
