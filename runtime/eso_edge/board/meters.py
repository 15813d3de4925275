"""Power meters: call `find_meter` once, then `take_joules` at intervals."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from eso_edge.board import sensors
from eso_edge.board.probes import read_integer, read_text, sysfs_root

MeterKind = Literal["auto", "none", "ina2xx", "ina219", "ina226", "ina3221", "pmic", "rapl", "tegrastats"]


@dataclass(frozen=True)
class _SensorKind:
    """A kind of sensor: how to find those that a board has, and what they measure."""

    name: str
    find: Callable[[Path], Iterator[sensors.Sensor]]
    covers: str


# In the order in which `auto` tries them: a meter that someone fitted comes first.
_SENSOR_KINDS = (
    _SensorKind("ina2xx", sensors.ina2xx, "whatever draws through its shunt"),
    _SensorKind("ina3221", sensors.ina3221, "the module's input rail"),
    _SensorKind("pmic", sensors.pmic, "the board's own rails, without USB devices and conversion losses"),
    _SensorKind("tegrastats", sensors.tegrastats, "the module's input rail"),
)


class Meter(Protocol):
    """Tells how much energy the board has used."""

    name: str
    covers: str
    """What part of the machine it measures, in words."""

    def take_joules(self) -> float | None:
        """The energy since the last call, or since it was found. None if a reading failed."""


class SampledMeter:
    """Integrates a sensor of watts between calls, so it misses what happens between them."""

    def __init__(
        self, name: str, covers: str, sensor: sensors.Sensor, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.name = name
        self.covers = covers
        self._sensor = sensor
        self._clock = clock
        self.watts = sensor()
        self._read_at_s = clock()

    def take_joules(self) -> float | None:
        earlier_watts = self.watts
        earlier_s = self._read_at_s
        self.watts = self._sensor()
        self._read_at_s = self._clock()
        if earlier_watts is None or self.watts is None:
            return None
        mean_watts = (earlier_watts + self.watts) / 2
        return mean_watts * (self._read_at_s - earlier_s)


class RaplMeter:
    """Reads x86 energy counters. They wrap, so call it before they can go round: every few minutes."""

    name = "rapl"
    covers = "the processor packages and their memory only"

    def __init__(self, root: Path) -> None:
        # Cores and graphics are parts of a package, psys holds the packages, and intel-rapl-mmio repeats one.
        self._zones = [
            zone
            for zone in sorted(root.glob("class/powercap/intel-rapl:*"))
            if (read_text(zone / "name") or "").startswith(("package", "dram"))
        ]
        self._counters_uj = self._read_counters()

    @property
    def readable(self) -> bool:
        return bool(self._counters_uj) and None not in self._counters_uj

    def _read_counters(self) -> list[int | None]:
        return [read_integer(zone / "energy_uj") for zone in self._zones]

    def take_joules(self) -> float | None:
        earlier_uj = self._counters_uj
        self._counters_uj = self._read_counters()
        total_uj = 0
        for zone, old_uj, new_uj in zip(self._zones, earlier_uj, self._counters_uj, strict=True):
            if old_uj is None or new_uj is None:
                return None
            total_uj += new_uj - old_uj
            if new_uj < old_uj:
                wraps_at_uj = read_integer(zone / "max_energy_range_uj")
                if wraps_at_uj is None:
                    return None
                total_uj += wraps_at_uj
        return total_uj / 1e6


def find_meter(kind: MeterKind = "auto", root: Path | None = None) -> Meter | None:
    """The first meter of this kind that gives a reading, or None. Another kind never stands in."""
    root = root or sysfs_root()
    if kind in ("ina219", "ina226"):
        kind = "ina2xx"
    for sensor_kind in _SENSOR_KINDS:
        if kind not in ("auto", sensor_kind.name):
            continue
        for sensor in sensor_kind.find(root):
            meter = SampledMeter(sensor_kind.name, sensor_kind.covers, sensor)
            if meter.watts is not None:
                return meter
    if kind in ("auto", "rapl"):
        counters = RaplMeter(root)
        if counters.readable:
            return counters
    return None
