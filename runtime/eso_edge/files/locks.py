"""Keep other threads and processes from writing a file. The system frees the lock of a process that dies."""

import errno
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

_RETRY_AFTER_S = 0.005
_LONGEST_RETRY_S = 0.5


@contextmanager
def locked(path: Path, limit_s: float = math.inf, on_waiting: Callable[[], object] = list) -> Iterator[None]:
    """Hold the lock that `path` stands for. It is a file of its own, so what it guards may be replaced."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Reading is enough to lock it, so it serves every user who may write to the folder.
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o666)
    try:
        lock_until_closed(descriptor, limit_s, on_waiting)
        yield
    finally:
        os.close(descriptor)


def lock_until_closed(
    descriptor: int, limit_s: float = math.inf, on_waiting: Callable[[], object] = list
) -> None:
    """Wait for an open file's lock. Raises `TimeoutError` after `limit_s`."""
    started_s = time.monotonic()
    if _try_lock(descriptor):
        return
    on_waiting()
    while not _try_lock(descriptor):
        waited_s = time.monotonic() - started_s
        if waited_s > limit_s:
            raise TimeoutError(errno.ETIMEDOUT, "another program keeps it locked")
        time.sleep(min(_LONGEST_RETRY_S, _RETRY_AFTER_S + waited_s / 10))


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    except OSError:
        pass  # Some network shares have no locks.
    return True
