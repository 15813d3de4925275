"""Step 2 of a replay: link files into series, and cut those into pieces and tasks for the workers.

    files    |  a.wav   |  b.wav   |  c.wav   |   pause   |  d.wav  |
    series   |--------------------------------|           |---------|
    pieces   |---------------|----------------|           |---------|

A series is the files that a recorder cut out of one unbroken recording. A file continues another if it is
from the same recorder, has the same format, and starts when the other ends.

Windows start at the whole seconds of a series, wherever its files start. A piece holds the windows
that start in it, and lists every file that those need, also a little before and after it. The cuts never
depend on the number of workers, so no result does.
"""

import math
from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from datetime import timezone
from functools import lru_cache

from eso_edge.audio.joined import AudioFormat, JoinedFile
from eso_edge.audio.origin import recorder_of
from eso_edge.replay.recording import RecordingHeader
from eso_edge.scorer import ReadMargins

PIECE_S = 600

_MAX_PIECES_PER_TASK = 100
# Each piece of an MP3 must read through all before it, at a tenth of the cost of decoding that. So its
# pieces are longer, and their number cannot grow with its length.
_USUAL_PIECES_PER_MP3_PIECE = 6
_MAX_PIECES_PER_MP3 = 4
# The last piece of a series takes in a remainder of up to half a piece.
_LONGEST_LAST_PIECE = 1.5

# A file's neighbours are looked for among this many of the files that follow it by name.
LOOKAHEAD_FILES = 1000

# Start times that are cut to the second put a file's end less than this far from the next one's start.
_WHOLE_SECOND_TOLERANCE_S = 1.0
# Finer times are held to this, and to what a sampling clock drifts from the recorder's own clock.
_FINE_TOLERANCE_S = 0.1
_DRIFT_PER_SECOND = 1e-4


@dataclass(slots=True, eq=False)
class _TimedFile:
    """A file that has a start time, and so may join others."""

    number: int
    """Its place in the order of names."""
    header: RecordingHeader
    recorder_key: Hashable
    start_s: float
    duration_s: float

    def is_continued_by(self, other: "_TimedFile") -> bool:
        tolerance_s = _WHOLE_SECOND_TOLERANCE_S
        if self.start_s % 1 or other.start_s % 1:
            tolerance_s = min(tolerance_s, _FINE_TOLERANCE_S + _DRIFT_PER_SECOND * self.duration_s)
        pause_s = (other.start_s - self.start_s) - self.duration_s
        return other.start_s >= self.start_s and abs(pause_s) < tolerance_s


def link_series(headers: Iterable[RecordingHeader]) -> Iterator[RecordingHeader]:
    """Give the same headers with their places filled in, and those of each series together."""
    waiting = _WaitingFiles(headers)
    while (oldest := waiting.oldest()) is not None:
        if isinstance(oldest, RecordingHeader):
            yield oldest
            continue
        file: _TimedFile | None = waiting.first_of_series(oldest)
        while file is not None:
            following = waiting.take_and_find_next(file)
            if following is not None:
                file.header.ends_series = False
                following.header.offset_frames = file.header.end_frames
            yield file.header
            file = following


class _TimeIndex:
    """Finds the files of one recorder that start, or end, within a second of some time."""

    def __init__(self) -> None:
        self._files: dict[tuple[Hashable, int], list[_TimedFile]] = {}

    def add(self, file: _TimedFile, time_s: float) -> None:
        self._files.setdefault((file.recorder_key, math.floor(time_s)), []).append(file)

    def remove(self, file: _TimedFile, time_s: float) -> None:
        key = (file.recorder_key, math.floor(time_s))
        self._files[key].remove(file)
        if not self._files[key]:
            del self._files[key]

    def near(self, recorder_key: Hashable, time_s: float) -> Iterator[_TimedFile]:
        for second in range(math.floor(time_s) - 1, math.floor(time_s) + 2):
            yield from self._files.get((recorder_key, second), ())


class _WaitingFiles:
    """The headers that have been read ahead, and not yet been given out."""

    def __init__(self, headers: Iterable[RecordingHeader]) -> None:
        self._unread = iter(headers)
        self._read_count = 0
        self._by_number: dict[int, _TimedFile | RecordingHeader] = {}
        self._by_start = _TimeIndex()
        self._by_end = _TimeIndex()

    def oldest(self) -> _TimedFile | RecordingHeader | None:
        """The first file by name. A plain header can join no other, and is taken out at once."""
        if not self._by_number:
            self._read_up_to(self._read_count)
        for number, file in self._by_number.items():
            if isinstance(file, RecordingHeader):
                del self._by_number[number]
            return file
        return None

    def first_of_series(self, file: _TimedFile) -> _TimedFile:
        """Go back in time from this file, since names need not be in the order of time."""
        while True:
            self._read_up_to(file.number + LOOKAHEAD_FILES)
            candidates = self._by_end.near(file.recorder_key, file.start_s)
            earlier = [
                each for each in candidates if each.start_s < file.start_s and each.is_continued_by(file)
            ]
            if not earlier:
                return file
            file = min(earlier, key=_time_order)

    def take_and_find_next(self, file: _TimedFile) -> _TimedFile | None:
        end_s = file.start_s + file.duration_s
        del self._by_number[file.number]
        self._by_start.remove(file, file.start_s)
        self._by_end.remove(file, end_s)
        self._read_up_to(file.number + LOOKAHEAD_FILES)
        candidates = self._by_start.near(file.recorder_key, end_s)
        return min(filter(file.is_continued_by, candidates), key=_time_order, default=None)

    def _read_up_to(self, last_number: int) -> None:
        while self._read_count <= last_number and (header := next(self._unread, None)) is not None:
            file = _timed_file(self._read_count, header)
            self._by_number[self._read_count] = file or header
            self._read_count += 1
            if file is not None:
                self._by_start.add(file, file.start_s)
                self._by_end.add(file, file.start_s + file.duration_s)


