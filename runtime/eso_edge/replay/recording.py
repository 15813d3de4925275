"""One file as a replay passes it on: first its header, and then that with its windows' scores."""

import os
from contextlib import ExitStack
from dataclasses import dataclass, field

from eso_edge.audio.joined import AudioFormat, JoinedFile
from eso_edge.audio.origin import ClockOptions, Origin, read_origin
from eso_edge.audio.reader import AudioFile
from eso_edge.core.settings import Flags, Floats
from eso_edge.errors import EsoEdgeError
from eso_edge.files.results import Input
from eso_edge.formats.rows import scored_channel

MAX_RECORDING_S = 10_000_000

_UNKNOWN_FORMAT = AudioFormat(rate_hz=0, channels=0, bits=None)


@dataclass(slots=True, eq=False)
class RecordingHeader:
    """One file of the archive: what is known before it is decoded, and its place in its series.

    A series is a row of files that continue one another without a gap. Most have just one file.
    """

    name: str
    origin: Origin
    audio_format: AudioFormat = _UNKNOWN_FORMAT
    frames: int | None = None
    channel: int | None = 1
    """The channel that is scored. None is the mean of several."""
    notices: tuple[str, ...] = ()
    error: str = ""
    """Why it cannot be scored at all."""
    is_skipped: bool = False
    """Whether the error is only that the file must be converted or renamed first."""
    version: tuple[int, int] = (0, 0)
    """Its size and modification time."""
    seeks_slowly: bool = False
    stream: AudioFile | None = None
    """A pipe stays open, as it can be read only once."""
    checksum: str = ""
    """By which its recording is known. From the saved scores of 0.2.0 it is a checksum of bytes.

    Empty for a pipe, and where it is unknown or the run has no use for it.
    """
    offset_frames: int = 0
    """The length of the files before it in its series."""
    ends_series: bool = True

    @property
    def rate_hz(self) -> int:
        return self.audio_format.rate_hz

    @property
    def end_frames(self) -> int:
        """Where it ends in its series, by its header."""
        return self.offset_frames + (self.frames or 0)

    @property
    def first_window_s(self) -> int:
        """The first whole second of its series that lies in this file. Windows start at such seconds."""
        return self.next_whole_second(self.offset_frames)

    def next_whole_second(self, frame: int) -> int:
        return -(-frame // self.rate_hz) if frame else 0

    def seconds_into_file(self, series_s: float) -> float:
        return (series_s * self.rate_hz - self.offset_frames) / self.rate_hz

    def as_input(self) -> Input:
        """What the results of this one recording are about."""
        return Input(self.name, self.checksum, self.frames or 0)

    def as_joined_file(self) -> JoinedFile:
        # A worker may run in another folder.
        path = os.path.join(os.getcwd(), self.name)  # noqa: PTH109, PTH118 (no Path is made)
        return JoinedFile(name=self.name, path=path, offset_frames=self.offset_frames)


@dataclass(frozen=True, slots=True)
class ScoredRecording:
    """A file and the windows that start in it. One whose header has an `error` has none."""

    header: RecordingHeader
    frames: int = 0
    """The length that it turned out to have."""
    probabilities: list[Floats] = field(default_factory=list)
    """For each model, one for each second from `header.first_window_s` on. NaN where there is no score."""
    dead: list[Flags] = field(default_factory=list)
    steps: list[Floats] = field(default_factory=list)
    """For each model, the scores of those seconds' steps, if it has any and they are needed."""
    dead_s: int | None = None
    """Unknown for a table of scores that does not say."""
    passed_s: int = 0
    """The seconds that went to the teacher, in its series since the file before it was handed out."""
    damage: str = ""
    """Why part of it could not be decoded."""
    series_frames: int = 0
    """The length of its series. For a long one, only as far as it is known yet."""
    is_partial: bool = False
    """Whether these are only the latest windows of a pipe that is still open. Its last form repeats them."""

    @property
    def seconds(self) -> range:
        """The whole seconds of its series that start in this file."""
        header = self.header
        return range(header.first_window_s, header.next_whole_second(header.offset_frames + self.frames))


def read_header(
    name: str, channel: int | None, clock: ClockOptions, known_frames: int | None = None
) -> RecordingHeader:
    """A file that cannot be read gives a header with an `error`.

    `known_frames` spares measuring the length again, which for an MP3 means reading it through.
    """
    try:
        with ExitStack() as stack:
            audio = stack.enter_context(AudioFile(name, channel))
            frames = known_frames or audio.true_frames()
            if frames and frames > MAX_RECORDING_S * audio.rate_hz:
                raise EsoEdgeError(
                    f"{name}: its header gives a length past the limit of {MAX_RECORDING_S:,} s"
                )
            if audio.is_stream:
                stack.pop_all()
    except EsoEdgeError as error:
        return unreadable_header(name, str(error), clock)

    notices = list(audio.notices)
    if frames is not None and audio.frames is not None and audio.frames - frames > audio.rate_hz:
        suggested_s = audio.frames / audio.rate_hz
        notices.append(
            f"its header suggests {suggested_s:.0f} s, but it holds {frames / audio.rate_hz:.0f} s"
        )
    return RecordingHeader(
        name=name,
        origin=read_origin(name, audio.tags, clock),
        audio_format=AudioFormat(audio.rate_hz, audio.channels, audio.bits),
        frames=frames,
        channel=scored_channel(channel, audio.channels),
        notices=tuple(notices),
        version=audio.version,
        seeks_slowly=audio.seeks_slowly,
        stream=audio if audio.is_stream else None,
    )


def unreadable_header(
    name: str, error: str, clock: ClockOptions, is_skipped: bool = False
) -> RecordingHeader:
    return RecordingHeader(name, read_origin(name, {}, clock), error=error, is_skipped=is_skipped)
