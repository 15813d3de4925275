"""Load a dataset for evaluation or for training.

Both read a folder in the same way. They differ only in which recordings they take: evaluation the test
part, and training never the test part.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge_bench.dataset.annotation_files import find_annotation_files
from eso_edge_bench.dataset.calls import find_calls
from eso_edge_bench.dataset.layout import Layout, find_layout
from eso_edge_bench.dataset.names import AudioIndex
from eso_edge_bench.dataset.options import DatasetOptions
from eso_edge_bench.dataset.pairing import pair_annotations
from eso_edge_bench.dataset.recordings import Dataset, Recording, TrainingSet
from eso_edge_bench.dataset.sorted_clips import Folders, LabelFolders, whole_clip_boxes
from eso_edge_bench.dataset.splits import TEST, TRAIN, Splits, split_called, split_of_folders


def load_test_set(folder: Path, labels: Collection[str], options: DatasetOptions) -> Dataset:
    """The recordings to evaluate on. `labels` are the models' labels, by which sorted clips are known."""
    layout = find_layout(folder)
    index = AudioIndex(layout.audio_files)
    notices: list[str] = []
    if split_called(folder.resolve().name) == TRAIN:
        notices.append(f"{folder} is named as training data; figures from what a model learned on flatter it")
    wanted = Splits(layout, index).for_testing(options.split, notices)
    recordings = _read_recordings(layout, index, wanted, labels, options, notices)
    return Dataset(folder=folder, recordings=recordings, notices=notices)


def load_training_set(folders: Sequence[Path], label: str, options: DatasetOptions) -> TrainingSet:
    """The recordings to train and validate on. No test recording, nor its annotation file, is opened.

    With several datasets, the name and site of each recording begin with its dataset's folder.
    """
    train: list[Recording] = []
    validation: list[Recording] = []
    notices: list[str] = []
    taken: set[Path] = set()
    for folder in folders:
        layout = find_layout(folder)
        index = AudioIndex(layout.audio_files)
        if split_called(folder.resolve().name) == TEST:
            notices.append(f"{folder} is named as test data; once trained on, it cannot test this model")
        train_audio, validation_audio = Splits(layout, index).for_training(options.split, notices)
        for_validation = set(validation_audio)
        for recording in _read_recordings(
            layout, index, train_audio + validation_audio, [label], options, notices
        ):
            # One dataset may lie inside another, or be named twice.
            if recording.audio.resolve() in taken:
                continue
            taken.add(recording.audio.resolve())
            part = validation if recording.audio in for_validation else train
            part.append(_within(folder, recording) if len(folders) > 1 else recording)

    together = Dataset(folder=folders[0], recordings=train + validation, notices=[])
    calls = find_calls(together, label, options)
    return TrainingSet(
        train=train, validation=validation, calls=calls.by_recording, notices=notices + calls.notices
    )


def _within(folder: Path, recording: Recording) -> Recording:
    return replace(
        recording, name=(folder / recording.name).as_posix(), site=(folder / recording.site).as_posix()
    )


def _read_recordings(
    layout: Layout,
    index: AudioIndex,
    wanted: list[Path],
    labels: Collection[str],
    options: DatasetOptions,
    notices: list[str],
) -> list[Recording]:
    """The wanted recordings with their boxes: from annotation files or, without any, from folders' names."""
    files = _files_to_read(layout, wanted, options)
    sheets, pairing_notices = pair_annotations(files, index, set(wanted), options.label_column)
    notices += pairing_notices

    label_folders = LabelFolders((_unsplit_folders(layout, audio) for audio in layout.audio_files), labels)
    is_sorted = not sheets and label_folders.found_any()
    if is_sorted and options.any_label:
        raise UsageError(
            f"{layout.folder}: holds clips sorted into folders; --any-label would make each a call"
        )
    keep_unannotated = options.keep_unannotated or (options.allow_no_calls and not sheets and not is_sorted)
    if not sheets and not is_sorted and not keep_unannotated:
        raise _no_annotations_error(layout, wanted, labels, pairing_notices)

    recordings = []
    unannotated = []
    for audio in wanted:
        folders = _unsplit_folders(layout, audio)
        recording = Recording(
            name=layout.name_of(audio), audio=audio, annotations=None, boxes=[], site="/".join(folders)
        )
        label_depth = label_folders.depth_in(folders) if is_sorted else None
        if audio in sheets:
            recordings.append(replace(recording, annotations=sheets[audio].path, boxes=sheets[audio].boxes))
        elif label_depth is not None:
            boxes = whole_clip_boxes(audio, folders[label_depth])
            site = "/".join(folders[:label_depth] + folders[label_depth + 1 :])
            recordings.append(replace(recording, boxes=boxes, site=site))
        else:
            unannotated.append(recording.name)
            if keep_unannotated:
                recordings.append(recording)

    if unannotated:
        fate = "taken to hold no calls" if keep_unannotated else "left out (--keep-unannotated keeps them)"
        notices.append(f"recordings without annotations, {fate}: {some_of(unannotated, 20)}")
    return recordings


def _unsplit_folders(layout: Layout, audio: Path) -> Folders:
    """The recording's folders, less any such as `train` that only names its split."""
    return tuple(name for name in layout.folders_of(audio) if split_called(name) is None)


def _files_to_read(layout: Layout, wanted: list[Path], options: DatasetOptions) -> list[Path]:
    """The annotation files, less those in the folder of a split that has no wanted recording."""
    files = find_annotation_files(layout.annotation_folder, options.annotation_pattern)
    splits_with_audio = {split_of_folders(layout.folders_of(audio)) for audio in layout.audio_files}
    wanted_splits = {split_of_folders(layout.folders_of(audio)) for audio in wanted}
    other_splits = splits_with_audio - wanted_splits - {None}
    return [
        path
        for path in files
        if split_of_folders(path.relative_to(layout.annotation_folder).parts[:-1]) not in other_splits
    ]


def _no_annotations_error(
    layout: Layout, wanted: list[Path], labels: Collection[str], causes: list[str]
) -> EsoEdgeError:
    message = f"{layout.folder}: no recording has annotations"
    folder_names = sorted({name for audio in wanted for name in _unsplit_folders(layout, audio)})
    if folder_names:
        message += (
            f", and no folder is called {some_of(map(repr, labels))}; "
            f"if these are sorted clips, choose among {some_of(folder_names, 20)} with --label"
        )
    return EsoEdgeError("; ".join([message, *causes, "--allow-no-calls takes the audio to hold no calls"]))
