"""Keep a data folder's list of recordings true while a replay runs: which they are, where, and when.

`recordings.py` has the rule. A recording keeps its place, and so its site, while its first file exists.
"""

import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from pathlib import Path, PureWindowsPath

import numpy as np

from eso_edge.audio.byte_checksums import byte_checksums, is_byte_checksum
from eso_edge.audio.identity import have_same_samples, holds_recording
from eso_edge.blake2 import blake2b
from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.files.atomic import absolute
from eso_edge.spans import overlap_any
from eso_edge.store.archive.places import (
    ArchiveChooser,
    ArchiveFolder,
    default_site,
    find_archive,
    possible_locations,
    read_places,
    relative_path,
)
from eso_edge.store.archive.recordings import (
    MIN_OVERLAP_S,
    RECORDING_COLUMNS,
    KnownRecording,
    RecordingClock,
    SameSamples,
    stored_zone,
)
from eso_edge.store.database import storable
from eso_edge.store.records import timestamp_of
from eso_edge.store.schema import SCHEMA_VERSION

_ID_BYTES = 8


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


@dataclass
class _Place:
    """A row of the table `places`."""

    folder: ArchiveFolder
    recorder: str
    site: str
    site_folder: str
    timezone_name: str | None


class Catalogue:
    """The recordings of an open database. The caller commits.

    `paths` are what the user asked to replay, `archive` is the folder that they named as the archive, and
    `shown_zone` the zone in which they want to see times.
    """

    def __init__(
        self,
        connection: sqlite3.Connection,
        data_folder: Path,
        paths: Sequence[str],
        archive: Path | None = None,
        shown_zone: tzinfo | None = None,
    ) -> None:
        self._connection = connection
        self._data_folder = data_folder
        self._shown_zone = shown_zone
        self._started_utc = time.time()
        self._follow_moved_archives(ArchiveChooser(paths, archive, known=()).given)
        self._places: dict[int, _Place] = {}
        self._places_by_folder: dict[Path, list[int]] = defaultdict(list)
        self._places_by_site: dict[tuple[Path, str], list[int]] = defaultdict(list)
        for number, each in read_places(connection, data_folder, SCHEMA_VERSION, moved_to=()).items():
            place = each.place
            assert place.archive is not None
            folder = ArchiveFolder(place.archive, place.subfolder)
            self._note_place(
                number, _Place(folder, place.recorder, place.site, each.site_folder, place.timezone_name)
            )
        self._earlier_site_folders = {place.site_folder for place in self._places.values()}
        with_sites = {place.folder.archive for place in self._places.values() if place.folder.subfolder}
        self._archives = ArchiveChooser(paths, archive, known=with_sites)
        (self._last_earlier_number,) = connection.execute("SELECT max(number) FROM recordings").fetchone()
        self._checksums: dict[Path, str] = {}
        self._same_samples: dict[str, SameSamples] = {}
        self._users_clocks: dict[tuple[Path, str], RecordingClock] = {}
        self._entered: set[int] = set()
        self._visited_archives: set[Path] = set()

    def recognise(self, checksums_by_name: Mapping[str, str]) -> None:
        """Note the run's files. A recording that has grown, or is from 0.2.0, gets its new checksum."""
        if not self._last_earlier_number:
            return
        checksums = self._checksums = {
            absolute(name): each for name, each in checksums_by_name.items() if each
        }
        renamed: dict[str, list[int]] = {}
        for known in list(self._select_in({path.parent for path in checksums})):
            checksum = checksums.get(known.path, known.checksum)
            if checksum != known.checksum and holds_recording(known.path, known.checksum, known.frames):
                self._set_checksum(known.number, checksum)
        for number, checksum in self._connection.execute("SELECT number, checksum FROM recordings"):
            if is_byte_checksum(checksum):
                renamed.setdefault(checksum, []).append(number)
        for path, checksum in checksums.items() if renamed else ():
            if not self._has_checksum(checksum):
                for earlier_checksum in byte_checksums(path):
                    for number in renamed.pop(earlier_checksum, ()):
                        self._set_checksum(number, checksum)

    def refuse_another_card(self, look_at: Callable[[Path], SeenRecording | None]) -> None:
        """Stop if new files have the names or the times of others that were in their folder before.

        They may be from another site's card at the same mount point, or may replace the earlier ones.
        """
        checksums = self._checksums
        new_paths = defaultdict(list)
        for path, checksum in checksums.items():
            if not self._has_checksum(checksum):
                new_paths[path.parent].append(path)
        present = set(checksums.values()) if new_paths else set()
        missing = defaultdict(list)
        for known in self._select_in(set(new_paths)):
            if known.checksum not in present and self._is_missing(known):
                missing[known.path.parent].append(known)
        for folder, earlier in missing.items():
            new = [seen for path in new_paths[folder] if (seen := look_at(path))]
            if clashing := self._clashing(earlier, new):
                raise EsoEdgeError(
                    f"{some_of(clashing)}: {self._data_folder} has other audio from the same folder and "
                    "time, whose files are gone. If this is another site's card, copy it to a folder of its "
                    "own or name another --data-dir. If it replaces that audio, pass --forget-missing"
                )

    def enter(self, seen: SeenRecording) -> tuple[int, str, bool]:
        """Note where and when a recording is. Give its number, its ID and whether it is new."""
        known = self._find(seen)
        if known is None:
            return *self._add(seen), True
        self._update(known, seen)
        self._entered.add(known.number)
        return known.number, known.id, False

    def separate(self, number: int) -> None:
        """Forget that this recording continues another, or is continued."""
        statement = "UPDATE recordings SET previous = NULL WHERE number = :number OR previous = :number"
        self._connection.execute(statement, {"number": number})

    def missing(self) -> list[KnownRecording]:
        """After a run: the other recordings of its archives, whose files are gone or hold other audio."""
        folders = {place.folder for place in self._places.values()}
        visited = {folder.path for folder in folders if folder.archive in self._visited_archives}
        return [
            known
            for known in self._select_in(visited)
            if known.number not in self._entered and self._is_missing(known)
        ]

    def forget(self, recordings: Sequence[KnownRecording]) -> None:
        numbers = [(recording.number,) for recording in recordings]
        for table in ("recording_bouts", "recording_effort", "replays"):
            self._connection.executemany(f"DELETE FROM {table} WHERE recording = ?", numbers)
        self._connection.executemany("UPDATE recordings SET previous = NULL WHERE previous = ?", numbers)
        self._connection.executemany("DELETE FROM recordings WHERE number = ?", numbers)

    def _is_missing(self, known: KnownRecording) -> bool:
        return self._checksums.get(known.path, known.checksum) != known.checksum or not known.path.is_file()

    def _find(self, seen: SeenRecording) -> KnownRecording | None:
        if not self._last_earlier_number:
            return None
        if not seen.checksum or is_byte_checksum(seen.checksum):
            # Scores of an earlier release, without their audio, can be told only by their path.
            for place in self._places_by_folder[seen.path.parent]:
                for known in self._select("place = ? AND name = ?", [place, storable(seen.path.name)]):
                    return known
        same_samples = self._same_samples.get(seen.checksum)
        if same_samples is None:
            recordings = list(self._select("checksum = ?", [seen.checksum]))
            same_samples = SameSamples(known for known in recordings if known.number not in self._entered)
            if len(recordings) > 1:
                self._same_samples[seen.checksum] = same_samples

        def is_copy(known: KnownRecording) -> bool:
            return not seen.is_on_disk or known.is_gone() or have_same_samples(known.path, seen.path)

        return same_samples.take(seen.path, seen.clock.start_time, is_copy)

    def _add(self, seen: SeenRecording) -> tuple[int, str]:
        if not seen.checksum:
            raise UnknownRecordingError(
                f"{seen.path}: is not a file that can be read again, so it is not kept"
            )
        place = self._place_number(self._archives.choose(seen.path.parent, None), seen.recorder)
        clock = self._users_clock_at(place).updated(seen.clock)
        self._show_zone(place, None, clock.zone)
        statement = """
            INSERT OR IGNORE INTO recordings VALUES (
                NULL, :id, :place, :name, :timestamp, :has_zone, :rate_hz, :frames, :checksum, NULL,
                :clock_s, :zone, :zone_from, :added_utc)"""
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
        earlier = self._places[known.place]
        place = known.place
        name = known.path.name
        if seen.is_on_disk and (known.path == seen.path or known.is_gone()):
            folder = self._archives.choose(seen.path.parent, earlier.folder)
            place = self._place_number(folder, seen.recorder or earlier.recorder)
            name = seen.path.name
            self._carry_over(earlier, place)
            self._visited_archives.add(earlier.folder.archive)
        stated_time = seen.stated_time if known.path.stem == seen.path.stem else None
        earlier_clock = known.known_clock(stored_zone(earlier.timezone_name), stated_time)
        clock = earlier_clock.updated(seen.clock)
        self._show_zone(place, earlier_clock.zone, clock.zone)
        if clock.reading != earlier_clock.reading:
            self.separate(known.number)
        statement = """
            UPDATE recordings SET
                place = :place, name = :name, frames = :frames, timestamp = :timestamp, has_zone = :has_zone,
                clock_s = :clock_s, zone = :zone, zone_from = :zone_from
            WHERE number = :number"""
        cells = {"number": known.number, "place": place, "name": storable(name), "frames": seen.frames}
        self._connection.execute(statement, {**cells, **clock.cells()})

    def _users_clock_at(self, number: int) -> RecordingClock:
        """A zone that the user gave for a site's latest recording also holds for its new ones."""
        site = (self._places[number].folder.archive, self._places[number].site)
        if site not in self._users_clocks:
            self._users_clocks[site] = RecordingClock()
            for each in self._places_by_site[site]:
                for latest in self._select("place = ? ORDER BY name DESC LIMIT 1", [each]):
                    clock = latest.known_clock(stored_zone(self._places[each].timezone_name))
                    if clock.zone_from != "file":
                        self._users_clocks[site] = replace(clock, reading=None)
        return self._users_clocks[site]

    def _show_zone(self, number: int, earlier_zone: tzinfo | None, zone: tzinfo | None) -> None:
        """A place's times are shown in its clock's zone, unless the user has ever asked for another."""
        place = self._places[number]
        if self._shown_zone:
            self._change_place(number, timezone_name=str(self._shown_zone))
        elif zone and place.timezone_name in (None, str(earlier_zone)):
            self._change_place(number, timezone_name=str(zone))

    def _carry_over(self, earlier: _Place, number: int) -> None:
        """A site that moves to a new folder of its name is still that site, and keeps its zone."""
        place = self._places[number]
        if place.timezone_name is None:
            self._change_place(number, timezone_name=earlier.timezone_name)
        if place.site == earlier.site and place.site_folder not in self._earlier_site_folders:
            for each in self._places_by_site[place.folder.archive, place.site]:
                self._change_place(each, site_folder=earlier.site_folder)

    def _change_place(self, number: int, **changes: str | None) -> None:
        place = self._places[number]
        if any(getattr(place, name) != value for name, value in changes.items()):
            vars(place).update(changes)
            statement = "UPDATE places SET timezone = ?, site_folder = ? WHERE number = ?"
            self._connection.execute(statement, [place.timezone_name, storable(place.site_folder), number])

    def _place_number(self, folder: ArchiveFolder, recorder: str) -> int:
        self._visited_archives.add(folder.archive)
        for number in self._places_by_folder[folder.path]:
            if (self._places[number].folder, self._places[number].recorder) == (folder, recorder):
                return number
        site, site_folder = default_site(folder.subfolder, recorder, PureWindowsPath(folder.archive))
        place = _Place(folder, recorder, site, site_folder, timezone_name=None)
        if siblings := self._places_by_site[folder.archive, site]:
            place.site_folder = self._places[siblings[-1]].site_folder
        cells = [self._archive_number(folder.archive), storable(folder.subfolder), recorder]
        statement = "REPLACE INTO places VALUES (NULL, ?, ?, ?, NULL, ?)"
        cursor = self._connection.execute(statement, [*cells, storable(place.site_folder)])
        assert cursor.lastrowid is not None
        self._note_place(cursor.lastrowid, place)
        return cursor.lastrowid

    def _note_place(self, number: int, place: _Place) -> None:
        self._places[number] = place
        self._places_by_folder[place.folder.path].append(number)
        self._places_by_site[place.folder.archive, place.site].append(number)

    def _archive_number(self, archive: Path) -> int:
        cells = self._archive_cells(archive)
        self._connection.execute("INSERT OR IGNORE INTO archives VALUES (NULL, :path, :relative)", cells)
        query = "SELECT number FROM archives WHERE path = :path"
        number: int = self._connection.execute(query, cells).fetchone()[0]
        return number

    def _archive_cells(self, archive: Path) -> dict[str, object]:
        relative = relative_path(archive, self._data_folder)
        return {"path": storable(str(archive)), "relative": relative and storable(relative)}

    def _follow_moved_archives(self, given: set[Path]) -> None:
        """Point each archive at where it is now: beside the data folder, or in one of this run's folders."""
        places = read_places(self._connection, self._data_folder, SCHEMA_VERSION, moved_to=())
        statement = "UPDATE places SET site_folder = ? WHERE number = ? AND site_folder IS NULL"
        self._connection.executemany(
            statement, [(storable(each.site_folder), n) for n, each in places.items()]
        )
        archives = dict(self._connection.execute("SELECT number, archive FROM places"))
        locations = {archives[number]: each.place.archive for number, each in places.items()}
        for number, location in locations.items():
            assert location is not None
            if not location.is_dir():
                candidates = possible_locations(str(location), sorted(given))
                location = find_archive(self._connection, number, candidates, str(location)) or location
            statement = (
                "UPDATE OR IGNORE archives SET path = :path, relative_path = :relative WHERE number = :n"
            )
            self._connection.execute(statement, {**self._archive_cells(location), "n": number})

    def _select(self, condition: str, values: list[object]) -> Iterator[KnownRecording]:
        """Only those that earlier runs added."""
        query = f"SELECT {RECORDING_COLUMNS} FROM recordings WHERE +number <= ? AND {condition}"
        for cells in self._connection.execute(query, [self._last_earlier_number, *values]):
            yield KnownRecording.from_row(cells, lambda place: self._places[place].folder.path)

    def _select_in(self, folders: set[Path]) -> Iterator[KnownRecording]:
        for folder in sorted(folders):
            for number in self._places_by_folder[folder]:
                yield from self._select("place = ?", [number])

    def _has_checksum(self, checksum: str) -> bool:
        return bool(
            self._connection.execute("SELECT 1 FROM recordings WHERE checksum = ?", [checksum]).fetchone()
        )

    def _set_checksum(self, number: int, checksum: str) -> None:
        self._connection.execute("UPDATE recordings SET checksum = ? WHERE number = ?", [checksum, number])

    def _clashing(self, earlier: list[KnownRecording], new: list[SeenRecording]) -> list[Path]:
        """Where a site is named after its recorder's serial number, another recorder is no clash."""
        recorders = {seen.recorder for seen in new}
        paths = set()
        spans = []
        for known in earlier:
            place = self._places[known.place]
            if place.site_folder or place.recorder in recorders:
                paths.add(known.path)
                clock = known.known_clock(stored_zone(place.timezone_name))
                spans.append(_clock_span(clock, known.frames / known.rate_hz))
        new_spans = [_clock_span(seen.clock, seen.frames / seen.rate_hz) for seen in new]
        overlaps = overlap_any(np.reshape(new_spans, (-1, 2)), np.reshape(spans, (-1, 2)), MIN_OVERLAP_S)
        return [
            seen.path for seen, overlap in zip(new, overlaps, strict=True) if overlap or seen.path in paths
        ]


def _clock_span(clock: RecordingClock, duration_s: float) -> tuple[float, float]:
    """Its start and end on the recorder's clock. An undated recording overlaps nothing."""
    start_s = timestamp_of(clock.reading)
    return (0.0, 0.0) if start_s is None else (start_s, start_s + duration_s)


def _short_hash(text: str) -> str:
    return blake2b(os.fsencode(text), digest_size=_ID_BYTES).hexdigest()
