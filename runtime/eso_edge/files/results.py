"""May this run replace that file? The rule "A result" of docs/records.md.

A hidden list in each output folder has every result's name and checksum, the command, labels and inputs
that it came from, and where the folder was. A run replaces or removes a file only if it is listed under
that name, is unchanged, and came from the same command and labels on inputs that this run also has.
`--overwrite` lifts that for the files that a run writes, but never for one that it reads.

Names are only looked up in the list, and never taken from it, so a damaged list cannot lead to other files.
"""

import filecmp
import json
import os
import stat
import struct
import sys
import zlib
from array import array
from base64 import b64decode, b64encode
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple, TextIO

from eso_edge.console import say, some_of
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
from eso_edge.files.locks import lock_until_closed
from eso_edge.names import folded

LIST_NAME = ".eso-edge-results"

# A file is listed before it takes its place. If the run is killed in between, the entry before still holds.
_ENTRIES_PER_NAME = 2
# An input's key, a hash of its path, and its frames. Packed, since there can be a million.
_PACKED_INPUT = struct.Struct("<QII")
_MAX_PACKED_FRAMES = 2**32 - 1
_READ_BYTES = 1 << 18


class ProtectedFileError(EsoEdgeError):
    """A file was kept, because replacing it might lose somebody's work."""


class Input(NamedTuple):
    """Something that results are about. It is known by its checksum, or without one by its path."""

    path: str | Path
    checksum: str | None = None
    """Of a recording, from `audio.identity`. Its file need not exist."""
    frames: int = 0
    """The length that the checksum covers, by which a recording is known again after it has grown."""


class OutputGuard:
    """Writes one run's results, each whole or not at all, and refuses to replace anything else.

    `inputs` are what the results are about, and `also_read` any other files that the run reads. Each is gone
    through once, and only if a file is written, so a generator spares a run to standard output the work.

    >>> with OutputGuard("survey", labels=["gibbon"]).text(Path("notes.txt")) as file:
    ...     print("heard at dawn", file=file)
    >>> OutputGuard("survey", labels=["owl"]).check(Path("notes.txt"))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    eso_edge.files.results.ProtectedFileError: notes.txt: exists, and is a result for 'gibbon'; ...
    """

    def __init__(
        self,
        command: str,
        overwrite: bool = False,
        *,
        labels: Iterable[str | None] = (),
        inputs: Iterable[Input | Path] = (),
        also_read: Iterable[Path | None] = (),
    ) -> None:
        self._command = command
        self._overwrite = overwrite
        self._labels = sorted({folded(label) for label in labels if label})
        self._inputs = _Inputs(inputs)
        self._read_files = _ReadFiles(self._inputs, also_read)
        self._lists: dict[Path, _ResultList] = {}

    def about(self, *inputs: Input | Path) -> "OutputGuard":
        """The guard for results that are about only some of the run's inputs, such as a recording's clips."""
        guard = copy(self)
        guard._inputs = _Inputs(inputs)
        return guard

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

    @contextmanager
    def path(self, path: Path) -> Iterator[Path]:
        """Give a temporary name to write to. It becomes `path` if the block succeeds."""
        self._check_place(path)
        with atomic_path(path) as partial:
            yield partial
            if partial != path:
                self._check_replaceable(path, partial)
                self._add_to_list(partial, path.resolve())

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
    def folder(self, folder: Path, sometimes_written: Sequence[str] = ()) -> Iterator[Path]:
        """Give an empty folder to fill. Its files move into `folder` if the block succeeds.

        If one of them is refused, none moves. `sometimes_written` has the patterns of files and folders
        that the command writes in some runs only. Those that this run did not write are leftovers.
        """
        self.check_folder(folder)
        with staging_folder(folder) as staged:
            yield staged
            destinations = {file: folder / file.relative_to(staged) for file in _files_at(staged)}
            for file, destination in destinations.items():
                self._check_place(destination)
                self._check_replaceable(destination, file)
                check_not_in_use(destination)
            for file, destination in destinations.items():
                self._add_to_list(file, destination.parent.resolve() / destination.name)
            found = {path for pattern in sometimes_written for path in folder.glob(pattern)}
            leftovers = [path for path in sorted(found) if not (staged / path.relative_to(folder)).exists()]
            move_into(staged, folder)
        self.remove_leftovers(*leftovers)

    def remove_leftovers(self, *paths: Path) -> None:
        """Remove files or folders that would pass for this run's results, and name those that must stay.

        A folder, such as a bundle, goes whole or stays whole.
        """
        for path in filter(Path.exists, paths):
            files = _files_at(path)
            if path.is_symlink() or not all(map(self._may_remove, files)):
                say(f"eso-edge: {path}: was kept, but is not from this run")
                continue
            for file in files:
                file.unlink()
            if path.is_dir():
                (path / LIST_NAME).unlink(missing_ok=True)
                with suppress(OSError):  # It has folders of its own.
                    path.rmdir()

    def _may_remove(self, path: Path) -> bool:
        return path.is_file() and path not in self._read_files and self._reason_to_keep(path) is None

    def _check_place(self, path: Path) -> None:
        if path.is_dir():
            raise UsageError(f"{path}: is a folder, but a file name is needed")
        if path.name == LIST_NAME:
            raise UsageError(f"{path}: is the name of eso-edge's list of results; choose another name")
        if path.is_file() and path in self._read_files:
            raise UsageError(f"{path}: is an input, and would be overwritten; choose another name")
        self.check_folder(path.parent)

    def _check_replaceable(self, path: Path, new_file: Path | None = None) -> None:
        if self._overwrite or not path.is_file() or path.stat().st_size == 0:
            return
        if new_file and filecmp.cmp(path, new_file, shallow=False):
            return
        if reason := self._reason_to_keep(path):
            raise ProtectedFileError(
                f"{path}: exists, and {reason}; choose another name, or pass --overwrite"
            )

    def _reason_to_keep(self, path: Path) -> str | None:
        """The rule itself. None if this run may replace or remove the file."""
        target = path.resolve()
        entries = self._list_of(target.parent).entries(target.name)
        if not entries:
            return "may hold somebody's work"
        checksum = _file_checksum(target)
        entry = next((entry for entry in reversed(entries) if entry.checksum == checksum), None)
        if entry is None:
            return "has been changed, so it may hold somebody's work"
        if entry.command != self._command:
            return f"is a result of `eso-edge {entry.command}`"
        if entry.labels != self._labels:
            return f"is a result for {some_of(map(repr, entry.labels)) or 'all labels'}"
        if not self._inputs.include(entry.inputs):
            return "holds the results of other recordings or inputs"
        return None

    def _add_to_list(self, new_file: Path, target: Path) -> None:
        results = self._list_of(target.parent)
        entry = _Entry(
            name=os.path.normcase(target.name),
            checksum=_file_checksum(new_file),
            command=self._command,
            labels=self._labels,
            place=results.place,
            inputs=self._inputs.packed,
        )
        # A folder that is new arrives with its list in it.
        results.add(entry, target.parent if target.parent.is_dir() else new_file.parent)

    def _list_of(self, folder: Path) -> "_ResultList":
        if folder not in self._lists:
            self._lists[folder] = _ResultList(folder)
        return self._lists[folder]


