"""The database's tables, as the steps that lead from an empty file to today's schema.

A released step never changes. A new database takes every step, and an old one takes those that it lacks.
Times are seconds since 1970, in UTC.
"""

import sqlite3
from pathlib import Path

from eso_edge.errors import EsoEdgeError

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

-- A folder of recordings. The relative path counts from the data folder, and serves when both have moved.
CREATE TABLE archives (number INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, relative_path TEXT);

-- One recorder's files in one folder of an archive.
CREATE TABLE places (
    number INTEGER PRIMARY KEY,
    archive INTEGER NOT NULL,
    subfolder TEXT NOT NULL,
    recorder TEXT NOT NULL,
    timezone TEXT,
    UNIQUE (archive, subfolder, recorder)
);

-- Without a zone, the timestamp is the clock's reading taken as UTC. Without a time, it is empty.
CREATE TABLE recordings (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    place INTEGER NOT NULL,
    name TEXT NOT NULL,
    timestamp REAL,
    has_zone INTEGER NOT NULL,
    rate_hz INTEGER NOT NULL,
    frames INTEGER NOT NULL,
    content TEXT NOT NULL,  -- A checksum of samples from the whole file.
    opening TEXT NOT NULL,  -- One of its first samples, which stays the same while it grows.
    previous INTEGER  -- The recording that this one continues without a gap.
);
CREATE INDEX recordings_by_place ON recordings (place, name);
CREATE INDEX recordings_by_content ON recordings (content);
CREATE INDEX recordings_by_previous ON recordings (previous) WHERE previous IS NOT NULL;

-- The latest replay of each recording for each label.
CREATE TABLE replays (
    recording INTEGER NOT NULL,
    label TEXT NOT NULL,
    model TEXT NOT NULL,
    channel INTEGER,
    frames INTEGER NOT NULL,
    replayed_utc REAL NOT NULL,
    PRIMARY KEY (recording, label)
) WITHOUT ROWID;

-- From here on, seconds count from the start of the recording.
CREATE TABLE recording_effort (
    recording INTEGER NOT NULL,
    label TEXT NOT NULL,
    start_s REAL NOT NULL,
    duration_s REAL NOT NULL,
    cause TEXT NOT NULL,
    PRIMARY KEY (recording, label, start_s)
) WITHOUT ROWID;

CREATE TABLE recording_bouts (
    recording INTEGER NOT NULL,
    label TEXT NOT NULL,
    id TEXT NOT NULL,
    start_s REAL NOT NULL,
    duration_s REAL NOT NULL,
    windows INTEGER NOT NULL,
    max_probability REAL NOT NULL,
    mean_probability REAL NOT NULL,
    model TEXT NOT NULL,
    channel INTEGER,
    state TEXT NOT NULL,  -- closed, or replaced if the latest replay did not find it.
    first_start_s REAL NOT NULL,  -- The stretch for which the ID was made.
    first_duration_s REAL NOT NULL,
    PRIMARY KEY (recording, label, id)
) WITHOUT ROWID;
"""

_TO_VERSION_3 = """
-- A bout's single calls, as `records.calls_to_json` writes them. Empty if its model gives none.
ALTER TABLE bouts ADD COLUMN calls_json TEXT;
-- From its start to the middle of its highest window.
ALTER TABLE bouts ADD COLUMN peak_s REAL;
-- Whether a teacher checked all of it. Empty if no second opinion was asked for.
ALTER TABLE bouts ADD COLUMN checked INTEGER;
-- As JSON, for `records.ModelFacts`.
ALTER TABLE models ADD COLUMN facts TEXT;

-- The folder that was this place's site when it was first replayed. It tells two sites of one name apart.
ALTER TABLE places ADD COLUMN site_folder TEXT;

CREATE TABLE new_recordings (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    place INTEGER NOT NULL,
    name TEXT NOT NULL,
    timestamp REAL,
    has_zone INTEGER NOT NULL,
    rate_hz INTEGER NOT NULL,
    frames INTEGER NOT NULL,
    checksum TEXT NOT NULL,
    previous INTEGER,
    clock_s REAL,  -- What the recorder's clock read at the start, taken as UTC.
    zone TEXT,  -- The zone of that clock.
    zone_from TEXT,  -- file, user or forced. These three are empty until a migrated file is replayed again.
    is_from_pattern INTEGER,  -- Whether --time-pattern gave the reading.
    added_utc REAL NOT NULL DEFAULT 0,
    first_path TEXT  -- Where its file was before it first moved.
);
INSERT INTO new_recordings (
    number, id, place, name, timestamp, has_zone, rate_hz, frames, checksum, previous)
SELECT number, id, place, name, timestamp, has_zone, rate_hz, frames, content, previous FROM recordings;
DROP TABLE recordings;
ALTER TABLE new_recordings RENAME TO recordings;
CREATE INDEX recordings_by_place ON recordings (place, name);
CREATE INDEX recordings_by_checksum ON recordings (checksum);
CREATE INDEX recordings_by_previous ON recordings (previous) WHERE previous IS NOT NULL;

CREATE TABLE new_recording_bouts (
    recording INTEGER NOT NULL,
    label TEXT NOT NULL,
    id TEXT NOT NULL,
    start_s REAL NOT NULL,
    duration_s REAL NOT NULL,
    windows INTEGER NOT NULL,
    max_probability REAL NOT NULL,
    mean_probability REAL NOT NULL,
    model TEXT NOT NULL,
    channel INTEGER,
    state TEXT NOT NULL,
    calls_json TEXT,
    peak_s REAL,
    checked INTEGER,
    PRIMARY KEY (recording, label, id)
) WITHOUT ROWID;
INSERT INTO new_recording_bouts
SELECT
    recording, label, id, start_s, duration_s, windows, max_probability, mean_probability, model, channel,
    state, NULL, NULL, NULL
FROM recording_bouts;
DROP TABLE recording_bouts;
ALTER TABLE new_recording_bouts RENAME TO recording_bouts;
CREATE INDEX replaced_bouts ON recording_bouts (state) WHERE state = 'replaced';
"""

MIGRATIONS = (_TO_VERSION_1, _TO_VERSION_2, _TO_VERSION_3)
SCHEMA_VERSION = len(MIGRATIONS)
NO_TABLES_YET = 0


def schema_version(connection: sqlite3.Connection, path: Path, database: str = "main") -> int:
    """The database's version, or `NO_TABLES_YET`. One from a later release is refused."""
    version: int = connection.execute(f"PRAGMA {database}.user_version").fetchone()[0]
    if version > SCHEMA_VERSION:
        raise EsoEdgeError(
            f"{path}: has schema version {version}, newer than the {SCHEMA_VERSION} that this eso-edge "
            "reads; upgrade eso-edge"
        )
    if version > NO_TABLES_YET:
        return version
    if connection.execute(f"SELECT 1 FROM {database}.sqlite_master").fetchone():
        raise sqlite3.DatabaseError("it has no schema version")
    return NO_TABLES_YET


def migrate(connection: sqlite3.Connection, from_version: int) -> None:
    """Bring a database up to `SCHEMA_VERSION`, in one transaction."""
    if from_version < SCHEMA_VERSION:
        steps = "".join(MIGRATIONS[from_version:])
        connection.executescript(f"BEGIN; {steps} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT")
