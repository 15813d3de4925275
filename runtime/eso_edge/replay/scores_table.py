"""Write and read the table of `--scores`, which has a row for every window."""

import io
import math
from array import array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from eso_edge.audio.byte_checksums import byte_checksums
from eso_edge.console import some_of
from eso_edge.core.settings import Flags, Floats
from eso_edge.errors import EsoEdgeError
from eso_edge.files.guard import OutputGuard
from eso_edge.files.tables import Row, read_table, table_writer
from eso_edge.formats.rows import channel_name, plain_seconds
from eso_edge.replay.headers import MAX_RECORDING_S
from eso_edge.replay.results import RecordingResult
from eso_edge.replay.saved_details import SavedDetails, details_text, parse_details
from eso_edge.replay.score_runs import EditedTableError, ScoreRun, read_score_runs

_COLUMNS = ("file", "start_s", "probability", "channel", "model", "dead", "details")
_REQUIRED_COLUMNS = {"file": (), "start_s": (), "probability": ()}
_OPTIONAL_COLUMNS = {"channel": (), "model": (), "dead": (), "details": ()}
# A spreadsheet may round the fraction in `start_s`.
_START_TOLERANCE_S = 0.01
_WINDOWS_PER_WRITE = 1024


class ScoresWriter:
    """Writes the table. Call `add` for every file, since a series is complete only with its last."""

    def __init__(self, file: TextIO, network_ids: Sequence[str], guard: OutputGuard) -> None:
        table_writer(file, _COLUMNS)
        self._file = file
        self._network_ids = network_ids
        self._guard = guard
        self._series = 1
        # A file with windows, and then those without any that follow it in its series.
        self._waiting: list[RecordingResult] = []

    def add(self, result: RecordingResult) -> None:
        if any(len(probabilities) for probabilities in result.scored.probabilities):
            self._write_waiting()
            self._waiting.append(result)
        elif self._waiting and not result.header.error:
            self._waiting.append(result)
        if result.header.ends_series:
            self._write_waiting()
            self._series += 1

    def _write_waiting(self) -> None:
        if not self._waiting:
            return
        first, *without_windows = self._waiting
        self._waiting = []
        details = [self._details(first)]
        details += [self._details(result, name=result.header.name) for result in without_windows]
        for index in range(len(self._network_ids)):
            self._write_windows(first, index, details_text(details))

    def _write_windows(self, result: RecordingResult, model_index: int, details: str) -> None:
        """Only the name can need quotes, so the rows are put together here, which is far quicker."""
        header = result.header
        name = _as_cell(header.name)
        channel_and_model = f"{channel_name(header.channel)},{self._network_ids[model_index]}"
        probabilities = result.scored.probabilities[model_index]
        dead = result.scored.dead[model_index]
        # Empty, or the fraction of a second at which this file's windows start, such as `.25`.
        first_start_s = plain_seconds(header.seconds_into_file(header.first_window_s))
        fraction = f"{first_start_s:.6f}".rstrip("0").rstrip(".").removeprefix("0")
        for done in range(0, len(probabilities), _WINDOWS_PER_WRITE):
            part = slice(done, done + _WINDOWS_PER_WRITE)
            windows = zip(probabilities[part].tolist(), dead[part].tolist(), strict=True)
            # Nine digits bring a float32 back exactly, so no decision changes.
            rows = [
                f"{name},{second}{fraction},{probability:.9g},{channel_and_model},{is_dead:d},{details}\n"
                for second, (probability, is_dead) in enumerate(windows, done)
                if not math.isnan(probability)
            ]
            self._file.write("".join(rows))

    def _details(self, result: RecordingResult, name: str = "") -> SavedDetails:
        header = result.header
        return SavedDetails(
            name=name,
            rate_hz=header.rate_hz,
            frames=result.scored.frames,
            start_time=header.origin.start_time,
            recorder=header.origin.recorder,
            dead_s=result.scored.dead_s,
            damage=result.scored.damage.removeprefix(f"{header.name}: "),
            series=self._series,
            offset_frames=header.offset_frames,
            fingerprint=self._guard.about(header.name, header.fingerprint).fingerprint,
            run_fingerprint=self._guard.fingerprint,
            checksum=header.checksum,
            byte_checksum=header.saved_checksum or min(byte_checksums(header.name), default=""),
            stated_time=header.origin.stated_time,
        )


def _as_cell(text: str) -> str:
    """Text as a table's writer would put it into a row."""
    lines = io.StringIO()
    table_writer(lines, ["heading"])([text])
    return lines.getvalue().removeprefix("heading\n").removesuffix("\n")


@dataclass
class SavedFile:
    """What the table holds of one file."""

    channel: int | None
    has_channel: bool
    details: SavedDetails | None
    """None in the tables of the first release, and where the column was deleted."""
    first_start_s: float
    """Where its first window starts. Less than a second, and 0 unless it continues another file."""
    probabilities: "list[array[float]]"
    """For each model. NaN for a window that has no row."""
    dead: list[bytearray]

    def probability_arrays(self) -> list[Floats]:
        return [np.frombuffer(part, np.float32) for part in self.probabilities]

    def dead_arrays(self) -> list[Flags]:
        return [np.frombuffer(part, np.bool_) for part in self.dead]

    def fill_up(self, model_index: int, windows: int) -> None:
        """Add windows without a score, until the model has this many."""
        missing = windows - len(self.probabilities[model_index])
        if missing > 0:
            self.probabilities[model_index] += array("f", [math.nan]) * missing
            self.dead[model_index] += bytes(missing)


