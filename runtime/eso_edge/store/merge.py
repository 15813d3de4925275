"""Join the rows of many data folders in the order of time, with each row once."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from eso_edge.store.clip_files import clip_length
from eso_edge.store.folders import CLIPS_FOLDER
from eso_edge.store.merge_report import MergeReport
from eso_edge.store.reader import FolderReader
from eso_edge.store.rows import BoutRow, Footprint, RowType, Span, TimedRow
from eso_edge.store.selection import Selection


class MergedFolders:
    """The selected rows of one or many data folders, oldest first.

    Where copies of one folder hold the same row, the most complete version is given. A folder that
    cannot be read gives the rows before its fault, and `report` names it.
    """

    def __init__(
        self, folders: Sequence[Path], selection: Selection, report: MergeReport | None = None
    ) -> None:
        self.folders = folders
        self.selection = selection
        self.report = report or MergeReport()

    def bouts(self) -> Iterator[tuple[BoutRow, Path]]:
        """Each bout, and the data folder in which to look for its clip."""
        return self._merge(BoutRow, FolderReader.bouts)

    def effort(self) -> Iterator[Span]:
        """The spans, cut to the selected range."""
        for span, _folder in self._merge(Span, FolderReader.effort):
            yield _cut(span, self.selection)

    def whole_spans(self) -> Iterator[tuple[Span, Path]]:
        """The spans that reach into the selected range, each with its data folder."""
        return self._merge(Span, FolderReader.effort)

    def footprints(self) -> Iterator[Footprint]:
        for footprint, _folder in self._merge(Footprint, FolderReader.footprints):
            yield footprint

    def _merge(
        self, row_class: type[RowType], read: Callable[[FolderReader, Selection], Iterator[RowType]]
    ) -> Iterator[tuple[RowType, Path]]:
        if len(self.folders) == 1:
            folder = self.folders[0]
            for row in self.report.rows_of(folder, lambda reader: read(reader, self.selection)):
                yield row, folder
            return

        def read_with_moved(reader: FolderReader) -> Iterator[RowType]:
            yield from read(reader, self.selection)
            # An older copy may hold these under their wrong times, and must not get them into the range.
            yield from reader.moved_out_of(row_class, self.selection)

        # One folder is open at a time, so there is no limit to their number. An empty name gives a
        # temporary database, which SQLite keeps on disk when it grows.
        with closing(sqlite3.connect("")) as scratch:
            table = _MergeTable(scratch, row_class)
            for folder_number, folder in enumerate(self.folders):
                table.add(self.report.rows_of(folder, read_with_moved), folder_number)
            for row, folder_numbers in table.best_rows():
                if _is_in_range(row, self.selection):
                    yield row, self._folder_with_clip(row, folder_numbers)

    def _folder_with_clip(self, row: TimedRow, folder_numbers: list[int]) -> Path:
        """An older copy may still have a clip that the recorder has since deleted."""
        if isinstance(row, BoutRow) and len(folder_numbers) > 1:
            for number in folder_numbers:
                if clip_length(str(self.folders[number] / CLIPS_FOLDER), row.clip):
                    return self.folders[number]
        return self.folders[folder_numbers[0]]


class _MergeTable:
    """A temporary table of every copy of every row, which gives back the best copy of each."""

    def __init__(self, scratch: sqlite3.Connection, row_class: type[RowType]) -> None:
        self._scratch = scratch
        self._row_class = row_class
        self._columns = ", ".join(row_class.columns())
        scratch.execute(f"CREATE TABLE copies (folder_number, {self._columns})")

    def add(self, rows: Iterator[TimedRow], folder_number: int) -> None:
        placeholders = ", ".join("?" for _ in self._row_class.columns())
        statement = f"INSERT INTO copies VALUES ({folder_number}, {placeholders})"
        self._scratch.executemany(statement, (row.values() for row in rows))

    def best_rows(self) -> Iterator[tuple[Any, list[int]]]:
        """Each row, oldest first, with the folders that have a copy of it, the best first."""
        key = ", ".join(self._row_class.KEY)
        # All copies of a row share its key as it was first written.
        original_key = key.replace("start_utc", "coalesce(uncorrected_utc, start_utc)")
        # A later version of a row has ended, is longer, or is corrected. This text sorts them so.
        state = "state" if self._row_class is BoutRow else "''"
        completeness = f"""printf('%d %020.6f %d %d',
            {state} = 'closed', duration_s, {state} = 'interrupted', uncorrected_utc IS NOT NULL)"""
        # Beside max(), SQLite takes the other columns from the row that has the maximum.
        query = f"""
            SELECT max({completeness}), folder_number, group_concat(folder_number), {self._columns}
            FROM copies GROUP BY {original_key}, recorder ORDER BY {key}, recorder"""
        for _completeness, best_number, all_numbers, *cells in self._scratch.execute(query):
            folder_numbers = [best_number]
            if "," in all_numbers:
                folder_numbers += map(int, all_numbers.split(","))
            yield self._row_class(*cells), folder_numbers


def _is_in_range(row: TimedRow, selection: Selection) -> bool:
    reaches_utc = row.end_utc if isinstance(row, Span) else row.start_utc
    return reaches_utc >= selection.since_utc and row.start_utc < selection.until_utc


def _cut(span: Span, selection: Selection) -> Span:
    start_utc = max(span.start_utc, selection.since_utc)
    end_utc = min(span.end_utc, selection.until_utc)
    uncorrected_utc = span.uncorrected_utc
    if uncorrected_utc is not None:
        uncorrected_utc += start_utc - span.start_utc
    return replace(span, start_utc=start_utc, duration_s=end_utc - start_utc, uncorrected_utc=uncorrected_utc)
