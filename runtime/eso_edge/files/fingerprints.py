"""Fingerprints that tell one set of recordings from another, even under the same file names."""

import heapq
import os
import stat
import zlib
from array import array
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from io import FileIO
from pathlib import Path

NO_RECORDINGS = 0

_SAMPLE_BYTES = 4096
# Past the header, but at a place that stays the same while a recording grows.
_LATEST_SAMPLE_START_BYTES = 1 << 18
# A file's times are coarse, so the recordings that came just before or after a moment may lie on either side.
_UNSURE_RECORDINGS = 16


class RecordingFingerprints:
    """A set's fingerprint is the sum of its recordings' own. They are read on first use."""

    def __init__(self, recordings: Sequence[str | Path]) -> None:
        self._recordings = recordings

    def of_all(self) -> int:
        return sum(self._facts.fingerprints)

    def since(self, moment_s: float) -> list[int]:
        """The fingerprints that the set may have had at that moment, since archives grow."""
        arrivals_s = self._facts.arrivals_s
        fingerprints = self._facts.fingerprints
        indices = range(len(arrivals_s))

        def order(index: int) -> tuple[float, int]:
            return arrivals_s[index], index

        earlier = (index for index in indices if arrivals_s[index] < moment_s)
        later = (index for index in indices if arrivals_s[index] >= moment_s)
        last_before = heapq.nlargest(_UNSURE_RECORDINGS, earlier, key=order)
        first_after = heapq.nsmallest(_UNSURE_RECORDINGS, later, key=order)
        total = sum(fingerprints[index] for index in indices if arrivals_s[index] < moment_s)
        total -= sum(fingerprints[index] for index in last_before)
        running_sums = []
        for index in last_before[::-1] + first_after:
            total += fingerprints[index]
            running_sums.append(total)
        return running_sums

    def includes(self, path: Path) -> bool:
        """Whether this file is one of the recordings, under any of its names."""
        return file_identity(path, path.stat()) in self._facts.identities

    @cached_property
    def _facts(self) -> "_RecordingFacts":
        facts = _RecordingFacts()
        for recording in self._recordings:
            facts.add(recording)
        return facts


class _RecordingFacts:
    """What is known of each recording. In arrays, and without `Path`, since there can be a million."""

    def __init__(self) -> None:
        self.arrivals_s = array("d")
        self.fingerprints = array("L")
        self.identities = array("q")

    def add(self, recording: str | Path) -> None:
        """The path tells two sites apart, and the sample two cards that were mounted at one place."""
        arrival_s = 0.0
        fingerprint = zlib.crc32(os.fsencode(_full_name(recording)))
        with suppress(OSError, ValueError):
            status = os.stat(recording)  # noqa: PTH116
            self.identities.append(file_identity(recording, status))
            # A copy keeps its modification time, but this one is set when the file reaches its disk.
            arrival_s = status.st_ctime
            if stat.S_ISREG(status.st_mode):
                with FileIO(recording) as file:
                    file.seek(min(status.st_size // 2, _LATEST_SAMPLE_START_BYTES))
                    fingerprint = zlib.crc32(file.read(_SAMPLE_BYTES), fingerprint)
        self.arrivals_s.append(arrival_s)
        self.fingerprints.append(fingerprint)


def _full_name(path: str | Path) -> str:
    """In lower case on Windows, which ignores case."""
    return os.path.normcase(os.path.abspath(path))  # noqa: PTH100 (resolve is slow by the million)


def file_identity(path: str | Path, status: os.stat_result) -> int:
    """The same for every name and link of one file."""
    # Some of Windows's network and cloud drives give every file the number 0.
    if status.st_ino == 0:
        return hash(_full_name(path))
    return hash((status.st_dev, status.st_ino))
