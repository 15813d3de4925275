"""Steady time for durations, and the wall clock's offset from it, which can jump."""

import ctypes
import sys
import time

_JUMP_S = 1.0
_SYNC_CHECK_S = 10.0
_TIME_ERROR = 5
# CLOCK_BOOTTIME also counts while a laptop sleeps.
_STEADY = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def steady_s() -> float:
    return time.clock_gettime(_STEADY)


def is_synchronised() -> bool:
    """Whether the kernel says that NTP, chrony or GPS is keeping the clock right."""
    if sys.platform != "linux":
        return False
    # A zeroed `struct timex` only reads.
    return bool(0 <= ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512)) < _TIME_ERROR)


class Clock:
    """Turns steady times into UTC."""

    def __init__(self) -> None:
        self._checked_s = steady_s()
        self._offset_s = time.time() - self._checked_s
        self.synced = is_synchronised()

    def utc(self, at_s: float) -> float:
        return at_s + self._offset_s

    def has_changed(self) -> bool:
        """Follow the wall clock. True if it was set, or gained or lost synchronisation."""
        now_s = steady_s()
        offset_s = time.time() - now_s
        was_interrupted = steady_s() - now_s > 0.1
        has_jumped = abs(offset_s - self._offset_s) > _JUMP_S and not was_interrupted
        if not has_jumped and now_s - self._checked_s < _SYNC_CHECK_S:
            return False
        was_synced, self.synced, self._checked_s = self.synced, is_synchronised(), now_s
        if has_jumped:
            self._offset_s = offset_s
        return has_jumped or was_synced != self.synced
