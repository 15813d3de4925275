"""Follow the board's meter, temperature and throttling over a stretch of work."""

import random
import time

from eso_edge.board.meters import Meter
from eso_edge.board.thermal import temperature_c, throttling

# The pauses are uneven, so that readings do not fall into step with work that comes once a second.
_MINIMUM_METER_PAUSE_S = 0.1
_MAXIMUM_METER_PAUSE_S = 0.3
_THERMAL_PAUSE_S = 2.0


class BoardWatch:
    """Call `tick` often while the work goes on, and `finish` after it.

    Only `tick` reads the meter. A reading from just before or after the work would be an idle board's.
    """

    def __init__(self, meter: Meter | None) -> None:
        self._meter = meter
        self._joules = 0.0
        self._metered_s = 0.0
        self._meter_read_at_s: float | None = None
        self._next_meter_reading_s = 0.0
        self._next_thermal_reading_s = time.monotonic() + _THERMAL_PAUSE_S
        self._throttling_before = throttling()
        self.throttled: set[str] = set()
        """The causes of any throttling that was seen."""
        if self._throttling_before:
            self.throttled.update(self._throttling_before.now)
        self.hottest_c: float | None = None

    def tick(self) -> None:
        if self._meter and time.monotonic() >= self._next_meter_reading_s:
            self._read_meter(self._meter)
        if time.monotonic() >= self._next_thermal_reading_s:
            self._read_thermal()

    def finish(self) -> float | None:
        """The mean power in watts, over the time for which the meter gave readings."""
        self._read_thermal()
        if not self._metered_s:
            return None
        return self._joules / self._metered_s

    def _read_meter(self, meter: Meter) -> None:
        joules = meter.take_joules()
        now_s = time.monotonic()
        # The first reading covers the time before the work.
        if joules is not None and self._meter_read_at_s is not None:
            self._joules += joules
            self._metered_s += now_s - self._meter_read_at_s
        self._meter_read_at_s = now_s
        self._next_meter_reading_s = now_s + random.uniform(_MINIMUM_METER_PAUSE_S, _MAXIMUM_METER_PAUSE_S)

    def _read_thermal(self) -> None:
        self._next_thermal_reading_s = time.monotonic() + _THERMAL_PAUSE_S
        now_c = temperature_c()
        if now_c is not None and (self.hottest_c is None or now_c > self.hottest_c):
            self.hottest_c = now_c
        if self._throttling_before is None:
            return
        state = throttling()
        if state:
            self.throttled.update(state.causes_since(self._throttling_before))