class _Inputs:
    """A run's inputs, in the form that the list keeps."""

    def __init__(self, inputs: Iterable[Input | Path]) -> None:
        self._unread = iter(inputs)

    @property
    def packed(self) -> bytes:
        return self._paths_and_packed[1]

    @property
    def paths(self) -> list[str | Path]:
        return self._paths_and_packed[0]

    @cached_property
    def _paths_and_packed(self) -> tuple[list[str | Path], bytes]:
        paths = []
        packed = bytearray()
        for each in self._unread:
            path, checksum, frames = Input(each) if isinstance(each, Path) else each
            paths.append(path)
            key = _key(checksum or os.path.normcase(os.path.realpath(path)))
            packed += _PACKED_INPUT.pack(key, _path_hash(path), min(frames, _MAX_PACKED_FRAMES))
        return paths, bytes(packed)

    def include(self, earlier: bytes) -> bool:
        """Whether each of an earlier run's packed inputs is among these."""
        if earlier == self.packed:
            return True
        keys = _sorted_numbers(key for key, _, _ in _PACKED_INPUT.iter_unpack(self.packed))
        return all(
            _has_number(keys, key) or self._has_grown(key, path_hash, frames)
            for key, path_hash, frames in _PACKED_INPUT.iter_unpack(earlier)
        )

    def _has_grown(self, key: int, path_hash: int, frames: int) -> bool:
        """Whether the file at an earlier recording's path starts with that recording."""
        if not frames or path_hash not in self._paths_by_hash:
            return False
        from eso_edge.audio.identity import file_checksum  # It loads numpy, which --help has no use for.

        return key == _key(file_checksum(self._paths_by_hash[path_hash], frames) or "")

    @cached_property
    def _paths_by_hash(self) -> dict[int, str | Path]:
        return {_path_hash(path): path for path in self.paths}


class _ReadFiles:
    """The files that a run reads, under any of their names and links."""

    def __init__(self, inputs: _Inputs, also_read: Iterable[Path | None]) -> None:
        self._inputs = inputs
        self._also_read = also_read

    def __contains__(self, path: Path) -> bool:
        return _has_number(self._identities, file_identity(path, path.stat()))

    @cached_property
    def _identities(self) -> "array[int]":
        identities = array("Q")
        for path in filter(None, chain(self._inputs.paths, self._also_read)):
            with suppress(OSError, ValueError):
                identities.append(file_identity(path, os.stat(path)))  # noqa: PTH116 (no Path is made)
        return _sorted_numbers(identities)