def _time_order(file: _TimedFile) -> tuple[float, int]:
    return file.start_s, file.number


def _timed_file(number: int, header: RecordingHeader) -> _TimedFile | None:
    origin = header.origin
    if origin.start_time is None or not header.frames or header.error or header.stream:
        return None
    # A time without a zone is compared only with others like it, so any zone will do for it.
    has_zone = origin.start_time.tzinfo is not None
    start_time = origin.start_time if has_zone else origin.start_time.replace(tzinfo=timezone.utc)
    return _TimedFile(
        number=number,
        header=header,
        recorder_key=_shared((recorder_of(header.name, origin), header.audio_format, has_zone)),
        start_s=start_time.timestamp(),
        duration_s=header.frames / header.rate_hz,
    )


@lru_cache(maxsize=64)
def _shared(key: Hashable) -> Hashable:
    """One object for equal keys, which saves memory and comparisons."""
    return key


@dataclass(frozen=True, slots=True)
class Piece:
    """What a worker is told: to score the windows of a series that start from `first_s` up to `stop_s`."""

    files: tuple[JoinedFile, ...]
    versions: tuple[tuple[int, int], ...]
    """Each file's size and modification time."""
    audio_format: AudioFormat
    first_s: int
    stop_s: int | None
    """None for the last piece of a series."""
    duration_s: float
    """Infinite where it is not known."""


@dataclass(frozen=True, slots=True)
class PlannedPiece:
    """A piece with the headers of its files. An unreadable file or a pipe has a header, but no piece."""

    headers: tuple[RecordingHeader, ...]
    piece: Piece | None


Task = list[PlannedPiece]


def plan_tasks(headers: Iterable[RecordingHeader], margins: ReadMargins, piece_s: int) -> Iterator[Task]:
    """Group short series and split long ones, into tasks of about `piece_s` seconds each."""
    task: Task = []
    task_s = 0.0
    for planned in _plan_pieces(headers, margins, piece_s):
        task.append(planned)
        if planned.piece:
            task_s += planned.piece.duration_s
        elif planned.headers[0].stream:
            task_s = math.inf
        if task_s >= piece_s or len(task) == _MAX_PIECES_PER_TASK:
            yield task
            task = []
            task_s = 0.0
    if task:
        yield task


def _plan_pieces(
    headers: Iterable[RecordingHeader], margins: ReadMargins, usual_piece_s: int
) -> Iterator[PlannedPiece]:
    needed: deque[RecordingHeader] = deque()
    first_s = 0
    for header in headers:
        if header.error or header.stream:
            yield PlannedPiece((header,), piece=None)
            continue
        needed.append(header)
        known_s = header.end_frames / header.rate_hz
        piece_s = _piece_s(header, usual_piece_s)
        while known_s >= first_s + _LONGEST_LAST_PIECE * piece_s:
            stop_s = first_s + piece_s
            seconds = margins.seconds_read(first_s, stop_s)
            if known_s < seconds.stop:
                break
            files = [each for each in needed if each.offset_frames < seconds.stop * each.rate_hz]
            yield _planned(files, first_s, stop_s, duration_s=piece_s)
            first_s = stop_s
            next_start_s = first_s - margins.before_s
            while needed[0].end_frames <= next_start_s * header.rate_hz:
                needed.popleft()
        if header.ends_series:
            duration_s = math.inf if header.frames is None else known_s - first_s
            yield _planned(needed, first_s, stop_s=None, duration_s=duration_s)
            needed.clear()
            first_s = 0


def _piece_s(header: RecordingHeader, usual_piece_s: int) -> int:
    if not header.seeks_slowly:
        return usual_piece_s
    duration_s = (header.frames or 0) / header.rate_hz
    longer_piece_s = min(duration_s, _USUAL_PIECES_PER_MP3_PIECE * usual_piece_s)
    return math.ceil(max(usual_piece_s, longer_piece_s, duration_s / _MAX_PIECES_PER_MP3))


def _planned(
    files: Iterable[RecordingHeader], first_s: int, stop_s: int | None, duration_s: float
) -> PlannedPiece:
    headers = tuple(files)
    piece = Piece(
        files=tuple([header.as_joined_file() for header in headers]),
        versions=tuple([header.version for header in headers]),
        audio_format=headers[0].audio_format,
        first_s=first_s,
        stop_s=stop_s,
        duration_s=duration_s,
    )
    return PlannedPiece(headers, piece)
