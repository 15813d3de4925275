"""The clocks that a recorder reads, and how steady times become UTC. Tests pass in a clock of their own."""

import ctypes
import sys
import time
from dataclasses import dataclass
from typing import Protocol

_ADJTIMEX_TIME_ERROR = 5
_TIMEX_BYTES = 512

_MIN_STEP_S = 1.0
_MAX_READING_S = 0.1
_CHECK_SYNCHRONISATION_EVERY_S = 10.0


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


@dataclass(frozen=True)
class ClockChange:
    """The wall clock was set, or it gained or lost synchronisation."""

    step_s: float
    was_synced: bool


class UtcClock:
    """Keeps one offset between the steady clock and UTC, until `check` finds that the clock was set."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._checked_s = clock.steady_s()
        self._offset_s = clock.wall_utc() - self._checked_s
        self.is_synced = clock.is_synchronised()

    def utc(self, steady_s: float) -> float:
        return steady_s + self._offset_s

    def check(self) -> ClockChange | None:
        now_s = self._clock.steady_s()
        step_s = self._clock.wall_utc() - self.utc(now_s)
        # A pause between reading the two clocks would look like a step.
        was_interrupted = self._clock.steady_s() - now_s > _MAX_READING_S
        if was_interrupted or abs(step_s) <= _MIN_STEP_S:
            step_s = 0
        if not step_s and now_s - self._checked_s < _CHECK_SYNCHRONISATION_EVERY_S:
            return None
        was_synced = self.is_synced
        self.is_synced = self._clock.is_synchronised()
        self._checked_s = now_s
        self._offset_s += step_s
        if step_s or self.is_synced != was_synced:
            return ClockChange(step_s, was_synced)
        return None
