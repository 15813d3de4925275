"""Load datasets for evaluation or for training, with boxes from annotation files or from folders' names.

Both read a folder in the same way. They differ only in which recordings they take: evaluation the test
part, and training never the test part.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge.names import folded
from eso_edge_datasets.annotations import Box
from eso_edge_datasets.annotations.labels import VERDICT_WORDS, Verdict, verdict_of_labels, weakest
from eso_edge_datasets.calls import find_calls_of_all, species_among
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
    (dataset,) = load_test_sets([folder], labels, options)
    return dataset


def load_test_sets(
    folders: Sequence[Path], labels: Collection[str], options: DatasetOptions
) -> list[Dataset]:
    """The recordings to evaluate on, each once.

    With several datasets, the name and site of each recording begin with its dataset's folder. Beside an
    annotated dataset, a plain folder of audio is taken to hold no calls.
    """
    is_several = len(folders) > 1
    readers = [DatasetReader(folder, labels, options) for folder in folders]
    is_any_divided = any(reader.splits.is_divided for reader in readers)
    taken: set[Path] = set()
    datasets = []
    for folder, reader in zip(folders, readers, strict=True):
        # A folder of noise beside a divided dataset has no parts for --split to choose from.
        split = None if is_any_divided and not reader.splits.is_divided else options.split
        wanted = reader.splits.for_testing(split)
        if is_several and not (wanted := _not_yet_taken(wanted, taken)):
            raise UsageError(f"{folder}: its recordings are all in a dataset that is named before it")
        dataset = reader.read(wanted, may_be_plain_audio=is_several)
        if split_called(folder.resolve().name) == TRAIN:
            dataset.notices.append(
                f"{folder} is named as training data, which flatters a model that learned on it"
            )
        datasets.append(_under_its_folder(dataset) if is_several else dataset)

    is_annotated = any(one.annotations or one.boxes for dataset in datasets for one in dataset.recordings)
    if is_several and not is_annotated and not (options.allow_no_calls or options.keep_unannotated):
        raise EsoEdgeError(
            f"{some_of(folders)}: no recording has annotations, and no folder is named like the label; "
            "for audio without any calls, pass --allow-no-calls"
        )
    return datasets


def load_training_set(folders: Sequence[Path], labels: Sequence[str], options: DatasetOptions) -> TrainingSet:
    """The recordings to train and validate on. No test recording, nor its annotation file, is opened.

    With several datasets, the name and site of each recording begin with its dataset's folder.
    """
    readers = [DatasetReader(folder, labels, options) for folder in folders]
    splits = [reader.splits.for_training(options.split) for reader in readers]
    # Real paths, because one dataset may lie inside another, or link to its recordings.
    taken = {audio.resolve() for split in splits for audio in split.test}

    training = TrainingSet(train=[], validation=[], calls={}, notices=[])
    notices = training.notices
    for folder, reader, split in zip(folders, readers, splits, strict=True):
        wanted = _not_yet_taken(split.train + split.validation, taken)
        if not wanted:
            notices.append(f"{folder}: left out, since its recordings are test data or are already taken")
            continue
        dataset = reader.read(wanted, off_limits=split.test)
        if len(folders) > 1:
            dataset = _under_its_folder(dataset)
        for_validation = set(split.validation)
        for recording in dataset.recordings:
            part = training.validation if recording.audio in for_validation else training.train
            part.append(recording)

        found = find_calls_of_all(dataset, labels, options)
        training.calls.update(found.by_recording)
        training.doubtful.update(found.doubtful)
        training.non_calls.update(found.non_calls)
        notices += dataset.notices + found.notices
        if split_called(folder.resolve().name) == TEST:
            notices.append(f"{folder} is named as test data; once trained on, it cannot test this model")
    return training


def labels_to_train_on(folders: Sequence[Path], options: DatasetOptions) -> list[str]:
    """Every species that the datasets' annotations or folders name, outside their test parts."""
    labels_of_boxes = []
    for folder in folders:
        reader = DatasetReader(folder, [], options)
        split = reader.splits.for_training(options.split)
        labels_of_boxes += reader.labels_of_boxes(split.train + split.validation, off_limits=split.test)
    return species_among(labels_of_boxes)


def _not_yet_taken(audio_files: list[Path], taken: set[Path]) -> list[Path]:
    """The files whose real paths are not in `taken`, to which they are then added."""
    new = []
    for audio in audio_files:
        real_path = audio.resolve()
        if real_path not in taken:
            taken.add(real_path)
            new.append(audio)
    return new


def _under_its_folder(dataset: Dataset) -> Dataset:
    folder = dataset.folder
    recordings = [
        replace(one, name=(folder / one.name).as_posix(), site=(folder / one.site).as_posix())
        for one in dataset.recordings
    ]
    return replace(dataset, recordings=recordings)


@dataclass(frozen=True, kw_only=True)
class _Sorting:
    """What the folders of a sorted clip say of it."""

    label: str
    verdict: Verdict | None
    site: str


