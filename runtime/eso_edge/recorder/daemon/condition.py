"""What the recorder is doing now, as `status` and the log tell it."""

from collections import deque
from dataclasses import dataclass

from eso_edge.recorder.clock import Clock
from eso_edge.recorder.log import log
from eso_edge.store.records import PLANNED, Cause

_RECURRING_FAULTS = 5
_RECURRING_WITHIN_S = 120


@dataclass(frozen=True)
class _Fault:
    """An unplanned gap, and when it was noticed."""

    at_s: float
    description: str


class Condition:
    """The present cause, with the faults that led up to it. Each change of cause is logged."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._faults: deque[_Fault] = deque(maxlen=_RECURRING_FAULTS)
        self.cause = Cause.STARTING
        self.detail = ""
        self.since_s = clock.steady_s()
        self.fault_before_rest: str | None = None
        """Outside the schedule, what was wrong when the microphone was last open."""
        self.has_changed = False
        """Set by each change of cause. The loop then commits, and clears it."""

    @property
    def recurring_fault(self) -> str | None:
        """A source that fails again and again is listening at most moments, but does not work."""
        if len(self._faults) < _RECURRING_FAULTS:
            return None
        if self._clock.steady_s() - self._faults[0].at_s >= _RECURRING_WITHIN_S:
            return None
        return self._faults[-1].description

    def change(self, at_s: float, cause: Cause, detail: str = "") -> None:
        self.detail = detail
        if cause == self.cause:
            return
        self.fault_before_rest = None
        if cause == Cause.SCHEDULE and self.cause not in PLANNED:
            self.fault_before_rest = self.cause.value
        self.cause = cause
        self.since_s = at_s
        self.has_changed = True
        description = f"{cause.value}: {detail}" if detail else cause.value
        if cause not in PLANNED:
            self._faults.append(_Fault(self._clock.steady_s(), description))
        if cause != Cause.STARTING:
            log(description)
