"""How many cores this process may use."""

import os


def usable_cores() -> int:
    """Fewer than the machine has, where a container or a job scheduler has set a limit."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
