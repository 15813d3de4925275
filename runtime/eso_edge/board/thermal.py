"""A board's temperature, and whether it is being slowed down."""

import re
from dataclasses import dataclass
from pathlib import Path

from eso_edge.board.probes import read_integer, read_text, sysfs_root, tool_output

# The meanings of bits 0 to 3 of the Pi's `get_throttled`. Bits 16 to 19 say the same of the time since boot.
_PI_CAUSES = ("under-voltage", "frequency capped", "throttled", "soft temperature limit")
_PI_SINCE_BOOT_SHIFT = 16
# Jetson Nano's PMIC zone has no sensor, and always says 100 degrees.
_CONSTANT_ZONES = ("PMIC-Die",)
# A sensor that is switched off says -256 degrees.
_MINIMUM_REAL_C = -100


@dataclass(frozen=True)
class Throttling:
    """The causes that hold now, and those that the firmware remembers. Empty means none."""

    now: tuple[str, ...]
    since_boot: tuple[str, ...] = ()

    @classmethod
    def from_pi_bits(cls, bits: int) -> "Throttling":
        return cls(now=_pi_causes(bits), since_boot=_pi_causes(bits >> _PI_SINCE_BOOT_SHIFT))

    def causes_since(self, earlier: "Throttling | None") -> tuple[str, ...]:
        """What holds now, and what the firmware has come to remember since an earlier reading.

        An under-voltage lasts about 3 s, so readings that are minutes apart see it only this way.
        The firmware does not count, so a cause that it already remembered shows only while it holds.
        """
        known = earlier.since_boot if earlier else ()
        newly_remembered = [cause for cause in self.since_boot if cause not in known]
        return tuple(dict.fromkeys([*self.now, *newly_remembered]))


def _pi_causes(bits: int) -> tuple[str, ...]:
    return tuple(cause for bit, cause in enumerate(_PI_CAUSES) if bits & (1 << bit))


def temperature_c(root: Path | None = None) -> float | None:
    """The hottest thermal zone, or None where there is none."""
    readings_c = []
    for zone in (root or sysfs_root()).glob("class/thermal/thermal_zone*"):
        if read_text(zone / "type") in _CONSTANT_ZONES:
            continue
        millidegrees = read_integer(zone / "temp")
        if millidegrees is not None and millidegrees / 1000 > _MINIMUM_REAL_C:
            readings_c.append(millidegrees / 1000)
    return max(readings_c, default=None)


def throttling(root: Path | None = None) -> Throttling | None:
    """From a Raspberry Pi's firmware, else from the kernel's cooling devices. None where unknown."""
    root = root or sysfs_root()
    return _from_vcgencmd() or _from_firmware_file(root) or _from_cooling_devices(root)


def _from_vcgencmd() -> Throttling | None:
    output = tool_output("vcgencmd", "get_throttled") or ""
    found = re.search(r"throttled=(0x[0-9a-fA-F]+)", output)
    if not found:
        return None
    return Throttling.from_pi_bits(int(found[1], 16))


def _from_firmware_file(root: Path) -> Throttling | None:
    """The kernel has deprecated this file, but a user who may not run `vcgencmd` can still read it."""
    for file in root.glob("devices/platform/soc*/*firmware/get_throttled"):
        bits = read_integer(file, 16)
        if bits is not None:
            return Throttling.from_pi_bits(bits)
    return None


def _from_cooling_devices(root: Path) -> Throttling | None:
    states = []
    for device in root.glob("class/thermal/cooling_device*"):
        # A fan is a cooling device too, but it slows nothing.
        slows_the_cpu = re.search("cpufreq|cpu-balanced", read_text(device / "type") or "")
        state = read_integer(device / "cur_state")
        if slows_the_cpu and state is not None:
            states.append(state)
    if not states:
        return None
    if any(states):
        return Throttling(now=("frequency capped",))
    return Throttling(now=())
