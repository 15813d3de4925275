"""Divide a dataset's recordings into training, validation and test parts, by ESO's lists or by folder."""

from collections import defaultdict
from pathlib import Path

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge_bench.annotations.box import folded
from eso_edge_bench.dataset.file_list import read_file_list
from eso_edge_bench.dataset.layout import Layout
from eso_edge_bench.dataset.names import AudioIndex

TRAIN = "train"
VALIDATION = "validation"
TEST = "test"
EVERYTHING = "all"

_SPELLINGS = {
    "train": TRAIN,
    "training": TRAIN,
    "validation": VALIDATION,
    "valid": VALIDATION,
    "val": VALIDATION,
    "test": TEST,
    "testing": TEST,
}


def split_called(name: str) -> str | None:
    """The split that a folder or list of this name holds, if any."""
    return _SPELLINGS.get(folded(name))


def split_of_folders(folders: tuple[str, ...]) -> str | None:
    """The split of a file that lies in these nested folders. A test folder anywhere makes it test data."""
    splits = [split_called(folder) for folder in folders]
    for split in (TEST, VALIDATION, TRAIN):
        if split in splits:
            return split
    return None


class Splits:
    """The parts of one dataset: the lists in `DataFiles`, or else folders such as `train` and `test`."""

    def __init__(self, layout: Layout, index: AudioIndex) -> None:
        self._layout = layout
        self._index = index
        self._lists = {split_called(path.stem) or folded(path.stem): path for path in layout.list_files}
        self._in_folders: dict[str, list[Path]] = defaultdict(list)
        for audio in layout.audio_files:
            if split := split_of_folders(layout.folders_of(audio)):
                self._in_folders[split].append(audio)

    def for_testing(self, split: str | None, notices: list[str]) -> list[Path]:
        """The recordings to evaluate on: the test part if the dataset is divided, otherwise all."""
        if split is None and not self._names():
            return self._layout.audio_files
        recordings = self._required(split or TEST)
        if split is not None:
            return recordings
        if not self._lists:
            notices.append(f"only the test folder is used; --split {EVERYTHING} takes every recording")
        elif TRAIN in self._lists:
            listed = read_file_list(self._lists[TRAIN], self._index, must_be_whole=False)
            if trained_on := sorted(set(listed).intersection(recordings)):
                names = some_of(path.name for path in trained_on)
                notices.append(f"in the train list too, so the figures may flatter a model: {names}")
        return recordings

    def for_training(self, split: str | None, notices: list[str]) -> tuple[list[Path], list[Path]]:
        """The recordings to train on, and those to validate on. Neither has a test recording."""
        if split is not None and split_called(split) == TEST:
            raise UsageError(f"--split {split}: the test recordings are never trained on")
        test = set(self._test_recordings())
        if test:
            notices.append(f"{self._layout.folder}: its {len(test)} test recordings are left untouched")

        validation = []
        if split_called(split or TRAIN) != VALIDATION and VALIDATION in self._names():
            validation = self._optional(VALIDATION)
        if split is not None:
            train = self._required(split)
        elif TRAIN in self._names():
            train = self._required(TRAIN)
        else:
            train = self._layout.audio_files

        held_out = test.union(validation)
        train = [audio for audio in train if audio not in held_out]
        validation = [audio for audio in validation if audio not in test]
        if not train:
            raise EsoEdgeError(
                f"{self._layout.folder}: has nothing to train on, since all is test or validation data"
            )
        return train, validation

    def _names(self) -> list[str]:
        return list(self._lists or self._in_folders)

    def _test_recordings(self) -> list[Path]:
        """Test audio may be kept elsewhere while a model is trained, so it need not be here."""
        in_folder = self._in_folders.get(TEST, [])
        if TEST not in self._lists:
            return in_folder
        return in_folder + read_file_list(self._lists[TEST], self._index, must_be_whole=False)

    def _optional(self, split: str) -> list[Path]:
        if split in self._lists:
            return read_file_list(self._lists[split], self._index)
        return self._in_folders.get(split, [])

    def _required(self, typed: str) -> list[Path]:
        split = split_called(typed) or folded(typed)
        if split == EVERYTHING and split not in self._lists:
            return self._layout.audio_files
        if split in self._names():
            recordings = self._optional(split)
            if not recordings:
                raise EsoEdgeError(f"{self._lists[split]}: lists no recordings")
            return recordings

        folder = self._layout.folder
        if not self._names():
            raise EsoEdgeError(
                f"{folder}: has no DataFiles folder, and no train or test folder, for --split to choose from"
            )
        missing = f"{typed}.txt" if self._lists else f"{typed} folder"
        raise EsoEdgeError(
            f"{folder}: has no {missing}; --split can name {some_of(self._names())} or {EVERYTHING}"
        )
