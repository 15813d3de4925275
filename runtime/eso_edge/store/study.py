"""Read the bouts and effort of one or many data folders, from cards and replayed archives alike."""

import math
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import TypeVar

from eso_edge.errors import EsoEdgeError
from eso_edge.names import folded
from eso_edge.store.archive_reader import ArchiveReader, RecordingFile
from eso_edge.store.card_rows import read_card_bouts, read_card_effort
from eso_edge.store.merge import MergedFolders
from eso_edge.store.merge_report import MergeReport
from eso_edge.store.reader import FolderReader, read_folder
from eso_edge.store.records import (
    REPLACED,
    ModelRecord,
    Selection,
    StudyBout,
    StudyEffort,
    card_place,
    model_record,
)
from eso_edge.store.sorted_merge import merge_sorted

_EVERYTHING = Selection()

Item = TypeVar("Item")
ArchiveRow = TypeVar("ArchiveRow", StudyBout, StudyEffort)


@dataclass(frozen=True)
class _FolderContents:
    """What one data folder holds, in outline."""

    card_recorders: set[str]
    has_recordings: bool
    labels: list[str]
    card_labels: set[str]
    knows_its_labels: bool
    """Schema 1 knows only the labels that have bouts."""
    models: dict[str, ModelRecord]
    timezone_name: str | None


