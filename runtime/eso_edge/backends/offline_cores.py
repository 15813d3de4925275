"""Notice, before it is imported, that ONNX Runtime would abort the process.

On 64-bit ARM, releases before 1.24 read past the end of a list when some cores are offline, as they are
in a Jetson's low-power modes (https://github.com/microsoft/onnxruntime/issues/24221). Python 3.10, which
JetPack 6 has, gets no later release. An abort cannot be caught, so the cause is looked for instead.
"""

import platform
import re

_FIRST_FIXED_RELEASE = (1, 24)


def onnxruntime_would_abort(machine: str | None = None, release: str | None = None) -> bool:
    """`machine` and ONNX Runtime's `release` are by default those of this system."""
    if (machine or platform.machine()) != "aarch64":
        return False
    from eso_edge.board.probes import read_text, sysfs_root  # Other machines are spared its memory.

    cores = sysfs_root() / "devices/system/cpu"
    if read_text(cores / "online") == read_text(cores / "present"):
        return False
    numbers = re.match(r"(\d+)\.(\d+)", release or _installed_release())
    return numbers is not None and (int(numbers[1]), int(numbers[2])) < _FIRST_FIXED_RELEASE


def _installed_release() -> str:
    from importlib import metadata  # It takes megabytes, which a board with all cores online is spared.

    for name in ("onnxruntime", "onnxruntime-gpu"):
        for distribution in metadata.distributions(name=name):
            return distribution.version
    return ""
