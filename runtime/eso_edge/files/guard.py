"""The guard through which every command writes its results.

There is one rule. A file is replaced only if eso-edge wrote it, nobody has changed it since, and
the recordings that it is about are in this run too. `--overwrite` lifts that, but never for an input.

To know its own files without leaving a list beside them, the guard stamps each one: a checksum of
its content and of its recordings goes into the microseconds of its modification time. Editing or
copying breaks the stamp, and so does a file system with coarser times, which errs on the safe side.
"""

import filecmp
import os
import sys
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TextIO

from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge.files.atomic import (
    atomic_path,
    check_not_in_use,
    move_into,
    nearest_existing,
    open_for_text,
    staging_folder,
)
from eso_edge.files.csv_output import marked_unless_ascii, open_for_csv
from eso_edge.files.fingerprints import NO_RECORDINGS, RecordingFingerprints, file_identity

_MICROSECONDS_PER_SECOND = 1_000_000
_READ_BYTES = 1 << 18


class ProtectedFileError(EsoEdgeError):
    """A file was kept, because replacing it might lose somebody's work."""


class OutputGuard:
    """Writes one run's results, each whole or not at all, and refuses to replace anything else.

    `inputs` are the files that the run reads. `recordings` are the audio that its results are about.
    A run that works from an earlier run's results, perhaps without the audio, passes its `fingerprint`.
    """

    def __init__(
        self,
        overwrite: bool = False,
        *,
        inputs: Iterable[Path | None] = (),
        recordings: Sequence[str | Path] = (),
        fingerprint: int | None = None,
    ) -> None:
        self._overwrite = overwrite
        self._inputs = [path for path in inputs if path is not None]
        self._recordings = recordings
        self._fingerprints = RecordingFingerprints(recordings)
        self._given_fingerprint = fingerprint
        # Results are dated at their run's start, so that a later recording is known to be none of theirs.
        self._started_s = int(time.time())

    @cached_property
    def fingerprint(self) -> int:
        """The number that stands for this run's recordings."""
        if self._given_fingerprint is None:
            return self._fingerprints.of_all()
        return self._given_fingerprint

    def about(self, recording: str | Path, fingerprint: int | None = None) -> "OutputGuard":
        """The guard for the results of a single recording, such as its clips."""
        return OutputGuard(
            self._overwrite, inputs=self._inputs, recordings=[recording], fingerprint=fingerprint
        )

    def check(self, *paths: Path) -> None:
        """Refuse, before the work starts, any of these files that could not be written after it."""
        for path in paths:
            self._check_place(path)
            self._check_replaceable(path)
            check_not_in_use(path)

    def check_folder(self, folder: Path) -> None:
        """Refuse a folder that could not be made."""
        nearest = nearest_existing(folder)
        if not nearest.is_dir():
            raise UsageError(f"{nearest}: is a file, but a folder is needed")

    def is_own(self, path: Path) -> bool:
        """Whether this is an untouched result of eso-edge, about recordings that this run has too."""
        if not path.is_file():
            return False
        modified_s, stamp_us = divmod(path.stat().st_mtime_ns // 1000, _MICROSECONDS_PER_SECOND)
        checksum = _checksum(path)
        if stamp_us in (_stamp_us(checksum, NO_RECORDINGS), _stamp_us(checksum, self.fingerprint)):
            return True
        return any(stamp_us == _stamp_us(checksum, each) for each in self._fingerprints.since(modified_s))

    @contextmanager
    def path(self, path: Path) -> Iterator[Path]:
        """Give a temporary name to write to. It becomes `path` if the block succeeds."""
        self._check_place(path)
        with atomic_path(path) as partial:
            yield partial
            if partial != path:
                self._approve(partial, path)

    @contextmanager
    def text(self, path: Path | None) -> Iterator[TextIO]:
        """Give a text file that becomes `path` if the block succeeds, or standard output for None."""
        if path is None:
            yield sys.stdout
            return
        with self.path(path) as partial, open_for_text(partial) as file:
            yield file

    @contextmanager
    def csv(self, path: Path | None) -> Iterator[TextIO]:
        """Like `text`, for CSV: Excel reads its accents rightly too."""
        if path is None:
            with marked_unless_ascii(sys.stdout) as file:
                yield file
            return
        with self.path(path) as partial, open_for_csv(partial) as file:
            yield file

    @contextmanager
    def folder(self, folder: Path) -> Iterator[Path]:
        """Give an empty folder to fill. Its files move into `folder` if the block succeeds.

        If one of them is refused, none moves. Whatever else `folder` holds stays as it is.
        """
        self.check_folder(folder)
        with staging_folder(folder) as staged:
            yield staged
            for file in sorted(staged.rglob("*")):
                if file.is_file():
                    destination = folder / file.relative_to(staged)
                    self._check_place(destination)
                    self._approve(file, destination)
                    check_not_in_use(destination)
            move_into(staged, folder)

    def delete_own(self, path: Path) -> None:
        """Delete an earlier run's result that this run has no use for. Any other file stays."""
        if self.is_own(path) and not self._is_input(path):
            path.unlink()

    def _check_place(self, path: Path) -> None:
        if path.is_dir():
            raise UsageError(f"{path}: is a folder, but a file name is needed")
        if self._is_input(path):
            raise UsageError(f"{path}: is an input, and would be overwritten; choose another name")
        self.check_folder(path.parent)

    def _check_replaceable(self, path: Path) -> None:
        has_content = path.is_file() and path.stat().st_size > 0
        if has_content and not self._overwrite and not self.is_own(path):
            other_recordings = " or the results of other recordings" if self._recordings else ""
            raise ProtectedFileError(
                f"{path}: exists, and may hold somebody's work{other_recordings}; "
                "choose another name, or pass --overwrite"
            )

    def _approve(self, partial: Path, path: Path) -> None:
        """Stamp a finished file, unless it may not take the place of `path`."""
        loses_nothing = path.is_file() and filecmp.cmp(path, partial, shallow=False)
        if not loses_nothing:
            self._check_replaceable(path)
        stamp_us = _stamp_us(_checksum(partial), self.fingerprint)
        stamped_ns = (self._started_s * _MICROSECONDS_PER_SECOND + stamp_us) * 1000
        # Some network shares refuse. The file is then never replaced without --overwrite.
        with suppress(OSError):
            os.utime(partial, ns=(stamped_ns, stamped_ns))

    def _is_input(self, path: Path) -> bool:
        if not path.is_file():
            return False
        return file_identity(path, path.stat()) in self._input_identities or self._fingerprints.includes(path)

    @cached_property
    def _input_identities(self) -> set[int]:
        identities = set()
        for path in self._inputs:
            with suppress(OSError):
                identities.add(file_identity(path, path.stat()))
        return identities


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while content := file.read(_READ_BYTES):
            checksum = zlib.crc32(content, checksum)
    return checksum


def _stamp_us(checksum: int, fingerprint: int) -> int:
    """Never 0, which is what a file system with whole seconds gives every file."""
    return 1 + (checksum + fingerprint) % (_MICROSECONDS_PER_SECOND - 1)
