"""Give each recording its boxes.

A table with a file column is about the recordings that its rows name, whatever it is called. Any other
annotation file is about the recording that it is named for.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from pathlib import Path

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.files.cells import SEPARATORS, split_line
from eso_edge.files.tables import open_text, top_lines
from eso_edge.formats import SUFFIXES as BOUT_SUFFIXES
from eso_edge.names import folded
from eso_edge_datasets.annotations import Box, read_annotations
from eso_edge_datasets.annotations.reading import has_file_column
from eso_edge_datasets.layout import Layout, is_spreadsheet
from eso_edge_datasets.matching import (
    AudioIndex,
    Match,
    MatchChooser,
    match_annotation_file,
    match_name,
    parse_name,
    with_sites_as_folders,
    without_other_sites,
)
from eso_edge_datasets.options import DatasetOptions
from eso_edge_datasets.recordings import duration_s

_SAVE_AS_CSV = "to use one as annotations, save it as CSV UTF-8"

# Programs differ a little over the length of a compressed recording.
_LENGTH_TOLERANCE_S = 0.5

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_TIME = re.compile(r"[\d:.,]*\d")
# Headings of tables that have a row for a whole recording: our own results, and lists of deployments.
_NOT_OF_BOXES = re.compile(r"\b(bundle|model|lat|latitude|sample[ _]?rate)\b", re.IGNORECASE)


@dataclass
class RecordingAnnotations:
    """What one annotation file says of one recording."""

    path: Path
    boxes: list[Box] = field(default_factory=list)

    @property
    def is_detector_output(self) -> bool:
        name = self.path.name.casefold()
        is_named_so = name.endswith(tuple(BOUT_SUFFIXES.values())) or ".birdnet." in name
        return is_named_so or any(box.confidence is not None for box in self.boxes)


@dataclass(frozen=True, kw_only=True)
class _AnnotationFile:
    """A file, with the recordings that it may be about."""

    path: Path
    named_for: Match
    boxes: list[Box]
    """Read at once only if the rows name their recordings. Otherwise empty."""
    named_in_rows: dict[str, Match]


class Pairing:
    """Pairs one dataset's annotation files with the `wanted` recordings, and collects notices on the way.

    A recording that is `off_limits` is not opened, and neither is a file named for it.
    """

    def __init__(
        self,
        layout: Layout,
        index: AudioIndex,
        labels: Collection[str],
        options: DatasetOptions,
        *,
        wanted: Collection[Path],
        off_limits: Collection[Path],
    ) -> None:
        self.notices: list[str] = []
        self.unused: list[Path] = []
        """The files that are about no recording here, as far as their names and headers tell."""
        self._layout = layout
        self._index = index
        self._labels = labels
        self._options = options
        self._wanted = set(wanted)
        self._off_limits = set(off_limits)
        self._found: dict[Path, list[RecordingAnnotations]] = defaultdict(list)

    def pair(self, paths: Iterable[Path]) -> dict[Path, RecordingAnnotations]:
        """The annotations of each wanted recording that has any."""
        files = [file for path in paths if (file := self._look_at(path))]
        matches = (match for file in files for match in file.named_in_rows.values() or [file.named_for])
        chooser = MatchChooser(self._index, matches, self._options.match_by_name)

        spreadsheets = [file for file in files if is_spreadsheet(file.path)]
        tables_by_first_recording = {}
        for file in files:
            if is_spreadsheet(file.path):
                continue
            if file.named_in_rows:
                names_any_here = self._share_out(file, chooser)
                if names_any_here and file.named_for.is_firm and len(file.named_for.candidates) == 1:
                    tables_by_first_recording[file.named_for.candidates[0]] = file.path
            elif (audio := chooser.recording(file.named_for, file.path, "its recording")) is None:
                self.unused.append(file.path)
            elif audio in self._wanted:
                self._found[audio].append(RecordingAnnotations(file.path, self._read(file.path)))

        chosen = {
            audio: _choose(audio, found) for audio, found in self._found.items() if audio in self._wanted
        }
        # Raven names a table after the first recording in it, also if that one has no calls.
        for audio, table in tables_by_first_recording.items():
            if audio in self._wanted:
                chosen.setdefault(audio, RecordingAnnotations(table))
        self._report_spreadsheets(spreadsheets, chosen)
        self._report(chooser.loosely_matched)
        return chosen

    def _look_at(self, path: Path) -> _AnnotationFile | None:
        folders = path.relative_to(self._layout.annotation_folder).parts[:-1]
        named_for = match_annotation_file(path, folders, self._index)
        if named_for.candidates and self._off_limits.issuperset(named_for.candidates):
            return None
        boxes = []
        if not is_spreadsheet(path) and has_file_column(path):
            boxes = with_sites_as_folders(self._read(path), self._index)
        names = dict.fromkeys(name for box in boxes for name in (box.file, box.end_file) if name)
        if names and (nameless := next((box for box in boxes if not box.file), None)):
            raise EsoEdgeError(
                f"{path}: some rows name their recording and some do not, such as the one that starts at "
                f"{nameless.start_s:g} s; fill in every row, and delete any row of totals"
            )
        return _AnnotationFile(
            path=path,
            named_for=named_for,
            boxes=boxes,
            named_in_rows={name: match_name(name, folders, named_for, self._index) for name in names},
        )

    def _read(self, path: Path) -> list[Box]:
        return read_annotations(
            path, self._options.label_column, labels=self._labels, needs_labels=not self._options.any_label
        )

    def _share_out(self, table: _AnnotationFile, chooser: MatchChooser) -> bool:
        """Give each row to the recording that it names. False if none of them is here."""
        recording_by_name = {
            name: audio
            for name, match in table.named_in_rows.items()
            if (audio := chooser.recording(match, table.path, name))
        }
        recording_by_name = without_other_sites(table.path, recording_by_name)
        self._report_absent(
            table.path, [name for name in table.named_in_rows if name not in recording_by_name]
        )

        shares = {audio: RecordingAnnotations(table.path) for audio in recording_by_name.values()}
        for box in table.boxes:
            first = recording_by_name.get(box.file)
            second = recording_by_name.get(box.end_file)
            first_part = box
            if box.end_file:
                first_part, continuation = _divide_call(
                    box, table.path, self._unless_off_limits(first), self._unless_off_limits(second)
                )
                if second:
                    shares[second].boxes.append(continuation)
            if first:
                shares[first].boxes.append(first_part)
        for audio, share in shares.items():
            self._found[audio].append(share)
        return bool(shares)

    def _unless_off_limits(self, audio: Path | None) -> Path | None:
        return None if audio in self._off_limits else audio

    def _report_absent(self, table: Path, names: list[str]) -> None:
        for name in names:
            if "\N{REPLACEMENT CHARACTER}" in name:
                raise EsoEdgeError(
                    f"{table}: the name {name} is not UTF-8 text; save the table again as UTF-8"
                )
        if names:
            self.notices.append(f"{table}: names recordings that are not here: {some_of(names)}")

    def _report_spreadsheets(self, spreadsheets: list[_AnnotationFile], annotated: Collection[Path]) -> None:
        for file in spreadsheets:
            for audio in file.named_for.candidates:
                if audio in self._wanted and audio not in annotated:
                    raise EsoEdgeError(f"{file.path}: spreadsheets are not read; {_SAVE_AS_CSV}")
        if spreadsheets:
            names = self._names_of(file.path for file in spreadsheets)
            self.notices.append(f"spreadsheets are not read ({_SAVE_AS_CSV}): {names}")

    def _report(self, loosely_matched: Collection[Path]) -> None:
        if self.unused:
            self.notices.append(
                "not used as annotations, since they are named for no recording at their site and have no "
                f"rows with a file and a start time: {self._names_of(self.unused)}"
            )
        if loosely_matched:
            self.notices.append(
                "matched with recordings by name alone, since the folders differ: "
                f"{self._names_of(sorted(loosely_matched))}"
            )

    def _names_of(self, paths: Iterable[Path]) -> str:
        return some_of(path.relative_to(self._layout.folder).as_posix() for path in paths)


def _choose(audio: Path, found: list[RecordingAnnotations]) -> RecordingAnnotations:
    """A detector may have left its output beside the annotations. That must not be taken for the truth."""
    by_people = [annotations for annotations in found if not annotations.is_detector_output]
    candidates = by_people or found
    if len(candidates) > 1:
        raise EsoEdgeError(
            f"{audio}: has annotations in {some_of(annotations.path.name for annotations in candidates)}; "
            f"choose with --annotations, such as --annotations '*{candidates[0].path.suffix}'"
        )
    return candidates[0]


def _divide_call(box: Box, table: Path, first: Path | None, second: Path | None) -> tuple[Box, Box]:
    """The two parts of a call that runs from one recording into the next, as a Raven selection can.

    `first` and `second` are those recordings, or None for one that is absent or may not be opened.
    """
    first_length_s = duration_s(first) if first else None
    second_length_s = duration_s(second) if second else None
    if box.end_in_end_file_s is not None:
        rest_s = box.end_in_end_file_s
    elif first_length_s is not None:
        rest_s = max(0.0, box.end_s - first_length_s)
    else:
        # Where the first recording ends is unknown, so all of the call may lie in the second.
        rest_s = box.end_s - box.start_s
        second_length_s = None
    cut_s = max(box.start_s, box.end_s - rest_s)

    if _runs_past(cut_s, first_length_s) or _runs_past(rest_s, second_length_s):
        raise EsoEdgeError(
            f"{table}: the selection at {box.start_s:g} s in {box.file} runs through more than two "
            "recordings; divide it"
        )
    call_id = f"{table}: {box.file} from {box.start_s} s to {box.end_s} s"
    first_part = replace(box, end_s=cut_s, call_id=call_id)
    second_part = replace(box, start_s=0.0, end_s=rest_s, call_id=call_id, continued=True)
    return first_part, second_part


def _runs_past(end_s: float, length_s: float | None) -> bool:
    return length_s is not None and end_s > length_s + _LENGTH_TOLERANCE_S


def refuse_unread_tables(unused: Iterable[Path], unannotated: Collection[Path]) -> None:
    """Refuse a table that seems to hold the boxes of some recordings, but under headings that we do not know.

    Passing over it would leave those recordings out, or take them to hold no calls. `unused` are the files
    that gave no boxes, and `unannotated` the recordings that got none.
    """
    stems = {folded(audio.stem) for audio in unannotated}
    if not stems:
        return
    for path in unused:
        if path.suffix.lower() in _TABLE_SUFFIXES:
            _refuse_rows_about(stems, path)


def _refuse_rows_about(stems: Collection[str], path: Path) -> None:
    @cache
    def names_one(cell: str) -> bool:
        return parse_name(cell).stem in stems

    with open_text(path, keep_bad_bytes=True) as file:
        top = top_lines(file)
        if top and _NOT_OF_BOXES.search(top[0]):
            return
        for line_number, line in enumerate(chain(top, file), 1):
            for separator in SEPARATORS:
                cells = [cell.strip() for cell in split_line(line, separator)]
                words = [cell for cell in cells if not _TIME.fullmatch(cell)]
                has_start_and_end = len(cells) - len(words) >= 2
                if has_start_and_end and (name := next(filter(names_one, words), None)):
                    raise EsoEdgeError(
                        f"{path}, line {line_number}: seems to annotate {name}, but no header above it has "
                        "the columns file and start_s; call the columns file, start_s and end_s, with times "
                        "in seconds, or move the table out of the dataset if it holds no annotations"
                    )
