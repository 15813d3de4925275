"""Find the sensors that give a board's power at one moment, in watts."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from eso_edge.board.probes import read_integer, read_text, tool_first_line, tool_output

Sensor = Callable[[], float | None]
"""Gives the power now, in watts, or None if the reading failed."""

# The rail that feeds the whole module, on Orin and on Nano. The other rails are parts of it.
_INPUT_RAILS = ("VDD_IN", "POM_5V_IN")
_SHUNT_MONITORS = ("ina219", "ina220", "ina226", "ina230", "ina231")


def pmic_watts(output: str) -> float | None:
    """Volts times amperes, summed over the rails of `vcgencmd pmic_read_adc` that have both."""
    amperes = dict(re.findall(r"(\w+)_A current\(\d+\)=(\d+\.\d+)A", output))
    volts = dict(re.findall(r"(\w+)_V volt\(\d+\)=(\d+\.\d+)V", output))
    rails = [rail for rail in amperes if rail in volts]
    if not rails:
        return None
    return sum(float(volts[rail]) * float(amperes[rail]) for rail in rails)


def tegrastats_watts(line: str) -> float | None:
    """The input rail's present power. The figure after the slash is an average since the start."""
    found = re.search(rf"\b(?:{'|'.join(_INPUT_RAILS)}) (\d+)(?:mW)?/", line)
    if not found:
        return None
    return int(found[1]) / 1000


def pmic(_root: Path) -> Iterator[Sensor]:
    """The power management chip of a Raspberry Pi 5."""
    yield lambda: pmic_watts(tool_output("vcgencmd", "pmic_read_adc") or "")


def tegrastats(_root: Path) -> Iterator[Sensor]:
    """NVIDIA's tool, for a Jetson whose sysfs files cannot be read."""
    yield lambda: tegrastats_watts(tool_first_line("tegrastats", "--interval", "100") or "")


def ina3221(root: Path) -> Iterator[Sensor]:
    """A Jetson's own monitor: through hwmon on Orin, and through NVIDIA's iio driver on Nano."""
    for chip in _hwmon_chips(root, ("ina3221",)):
        for channel in (1, 2, 3):
            if read_text(chip / f"in{channel}_label") in _INPUT_RAILS:
                millivolts = chip / f"in{channel}_input"
                milliamperes = chip / f"curr{channel}_input"
                yield partial(_read_watts, [millivolts, milliamperes], watts_per_unit=1e-6)
    for chip in sorted(root.glob("bus/i2c/drivers/ina3221x/*-*/iio*")):
        for channel in (0, 1, 2):
            if read_text(chip / f"rail_name_{channel}") in _INPUT_RAILS:
                milliwatts = chip / f"in_power{channel}_input"
                yield partial(_read_watts, [milliwatts], watts_per_unit=1e-3)


def ina2xx(root: Path) -> Iterator[Sensor]:
    """A shunt monitor that somebody has fitted to the supply."""
    for chip in _hwmon_chips(root, _SHUNT_MONITORS):
        microwatts = chip / "power1_input"
        yield partial(_read_watts, [microwatts], watts_per_unit=1e-6)


def _hwmon_chips(root: Path, names: tuple[str, ...]) -> list[Path]:
    return [chip for chip in sorted(root.glob("class/hwmon/hwmon*")) if read_text(chip / "name") in names]


def _read_watts(factor_files: list[Path], *, watts_per_unit: float) -> float | None:
    """The product of the numbers in these files."""
    watts = watts_per_unit
    for file in factor_files:
        factor = read_integer(file)
        if factor is None:
            return None
        watts *= factor
    # A shunt that is wired the other way round gives a negative current.
    return abs(watts)
