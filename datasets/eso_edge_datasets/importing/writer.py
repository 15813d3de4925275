"""Write imported recordings into a data folder, with effort for every label that the detector knows."""

import json
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass

from eso_edge.store.archive.catalogue import Catalogue
from eso_edge.store.archive.writer import ArchiveWriter, RecordingSpan, ReplayedRecording
from eso_edge.store.imported import ImportedDetector, imported_detector
from eso_edge.store.records import REPLACED

# The plus makes SQLite go through the recording's rows, and not search for each label.
_OF_SILENT_LABELS = "recording = :number AND +label IN silent_labels"
_HAS_NO_RESULTS = "label NOT IN (SELECT label FROM replays WHERE recording = :number)"
_PUT_SILENT_LABELS = (
    "DELETE FROM silent_labels",
    f"""INSERT INTO silent_labels SELECT * FROM imported_labels
        WHERE label NOT IN (SELECT value FROM json_each(:found)) AND (:is_mentioned OR {_HAS_NO_RESULTS})""",
    f"INSERT OR IGNORE INTO silent_labels SELECT * FROM earlier_labels WHERE {_HAS_NO_RESULTS}",
    f"DELETE FROM recording_effort WHERE {_OF_SILENT_LABELS}",
    f"UPDATE recording_bouts SET state = '{REPLACED}' WHERE {_OF_SILENT_LABELS}",
    "REPLACE INTO replays SELECT :number, label, :model, :channel, :frames, :utc FROM silent_labels",
)
_EARLIER_REPLAYS = "replays WHERE model IN (SELECT value FROM json_each(:models))"
# An earlier recording has the same effort for a new label as for any of its own.
_SHARE_LABELS = (
    f"INSERT INTO earlier_labels SELECT DISTINCT label FROM {_EARLIER_REPLAYS}",
    f"""CREATE TEMP TABLE lacking AS SELECT earlier.*, new.label
        FROM (
            SELECT recording, min(label) AS own_label, model, channel, frames, replayed_utc
            FROM {_EARLIER_REPLAYS} GROUP BY recording) AS earlier
        CROSS JOIN (SELECT * FROM imported_labels EXCEPT SELECT * FROM earlier_labels) AS new
        WHERE NOT EXISTS (SELECT 1 FROM replays WHERE recording = earlier.recording AND label = new.label)""",
    """INSERT INTO recording_effort SELECT lacking.recording, lacking.label, start_s, duration_s, cause
        FROM lacking CROSS JOIN recording_effort AS own
        ON own.recording = lacking.recording AND own.label = own_label""",
    "INSERT INTO replays SELECT recording, label, model, channel, frames, replayed_utc FROM lacking",
)


@dataclass(frozen=True, slots=True, kw_only=True)
class ImportedRecording(ReplayedRecording):
    """Its `findings` are only for the labels that have bouts in it."""

    spans: Sequence[RecordingSpan]
    is_mentioned: bool
    """Whether some table is about it. If none is, it keeps whatever results it has."""


class ImportWriter(ArchiveWriter):
    """Most of hundreds of labels have no bout in a recording, so SQLite writes their rows all at once.

    A table names only the species that were found. So unless species were chosen, every recording of one
    detector gets effort for every label that any import from that detector has met.
    """

    def __init__(
        self,
        connection: sqlite3.Connection,
        catalogue: Catalogue,
        detector: ImportedDetector,
        labels: Sequence[str],
    ) -> None:
        super().__init__(connection, catalogue, separate_files=False)
        self._database = connection
        self._model_id = detector.model_id
        self._imported_utc = time.time()
        for table in ("imported_labels", "earlier_labels", "silent_labels"):
            connection.execute(f"CREATE TEMP TABLE {table} (label TEXT PRIMARY KEY) WITHOUT ROWID")
        spellings = [(self.spelling_of(label),) for label in labels]
        connection.executemany("INSERT INTO imported_labels VALUES (?)", spellings)
        if not detector.has_chosen_species:
            self._share_labels_with_earlier_imports(detector.name)
        connection.execute("INSERT OR IGNORE INTO labels SELECT * FROM imported_labels")
        connection.execute("INSERT OR IGNORE INTO models (id, features) VALUES (?, 'null')", [self._model_id])

    def put(self, recording: ReplayedRecording) -> int:
        assert isinstance(recording, ImportedRecording)
        number = super().put(recording)
        values = {
            "number": number,
            "found": json.dumps([self.spelling_of(each.model.label) for each in recording.findings]),
            "is_mentioned": recording.is_mentioned,
            "model": self._model_id,
            "channel": recording.channel,
            "frames": recording.seen.frames,
            "utc": self._imported_utc,
        }
        for statement in _PUT_SILENT_LABELS:
            self._database.execute(statement, values)
        self._database.executemany(
            "INSERT INTO recording_effort SELECT ?, label, ?, ?, ? FROM silent_labels",
            [(number, span.start_s, span.duration_s, span.cause.value) for span in recording.spans],
        )
        return number

    def _share_labels_with_earlier_imports(self, name: str) -> None:
        detectors = (imported_detector(model) for (model,) in self._database.execute("SELECT id FROM models"))
        same = [
            each.model_id for each in detectors if each and each.name == name and not each.has_chosen_species
        ]
        for statement in _SHARE_LABELS if same else ():
            self._database.execute(statement, {"models": json.dumps(same)})
