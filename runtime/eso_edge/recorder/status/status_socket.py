"""How other processes meet the daemon: a lock on its folder, and a socket that tells its state.

Neither writes to the card, so both work when the card does not.
"""

import errno
import fcntl
import json
import os
import socket
import sys
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from eso_edge.errors import EsoEdgeError

State = dict[str, Any]
_TRY_A_WRITE, _ONLY_LOOK = b"w", b"r"


def _address(data_dir: Path) -> str:
    path = os.fsencode(data_dir.resolve())
    name = f"eso-edge-{zlib.crc32(path):08x}{zlib.adler32(path):08x}"
    return f"\0{name}" if sys.platform == "linux" else str(data_dir / ".socket")


def is_locked(data_dir: Path) -> bool:
    folder = os.open(data_dir, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(folder)
    return False


class StatusSocket:
    """The daemon's end. The kernel lets go of both parts when the process dies."""

    def __init__(self, data_dir: Path) -> None:
        data_dir.mkdir(parents=True, exist_ok=True)
        self._folder = os.open(data_dir, os.O_RDONLY)
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            self._lock()
            if sys.platform != "linux":
                Path(_address(data_dir)).unlink(missing_ok=True)
            self.socket.bind(_address(data_dir))
        except OSError as error:
            self.close()
            is_taken = isinstance(error, BlockingIOError) or error.errno == errno.EADDRINUSE
            cause = (
                "another eso-edge is already listening into it"
                if is_taken
                else f"cannot be locked ({error.strerror})"
            )
            raise EsoEdgeError(f"{data_dir}: {cause}") from error
        self.socket.listen()
        self.socket.setblocking(False)

    def _lock(self) -> None:
        # `is_locked` holds the lock for an instant.
        for _ in range(10):
            with suppress(BlockingIOError):
                return fcntl.flock(self._folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(0.03)
        raise BlockingIOError

    def answer(self, state: Callable[[bool], State]) -> None:
        """`state` is told whether to try a write first."""
        with suppress(OSError), self.socket.accept()[0] as caller:
            caller.settimeout(0.2)
            caller.sendall(json.dumps(state(caller.recv(1) == _TRY_A_WRITE)).encode())

    def close(self) -> None:
        self.socket.close()
        os.close(self._folder)


def ask(data_dir: Path, timeout_s: float, try_a_write: bool) -> State | None:
    """The daemon's state, or None if none is there. Raises `TimeoutError` if it does not answer."""
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.settimeout(timeout_s)
        try:
            daemon.connect(_address(data_dir))
            daemon.sendall(_TRY_A_WRITE if try_a_write else _ONLY_LOOK)
            with daemon.makefile("rb") as reply:
                state: State = json.loads(reply.read(1 << 20))
        except BlockingIOError as error:  # Its queue of callers is full.
            raise TimeoutError from error
        except (ConnectionError, FileNotFoundError, ValueError):
            return None
    return state
