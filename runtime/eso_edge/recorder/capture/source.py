"""Keep a microphone or command running, and tell what happens to it as events.

    state        what happens                                        event                next state
    ----------   -------------------------------------------------   ------------------   ----------
    PAUSED       `step` is called                                    Gap(starting)        CLOSED
    CLOSED       the retry delay is over, and it opens                                    WAITING
                 ... or it cannot be opened                          Gap(source failed)   CLOSED
    WAITING      the first samples come                              Started, Block       FLOWING
                 none has come 4 s after the first opening           Gap(source stalled)  WAITING
    FLOWING      samples come                                        Block                FLOWING
                 ... and the consumer has no use for more just yet   Block                RESTING
                 too few come for the time that has passed                                LATE
                 the source has been too slow for minutes            Gap(audio lost)      WAITING
                 we read too late, and a command's pipe was full     Gap(fell behind)     DISCARDING
    RESTING      enough audio should have gathered                   as FLOWING
    LATE         the audio catches up within half a second           Block                FLOWING
                 ... or it does not                                  Gap(audio lost)      WAITING
    DISCARDING   the backlog is thrown away                                               WAITING
    when open    nothing comes for `stall_s`                         Gap(source stalled)  CLOSED
                 the program exits                                   Gap(source failed)   CLOSED
                 ... because arecord had an overrun                  Gap(fell behind)     CLOSED
    any          `pause` is called                                   Gap(its cause)       PAUSED

With `once`, ENDED takes the place of CLOSED after an attempt, and nothing follows it. A gap's cause is
given as users see it; `store.rows.Cause` has the names. RESTING only saves wake-ups: the microphone
goes on recording into the pipe. The schedule's rests close it, through `pause`.

When a microphone is pulled, arecord either exits or blocks for ever:

                exits, or is silent for `stall_s`                   found by name again
    FLOWING  ------------------------------------>  CLOSED  ---------------------------->  WAITING
       ^                     Gap                     |   ^                                    |
       |                                             '---'  not there: Gap, and retry         |
       |                                                    after 0.25, 0.5, ... 4 s          |
       '---------------------------------------  Started  ------------------------------------'

The gap begins at the last sample, not when it was noticed. `daemon/__init__.py` says what follows from it.
"""

import math
from collections.abc import Callable, Iterator
from enum import Enum, auto

from eso_edge.recorder.capture.events import Block, Gap, SourceEvent, Started
from eso_edge.recorder.capture.opener import QUICK_START_S, Opener
from eso_edge.recorder.capture.pcm import Samples, SourceError
from eso_edge.recorder.capture.process import Capture
from eso_edge.recorder.capture.timing import (
    DELIVERY_EVERY_S,
    MAX_LIVE_SPEED,
    Pace,
    SpeedMeter,
    describe_wrong_speed,
)
from eso_edge.recorder.clock import Clock
from eso_edge.store.records import Cause

_FIRST_RETRY_DELAY_S = 0.25
_MAX_RETRY_DELAY_S = 4.0
_RESET_RETRY_DELAY_AFTER_S = 10.0
_CATCH_UP_WITHIN_S = 0.5
_DISCARD_EVERY_S = 0.25
_MAX_FILL_WHILE_RESTING = 0.7
_MAX_DRAIN_S = 0.5
_MIN_TOLERATED_LAG_S = 1.5
_MIN_BEHIND_S = 2.0
_SPEED_PERIOD_S = 10.0
_BEHIND_DETAIL = "audio came faster than it was scored; use fewer or smaller models, or a lower rate"


class SourceState(Enum):
    """The states in the table above."""

    PAUSED = auto()
    CLOSED = auto()
    WAITING = auto()
    FLOWING = auto()
    RESTING = auto()
    LATE = auto()
    DISCARDING = auto()
    ENDED = auto()


