"""Read what a recording's header and name say, without decoding it."""

import os
from contextlib import ExitStack
from dataclasses import dataclass

from eso_edge.audio.joined import AudioFormat, JoinedFile
from eso_edge.audio.origin import ClockOptions, Origin, read_origin
from eso_edge.audio.reader import AudioFile
from eso_edge.errors import EsoEdgeError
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
    fingerprint: int | None = None
    """For the output guard, where saved scores remember it."""
    checksum: str = ""
    """By which its recording is known. From the saved scores of 0.2.0 it is a checksum of bytes.

    Empty for a pipe, and where it is unknown or the run has no use for it.
    """
    saved_checksum: str = ""
    """The checksum, if saved scores of 0.2.0 gave it."""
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

    def as_joined_file(self) -> JoinedFile:
        # A worker may run in another folder.
        path = os.path.join(os.getcwd(), self.name)  # noqa: PTH109, PTH118 (no Path is made)
        return JoinedFile(name=self.name, path=path, offset_frames=self.offset_frames)


def read_header(name: str, channel: int | None, clock: ClockOptions, checksum: str = "") -> RecordingHeader:
    """A file that cannot be read gives a header with an `error`."""
    try:
        with ExitStack() as stack:
            audio = stack.enter_context(AudioFile(name, channel))
            header = _header_of(audio, channel, clock)
            header.checksum = checksum
            if audio.is_stream:
                header.stream = audio
                stack.pop_all()
    except EsoEdgeError as error:
        return unreadable_header(name, str(error), clock)
    return header


def unreadable_header(
    name: str, error: str, clock: ClockOptions, is_skipped: bool = False
) -> RecordingHeader:
    return RecordingHeader(name, read_origin(name, {}, clock), error=error, is_skipped=is_skipped)


def _header_of(audio: AudioFile, channel: int | None, clock: ClockOptions) -> RecordingHeader:
    frames = audio.true_frames()
    if frames and frames > MAX_RECORDING_S * audio.rate_hz:
        raise EsoEdgeError(f"{audio.name}: its header gives a length past the limit of {MAX_RECORDING_S:,} s")
    notices = list(audio.notices)
    if frames is not None and audio.frames is not None and audio.frames - frames > audio.rate_hz:
        suggested_s = audio.frames / audio.rate_hz
        notices.append(
            f"its header suggests {suggested_s:.0f} s, but it holds {frames / audio.rate_hz:.0f} s"
        )
    return RecordingHeader(
        name=audio.name,
        origin=read_origin(audio.name, audio.tags, clock),
        audio_format=AudioFormat(audio.rate_hz, audio.channels, audio.bits),
        frames=frames,
        channel=scored_channel(channel, audio.channels),
        notices=tuple(notices),
        version=audio.version,
        seeks_slowly=audio.seeks_slowly,
    )
