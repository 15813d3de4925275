"""Keep a data folder's list of recordings true while a replay runs: which they are, where, and when.

`recordings.py` has the rule. A recording keeps its place, and so its site, while its first file exists.
"""

import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from eso_edge.audio.byte_checksums import byte_checksums, is_byte_checksum
from eso_edge.audio.identity import have_same_samples, holds_recording
from eso_edge.audio.name_times import time_in_name
from eso_edge.audio.origin import Origin, recorder_of, zone_of_unchanged_clock
from eso_edge.blake2 import blake2b
from eso_edge.errors import EsoEdgeError
from eso_edge.store.archive.place_table import PlaceTable
from eso_edge.store.archive.recordings import (
    RECORDING_COLUMNS,
    KnownRecording,
    RecordingClock,
    SameSamples,
    stored_zone,
)
from eso_edge.store.database import storable

_ID_BYTES = 8
_SET_CLOCK = """
    timestamp = :timestamp, has_zone = :has_zone, clock_s = :clock_s, zone = :zone, zone_from = :zone_from,
    is_from_pattern = :is_from_pattern"""


class UnknownRecordingError(EsoEdgeError):
    """A recording has no checksum, as when it came through a pipe."""


@dataclass(frozen=True, slots=True, kw_only=True)
class SeenRecording:
    """A recording as this run sees it."""

    path: Path
    checksum: str
    rate_hz: int
    frames: int
    recorder: str
    clock: RecordingClock
    stated_time: datetime | None
    """The start time as the file gives it, without the user's zone."""
    is_on_disk: bool = True
    """Saved scores may name a file that is no longer there."""


