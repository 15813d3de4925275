"""How other processes meet the daemon: a lock on its folder, and a socket that tells its state.

Neither writes to the card, so both work when the card does not. No daemon runs on Windows, so there
the askers find none.
"""

import errno
import json
import os
import socket
import sys
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.status.state import DaemonState

if sys.platform != "win32":
    import fcntl

_TRY_A_WRITE = b"w"
_ONLY_LOOK = b"r"
_MAX_REPLY_BYTES = 1 << 20
_CALLER_TIMEOUT_S = 0.2
_LOCK_ATTEMPTS = 10
_LOCK_RETRY_S = 0.03


def _address(data_dir: Path) -> str:
    if sys.platform != "linux":
        return str(data_dir / ".socket")
    # A name in Linux's abstract namespace, which needs no file.
    path = os.fsencode(data_dir.resolve())
    return f"\0eso-edge-{zlib.crc32(path):08x}{zlib.adler32(path):08x}"


class StatusSocket:
    """The daemon's end. The kernel releases the lock and the socket when the process dies."""

    def __init__(self, data_dir: Path) -> None:
        data_dir.mkdir(parents=True, exist_ok=True)
        self._folder_fd = os.open(data_dir, os.O_RDONLY)
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            self._lock()
            if sys.platform != "linux":
                Path(_address(data_dir)).unlink(missing_ok=True)
            self.socket.bind(_address(data_dir))
        except OSError as error:
            self.close()
            if isinstance(error, BlockingIOError) or error.errno == errno.EADDRINUSE:
                raise EsoEdgeError(
                    f"{data_dir}: another eso-edge is already listening into it, or replaying"
                ) from error
            raise EsoEdgeError(f"{data_dir}: cannot be locked ({error.strerror})") from error
        self.socket.listen()
        self.socket.setblocking(False)

    def _lock(self) -> None:
        # `is_locked` holds the lock for an instant, so one refusal does not mean another daemon.
        for _attempt in range(_LOCK_ATTEMPTS):
            with suppress(BlockingIOError):
                fcntl.flock(self._folder_fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            time.sleep(_LOCK_RETRY_S)
        raise BlockingIOError

    def fileno(self) -> int:
        """A descriptor that is readable when a caller waits."""
        return self.socket.fileno()

    def answer(self, get_state: Callable[[bool], DaemonState]) -> None:
        """Answer the caller that waits. `get_state` is told whether to try a write first."""
        with suppress(OSError):
            caller, _caller_address = self.socket.accept()
            with caller:
                caller.settimeout(_CALLER_TIMEOUT_S)
                try_a_write = caller.recv(1) == _TRY_A_WRITE
                caller.sendall(json.dumps(get_state(try_a_write).to_json()).encode())

    def close(self) -> None:
        self.socket.close()
        os.close(self._folder_fd)


def is_locked(data_dir: Path) -> bool:
    """Whether a daemon holds this folder."""
    if sys.platform == "win32" or not data_dir.is_dir():
        return False
    folder_fd = os.open(data_dir, os.O_RDONLY)
    try:
        fcntl.flock(folder_fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(folder_fd)
    return False


def ask(data_dir: Path, timeout_s: float, try_a_write: bool) -> DaemonState | None:
    """The daemon's state, or None if none is there. Raises `TimeoutError` if it does not answer."""
    if sys.platform == "win32":
        return None
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.settimeout(timeout_s)
        try:
            daemon.connect(_address(data_dir))
            daemon.sendall(_TRY_A_WRITE if try_a_write else _ONLY_LOOK)
            with daemon.makefile("rb") as reply:
                return DaemonState.from_json(json.loads(reply.read(_MAX_REPLY_BYTES)))
        except (TimeoutError, BlockingIOError) as error:  # The second means that its queue is full.
            raise TimeoutError from error
        except (OSError, ValueError):  # Nothing is at the address, or the daemon stopped as it answered.
            return None
