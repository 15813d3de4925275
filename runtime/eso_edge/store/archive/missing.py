"""What becomes of a data folder's recordings whose files are gone. They count until they are withdrawn."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from pathlib import Path, PureWindowsPath

from eso_edge.store.archive.catalogue import Catalogue
from eso_edge.store.archive.places import default_site
from eso_edge.store.archive.recordings import KnownRecording
from eso_edge.store.records import REPLACED

_TABLES_OF_RESULTS = ("recording_bouts", "recording_effort", "replays")


class MissingRecordings:
    """Compares a catalogue with the `checksums` of a run's files. The caller commits."""

    def __init__(
        self, connection: sqlite3.Connection, catalogue: Catalogue, checksums: Mapping[Path, str]
    ) -> None:
        self._connection = connection
        self._catalogue = catalogue
        self._checksums = checksums

    def sites_with_only_other_audio(self, recorder_of: Callable[[Path], str]) -> list[str]:
        """Before a run: the sites that get new recordings although all their earlier ones are gone.

        Another site's card may be mounted at the same place. One serial number rules that out.
        """
        places = self._catalogue.places
        first_new_files: dict[Path, Path] = {}
        for path, checksum in self._checksums.items():
            if path.parent not in first_new_files and not self._catalogue.has_checksum(checksum):
                first_new_files[path.parent] = path
        recorders_by_site = defaultdict(set)
        for path in first_new_files.values():
            folder = places.archives.choose(path.parent, None)
            recorder = recorder_of(path)
            site, _site_folder = default_site(folder.subfolder, recorder, PureWindowsPath(folder.archive))
            recorders_by_site[folder.archive, site].add(recorder)
        in_this_run = set(self._checksums.values())
        sites = []
        for (archive, site), recorders in recorders_by_site.items():
            numbers = places.by_site[archive, site]
            is_same_recorder = "" not in recorders and recorders <= {
                places.rows[each].recorder for each in numbers
            }
            earlier = self._catalogue.at(numbers)
            is_any_left = any(
                known.checksum in in_this_run or not self._is_missing(known) for known in earlier
            )
            if numbers and not is_same_recorder and not is_any_left:
                sites.append(site)
        return sites

    def join_with_copies(self) -> None:
        """After a run: a missing recording becomes one with a file of the run that has the same samples.

        They were two while both files existed with different times, as when names were mended in a copy.
        """
        condition = """
            checksum IN (SELECT checksum FROM recordings GROUP BY checksum HAVING count(*) > 1)
            ORDER BY checksum"""
        recordings = self._catalogue.select(condition, []) if self._checksums else []
        for checksum, same_samples in groupby(recordings, key=lambda known: known.checksum):
            alike = list(same_samples)
            present = next((known for known in alike if self._checksums.get(known.path) == checksum), None)
            for known in alike:
                if present and known.number not in self._catalogue.entered and self._is_missing(known):
                    self._hand_over(known, present)

    def find(self) -> list[KnownRecording]:
        """After a run: the other recordings of its archives, whose files are gone or hold other audio."""
        if not self._checksums:
            return []
        visited = self._catalogue.at(self._catalogue.places.visited())
        return [
            known
            for known in visited
            if known.number not in self._catalogue.entered and self._is_missing(known)
        ]

    def forget(self, recordings: Sequence[KnownRecording]) -> None:
        numbers = [(recording.number,) for recording in recordings]
        for table in _TABLES_OF_RESULTS:
            self._connection.executemany(f"DELETE FROM {table} WHERE recording = ?", numbers)
        self._connection.executemany("UPDATE recordings SET previous = NULL WHERE previous = ?", numbers)
        self._connection.executemany("DELETE FROM recordings WHERE number = ?", numbers)

    def _hand_over(self, missing: KnownRecording, present: KnownRecording) -> None:
        """Its bouts stay for their verdicts. They still count for a label that the other file lacks."""
        numbers = {"missing": missing.number, "present": present.number}
        has_label = "label IN (SELECT label FROM replays WHERE recording = :present)"
        for statement in (
            f"UPDATE recording_bouts SET state = '{REPLACED}' WHERE recording = :missing AND {has_label}",
            f"DELETE FROM recording_effort WHERE recording = :missing AND {has_label}",
        ):
            self._connection.execute(statement, numbers)
        for table in _TABLES_OF_RESULTS:
            statement = f"UPDATE OR IGNORE {table} SET recording = :present WHERE recording = :missing"
            self._connection.execute(statement, numbers)
        self.forget([missing])

    def _is_missing(self, known: KnownRecording) -> bool:
        if known.path in self._checksums:
            return self._checksums[known.path] != known.checksum
        return not known.path.is_file()