def read_scores(path: Path, network_ids: Sequence[str]) -> dict[str, SavedFile]:
    """The files in the order of their first rows. Rows may have been sorted, and some may be missing."""
    # A pipe could not be read a second time.
    if path.is_file():
        with suppress(EditedTableError, EsoEdgeError):
            table = _SavedTable(path, network_ids)
            for run in read_score_runs(path, _COLUMNS):
                if place := table.file_and_model(run.row):
                    _store_run(run, *place)
            return table.files()
    table = _SavedTable(path, network_ids)
    for row in read_table(path, _REQUIRED_COLUMNS, _OPTIONAL_COLUMNS):
        if place := table.file_and_model(row):
            _store_window(row, *place)
    return table.files()


class _SavedTable:
    """The files that a table has named so far."""

    def __init__(self, path: Path, network_ids: Sequence[str]) -> None:
        self._path = path
        self._network_ids = network_ids
        self._model_indices = {network_id: index for index, network_id in enumerate(network_ids)}
        self._files: dict[str, SavedFile] = {}
        self._models_seen: set[str] = set()

    def file_and_model(self, row: Row) -> tuple[SavedFile, int] | None:
        """The row's file and the index of its model. None for a model that was not asked for."""
        if "model" not in row.cells and len(self._network_ids) > 1:
            raise row.error("has no model column, so give just the one model that made it")
        model = row.cells.get("model", self._network_ids[0]).casefold()
        self._models_seen.add(model)
        if model not in self._model_indices:
            return None
        name = row.cells["file"]
        if name not in self._files:
            self._files.update(_files_of(row, len(self._network_ids)))
        return self._files[name], self._model_indices[model]

    def files(self) -> dict[str, SavedFile]:
        seen = sorted(self._models_seen)
        missing = [model for model in self._network_ids if model not in seen]
        if seen and missing:
            raise EsoEdgeError(f"{self._path}: has scores of {some_of(seen)}, not of {some_of(missing)}")
        return self._files


def _files_of(row: Row, models: int) -> dict[str, SavedFile]:
    """The row's file, and any without windows that follow it."""
    all_details: Sequence[SavedDetails | None] = [None]
    if text := row.cells.get("details"):
        try:
            all_details = parse_details(text)
        except ValueError:
            raise row.error("the details are not as eso-edge wrote them") from None
    channel_text = row.cells.get("channel", "")
    channel = None
    if channel_text and channel_text.casefold() != channel_name(None):
        channel = int(row.number("channel"))
    files = {}
    for details in all_details:
        name = details.name if details and details.name else row.cells["file"]
        files[name] = SavedFile(
            channel=channel,
            has_channel=bool(channel_text),
            details=details,
            first_start_s=-details.offset_frames % details.rate_hz / details.rate_hz if details else 0.0,
            probabilities=[array("f") for _ in range(models)],
            dead=[bytearray() for _ in range(models)],
        )
    return files


def _store_run(run: ScoreRun, file: SavedFile, model_index: int) -> None:
    """Takes only what `_store_window` would take, and only in rising order."""
    seconds = run.start_s - file.first_start_s
    index = round(seconds)
    count = len(run.probabilities)
    probabilities = file.probabilities[model_index]
    is_in_order = len(probabilities) <= index <= MAX_RECORDING_S - count + 1
    if abs(seconds - index) > _START_TOLERANCE_S or not is_in_order:
        raise EditedTableError
    file.fill_up(model_index, index)
    probabilities.frombytes(run.probabilities.astype(np.float32).tobytes())
    if _may_be_dead(run.row):
        file.dead[model_index] += (run.probabilities == 0).tobytes()
    else:
        file.dead[model_index] += bytes(count)


def _may_be_dead(row: Row) -> bool:
    """Without the column, a dead window still shows: nothing else scores exactly 0."""
    return "dead" not in row.cells or row.number("dead") != 0


def _store_window(row: Row, file: SavedFile, model_index: int) -> None:
    seconds = row.number("start_s") - file.first_start_s
    index = round(seconds)
    if abs(seconds - index) > _START_TOLERANCE_S or not 0 <= index <= MAX_RECORDING_S:
        if file.details is None and abs(seconds - index) > _START_TOLERANCE_S:
            raise row.error("start_s must be a whole number, unless the table has its details column")
        raise row.error(f"start_s must be the start of a window, from 0 to {MAX_RECORDING_S:,}")
    probability = row.number("probability")
    if not 0 <= probability <= 1:
        raise row.error("probability must be from 0 to 1")
    is_dead = probability == 0 and _may_be_dead(row)

    probabilities = file.probabilities[model_index]
    dead = file.dead[model_index]
    if index == len(probabilities):
        probabilities.append(probability)
        dead.append(is_dead)
        return
    file.fill_up(model_index, index + 1)
    if not math.isnan(probabilities[index]):
        raise row.error(f"the window at {row.cells['start_s']} s of {row.cells['file']} is listed twice")
    probabilities[index] = probability
    dead[index] = is_dead
