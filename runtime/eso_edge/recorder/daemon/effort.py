"""The record of when the recorder listened, and why it did not."""

import os
from collections import deque
from dataclasses import replace
from itertools import count

from eso_edge.recorder.capture.clock import Clock, steady_s
from eso_edge.recorder.log import log
from eso_edge.store.rows import PLANNED, Cause, Span
from eso_edge.store.writer import Store

# Readers look this far back for a span of listening that reaches into their range.
_LONGEST_LISTENING_S = 6 * 3600
_FAULTS, _FAULTS_WITHIN_S = 5, 120


class Effort:
    """Spans follow each other without holes. Times are steady, and become UTC when a span begins."""

    def __init__(self, store: Store, clock: Clock, recorder: str, now_s: float) -> None:
        self._store, self._clock, self._recorder = store, clock, recorder
        self._numbers = count()
        self._faults: deque[tuple[float, str]] = deque(maxlen=_FAULTS)
        self._begin(now_s, Cause.STARTING, "")
        self.since_s = now_s
        """When the present cause began."""
        self.fault_before_rest: str | None = None
        """Outside the schedule, what was wrong when the microphone was last open."""

    def recurring_fault(self, now_s: float) -> str | None:
        """A source that fails again and again is listening at most moments, but does not work."""
        is_recurring = len(self._faults) == _FAULTS and now_s - self._faults[0][0] < _FAULTS_WITHIN_S
        return self._faults[-1][1] if is_recurring else None

    def _span(self, start_utc: float, duration_s: float, cause: Cause, detail: str) -> Span:
        # Counted, so that spans which start at one moment sort in their order.
        span_id, synced = f"{next(self._numbers):08x}{os.urandom(4).hex()}", self._clock.synced
        return Span(start_utc, span_id, duration_s, cause, detail, self._recorder, synced)

    def _begin(self, at_s: float, cause: Cause, detail: str) -> None:
        self._start_s, self.span = at_s, self._span(self._clock.utc(at_s), 0, cause, detail)

    def save(self, at_s: float, is_urgent: bool = False) -> None:
        """Record the present span as far as this."""
        self._store.put(replace(self.span, duration_s=max(0, at_s - self._start_s)), is_urgent)
        if self.span.cause == Cause.LISTENING and at_s - self._start_s > _LONGEST_LISTENING_S:
            self._begin(at_s, Cause.LISTENING, self.span.detail)

    def split(self, end_s: float, start_s: float) -> None:
        """Go on under the same cause, after the clock or the audio's place in time has moved."""
        self.save(end_s, is_urgent=True)
        end_utc = self.span.start_utc + max(0, end_s - self._start_s)
        if (skipped_s := self._clock.utc(start_s) - end_utc) > 1:
            self._store.put(self._span(end_utc, skipped_s, Cause.CLOCK, ""))
        self._begin(start_s, Cause(self.span.cause), self.span.detail)
        self.save(start_s)

    def change(self, at_s: float, cause: Cause, detail: str = "") -> None:
        if (cause, detail) == (self.span.cause, self.span.detail):
            return
        if cause == self.span.cause:
            # Retries make one gap, however their messages vary.
            self.span = replace(self.span, detail=detail)
            return
        at_s = self.since_s = max(at_s, self._start_s)
        is_rest_after_fault = cause == Cause.SCHEDULE and self.span.cause not in PLANNED
        self.fault_before_rest = Cause(self.span.cause).value if is_rest_after_fault else None
        self.save(at_s)
        self._begin(at_s, cause, detail)
        self.save(at_s, is_urgent=True)
        words = f"{cause.value}: {detail}" if detail else cause.value
        if cause not in PLANNED:
            self._faults.append((steady_s(), words))
        if cause != Cause.STARTING:
            log(words)
