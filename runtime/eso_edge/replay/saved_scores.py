"""The table of `--scores`, which has a row for every window, and its reading for `--from-scores`.

Its `details` column has what a later run needs to know of a file without its audio. The cell is a URL's
query, such as `rate=48000&frames=2880000&start=2023-01-01T06:00:00`. In that form it survives a
spreadsheet, which would round numbers and rewrite dates in columns of their own. A file in which no window
starts has no row, so its details follow those of the file before it, after a `|`. The tables of release
0.1.0 have no details.

With a streaming model there are two more columns: `label`, and `steps`, from which a later run finds the
calls. That cell has the steps of the row's second, and in a file's last row all that remain. It holds an `x`
and their float32 bytes in hexadecimal, which is exact, quick to write, and no number to a spreadsheet.
"""

import json
import math
import re
import sqlite3
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain, groupby, islice, pairwise, repeat
from operator import itemgetter
from pathlib import Path
from typing import TextIO
from urllib.parse import parse_qsl, urlencode

import numpy as np

from eso_edge.audio.identity import file_checksum
from eso_edge.audio.joined import AudioFormat
from eso_edge.audio.origin import ClockOptions, Origin, RecorderClocks, with_users_zone
from eso_edge.blake2 import blake2b
from eso_edge.bundle.manifest import Manifest
from eso_edge.console import say, some_of
from eso_edge.core.settings import MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ, Flags, Floats
from eso_edge.core.windows import ScoredWindows
from eso_edge.errors import EsoEdgeError
from eso_edge.files.cells import DoubtfulQuoteError, split_rows
from eso_edge.files.tables import (
    Row,
    TableHeader,
    csv_cell,
    find_header,
    has_bad_bytes,
    open_text,
    table_writer,
    top_lines,
    unescape,
)
from eso_edge.formats.rows import channel_name, plain_seconds
from eso_edge.replay.bouts import RecordingResult
from eso_edge.replay.find import IDENTITY, Inputs, is_file
from eso_edge.replay.recording import (
    MAX_RECORDING_S,
    RecordingHeader,
    ScoredRecording,
    read_header,
    unreadable_header,
)
from eso_edge.times import parse_datetime

_COLUMNS = ("file", "start_s", "probability", "channel", "model", "dead", "details")
_REQUIRED_COLUMNS = {"file": (), "start_s": (), "probability": ()}
_OPTIONAL_COLUMNS = {"channel": (), "model": (), "dead": (), "details": (), "steps": ()}
_STREAMING_COLUMNS = ("label", "steps")
# A spreadsheet may round the fraction in `start_s`.
_START_TOLERANCE_S = 0.01
_WINDOWS_PER_WRITE = 1024
_ROWS_PER_BLOCK = 20_000
_MAX_FRAMES = 2**62
_CHECKSUM = re.compile("[0-9a-f]{0,24}")
# Names are bytes, since that of a file need not be valid text.
_SCHEMA = """
    CREATE TABLE files (
        name BLOB UNIQUE, channel INTEGER, details TEXT, series TEXT, offset_frames INTEGER, frames INTEGER,
        rate_hz INTEGER, checksum TEXT);
    -- `numbers` has three doubles for each row of the table: its line, start_s and probability.
    CREATE TABLE windows (name BLOB, model INTEGER, may_be_dead INTEGER, numbers BLOB, steps TEXT);
    CREATE TABLE wanted (name BLOB, checksum TEXT);
"""
_WANTED_BY_SERIES = """
    SELECT min(wanted.rowid) OVER (PARTITION BY coalesce(series, wanted.rowid)) AS series_number,
        name, wanted.checksum, files.rowid IS NOT NULL AS is_listed, channel, details,
        offset_frames + frames AS end_frames
    FROM wanted LEFT JOIN files USING (name) ORDER BY series_number, offset_frames, wanted.rowid"""
_MEAN_OF_CHANNELS = 0