class _LabelFolders:
    """Tells what each of a clip's folders names, as in `north/Presence`, `Presence/north` or `owl/Negative`.

    A label folder is one that names a wanted label, one beside it, or another at the same depth. Of the
    others, one such as `Negative` gives a verdict, and the rest are the site.
    """

    def __init__(self, all_folders: Iterable[Folders], labels: Collection[str]) -> None:
        distinct = set(all_folders)
        self._parents = {
            folders[:depth]
            for folders in distinct
            for depth, name in enumerate(folders)
            if any(verdict_of_labels((name,), label) for label in labels)
        }
        self._depths = {len(parent) for parent in self._parents}
        self._under_review = {
            folders[:-1] for folders in distinct if folders and _verdict_of_folder(folders[-1]) == "yes"
        }

    def found_any(self) -> bool:
        """Whether some folder names a wanted label."""
        return bool(self._parents)

    def sorting_of(self, folders: Folders) -> _Sorting | None:
        """None for a clip that has not been sorted."""
        depth = self._depth_in(folders)
        if depth is None:
            return None
        others = folders[:depth] + folders[depth + 1 :]
        verdicts = [verdict for name in others if (verdict := _verdict_of_folder(name))]
        # BirdNET's review moves each clip into `Positive` or `Negative`, and leaves the rest where they are.
        if folders in self._under_review:
            verdicts.append("unsure")
        return _Sorting(
            label=folders[depth],
            verdict=weakest(*verdicts) if verdicts else None,
            site="/".join(name for name in others if not _verdict_of_folder(name)),
        )

    def _depth_in(self, folders: Folders) -> int | None:
        innermost_first = list(reversed(range(len(folders))))
        for depth in innermost_first:
            if folders[:depth] in self._parents:
                return depth
        # A site where the species was never heard has no folder of that name.
        for depth in innermost_first:
            if depth in self._depths:
                return depth
        return None


def _verdict_of_folder(name: str) -> Verdict | None:
    """With or without a plural s, as in `false_positives`."""
    words = re.sub("[_-]", " ", folded(name))
    return VERDICT_WORDS.get(words) or VERDICT_WORDS.get(words.removesuffix("s"))


class DatasetReader:
    """One dataset's folder. `splits` chooses recordings, and `read` gives them their boxes."""

    def __init__(self, folder: Path, labels: Collection[str], options: DatasetOptions) -> None:
        self._labels = labels
        self._options = options
        self._layout = find_layout(folder)
        self._index = AudioIndex(self._layout)
        self.splits = Splits(self._layout, self._index)

    def read(
        self, wanted: list[Path], *, off_limits: Collection[Path] = (), may_be_plain_audio: bool = False
    ) -> Dataset:
        """The wanted recordings. Neither one that is `off_limits` nor its annotation file is opened.

        With `may_be_plain_audio`, a folder without any annotations is taken to hold no calls.
        """
        pairing = Pairing(
            self._layout, self._index, self._labels, self._options, wanted=wanted, off_limits=off_limits
        )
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

        may_lack_calls = self._options.allow_no_calls or (
            may_be_plain_audio and not self._has_verdict_folders()
        )
        keeps_unannotated = self._options.keep_unannotated or (may_lack_calls and not recordings)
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

    def labels_of_boxes(self, wanted: list[Path], *, off_limits: Collection[Path]) -> list[tuple[str, ...]]:
        """Those of every box, or without annotations the folder of every clip."""
        pairing = Pairing(self._layout, self._index, [], self._options, wanted=wanted, off_limits=off_limits)
        annotations = pairing.pair(self._annotation_files(wanted))
        if annotations:
            return [box.labels for found in annotations.values() for box in found.boxes]
        folders = [
            tuple(name for name in self._folders_of(audio) if not _verdict_of_folder(name))
            for audio in wanted
        ]
        if nested := [names for names in folders if len(names) > 1]:
            raise UsageError(
                f"{self._layout.folder}: has folders within folders, as in {'/'.join(nested[0])}, so which "
                "of them are species is unclear; name each with --label"
            )
        return folders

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

    def _has_verdict_folders(self) -> bool:
        """A folder such as `Presence` shows that there are calls, under a label that was not asked for."""
        names = {name for audio in self._layout.audio_files for name in self._folders_of(audio)}
        return "yes" in map(_verdict_of_folder, names)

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
            if sorting := label_folders.sorting_of(self._folders_of(audio)):
                clips[audio] = replace(
                    self._without_boxes(audio), boxes=_whole_clip_boxes(audio, sorting), site=sorting.site
                )
        return clips

    def _sorted_clip_notices(self, clips: Collection[Recording]) -> list[str]:
        long_calls = [
            clip.name
            for clip in clips
            for box in clip.boxes
            if box.end_s > _LONG_CLIP_S and box.verdict in (None, "yes")
            if any(verdict_of_labels(box.labels, label) == "yes" for label in self._labels)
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
    by_detectors = [found for found in annotations if found.is_detector_output]
    reviewed = {found.path for found in by_detectors if any(box.verdict for box in found.boxes)}
    unreviewed = {found.path for found in by_detectors} - reviewed
    notices = []
    if unreviewed:
        names = some_of(sorted(unreviewed))
        notices.append(f"a detector wrote these annotations; unchecked, they prove nothing: {names}")
    if reviewed:
        names = some_of(sorted(reviewed))
        notices.append(
            f"a detector wrote these reviewed rows, so calls that it missed pass for background: {names}"
        )
    return notices


def _whole_clip_boxes(audio: Path, sorting: _Sorting) -> list[Box]:
    """One box over the whole clip, or none if the clip cannot be read."""
    length_s = duration_s(audio)
    if length_s is None:
        return []
    return [
        Box(start_s=0.0, end_s=length_s, labels=(sorting.label,), verdict=sorting.verdict, whole_clip=True)
    ]
