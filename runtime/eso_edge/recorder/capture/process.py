"""A program that writes PCM into a pipe. The pipe is the only queue that audio waits in."""

import fcntl
import os
import re
import signal
import struct
import subprocess
import termios
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from eso_edge.errors import describe
from eso_edge.recorder.capture.pcm import PcmFormat, Samples, SourceError, header_bytes

_WANTED_PIPE_S = 10
_MAX_PIPE_BYTES = 1 << 20
_DEFAULT_PIPE_BYTES = 1 << 16
# Longer blocks would use more of the core's buffers, and cost a megabyte.
_MAX_BLOCK_S = 1
_MAX_HEADER_BYTES = 4096
_KEPT_MESSAGE_BYTES = 4096
_EXIT_TIMEOUT_S = 0.2
# An RTSP or HTTP address can hold a password or a key anywhere.
_ADDRESS = re.compile(r"(\w+://)\S+")


@dataclass(frozen=True)
class Ending:
    """How a capture ended."""

    description: str
    has_failed: bool = False
    is_overrun: bool = False
    """The sound card had audio that nobody fetched in time."""


class Capture(Protocol):
    """One opening of a microphone or command. None of its methods waits for audio."""

    name: str
    pcm: PcmFormat
    fd: int
    """Becomes readable when audio arrives."""
    capacity_s: float
    """How much audio can wait to be read."""
    received_bytes: int
    has_ended: bool
    reports_overruns: bool
    """Whether it ends where it had to drop audio. Otherwise only the clock shows a loss."""

    @property
    def waiting_s(self) -> float:
        """How much audio waits to be read."""

    def read_blocks(self) -> Iterator[Samples]:
        """What has arrived, up to about `capacity_s`. Raises `SourceError` if it is not PCM."""

    def close(self) -> Ending: ...


class CaptureProcess:
    """The `Capture` of a program. Raises `SourceError` if that cannot be started."""

    reports_overruns = False

    def __init__(
        self,
        words: Sequence[str],
        pcm: PcmFormat,
        folder: Path | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._program = Path(words[0]).name
        self.name = self._program
        self.pcm = pcm
        self.received_bytes = 0
        self.has_ended = False
        self._is_past_header = False
        self._undecoded = b""
        self._messages = b""
        self.fd, pcm_write_fd = os.pipe()
        self._messages_fd, messages_write_fd = os.pipe()
        self.capacity_s = _widen_pipe(self.fd, _WANTED_PIPE_S * pcm.bytes_per_second) / pcm.bytes_per_second
        os.set_blocking(self.fd, False)
        os.set_blocking(self._messages_fd, False)
        try:
            self._process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=pcm_write_fd,
                stderr=messages_write_fd,
                cwd=folder,
                env=environment,
                start_new_session=True,
            )
        except OSError as error:
            self._close_pipes()
            if isinstance(error, FileNotFoundError) and error.filename == words[0]:
                advice = "no such program; install it, or give its full path"
                raise SourceError(f"cannot start {words[0]}: {advice}") from error
            raise SourceError(f"cannot start {describe(error)}") from error
        finally:
            os.close(pcm_write_fd)
            os.close(messages_write_fd)

    @property
    def waiting_s(self) -> float:
        waiting_bytes: int = struct.unpack("i", fcntl.ioctl(self.fd, termios.FIONREAD, bytes(4)))[0]
        return waiting_bytes / self.pcm.bytes_per_second

    def read_blocks(self) -> Iterator[Samples]:
        self.read_messages()  # Or their pipe would fill, and block the program.
        block_bytes = min(_MAX_PIPE_BYTES, _MAX_BLOCK_S * self.pcm.bytes_per_second)
        for _ in range(1 + int(self.capacity_s // _MAX_BLOCK_S)):
            try:
                data = os.read(self.fd, block_bytes)
            except BlockingIOError:
                return
            self.has_ended = not data
            self.received_bytes += len(data)
            if frames := self._take_whole_frames(data):
                yield self.pcm.decode(frames)
            if len(data) < block_bytes:
                return

    def read_messages(self) -> str:
        """The latest that the program wrote on standard error."""
        with suppress(BlockingIOError):
            self._messages += os.read(self._messages_fd, _DEFAULT_PIPE_BYTES)
            self._messages = self._messages[-_KEPT_MESSAGE_BYTES:]
        return self._messages.decode(errors="replace")

    def close(self) -> Ending:
        """Stop the program and all that it started."""
        if self.has_ended:
            self._wait_for_exit()
        ending = self._describe_ending(self._process.returncode, self.read_messages())
        self._close_pipes()
        for signal_number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal_number)
            self._wait_for_exit()
        return ending

    def _take_whole_frames(self, data: bytes) -> bytes:
        data = self._undecoded + data
        if not self._is_past_header:
            if len(data) < _MAX_HEADER_BYTES and not self.has_ended:
                self._undecoded = data
                return b""
            self._is_past_header = True
            data = data[header_bytes(data, self.pcm) :]
        whole_bytes = len(data) - len(data) % self.pcm.frame_bytes
        self._undecoded = data[whole_bytes:]
        return data[:whole_bytes]

    def _describe_ending(self, status: int | None, messages: str) -> Ending:
        if not status:
            return Ending(f"{self._program} ended")
        if status < 0:
            return Ending(f"{self._program} was killed by signal {-status}", has_failed=True)
        description = f"{self._program} failed with status {status}"
        last_line = messages.strip().rpartition("\n")[2].strip()
        if last_line:
            description += ": " + _ADDRESS.sub(r"\1...", last_line)[:200]
        is_overrun = self.reports_overruns and "overrun" in last_line
        return Ending(description, has_failed=True, is_overrun=is_overrun)

    def _close_pipes(self) -> None:
        os.close(self.fd)
        os.close(self._messages_fd)

    def _wait_for_exit(self) -> None:
        # A process that hangs in a USB driver outlives even SIGKILL.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_TIMEOUT_S)


def _widen_pipe(fd: int, wanted_bytes: int) -> int:
    """Give the pipe's size afterwards. Only Linux can change it."""
    size_bytes = max(_DEFAULT_PIPE_BYTES, min(_MAX_PIPE_BYTES, wanted_bytes))
    try:
        return fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, size_bytes)
    except (OSError, AttributeError):
        return _DEFAULT_PIPE_BYTES
