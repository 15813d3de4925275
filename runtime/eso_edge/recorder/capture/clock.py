"""The clocks that a recorder reads. Tests pass in one of their own."""

import ctypes
import sys
import time
from typing import Protocol

_ADJTIMEX_TIME_ERROR = 5
_TIMEX_BYTES = 512


class Clock(Protocol):
    """A steady clock for durations, and a wall clock that can be set."""

    def steady_s(self) -> float:
        """Seconds from an arbitrary start. It never jumps."""

    def wall_utc(self) -> float:
        """Seconds since 1970, as the system believes."""

    def is_synchronised(self) -> bool:
        """Whether NTP, chrony or GPS is keeping the wall clock right."""


class SystemClock:
    """The operating system's clocks."""

    def steady_s(self) -> float:
        if sys.platform == "linux":
            # Unlike the monotonic clock, this one also counts while a laptop sleeps.
            return time.clock_gettime(time.CLOCK_BOOTTIME)
        return time.monotonic()

    def wall_utc(self) -> float:
        return time.time()

    def is_synchronised(self) -> bool:
        if sys.platform != "linux":
            return False
        # With a zeroed `struct timex`, the call only reads.
        status: int = ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(_TIMEX_BYTES))
        return 0 <= status < _ADJTIMEX_TIME_ERROR
