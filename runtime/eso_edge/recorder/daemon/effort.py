"""Write the record of when the recorder listened, and why it did not."""

import os
from dataclasses import replace
from itertools import count

from eso_edge.recorder.daemon.utc_clock import UtcClock
from eso_edge.store.card.rows import Span
from eso_edge.store.card.writer import Store
from eso_edge.store.records import Cause

# Readers look only so far back for a span of listening that reaches into their range.
_MAX_LISTENING_SPAN_S = 6 * 3600
_MIN_SKIPPED_S = 1.0


class EffortLog:
    """Writes spans that follow each other without holes. Nothing reads it back; `Condition` is the state.

    Times are steady, and become UTC when a span begins.
    """

    _span: Span
    _start_s: float

    def __init__(self, store: Store, clock: UtcClock, recorder: str, now_s: float) -> None:
        self._store = store
        self._clock = clock
        self._recorder = recorder
        self._span_numbers = count()
        self._trusted_until_utc: float | None = None
        self._begin(now_s, Cause.STARTING, "")

    def change(self, at_s: float, cause: Cause, detail: str = "") -> None:
        """From this time on, the cause is another."""
        if cause == self._span.cause:
            # Retries make one gap, however their messages vary.
            self._span = replace(self._span, detail=detail)
            return
        at_s = max(at_s, self._start_s)
        self.save(at_s)
        self._begin(at_s, cause, detail)
        self.save(at_s)

    def save(self, at_s: float) -> None:
        """Record the present span as far as this."""
        self._put(at_s, is_urgent=False)
        if self._span.cause == Cause.LISTENING and at_s - self._start_s > _MAX_LISTENING_SPAN_S:
            self._begin(at_s, Cause.LISTENING, self._span.detail)

    def split(self, end_s: float, start_s: float) -> None:
        """Go on under the same cause, after the clock or the audio's place in time has moved."""
        ended = self._put(end_s, is_urgent=True)
        self._put_skipped_time(ended.end_utc, self._clock.utc(start_s) - ended.end_utc, ended.clock_synced)
        self._begin(start_s, Cause(ended.cause), ended.detail)
        self._put(start_s, is_urgent=True)
        if ended.clock_synced:
            self._trusted_until_utc = self._span.start_utc

    def correct_clock(self, step_s: float) -> None:
        """Follow `Store.correct_clock`, which has moved the spans since the clock was last synchronised."""
        self._span = self._span.corrected(step_s)
        if self._trusted_until_utc is not None:
            self._put_skipped_time(self._trusted_until_utc, step_s, clock_synced=True)
            self._trusted_until_utc += step_s

    def _put_skipped_time(self, start_utc: float, duration_s: float, clock_synced: bool) -> None:
        if duration_s > _MIN_SKIPPED_S:
            span = self._new_span(start_utc, Cause.CLOCK, "")
            self._store.put(replace(span, duration_s=duration_s, clock_synced=clock_synced))

    def _begin(self, at_s: float, cause: Cause, detail: str) -> None:
        self._start_s = at_s
        self._span = self._new_span(self._clock.utc(at_s), cause, detail)

    def _put(self, end_s: float, is_urgent: bool) -> Span:
        span = replace(self._span, duration_s=max(0, end_s - self._start_s))
        self._store.put(span, is_urgent)
        return span

    def _new_span(self, start_utc: float, cause: Cause, detail: str) -> Span:
        return Span(
            start_utc=start_utc,
            # Numbered, so that spans which start at one moment sort in their order.
            id=f"{next(self._span_numbers):08x}{os.urandom(4).hex()}",
            duration_s=0,
            cause=cause,
            detail=detail,
            recorder=self._recorder,
            clock_synced=self._clock.is_synced,
        )
