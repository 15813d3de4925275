"""Load a dataset for evaluation or for training.

Both read a folder in the same way. They differ only in which recordings they take: evaluation the test
part, and training never the test part.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from eso_edge_datasets.annotations import Box
from eso_edge_datasets.calls import find_calls
from eso_edge_datasets.folder_names import TEST, TRAIN, split_called
from eso_edge_datasets.options import DatasetOptions
from eso_edge_datasets.reader import DatasetReader
from eso_edge_datasets.recordings import Dataset, Recording, TrainingSet


def load_test_set(folder: Path, labels: Collection[str], options: DatasetOptions) -> Dataset:
    """The recordings to evaluate on. `labels` are the models' labels, by which sorted clips are known."""
    reader = DatasetReader(folder, labels, options)
    dataset = reader.read(reader.splits.for_testing(options.split))
    if split_called(folder.resolve().name) == TRAIN:
        dataset.notices.append(
            f"{folder} is named as training data, which flatters a model that learned on it"
        )
    return dataset


def load_training_set(folders: Sequence[Path], label: str, options: DatasetOptions) -> TrainingSet:
    """The recordings to train and validate on. No test recording, nor its annotation file, is opened.

    With several datasets, the name and site of each recording begin with its dataset's folder.
    """
    readers = [DatasetReader(folder, [label], options) for folder in folders]
    splits = [reader.splits.for_training(options.split) for reader in readers]
    # Real paths, because one dataset may lie inside another, or link to its recordings.
    taken = {audio.resolve() for split in splits for audio in split.test}

    train: list[Recording] = []
    validation: list[Recording] = []
    calls: dict[str, list[Box]] = {}
    notices: list[str] = []
    for folder, reader, split in zip(folders, readers, splits, strict=True):
        wanted = _not_yet_taken(split.train + split.validation, taken)
        if not wanted:
            notices.append(f"{folder}: left out, since its recordings are test data or are already taken")
            continue
        dataset = reader.read(wanted, off_limits=split.test)
        if len(folders) > 1:
            dataset = replace(dataset, recordings=[_within(folder, one) for one in dataset.recordings])
        for_validation = set(split.validation)
        train += [recording for recording in dataset.recordings if recording.audio not in for_validation]
        validation += [recording for recording in dataset.recordings if recording.audio in for_validation]

        found = find_calls(dataset, label, options)
        calls |= found.by_recording
        notices += dataset.notices + found.notices
        if split_called(folder.resolve().name) == TEST:
            notices.append(f"{folder} is named as test data; once trained on, it cannot test this model")
    return TrainingSet(train=train, validation=validation, calls=calls, notices=notices)


def _not_yet_taken(audio_files: list[Path], taken: set[Path]) -> list[Path]:
    """The files whose real paths are not in `taken`, to which they are then added."""
    new = []
    for audio in audio_files:
        real_path = audio.resolve()
        if real_path not in taken:
            taken.add(real_path)
            new.append(audio)
    return new


def _within(folder: Path, recording: Recording) -> Recording:
    name = (folder / recording.name).as_posix()
    site = (folder / recording.site).as_posix()
    return replace(recording, name=name, site=site)
