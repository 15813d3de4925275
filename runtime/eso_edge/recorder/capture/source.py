"""Keep the source open, cut its audio into unbroken stretches, and name each gap between them."""

from collections.abc import Callable

from eso_edge.recorder.capture import losses
from eso_edge.recorder.capture.child import Capture, Opening
from eso_edge.recorder.capture.clock import steady_s
from eso_edge.recorder.capture.opener import QUICK_START_S, Opener
from eso_edge.recorder.capture.pace import Pace
from eso_edge.recorder.capture.pcm import Samples, SourceError
from eso_edge.recorder.clips.cutter import Clipper
from eso_edge.recorder.config.file import Source
from eso_edge.recorder.daemon.bout_recorder import BoutRecorder
from eso_edge.recorder.daemon.effort import Effort
from eso_edge.store.rows import Cause

FIRST_RETRY_S, _LONGEST_RETRY_S, _REPEAT_RETRY_S = 0.25, 4.0, 60.0
_STEADY_S, _SETTLE_S, _CATCH_UP_S, _DRAIN_S = 10.0, 0.25, 0.5, 0.5
_BEHIND_DETAIL = "audio came faster than it was scored; use fewer or smaller models, or a lower rate"
_FINISHED_DETAIL = "the command played a recording, which is scored only once"


