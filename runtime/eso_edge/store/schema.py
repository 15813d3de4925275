"""The database's tables, as the steps that lead from an empty file to today's schema.

A released step never changes. A new database takes every step, and an old one takes those that it lacks.
Times are seconds since 1970, in UTC.
"""

import sqlite3
from pathlib import Path

from eso_edge.errors import EsoEdgeError
from eso_edge.store.archive_schema import ARCHIVE_TABLES

QUARTER_HOUR_S = 900

# Each index costs the card one more page for every bout, so there are few.
_TO_VERSION_1 = f"""
CREATE TABLE bouts (
    start_utc REAL NOT NULL,
    id TEXT NOT NULL,
    duration_s REAL NOT NULL,
    windows INTEGER NOT NULL,
    max_probability REAL NOT NULL,
    mean_probability REAL NOT NULL,
    label TEXT NOT NULL,
    model TEXT NOT NULL,
    recorder TEXT NOT NULL,
    channel INTEGER,
    clock_synced INTEGER NOT NULL,
    state TEXT NOT NULL,
    stream_s REAL NOT NULL,
    clip TEXT,
    clip_start_s REAL,
    PRIMARY KEY (start_utc, id)
) WITHOUT ROWID;
CREATE INDEX bouts_by_label ON bouts (label, start_utc);
CREATE INDEX open_bouts ON bouts (state) WHERE state = 'open';

-- Counts by the quarter hour, which adds up to the hours of every time zone.
CREATE TABLE tally (
    label TEXT NOT NULL,
    quarter INTEGER NOT NULL,
    bouts INTEGER NOT NULL,
    PRIMARY KEY (label, quarter)
) WITHOUT ROWID;
CREATE TRIGGER count_bout AFTER INSERT ON bouts BEGIN
    INSERT INTO tally VALUES (new.label, CAST(new.start_utc / {QUARTER_HOUR_S} AS INTEGER), 1)
    ON CONFLICT (label, quarter) DO UPDATE SET bouts = bouts + 1;
END;
CREATE TRIGGER uncount_bout AFTER DELETE ON bouts BEGIN
    UPDATE tally SET bouts = bouts - 1
    WHERE label = old.label AND quarter = CAST(old.start_utc / {QUARTER_HOUR_S} AS INTEGER);
END;

CREATE TABLE models (id TEXT PRIMARY KEY, features TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE effort (
    start_utc REAL NOT NULL,
    id TEXT NOT NULL,
    duration_s REAL NOT NULL,
    cause TEXT NOT NULL,
    detail TEXT NOT NULL,
    recorder TEXT NOT NULL,
    clock_synced INTEGER NOT NULL,
    UNIQUE (start_utc, id)
);

CREATE TABLE footprint (
    start_utc REAL NOT NULL,
    duration_s REAL NOT NULL,
    recorder TEXT NOT NULL,
    cpu_percent REAL NOT NULL,
    resident_mb REAL NOT NULL,
    temperature_c REAL,
    throttling TEXT,
    energy_j REAL,
    meter TEXT NOT NULL,
    free_mb REAL,
    clock_synced INTEGER NOT NULL,
    PRIMARY KEY (start_utc)
);

CREATE TABLE outbox (
    destination TEXT NOT NULL,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    body TEXT NOT NULL,
    rejection TEXT
);
CREATE INDEX outbox_by_destination ON outbox (destination, rejection);
"""

_TO_VERSION_2 = f"""
-- The start that a row had before the clock was set. Empty if it was never moved.
ALTER TABLE bouts ADD COLUMN uncorrected_utc REAL;
ALTER TABLE effort ADD COLUMN uncorrected_utc REAL;
ALTER TABLE footprint ADD COLUMN uncorrected_utc REAL;
CREATE INDEX moved_bouts ON bouts (uncorrected_utc) WHERE uncorrected_utc IS NOT NULL;
CREATE INDEX moved_effort ON effort (uncorrected_utc) WHERE uncorrected_utc IS NOT NULL;
CREATE INDEX moved_footprint ON footprint (uncorrected_utc) WHERE uncorrected_utc IS NOT NULL;

-- Rows with one number here were timed by one unsynchronised clock, and are corrected together.
ALTER TABLE bouts ADD COLUMN clock_period INTEGER;
ALTER TABLE effort ADD COLUMN clock_period INTEGER;
ALTER TABLE footprint ADD COLUMN clock_period INTEGER;

CREATE TRIGGER recount_moved_bout AFTER UPDATE OF start_utc ON bouts BEGIN
    UPDATE tally SET bouts = bouts - 1
    WHERE label = old.label AND quarter = CAST(old.start_utc / {QUARTER_HOUR_S} AS INTEGER);
    INSERT INTO tally VALUES (new.label, CAST(new.start_utc / {QUARTER_HOUR_S} AS INTEGER), 1)
    ON CONFLICT (label, quarter) DO UPDATE SET bouts = bouts + 1;
END;

-- Every label that was listened for, whether it has bouts or not.
CREATE TABLE labels (label TEXT PRIMARY KEY) WITHOUT ROWID;

-- What a reader needs to know of the recorder's config, which is not in the folder.
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;

-- The labels that a recorder listened for, as a JSON list, from this row of its effort on.
CREATE TABLE label_changes (first_effort_row INTEGER PRIMARY KEY, labels TEXT NOT NULL);
{ARCHIVE_TABLES}
"""

MIGRATIONS = (_TO_VERSION_1, _TO_VERSION_2)
SCHEMA_VERSION = len(MIGRATIONS)
NO_TABLES_YET = 0


def schema_version(connection: sqlite3.Connection, path: Path) -> int:
    """The database's version, or `NO_TABLES_YET`. One from a later release is refused."""
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > SCHEMA_VERSION:
        raise EsoEdgeError(
            f"{path}: has schema version {version}, newer than the {SCHEMA_VERSION} that this eso-edge "
            "reads; upgrade eso-edge"
        )
    if version > NO_TABLES_YET:
        return version
    if connection.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise sqlite3.DatabaseError("it has no schema version")
    return NO_TABLES_YET


def migrate(connection: sqlite3.Connection, from_version: int) -> None:
    """Bring a database up to `SCHEMA_VERSION`, in one transaction."""
    if from_version < SCHEMA_VERSION:
        steps = "".join(MIGRATIONS[from_version:])
        connection.executescript(f"BEGIN; {steps} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT")
