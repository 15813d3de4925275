"""Write replayed recordings, with their bouts and effort, into a data folder."""

import sqlite3
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from eso_edge.store.archive_bouts import RecordingBoutsTable
from eso_edge.store.archive_paths import relative_path, storable
from eso_edge.store.archive_rows import ArchivedRecording, LabelReplay
from eso_edge.store.records import StoredModel, timestamp_of


class ArchiveWriter:
    """Puts recordings into an open database. The caller commits, between one recording and the next.

    A recording counts once for each label, so a new replay of it takes the place of the last.
    `verdicts` maps the IDs of reviewed bouts to yes, no or unsure.
    """

    def __init__(
        self, connection: sqlite3.Connection, data_folder: Path, verdicts: Mapping[str, str]
    ) -> None:
        self.recordings_with_new_model = 0
        self._connection = connection
        self._data_folder = data_folder
        self._bouts = RecordingBoutsTable(connection, verdicts)
        self._started_utc = time.time()
        self._archive_numbers: dict[Path, int] = {}
        self._place_numbers: dict[tuple[Path, str, str, str | None], int] = {}
        self._stored_models: set[StoredModel] = set()

    def put(self, recording: ArchivedRecording, replays: Sequence[LabelReplay]) -> None:
        self.put_replays(self.put_recording(recording), recording, replays)

    def put_recording(self, recording: ArchivedRecording) -> int:
        """Note where and when a recording is, and give its number."""
        # A run may lack an earlier run's options for times, or the file before this one. What is known stays.
        statement = """
            INSERT INTO recordings VALUES (
                NULL, :id, :place, :name, :timestamp, :has_zone, :rate_hz, :frames, :content, :opening,
                (SELECT number FROM recordings WHERE id = :previous_id))
            ON CONFLICT (id) DO UPDATE SET
                place = :place, name = :name, rate_hz = :rate_hz, frames = :frames, content = :content,
                opening = coalesce(nullif(:opening, ''), opening),
                timestamp = CASE
                    WHEN has_zone > :has_zone THEN timestamp ELSE coalesce(:timestamp, timestamp) END,
                has_zone = max(has_zone, :has_zone),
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

    def separate(self, number: int) -> None:
        """Forget that this recording continues another, or is continued."""
        statement = "UPDATE recordings SET previous = NULL WHERE number = :number OR previous = :number"
        self._connection.execute(statement, {"number": number})

    def put_replays(self, number: int, recording: ArchivedRecording, replays: Sequence[LabelReplay]) -> None:
        """Put the next recording of its series first, so that a bout can keep its ID across the two."""
        has_new_model = False
        for replay in replays:
            key = [number, replay.model.label]
            query = "SELECT model, channel, frames FROM replays WHERE recording = ? AND label = ?"
            last_replay = self._connection.execute(query, key).fetchone()
            this_replay = (replay.model.id, replay.channel, recording.frames)
            if last_replay and last_replay[0] != replay.model.id:
                has_new_model = True
            self._put_model(replay.model)
            statement = "REPLACE INTO replays VALUES (?, ?, ?, ?, ?, ?)"
            self._connection.execute(statement, [*key, *this_replay, self._started_utc])
            if last_replay == this_replay and self._lacks_a_known_neighbour(number, recording):
                continue  # The last replay also found the bouts that cross the ends of this file.
            self._put_effort(number, replay)
            self._bouts.put(number, recording, replay)
        if has_new_model:
            self.recordings_with_new_model += 1

    def _lacks_a_known_neighbour(self, number: int, recording: ArchivedRecording) -> bool:
        query = """
            SELECT previous IS NOT NULL, EXISTS (SELECT 1 FROM recordings WHERE previous = :number)
            FROM recordings WHERE number = :number"""
        has_previous, has_next = self._connection.execute(query, {"number": number}).fetchone()
        lacks_previous = has_previous and recording.previous_id is None
        lacks_next = has_next and not recording.is_continued
        return bool(lacks_previous or lacks_next)

    def _put_model(self, model: StoredModel) -> None:
        if model not in self._stored_models:
            statement = "INSERT OR IGNORE INTO models VALUES (?, ?)"
            self._connection.execute(statement, [model.id, model.features_json])
            self._connection.execute("INSERT OR IGNORE INTO labels VALUES (?)", [model.label])
            self._stored_models.add(model)

    def _archive_number(self, archive: Path) -> int:
        if archive not in self._archive_numbers:
            statement = """
                INSERT INTO archives VALUES (NULL, ?, ?)
                ON CONFLICT (path) DO UPDATE SET relative_path = excluded.relative_path"""
            path = storable(str(archive))
            self._connection.execute(statement, [path, relative_path(archive, self._data_folder)])
            query = "SELECT number FROM archives WHERE path = ?"
            (self._archive_numbers[archive],) = self._connection.execute(query, [path]).fetchone()
        return self._archive_numbers[archive]

    def _place_number(self, recording: ArchivedRecording) -> int:
        key = (recording.archive, recording.subfolder, recording.recorder, recording.timezone_name)
        if key not in self._place_numbers:
            cells = [
                self._archive_number(recording.archive),
                storable(recording.subfolder),
                recording.recorder,
            ]
            statement = """
                INSERT INTO places VALUES (NULL, ?, ?, ?, ?) ON CONFLICT (archive, subfolder, recorder)
                DO UPDATE SET timezone = coalesce(excluded.timezone, timezone)"""
            self._connection.execute(statement, [*cells, recording.timezone_name])
            query = "SELECT number FROM places WHERE archive = ? AND subfolder = ? AND recorder = ?"
            (self._place_numbers[key],) = self._connection.execute(query, cells).fetchone()
        return self._place_numbers[key]

    def _put_effort(self, number: int, replay: LabelReplay) -> None:
        key = [number, replay.model.label]
        self._connection.execute("DELETE FROM recording_effort WHERE recording = ? AND label = ?", key)
        self._connection.executemany(
            "INSERT INTO recording_effort VALUES (?, ?, ?, ?, ?)",
            ([*key, span.start_s, span.duration_s, span.cause.value] for span in replay.spans),
        )
