"""Find animals' calls in audio: load a `Detector`, and give it a file, an array or a stream.

>>> from eso_edge import Detector
>>> for bout in Detector("models/eso").detect_file("recording.wav").bouts:
...     print(f"{bout.start_s:g} to {bout.end_s:g} s, probability {bout.max_probability:.2f}")
26 to 33 s, probability 1.00
40 to 45 s, probability 1.00
49 to 55 s, probability 1.00
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from eso_edge.errors import EsoEdgeError

if TYPE_CHECKING:
    from eso_edge.core.bouts import Bout
    from eso_edge.core.calls import Call
    from eso_edge.core.stream import Result, Stream
    from eso_edge.detector import Detector, Detectors
    from eso_edge.report.chromosome import plot_chromosome

__all__ = ["Bout", "Call", "Detector", "Detectors", "EsoEdgeError", "Result", "Stream", "plot_chromosome"]

_HOMES = {
    "Bout": "core.bouts",
    "Call": "core.calls",
    "Detector": "detector",
    "Detectors": "detector",
    "Result": "core.stream",
    "Stream": "core.stream",
    "plot_chromosome": "report.chromosome",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line starts without numpy.
    if name not in _HOMES:
        raise AttributeError(f"module 'eso_edge' has no attribute {name!r}")
    return getattr(import_module(f"eso_edge.{_HOMES[name]}"), name)
