"""Follow the machine during a measurement: the board's meter, temperature and throttling, and other load."""

import os
import random
import time

import psutil

from eso_edge.board.meters import Meter
from eso_edge.board.thermal import temperature_c, throttling

# The pauses are uneven, so that readings do not fall into step with work that comes once a second.
_MINIMUM_METER_PAUSE_S = 0.1
_MAXIMUM_METER_PAUSE_S = 0.3
_THERMAL_PAUSE_S = 2.0

# Others may use this much, or a tenth of a machine with more cores, before timings are in doubt.
_TOLERATED_CORES = 0.25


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


def is_busy(other_load_cores: float) -> bool:
    return other_load_cores > max(_TOLERATED_CORES, (os.cpu_count() or 1) / 10)


class LoadWatch:
    """Counts the machine's CPU time from now on, less that of this process and its finished children."""

    def __init__(self) -> None:
        self._began_s = time.monotonic()
        self._others_before_s = _others_cpu_s()

    def other_load_cores(self, running_child_cpu_s: float) -> float:
        """The mean number of cores that others kept busy. A child that still runs is ours too."""
        others_s = _others_cpu_s() - self._others_before_s - running_child_cpu_s
        return max(0.0, others_s / (time.monotonic() - self._began_s))


def _others_cpu_s() -> float:
    machine = psutil.cpu_times()
    # `steal` is the time that a virtual machine's host gave to another guest.
    machine_s: float = sum(getattr(machine, kind, 0.0) for kind in ("user", "nice", "system", "steal"))
    own = os.times()
    return machine_s - (own.user + own.system + own.children_user + own.children_system)
