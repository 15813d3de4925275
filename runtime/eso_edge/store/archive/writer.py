"""Write replayed recordings, with their bouts and effort, into a data folder.

A recording counts once for each label, so a new replay of it takes the place of the last. A bout that is
no longer found stays in the folder as replaced, since a verdict may be about its stretch of audio.
"""

import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from eso_edge.blake2 import blake2b
from eso_edge.core.bouts import Bout
from eso_edge.core.calls import Call
from eso_edge.names import folded
from eso_edge.store.archive.catalogue import Catalogue, SeenRecording
from eso_edge.store.records import REPLACED, Cause, StoredModel, calls_to_json

_ID_BYTES = 8
_REACH_OF_PREVIOUS_BOUTS = f"""
    SELECT max(start_s + duration_s - 1.0 * frames / rate_hz)
    FROM recordings CROSS JOIN recording_bouts ON recording = number AND label = :label
    WHERE number = (SELECT previous FROM recordings WHERE number = :number) AND state != '{REPLACED}'"""


class RecordingSpan(NamedTuple):
    """A stretch of a recording that a model listened to, or could not for one cause."""

    start_s: float
    duration_s: float
    cause: Cause


class Findings(NamedTuple):
    """What one model made of one recording. Times count from the recording's start."""

    model: StoredModel
    bouts: Sequence[Bout]
    spans: Sequence[RecordingSpan]
    calls: Sequence[Sequence[Call]] | None = None
    """Those of each bout, if the model gives any."""
    checked: bool | None = None
    """Whether a teacher checked its bouts, if one was asked."""


@dataclass(frozen=True, slots=True)
class ReplayedRecording:
    """One file of a run, with what each of the run's models found in it."""

    seen: SeenRecording
    channel: int | None
    findings: Sequence[Findings]
    continues: bool = False
    """Whether it follows the recording that was put before it without a gap."""
    is_continued: bool = False


