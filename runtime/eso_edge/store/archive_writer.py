"""Write replayed recordings, with their bouts and effort, into a data folder."""

import sqlite3
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from eso_edge.core.bouts import Bout
from eso_edge.store.archive_paths import relative_path, storable
from eso_edge.store.bout_ids import KnownStretch, inherited_ids, new_bout_id
from eso_edge.store.records import REPLACED, timestamp_of
from eso_edge.store.rows import Cause, StoredModel


@dataclass(frozen=True, slots=True)
class ArchivedRecording:
    """One file of an archive."""

    id: str
    archive: Path
    """An absolute path."""
    subfolder: str
    name: str
    recorder: str
    start_time: datetime | None
    rate_hz: int
    frames: int
    content: str
    opening: str
    """The two checksums by which it is recognised."""
    previous_id: str | None = None
    """The recording that it continues without a gap."""


@dataclass(frozen=True, slots=True)
class RecordingSpan:
    """A stretch of a recording that a model listened to, or could not for one cause."""

    start_s: float
    duration_s: float
    cause: Cause


@dataclass(frozen=True, slots=True)
class LabelReplay:
    """What one model made of one recording. Times count from the recording's start."""

    model: StoredModel
    channel: int | None
    bouts: Sequence[Bout]
    spans: Sequence[RecordingSpan]


class ArchiveWriter:
    """Puts recordings into an open database. The caller commits, between one recording and the next.

    A recording counts once for each label, so a new replay of it takes the place of the last.
    `verdicts` maps the IDs of reviewed bouts to yes, no or unsure.
    """

    def __init__(
        self, connection: sqlite3.Connection, data_folder: Path, verdicts: Mapping[str, str]
    ) -> None:
        self._connection = connection
        self._data_folder = data_folder
        self._verdicts = verdicts
        self._started_utc = time.time()
        self._archive_numbers: dict[Path, int] = {}
        self._place_numbers: dict[tuple[Path, str, str], int] = {}
        self._stored_models: set[StoredModel] = set()

    def put(self, recording: ArchivedRecording, replays: Sequence[LabelReplay]) -> None:
        number = self._put_recording(recording)
        for replay in replays:
            self._put_model(replay.model)
            self._connection.execute(
                "INSERT OR REPLACE INTO replays VALUES (?, ?, ?, ?)",
                [number, replay.model.label, replay.model.id, self._started_utc],
            )
            self._put_effort(number, replay)
            self._put_bouts(number, recording, replay)

    def _put_model(self, model: StoredModel) -> None:
        if model not in self._stored_models:
            statement = "INSERT OR IGNORE INTO models VALUES (?, ?)"
            self._connection.execute(statement, [model.id, model.features_json])
            self._connection.execute("INSERT OR IGNORE INTO labels VALUES (?)", [model.label])
            self._stored_models.add(model)

    def _archive_number(self, archive: Path) -> int:
        if archive not in self._archive_numbers:
            path = storable(str(archive))
            known = self._connection.execute("SELECT number FROM archives WHERE path = ?", [path]).fetchone()
            cursor = self._connection.execute(
                "INSERT OR REPLACE INTO archives VALUES (?, ?, ?)",
                [known[0] if known else None, path, relative_path(archive, self._data_folder)],
            )
            assert cursor.lastrowid is not None
            self._archive_numbers[archive] = cursor.lastrowid
        return self._archive_numbers[archive]

    def _place_number(self, recording: ArchivedRecording) -> int:
        key = (recording.archive, recording.subfolder, recording.recorder)
        if key not in self._place_numbers:
            cells = [
                self._archive_number(recording.archive),
                storable(recording.subfolder),
                recording.recorder,
            ]
            self._connection.execute("INSERT OR IGNORE INTO places VALUES (NULL, ?, ?, ?)", cells)
            query = "SELECT number FROM places WHERE archive = ? AND subfolder = ? AND recorder = ?"
            (self._place_numbers[key],) = self._connection.execute(query, cells).fetchone()
        return self._place_numbers[key]

    def _put_recording(self, recording: ArchivedRecording) -> int:
        # A run on part of a series does not see what came before it, so the known link stays.
        statement = """
            INSERT INTO recordings VALUES (
                NULL, :id, :place, :name, :timestamp, :has_zone, :rate_hz, :frames, :content, :opening,
                (SELECT number FROM recordings WHERE id = :previous_id))
            ON CONFLICT (id) DO UPDATE SET
                place = :place, name = :name, timestamp = :timestamp, has_zone = :has_zone,
                rate_hz = :rate_hz, frames = :frames, content = :content, opening = :opening,
                previous = coalesce(excluded.previous, previous)"""
        start_time = recording.start_time
        cells = {
            "id": recording.id,
            "place": self._place_number(recording),
            "name": storable(recording.name),
            "timestamp": timestamp_of(start_time),
            "has_zone": start_time is not None and start_time.tzinfo is not None,
            "rate_hz": recording.rate_hz,
            "frames": recording.frames,
            "content": recording.content,
            "opening": recording.opening,
            "previous_id": recording.previous_id,
        }
        self._connection.execute(statement, cells)
        query = "SELECT number FROM recordings WHERE id = ?"
        number: int = self._connection.execute(query, [recording.id]).fetchone()[0]
        return number

    def _put_effort(self, number: int, replay: LabelReplay) -> None:
        key = [number, replay.model.label]
        self._connection.execute("DELETE FROM recording_effort WHERE recording = ? AND label = ?", key)
        self._connection.executemany(
            "INSERT INTO recording_effort VALUES (?, ?, ?, ?, ?)",
            ([*key, span.start_s, span.duration_s, span.cause.value] for span in replay.spans),
        )

    def _put_bouts(self, number: int, recording: ArchivedRecording, replay: LabelReplay) -> None:
        label = replay.model.label
        statement = "UPDATE recording_bouts SET state = ? WHERE recording = ? AND label = ?"
        self._connection.execute(statement, [REPLACED, number, label])
        query = """
            SELECT id, first_start_s, first_start_s + first_duration_s FROM recording_bouts
            WHERE recording = ? AND label = ?"""
        known = {cells[0]: KnownStretch(*cells) for cells in self._connection.execute(query, [number, label])}
        ids = inherited_ids(replay.bouts, list(known.values()), self._verdicts)
        rows = []
        for index, bout in enumerate(replay.bouts):
            if index in ids:
                first = known[ids[index]]
            else:
                first = KnownStretch(new_bout_id(recording.id, label, bout), bout.start_s, bout.end_s)
            rows.append(
                (
                    number,
                    label,
                    first.id,
                    bout.start_s,
                    bout.end_s - bout.start_s,
                    bout.windows,
                    bout.max_probability,
                    bout.mean_probability,
                    replay.model.id,
                    replay.channel,
                    first.start_s,
                    first.end_s - first.start_s,
                )
            )
        statement = (
            "INSERT OR REPLACE INTO recording_bouts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'closed', ?, ?)"
        )
        self._connection.executemany(statement, rows)