class Catalogue:
    """The recordings of an open database. The caller commits."""

    def __init__(self, connection: sqlite3.Connection, places: PlaceTable) -> None:
        self.places = places
        self.entered: set[int] = set()
        """The numbers of the earlier recordings that this run has seen."""
        self._connection = connection
        self._started_utc = time.time()
        self._last_earlier_number: int = (
            connection.execute("SELECT max(number) FROM recordings").fetchone()[0] or 0
        )
        self._same_samples: dict[str, SameSamples] = {}
        self._users_clocks: dict[tuple[Path, str], RecordingClock] = {}

    @property
    def was_empty(self) -> bool:
        return not self._last_earlier_number

    def recognise(self, checksums: Mapping[Path, str]) -> None:
        """Give these files' checksums to the recordings that 0.2.0 stored, and to those that have grown."""
        from_last_release = defaultdict(list)
        for number, checksum in self._connection.execute("SELECT number, checksum FROM recordings"):
            if is_byte_checksum(checksum):
                from_last_release[checksum].append(number)
        for path, checksum in checksums.items():
            if from_last_release and not self.has_checksum(checksum):
                for earlier_checksum in byte_checksums(path):
                    for number in from_last_release.pop(earlier_checksum, ()):
                        self._set_checksum(number, checksum)
        folders = {path.parent for path in checksums}
        for known in self.at(number for folder in folders for number in self.places.by_folder[folder]):
            checksum = checksums.get(known.path, known.checksum)
            if checksum != known.checksum and holds_recording(known.path, known.checksum, known.frames):
                self._set_checksum(known.number, checksum)

    def enter(self, seen: SeenRecording) -> tuple[int, str, bool]:
        """Note where and when a recording is. Give its number, its ID and whether it is new."""
        known = None if self.was_empty else self._find(seen)
        if known is None:
            return *self._add(seen), True
        self._update(known, seen)
        self.entered.add(known.number)
        return known.number, known.id, False

    def separate(self, number: int) -> None:
        """Forget that this recording continues another, or is continued."""
        statement = "UPDATE recordings SET previous = NULL WHERE number = :number OR previous = :number"
        self._connection.execute(statement, {"number": number})

    def keep_winter_time(self) -> None:
        """After a run: a recording in the hour that spring skips proves that its clock never changed.

        `replay` sees to that within one run. This extends it to the recordings of other runs.
        """
        query = "SELECT DISTINCT zone FROM recordings WHERE zone_from != 'file' AND zone NOT LIKE 'UTC%'"
        for (zone_name,) in self._connection.execute(query).fetchall():
            zone = stored_zone(zone_name)
            winter_zones = {}
            for known in self.at(self.places.visited()):
                if known.clock and (winter_zone := zone_of_unchanged_clock(known.clock.reading, zone)):
                    winter_zones[self._recorder_of(known)] = winter_zone
            for known in self.at(self.places.visited()) if winter_zones else ():
                winter_zone = winter_zones.get(self._recorder_of(known))
                if winter_zone and known.clock and known.clock.zone == zone:
                    cells = {**replace(known.clock, zone=winter_zone).cells(), "number": known.number}
                    self._connection.execute(
                        f"UPDATE recordings SET {_SET_CLOCK} WHERE number = :number", cells
                    )

    def at(self, places: Iterable[int]) -> Iterator[KnownRecording]:
        """The recordings of these places."""
        for place in places:
            yield from self.select("place = ?", [place])

    def select(self, condition: str, values: list[object]) -> list[KnownRecording]:
        rows = self._connection.execute(
            f"SELECT {RECORDING_COLUMNS} FROM recordings WHERE {condition}", values
        )
        return [
            KnownRecording.from_row(cells, lambda place: self.places.rows[place].folder.path)
            for cells in rows
        ]

    def has_checksum(self, checksum: str) -> bool:
        query = "SELECT 1 FROM recordings WHERE checksum = ?"
        return bool(self._connection.execute(query, [checksum]).fetchone())

    def _find(self, seen: SeenRecording) -> KnownRecording | None:
        if not seen.is_on_disk or not seen.checksum:
            # Release 0.2.0 had other checksums, and without the audio only the path can link the two kinds.
            for place in self.places.by_folder[seen.path.parent]:
                for known in self.select("place = ? AND name = ?", [place, storable(seen.path.name)]):
                    if len(known.checksum) != len(seen.checksum):
                        return known
        same_samples = self._same_samples.get(seen.checksum)
        if same_samples is None:
            recordings = self.select(
                "checksum = ? AND +number <= ?", [seen.checksum, self._last_earlier_number]
            )
            same_samples = SameSamples(known for known in recordings if known.number not in self.entered)
            if len(recordings) > 1:
                self._same_samples[seen.checksum] = same_samples

        def is_copy(known: KnownRecording) -> bool:
            return not seen.is_on_disk or known.is_gone() or have_same_samples(known.path, seen.path)

        return same_samples.take(
            seen.path, seen.clock.start_time, is_copy, is_gone=lambda: not seen.is_on_disk
        )

    def _add(self, seen: SeenRecording) -> tuple[int, str]:
        if not seen.checksum:
            raise UnknownRecordingError(
                f"{seen.path}: is not a file that can be read again, so it is not kept"
            )
        place = self.places.number_of(self.places.archives.choose(seen.path.parent, None), seen.recorder)
        clock = self._users_clock_at(place).updated(seen.clock)
        self.places.show_zone(place, None, clock.zone)
        statement = """
            INSERT OR IGNORE INTO recordings VALUES (
                NULL, :id, :place, :name, :timestamp, :has_zone, :rate_hz, :frames, :checksum, NULL,
                :clock_s, :zone, :zone_from, :is_from_pattern, :added_utc, NULL)"""
        cells = {
            **clock.cells(),
            "place": place,
            "name": storable(seen.path.name),
            "rate_hz": seen.rate_hz,
            "frames": seen.frames,
            "checksum": seen.checksum,
            "added_utc": self._started_utc,
        }
        # Every data folder gives these samples at this time one ID, unless an edited copy has taken it.
        recording_id = _short_hash(f"{seen.checksum} {clock.reading}")
        while not (cursor := self._connection.execute(statement, {**cells, "id": recording_id})).rowcount:
            recording_id = _short_hash(f"{recording_id} {seen.path}")
        assert cursor.lastrowid is not None
        return cursor.lastrowid, recording_id

    def _update(self, known: KnownRecording, seen: SeenRecording) -> None:
        earlier = self.places.rows[known.place]
        place = known.place
        name = known.path.name
        if seen.is_on_disk and (known.path == seen.path or self._moves(known, seen.path)):
            folder = self.places.archives.choose(seen.path.parent, earlier.folder)
            place = self.places.number_of(folder, seen.recorder or earlier.recorder)
            name = seen.path.name
            self.places.carry_over(earlier, place)
        self.places.visited_archives.add(earlier.folder.archive)
        has_its_name = known.path.stem == seen.path.stem
        stated_time = seen.stated_time if has_its_name else None
        earlier_clock = known.known_clock(stored_zone(earlier.timezone_name), stated_time)
        # Saved scores have the name that it had then, and a run may lack the pattern that read its name.
        is_outdated = not seen.is_on_disk and not has_its_name
        lacks_pattern = has_its_name and earlier_clock.is_from_pattern and not seen.clock.is_from_pattern
        clock = earlier_clock.updated(
            replace(seen.clock, reading=None) if is_outdated or lacks_pattern else seen.clock
        )
        self.places.show_zone(place, earlier_clock.zone, clock.zone)
        if clock.reading != earlier_clock.reading:
            self.separate(known.number)
        statement = f"""
            UPDATE recordings SET place = :place, name = :name, frames = :frames, {_SET_CLOCK}
            WHERE number = :number"""
        cells = {"number": known.number, "place": place, "name": storable(name), "frames": seen.frames}
        self._connection.execute(statement, {**cells, **clock.cells()})

    def _moves(self, known: KnownRecording, path: Path) -> bool:
        """Whether its file is gone, or this is its first file again, as when a disk is plugged back in."""
        query = "SELECT 1 FROM recordings WHERE number = ? AND first_path = ?"
        if self._connection.execute(query, [known.number, storable(str(path))]).fetchone():
            return True
        if not known.is_gone():
            return False
        statement = "UPDATE recordings SET first_path = coalesce(first_path, ?) WHERE number = ?"
        self._connection.execute(statement, [storable(str(known.path)), known.number])
        return True

    def _users_clock_at(self, number: int) -> RecordingClock:
        """A zone that the user gave for a site's latest recording also holds for its new ones."""
        site = (self.places.rows[number].folder.archive, self.places.rows[number].site)
        if site not in self._users_clocks:
            self._users_clocks[site] = RecordingClock()
            for place in self.places.by_site[site]:
                for latest in self.select("place = ? ORDER BY name DESC LIMIT 1", [place]):
                    clock = latest.known_clock(stored_zone(self.places.rows[place].timezone_name))
                    if clock.zone_from != "file":
                        self._users_clocks[site] = RecordingClock(None, clock.zone, clock.zone_from)
        return self._users_clocks[site]

    def _recorder_of(self, known: KnownRecording) -> object:
        named = time_in_name(known.path.name)
        origin = Origin(
            recorder=self.places.rows[known.place].recorder, rest_of_name=named.rest_of_name if named else ""
        )
        return recorder_of(str(known.path), origin)

    def _set_checksum(self, number: int, checksum: str) -> None:
        self._connection.execute("UPDATE recordings SET checksum = ? WHERE number = ?", [checksum, number])


def _short_hash(text: str) -> str:
    return blake2b(os.fsencode(text), digest_size=_ID_BYTES).hexdigest()
