"""Follow the seconds in which a source delivers samples, but no live signal."""

import math
from collections import deque
from collections.abc import Iterable

from eso_edge.recorder.daemon.condition import Condition
from eso_edge.recorder.daemon.effort import EffortLog
from eso_edge.recorder.log import log
from eso_edge.store.records import Cause

_DEAD_DETAIL = "the input is silent, constant or only its last bit; check the microphone, its cable and gain"
_CHANGE_CONDITION_AFTER_S = 3
_FREQUENT_DROPOUTS = 10
_FREQUENT_WITHIN_S = 120
_LOG_DROPOUTS_EVERY_S = 600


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