class ArchiveWriter:
    """Puts a run's recordings into an open database, in order. The caller commits, between any two."""

    def __init__(self, connection: sqlite3.Connection, catalogue: Catalogue, separate_files: bool) -> None:
        self.recordings_scored_otherwise = 0
        """How many had the bouts of another model, other rules or another channel."""
        self._connection = connection
        self._catalogue = catalogue
        self._separate_files = separate_files
        self._started_utc = time.time()
        self._last_number: int | None = None
        self._spellings: dict[str, str] = {
            folded(label): label for (label,) in connection.execute("SELECT * FROM labels")
        }
        self._stored_models: set[str] = set()

    def spelling_of(self, label: str) -> str:
        """A label keeps the spelling that the folder has, or `Gibbon` would be counted beside `gibbon`."""
        return self._spellings.setdefault(folded(label), label)

    def put(self, recording: ReplayedRecording) -> int:
        """Give the recording's number."""
        number, recording_id, is_new = self._catalogue.enter(recording.seen)
        if recording.continues and self._last_number not in (None, number):
            statement = "UPDATE recordings SET previous = ? WHERE number = ?"
            self._connection.execute(statement, [self._last_number, number])
        elif self._separate_files:
            self._catalogue.separate(number)
        self._last_number = number if recording.is_continued else None
        was_scored_otherwise = False
        for findings in recording.findings:
            model, bouts, spans, calls, _checked = findings
            key = {"number": number, "label": self._put_model(model)}
            this_replay = (model.id, recording.channel, recording.seen.frames)
            last_replay = None if is_new else self._last_replay(key)
            statement = "REPLACE INTO replays VALUES (?, ?, ?, ?, ?, ?)"
            self._connection.execute(statement, [*key.values(), *this_replay, self._started_utc])
            if last_replay == this_replay and self._lacks_a_known_neighbour(number, recording):
                continue  # The last replay also found the bouts that cross the ends of this file.
            stored_ids = {}
            if last_replay:
                was_scored_otherwise |= last_replay[:2] != this_replay[:2]
                stored_ids = self._withdraw_last_replay(key)
            calls_by_bout = dict(zip(bouts, calls, strict=True)) if calls else {}
            if bouts and not is_new and not recording.continues:
                bouts = self._not_counted_in_previous(bouts, key)
            self._put_effort(key, spans)
            for bout in bouts:
                stretch = _stretch_text(bout.start_s, bout.end_s)
                bout_id = stored_ids.get(stretch) or _bout_id(recording_id, str(key["label"]), stretch)
                self._put_bout(key, bout_id, bout, calls_by_bout.get(bout), findings, recording.channel)
        self.recordings_scored_otherwise += was_scored_otherwise
        return number

    def _put_model(self, model: StoredModel) -> str:
        label = self.spelling_of(model.label)
        if f"{model.id} {label}" not in self._stored_models:
            statement = "REPLACE INTO models VALUES (?, ?, ?)"
            self._connection.execute(statement, [model.id, model.features_json, model.facts_json])
            self._connection.execute("INSERT OR IGNORE INTO labels VALUES (?)", [label])
            self._stored_models.add(f"{model.id} {label}")
        return label

    def _last_replay(self, key: dict[str, object]) -> tuple[object, ...] | None:
        query = "SELECT model, channel, frames FROM replays WHERE recording = :number AND label = :label"
        cells: tuple[object, ...] | None = self._connection.execute(query, key).fetchone()
        return cells

    def _lacks_a_known_neighbour(self, number: int, recording: ReplayedRecording) -> bool:
        query = """
            SELECT previous IS NOT NULL, EXISTS (SELECT 1 FROM recordings WHERE previous = :number)
            FROM recordings WHERE number = :number"""
        has_previous, has_next = self._connection.execute(query, {"number": number}).fetchone()
        lacks_previous = has_previous and not recording.continues
        lacks_next = has_next and not recording.is_continued
        return bool(lacks_previous or lacks_next)

    def _withdraw_last_replay(self, key: dict[str, object]) -> dict[str, str]:
        """Give the IDs of all stretches that were ever found, since one that is found again keeps its ID."""
        where = "WHERE recording = :number AND label = :label"
        self._connection.execute(f"DELETE FROM recording_effort {where}", key)
        query = f"SELECT start_s, duration_s, id FROM recording_bouts {where} ORDER BY state = 'closed'"
        rows = self._connection.execute(query, key).fetchall()
        self._connection.execute(f"UPDATE recording_bouts SET state = '{REPLACED}' {where}", key)
        return {
            _stretch_text(start_s, start_s + duration_s): bout_id for start_s, duration_s, bout_id in rows
        }

    def _not_counted_in_previous(self, bouts: Sequence[Bout], key: dict[str, object]) -> Sequence[Bout]:
        """A run that starts inside a series finds the end of a bout that the file before it already has."""
        (reach_s,) = self._connection.execute(_REACH_OF_PREVIOUS_BOUTS, key).fetchone()
        if reach_s is None:
            return bouts
        return [bout for bout in bouts if (bout.start_s + bout.end_s) / 2 >= reach_s]

    def _put_effort(self, key: dict[str, object], spans: Sequence[RecordingSpan]) -> None:
        self._connection.executemany(
            "INSERT INTO recording_effort VALUES (?, ?, ?, ?, ?)",
            [(*key.values(), span.start_s, span.duration_s, span.cause.value) for span in spans],
        )

    def _put_bout(
        self,
        key: dict[str, object],
        bout_id: str,
        bout: Bout,
        calls: Sequence[Call] | None,
        findings: Findings,
        channel: int | None,
    ) -> None:
        statement = "REPLACE INTO recording_bouts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'closed', ?, ?, ?)"
        stretch = (bout.start_s, bout.end_s - bout.start_s)
        scores = (bout.windows, bout.max_probability, bout.mean_probability)
        cells = [*key.values(), bout_id, *stretch, *scores, findings.model.id, channel]
        self._connection.execute(
            statement, [*cells, calls_to_json(calls, bout.start_s), bout.peak_s, findings.checked]
        )


def _stretch_text(start_s: float, end_s: float) -> str:
    return f"{start_s:.3f}\0{end_s:.3f}"


def _bout_id(recording_id: str, label: str, stretch: str) -> str:
    """It starts with a letter, so that no spreadsheet takes it for a number."""
    text = "\0".join([recording_id, label, stretch])
    return "b" + blake2b(text.encode("utf-8", "surrogateescape"), digest_size=_ID_BYTES).hexdigest()[1:]