class LiveSource:
    """A microphone or command that is kept running, by the states in the table above.

    `step` never waits: call it again at `due_s`, or when `watched_fd` has data.

    `wanted_s` gives the length that the stretch must reach before the consumer can use more of it. Until
    then the source lets audio gather, and asks not to be woken. By default, every delivery wakes it.
    """

    # Set when the source is opened.
    _capture: Capture
    _opened_s: float
    _last_data_s: float
    _has_delivered: bool
    # Set when a stretch starts.
    _pace: Pace

    def __init__(
        self,
        opener: Opener,
        clock: Clock,
        stall_s: float,
        *,
        once: bool = False,
        wanted_s: Callable[[], float] = lambda: 0,
        is_stopping: Callable[[], bool] = lambda: False,
    ) -> None:
        self._opener = opener
        self._clock = clock
        self._stall_s = stall_s
        self._tolerated_lag_s = max(_MIN_TOLERATED_LAG_S, stall_s / 2)
        self._once = once
        self._wanted_s = wanted_s
        self._is_stopping = is_stopping
        self._speed_meter = SpeedMeter(_SPEED_PERIOD_S)
        self._retry_delay_s = _FIRST_RETRY_DELAY_S
        self._last_gap = Gap(at_s=0, cause=Cause.STARTING)
        self._may_lag_until_s = 0.0
        self.state = SourceState.PAUSED
        self.due_s = 0.0
        self.watched_fd: int | None = None

    @property
    def has_failed(self) -> bool:
        """With `once`, whether it ended in any other way than a recording does."""
        return self.state is SourceState.ENDED and self._last_gap.cause != Cause.FINISHED

    @property
    def speed_fault(self) -> str | None:
        """A sentence, if in the last minutes a live source gave more or less audio than time passed."""
        speed = self._speed_meter.speed
        if speed is None or speed >= MAX_LIVE_SPEED:
            return None
        if abs(self._speed_meter.missing_s) <= self._tolerated_lag_s:
            return None
        return describe_wrong_speed(self._capture.name, speed, self._capture.pcm.rate_hz)

    def reached_s(self) -> float:
        """How far time is accounted for: to the end of the audio, or in a gap until now."""
        if self._is_in_stretch:
            return self._pace.end_s
        return max(self._clock.steady_s(), self._last_gap.at_s)

    def step(self) -> Iterator[SourceEvent]:
        """Do what is due. Handle each event before taking the next, and take them all."""
        if self.state is SourceState.PAUSED:
            yield self._gap(Cause.STARTING, "", SourceState.CLOSED)
        is_due = self._clock.steady_s() >= self.due_s
        try:
            if self.state in (SourceState.WAITING, SourceState.FLOWING):
                yield from self._read_unless_late()
            elif self.state is SourceState.RESTING and is_due:
                yield from self._end_rest()
            elif self.state is SourceState.CLOSED and is_due:
                self._open()
            elif self.state is SourceState.LATE and is_due:
                yield from self._judge_late_audio()
            elif self.state is SourceState.DISCARDING and is_due:
                self._discard_backlog()
        except SourceError as error:
            if not self._is_stopping():  # A stop cuts the search for a microphone short.
                yield self._close_and_retry(Cause.NO_SOURCE, str(error))

    def pause(self, cause: Cause) -> Iterator[SourceEvent]:
        """Give what has arrived, and close the source until the next `step`."""
        if self.state in (SourceState.FLOWING, SourceState.RESTING):
            deadline_s = self._clock.steady_s() + _MAX_DRAIN_S
            for samples in self._capture.read_blocks():
                yield self._block(samples)
                if self._clock.steady_s() > deadline_s:
                    break
        if self._is_open:
            self._capture.close()
        self._retry_delay_s = _FIRST_RETRY_DELAY_S
        self._sleep_until(0)
        yield self._gap(cause, "", SourceState.PAUSED)

    @property
    def _is_in_stretch(self) -> bool:
        return self.state in (SourceState.FLOWING, SourceState.RESTING, SourceState.LATE)

    @property
    def _is_open(self) -> bool:
        return self.state not in (SourceState.PAUSED, SourceState.CLOSED, SourceState.ENDED)

    def _open(self) -> None:
        self._capture = self._opener.open()
        self._opened_s = self._clock.steady_s()
        self._last_data_s = self._opened_s
        self._has_delivered = False
        self._speed_meter.restart()
        self.state = SourceState.WAITING
        self._watch_until(self._opened_s + QUICK_START_S)

    def _read_unless_late(self) -> Iterator[SourceEvent]:
        if self.state is SourceState.FLOWING and self._is_short_of_the_clock():
            self.state = SourceState.LATE
            self._sleep_until(self._clock.steady_s() + _CATCH_UP_WITHIN_S)
        else:
            yield from self._read()

    def _end_rest(self) -> Iterator[SourceEvent]:
        """Read what gathered in a rest. Too little means that the source fell silent, at an unknown time.

        What waits is taken to be from before that. The shortfall shows again as soon as more comes.
        """
        self.state = SourceState.FLOWING
        yield from self._read(arrived_by_s=self._last_data_s + self._capture.waiting_s + DELIVERY_EVERY_S)

    def _judge_late_audio(self) -> Iterator[SourceEvent]:
        """Audio that was only late has caught up by now. Otherwise what waits follows a loss."""
        if self._is_short_of_the_clock():
            silent_s = self._clock.steady_s() - self._last_data_s - self._capture.waiting_s
            if silent_s > self._tolerated_lag_s:
                # One long loss says nothing of the rate, unlike a lag that has built up.
                self._speed_meter.restart()
            detail = f"{self._capture.name} gave less audio than time has passed; is its rate right?"
            yield self._gap(Cause.LOST, detail, SourceState.WAITING)
        else:
            self.state = SourceState.FLOWING
        yield from self._read()

    def _read(self, arrived_by_s: float = math.inf) -> Iterator[SourceEvent]:
        """Give the audio that waits, and decide what comes next."""
        capture = self._capture
        was_blocked = self.state is SourceState.FLOWING and self._has_blocked_the_capture()
        bytes_before = capture.received_bytes
        for samples in capture.read_blocks():
            if self.state is SourceState.WAITING:
                yield self._start_stretch(samples)
            yield self._block(samples)
            if self._is_stopping():
                return
        now_s = self._clock.steady_s()
        has_new_data = capture.received_bytes > bytes_before
        if was_blocked:
            self._last_data_s = now_s  # It had more to give.
        elif has_new_data:
            self._last_data_s = min(now_s, arrived_by_s)
        stalls_s = self._last_data_s + self._silence_timeout_s()
        self._watch_until(stalls_s)

        if capture.has_ended:
            yield self._close_after_exit()
        elif now_s >= stalls_s and not capture.waiting_s:
            yield self._close_and_retry(Cause.STALLED, f"{capture.name} delivers no audio")
        elif self.state is SourceState.WAITING:
            yield from self._report_slow_start(now_s)
        elif was_blocked and capture.reports_overruns:
            # arecord now catches up, or writes its last samples and exits.
            self._may_lag_until_s = now_s + _CATCH_UP_WITHIN_S
        elif was_blocked:
            self._speed_meter.restart()
            self._sleep_until(now_s)
            yield self._gap(Cause.BEHIND, _BEHIND_DETAIL, SourceState.DISCARDING)
        elif has_new_data and capture.waiting_s <= 1:
            yield from self._follow_drift(now_s)
            self._rest_if_possible(now_s)

    def _start_stretch(self, samples: Samples) -> Started:
        capture = self._capture
        now_s = self._clock.steady_s()
        if not self._has_delivered:
            self._has_delivered = True
            self._opener.note_success(start_delay_s=now_s - self._opened_s)
        recorded_s = now_s - len(samples) / capture.pcm.rate_hz - capture.waiting_s
        # A source that is faster than real time must not reach back into what is accounted for.
        origin_s = max(recorded_s, self._opened_s, self._last_gap.at_s)
        self._pace = Pace(origin_s, capture.pcm.rate_hz, now_s)
        self.state = SourceState.FLOWING
        return Started(at_s=origin_s, pcm=capture.pcm, source_name=capture.name)

    def _block(self, samples: Samples) -> Block:
        self._pace.frames += len(samples)
        self._speed_meter.add(self._clock.steady_s(), len(samples) / self._capture.pcm.rate_hz)
        return Block(samples, origin_s=self._pace.origin_s)

    def _gap(self, cause: Cause, detail: str, next_state: SourceState) -> Gap:
        self._last_gap = Gap(at_s=self.reached_s(), cause=cause, detail=detail)
        self.state = next_state
        return self._last_gap

    def _silence_timeout_s(self) -> float:
        if self.state is SourceState.WAITING:
            return max(self._stall_s, self._opener.start_timeout_s)
        return self._stall_s

    def _report_slow_start(self, now_s: float) -> Iterator[Gap]:
        """`starting` counts as healthy, so it must not last as long as a slow stream is waited for."""
        if self._last_gap.cause != Cause.STARTING:
            return
        report_s = self._opened_s + QUICK_START_S
        if now_s < report_s:
            self._watch_until(min(self.due_s, report_s))
        else:
            detail = f"{self._capture.name} has delivered no audio yet"
            yield self._gap(Cause.STALLED, detail, SourceState.WAITING)

    @property
    def _full_pipe_s(self) -> float:
        # Small writes can fill a pipe's pages by no more than half.
        return self._capture.capacity_s / 2

    def _has_blocked_the_capture(self) -> bool:
        """Whether a live source found its pipe full, and may have dropped audio after what waits there."""
        lag_s = self._clock.steady_s() - self._pace.end_s
        return lag_s > max(self._full_pipe_s, _MIN_BEHIND_S) and self._capture.waiting_s >= self._full_pipe_s

    def _is_short_of_the_clock(self) -> bool:
        """Whether audio waits, but too little for the time that has passed."""
        now_s = self._clock.steady_s()
        lag_s = now_s - self._pace.end_s
        if lag_s <= self._tolerated_lag_s or now_s <= self._may_lag_until_s:
            return False
        waiting_s = self._capture.waiting_s
        return 0 < waiting_s < self._full_pipe_s and lag_s - waiting_s > self._tolerated_lag_s

    def _follow_drift(self, now_s: float) -> Iterator[Gap]:
        drift_s = self._pace.measure_drift_s(now_s)
        if drift_s > 0 and (fault := self.speed_fault):
            # No sound card drifts this much: the time was not heard.
            yield self._gap(Cause.LOST, fault, SourceState.WAITING)
        else:
            self._pace.origin_s += drift_s

    def _rest_if_possible(self, now_s: float) -> None:
        has_fallen_silent = now_s - self._last_data_s > 2 * DELIVERY_EVERY_S
        if self.state is not SourceState.FLOWING or has_fallen_silent:
            return
        rest_s = min(
            self._pace.rest_s(now_s, self._wanted_s()),
            self._full_pipe_s * _MAX_FILL_WHILE_RESTING,
            self._stall_s + 2 * DELIVERY_EVERY_S,
        )
        if rest_s > DELIVERY_EVERY_S:
            self.state = SourceState.RESTING
            self._sleep_until(now_s + rest_s)

    def _discard_backlog(self) -> None:
        """Throw audio away until it comes at about its own pace."""
        frames = sum(len(samples) for samples in self._capture.read_blocks())
        now_s = self._clock.steady_s()
        self._last_data_s = now_s
        if frames / self._capture.pcm.rate_hz < min(4 * _DISCARD_EVERY_S, self._full_pipe_s):
            self.state = SourceState.WAITING
        self._sleep_until(now_s + _DISCARD_EVERY_S)

    def _close_after_exit(self) -> Gap:
        ending = self._capture.close()
        if ending.is_overrun:
            return self._retry(Cause.BEHIND, _BEHIND_DETAIL)
        if ending.has_failed or not self._is_in_stretch:
            return self._retry(Cause.NO_SOURCE, ending.description)
        if self._once:
            return self._retry(Cause.FINISHED, ending.description)
        return self._retry(Cause.NO_SOURCE, f"{ending.description}; to play a file just once, pass --once")

    def _close_and_retry(self, cause: Cause, detail: str) -> Gap:
        if self._is_open:
            self._capture.close()
        return self._retry(cause, detail)

    def _retry(self, cause: Cause, detail: str) -> Gap:
        if self._is_in_stretch and self._pace.duration_s > _RESET_RETRY_DELAY_AFTER_S:
            self._retry_delay_s = _FIRST_RETRY_DELAY_S
        self._sleep_until(self._clock.steady_s() + self._retry_delay_s)
        self._retry_delay_s = min(2 * self._retry_delay_s, _MAX_RETRY_DELAY_S)
        if self._once and not self._opener.has_untried_formats:
            return self._gap(cause, detail, SourceState.ENDED)
        return self._gap(cause, detail, SourceState.CLOSED)

    def _watch_until(self, due_s: float) -> None:
        self.due_s = due_s
        self.watched_fd = self._capture.fd

    def _sleep_until(self, due_s: float) -> None:
        self.due_s = due_s
        self.watched_fd = None
