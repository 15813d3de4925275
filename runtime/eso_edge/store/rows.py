"""The database's tables, and a class for the rows of each. Times are seconds since 1970, in UTC."""

from dataclasses import dataclass, fields
from enum import Enum
from typing import Any, ClassVar

from eso_edge.times import utc_text

FILE_NAME = "recorder.sqlite3"
DAMAGED_FILES = "recorder.damaged-*.sqlite3"
CLIPS_FOLDER = "clips"
SCHEMA_VERSION = 1
QUARTER_S = 900

# Each index costs the card one more page for every bout, so there are few.
SCHEMA = f"""
CREATE TABLE bouts (
    start_utc REAL NOT NULL, id TEXT NOT NULL, duration_s REAL NOT NULL, windows INTEGER NOT NULL,
    max_probability REAL NOT NULL, mean_probability REAL NOT NULL, label TEXT NOT NULL,
    model TEXT NOT NULL, recorder TEXT NOT NULL, channel INTEGER, clock_synced INTEGER NOT NULL,
    state TEXT NOT NULL, stream_s REAL NOT NULL, clip TEXT, clip_start_s REAL,
    PRIMARY KEY (start_utc, id)
) WITHOUT ROWID;
CREATE INDEX bouts_by_label ON bouts (label, start_utc);
CREATE INDEX open_bouts ON bouts (state) WHERE state = 'open';
-- Counts by the quarter hour, which adds up to the hours of every time zone.
CREATE TABLE tally (
    label TEXT NOT NULL, quarter INTEGER NOT NULL, bouts INTEGER NOT NULL, PRIMARY KEY (label, quarter)
) WITHOUT ROWID;
CREATE TRIGGER count_bout AFTER INSERT ON bouts BEGIN
    INSERT INTO tally VALUES (new.label, CAST(new.start_utc / {QUARTER_S} AS INTEGER), 1)
    ON CONFLICT (label, quarter) DO UPDATE SET bouts = bouts + 1;
END;
CREATE TRIGGER uncount_bout AFTER DELETE ON bouts BEGIN
    UPDATE tally SET bouts = bouts - 1
    WHERE label = old.label AND quarter = CAST(old.start_utc / {QUARTER_S} AS INTEGER);
END;
CREATE TABLE models (id TEXT PRIMARY KEY, features TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE effort (
    start_utc REAL NOT NULL, id TEXT NOT NULL, duration_s REAL NOT NULL, cause TEXT NOT NULL,
    detail TEXT NOT NULL, recorder TEXT NOT NULL, clock_synced INTEGER NOT NULL, UNIQUE (start_utc, id)
);
CREATE TABLE footprint (
    start_utc REAL NOT NULL, duration_s REAL NOT NULL, recorder TEXT NOT NULL, cpu_percent REAL NOT NULL,
    resident_mb REAL NOT NULL, temperature_c REAL, throttling TEXT, energy_j REAL, meter TEXT NOT NULL,
    free_mb REAL, clock_synced INTEGER NOT NULL, PRIMARY KEY (start_utc)
);
CREATE TABLE outbox (
    destination TEXT NOT NULL, id TEXT NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL, rejection TEXT
);
CREATE INDEX outbox_by_destination ON outbox (destination, rejection);
PRAGMA user_version = {SCHEMA_VERSION};
"""
LAST_SPAN = "SELECT * FROM effort ORDER BY rowid DESC LIMIT 1"


class Cause(str, Enum):
    """What the recorder was doing. Everything but the first is a gap."""

    LISTENING = "listening"
    STARTING = "starting"
    SCHEDULE = "off schedule"
    STOPPED = "stopped"
    DIED = "power failure or crash"
    NO_SOURCE = "source failed"
    STALLED = "source stalled"
    FINISHED = "source finished"
    DEAD = "no signal"
    LOST = "audio lost"
    BEHIND = "fell behind"
    CLOCK = "clock set forward"
    UNWRITABLE = "cannot write"


PLANNED = (Cause.LISTENING, Cause.STARTING, Cause.SCHEDULE)


@dataclass(frozen=True, slots=True)
class Row:
    TABLE: ClassVar[str]
    KEY: ClassVar[tuple[str, ...]] = ("start_utc", "id")

    @classmethod
    def columns(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    def values(self) -> list[Any]:
        values = (getattr(self, name) for name in self.columns())
        return [value.value if isinstance(value, Cause) else value for value in values]

    def facts(self) -> dict[str, Any]:
        """For JSON and tables: ISO times, true and false, and no more digits than mean anything."""
        cells = dict(zip(self.columns(), self.values(), strict=True))
        start_utc, cells["clock_synced"] = cells.pop("start_utc"), bool(cells["clock_synced"])
        times = {"start_time": utc_text(start_utc), "end_time": utc_text(start_utc + cells["duration_s"])}
        return times | {
            name: round(cell, 4) if isinstance(cell, float) else cell for name, cell in cells.items()
        }


@dataclass(frozen=True, slots=True)
class BoutRow(Row):
    TABLE = "bouts"

    start_utc: float
    id: str
    duration_s: float
    windows: int
    max_probability: float
    mean_probability: float
    label: str
    model: str
    recorder: str
    channel: int | None
    """None is the mean of several."""
    clock_synced: bool
    state: str
    """open, closed, or interrupted by a crash or a power failure."""
    stream_s: float
    """From the start of the unbroken audio: what replay would give as start_s."""
    clip: str | None
    """Its path in the clips folder. The file may have given way to newer ones."""
    clip_start_s: float | None


@dataclass(frozen=True, slots=True)
class Span(Row):
    TABLE = "effort"

    start_utc: float
    id: str
    duration_s: float
    cause: str
    detail: str
    recorder: str
    clock_synced: bool

    @property
    def end_utc(self) -> float:
        return self.start_utc + self.duration_s


@dataclass(frozen=True, slots=True)
class Footprint(Row):
    TABLE, KEY = "footprint", ("start_utc",)

    start_utc: float
    duration_s: float
    recorder: str
    cpu_percent: float
    resident_mb: float
    temperature_c: float | None
    throttling: str | None
    """The causes; empty for none, None where unknown."""
    energy_j: float | None
    meter: str
    free_mb: float | None
    clock_synced: bool


@dataclass(frozen=True, slots=True)
class Message:
    number: int
    id: str
    kind: str
    body: str
