"""Tell data folders from annotated datasets, and load both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from eso_edge.audio.search import AUDIO_SUFFIXES
from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge.names import folded
from eso_edge.store.folders import find_data_folders, is_data_folder
from eso_edge_datasets.loading import DatasetReader, labels_to_train_on, load_training_set
from eso_edge_datasets.options import DatasetOptions
from eso_edge_datasets.recordings import TrainingSet
from eso_edge_train.options import ReviewOptions
from eso_edge_train.retraining.reviewed_bouts import ReviewedBouts, confirmed_labels, read_reviewed_bouts


@dataclass(frozen=True, kw_only=True)
class TrainingSources:
    """All that the DATASETs hold, before any audio is opened."""

    labels: list[str]
    annotated: TrainingSet
    data_folders: list[Path]
    reviewed: dict[str, ReviewedBouts]
    """For each label that has verdicts."""
    test_files: set[Path]
    """The annotated datasets' test recordings, which must not come in as reviewed or unlabelled audio."""
    notices: list[str]


def load_sources(
    paths: Sequence[Path],
    labels: Sequence[str] | None,
    dataset_options: DatasetOptions,
    review_options: ReviewOptions,
) -> TrainingSources:
    """`labels` is None for every label that is annotated or confirmed."""
    datasets = []
    data_folders = []
    notices = []
    for path in paths:
        found = _data_folders_at(path)
        if found and (is_data_folder(path) or not _has_other_audio(path, found)):
            data_folders += found
            continue
        datasets.append(path)
        named = {other.resolve() for other in paths}
        if unnamed := [folder for folder in found if folder.resolve() not in named]:
            notices.append(f"{some_of(unnamed)}: its verdicts are used only if you name it as a DATASET too")
    if not data_folders and (review_options.verdicts or review_options.archives):
        raise UsageError("--verdicts and --archive are about data folders, but no DATASET is one")

    labels = list(labels or _all_labels(datasets, data_folders, dataset_options, review_options))
    if not labels:
        raise UsageError(f"{some_of(paths)}: no annotation or folder names a species; give it with --label")

    annotated = load_training_set(datasets, labels, dataset_options)
    notices += annotated.notices
    if annotated.validation:
        notices.append("the validation recordings are learned from too, so test the models on others")
    reviewed = _read_reviewed(data_folders, labels, review_options) if data_folders else {}
    notices += dict.fromkeys(notice for bouts in reviewed.values() for notice in bouts.notices)
    test_files: set[Path] = set()
    for dataset in datasets:
        splits = DatasetReader(dataset, labels, dataset_options).splits
        test_files |= splits.for_training(dataset_options.split).test
    return TrainingSources(
        labels=labels,
        annotated=annotated,
        data_folders=data_folders,
        reviewed=reviewed,
        test_files=test_files,
        notices=notices,
    )


def _all_labels(
    datasets: Sequence[Path],
    data_folders: Sequence[Path],
    dataset_options: DatasetOptions,
    review_options: ReviewOptions,
) -> list[str]:
    """Each once, as the annotations spell it."""
    by_key = {folded(label): label for label in labels_to_train_on(datasets, dataset_options)}
    if data_folders:
        for label in confirmed_labels(data_folders, review_options):
            by_key.setdefault(folded(label), label)
    return list(by_key.values())


def _read_reviewed(
    folders: Sequence[Path], labels: Sequence[str], options: ReviewOptions
) -> dict[str, ReviewedBouts]:
    """Raises `EsoEdgeError` unless some label has a verdict."""
    if len(labels) == 1:
        return {labels[0]: read_reviewed_bouts(folders, replace(options, labels=options.labels or [*labels]))}
    reviewed = {}
    errors = []
    for label in labels:
        try:
            reviewed[label] = read_reviewed_bouts(folders, replace(options, labels=[label]), beside=labels)
        except EsoEdgeError as error:
            errors.append(error)
    if not reviewed:
        raise errors[0]
    return reviewed


def _data_folders_at(path: Path) -> list[Path]:
    try:
        return find_data_folders(path)
    except EsoEdgeError:
        return []


def _has_other_audio(path: Path, data_folders: Sequence[Path]) -> bool:
    """A folder of cards has none, where a dataset that somebody has replayed into a subfolder does."""
    audio_files = (file for file in path.rglob("*") if file.suffix.lower() in AUDIO_SUFFIXES)
    return any(not any(map(file.is_relative_to, data_folders)) for file in audio_files)
