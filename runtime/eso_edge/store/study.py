"""Read the bouts and effort of one or many data folders, from cards and replayed archives alike."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from eso_edge.errors import EsoEdgeError
from eso_edge.store.archive_reader import ArchiveReader
from eso_edge.store.merge import MergedFolders
from eso_edge.store.reader import read_folder
from eso_edge.store.records import REPLACED, ModelRecord, StudyBout, StudyEffort, card_place, model_record
from eso_edge.store.selection import Selection

_EVERYTHING = Selection()
_card_place = cache(card_place)


@dataclass(frozen=True)
class _FolderContents:
    """What one data folder holds, in outline."""

    folder: Path
    card_recorders: set[str]
    has_recordings: bool
    labels: list[str]
    knows_its_labels: bool
    """Schema 1 knows only the labels that have bouts."""
    models: dict[str, ModelRecord]
    timezone_name: str | None


class Study:
    """The rows of these data folders, each once however many copies hold it, and in no special order.

    `archives` are the folders to which replayed archives have moved. A data folder that cannot be read
    raises `EsoEdgeError`.

        study = Study(find_data_folders(Path("cards")))
        bouts_by_site = Counter(bout.place.site for bout in study.bouts(Selection(label="gibbon")))
    """

    def __init__(self, folders: Iterable[Path], archives: Sequence[Path] = ()) -> None:
        self.folders = list({folder.resolve(): folder for folder in folders}.values())
        self._archives = archives
        self._contents = {folder: _read_contents(folder) for folder in self.folders}

    def labels(self) -> list[str]:
        """Every label that was listened for."""
        return sorted({label for contents in self._contents.values() for label in contents.labels})

    def models(self) -> dict[str, ModelRecord]:
        """Every model that was used, also if a later replay has replaced its bouts."""
        return {model.id: model for each in self._contents.values() for model in each.models.values()}

    def timezone_name(self, folder: Path) -> str | None:
        """The zone of the recorder's config, or the one that all the places of its archives have."""
        return self._contents[folder].timezone_name

    def bouts(self, selection: Selection = _EVERYTHING, with_replaced: bool = False) -> Iterator[StudyBout]:
        """`with_replaced` adds the bouts that a later replay did not find, which count for nothing."""
        for folders in self._card_groups:
            yield from _card_bouts(folders, selection)
        for folder, archive in self._archive_readers():
            outdated = self._outdated_replays.get(folder, ())
            for bout in archive.bouts(selection, with_replaced):
                if (bout.recording, bout.label) not in outdated:
                    yield bout
        if with_replaced and self._outdated_replays:
            yield from self._bouts_of_outdated_replays(selection)

    def find_bout(self, bout_id: str) -> StudyBout | None:
        """The bout of a replayed archive that has this ID."""
        for _folder, archive in self._archive_readers():
            for bout in archive.bouts(_EVERYTHING, with_replaced=True, bout_id=bout_id):
                return bout
        return None

    def effort(self, selection: Selection = _EVERYTHING) -> Iterator[StudyEffort]:
        """The spans that reach into the selected range, once for each label."""
        for folders in self._card_groups:
            yield from self._card_effort(folders, selection)
        for folder, archive in self._archive_readers():
            spans = archive.effort(selection)
            if outdated := self._outdated_replays.get(folder):
                spans = (span for span in spans if (span.recording, span.label) not in outdated)
            yield from spans

    def _archive_readers(self) -> Iterator[tuple[Path, ArchiveReader]]:
        """One folder is open at a time, so there is no limit to their number."""
        for folder, contents in self._contents.items():
            if contents.has_recordings:
                with read_folder(folder) as reader:
                    yield folder, ArchiveReader(reader, self._archives)

    @cached_property
    def _outdated_replays(self) -> dict[Path, set[tuple[int, str]]]:
        """For each folder, the recordings and labels of which another folder has a later replay."""
        if sum(contents.has_recordings for contents in self._contents.values()) < 2:
            return {}
        outdated = defaultdict(set)
        with closing(sqlite3.connect("")) as scratch:
            scratch.execute("CREATE TABLE copies (folder_number, id, recording, label, replayed_utc)")
            for folder, archive in self._archive_readers():
                statement = f"INSERT INTO copies VALUES ({self.folders.index(folder)}, ?, ?, ?, ?)"
                scratch.executemany(statement, archive.replays())
            query = """
                SELECT folder_number, recording, label FROM (
                    SELECT *, row_number() OVER (PARTITION BY id, label ORDER BY replayed_utc DESC) AS age
                    FROM copies WHERE id IN (SELECT id FROM copies GROUP BY id HAVING count(*) > 1))
                WHERE age > 1"""
            for folder_number, recording, label in scratch.execute(query):
                outdated[self.folders[folder_number]].add((recording, label))
        return dict(outdated)

    def _bouts_of_outdated_replays(self, selection: Selection) -> Iterator[StudyBout]:
        """Those that no later replay in another folder has."""
        bouts = {}
        later_ids = set()
        for folder, archive in self._archive_readers():
            for bout in archive.bouts(selection, with_replaced=True):
                if (bout.recording, bout.label) in self._outdated_replays.get(folder, ()):
                    bouts[bout.id] = bout
                else:
                    later_ids.add(bout.id)
        return (bout._replace(state=REPLACED) for bout in bouts.values() if bout.id not in later_ids)

    @cached_property
    def _card_groups(self) -> list[list[Path]]:
        """Each card by itself, except that those which share a recorder's name may be copies."""
        cards = [contents for contents in self._contents.values() if contents.card_recorders]
        folders_per_name = Counter(name for card in cards for name in card.card_recorders)
        groups = []
        possible_copies = []
        for card in cards:
            if any(folders_per_name[name] > 1 for name in card.card_recorders):
                possible_copies.append(card.folder)
            else:
                groups.append([card.folder])
        if possible_copies:
            groups.append(possible_copies)
        return groups

    def _card_effort(self, folders: list[Path], selection: Selection) -> Iterator[StudyEffort]:
        labels = {folder: self._card_labels(folder) for folder in folders}
        labels_by_span = {}
        for folder in folders:
            with read_folder(folder) as reader:
                labels_by_span[folder] = reader.labels_by_span()
        merged = MergedFolders(folders, selection)
        for span, folder in merged.whole_spans():
            place = _card_place(folder, span.recorder)
            for label in filter(selection.has_label, labels_by_span[folder].get(span.id, labels[folder])):
                yield StudyEffort(place, label, span.start_utc, True, span.duration_s, span.cause)
        _raise_first_fault(merged)

    def _card_labels(self, folder: Path) -> list[str]:
        """A card of schema 1 that heard nothing listened for the labels that its models have elsewhere."""
        contents = self._contents[folder]
        if contents.knows_its_labels:
            return contents.labels
        labels = {label for model, label in self._models_and_labels if model in contents.models}
        return sorted(labels.union(contents.labels)) or self.labels() or [""]

    @cached_property
    def _models_and_labels(self) -> set[tuple[str, str]]:
        pairs: set[tuple[str, str]] = set()
        for folder in self.folders:
            with read_folder(folder) as reader:
                pairs.update(reader.query("SELECT DISTINCT model, label FROM all_bouts"))
        return pairs