class Listener:
    """`step` never waits. It is due again at `due_s`, or when `watched_fd` has data."""

    def __init__(
        self,
        source: Source,
        opener: Opener,
        hearing: BoutRecorder,
        clipper: Clipper,
        effort: Effort,
        stopping: Callable[[], bool],
    ) -> None:
        self._source, self._opener, self._stopping = source, opener, stopping
        self._hearing, self._clipper, self._effort = hearing, clipper, effort
        self._capture: Capture | None = None
        self._pace: Pace | None = None
        self._played: Opening | None = None
        self._audio_end_s = self.due_s = 0.0
        self._skip_until_s = self._doubt_until_s = self._excused_until_s = 0.0
        self._retry_s = FIRST_RETRY_S
        self.watched_fd: int | None = None
        self.has_ended = self.has_failed = False
        """Whether a source has ended yet, and whether the last did so with a fault."""

    def reached_s(self) -> float:
        """How far effort is known: to the end of the audio, or in a gap until now."""
        return self._pace.end_s if self._pace else max(steady_s(), self._audio_end_s)

    def step(self) -> None:
        try:
            if self._capture:
                self._read(self._capture)
            elif steady_s() >= self.due_s:
                if self._effort.span.cause in (Cause.SCHEDULE, Cause.UNWRITABLE):
                    self._effort.change(self.reached_s(), Cause.STARTING)
                self._capture = self._opener.open(self._played)
                self.due_s, self.watched_fd = steady_s() + QUICK_START_S, self._capture.fd
        except SourceError as error:
            if not self._stopping():
                self._fail(Cause.NO_SOURCE, str(error))

    def pause(self, cause: Cause, detail: str = "") -> None:
        """Score what has arrived, and close the source until the next `step`."""
        capture, self._capture = self._capture, None
        if capture and self._pace:
            deadline_s = steady_s() + _DRAIN_S
            for samples in capture.blocks():
                self._hearing.push(samples)
                if steady_s() > deadline_s:
                    break
        self._cut(cause, detail)
        if capture:
            capture.close()
        self.due_s, self.watched_fd, self._retry_s, self._skip_until_s = 0, None, FIRST_RETRY_S, 0

    def _read(self, capture: Capture) -> None:
        if self._skip_until_s:
            return self._skip(capture)
        if self._waits_for_late_audio(capture):
            return None
        was_blocked = self._pace and losses.was_blocked(capture, self._pace, steady_s())
        received_bytes = capture.received_bytes
        windows_done = self._pace.windows_done if self._pace else 0
        for samples in capture.blocks():
            if not self._pace:
                self._begin(capture, samples)
            self._hearing.push(samples)
            if self._stopping():
                return None
        now_s = steady_s()
        stalls_s = capture.heard_s + (self._source.stall_s if self._pace else self._opener.start_s)
        self.due_s, self.watched_fd = stalls_s, capture.fd
        if capture.has_ended:
            self._fail(Cause.NO_SOURCE)
        elif now_s >= stalls_s and not capture.waiting_s:
            self._fail(Cause.STALLED, f"{self._opener.name} delivers no audio")
        elif not capture.received_bytes and self._effort.span.cause == Cause.STARTING:
            self.due_s = min(stalls_s, capture.opened_s + QUICK_START_S)
            if now_s >= self.due_s:
                self._cut(Cause.STALLED, f"{self._opener.name} has delivered no audio yet")
        elif was_blocked and self._source.device:
            # arecord now catches up, or writes its last samples and tells of an overrun.
            self._excused_until_s = now_s + _CATCH_UP_S
        elif was_blocked:
            self._cut(Cause.BEHIND, _BEHIND_DETAIL)
            self.due_s = self._skip_until_s = now_s
        elif self._pace and capture.received_bytes > received_bytes:
            self._keep_time(self._pace, capture, now_s, self._pace.windows_done > windows_done)
        return None

    def _waits_for_late_audio(self, capture: Capture) -> bool:
        """Late audio catches up in a moment. Otherwise there was a loss, and the stretch ends before it."""
        now_s = steady_s()
        pace = self._pace if now_s > self._excused_until_s else None
        if not (pace and losses.is_short(capture, pace, now_s, self._source.stall_s)):
            self._doubt_until_s = 0
            return False
        self._doubt_until_s = self._doubt_until_s or now_s + _CATCH_UP_S
        if now_s < self._doubt_until_s:
            self.due_s, self.watched_fd = self._doubt_until_s, None
            return True
        self._cut(Cause.LOST, f"{self._opener.name} gave less audio than time has passed; is its rate right?")
        return False

    def _skip(self, capture: Capture) -> None:
        """Throw the backlog away, until audio comes at about its own pace."""
        if steady_s() < self._skip_until_s:
            return
        skipped_s = sum(map(len, capture.blocks())) / capture.pcm.rate_hz
        self.due_s, self.watched_fd = steady_s() + _SETTLE_S, None
        is_calm = skipped_s < min(4 * _SETTLE_S, capture.pipe_s / 2)
        self._skip_until_s = 0 if is_calm else self.due_s

    def _begin(self, capture: Capture, samples: Samples) -> None:
        self._opener.confirm(capture)
        now_s, rate_hz = steady_s(), capture.pcm.rate_hz
        recorded_s = now_s - len(samples) / rate_hz - capture.waiting_s
        self._pace = Pace(max(recorded_s, capture.opened_s, self._audio_end_s), rate_hz, now_s)
        self._hearing.begin(capture.pcm, self._pace, self._opener.name)

    def _keep_time(self, pace: Pace, capture: Capture, now_s: float, has_scored: bool) -> None:
        if capture.waiting_s > 1:
            return
        end_s = pace.end_s
        pace.follow_drift(now_s)
        if abs(pace.end_s - end_s) > 2:
            self._effort.split(end_s, pace.end_s)
        if has_scored and (rest_s := min(pace.rest_s(now_s), capture.pipe_s / 4)):
            self.due_s, self.watched_fd = now_s + rest_s, None

    def _cut(self, cause: Cause, detail: str) -> None:
        at_s = self.reached_s()
        if self._pace:
            self._hearing.end()
            self._clipper.write(is_end=True)
            self._pace, self._audio_end_s, self._doubt_until_s = None, at_s, 0
        self._effort.change(at_s, cause, detail)

    def _fail(self, cause: Cause, detail: str = "") -> None:
        capture, self._capture = self._capture, None
        audio_s = self._pace.position_s if self._pace else 0
        if audio_s > _STEADY_S:
            self._retry_s = FIRST_RETRY_S
        if capture:
            ending = capture.close()
            detail = detail or ending
            # No microphone is faster than real time: this was a file, and it would start from the top.
            if self._source.command and audio_s > 1.25 * (capture.heard_s - capture.opened_s) + 2:
                self._played = capture.opening
            elif audio_s:
                self._played = None
            is_done = self._played is capture.opening and capture.has_ended and not capture.has_failed
            if capture.repeats or is_done:
                cause, detail = Cause.FINISHED, _FINISHED_DETAIL
            elif self._source.device and "overrun" in ending:
                cause, detail = Cause.BEHIND, _BEHIND_DETAIL
        self._cut(cause, detail)
        longest_s = _REPEAT_RETRY_S if cause == Cause.FINISHED else _LONGEST_RETRY_S
        self.due_s, self.watched_fd = steady_s() + self._retry_s, None
        self.has_ended = not self._opener.has_untried
        self.has_failed = not (capture and capture.has_ended and audio_s) or capture.has_failed
        self._retry_s, self._skip_until_s = min(2 * self._retry_s, longest_s), 0
