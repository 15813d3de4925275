"""The log of CPU, memory, temperature, throttling and energy."""

import os
from contextlib import suppress

import psutil

from eso_edge.board.devices import Device
from eso_edge.board.meters import find_meter
from eso_edge.board.thermal import temperature_c, throttling
from eso_edge.recorder.capture.clock import Clock, steady_s
from eso_edge.recorder.clips.folder import free_bytes
from eso_edge.recorder.config.file import Config
from eso_edge.store.rows import Footprint

UNMEASURED = "unmeasured"
_METER_S = 30.0


def _usage() -> tuple[float, float]:
    """The CPU seconds so far and the resident megabytes, of this process and all below it."""
    ourselves, resident_bytes = psutil.Process(), 0
    cpu_s = sum(os.times()[:4])
    for process in (ourselves, *ourselves.children(recursive=True)):
        with suppress(psutil.Error):
            cpu_s += 0 if process is ourselves else sum(process.cpu_times()[:4])
            resident_bytes += process.memory_info().rss
    return cpu_s, resident_bytes / 1e6


class FootprintLog:
    def __init__(self, config: Config, device: Device, clock: Clock) -> None:
        self._config, self._clock = config, clock
        self._meter = find_meter(device.meter)
        # The first row comes early, for whoever has just set the recorder up.
        self._begin(steady_s(), _usage()[0], min(_METER_S, config.footprint_interval_s))

    def _begin(self, now_s: float, cpu_s: float, interval_s: float) -> None:
        self._start_s, self._start_cpu_s = now_s, cpu_s
        self._energy_j = 0.0 if self._meter else None
        self._end_s = now_s + interval_s
        self.due_s = min(self._end_s, now_s + _METER_S)

    def step(self, now_s: float) -> Footprint | None:
        """Read the meter, and give a row if an interval has ended. A failed reading makes it unmeasured."""
        joules = self._meter.take_joules() if self._meter else None
        self._energy_j = None if joules is None or self._energy_j is None else self._energy_j + joules
        if now_s < self._end_s:
            self.due_s = min(self._end_s, now_s + _METER_S)
            return None
        (cpu_s, resident_mb), duration_s = _usage(), now_s - self._start_s
        slowed, free = throttling(), free_bytes(self._config.data_dir)
        row = Footprint(
            start_utc=self._clock.utc(self._start_s),
            duration_s=duration_s,
            recorder=self._config.recorder,
            cpu_percent=100 * max(0, cpu_s - self._start_cpu_s) / duration_s,
            resident_mb=resident_mb,
            temperature_c=temperature_c(),
            throttling=", ".join(slowed.now) if slowed else None,
            energy_j=self._energy_j,
            meter=self._meter.name if self._meter and self._energy_j is not None else UNMEASURED,
            free_mb=None if free is None else free / 1e6,
            clock_synced=self._clock.synced,
        )
        self._begin(now_s, cpu_s, self._config.footprint_interval_s)
        return row
