"""Cut an archive into tasks. The cuts never depend on the number of workers, so no result does.

    files    |  a.wav   |  b.wav   |  c.wav   |   pause   |  d.wav  |
    series   |--------------------------------|           |---------|
    pieces   |---------------|----------------|           |---------|

Windows start at the whole seconds of a series, wherever its files start. A piece holds the windows
that start in it, and lists every file that those need, also a little before and after it.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from eso_edge.audio.joined import AudioFormat, JoinedFile
from eso_edge.replay.headers import RecordingHeader
from eso_edge.scorer import ReadMargins

PIECE_S = 600

_MAX_PIECES_PER_TASK = 100
# Each piece of an MP3 must read through all before it, at a tenth of the cost of decoding that. So its
# pieces are longer, and their number cannot grow with its length.
_USUAL_PIECES_PER_MP3_PIECE = 6
_MAX_PIECES_PER_MP3 = 4
# The last piece of a series takes in a remainder of up to half a piece.
_LONGEST_LAST_PIECE = 1.5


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
