"""Say which machine produced a result."""

import os
import platform
import re
from pathlib import Path

import psutil

from eso_edge.board.devices import board_model
from eso_edge.board.probes import read_text


def describe_machine() -> str:
    """Without the host's name, since reports get passed around."""
    cpu_info = read_text(Path("/proc/cpuinfo")) or ""
    name = board_model() or _processor_name(cpu_info)
    if " hypervisor" in cpu_info:
        name += " (virtual machine)"
    memory_gib = psutil.virtual_memory().total / 2**30
    return (
        f"{name}, {os.cpu_count()} cores, {memory_gib:.1f} GiB, "
        f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
    )


def _processor_name(cpu_info: str) -> str:
    found = re.search(r"^model name\s*: (.+)$", cpu_info, re.MULTILINE)
    if found:
        return found[1].strip()
    return platform.processor() or "a computer"
