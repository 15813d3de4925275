"""Turn reviewed bouts into audio to learn from.

Each bout is taken as a sorted clip is: a confirmed one holds a call somewhere, and a rejected one holds
none. The rest of its file is never used.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from eso_edge.audio.identity import file_checksum
from eso_edge.console import counted, progress, some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.spans import SpanSet
from eso_edge.store.bout_audio import has_audio, read_bout_audio
from eso_edge.store.records import StudyBout
from eso_edge_datasets.annotations import Box
from eso_edge_datasets.layout import TEST, split_called
from eso_edge_datasets.recordings import Recording
from eso_edge_train.retraining.reviewed_bouts import ReviewedBouts
from eso_edge_train.stretches import AnnotatedAudio, open_recording

# A bout that misses a whole second by less than this is taken to start or end on it.
_TOLERANCE_S = 0.05
# A confirmed bout is held in memory whole.
_LONGEST_CONFIRMED_S = 300


@dataclass(frozen=True, kw_only=True)
class ReviewedAudio:
    """What can be learned from the verdicts, and what the user must be told of the rest."""

    parts: list[AnnotatedAudio] = field(default_factory=list)
    """One for each bout, or for several that overlap."""
    notices: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


@dataclass
class _ReviewedFile:
    """The reviewed bouts in one channel of a clip or a recording."""

    confirmed: list[StudyBout] = field(default_factory=list)
    rejected: list[StudyBout] = field(default_factory=list)

    @property
    def bouts(self) -> list[StudyBout]:
        return self.confirmed + self.rejected


def open_reviewed_audio(
    reviewed: ReviewedBouts, label: str, annotated: Sequence[AnnotatedAudio], test_files: Collection[Path]
) -> ReviewedAudio:
    """Leaves out what is missing, what is test data, and what is annotated, since that says more."""
    result = ReviewedAudio()
    files = _group_by_file(reviewed, result)
    annotated_by_checksum = {audio.checksum: audio.for_label(label) for audio in annotated}
    test_checksums = set(map(file_checksum, test_files))
    in_test = []
    in_annotated = []
    without_a_box = []
    opened: dict[tuple[str, int | None], tuple[AnnotatedAudio, _ReviewedFile]] = {}
    with progress(len(files), " files", "opening") as advance:
        for (path, channel), file in files.items():
            advance(1)
            try:
                audio = _open(path, channel, file.bouts[0])
            except EsoEdgeError as error:
                result.failures.append(f"{error}; its verdicts are left out")
                continue
            if audio.checksum in test_checksums or _is_in_a_test_folder(file.bouts[0]):
                in_test += file.bouts
            elif same := annotated_by_checksum.get(audio.checksum):
                in_annotated += file.bouts
                without_a_box += [bout for bout in file.confirmed if not _touches_a_call(bout, same)]
            else:
                # Two archives may hold copies of one recording.
                pooled = opened.setdefault((audio.checksum, channel), (audio, _ReviewedFile()))[1]
                pooled.confirmed += file.confirmed
                pooled.rejected += file.rejected
    for audio, file in opened.values():
        result.parts.extend(_parts_of(replace(audio, reviewed_label=label), file))

    if in_test:
        result.notices.append(f"{_left_out(in_test)}, as their recordings are test data: {_files(in_test)}")
    if in_annotated:
        result.notices.append(
            f"{_left_out(in_annotated)}, as their recordings are annotated: {_files(in_annotated)}"
        )
    if without_a_box:
        places = some_of(f"{bout.file} at {bout.start_s:.0f} s" for bout in without_a_box)
        result.notices.append(
            f"confirmed, but learned as no call until you give it a box in the annotations: {places}"
        )
    return result


def _group_by_file(
    reviewed: ReviewedBouts, result: ReviewedAudio
) -> dict[tuple[Path, int | None], _ReviewedFile]:
    """By path and channel, in order. A recorder deletes clips by design, but a lost archive is a failure."""
    files: dict[tuple[Path, int | None], _ReviewedFile] = defaultdict(_ReviewedFile)
    without_clip = []
    without_recording = []
    for bouts in (reviewed.confirmed, reviewed.rejected):
        for bout in bouts:
            is_on_a_card = bout.recording is None
            if bout.path is not None and has_audio(bout):
                # A clip holds only what the model heard.
                file = files[bout.path, None if is_on_a_card else bout.channel]
                same_verdict = file.confirmed if bouts is reviewed.confirmed else file.rejected
                same_verdict.append(bout)
            elif is_on_a_card:
                without_clip.append(bout)
            else:
                without_recording.append(bout)
    if without_clip:
        result.notices.append(f"{_left_out(without_clip)}, as their clips were deleted or never kept")
    if without_recording:
        paths = some_of(dict.fromkeys(bout.path for bout in without_recording), 3)
        result.failures.append(
            f"{_left_out(without_recording)}, as their recordings are not there: {paths}; "
            "if the archive has moved, name it with --archive"
        )
    return dict(sorted(files.items(), key=lambda item: (item[0][0], item[0][1] or 0)))


def _open(path: Path, channel: int | None, bout: StudyBout) -> AnnotatedAudio:
    read_bout_audio(bout, context_s=0, max_s=0)  # Refuses another recording under the same name.
    place = bout.place
    name = Path(place.data_folder.resolve().name, place.subfolder, bout.file or "").as_posix()
    recording = Recording(name=name, audio=path, annotations=None, boxes=[], site=place.site)
    return open_recording(recording, [], channel)


def _is_in_a_test_folder(bout: StudyBout) -> bool:
    return any(split_called(folder) == TEST for folder in bout.place.subfolder.split("/"))


def _touches_a_call(bout: StudyBout, audio: AnnotatedAudio) -> bool:
    end_s = bout.start_s + bout.duration_s
    return any(call.start_s < end_s and call.end_s > bout.start_s for call in audio.calls)


def _parts_of(audio: AnnotatedAudio, file: _ReviewedFile) -> list[AnnotatedAudio]:
    """Where a confirmed and a rejected bout overlap, the overlap counts as a call."""
    length_s = int(audio.duration_s)
    confirmed = SpanSet.of_ranges(_seconds_touched(bout, length_s) for bout in file.confirmed)
    rejected = SpanSet.of_ranges(_seconds_filled(bout, length_s) for bout in file.rejected)
    parts = [_part(audio, seconds[:_LONGEST_CONFIRMED_S], has_call=True) for seconds in confirmed.ranges()]
    return parts + [_part(audio, seconds, has_call=False) for seconds in rejected.without(confirmed).ranges()]


def _seconds_touched(bout: StudyBout, length_s: int) -> range:
    start_s = math.floor(bout.start_s + _TOLERANCE_S)
    stop_s = math.ceil(bout.start_s + bout.duration_s - _TOLERANCE_S)
    return range(max(0, start_s), min(stop_s, length_s))


def _seconds_filled(bout: StudyBout, length_s: int) -> range:
    start_s = math.ceil(bout.start_s - _TOLERANCE_S)
    stop_s = math.floor(bout.start_s + bout.duration_s + _TOLERANCE_S)
    return range(max(0, start_s), min(stop_s, length_s))


def _part(audio: AnnotatedAudio, seconds: range, *, has_call: bool) -> AnnotatedAudio:
    assert audio.reviewed_label is not None
    box = Box(start_s=seconds.start, end_s=seconds.stop, labels=(audio.reviewed_label,), whole_clip=True)
    return replace(
        audio,
        recording=replace(audio.recording, boxes=[box]),
        calls=[box] if has_call else [],
        reviewed_seconds=seconds,
    )


def _left_out(bouts: Sequence[StudyBout]) -> str:
    return f"left out {counted(len(bouts), 'verdict')}"


def _files(bouts: Sequence[StudyBout]) -> str:
    return some_of(dict.fromkeys(bout.file for bout in bouts))
