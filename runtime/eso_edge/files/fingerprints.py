"""Fingerprints that tell one set of recordings from another, even under the same file names."""

import os
import stat
import zlib
from array import array
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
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
        _, fingerprints = self._arrivals_and_fingerprints
        return sum(fingerprints)

    def since(self, moment_s: float) -> list[int]:
        """The fingerprints that the set has now and had at that moment, since archives grow."""
        arrivals_s, fingerprints = self._arrivals_and_fingerprints
        order_of_arrival = sorted(range(len(arrivals_s)), key=arrivals_s.__getitem__)
        running_sums = list(accumulate(fingerprints[index] for index in order_of_arrival))
        already_there = sum(arrival_s < moment_s for arrival_s in arrivals_s)
        fewest = max(0, already_there - _UNSURE_RECORDINGS)
        return [self.of_all(), *running_sums[fewest : already_there + _UNSURE_RECORDINGS]]

    @cached_property
    def _arrivals_and_fingerprints(self) -> "tuple[array[float], array[int]]":
        # Arrays, since an archive can have a million recordings.
        arrivals_s = array("d")
        fingerprints = array("L")
        for recording in self._recordings:
            arrival_s, fingerprint = _arrival_and_fingerprint(Path(recording))
            arrivals_s.append(arrival_s)
            fingerprints.append(fingerprint)
        return arrivals_s, fingerprints


def _arrival_and_fingerprint(path: Path) -> tuple[float, int]:
    """The path tells two sites apart, and the sample two cards that were mounted at one place."""
    arrival_s = 0.0
    fingerprint = zlib.crc32(os.fsencode(os.path.abspath(path)))  # noqa: PTH100 (resolve is slow by the million)
    with suppress(OSError):
        status = path.stat()
        # A copy keeps its modification time, but this one is set when the file reaches its disk.
        arrival_s = status.st_ctime
        if stat.S_ISREG(status.st_mode):
            with path.open("rb", buffering=0) as file:
                file.seek(min(status.st_size // 2, _LATEST_SAMPLE_START_BYTES))
                fingerprint = zlib.crc32(file.read(_SAMPLE_BYTES), fingerprint)
    return arrival_s, fingerprint
