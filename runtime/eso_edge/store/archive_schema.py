"""The tables of replayed archives, which are part of schema 2."""

ARCHIVE_TABLES = """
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
