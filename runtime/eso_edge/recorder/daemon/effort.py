"""Write the record of when the recorder listened, and why it did not.

That includes dead time, in which a source delivers samples, but no live signal.
"""

import math
import os
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from itertools import count

from eso_edge.recorder.clock import UtcClock
from eso_edge.recorder.daemon.condition import Condition
from eso_edge.recorder.log import log
from eso_edge.store.card.rows import Span
from eso_edge.store.card.writer import Store
from eso_edge.store.records import Cause

# Readers look only so far back for a span of listening that reaches into their range.
_MAX_LISTENING_SPAN_S = 6 * 3600
_MIN_SKIPPED_S = 1.0

_DEAD_DETAIL = "the input is silent, constant or only its last bit; check the microphone, its cable and gain"
_CHANGE_CONDITION_AFTER_S = 3
_FREQUENT_DROPOUTS = 10
_FREQUENT_WITHIN_S = 120
_LOG_DROPOUTS_EVERY_S = 600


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


class DeadTime:
    """Puts every dead second into the effort, but changes the condition only for a few in a row.

    A shorter run is a dropout. Dropouts are logged together, and are a fault when they are frequent.
    Times are steady.
    """

    def __init__(self, effort: EffortLog, condition: Condition) -> None:
        self._effort = effort
        self._condition = condition
        self._recent_dropouts_s: deque[float] = deque(maxlen=_FREQUENT_DROPOUTS)
        self._unlogged_dropouts = 0
        self._next_log_s = -math.inf
        self.begin(listening_detail="")

    def begin(self, listening_detail: str) -> None:
        """A new stretch begins."""
        self._listening_detail = listening_detail
        self._dead_run: range | None = None
        """The latest dead seconds in a row, counted from the stretch's start."""
        self._is_run_open = False

    def fault(self, now_s: float) -> str | None:
        dropouts_s = self._recent_dropouts_s
        if len(dropouts_s) == _FREQUENT_DROPOUTS and now_s - dropouts_s[0] < _FREQUENT_WITHIN_S:
            return "the input keeps dropping out for moments; check the microphone's cable and power"
        return None

    def follow(self, origin_s: float, dead_seconds: Iterable[float], judged_s: float) -> None:
        """Take the starts of more dead seconds. The stretch is now judged as far as `judged_s`."""
        for second in map(round, dead_seconds):
            self._follow_live_signal(origin_s, second)
            self._follow_dead_second(origin_s, second)
        self._follow_live_signal(origin_s, judged_s)

    def _follow_dead_second(self, origin_s: float, second: int) -> None:
        if self._dead_run and self._is_run_open:
            self._dead_run = range(self._dead_run.start, second + 1)
        else:
            self._dead_run = range(second, second + 1)
            self._is_run_open = True
            self._effort.change(origin_s + second, Cause.DEAD, _DEAD_DETAIL)
        if len(self._dead_run) == _CHANGE_CONDITION_AFTER_S:
            self._condition.change(origin_s + self._dead_run.start, Cause.DEAD, _DEAD_DETAIL)

    def _follow_live_signal(self, origin_s: float, until_s: float) -> None:
        """The signal was live from the last dead second up to `until_s`."""
        run = self._dead_run
        if run is None or until_s <= run.stop:
            return
        if self._is_run_open:
            self._is_run_open = False
            self._effort.change(origin_s + run.stop, Cause.LISTENING, self._listening_detail)
            if len(run) < _CHANGE_CONDITION_AFTER_S:
                self._count_dropout(origin_s + run.start)
        if until_s - run.stop >= _CHANGE_CONDITION_AFTER_S:
            self._dead_run = None
            self._condition.change(origin_s + run.stop, Cause.LISTENING, self._listening_detail)

    def _count_dropout(self, at_s: float) -> None:
        self._recent_dropouts_s.append(at_s)
        self._unlogged_dropouts += 1
        if at_s >= self._next_log_s:
            log(f"{self._unlogged_dropouts} short dropout(s) of the input, counted as dead time")
            self._unlogged_dropouts = 0
            self._next_log_s = at_s + _LOG_DROPOUTS_EVERY_S