class ScoresWriter:
    """Writes the table. Call `add` for every file, since a series is complete only with its last."""

    def __init__(self, file: TextIO, manifests: Sequence[Manifest]) -> None:
        self._has_steps = any(manifest.features.steps for manifest in manifests)
        table_writer(file, _COLUMNS + _STREAMING_COLUMNS if self._has_steps else _COLUMNS)
        self._file = file
        self._manifests = manifests
        self._series = ""
        # A file with windows, and then those without any that follow it in its series.
        self._waiting: list[ScoredRecording] = []

    def add(self, result: RecordingResult) -> None:
        scored = result.scored
        header = scored.header
        if not self._series and not header.ends_series:
            # Named after its first file, so that the series of two tables stay apart if those are joined.
            self._series = blake2b(_as_bytes(header.name + header.checksum), digest_size=8).hexdigest()
        if any(len(probabilities) for probabilities in scored.probabilities):
            self._write_waiting()
            self._waiting.append(scored)
        elif self._waiting and not header.error:
            self._waiting.append(scored)
        if header.ends_series:
            self._write_waiting()
            self._series = ""

    def _write_waiting(self) -> None:
        if not self._waiting:
            return
        first, *without_windows = self._waiting
        self._waiting = []
        details = [details_text(first, self._series)]
        details += [details_text(scored, self._series, with_name=True) for scored in without_windows]
        for index in range(len(self._manifests)):
            self._write_windows(first, index, "|".join(details))

    def _write_windows(self, scored: ScoredRecording, model_index: int, details: str) -> None:
        """Only the name and the label can need quotes, so the rows are joined here, which is far quicker."""
        header = scored.header
        name = csv_cell(header.name)
        manifest = self._manifests[model_index]
        channel_and_model = f"{channel_name(header.channel)},{manifest.network_id}"
        if self._has_steps:
            details += f",{csv_cell(manifest.label)},"
        probabilities = scored.probabilities[model_index]
        dead = scored.dead[model_index]
        # Empty, or the fraction of a second at which this file's windows start, such as `.25`.
        first_start_s = plain_seconds(header.seconds_into_file(header.first_window_s))
        fraction = f"{first_start_s:.6f}".rstrip("0").rstrip(".").removeprefix("0")
        for done in range(0, len(probabilities), _WINDOWS_PER_WRITE):
            part = slice(done, done + _WINDOWS_PER_WRITE)
            steps = _steps_cells(scored, model_index, part, manifest.features.steps_per_s)
            windows = zip(probabilities[part].tolist(), dead[part].tolist(), steps, strict=False)
            # Nine digits bring a float32 back exactly, so no decision changes.
            rows = [
                f"{name},{second}{fraction},{probability:.9g},{channel_and_model},{is_dead:d},{details}{cell}\n"
                for second, (probability, is_dead, cell) in enumerate(windows, done)
                if not math.isnan(probability)
            ]
            self._file.write("".join(rows))


def _steps_cells(scored: ScoredRecording, model_index: int, rows: slice, steps_per_s: int) -> Iterable[str]:
    if not steps_per_s:
        return repeat("")
    steps = scored.steps[model_index].astype("<f4", copy=False)
    row_count = len(scored.probabilities[model_index])
    starts = [second * steps_per_s for second in range(row_count)[rows]]
    last_stop = len(steps) if rows.stop >= row_count else rows.stop * steps_per_s
    return [f"x{steps[start:stop].tobytes().hex()}" for start, stop in pairwise([*starts, last_stop])]


def details_text(scored: ScoredRecording, series: str, with_name: bool = False) -> str:
    header = scored.header
    origin = header.origin
    # With the clock's own offset, so that a later run can still correct its zone.
    start = origin.start_time.isoformat() if origin.start_time else ""
    stated = origin.stated_time.isoformat() if origin.stated_time else ""
    fields = {
        "file": header.name if with_name else "",
        "rate": header.rate_hz,
        "frames": scored.frames,
        "start": start,
        "stated": "" if stated == start else stated,
        "recorder": origin.recorder,
        "dead_s": "" if scored.dead_s is None else scored.dead_s,
        "damage": scored.damage.removeprefix(f"{header.name}: "),
        "series": series,
        "offset": header.offset_frames or "",
        "sum": header.checksum,
    }
    known = {key: value for key, value in fields.items() if value != ""}
    return urlencode(known, safe=":/", encoding="utf-8", errors="surrogateescape")


