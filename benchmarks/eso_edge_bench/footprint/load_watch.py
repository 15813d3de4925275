"""Find out whether other programs kept the machine busy during a measurement."""

import os
import time

import psutil

# Others may use this much, or a tenth of a machine with more cores, before timings are in doubt.
_TOLERATED_CORES = 0.25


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
