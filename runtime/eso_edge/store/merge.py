"""Join the rows of many data folders in the order of time, with each row once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from eso_edge.store.card.clips import clip_length
from eso_edge.store.card.rows import BoutRow, Footprint, RowType, Span, TimedRow
from eso_edge.store.card_rows import read_card_bouts
from eso_edge.store.clip_listings import ClipListings
from eso_edge.store.merge_report import MergeReport
from eso_edge.store.reader import FolderReader, read_folder
from eso_edge.store.records import Selection, StudyBout
from eso_edge.store.sorted_merge import merge_sorted

Item = TypeVar("Item")
_Key = tuple[Any, ...]
"""A row's start, its ID if it has one, and its recorder. Copies of a row agree in these."""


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

    def bouts(self) -> Iterator[StudyBout]:
        """Each with the place of a copy that still has its clip, if one does."""
        read = partial(read_card_bouts, selection=self.selection)
        streams = [self.report.rows_of(folder, read) for folder in self.folders]
        listings = ClipListings()
        for copies in self._copies_of_each(BoutRow, streams, attrgetter("timestamp", "id", "place.recorder")):
            if len(copies) == 1:
                yield copies[0]
            else:
                yield _best_bout(copies, listings)

    def effort(self) -> Iterator[Span]:
        """The spans, cut to the selected range."""
        for span, _folder in self.whole_spans():
            yield _cut(span, self.selection)

    def whole_spans(self) -> Iterator[tuple[Span, Path]]:
        """The spans that reach into the selected range, each with its data folder."""
        return self._longest_of_each(Span, FolderReader.effort)

    def footprints(self) -> Iterator[Footprint]:
        for footprint, _folder in self._longest_of_each(Footprint, FolderReader.footprints):
            yield footprint

    def _longest_of_each(
        self, row_class: type[RowType], read: Callable[[FolderReader, Selection], Iterator[RowType]]
    ) -> Iterator[tuple[RowType, Path]]:
        def rows_with_folder(folder: Path) -> Iterator[tuple[RowType, Path]]:
            for row in self.report.rows_of(folder, lambda reader: read(reader, self.selection)):
                yield row, folder

        key = _key_getter(row_class)
        streams = [rows_with_folder(folder) for folder in self.folders]
        for copies in self._copies_of_each(row_class, streams, key=lambda pair: key(pair[0])):
            yield max(copies, key=lambda pair: pair[0].duration_s)

    def _copies_of_each(
        self, row_class: type[TimedRow], streams: Sequence[Iterator[Item]], key: Callable[[Item], _Key]
    ) -> Iterator[list[Item]]:
        outdated_keys = self._outdated_keys(row_class) if len(streams) > 1 else set()
        for shared_key, copies in groupby(merge_sorted(streams, key), key):
            if shared_key not in outdated_keys:
                yield list(copies)

    def _outdated_keys(self, row_class: type[TimedRow]) -> set[_Key]:
        """The keys under which an older copy may hold a row that was moved when the clock was set."""
        key = _key_getter(row_class)
        all_keys = set()
        latest_by_first_key: dict[_Key, tuple[int, _Key]] = {}
        for folder in self.folders:
            with self.report.noting_faults(folder), read_folder(folder) as reader:
                spans_written = reader.spans_written()
                for row in reader.moved(row_class):
                    first_key = (row.original_utc, *key(row)[1:])
                    all_keys.update([first_key, key(row)])
                    # The clock may have been set more than once.
                    version = (spans_written, key(row))
                    latest_by_first_key[first_key] = max(version, latest_by_first_key.get(first_key, version))
        return all_keys - {latest_key for _spans_written, latest_key in latest_by_first_key.values()}


def _key_getter(row_class: type[TimedRow]) -> Callable[[TimedRow], _Key]:
    return attrgetter(*row_class.KEY, "recorder")


def _best_bout(copies: list[StudyBout], listings: ClipListings) -> StudyBout:
    """The latest version. An older copy may still have the clip that the recorder has since deleted."""
    copies.sort(key=_completeness, reverse=True)
    best = copies[0]
    for copy in copies:
        folder = listings.folder_of(copy.place)
        if best.file and listings.has(folder, best.file) and clip_length(folder, best.file):
            return best._replace(place=copy.place)
    return best


def _completeness(bout: StudyBout) -> tuple[bool, float, bool]:
    """A later version of a bout has ended, or is longer."""
    return bout.state == "closed", bout.duration_s, bout.state == "interrupted"


def _cut(span: Span, selection: Selection) -> Span:
    start_utc = max(span.start_utc, selection.since_utc)
    end_utc = min(span.end_utc, selection.until_utc)
    uncorrected_utc = span.uncorrected_utc
    if uncorrected_utc is not None:
        uncorrected_utc += start_utc - span.start_utc
    return replace(span, start_utc=start_utc, duration_s=end_utc - start_utc, uncorrected_utc=uncorrected_utc)