def _parse_details(text: str, name: str) -> tuple[ScoredRecording, str | None]:
    """The file without its scores, and its series. Raises `ValueError` or `KeyError` if they are not ours."""
    fields = dict(parse_qsl(text, encoding="utf-8", errors="surrogateescape"))
    name = fields.get("file", name)
    rate_hz = int(fields["rate"])
    frames = int(fields["frames"])
    offset_frames = int(fields.get("offset", 0))
    checksum = fields.get("sum", "")
    has_lengths = 0 <= frames < _MAX_FRAMES and 0 <= offset_frames < _MAX_FRAMES
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ or not has_lengths or not _CHECKSUM.fullmatch(checksum):
        raise ValueError(text)
    start_time = parse_datetime(fields.get("start", ""))
    stated_time = parse_datetime(fields["stated"]) if "stated" in fields else start_time
    header = RecordingHeader(
        name=name,
        origin=Origin(start_time, fields.get("recorder", ""), stated_time=stated_time),
        audio_format=AudioFormat(rate_hz, channels=1, bits=None),
        frames=frames,
        checksum=checksum,
        offset_frames=offset_frames,
    )
    scored = ScoredRecording(
        header=header,
        frames=frames,
        dead_s=int(fields["dead_s"]) if "dead_s" in fields else None,
        damage=f"{name}: {fields['damage']}" if "damage" in fields else "",
    )
    # Release 0.2.0 numbered the series within each run.
    series = f"{fields.get('run', '')} {fields['series']}" if "series" in fields else None
    return scored, series


@contextmanager
def open_saved_scores(
    path: Path, manifests: Sequence[Manifest], needs_steps: bool = False
) -> Iterator["SavedScores"]:
    """Read a table. Its rows may have been sorted, and some may be missing.

    A temporary database gathers them by file, so memory does not grow with the rows.
    """
    with closing(sqlite3.connect("")) as database:
        database.row_factory = sqlite3.Row
        needs_steps = needs_steps and any(manifest.features.steps for manifest in manifests)
        try:
            database.executescript(_SCHEMA)
            _TableReader(path, [manifest.network_id for manifest in manifests], database, needs_steps).read()
            database.execute("CREATE INDEX windows_by_file ON windows (name, model)")
            yield SavedScores(path, manifests, database)
        except sqlite3.OperationalError as error:
            raise EsoEdgeError(f"{path}: cannot be sorted in the temporary folder ({error})") from error


