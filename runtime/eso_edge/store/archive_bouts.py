"""Replace a recording's bouts with those of a new replay, and keep their IDs."""

import sqlite3
from collections.abc import Mapping, Sequence

from eso_edge.core.bouts import Bout
from eso_edge.store.archive_rows import ArchivedRecording, LabelReplay
from eso_edge.store.bout_ids import KnownStretch, inherited_ids, new_bout_id
from eso_edge.store.records import REPLACED

# Other rules can move a bout's start across the boundary of two joined files. So the IDs on offer are this
# recording's own, those that the one before no longer needs, and those of the next.
_KNOWN_STRETCHES = f"""
    WITH nearby (number, offset_s, is_earlier) AS (
        SELECT :number, 0, 0
        UNION ALL
        SELECT number, -1.0 * frames / rate_hz, 1 FROM recordings
        WHERE number = (SELECT previous FROM recordings WHERE number = :number)
        UNION ALL
        SELECT number, :duration_s, 0 FROM recordings WHERE previous = :number)
    SELECT recording, id, offset_s + first_start_s, offset_s + first_start_s + first_duration_s
    FROM nearby CROSS JOIN recording_bouts ON recording = number AND label = :label
    WHERE NOT is_earlier OR state = '{REPLACED}'"""
_REACH_OF_PREVIOUS_BOUTS = f"""
    SELECT max(start_s + duration_s - 1.0 * frames / rate_hz)
    FROM recordings CROSS JOIN recording_bouts ON recording = number AND label = :label
    WHERE number = (SELECT previous FROM recordings WHERE number = :number) AND state != '{REPLACED}'"""
_REPLACE_ALL = f"UPDATE recording_bouts SET state = '{REPLACED}' WHERE recording = :number AND label = :label"
_DELETE = "DELETE FROM recording_bouts WHERE recording = ? AND label = ? AND id = ?"
_INSERT = "REPLACE INTO recording_bouts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'closed', ?, ?)"


class RecordingBoutsTable:
    """Writes `recording_bouts`. A bout that is no longer found stays, as replaced, for its verdict."""

    def __init__(self, connection: sqlite3.Connection, verdicts: Mapping[str, str]) -> None:
        self._connection = connection
        self._verdicts = verdicts

    def put(self, number: int, recording: ArchivedRecording, replay: LabelReplay) -> None:
        label = replay.model.label
        key = {"number": number, "label": label, "duration_s": recording.frames / recording.rate_hz}
        self._connection.execute(_REPLACE_ALL, key)
        bouts = replay.bouts
        if bouts and recording.previous_id is None:
            bouts = self._not_counted_in_previous(bouts, key)
        if not bouts:
            return

        known = {}
        holders = {}
        for holder, bout_id, start_s, end_s in self._connection.execute(_KNOWN_STRETCHES, key):
            known[bout_id] = KnownStretch(bout_id, start_s, end_s)
            holders[bout_id] = holder
        ids = inherited_ids(bouts, list(known.values()), self._verdicts)
        self._connection.executemany(_DELETE, ((holders[each], label, each) for each in ids.values()))

        rows = []
        for index, bout in enumerate(bouts):
            if index in ids:
                first = known[ids[index]]
            else:
                first = KnownStretch(_unused_id(recording, label, bout, known), bout.start_s, bout.end_s)
            rows.append(_cells(number, replay, bout, first))
        self._connection.executemany(_INSERT, rows)

    def _not_counted_in_previous(self, bouts: Sequence[Bout], key: Mapping[str, object]) -> Sequence[Bout]:
        """A run that starts inside a series finds the end of a bout that the file before it already has."""
        (reach_s,) = self._connection.execute(_REACH_OF_PREVIOUS_BOUTS, key).fetchone()
        if reach_s is None:
            return bouts
        return [bout for bout in bouts if (bout.start_s + bout.end_s) / 2 >= reach_s]


def _unused_id(recording: ArchivedRecording, label: str, bout: Bout, known: Mapping[str, object]) -> str:
    """The ID that this stretch once had may have passed to a bout that overlaps it."""
    bout_id = new_bout_id(recording.id, label, bout)
    while bout_id in known:
        bout_id = new_bout_id(bout_id, label, bout)
    return bout_id


def _cells(number: int, replay: LabelReplay, bout: Bout, first: KnownStretch) -> tuple[object, ...]:
    return (
        number,
        replay.model.label,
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