class _Entry(NamedTuple):
    """One line of a folder's list, where it is a JSON object."""

    name: str
    checksum: str
    command: str
    labels: list[str]
    place: int
    """Where the folder was. It is a hash, so that a folder can be shared without its owner's paths."""
    inputs: bytes

    def as_line(self) -> bytes:
        return json.dumps({**self._asdict(), "inputs": b64encode(self.inputs).decode()}).encode()

    @staticmethod
    def from_line(line: bytes) -> "_Entry | None":
        """None if the line is damaged."""
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            fields = json.loads(line)
            entry = _Entry(**{**fields, "inputs": b64decode(fields["inputs"], validate=True)})
            has_right_types = isinstance(entry.name, str) and isinstance(entry.labels, list)
            if has_right_types and len(entry.inputs) % _PACKED_INPUT.size == 0:
                return entry
        return None


class _ResultList:
    """A folder's list, as it was when the run first came to the folder.

    Entries are appended, so a run takes time in proportion to its files, and loses none if it is killed.
    Where the list cannot be read or written, results are still written, and later need `--overwrite`.
    """

    def __init__(self, folder: Path) -> None:
        self.place = _key(os.path.normcase(folder))
        self._lines_by_name: dict[str, tuple[bytes, ...]] = {}
        if (folder / LIST_NAME).is_file():
            with suppress(OSError), _locked(folder / LIST_NAME) as file:
                self._read_and_tidy(file)

    def entries(self, name: str) -> list[_Entry]:
        """The oldest first."""
        lines = self._lines_by_name.get(os.path.normcase(name), ())
        return list(filter(None, map(_Entry.from_line, lines)))

    def add(self, entry: _Entry, folder: Path) -> None:
        line = entry.as_line()
        if self._lines_by_name.get(entry.name, ())[-1:] != (line,):
            with suppress(OSError), _locked(folder / LIST_NAME) as file:
                # The line break comes first, to end a line that a power cut left unfinished.
                file.write(b"\n" + line)

    def _read_and_tidy(self, file: BinaryIO) -> None:
        """Drop the lines that are outdated, damaged, or were copied here with the folder."""
        line_count = 0
        for line in filter(None, map(bytes.strip, file)):
            line_count += 1
            entry = _Entry.from_line(line)
            if entry and entry.place == self.place:
                lines = (*self._lines_by_name.get(entry.name, ()), line)
                self._lines_by_name[entry.name] = lines[-_ENTRIES_PER_NAME:]
        kept = [line for lines in self._lines_by_name.values() for line in lines]
        if len(kept) < line_count:
            file.truncate(0)
            file.writelines(b"\n" + line for line in kept)


@contextmanager
def _locked(path: Path) -> Iterator[BinaryIO]:
    """Open a list to read and append, once no other run has it open."""

    def opener(name: str, flags: int) -> int:
        return os.open(name, flags | getattr(os, "O_NOFOLLOW", 0), 0o666)

    with open(path, "a+b", opener=opener) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise OSError(f"{path}: is not a file")
        file.seek(0)
        lock_until_closed(file.fileno())
        yield file


def file_identity(path: str | Path, status: os.stat_result) -> int:
    """The same for every name and link of one file."""
    # Some of Windows's network and cloud drives give every file the number 0.
    return abs(hash((status.st_dev, status.st_ino) if status.st_ino else _full_name(path)))


def _files_at(path: Path) -> list[Path]:
    """The file itself, or all that a folder holds at any depth, apart from lists."""
    if not path.is_dir():
        return [path]
    return [file for file in sorted(path.rglob("*")) if not file.is_dir() and file.name != LIST_NAME]


def _file_checksum(path: Path) -> str:
    """It has only to notice an edit. `hashlib` would load OpenSSL, which takes megabytes."""
    checksum = 0
    with path.open("rb") as file:
        while content := file.read(_READ_BYTES):
            checksum = zlib.crc32(content, checksum)
        return f"{file.tell()}-{checksum:08x}"


def _key(text: str) -> int:
    """Two checksums of 32 bits, since among a million inputs one would often match by chance."""
    encoded = os.fsencode(text)
    return zlib.crc32(encoded) << 32 | zlib.adler32(encoded)


def _path_hash(path: str | Path) -> int:
    return zlib.crc32(os.fsencode(_full_name(path)))


def _full_name(path: str | Path) -> str:
    """In lower case on Windows, which ignores case."""
    return os.path.normcase(os.path.abspath(path))  # noqa: PTH100 (resolve is slow by the million)


def _sorted_numbers(numbers: Iterable[int]) -> "array[int]":
    """A set that takes 8 bytes for each number."""
    return array("Q", sorted(numbers))


def _has_number(numbers: "array[int]", number: int) -> bool:
    index = bisect_left(numbers, number)
    return index < len(numbers) and numbers[index] == number