class Study:
    """The rows of these data folders, each once however many copies hold it.

    `archives` are the folders to which replayed archives have moved. A data folder that cannot be read
    raises `EsoEdgeError`, unless there is a `report` to note it in.

        study = Study(find_data_folders(Path("cards")))
        bouts_by_site = Counter(bout.place.site for bout in study.bouts(Selection(label="gibbon")))
    """

    def __init__(
        self, folders: Iterable[Path], archives: Sequence[Path] = (), report: MergeReport | None = None
    ) -> None:
        self.folders = list({folder.resolve(): folder for folder in folders}.values())
        self._archives = archives
        self._report = report or MergeReport(raises_faults=True)
        self._contents: dict[Path, _FolderContents] = {}
        for folder in self.folders:
            with self._report.noting_faults(folder), read_folder(folder) as reader:
                self._contents[folder] = _read_contents(reader)

    def labels(self) -> list[str]:
        """Every label that was listened for."""
        return sorted({label for contents in self._contents.values() for label in contents.labels})

    def label_spellings(self) -> dict[str, str]:
        """For each label, the spelling that stands for all those which differ from it only in letter case."""
        labels = self.labels()
        first_spellings = {folded(label): label for label in reversed(labels)}
        return {label: first_spellings[folded(label)] for label in labels}

    def models(self) -> dict[str, ModelRecord]:
        """Every model that was used, also if a later replay has replaced its bouts."""
        return {model.id: model for each in self._contents.values() for model in each.models.values()}

    def timezone_name(self, folder: Path) -> str | None:
        """The zone of the recorder's config, or the one that all the places of its archives have."""
        return self._contents[folder].timezone_name

    def bouts(self, selection: Selection = _EVERYTHING, with_replaced: bool = False) -> Iterator[StudyBout]:
        """In no special order. `with_replaced` adds those that a later replay did not find."""
        streams = self._card_bout_streams(selection)
        streams += self._archive_streams(lambda archive: archive.bouts(selection, with_replaced))
        if with_replaced and self._outdated_replays:
            streams.append(self._bouts_of_outdated_replays(selection))
        return chain.from_iterable(streams)

    def bouts_by_time(self, selection: Selection, with_archives: bool = True) -> Iterator[StudyBout]:
        """Oldest first, and last those that have no time."""
        streams = self._card_bout_streams(selection)
        if not with_archives or not self._archive_folders:
            return merge_sorted(streams, key=attrgetter("timestamp"))
        streams += self._archive_streams(lambda archive: archive.bouts(selection, by_time=True))
        return merge_sorted(streams, key=time_order)

    def bouts_by_recording(self, selection: Selection) -> Iterator[tuple[RecordingFile, list[StudyBout]]]:
        """Each replayed recording that has bouts, with those in order."""
        for folder in self._archive_folders:
            outdated = self._outdated_replays.get(folder, ())
            for file, bouts in self._read_archive(folder, lambda archive: archive.by_recording(selection)):
                if current := [bout for bout in bouts if (bout.recording, bout.label) not in outdated]:
                    yield file, current

    def find_bout(self, bout_id: str) -> StudyBout | None:
        """The bout of a replayed archive that has this ID."""
        streams = self._archive_streams(lambda archive: archive.bouts(_EVERYTHING, True, bout_id=bout_id))
        found = list(chain.from_iterable(streams))
        return found[0] if found else None

    def effort(
        self, selection: Selection = _EVERYTHING, without_causes: Collection[str] = ()
    ) -> Iterator[StudyEffort]:
        """The spans that reach into the selected range, once for each label, in no special order."""
        streams = [self._card_effort(folders, selection, without_causes) for folders in self._card_groups]
        streams += self._archive_streams(lambda archive: archive.effort(selection, without_causes))
        return chain.from_iterable(streams)

    def archive_effort_by_time(self, selection: Selection) -> Iterator[tuple[StudyEffort, str]]:
        """The effort of replayed recordings, each span with its recording's name."""

        def current_spans(folder: Path) -> Iterator[tuple[StudyEffort, str]]:
            outdated = self._outdated_replays.get(folder, ())
            for span, name in self._read_archive(folder, lambda archive: archive.effort_by_time(selection)):
                if (span.recording, span.label) not in outdated:
                    yield span, name

        streams = [current_spans(folder) for folder in self._archive_folders]
        return merge_sorted(streams, key=lambda pair: time_order(pair[0]))

    @property
    def _archive_folders(self) -> list[Path]:
        return [folder for folder, contents in self._contents.items() if contents.has_recordings]

    def _read_archive(self, folder: Path, read: Callable[[ArchiveReader], Iterator[Item]]) -> Iterator[Item]:
        return self._report.rows_of(folder, lambda reader: read(ArchiveReader(reader, self._archives)))

    def _archive_streams(
        self, read: Callable[[ArchiveReader], Iterator[ArchiveRow]]
    ) -> list[Iterator[ArchiveRow]]:
        """One for each folder. A folder is open only while its stream is read."""
        streams = []
        for folder in self._archive_folders:
            rows = self._read_archive(folder, read)
            if outdated := self._outdated_replays.get(folder):
                rows = _without(rows, outdated)
            streams.append(rows)
        return streams

    @cached_property
    def _outdated_replays(self) -> dict[Path, set[tuple[int, str]]]:
        """For each folder, the recordings and labels of which another folder has a later replay."""
        folders = self._archive_folders
        if len(folders) < 2:
            return {}
        outdated = defaultdict(set)
        with closing(sqlite3.connect("")) as scratch:
            scratch.execute("CREATE TABLE copies (folder_number, id, recording, label, replayed_utc)")
            for number, folder in enumerate(folders):
                statement = f"INSERT INTO copies VALUES ({number}, ?, ?, ?, ?)"
                scratch.executemany(statement, self._read_archive(folder, ArchiveReader.replays))
            query = """
                SELECT folder_number, recording, label FROM (
                    SELECT *, row_number() OVER (PARTITION BY id, label ORDER BY replayed_utc DESC) AS age
                    FROM copies WHERE id IN (SELECT id FROM copies GROUP BY id HAVING count(*) > 1))
                WHERE age > 1"""
            for number, recording, label in scratch.execute(query):
                outdated[folders[number]].add((recording, label))
        return dict(outdated)

    def _bouts_of_outdated_replays(self, selection: Selection) -> Iterator[StudyBout]:
        """Those that no later replay in another folder has."""
        bouts = {}
        later_ids = set()
        for folder in self._archive_folders:
            for bout in self._read_archive(folder, lambda archive: archive.bouts(selection, True)):
                if (bout.recording, bout.label) in self._outdated_replays.get(folder, ()):
                    bouts[bout.id] = bout
                else:
                    later_ids.add(bout.id)
        for bout in bouts.values():
            if bout.id not in later_ids:
                yield bout._replace(state=REPLACED)

    @cached_property
    def _card_groups(self) -> list[list[Path]]:
        """Each card by itself, except that those which share a recorder's name may be copies."""
        names_by_folder = {folder: contents.card_recorders for folder, contents in self._contents.items()}
        folders_per_name = Counter(chain.from_iterable(names_by_folder.values()))
        groups = []
        possible_copies = []
        for folder, names in names_by_folder.items():
            if any(folders_per_name[name] > 1 for name in names):
                possible_copies.append(folder)
            elif names or not self._contents[folder].has_recordings:
                groups.append([folder])
        if possible_copies:
            groups.append(possible_copies)
        return groups

    def _card_bout_streams(self, selection: Selection) -> list[Iterator[StudyBout]]:
        streams = []
        for folders in self._card_groups:
            if len(folders) == 1:
                streams.append(
                    self._report.rows_of(folders[0], partial(read_card_bouts, selection=selection))
                )
            else:
                streams.append(MergedFolders(folders, selection, self._report).bouts())
        return streams

    def _card_effort(
        self, folders: list[Path], selection: Selection, without_causes: Collection[str]
    ) -> Iterator[StudyEffort]:
        if len(folders) > 1:
            spans = self._effort_of_copies(folders, selection)
            return (span for span in spans if span.cause not in without_causes)
        labels = self._card_labels(folders[0])
        return self._report.rows_of(
            folders[0], lambda reader: read_card_effort(reader, selection, labels, without_causes)
        )

    def _effort_of_copies(self, folders: list[Path], selection: Selection) -> Iterator[StudyEffort]:
        labels = {folder: self._card_labels(folder) for folder in folders}
        labels_by_span = {}
        for folder in folders:
            with read_folder(folder) as reader:
                labels_by_span[folder] = reader.labels_by_span()
        for span, folder in MergedFolders(folders, selection, self._report).whole_spans():
            place = card_place(folder, span.recorder)
            for label in filter(selection.has_label, labels_by_span[folder].get(span.id, labels[folder])):
                yield StudyEffort(place, label, span.start_utc, True, span.duration_s, span.cause)

    def _card_labels(self, folder: Path) -> list[str]:
        """A card of schema 1 that heard nothing listened for the labels that its models have elsewhere."""
        contents = self._contents[folder]
        if contents.knows_its_labels:
            return sorted(contents.card_labels)
        labels = {label for model, label in self._models_and_labels if model in contents.models}
        return sorted(labels | contents.card_labels) or self.labels() or [""]

    @cached_property
    def _models_and_labels(self) -> set[tuple[str, str]]:
        pairs: set[tuple[str, str]] = set()
        for folder in self._contents:
            with read_folder(folder) as reader:
                pairs.update(reader.query("SELECT DISTINCT model, label FROM all_bouts"))
        return pairs


def time_order(row: StudyBout | StudyEffort) -> float:
    return math.inf if row.timestamp is None else row.timestamp


def _read_contents(reader: FolderReader) -> _FolderContents:
    stored_labels = set(reader.stored_labels())
    if reader.has_recordings() and not reader.query("SELECT 1 FROM label_changes").fetchone():
        # An archive was replayed into a card of schema 1, which did not listen for its labels.
        stored_labels = set()
    return _FolderContents(
        card_recorders=reader.recorders(),
        has_recordings=reader.has_recordings(),
        labels=reader.labels(),
        card_labels=stored_labels.union(reader.totals()),
        knows_its_labels=bool(stored_labels),
        models={each: _read_model(reader, each) for each in reader.model_ids()},
        timezone_name=reader.timezone_name(),
    )


def _read_model(reader: FolderReader, model_id: str) -> ModelRecord:
    """Features that this release cannot read must not cost the bouts."""
    try:
        return model_record(model_id, reader.features(model_id))
    except EsoEdgeError:
        return model_record(model_id, features=None)


def _without(rows: Iterator[ArchiveRow], outdated: set[tuple[int, str]]) -> Iterator[ArchiveRow]:
    return (row for row in rows if (row.recording, row.label) not in outdated)
