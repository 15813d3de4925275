"""Write imported recordings into a data folder, with effort for every label that the detector knows."""

import json
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass

from eso_edge.store.archive.catalogue import Catalogue
from eso_edge.store.archive.writer import ArchiveWriter, RecordingSpan, ReplayedRecording
from eso_edge.store.records import REPLACED

_OF_SILENT_LABELS = "recording = :number AND +label IN silent_labels"  # The plus spares a search a label.


@dataclass(frozen=True, slots=True, kw_only=True)
class ImportedRecording(ReplayedRecording):
    """Its `findings` are only for the labels that have bouts in it."""

    spans: Sequence[RecordingSpan]
    is_mentioned: bool
    """Whether some table is about it. If none is, it keeps whatever results it has."""


class ImportWriter(ArchiveWriter):
    """Most of hundreds of labels have no bout in a recording, so SQLite writes their rows all at once."""

    def __init__(
        self, connection: sqlite3.Connection, catalogue: Catalogue, model_id: str, labels: Sequence[str]
    ) -> None:
        super().__init__(connection, catalogue, separate_files=False)
        self._database = connection
        self._model_id = model_id
        self._imported_utc = time.time()
        for table in ("imported_labels", "silent_labels"):
            connection.execute(f"CREATE TEMP TABLE {table} (label TEXT PRIMARY KEY) WITHOUT ROWID")
        connection.executemany(
            "INSERT INTO imported_labels VALUES (?)", [(self.spelling_of(label),) for label in labels]
        )
        connection.execute("INSERT OR IGNORE INTO labels SELECT * FROM imported_labels")
        connection.execute("INSERT OR IGNORE INTO models (id, features) VALUES (?, 'null')", [model_id])

    def put(self, recording: ReplayedRecording) -> int:
        assert isinstance(recording, ImportedRecording)
        number = super().put(recording)
        values = {
            "number": number,
            "found": json.dumps([self.spelling_of(each.model.label) for each in recording.findings]),
            "model": self._model_id,
            "channel": recording.channel,
            "frames": recording.seen.frames,
            "utc": self._imported_utc,
        }
        done = (
            "value FROM json_each(:found)"
            if recording.is_mentioned
            else "label FROM replays WHERE recording = :number"
        )
        for statement in (
            "DELETE FROM silent_labels",
            f"INSERT INTO silent_labels SELECT * FROM imported_labels WHERE label NOT IN (SELECT {done})",
            f"DELETE FROM recording_effort WHERE {_OF_SILENT_LABELS}",
            f"UPDATE recording_bouts SET state = '{REPLACED}' WHERE {_OF_SILENT_LABELS}",
            "REPLACE INTO replays SELECT :number, label, :model, :channel, :frames, :utc FROM silent_labels",
        ):
            self._database.execute(statement, values)
        self._database.executemany(
            "INSERT INTO recording_effort SELECT ?, label, ?, ?, ? FROM silent_labels",
            [(number, span.start_s, span.duration_s, span.cause.value) for span in recording.spans],
        )
        return number
