"""Load datasets for evaluation or for training, with boxes from annotation files or from folders' names.

Both read a folder in the same way. They differ only in which recordings they take: evaluation the test
part, and training never the test part.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge.names import folded
from eso_edge_datasets.annotations import Box
from eso_edge_datasets.calls import find_calls
from eso_edge_datasets.layout import (
    TEST,
    TRAIN,
    Folders,
    find_annotation_files,
    find_layout,
    split_called,
    split_of_folders,
)
from eso_edge_datasets.matching import AudioIndex
from eso_edge_datasets.options import DatasetOptions
from eso_edge_datasets.pairing import Pairing, RecordingAnnotations, refuse_unread_tables
from eso_edge_datasets.recordings import Dataset, Recording, TrainingSet, duration_s
from eso_edge_datasets.splits import Splits

# A longer clip is seldom filled by its call, so the user is told how it is taken.
_LONG_CLIP_S = 30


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


class _LabelFolders:
    """Tells which of a clip's folders names its label, as in `north/Presence` or `Presence/north`.

    A label folder is one named like a wanted label, one beside it, or another at the same depth.
    """

    def __init__(self, all_folders: Iterable[Folders], labels: Collection[str]) -> None:
        wanted = {folded(label) for label in labels}
        self._parents = {
            folders[:depth]
            for folders in set(all_folders)
            for depth, name in enumerate(folders)
            if folded(name) in wanted
        }
        self._depths = {len(parent) for parent in self._parents}

    def found_any(self) -> bool:
        """Whether some folder is named like a wanted label."""
        return bool(self._parents)

    def depth_in(self, folders: Folders) -> int | None:
        """The place of the label folder among these, or None for a clip that has not been sorted."""
        innermost_first = list(reversed(range(len(folders))))
        for depth in innermost_first:
            if folders[:depth] in self._parents:
                return depth
        # A site where the species was never heard has no folder of that name.
        for depth in innermost_first:
            if depth in self._depths:
                return depth
        return None


class DatasetReader:
    """One dataset's folder. `splits` chooses recordings, and `read` gives them their boxes."""

    def __init__(self, folder: Path, labels: Collection[str], options: DatasetOptions) -> None:
        self._labels = labels
        self._options = options
        self._layout = find_layout(folder)
        self._index = AudioIndex(self._layout)
        self.splits = Splits(self._layout, self._index)

    def read(self, wanted: list[Path], *, off_limits: Collection[Path] = ()) -> Dataset:
        """The wanted recordings. Neither one that is `off_limits` nor its annotation file is opened."""
        pairing = Pairing(self._layout, self._index, self._options, wanted=wanted, off_limits=off_limits)
        annotations = pairing.pair(self._annotation_files(wanted))
        notices = self.splits.notices + pairing.notices

        label_folders = _LabelFolders(map(self._folders_of, self._layout.audio_files), self._labels)
        if label_folders.found_any() and all(found.is_detector_output for found in annotations.values()):
            recordings = self._sorted_clips(wanted, label_folders)
            notices += self._sorted_clip_notices(recordings.values())
        else:
            recordings = {audio: self._annotated(audio, found) for audio, found in annotations.items()}
            notices += _detector_notices(annotations.values())
            refuse_unread_tables(pairing.unused, [audio for audio in wanted if audio not in recordings])

        keeps_unannotated = self._options.keep_unannotated or (
            self._options.allow_no_calls and not recordings
        )
        if not recordings and not keeps_unannotated:
            raise self._no_annotations_error(wanted, pairing.notices)
        if unannotated := [audio for audio in wanted if audio not in recordings]:
            fate = "left out (--keep-unannotated keeps them)"
            if keeps_unannotated:
                fate = "taken to hold no calls"
                recordings |= {audio: self._without_boxes(audio) for audio in unannotated}
            names = some_of(map(self._layout.name_of, unannotated), 20)
            notices.append(f"recordings without annotations, {fate}: {names}")

        in_order = [recordings[audio] for audio in wanted if audio in recordings]
        return Dataset(folder=self._layout.folder, recordings=in_order, notices=notices)

    def _annotation_files(self, wanted: list[Path]) -> list[Path]:
        """All of them, less those in the folder of a split that has no wanted recording."""
        layout = self._layout
        splits_with_audio = {split_of_folders(layout.folders_of(audio)) for audio in layout.audio_files}
        wanted_splits = {split_of_folders(layout.folders_of(audio)) for audio in wanted}
        other_splits = splits_with_audio - wanted_splits - {None}
        return [
            path
            for path in find_annotation_files(layout.annotation_folder, self._options.annotation_pattern)
            if split_of_folders(path.relative_to(layout.annotation_folder).parts[:-1]) not in other_splits
        ]

    def _folders_of(self, audio: Path) -> Folders:
        """The recording's folders, less any such as `train` that only names its split."""
        return tuple(name for name in self._layout.folders_of(audio) if split_called(name) is None)

    def _without_boxes(self, audio: Path) -> Recording:
        site = "/".join(self._folders_of(audio))
        return Recording(name=self._layout.name_of(audio), audio=audio, annotations=None, boxes=[], site=site)

    def _annotated(self, audio: Path, annotations: RecordingAnnotations) -> Recording:
        return replace(self._without_boxes(audio), annotations=annotations.path, boxes=annotations.boxes)

    def _sorted_clips(self, wanted: list[Path], label_folders: _LabelFolders) -> dict[Path, Recording]:
        if self._options.any_label:
            raise UsageError(
                f"{self._layout.folder}: holds clips sorted into folders; --any-label would make each a call"
            )
        clips = {}
        for audio in wanted:
            folders = list(self._folders_of(audio))
            depth = label_folders.depth_in(tuple(folders))
            if depth is not None:
                boxes = _whole_clip_boxes(audio, label=folders.pop(depth))
                clips[audio] = replace(self._without_boxes(audio), boxes=boxes, site="/".join(folders))
        return clips

    def _sorted_clip_notices(self, clips: Collection[Recording]) -> list[str]:
        long_calls = [
            clip.name
            for clip in clips
            for box in clip.boxes
            if box.end_s > _LONG_CLIP_S and any(map(box.has_label, self._labels))
        ]
        if not long_calls:
            return []
        return [
            f"these clips are over {_LONG_CLIP_S} s long, but their folder's name makes each one call from "
            f"start to end; cut them shorter or annotate them: {some_of(long_calls)}"
        ]

    def _no_annotations_error(self, wanted: list[Path], causes: list[str]) -> EsoEdgeError:
        parts = [f"{self._layout.folder}: no recording has annotations", *causes]
        folder_names = sorted({name for audio in wanted for name in self._folders_of(audio)})
        if folder_names:
            parts.append(f"for sorted clips, choose a folder with --label: {some_of(folder_names, 20)}")
        parts.append("for audio without any calls, pass --allow-no-calls")
        return EsoEdgeError("; ".join(parts))


def _detector_notices(annotations: Collection[RecordingAnnotations]) -> list[str]:
    paths = dict.fromkeys(found.path for found in annotations if found.is_detector_output)
    if not paths:
        return []
    return [f"a detector wrote these annotations; unchecked, they prove nothing: {some_of(paths)}"]


def _whole_clip_boxes(audio: Path, label: str) -> list[Box]:
    """One box over the whole clip, or none if the clip cannot be read."""
    length_s = duration_s(audio)
    if length_s is None:
        return []
    return [Box(start_s=0.0, end_s=length_s, labels=(label,), whole_clip=True)]
