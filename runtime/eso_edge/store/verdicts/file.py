"""Read and append to `verdicts.csv`, so that no crash, other writer or spreadsheet loses a verdict.

People edit the file, and may save a copy that they opened before the review page added to it. So the page
also notes each verdict in a hidden log beside it, from which those that the file has lost still count.
"""

import csv
import io
import json
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from eso_edge.console import counted, some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.files.atomic import atomic_path
from eso_edge.files.csv_output import BYTE_ORDER_MARK
from eso_edge.files.locks import locked
from eso_edge.files.tables import (
    Columns,
    Row,
    TableHeader,
    as_text,
    find_header,
    open_text,
    replace_bad_bytes,
    rows_under,
    top_lines,
)
from eso_edge.store.folders import VERDICTS_NAME
from eso_edge.store.verdicts import Chosen, Verdict, VerdictRow, Verdicts
from eso_edge.store.verdicts.number_ids import NumberLikeIds, looks_like_a_number

REQUIRED_COLUMNS: Columns = {"id": ["bout_id"], "verdict": []}
OPTIONAL_COLUMNS: Columns = {
    "reviewer": ["who"],
    "reviewed_at": ["when"],
    "chosen": [],
    "other_species": [],
    "note": [],
}

_COLUMNS = [*REQUIRED_COLUMNS, *OPTIONAL_COLUMNS]
_VERDICT_BY_SPELLING = {
    **dict.fromkeys(["yes", "y", "true", "t", "1", "1.0", "1,0"], Verdict.YES),
    **dict.fromkeys(["no", "n", "false", "f", "0", "0.0", "0,0"], Verdict.NO),
    **dict.fromkeys(["unsure", "u", "?"], Verdict.UNSURE),
    "withdrawn": Verdict.WITHDRAWN,
}
# How R, Python, spreadsheets and `detections --verdict` spell a cell without a verdict.
_NO_VALUE = ("", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "unreviewed")
_CHOSEN_BY_SPELLING = {chosen.value: chosen for chosen in Chosen}


_WAIT_FOR_LOCK_S = 10.0
_WAIT_FOR_READERS_S = 1.0
_RETRY_AFTER_S = 0.005
# The status page reads the same files for every request.
_REMEMBERED_FILES = 4

FileVersion = tuple[int, int] | None


class _Line(NamedTuple):
    """A row as it stands in the file."""

    number: int
    typed_id: str
    id: str
    reviewed_at: str
    row: VerdictRow | None
    """None where the verdict's cell is empty."""


class VerdictFiles:
    """The verdicts of some data folders: each folder's own file, and the one `elsewhere`.

    That one takes all new verdicts. It may be a file, or a folder for a `verdicts.csv`.
    """

    def __init__(self, folders: Sequence[Path], elsewhere: Path | None = None) -> None:
        self._elsewhere = elsewhere / VERDICTS_NAME if elsewhere and elsewhere.is_dir() else elsewhere
        self.paths = [folder / VERDICTS_NAME for folder in folders]
        if self._elsewhere:
            self.paths.append(self._elsewhere)
        self._read_versions: dict[Path, FileVersion] = {}
        self._held_by_thread: set[tuple[int, Path]] = set()

    def path_for(self, folder: Path) -> Path:
        """Where verdicts on this folder's bouts are written."""
        return self._elsewhere or folder / VERDICTS_NAME

    def versions(self) -> dict[Path, FileVersion]:
        """Raises `EsoEdgeError` if the file `elsewhere` is missing: a typo must not pass for no verdicts."""
        if self._elsewhere and not self._elsewhere.is_file():
            raise EsoEdgeError(f"{self._elsewhere}: no such file")
        return {path: file_version(path) for path in self.paths}

    def have_changed(self) -> bool:
        return self.versions() != self._read_versions

    def read(self, bout_ids: Callable[[], Iterable[str]] = list) -> Verdicts:
        """The verdicts as they were given. A cell that is no verdict raises `EsoEdgeError`, naming its line.

        `bout_ids` are asked for only if a spreadsheet has turned some ID into a number.
        """
        versions = self.versions()
        changed_at = {path: version for path, version in versions.items() if version and path.is_file()}
        # The oldest first, so that a row which was edited since a backup counts as it is now.
        paths = sorted(changed_at, key=lambda path: (path == self._elsewhere, changed_at[path]))
        verdicts = _read_files(
            {path: changed_at[path] for path in paths}, cache(lambda: NumberLikeIds(bout_ids()))
        )
        self._read_versions = versions
        return verdicts

    @contextmanager
    def holding(self, folder: Path) -> Iterator[None]:
        """Keep all others from writing this folder's verdicts, so that what is read stays true.

        The thread that holds them may `append`. Raises `EsoEdgeError`.
        """
        path = self.path_for(folder)
        holder = (threading.get_ident(), path)
        if holder in self._held_by_thread:
            yield
            return
        try:
            with locked(_beside(path, "lock"), _WAIT_FOR_LOCK_S):
                self._held_by_thread.add(holder)
                yield
        except OSError as error:
            raise EsoEdgeError(
                f"{path}: cannot be written ({error.strerror}); close it if a spreadsheet has it open, "
                "or name another place with --verdicts"
            ) from error
        finally:
            self._held_by_thread.discard(holder)

    def append(self, folder: Path, row: VerdictRow, replaces: VerdictRow | None = None) -> None:
        """Add a row, in the file's own separator and order of columns. It is on disk when this returns.

        The file is made if there is none, and gains the columns that it lacks. Raises `EsoEdgeError`.
        """
        path = self.path_for(folder)
        with self.holding(folder):
            is_up_to_date = self._read_versions.get(path) == file_version(path)
            _append_when_free(path, row)
            _log(path, row, replaces)
            if is_up_to_date:
                self._read_versions[path] = file_version(path)

    def prepare_for_writing(self, folders: Iterable[Path]) -> list[Path]:
        """Give the files for these folders' verdicts. Raises `EsoEdgeError`, as for a read-only card."""
        paths = list(dict.fromkeys(map(self.path_for, folders)))
        for path in paths:
            try:
                with locked(_beside(path, "lock"), _WAIT_FOR_LOCK_S):
                    if path.exists() or path == self._elsewhere:
                        path.open("ab").close()
            except OSError as error:
                raise EsoEdgeError(
                    f"{path}: cannot be written ({error.strerror}); "
                    "name another place for the verdicts with --verdicts FILE"
                ) from error
        return paths