class _TableReader:
    """Copies a table's rows into the database, a block at a time."""

    def __init__(
        self, path: Path, network_ids: Sequence[str], database: sqlite3.Connection, needs_steps: bool
    ) -> None:
        self._path = path
        self._needs_steps = needs_steps
        self._network_ids = network_ids
        self._database = database
        self._models_seen: set[str] = set()

    def read(self) -> None:
        with open_text(self._path, keep_bad_bytes=True) as file:
            top = top_lines(file)
            header = find_header(self._path, top, _REQUIRED_COLUMNS, _OPTIONAL_COLUMNS)
            if self._needs_steps and "steps" not in header.places:
                raise EsoEdgeError(
                    f"{self._path}: has lost its steps column, from which calls are found; replay the audio"
                )
            rows = split_rows(chain(top[header.line - 1 :], file), header.separator, header.line)
            try:
                next(rows)  # The header.
                while first := next(rows, None):
                    self._read_block(header, chain([first], islice(rows, _ROWS_PER_BLOCK)))
            except DoubtfulQuoteError as error:
                raise EsoEdgeError(f"{self._path}, line {error.line}: {error}") from error
        seen = sorted(self._models_seen)
        missing = [model for model in self._network_ids if model not in seen]
        if seen and missing:
            raise EsoEdgeError(f"{self._path}: has scores of {some_of(seen)}, not of {some_of(missing)}")

    def _read_block(self, header: TableHeader, rows: Iterator[tuple[int, list[str]]]) -> None:
        """Rows of one kind differ only in their two numbers, so the rest is read once for each kind."""
        places = header.places
        kind_of = itemgetter(*[places[column] for column in ("file", "model", "dead") if column in places])
        start_place = places["start_s"]
        probability_place = places["probability"]
        width = len(header.headings)
        first_rows: dict[object, Row] = {}
        numbers_by_kind: dict[object, list[float]] = {}
        steps_by_kind: dict[object, list[str]] = defaultdict(list)
        for line, cells in rows:
            try:
                if len(cells) != width:
                    raise ValueError
                numbers = (line, float(cells[start_place]), float(cells[probability_place]))
            except ValueError:
                if not any(cells) or cells == header.headings:
                    continue
                cells += [""] * (width - len(cells))
                row = self._row(header, line, cells)
                numbers = (line, row.number("start_s"), row.number("probability"))
            kind = kind_of(cells)
            if kind not in numbers_by_kind:
                first_rows[kind] = self._row(header, line, cells)
                numbers_by_kind[kind] = []
            numbers_by_kind[kind] += numbers
            if self._needs_steps:
                steps_by_kind[kind].append(cells[places["steps"]])
        for kind, row in first_rows.items():
            self._store(row, numbers_by_kind[kind], steps_by_kind[kind])

    def _row(self, header: TableHeader, line: int, cells: list[str]) -> Row:
        row = Row(
            self._path, line, {column: unescape(cells[place]) for column, place in header.places.items()}
        )
        if any(cells[len(header.headings) :]):
            raise row.error(f"has more cells than the header; quote cells that hold {header.separator!r}")
        if has_bad_bytes("".join(row.cells.values())):
            raise row.error("is not UTF-8 text; save it again as UTF-8")
        return row

    def _store(self, row: Row, numbers: list[float], steps: list[str]) -> None:
        if "model" not in row.cells and len(self._network_ids) > 1:
            raise row.error("has no model column, so give just the one model that made it")
        model = row.cells.get("model", self._network_ids[0]).casefold()
        self._models_seen.add(model)
        if model not in self._network_ids:
            return
        name = _as_bytes(row.cells["file"])
        if not self._database.execute("SELECT 1 FROM files WHERE name = ?", [name]).fetchone():
            self._store_files(row)
        # Without the column, a dead window still shows: nothing else scores exactly 0.
        may_be_dead = row.cells.get("dead") in (None, "") or row.number("dead") != 0
        values = [name, self._network_ids.index(model), may_be_dead, array("d", numbers).tobytes()]
        self._database.execute("INSERT INTO windows VALUES (?, ?, ?, ?, ?)", [*values, json.dumps(steps)])

    def _store_files(self, row: Row) -> None:
        """The row's file, and any without windows that follow it."""
        name = row.cells["file"]
        channel = None
        if row.cells.get("channel", "").casefold() == channel_name(None):
            channel = _MEAN_OF_CHANNELS
        elif row.cells.get("channel"):
            channel = int(row.number("channel"))
            if not 1 <= channel <= MAX_CHANNELS:
                raise row.error(f"channel must be mean, or from 1 to {MAX_CHANNELS}")
        if not row.cells.get("details"):
            self._database.execute(
                "INSERT INTO files (name, channel) VALUES (?, ?)", [_as_bytes(name), channel]
            )
            return
        for text in row.cells["details"].split("|"):
            try:
                scored, series = _parse_details(text, name)
            except (ValueError, KeyError):
                raise row.error("the details are not as eso-edge wrote them") from None
            header = scored.header
            values = [
                _as_bytes(header.name),
                channel,
                text,
                series,
                header.offset_frames,
                scored.frames,
                header.rate_hz,
                header.checksum,
            ]
            self._database.execute("INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)


class SavedScores:
    """The files of a table of scores. `open_saved_scores` makes it."""

    def __init__(self, path: Path, manifests: Sequence[Manifest], database: sqlite3.Connection) -> None:
        self._path = path
        self._manifests = manifests
        self._database = database

    def has_joined_files(self) -> bool:
        return self._database.execute("SELECT 1 FROM files WHERE offset_frames > 0").fetchone() is not None

    def inputs(self, found: Inputs | None, clock: ClockOptions, needs_checksums: bool) -> Inputs:
        """The files that were `found`, or else all of the table's, with the checksums that the table has."""
        if found is None:
            names = [
                _as_text(name) for (name,) in self._database.execute("SELECT name FROM files ORDER BY rowid")
            ]
            found = Inputs(
                paths=names,
                names=names,
                identities=np.zeros(len(names), IDENTITY),
                clocks=RecorderClocks(clock),
            )
        said_already = found.clocks.notice()
        has_zone = clock.default_zone or clock.forced_zone
        query = "SELECT checksum, frames, rate_hz, details FROM files WHERE name = ? AND details IS NOT NULL"
        for index, name in enumerate(found.names):
            file = self._database.execute(query, [_as_bytes(name)]).fetchone()
            if file:
                found.identities[index] = (file["checksum"], file["frames"], file["rate_hz"])
            elif needs_checksums and (checksum := file_checksum(name)):
                found.identities["checksum"][index] = checksum
            if has_zone:
                found.clocks.note(
                    name, _without_scores(name, file["details"] if file else None, clock).header.origin
                )
        if (notice := found.clocks.notice()) and notice != said_already:
            say(notice)
        return found

    def recall(self, inputs: Inputs) -> Iterator[ScoredRecording]:
        """Give these files' scores, with those of each series together and in the order of time."""
        wanted = ((_as_bytes(name), checksum) for name, checksum, _ in inputs.recordings())
        self._database.executemany("INSERT INTO wanted VALUES (?, ?)", wanted)
        for _, files in groupby(self._database.execute(_WANTED_BY_SERIES), key=itemgetter("series_number")):
            series = list(files)
            for file in series:
                name = _as_text(file["name"])
                scored = _without_scores(name, file["details"], inputs.clocks.options)
                header = scored.header
                header.origin = inputs.clocks.corrected(name, header.origin)
                header.checksum = file["checksum"]
                header.ends_series = file is series[-1]
                if file["channel"] is not None:
                    header.channel = None if file["channel"] == _MEAN_OF_CHANNELS else file["channel"]
                if file["details"]:
                    yield self._with_scores(scored, series_frames=series[-1]["end_frames"])
                elif file["is_listed"]:
                    yield self._recall_without_details(header)
                else:
                    yield self._recall_without_rows(header)

    def _recall_without_details(self, header: RecordingHeader) -> ScoredRecording:
        if header.error:
            header.error = ""
            header.notices = (
                "its audio cannot be read, so its length and time come from its scores and name",
            )
            rate_hz = max(manifest.features.rate_hz for manifest in self._manifests)
            header.audio_format = AudioFormat(rate_hz, channels=1, bits=None)
        scored = self._with_scores(ScoredRecording(header), series_frames=0, has_details=False)
        scored_s = max(
            len(probabilities) + manifest.features.window_s - 1
            for probabilities, manifest in zip(scored.probabilities, self._manifests, strict=True)
            if len(probabilities)
        )
        frames = max(header.frames or 0, scored_s * header.rate_hz)
        return replace(scored, frames=frames, series_frames=frames)

    def _recall_without_rows(self, header: RecordingHeader) -> ScoredRecording:
        """That is right only for a file that is shorter than a window."""
        frames = header.frames or 0
        shortest_window_s = min(manifest.features.window_s for manifest in self._manifests)
        if not header.error and frames >= shortest_window_s * header.rate_hz:
            header.error = f"{header.name}: has no scores under that name in {self._path}"
        if header.error:
            return ScoredRecording(header)
        return self._with_scores(ScoredRecording(header, frames), series_frames=frames)

    def _with_scores(
        self, scored: ScoredRecording, series_frames: int, has_details: bool = True
    ) -> ScoredRecording:
        windows = [self._windows(scored.header, index, has_details) for index in range(len(self._manifests))]
        return replace(
            scored,
            probabilities=[each.probabilities for each in windows],
            dead=[each.dead for each in windows],
            steps=[each.steps for each in windows],
            series_frames=series_frames,
        )

    def _windows(self, header: RecordingHeader, model_index: int, has_details: bool) -> ScoredWindows:
        """One model's windows and steps, with NaN where there is no row."""
        query = "SELECT may_be_dead, numbers, steps FROM windows WHERE name = ? AND model = ?"
        parts = self._database.execute(query, [_as_bytes(header.name), model_index]).fetchall()
        numbers = [np.frombuffer(part["numbers"]).reshape(-1, 3) for part in parts]
        if not numbers:
            return ScoredWindows(0, np.empty(0, np.float32), np.empty(0, np.bool_))
        lines, starts_s, scores = np.concatenate(numbers).T
        may_be_dead = np.repeat([bool(part["may_be_dead"]) for part in parts], list(map(len, numbers)))

        def require(is_right: Flags, cause: str) -> None:
            if not is_right.all():
                raise EsoEdgeError(f"{self._path}, line {lines[~is_right].min():.0f}: {cause}")

        require((scores >= 0) & (scores <= 1), "probability must be from 0 to 1")
        not_a_start = f"start_s must be the start of a window, from 0 to {MAX_RECORDING_S:,}"
        not_whole = "start_s must be a whole number, unless the table has its details column"
        # A file that continues another has its first window at a fraction of a second.
        seconds = starts_s - header.seconds_into_file(header.first_window_s)
        require((seconds >= -_START_TOLERANCE_S) & (seconds <= MAX_RECORDING_S), not_a_start)
        indices = seconds.round().astype(np.intp)
        require(np.abs(seconds - indices) <= _START_TOLERANCE_S, not_a_start if has_details else not_whole)
        require(np.bincount(indices)[indices] == 1, f"this window of {header.name} is listed twice")

        probabilities = np.full(indices.max() + 1, np.nan, np.float32)
        probabilities[indices] = scores
        dead = np.zeros(len(probabilities), np.bool_)
        dead[indices] = may_be_dead & (scores == 0)
        features = self._manifests[model_index].features
        cells = [cell for part in parts for cell in json.loads(part["steps"])]
        if not cells or not features.steps:
            return ScoredWindows(0, probabilities, dead)
        steps = np.full(
            (len(probabilities) + features.window_s - 1, features.steps_per_s), np.nan, np.float32
        )
        stop_s = 0
        for line, second, cell in zip(lines.tolist(), indices.tolist(), cells, strict=True):
            try:
                stop_s = max(stop_s, _read_steps(cell, steps, second))
            except ValueError:
                raise EsoEdgeError(
                    f"{self._path}, line {line:.0f}: the steps are not as eso-edge wrote them"
                ) from None
        return ScoredWindows(0, probabilities, dead, steps[:stop_s].reshape(-1))


def _read_steps(cell: str, steps: Floats, second: int) -> int:
    """Put a cell's scores into `steps` (seconds, steps of a second). Give the second at which they end."""
    scores = np.frombuffer(bytes.fromhex(cell.strip()[1:]), "<f4").reshape(-1, steps.shape[1])
    if not len(scores) or scores.min() < 0 or scores.max() > 1:
        raise ValueError(cell)
    steps[second : second + len(scores)] = scores
    return second + len(scores)


def _without_scores(name: str, details: str | None, clock: ClockOptions) -> ScoredRecording:
    """What the details say stands. The file adds its format, for clips, and a time if none was saved."""
    if is_file(name):
        on_disk = read_header(name, None, clock)
    else:
        on_disk = unreadable_header(name, f"{name}: is not a file", clock)
    if not details:
        return ScoredRecording(on_disk)

    scored, _ = _parse_details(details, name)
    header = scored.header
    header.notices = on_disk.notices
    header.channel = on_disk.channel
    if on_disk.rate_hz == header.rate_hz:
        header.audio_format = on_disk.audio_format
    if header.origin.start_time:
        origin = replace(header.origin, rest_of_name=on_disk.origin.rest_of_name)
        header.origin = with_users_zone(origin, clock)
    else:
        header.origin = replace(on_disk.origin, recorder=header.origin.recorder)
    return scored


def _as_bytes(name: str) -> bytes:
    return name.encode(errors="surrogatepass")


def _as_text(name: bytes) -> str:
    return name.decode(errors="surrogatepass")
