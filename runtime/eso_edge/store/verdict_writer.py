"""Append to `verdicts.csv`, so that neither a crash nor another writer loses a verdict."""

import csv
import io
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from eso_edge.errors import EsoEdgeError
from eso_edge.files.atomic import atomic_path
from eso_edge.files.csv_output import BYTE_ORDER_MARK
from eso_edge.files.tables import TableHeader, as_text, find_header, open_text, top_lines
from eso_edge.store.verdicts import OPTIONAL_COLUMNS, REQUIRED_COLUMNS, FileVersion, VerdictRow, file_version

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

_COLUMNS = [*REQUIRED_COLUMNS, *OPTIONAL_COLUMNS]
_WAIT_FOR_LOCK_S = 10.0
_WAIT_FOR_READERS_S = 1.0
_RETRY_AFTER_S = 0.005


class Appended(NamedTuple):
    """The file's versions on each side of an append. They tell whether anybody else has written."""

    before: FileVersion
    after: FileVersion


def append_verdict(path: Path, row: VerdictRow) -> Appended:
    """Add a row, in the file's own separator and order of columns. It is on disk when this returns.

    The file is made if there is none, and gains the columns that it lacks. Raises `EsoEdgeError`.
    """
    _refuse_if_open_in_a_spreadsheet(path)
    try:
        with _locked(path):
            before = file_version(path)
            # Windows refuses to replace a file while another program reads it.
            _retry(lambda: _append(path, row), PermissionError, _WAIT_FOR_READERS_S)
            return Appended(before=before, after=file_version(path))
    except OSError as error:
        raise EsoEdgeError(
            f"{path}: cannot be written ({error.strerror}); close it if a spreadsheet has it open, "
            "or name another place with --verdicts"
        ) from error


def check_writable(path: Path) -> None:
    """Raise `EsoEdgeError` if no verdict could be written here, as on a read-only card."""
    try:
        with _locked(path):
            if path.exists():
                path.open("ab").close()
    except OSError as error:
        raise EsoEdgeError(
            f"{path}: cannot be written ({error.strerror}); "
            "name another place for the verdicts with --verdicts FILE"
        ) from error


def _refuse_if_open_in_a_spreadsheet(path: Path) -> None:
    """Saving there would overwrite the new rows, and only Windows keeps us from writing to an open file."""
    markers = {"LibreOffice": f".~lock.{path.name}#", "Excel": f"~${path.name}"}
    for program, marker in markers.items():
        if path.with_name(marker).exists():
            raise EsoEdgeError(
                f"{path}: is open in {program}, where saving it would overwrite this verdict; "
                f"close it there, or delete {marker} if it is closed"
            )


def _append(path: Path, row: VerdictRow) -> None:
    header = _header_with_every_column(path)
    cells_by_column = {
        "id": row.id,
        "verdict": row.verdict.value,
        "reviewer": " ".join(row.reviewer.split()),
        "reviewed_at": row.reviewed_at,
        "chosen": row.chosen.value,
    }
    cells: list[object] = [""] * len(header.headings)
    for column, place in header.places.items():
        cells[place] = as_text(cells_by_column[column])
    text = io.StringIO()
    csv.writer(text, delimiter=header.separator, lineterminator="\n").writerow(cells)
    line = text.getvalue().encode("utf-8", "replace")
    if not line.isascii():
        _mark_as_utf8(path)
    _append_line(path, line)


def _append_line(path: Path, line: bytes) -> None:
    with path.open("r+b", buffering=0) as file:
        file.seek(-1, os.SEEK_END)
        last_byte = file.read(1)
        size = file.tell()
        unwritten = line if last_byte in (b"\n", b"\r") else b"\n" + line
        try:
            while unwritten:
                unwritten = unwritten[file.write(unwritten) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(size)  # A full disk must not leave half a row.
            raise


def _header_with_every_column(path: Path) -> TableHeader:
    top = _top_lines(path)
    if not "".join(top).strip():
        _replace(path, f"{','.join(_COLUMNS)}\n".encode())
        top = _top_lines(path)
    header = find_header(path, top, REQUIRED_COLUMNS, OPTIONAL_COLUMNS)
    missing = [column for column in _COLUMNS if column not in header.places]
    if not missing:
        return header
    # Only the header changes. Every other byte stays as its author saved it.
    lines = path.read_bytes().splitlines(keepends=True)
    old_line = lines[header.line - 1]
    headings = old_line.rstrip(b"\r\n")
    added = "".join(header.separator + column for column in missing)
    lines[header.line - 1] = headings + added.encode() + old_line[len(headings) :]
    _replace(path, b"".join(lines))
    return find_header(path, _top_lines(path), REQUIRED_COLUMNS, OPTIONAL_COLUMNS)


def _top_lines(path: Path) -> list[str]:
    if not path.exists():
        return []
    with open_text(path, keep_bad_bytes=True) as file:
        return top_lines(file)


def _mark_as_utf8(path: Path) -> None:
    """Before the first accent goes in, give the file the mark by which Excel knows UTF-8."""
    content = path.read_bytes()
    if content.isascii():
        _replace(path, BYTE_ORDER_MARK.encode() + content)


def _replace(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Keep other threads and processes from writing. The system frees the lock of a process that dies."""
    # The lock is a file of its own, because the verdicts' file may be replaced.
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # Reading is enough to lock it, so it serves every user who may write to the folder.
    descriptor = os.open(target.with_name(f".{target.name}.lock"), os.O_RDONLY | os.O_CREAT, 0o666)
    try:
        _retry(lambda: _lock(descriptor), (BlockingIOError, PermissionError), _WAIT_FOR_LOCK_S)
        try:
            yield
        finally:
            if sys.platform == "win32":
                msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)
    finally:
        os.close(descriptor)


def _lock(descriptor: int) -> None:
    if sys.platform == "win32":
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _retry(
    attempt: Callable[[], None], errors: type[OSError] | tuple[type[OSError], ...], limit_s: float
) -> None:
    deadline = time.monotonic() + limit_s
    while True:
        try:
            return attempt()
        except errors:
            if time.monotonic() > deadline:
                raise
            time.sleep(_RETRY_AFTER_S)