def _read_contents(folder: Path) -> _FolderContents:
    with read_folder(folder) as reader:
        return _FolderContents(
            folder=folder,
            card_recorders=reader.recorders(),
            has_recordings=reader.has_recordings(),
            labels=reader.labels(),
            knows_its_labels=bool(reader.stored_labels()),
            models={each: model_record(each, reader.features(each)) for each in reader.model_ids()},
            timezone_name=reader.timezone_name(),
        )


def _card_bouts(folders: list[Path], selection: Selection) -> Iterator[StudyBout]:
    merged = MergedFolders(folders, selection)
    for row, folder in merged.bouts():
        yield StudyBout(
            place=_card_place(folder, row.recorder),
            id=row.id,
            label=row.label,
            model=row.model,
            timestamp=row.start_utc,
            has_zone=True,
            duration_s=row.duration_s,
            score=row.max_probability,
            mean_probability=row.mean_probability,
            windows=row.windows,
            channel=row.channel,
            file=row.clip,
            start_s=row.clip_start_s or 0.0,
            recording=None,
            state=row.state,
            clock_synced=bool(row.clock_synced),
            stream_s=row.stream_s,
            clock_corrected_s=row.clock_corrected_s,
        )
    _raise_first_fault(merged)


def _raise_first_fault(merged: MergedFolders) -> None:
    for fault in merged.report.faults.values():
        raise EsoEdgeError(fault)
