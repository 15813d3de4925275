"""A child process that writes PCM into a pipe, which is the only queue that audio waits in."""

import fcntl
import os
import re
import signal
import struct
import subprocess
import termios
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from eso_edge.errors import describe
from eso_edge.recorder.capture.clock import steady_s
from eso_edge.recorder.capture.pcm import PcmFormat, Samples, SourceError, wav_header_bytes

_PIPE_S, _MOST_PIPE_BYTES, _USUAL_PIPE_BYTES = 10, 1 << 20, 1 << 16
_BLOCK_S = 2
_OPENING_S = 5
_HEADER_BYTES, _MESSAGE_BYTES = 4096, 4096
# An RTSP or HTTP address can hold a password or a key anywhere.
_ADDRESS = re.compile(r"(\w+://)\S+")

Opening = tuple[int, int]
"""The length and CRC of a source's first seconds."""


class Capture:
    """`known` is how a recording began that is not to be scored again."""

    def __init__(
        self, words: Sequence[str], pcm: PcmFormat, folder: Path, known: Opening | None = None
    ) -> None:
        self.pcm, self.name, self._known = pcm, Path(words[0]).name, known
        self.has_ended = self.has_failed = self.repeats = self._has_begun = False
        self.received_bytes = 0
        self.opened_s = self.heard_s = steady_s()
        self.opening: Opening = (0, 0)
        self._held, self._messages = b"", b""
        self.fd, pcm_end = os.pipe()
        self._messages_fd, messages_end = os.pipe()
        pipe_bytes = _USUAL_PIPE_BYTES
        with suppress(OSError, AttributeError):  # Only Linux can widen a pipe.
            wanted = max(pipe_bytes, min(_MOST_PIPE_BYTES, _PIPE_S * pcm.bytes_a_second))
            pipe_bytes = fcntl.fcntl(self.fd, fcntl.F_SETPIPE_SZ, wanted)
        self.pipe_s = pipe_bytes / pcm.bytes_a_second
        os.set_blocking(self.fd, False)
        os.set_blocking(self._messages_fd, False)
        try:
            self._child = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=pcm_end,
                stderr=messages_end,
                cwd=folder,
                start_new_session=True,
            )
        except OSError as error:
            os.close(self.fd)
            os.close(self._messages_fd)
            raise SourceError(f"cannot start {describe(error)}") from error
        finally:
            os.close(pcm_end)
            os.close(messages_end)

    @property
    def waiting_s(self) -> float:
        waiting_bytes: int = struct.unpack("i", fcntl.ioctl(self.fd, termios.FIONREAD, bytes(4)))[0]
        return waiting_bytes / self.pcm.bytes_a_second

    def blocks(self) -> Iterator[Samples]:
        """What has arrived, without waiting, and no more than the pipe holds."""
        self.messages()
        for _ in range(1 + int(self.pipe_s // _BLOCK_S)):
            block_bytes = _BLOCK_S * self.pcm.bytes_a_second
            try:
                data = os.read(self.fd, block_bytes)
            except BlockingIOError:
                return
            self.has_ended = not data
            self.received_bytes += len(data)
            self.heard_s = steady_s() if data else self.heard_s
            if whole := self._whole_frames(data):
                yield self.pcm.decode(whole)
            if len(data) < block_bytes:
                return

    def _whole_frames(self, data: bytes) -> bytes:
        length, crc = self.opening
        if opening := data[: _OPENING_S * self.pcm.bytes_a_second - length]:
            self.opening = (length + len(opening), zlib.crc32(opening, crc))
        data = self._held + data
        if not self._has_begun:
            known_bytes = self._known[0] if self._known else 0
            if len(data) < max(_HEADER_BYTES, known_bytes) and not self.has_ended:
                self._held = data
                return b""
            self._has_begun = True
            if self._known == (known_bytes, zlib.crc32(data[:known_bytes])):
                self.repeats = self.has_ended = True
            data = data[wav_header_bytes(data, self.pcm) :]
        whole = len(data) - len(data) % self.pcm.frame_bytes
        self._held = data[whole:]
        return b"" if self.repeats else data[:whole]

    def messages(self) -> str:
        """The latest that it wrote on standard error."""
        with suppress(BlockingIOError):
            self._messages = (self._messages + os.read(self._messages_fd, 1 << 16))[-_MESSAGE_BYTES:]
        return self._messages.decode(errors="replace")

    def close(self) -> str:
        """Stop it and all that it started, and say how it ended."""
        if self.has_ended and not self.repeats:
            self._wait()
        status, lines = self._child.returncode, self.messages().strip().splitlines()
        os.close(self.fd)
        os.close(self._messages_fd)
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, number)
            self._wait()
        self.has_failed = bool(status)
        if not status:
            return f"{self.name} ended"
        if status < 0:
            return f"{self.name} was killed by signal {-status}"
        last_words = ": " + _ADDRESS.sub(r"\1...", lines[-1].strip())[:200] if lines else ""
        return f"{self.name} failed with status {status}{last_words}"

    def _wait(self) -> None:
        # A process that hangs in a USB driver outlives even SIGKILL.
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(0.2)
