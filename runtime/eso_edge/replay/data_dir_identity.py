"""Tell whether a data folder already has a recording, under this path or another."""

import filecmp
import os
import sqlite3
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from eso_edge.audio.name_times import time_in_name
from eso_edge.replay.data_dir_places import ArchiveFolder
from eso_edge.store.archive_paths import storable
from eso_edge.store.bout_ids import short_hash
from eso_edge.store.recording_checksums import RecordingChecksums

_RECORDINGS = """
    SELECT id, path, subfolder, name, recorder, frames, content, opening
    FROM recordings JOIN places ON places.number = place JOIN archives ON archives.number = archive"""


@dataclass(frozen=True, slots=True)
class SeenRecording:
    """A recording as this run sees it."""

    path: Path
    recorder: str
    frames: int
    checksums: RecordingChecksums
    """Empty where saved scores do not say, and the audio is not there."""


@dataclass(frozen=True, slots=True)
class KnownRecording:
    """A recording as the data folder has it."""

    id: str
    folder: ArchiveFolder
    name: str
    recorder: str
    frames: int
    checksums: RecordingChecksums

    @property
    def path(self) -> Path:
        return self.folder.path / self.name


class RecordingFinder:
    """Looks recordings up in a data folder's database."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._places_by_folder: dict[Path, list[int]] = {}
        self.archives_with_sites: set[Path] = set()
        query = """
            SELECT places.number, path, subfolder FROM places JOIN archives ON archives.number = archive
            WHERE EXISTS (SELECT 1 FROM recordings WHERE place = places.number)"""
        for number, archive, subfolder in connection.execute(query):
            folder = ArchiveFolder(Path(os.fsdecode(archive)), os.fsdecode(subfolder))
            self._places_by_folder.setdefault(folder.path, []).append(number)
            if folder.subfolder:
                self.archives_with_sites.add(folder.archive)

    def find(self, seen: SeenRecording) -> KnownRecording | None:
        """The same recording, though it may have been moved, copied, renamed, converted or made longer."""
        alike = self._select("content = ? AND recorder = ?", [seen.checksums.content, seen.recorder])
        alike.sort(key=lambda known: _shared_ending(known.path, seen.path), reverse=True)
        for known in alike:
            if _is_same_file(known, seen):
                return known
        for known in self.namesakes(seen.path):
            if _is_later_form(known, seen):
                return known
        return None

    def namesakes(self, path: Path) -> list[KnownRecording]:
        """What earlier runs found under this path, with any suffix."""
        found = []
        # A slash sorts right after a dot, and is in no name.
        name_range = [storable(f"{path.stem}."), storable(f"{path.stem}/")]
        for place in self._places_by_folder.get(path.parent, ()):
            found += self._select("place = ? AND name >= ? AND name < ?", [place, *name_range])
        return [known for known in found if known.path.stem == path.stem]

    def new_id(self, seen: SeenRecording) -> str:
        """The same in every data folder, so that two which hold one recording can be merged."""
        recording_id = short_hash(seen.checksums.content, seen.recorder, _name_key(seen.path.name))
        while self._connection.execute("SELECT 1 FROM recordings WHERE id = ?", [recording_id]).fetchone():
            recording_id = short_hash(recording_id, seen.path.parent.name)
        return recording_id

    def _select(self, condition: str, values: list[object]) -> list[KnownRecording]:
        rows = self._connection.execute(f"{_RECORDINGS} WHERE {condition}", values)
        return [
            KnownRecording(
                id=recording_id,
                folder=ArchiveFolder(Path(os.fsdecode(archive)), os.fsdecode(subfolder)),
                name=os.fsdecode(name),
                recorder=recorder,
                frames=frames,
                checksums=RecordingChecksums(content, opening),
            )
            for recording_id, archive, subfolder, name, recorder, frames, content, opening in rows
        ]


def _is_same_file(known: KnownRecording, seen: SeenRecording) -> bool:
    """For two whose checksums agree. Those cover only samples, and two silent files have the same."""
    if known.path == seen.path:
        return True
    if _name_key(known.name) != _name_key(seen.path.name):
        was_renamed = known.path.parent == seen.path.parent and not _is_file(known.path)
        return was_renamed and time_in_name(known.name) is None
    if _is_file(known.path) and _is_file(seen.path):
        return known.path.samefile(seen.path) or filecmp.cmp(known.path, seen.path, shallow=False)
    return True


def _is_later_form(known: KnownRecording, seen: SeenRecording) -> bool:
    """For two in one folder, whose names differ at most in their suffixes."""
    if known.path != seen.path:
        # Converted, as from WAV to FLAC.
        return known.frames == seen.frames and not _is_file(known.path)
    if not seen.checksums.content:
        return True
    return seen.frames > known.frames and seen.checksums.opening == known.checksums.opening


def _name_key(name: str) -> str:
    """What copies have in common: the time in their names, or else the names."""
    named = time_in_name(name)
    return named.time.isoformat() if named else name.casefold()


def _shared_ending(path: Path, other: Path) -> int:
    pairs = zip(reversed(path.parts), reversed(other.parts), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (it never raises)