def file_version(path: Path) -> FileVersion:
    """Something that changes when the file does. None if there is no such file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_mtime_ns, status.st_size


def _beside(path: Path, suffix: str) -> Path:
    target = path.resolve()
    return target.with_name(f".{target.name}.{suffix}")


def _read_files(versions: dict[Path, FileVersion], number_like_ids: Callable[[], NumberLikeIds]) -> Verdicts:
    verdicts = Verdicts()
    logs = {}
    # A row from the page is known by its ID and time, so it is one row however many copies hold it.
    rows: dict[tuple[str, object], VerdictRow | None] = {}
    for path, version in versions.items():
        logged = _read_log(path)
        lines = _read_lines(path, version)
        if lines is None:
            continue
        logs[path] = logged
        unknown = []
        for line in lines:
            ids = number_like_ids().that_could_be(line.id) if looks_like_a_number(line.id) else [line.id]
            if len(ids) == 1:
                row = line.row if line.row is None or line.id == ids[0] else replace(line.row, id=ids[0])
                rows[ids[0], line.reviewed_at or (path, line.number)] = row
            elif line.row:
                unknown.append(f"line {line.number} ({line.typed_id})")
        if unknown:
            verdicts.notices.append(
                f"{path}: left out {some_of(unknown)}: the ID is a number that fits no single bout, as when "
                "a spreadsheet has rounded it; review the bout again, or type its ID after an apostrophe"
            )
    for row in filter(None, rows.values()):
        verdicts.add(row)
    for path, logged in logs.items():
        _restore_lost_rows(
            verdicts, path, [each for each in logged if (each[0].id, each[0].reviewed_at) not in rows]
        )
    return verdicts


def _restore_lost_rows(verdicts: Verdicts, path: Path, lost: list[tuple[VerdictRow, str | None]]) -> None:
    restored = set()
    for row, replaced in lost:
        # Where the file has another verdict than the one that the page replaced, somebody typed that later.
        in_file = verdicts.latest.get(row.id)
        if in_file is None or in_file.verdict == replaced:
            verdicts.add(row)
            restored.add(row.id)
    if restored:
        verdicts.notices.append(
            f"{path}: lacks {counted(len(restored), 'verdict')} from the review page, as when an older copy "
            f"is saved over it; {_beside(path, 'log').name} has kept them, and they count "
            "until it is deleted"
        )


@lru_cache(_REMEMBERED_FILES)
def _read_lines(path: Path, _version: FileVersion) -> list[_Line] | None:
    """None for an empty file."""
    # Excel's plain CSV is not UTF-8. That may garble a reviewer's name, and must not cost a verdict.
    with open_text(path, keep_bad_bytes=True) as file:
        top = top_lines(file)
        if not "".join(top).strip():
            return None
        header = find_header(path, top, REQUIRED_COLUMNS, OPTIONAL_COLUMNS)
        rows = rows_under(header, path, [*top, *file])
        lines = [_line(row) for row in rows if row.cells["verdict"] or row.cells.get("reviewed_at")]
    _refuse_doubtful_order(path, lines)
    return lines


def _refuse_doubtful_order(path: Path, lines: list[_Line]) -> None:
    """Of two typed verdicts that differ, the later counts, and 05/03/2026 does not tell which that is."""
    first_lines: dict[str, tuple[int, VerdictRow]] = {}
    for line in lines:
        row = line.row
        if row and row.chosen is Chosen.TYPED and row.reviewed_at and row.reviewed_utc is None:
            first_number, first = first_lines.setdefault(row.id, (line.number, row))
            if row.verdict is not first.verdict and row.reviewed_at != first.reviewed_at:
                raise EsoEdgeError(
                    f"{path}, line {line.number}: gives another verdict than line {first_number}, and "
                    f"{row.reviewed_at!r} does not tell which is later; write both times as 2026-03-01 10:00"
                )


def _line(row: Row) -> _Line:
    cells = row.cells
    bout_id = replace_bad_bytes(cells["id"]).lstrip("'").lower()
    reviewed_at = _text(cells, "reviewed_at")
    if cells["verdict"].lower() in _NO_VALUE:
        return _Line(row.line, cells["id"], bout_id, reviewed_at, row=None)
    verdict = _VERDICT_BY_SPELLING.get(cells["verdict"].lower())
    if verdict is None:
        raise row.error(f"the verdict is {cells['verdict']!r}, but must be yes, no or unsure")
    if not bout_id:
        raise row.error("has a verdict but no id")
    verdict_row = VerdictRow(
        id=bout_id,
        verdict=verdict,
        reviewer=replace_bad_bytes(cells.get("reviewer", "")),
        reviewed_at=reviewed_at,
        chosen=_CHOSEN_BY_SPELLING.get(cells.get("chosen", "").lower(), Chosen.TYPED),
        other_species=_text(cells, "other_species"),
        note=replace_bad_bytes(cells.get("note", "")),
    )
    return _Line(row.line, cells["id"], bout_id, reviewed_at, verdict_row)


def _text(cells: dict[str, str], column: str) -> str:
    cell = cells.get(column, "")
    return "" if cell.lower() in _NO_VALUE else replace_bad_bytes(cell)


def _log(path: Path, row: VerdictRow, replaces: VerdictRow | None) -> None:
    """Each entry starts a line of its own, in case a crash has cut the last one short."""
    entry = {**asdict(row), "replaces": replaces.verdict if replaces else None}
    with _beside(path, "log").open("a", encoding="ascii") as log:
        log.write("\n" + json.dumps(entry))


def _read_log(path: Path) -> list[tuple[VerdictRow, str | None]]:
    """Each verdict that the page gave, with the one that it replaced."""
    log = _beside(path, "log")
    return _parse_log(log, version) if (version := file_version(log)) else []


@lru_cache(_REMEMBERED_FILES)
def _parse_log(log: Path, _version: FileVersion) -> list[tuple[VerdictRow, str | None]]:
    entries = []
    for line in log.read_bytes().splitlines():
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            entry = json.loads(line)
            texts = {name: str(entry[name]) for name in ("id", "reviewer", "reviewed_at")}
            texts |= {name: str(entry.get(name, "")) for name in ("other_species", "note")}
            row = VerdictRow(**texts, verdict=Verdict(entry["verdict"]), chosen=Chosen(entry["chosen"]))
            entries.append((row, entry["replaces"]))
    return entries


def _append_when_free(path: Path, row: VerdictRow) -> None:
    """Windows refuses to replace a file while another program reads it."""
    deadline_s = time.monotonic() + _WAIT_FOR_READERS_S
    while True:
        try:
            return _append(path, row)
        except PermissionError:
            if time.monotonic() > deadline_s:
                raise
            time.sleep(_RETRY_AFTER_S)


def _append(path: Path, row: VerdictRow) -> None:
    header = _header_with_every_column(path)
    cells_by_column = {
        "id": row.id,
        "verdict": row.verdict.value,
        "reviewer": " ".join(row.reviewer.split()),
        "reviewed_at": row.reviewed_at,
        "chosen": row.chosen.value,
        "other_species": " ".join(row.other_species.split()),
        "note": " ".join(row.note.split()),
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
        _beside(path, "log").unlink(missing_ok=True)  # Whoever deleted the verdicts meant to start afresh.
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
