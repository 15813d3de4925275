"""Read consecutive files as the one recording that they were cut from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from eso_edge.audio.decoder import limited, silence
from eso_edge.audio.reader import AudioFile, DamagedAudioError
from eso_edge.errors import EsoEdgeError


@dataclass(frozen=True, slots=True)
class AudioFormat:
    """What the files of one recording have in common."""

    rate_hz: int
    channels: int
    bits: int | None


@dataclass(frozen=True, slots=True)
class JoinedFile:
    """A file, and the frame of the whole recording at which it starts."""

    name: str
    """As the user knows it, for messages."""
    path: str
    offset_frames: int


@dataclass
class DecodingOutcome:
    """How the decoding of one file went."""

    frames: int = 0
    """How far into the file it got."""
    damage: str = ""
    """Why part of the file is lost."""
    error: str = ""
    """Why none of the file can be trusted."""


class JoinedAudio:
    """Consecutive files, read as one. `channel` counts from 1.

    Silence stands in for whatever a file lacks, so each file starts at its own frame whatever came
    before it. Nothing is raised: `outcomes` says how each file went.
    """

    def __init__(self, files: Sequence[JoinedFile], audio_format: AudioFormat, channel: int | None) -> None:
        self.rate_hz = audio_format.rate_hz
        self.bits = audio_format.bits
        self.channels = 1 if channel else audio_format.channels
        self.outcomes = [DecodingOutcome() for _ in files]
        self._files = files
        self._format = audio_format
        self._channel = channel
        self._open_file: JoinedFile | None = None
        self._audio: AudioFile | None = None
        self._padding_s: list[tuple[float, float]] = []

    def __enter__(self) -> "JoinedAudio":
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def close(self) -> None:
        if self._audio:
            self._audio.close()
        self._audio = None

    def padding_s(self) -> list[tuple[float, float]]:
        """Like `AudioFile.padding_s`, for the files that `blocks` has reached."""
        return self._padding_s

    def blocks(self, block_frames: int, start: int = 0, stop: int | None = None) -> Iterator[NDArray[Any]]:
        """Yield frames `start` to `stop` as (frames, channels). The next block may overwrite the last."""
        position = start
        for index, file in enumerate(self._files):
            is_last = index == len(self._files) - 1
            file_stop = stop
            if not is_last:
                file_stop = limited(self._files[index + 1].offset_frames, stop)
            if file_stop is not None and file_stop <= position:
                continue
            for block in self._file_blocks(file, self.outcomes[index], block_frames, position, file_stop):
                position += len(block)
                yield block
            if not is_last and file_stop is not None:
                yield from silence(file_stop - position, self.channels, block_frames)
                position = file_stop

    def _file_blocks(
        self, file: JoinedFile, outcome: DecodingOutcome, block_frames: int, start: int, stop: int | None
    ) -> Iterator[NDArray[Any]]:
        frames = start - file.offset_frames
        stop_in_file = None if stop is None else stop - file.offset_frames
        try:
            for block in self._open(file).blocks(block_frames, frames, stop_in_file):
                frames += len(block)
                outcome.frames = frames
                yield block
        except DamagedAudioError as error:
            outcome.damage = str(error)
        except EsoEdgeError as error:
            outcome.error = str(error)

    def _open(self, file: JoinedFile) -> AudioFile:
        """One file is open at a time. It stays open between calls, since an MP3 seeks slowly."""
        if self._audio and file is self._open_file:
            return self._audio
        self.close()
        audio = AudioFile(file.path, self._channel, name=file.name)
        self._audio = audio
        self._open_file = None
        if AudioFormat(audio.rate_hz, audio.channels, audio.bits) != self._format:
            raise EsoEdgeError(f"{file.name}: it is no longer the recording that it was")
        self._open_file = file
        offset_s = file.offset_frames / self.rate_hz
        self._padding_s += [(offset_s + start_s, offset_s + end_s) for start_s, end_s in audio.padding_s()]
        return audio
