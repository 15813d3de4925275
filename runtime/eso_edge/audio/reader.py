"""Open a recording of any format and read it in blocks."""

import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from io import BufferedReader, FileIO
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from eso_edge.audio.decoder import Decoder
from eso_edge.audio.pcm import PcmDecoder, is_pcm
from eso_edge.audio.riff import read_wave
from eso_edge.audio.tags import time_expansion
from eso_edge.audio.unsupported import (
    TriggeredRecordingError,
    conversion_advice,
    may_be_triggered,
    refuse_markers,
)
from eso_edge.core.settings import MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ
from eso_edge.errors import EsoEdgeError

STANDARD_INPUT = "-"

_MAX_READ_SAMPLES = 1 << 20
_WAIT_FOR_WRITER_S = 2.0
_POLL_S = 0.05


class DamagedAudioError(EsoEdgeError):
    """Part of a recording could not be decoded. The blocks that came before this error have true times."""


class AudioFile:
    """A recording, or a WAV stream on standard input for `-`. `channel` counts from 1.

    `rate_hz` is the true rate, also of a time-expanded file. `frames` is the length that the header
    states or suggests, and None where there is none. Raises `EsoEdgeError` if it cannot be read.
    """

    def __init__(self, path: str | Path, channel: int | None = None, *, name: str = "") -> None:
        self.name = name or str(path)
        self.notices: list[str] = []
        self._channel = channel
        with ExitStack() as on_failure:
            try:
                file = on_failure.enter_context(_open_bytes(path))
                status = os.fstat(file.fileno())
                self.version = (status.st_size, status.st_mtime_ns)
                self.is_stream = path == STANDARD_INPUT or not stat.S_ISREG(status.st_mode)
                """Whether the audio can be read only once."""
                self._decoder = self._open_decoder(file)
                on_failure.callback(self._decoder.close)
                self.channels = self._decoder.channels
                self.frames = self._decoder.frames
                self.bits = self._decoder.bits
                self.tags = self._decoder.tags
                self.seeks_slowly = self._decoder.seeks_slowly
                self.rate_hz = self._true_rate_hz()
                self._check_limits()
            except (OSError, ValueError) as error:
                raise EsoEdgeError(self._describe(error)) from error
            on_failure.pop_all()

    def __enter__(self) -> "AudioFile":
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def close(self) -> None:
        self._decoder.close()

    def true_frames(self) -> int | None:
        """The length, checked against the file itself. For an MP3 that means reading it through."""
        try:
            return self._decoder.true_frames()
        except OSError as error:
            raise EsoEdgeError(self._describe(error)) from error

    def padding_s(self) -> list[tuple[float, float]]:
        """The start and end of each span in which silence is an encoder's padding, and no dropout."""
        try:
            spans = self._decoder.padding()
        except OSError as error:
            raise EsoEdgeError(self._describe(error)) from error
        return [(span.start / self.rate_hz, span.stop / self.rate_hz) for span in spans]

    def blocks(self, block_frames: int, start: int = 0, stop: int | None = None) -> Iterator[NDArray[Any]]:
        """Yield frames `start` to `stop` as (frames, channels). The next block may overwrite the last.

        Decoding goes on after damage where it can, with silence in place of what was lost.
        `DamagedAudioError` then follows the last block.
        """
        read_frames = min(block_frames * self._decoder.blocks_per_read, _MAX_READ_SAMPLES // self.channels)
        reads = self._decoder.blocks(read_frames, start, stop)
        if self.bits == 16 and may_be_triggered(self.name, self.tags.get("ICMT", "")):
            reads = refuse_markers(reads)
        channels = slice(self._channel - 1, self._channel) if self._channel else slice(None)
        try:
            for samples in reads:
                for first in range(0, len(samples), block_frames):
                    yield samples[first : first + block_frames, channels]
        except TriggeredRecordingError as error:
            raise EsoEdgeError(self._describe(error)) from error
        except (OSError, ValueError) as error:
            raise DamagedAudioError(self._describe(error)) from error
        if self._decoder.first_lost_frame is not None:
            lost_s = self._decoder.first_lost_frame // self.rate_hz
            raise DamagedAudioError(f"{self.name}: it is damaged or cut short at {lost_s} s")

    def _open_decoder(self, file: BufferedReader) -> Decoder:
        start = file.peek(16)
        if not start:
            raise ValueError("it is empty")
        wave = read_wave(file)
        if wave and is_pcm(wave):
            if wave.data_bytes not in (None, wave.declared_bytes):
                self.notices.append(
                    f"its header gives {wave.declared_bytes:,} bytes of samples, "
                    f"but {wave.data_bytes:,} are there; all of those are used"
                )
            return PcmDecoder(file, wave)
        if not file.seekable():
            raise ValueError("a pipe must carry uncompressed WAV")

        from eso_edge.audio.compressed.choice import open_compressed  # WAV needs no libsndfile in memory.

        try:
            decoder = open_compressed(file, start)
        except ValueError as error:
            raise ValueError(conversion_advice(self.name, start) or str(error)) from error
        if wave:
            decoder.tags.update(wave.tags)
        return decoder

    def _true_rate_hz(self) -> int:
        header_rate_hz = self._decoder.rate_hz
        factor = time_expansion(self.tags, header_rate_hz) if self.tags else 1
        if factor > 1:
            self.notices.append(
                f"it is time-expanded {factor} times, so it is read at its true rate "
                f"of {header_rate_hz * factor} Hz, and times are true times"
            )
        return header_rate_hz * factor

    def _check_limits(self) -> None:
        if not MIN_RATE_HZ <= self.rate_hz <= MAX_RATE_HZ:
            raise ValueError(f"its rate of {self.rate_hz} Hz is outside {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz")
        if self.channels > MAX_CHANNELS:
            raise ValueError(f"it has {self.channels} channels, more than the limit of {MAX_CHANNELS}")
        if self._channel and self._channel > self.channels:
            raise ValueError(f"it has no channel {self._channel}, only {self.channels}")

    def _describe(self, error: Exception) -> str:
        cause = getattr(error, "strerror", None) or error
        return f"{self.name}: {cause}"


def _open_bytes(path: str | Path) -> BufferedReader:
    if path == STANDARD_INPUT:
        if sys.stdin is None:
            raise ValueError("standard input is closed")
        if sys.stdin.isatty():
            raise ValueError("standard input is a terminal; pipe WAV audio into it")
        return BufferedReader(FileIO(os.dup(sys.stdin.fileno())))
    if sys.platform != "win32" and stat.S_ISFIFO(os.stat(path).st_mode):  # noqa: PTH116 (no Path is made)
        return _open_named_pipe(path)
    return BufferedReader(FileIO(path))


def _open_named_pipe(path: str | Path) -> BufferedReader:
    """A plain `open` would wait for a writer for ever."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    file: BufferedReader = BufferedReader(FileIO(descriptor))
    deadline = time.monotonic() + _WAIT_FOR_WRITER_S
    # With a writer, `peek` waits for its first bytes. Without one it gives nothing at once.
    while not file.peek(1):
        if time.monotonic() > deadline:
            file.close()
            raise ValueError("it is a pipe, and nothing writes to it")
        time.sleep(_POLL_S)
    return file
