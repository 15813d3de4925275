"""A whole import: read the tables, pair them with the recordings, and write each recording's bouts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from eso_edge.board.cores import usable_cores
from eso_edge.console import counted, progress, say, some_of
from eso_edge.core.bouts import Bout
from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge.replay.data_folder import DataFolderOptions, open_archive, seen_recording
from eso_edge.replay.find import Inputs, find_inputs
from eso_edge.replay.plan import link_series
from eso_edge.spans import SECOND_MS, SpanSet, spans_of, to_ms
from eso_edge.store.archive.writer import Findings
from eso_edge.store.imported import ImportedDetector
from eso_edge.store.records import StoredModel
from eso_edge_datasets.annotations.detections import DetectorTable
from eso_edge_datasets.importing.listening import Listened, listen_to
from eso_edge_datasets.importing.rows import KeptRow, Mention, TableRows, find_tables
from eso_edge_datasets.importing.species import Species
from eso_edge_datasets.importing.writer import ImportedRecording, ImportWriter
from eso_edge_datasets.layout import Layout

# Tables round their times, so rows that touch may seem this far apart.
_TOUCHING_S = 0.01
_MAX_NAMED_ROWS = 20


@dataclass(frozen=True, kw_only=True)
class ImportRequest:
    """The options of `eso-edge import`."""

    tables: Sequence[Path]
    recordings: Path
    data_folder: DataFolderOptions
    detector: str | None
    min_score: float
    species: Sequence[str]
    label_column: str | None
    score_column: str | None
    match_by_name: bool
    jobs: int | None


def import_tables(request: ImportRequest) -> bool:
    """Whether every row was placed, and every recording read. A faulty table stops it before it writes."""
    if not request.recordings.is_dir():
        raise UsageError(f"{request.recordings}: no such folder")
    tables = find_tables(request.tables, request.label_column, request.score_column)
    detector = ImportedDetector(
        request.detector or _detector_of(tables), request.min_score, bool(request.species)
    )
    species = Species(request.species)
    with closing(TableRows(species, request.min_score)) as rows:
        rows.read(tables)
        _check_species(species, request)
        options = request.data_folder
        inputs = find_inputs(options.paths, options.clock, leave_out=None, needs_checksums=True)
        rows.pair(_layout_of(request.recordings, inputs), request.tables, request.match_by_name)
        _check_pairing(rows, inputs, request.recordings)
        run = _Import(request, detector, rows)
        run.write(inputs, _analysed(rows, inputs), species.labels())
    return run.report()


def _detector_of(tables: Sequence[DetectorTable]) -> str:
    """A survey's methods name it, so it is never guessed."""
    names = {table.detector for table in tables}
    if len(names) == 1 and (name := names.pop()):
        return name
    unknown = next((table for table in tables if table.detector is None), tables[0])
    raise UsageError(f"{unknown.path}: name the program that wrote the tables, as in --detector 'Perch 2'")


def _check_species(species: Species, request: ImportRequest) -> None:
    if not species.is_any_met:
        raise EsoEdgeError(
            f"{some_of(request.tables)}: no row has the species {some_of(request.species)}; "
            "spell it as the tables do"
        )
    if not species.labels():
        raise EsoEdgeError(f"{some_of(request.tables)}: has no rows")
    if absent := species.without_rows:
        say(f"no row has these species, so they count as listened for and never found: {some_of(absent, 10)}")


def _layout_of(folder: Path, inputs: Inputs) -> Layout:
    audio_files = [Path(name) for name in inputs.names]
    return Layout(
        folder=folder, audio_folder=folder, annotation_folder=folder, audio_files=audio_files, list_files=[]
    )


def _check_pairing(rows: TableRows, inputs: Inputs, folder: Path) -> None:
    if not any(mention.recording for mention in rows.mentions):
        names = (mention.name or mention.table.name for mention in rows.mentions)
        raise EsoEdgeError(
            f"{folder}: holds none of the recordings that the tables name: {some_of(names, 3)}"
        )


def _analysed(rows: TableRows, inputs: Inputs) -> set[Path]:
    """The recordings that the detector was run on. That is all of them, unless the tables show otherwise."""
    recordings = {Path(name) for name in inputs.names}
    if rows.is_one_table_a_recording():
        with_table = set(filter(rows.mentions_recording, recordings))
        if without := sorted(recordings - with_table):
            say(
                f"passed over {counted(len(without), 'recording')} without a table, as not analysed, "
                f"since even a silent recording has a table here: {some_of(without)}"
            )
        return with_table
    mentioned = {audio.parent for audio in recordings if rows.mentions_recording(audio)}
    if others := sorted({audio.parent for audio in recordings} - mentioned):
        say(
            f"no table is about any recording in {some_of(others)}; those without earlier results count as "
            "analysed and silent, so keep out of --recordings what the detector was not run on"
        )
    return recordings


