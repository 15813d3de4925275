"""The log of CPU, memory, temperature, throttling and energy."""

import os
from contextlib import suppress
from dataclasses import dataclass

import psutil

from eso_edge.board.devices import Device
from eso_edge.board.meters import find_meter
from eso_edge.board.thermal import Throttling, temperature_c, throttling
from eso_edge.recorder.clips.folder import free_bytes
from eso_edge.recorder.clock import UtcClock
from eso_edge.recorder.config.file import Config
from eso_edge.store.card.rows import Footprint

UNMEASURED = "unmeasured"
_READ_METER_EVERY_S = 30.0


@dataclass(frozen=True)
class _Usage:
    """Of this process and all below it."""

    cpu_s: float
    resident_mb: float


class FootprintLog:
    """Makes a `Footprint` row for each `footprint_interval_s`. Call `step` at `due_s`."""

    def __init__(self, config: Config, device: Device, clock: UtcClock, now_s: float) -> None:
        self._config = config
        self._clock = clock
        self._meter = find_meter(device.meter)
        self._last_throttling: Throttling | None = None
        self.due_s = now_s
        self.latest: Footprint | None = None
        # The first row comes early, for whoever has just set the recorder up.
        first_interval_s = min(_READ_METER_EVERY_S, config.footprint_interval_s)
        self._begin_interval(now_s, _measure_usage(), first_interval_s)

    def step(self, now_s: float) -> Footprint | None:
        """Read the meter, and give a row if an interval has ended."""
        self._read_meter()
        if now_s < self._end_s:
            self.due_s = min(self._end_s, now_s + _READ_METER_EVERY_S)
            return None
        usage = _measure_usage()
        duration_s = now_s - self._start_s
        free = free_bytes(self._config.data_dir)
        self.latest = Footprint(
            start_utc=self._clock.utc(self._start_s),
            duration_s=duration_s,
            recorder=self._config.recorder,
            cpu_percent=100 * max(0, usage.cpu_s - self._start_cpu_s) / duration_s,
            resident_mb=usage.resident_mb,
            temperature_c=temperature_c(),
            throttling=self._throttling_causes(),
            energy_j=self._energy_j,
            meter=self._meter.name if self._meter and self._energy_j is not None else UNMEASURED,
            free_mb=None if free is None else free / 1e6,
            clock_synced=self._clock.is_synced,
        )
        self._begin_interval(now_s, usage, self._config.footprint_interval_s)
        return self.latest

    def _begin_interval(self, now_s: float, usage: _Usage, interval_s: float) -> None:
        self._start_s = now_s
        self._end_s = now_s + interval_s
        self._start_cpu_s = usage.cpu_s
        self._energy_j: float | None = 0.0
        self.due_s = min(self._end_s, now_s + _READ_METER_EVERY_S)

    def _read_meter(self) -> None:
        """One failed reading leaves the whole interval unmeasured."""
        joules = self._meter.take_joules() if self._meter else None
        if joules is None or self._energy_j is None:
            self._energy_j = None
        else:
            self._energy_j += joules

    def _throttling_causes(self) -> str | None:
        earlier = self._last_throttling
        self._last_throttling = throttling()
        if self._last_throttling is None:
            return None
        return ", ".join(self._last_throttling.causes_since(earlier))


def _measure_usage() -> _Usage:
    times = os.times()
    cpu_s = times.user + times.system + times.children_user + times.children_system
    ourselves = psutil.Process()
    resident_bytes = ourselves.memory_info().rss
    # `os.times` counts only the children that have ended.
    for child in ourselves.children(recursive=True):
        with suppress(psutil.Error):
            used = child.cpu_times()
            cpu_s += used.user + used.system + used.children_user + used.children_system
            resident_bytes += child.memory_info().rss
    return _Usage(cpu_s=cpu_s, resident_mb=resident_bytes / 1e6)
