"""Divide a dataset's recordings into training, validation and test parts, by ESO's lists or by folder."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge.files.cells import SEPARATORS, split_line
from eso_edge.files.tables import open_text
from eso_edge.names import folded
from eso_edge_datasets.layout import TEST, TRAIN, VALIDATION, Layout, split_called, split_of_folders
from eso_edge_datasets.matching import AudioIndex, only_one, parse_name

EVERYTHING = "all"

_HEADINGS = ("file", "files", "filename", "file name", "file_name", "name", "recording")
# A comment, and the line with which Excel notes its separator.
_NOT_A_NAME = ("#", "sep=")
# What a spreadsheet puts around a column of names.
_WRAPPING = ' \t\r\n\xa0\x1a",;'


@dataclass(frozen=True, kw_only=True)
class TrainingSplit:
    """The audio files to train on, to validate on, and to leave untouched. No file is in two of them."""

    train: list[Path]
    validation: list[Path]
    test: set[Path]


class Splits:
    """The parts of one dataset: the lists in `DataFiles`, or else folders such as `train` and `test`."""

    def __init__(self, layout: Layout, index: AudioIndex) -> None:
        self.notices: list[str] = []
        self._layout = layout
        self._index = index
        self._lists = {_split_name(path.stem): path for path in layout.list_files}
        self._in_folders: dict[str, list[Path]] = defaultdict(list)
        for audio in layout.audio_files:
            if split := split_of_folders(layout.folders_of(audio)):
                self._in_folders[split].append(audio)
        self._names = list(self._lists or self._in_folders)

    @property
    def is_divided(self) -> bool:
        return bool(self._names)

    def for_testing(self, split: str | None) -> list[Path]:
        """The recordings to evaluate on: by default the test part, or all if the dataset is not divided."""
        if split is not None:
            return self._required(split)
        if not self._names:
            return self._layout.audio_files

        recordings = self._required(TEST)
        if not self._lists:
            self.notices.append(f"only the test folder is used; --split {EVERYTHING} takes every recording")
        if TRAIN in self._lists:
            train_list = _read_file_list(self._lists[TRAIN], self._index)
            if in_both := sorted(set(train_list.recordings).intersection(recordings)):
                names = some_of(map(self._layout.name_of, in_both))
                self.notices.append(f"in the train list too, so the figures may flatter a model: {names}")
        return recordings

    def for_training(self, split: str | None) -> TrainingSplit:
        """By default the train part or, without one, all that is neither test nor validation data."""
        if split is not None and _split_name(split) == TEST:
            raise UsageError(f"--split {split}: the test recordings are never trained on")
        test = self._test_recordings()
        if test:
            self.notices.append(f"{self._layout.folder}: test recordings left untouched: {len(test)}")

        validation = []
        if VALIDATION in self._names and _split_name(split or TRAIN) != VALIDATION:
            validation = [audio for audio in self._recordings_in(VALIDATION) if audio not in test]

        if split is None and TRAIN not in self._names:
            train = self._layout.audio_files
        else:
            train = self._required(split or TRAIN)
        held_out = test.union(validation)
        train = [audio for audio in train if audio not in held_out]
        if not train:
            raise EsoEdgeError(
                f"{self._layout.folder}: has nothing to train on, since all is test or validation data"
            )
        return TrainingSplit(train=train, validation=validation, test=test)

    def _test_recordings(self) -> set[Path]:
        """All that may be test data. The test audio may be kept elsewhere, so none of it need be here."""
        test = set(self._in_folders.get(TEST, []))
        if TEST not in self._lists:
            return test
        test_list = _read_file_list(self._lists[TEST], self._index)
        test.update(test_list.recordings)
        for line in test_list.missing:
            test.update(self._index.in_any_folder(parse_name(line)))
        if test_list.missing:
            self.notices.append(
                f"{self._lists[TEST]}: names recordings that are not here: {some_of(test_list.missing)}"
            )
        return test

    def _recordings_in(self, split: str) -> list[Path]:
        """A listed recording that is missing would skew every figure, so it is an error."""
        if split not in self._lists:
            return self._in_folders[split]
        file_list = _read_file_list(self._lists[split], self._index)
        if file_list.missing:
            names = some_of(repr(line[:100]) for line in file_list.missing)
            raise EsoEdgeError(
                f"{self._lists[split]}: Audio has no recording called {names}; the list needs one name a line"
            )
        return file_list.recordings

    def _required(self, typed: str) -> list[Path]:
        split = _split_name(typed)
        if split in self._names:
            recordings = self._recordings_in(split)
            if not recordings:
                raise EsoEdgeError(f"{self._lists[split]}: lists no recordings")
            return recordings
        if split == EVERYTHING:
            return self._layout.audio_files

        folder = self._layout.folder
        if not self._names:
            raise EsoEdgeError(
                f"{folder}: has no DataFiles folder, and no train or test folder, for --split to choose from"
            )
        missing = f"{typed}.txt" if self._lists else f"{typed} folder"
        raise EsoEdgeError(
            f"{folder}: has no {missing}; --split can name {some_of(self._names)} or {EVERYTHING}"
        )


def _split_name(name: str) -> str:
    return split_called(name) or folded(name)


@dataclass(frozen=True, kw_only=True)
class _FileList:
    """The recordings that a list names, each once and in its order, and the lines that name none."""

    recordings: list[Path]
    missing: list[str]


def _read_file_list(path: Path, index: AudioIndex) -> _FileList:
    """Each line has one name, perhaps beside other columns. A heading and comments are passed over."""
    with open_text(path) as file:
        lines = [line.strip(_WRAPPING) for line in file]

    recordings: list[Path] = []
    missing = []
    for line in filter(None, lines):
        cells = [cell for separator in SEPARATORS for cell in split_line(line, separator)]
        in_cells = {_recording_called(cell, path, index) for cell in cells} - {None}
        audio = _recording_called(line, path, index)
        if audio is None and len(in_cells) == 1:
            audio = in_cells.pop()

        is_heading = not recordings and any(folded(cell) in _HEADINGS for cell in cells)
        if audio is not None:
            recordings.append(audio)
        elif not is_heading and not line.startswith(_NOT_A_NAME):
            missing.append(line)
    return _FileList(recordings=list(dict.fromkeys(recordings)), missing=missing)


def _recording_called(text: str, file_list: Path, index: AudioIndex) -> Path | None:
    name = parse_name(text)
    candidates = index.in_folders(name, name.folders)
    if not candidates and name.is_absolute and not index.is_site_here(name.folders):
        candidates = index.in_any_folder(name)  # The path is another computer's.
    return only_one(candidates, file_list, text)