def _joined(rows: Iterable[KeptRow], recording_s: float) -> Iterator[Bout]:
    """One bout for each run of rows that touch or overlap. They come by their starts."""
    runs: list[list[KeptRow]] = []
    ends_s: list[float] = []
    for row in rows:
        if runs and row.start_s <= ends_s[-1] + _TOUCHING_S:
            runs[-1].append(row)
            ends_s[-1] = max(ends_s[-1], row.end_s)
        else:
            runs.append([row])
            ends_s.append(row.end_s)
    for run, end_s in zip(runs, ends_s, strict=True):
        best = max(run, key=lambda row: row.score)
        yield Bout(
            start_s=run[0].start_s,
            end_s=min(end_s, recording_s),
            windows=len(run),
            max_probability=best.score,
            mean_probability=sum(row.score for row in run) / len(run),
            peak_s=(best.start_s + min(best.end_s, recording_s)) / 2 - run[0].start_s,
        )


class _Import:
    """Writes the recordings, and keeps count of what it leaves out."""

    def __init__(self, request: ImportRequest, detector: ImportedDetector, rows: TableRows) -> None:
        self._request = request
        self._detector = detector
        self._rows = rows
        self._totals: Counter[str] = Counter()
        self._failures = 0
        self._unplaced: list[str] = []
        for mention in rows.mentions:
            if mention.rows and mention.recording is None:
                cause = f"{mention.name or 'its recording'} is not among the recordings"
                self._leave_out(mention, mention.first_line, mention.rows, cause)

    def write(self, inputs: Inputs, analysed: set[Path], labels: Sequence[str]) -> None:
        options = self._request.data_folder
        for skipped in inputs.skipped:
            self._fail(skipped.header.error)
        # Decoders and numpy let other threads run.
        threads = ThreadPoolExecutor(self._request.jobs or usable_cores())
        archive = open_archive(
            options,
            [],
            inputs.checksums,
            self._fail,
            lambda connection, catalogue, _separate: ImportWriter(
                connection, catalogue, self._detector, labels
            ),
        )
        headers = (header for header in inputs.headers(None) if Path(header.name) in analysed)
        try:
            with archive as add, progress(len(analysed), " files", "listening") as advance:
                for listened in threads.map(listen_to, link_series(headers)):
                    if listened.error or listened.damage:
                        self._fail(listened.error or listened.damage)
                    if not listened.error:
                        add(self._imported(listened))
                    advance(1)
        finally:
            threads.shutdown(cancel_futures=True)
        self._totals["label"] = len(labels)

    def report(self) -> bool:
        totals = self._totals
        for line in self._unplaced[:_MAX_NAMED_ROWS]:
            say(f"eso-edge: {line}")
        if totals["unplaced"]:
            more = len(self._unplaced) - _MAX_NAMED_ROWS
            rest = f", also in {counted(more, 'further place')}" if more > 0 else ""
            say(f"eso-edge: could not place {counted(totals['unplaced'], 'row')}{rest}")
        if totals["dead"]:
            say(f"left out {counted(totals['dead'], 'row')} in dead audio, which is no effort either")
        rows = f"{totals['row']:,} of {counted(self._rows.rows_read, 'row')}"
        say(
            f"imported {rows} from {self._detector.name}, "
            f"as {counted(totals['bout'], 'bout')} of {counted(totals['label'], 'label')} "
            f"in {counted(totals['recording'], 'recording')}"
        )
        return not self._failures and not self._unplaced

    def _imported(self, listened: Listened) -> ImportedRecording:
        header = listened.header
        spans = listened.spans()
        findings = []
        for label, rows in groupby(self._rows_within(listened), key=lambda row: row.label):
            bouts = list(_joined(rows, listened.duration_s))
            findings.append(Findings(StoredModel(self._detector.model_id, label, "null"), bouts, spans))
            self._totals["bout"] += len(bouts)
        self._totals["recording"] += 1
        return ImportedRecording(
            seen_recording(header, listened.frames, self._request.data_folder.clock),
            header.channel,
            findings,
            continues=header.offset_frames > 0,
            is_continued=not header.ends_series,
            spans=spans,
            is_mentioned=self._rows.mentions_recording(Path(header.name)),
        )

    def _rows_within(self, listened: Listened) -> list[KeptRow]:
        """Its rows, less those that start after its end and those that are mostly dead audio."""
        rows = self._rows.of(Path(listened.header.name))
        if late := [row for row in rows if row.start_s >= listened.duration_s]:
            cause = f"{listened.header.name} ends at {listened.duration_s:g} s, before {late[0].start_s:g} s"
            self._leave_out(self._rows.mentions[late[0].mention], late[0].line, len(late), cause)
            rows = [row for row in rows if row.start_s < listened.duration_s]
        if rows and not listened.dead.is_empty:
            dead = SpanSet(listened.dead.starts * SECOND_MS, listened.dead.ends * SECOND_MS)
            spans_ms = to_ms(np.minimum(spans_of(rows), listened.duration_s))
            is_dead = 2 * np.diff(dead.length_before(spans_ms))[:, 0] > np.diff(spans_ms)[:, 0]
            self._totals["dead"] += int(is_dead.sum())
            rows = [row for row, is_left_out in zip(rows, is_dead, strict=True) if not is_left_out]
        self._totals["row"] += len(rows)
        return rows

    def _leave_out(self, mention: Mention, line: int, rows: int, cause: str) -> None:
        self._totals["unplaced"] += rows
        self._unplaced.append(f"{mention.table}, line {line}: {cause} ({counted(rows, 'row')})")

    def _fail(self, message: str) -> None:
        self._failures += 1
        say(f"eso-edge: {message}")
